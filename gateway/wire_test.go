package gateway

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	pb "flashsale/proto/flashsale/v1"
	"flashsale/test/rig"
)

func purchaseOf(user string) string {
	body := `{"user_id":"` + user + `"}`
	return head("POST /v1/sales/s/reservations", len(body)) + body
}

var stockRead = head("GET /v1/sales/s/stock", 0)

func (w wire) finishSending() wire {
	w.t.Helper()
	require.NoError(w.t, w.Conn.(*net.TCPConn).CloseWrite())
	return w
}

// awaitInServer waits until so many connections have a goroutine, if the others are in an event loop.
func (n node) awaitInServer(want int) {
	n.t.Helper()
	if noEventLoop || runtime.GOOS != "linux" {
		return
	}
	rig.Await(n.t, fmt.Sprint(want, " connections to be the server's"), func() error {
		found := 0
		if n.server.listener.each(func(*connection) { found++ }); found != want {
			return fmt.Errorf("%d are", found)
		}
		return nil
	})
}

func startWithSale(t *testing.T, changes ...func(*Config, *limits)) node {
	n := start(t, changes...)
	n.createSale("s", `{"stock":1000}`)
	n.client.CloseIdleConnections()
	awaitUsed(t, &n.server.listener.open, 0)
	return n
}

func TestPipelinedRequestsAreAnsweredInOrderAndEachAfterTheLast(t *testing.T) {
	t.Parallel()
	var requests strings.Builder
	for i := range 60 {
		requests.WriteString(purchaseOf(fmt.Sprint("buyer-", i/2)) + stockRead)
		if i%20 == 10 {
			requests.WriteString(head("GET /v1/sales/s", 0))
		}
	}
	w := startWithSale(t).dial(requests.String()).finishSending()
	for i := range 60 {
		if i%2 == 0 {
			w.read().is(http.StatusCreated).has(fmt.Sprintf(`"buyer-%d"`, i/2))
		} else {
			w.read().refused(http.StatusConflict, "limit_reached")
		}
		if w.read().is(http.StatusOK).has(`"remaining"`); i%20 == 10 {
			w.read().is(http.StatusOK).has(`"hold_seconds"`)
		}
	}
	w.requireClosed()
}

func TestARequestMayArriveInAnyPieces(t *testing.T) {
	t.Parallel()
	n := startWithSale(t)
	w, other := n.dial(""), n.dial("")
	// An answer on another connection shows that a loop has read what came before it.
	settle := func() { other.write(stockRead).read().is(http.StatusOK) }
	for _, b := range []byte(purchaseOf("slow")) {
		w.write(string(b))
		settle()
	}
	w.read().is(http.StatusCreated).has(`"slow"`)
	for cut := range len(purchaseOf("buyer-100")) {
		user := fmt.Sprint("buyer-", 100+cut)
		w.write(purchaseOf(user)[:cut])
		settle()
		w.write(purchaseOf(user)[cut:]).read().is(http.StatusCreated).has(user)
	}
	n.awaitInServer(0)
}

func TestAClientThatHasFinishedSendingGetsItsAnswer(t *testing.T) {
	t.Parallel()
	n := startWithSale(t)
	whole := n.dial(purchaseOf("ann")).finishSending()
	whole.read().is(http.StatusCreated)
	whole.requireClosed()
	cut := n.dial(strings.TrimSuffix(purchaseOf("bob"), "}")).finishSending()
	_, _ = io.ReadAll(cut.reader)
	awaitUsed(t, &n.server.listener.open, 0)
	n.call("POST /v1/sales/s/reservations", `{"user_id":"bob"}`).is(http.StatusCreated)
}

// flood sends requests for a large page until the node reads no more, since nobody reads its answers.
func (n node) flood() (w wire, sent int) {
	items := make([]string, 256)
	for i := range items {
		items[i] = fmt.Sprintf(`{"id":"%064d","stock":1}`, i)
	}
	n.createSale("wide", `{"items":[`+strings.Join(items, ",")+`]}`)
	n.await("/v1/sales/wide/stock", "remaining")
	n.client.CloseIdleConnections()
	const requests = 400
	return n.dial(strings.Repeat(head("GET /v1/sales/wide/stock", 0), requests)), requests
}

func TestASlowReaderDelaysNobodyAndLosesNothing(t *testing.T) {
	t.Parallel()
	n := startWithSale(t)
	slow, sent := n.flood()
	n.dial(purchaseOf("ann")).read().is(http.StatusCreated)
	for range sent {
		require.True(t, strings.HasSuffix(slow.read().is(http.StatusOK).body, "}]}"))
	}
	slow.write(purchaseOf("bob")).read().is(http.StatusCreated)
}

func TestAReaderThatNeverReadsIsCutOff(t *testing.T) {
	t.Parallel()
	n := startWithSale(t, func(_ *Config, l *limits) { l.writeTimeout = 500 * time.Millisecond })
	slow, _ := n.flood()
	slow.read().is(http.StatusOK)
	awaitUsed(t, &n.server.listener.open, 0)
}

func TestAConnectionMovesToTheServerAndBackAndOnToAStream(t *testing.T) {
	t.Parallel()
	n := startWithSale(t)
	w := n.dial("")
	for round := range 3 {
		w.write(purchaseOf(fmt.Sprint("buyer-", round))).read().is(http.StatusCreated)
		n.awaitInServer(0)
		w.write(head("GET /v1/orders", 0)).read().is(http.StatusOK)
		n.awaitInServer(1)
		for range 3 {
			w.write(stockRead).read().is(http.StatusOK)
		}
		n.awaitInServer(0)
		awaitUsed(t, &n.server.listener.open, 1)
	}
	feed := w.write(head("GET /v1/events", 0)).read().is(http.StatusOK)
	require.Equal(t, 3, strings.Count(feed.body, "StockReserved"))
	w.requireClosed() // A stream is its connection's last answer, so the client comes back on another.
	n.dial(purchaseOf("last")).read().is(http.StatusCreated)
	n.awaitInServer(0)
}

var dateHeader = regexp.MustCompile(`Date: [^\r]*`)

// Neither node has a sale, so their answers depend on the bytes alone.
func FuzzBothFrontEndsAnswerAlike(f *testing.F) {
	for _, seed := range []string{
		purchaseOf("ann") + stockRead, "\r\n" + stockRead, "HEAD /v1/sales/s/stock HTTP/1.1\r\nHost: localhost\r\n\r\n" + stockRead,
		"GET /healthz HTTP/1.1\nHost: localhost\n\n", "GET /healthz HTTP/1.0\r\n\r\n", "GET /healthz HTTP/1.1\r\n\r\n",
		"GET http://localhost/healthz HTTP/1.1\r\nHost: other\r\n\r\n", "GET /healthz HTTP/1.1\r\nHost: [\r\n\r\n",
		"GET /healthz HTTP/1.1\r\nHost: x@localhost\r\n\r\n",
		"GET //healthz/../healthz?a=://b HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n", head("GET /healthz", 3) + "abc" + stockRead,
		head("POST /nowhere", 2) + "{}" + stockRead, head("POST /v1/payments", 5000) + strings.Repeat(" ", 5000) + stockRead,
		"POST /v1/payments HTTP/1.1\r\nHost: localhost\r\n\r\n{}", head("POST /v1/payments", 9) + "{}",
		"POST /v1/payments HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\nContent-Length: 2\r\n\r\n2\r\n{}\r\n0\r\n\r\n",
		"POST /v1/payments HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n{}",
		"OPTIONS /v1/sales/s/stock HTTP/1.1\r\nHost: localhost\r\nAccess-Control-Request-Headers: traceparent\r\n\r\n",
		"GET /healthz HTTP/1.1\r\nHost: localhost\r\nCookie: " + strings.Repeat("a", maxHeaderBytes) + "\r\n\r\n",
	} {
		f.Add(seed, uint8(20))
	}
	var servers []*Server
	for _, without := range []bool{false, true} {
		server, err := New(Config{Engine: emptyEngine{}, Views: emptyViews{}, NoEventLoop: without})
		require.NoError(f, err)
		server.limits.loopsFrom = 0
		server.routes = slices.DeleteFunc(server.routes, func(r *route) bool { return !suitsLoop(r) })
		require.NoError(f, server.Listen("127.0.0.1:0"))
		f.Cleanup(func() { require.NoError(f, server.Shutdown(context.Background())) })
		servers = append(servers, server)
	}
	f.Fuzz(func(t *testing.T, sent string, cut uint8) {
		var answers []string
		for _, server := range servers {
			at := min(int(cut), len(sent))
			w := node{t: t, server: server}.dial(sent[:at])
			_, _ = io.WriteString(w.Conn, sent[at:]) // The node may have refused the first part.
			_ = w.Conn.(*net.TCPConn).CloseWrite()
			answer, err := io.ReadAll(w.reader)
			if err != nil {
				t.Skip("the connection was reset, which can lose any of the answers")
			}
			answers = append(answers, dateHeader.ReplaceAllString(string(answer), "Date"))
		}
		require.Equal(t, answers[1], answers[0])
	})
}

var errEmpty = pb.Refuse(pb.Refusal_not_found, "there is no such thing")

type emptyEngine struct{ Engine }

func (emptyEngine) Purchase(string, []*pb.Purchase) ([]*pb.Outcome, error) { return nil, errEmpty }
func (emptyEngine) Submit(_ string, purchases []*pb.Purchase, done func([]int, []*pb.Outcome)) {
	for i := range purchases {
		done([]int{i}, []*pb.Outcome{{Refusal: errEmpty}})
	}
}

func (emptyEngine) SubmitStep(_ *pb.Step, done func(*pb.Outcome)) {
	done(&pb.Outcome{Refusal: errEmpty})
}

func (emptyEngine) Together(submit func()) { submit() }

type emptyViews struct{ Views }

func (emptyViews) StockInMemory(string) *pb.Stock { return nil }

func (emptyViews) Stock(context.Context, string) (*pb.Stock, error) { return nil, errEmpty }

func TestTheLoopTakesConnectionsOnceEnoughAreOpen(t *testing.T) {
	t.Parallel()
	n := startWithSale(t, func(_ *Config, l *limits) { l.loopsFrom = 2 })
	first := n.dial(stockRead)
	first.read().is(http.StatusOK)
	n.awaitInServer(1)

	n.dial(stockRead).read().is(http.StatusOK)
	n.awaitInServer(1)
	for range 3 {
		first.write(stockRead).read().is(http.StatusOK)
	}
	n.awaitInServer(0)
}

func TestABadFirstLineIsRefusedWithoutWaitingForMore(t *testing.T) {
	t.Parallel()
	n := start(t, func(_ *Config, l *limits) { l.readTimeout = time.Hour })
	n.dial("garbage\r\n").read().refused(http.StatusBadRequest, "malformed_request")
}
