package hookrig

import (
	"net"
	"net/http"
	"time"

	"github.com/stretchr/testify/assert"

	"flashsale/internal/wait"
)

// BodyLimit turns a large delivery away unread, as a framework or a firewall does. The zero value has no limit.
type BodyLimit struct {
	Bytes int64
	// Status is the answer, or Reset.
	Status int
}

// Reset is in place of a status, and resets the connection.
const Reset = 0

// Express is the default limit of Express's body parsers.
var Express = BodyLimit{Bytes: 100 << 10, Status: http.StatusRequestEntityTooLarge}

// Limit applies to the deliveries that arrive from now on. Those that it turns away are not among the Attempts.
func (r *Receiver) Limit(limit BodyLimit) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.limit = limit
}

func (r *Receiver) turnsAway(w http.ResponseWriter, request *http.Request) bool {
	r.mutex.Lock()
	limit := r.limit
	r.mutex.Unlock()
	switch {
	case limit.Bytes == 0 || request.ContentLength <= limit.Bytes:
		return false
	case limit.Status != Reset:
		w.WriteHeader(limit.Status)
		return true
	}
	connection, _, err := http.NewResponseController(w).Hijack()
	if tcp, ok := connection.(*net.TCPConn); assert.NoError(r.t, err) && assert.True(r.t, ok) {
		_ = tcp.SetLinger(0)
		_ = tcp.Close()
	}
	return true
}

// Slow works on each event before it answers, and keeps nothing of a delivery whose sender has given up.
func Slow(eachEvent time.Duration) Answer {
	return func(_ http.Header, d Delivery) int {
		if !wait.For(d.Request.Context(), eachEvent*time.Duration(len(d.Events))) {
			return http.StatusServiceUnavailable
		}
		return http.StatusOK
	}
}
