package gateway

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-faster/jx"
	"github.com/valyala/fasthttp"

	"flashsale/gateway/output"
	pb "flashsale/proto/flashsale/v1"
)

const (
	lingerTime = 2 * time.Second
	// maxTurningAway bounds the connections beyond the limit that are being told so.
	maxTurningAway = 128
)

// listener bounds the open connections, and knows them all.
type listener struct {
	*net.TCPListener
	encrypted   bool
	complain    func(string, error)
	open        quota
	turningAway quota

	accepting   chan struct{}
	firstAccept sync.Once
	connections sync.Map
}

func newListener(most int64, encrypted bool, complain func(string, error)) *listener {
	return &listener{
		encrypted:   encrypted,
		complain:    complain,
		open:        quota{most: most},
		turningAway: quota{most: maxTurningAway},
		accepting:   make(chan struct{}),
	}
}

// Accept outlasts every error, such as having no file left, since fasthttp would stop serving for good.
func (l *listener) Accept() (net.Conn, error) {
	l.firstAccept.Do(func() { close(l.accepting) })
	for {
		tcp, err := l.AcceptTCP()
		switch {
		case errors.Is(err, net.ErrClosed):
			return nil, err
		case err != nil:
			l.complain("cannot accept a connection", err)
			time.Sleep(50 * time.Millisecond)
		case l.open.take(1):
			c := &connection{Conn: tcp, owner: l}
			l.connections.Store(c, nil)
			return c, nil
		default:
			l.turnAway(tcp)
		}
	}
}

// crowded reports whether the last eighth of the connections is in use. That part is kept for newcomers, who may
// have come to confirm a payment.
func (l *listener) crowded() bool {
	return l.open.used.Load() > l.open.most-l.open.most/8
}

func (l *listener) turnAway(c net.Conn) {
	if l.encrypted || !l.turningAway.take(1) {
		_ = c.Close()
		return
	}
	go func() {
		defer l.turningAway.give(1)
		// Clients take an answer that comes before their request for a broken connection.
		_ = c.SetReadDeadline(time.Now().Add(lingerTime))
		_, _ = c.Read(make([]byte, 1))
		_, _ = io.WriteString(c, tooManyConnections())
		drain(c)
		_ = c.Close()
	}()
}

func tooManyConnections() string {
	var response fasthttp.Response
	var body jx.Writer
	kind := output.KindOf(pb.Refusal_busy)
	output.Problem(&body, kind, pb.Refuse(pb.Refusal_busy, "this node has too many connections"))
	setProblemHeaders(&response.Header, kind)
	response.Header.Set(fasthttp.HeaderCacheControl, noStore)
	response.SetConnectionClose()
	response.SetBody(body.Buf)
	return response.String()
}

// hurry gives the requests that are still arriving a moment to do so, and no more, until it is stopped.
func (l *listener) hurry() (stop func() bool) {
	return time.AfterFunc(time.Second, func() {
		l.each(func(c *connection) { _ = c.Conn.(*net.TCPConn).CloseRead() })
	}).Stop
}

func (l *listener) cutAll() {
	l.each(func(c *connection) { _ = c.Conn.Close() })
}

func (l *listener) each(do func(*connection)) {
	for c := range l.connections.Range {
		do(c.(*connection))
	}
}

type connection struct {
	net.Conn
	owner *listener
	// unread is set when the client may still be sending a request that has been answered.
	unread atomic.Bool
}

func connectionOf(ctx *fasthttp.RequestCtx) *connection {
	c := ctx.Conn()
	if encrypted, ok := c.(*tls.Conn); ok {
		c = encrypted.NetConn()
	}
	return c.(*connection)
}

func (c *connection) Close() error {
	if _, open := c.owner.connections.LoadAndDelete(c); open {
		defer c.owner.open.give(1)
		if c.unread.Load() {
			drain(c.Conn)
		}
	}
	return c.Conn.Close()
}

// drain lets a client finish sending. Closing with bytes unread resets the connection, which loses the answer.
func drain(c net.Conn) {
	_ = c.(*net.TCPConn).CloseWrite()
	_ = c.SetReadDeadline(time.Now().Add(lingerTime))
	_, _ = io.Copy(io.Discard, c)
}
