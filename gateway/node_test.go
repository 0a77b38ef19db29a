package gateway

import (
	"bufio"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"flashsale/actors"
	"flashsale/events/sqlite"
	"flashsale/projections"
	"flashsale/test/rig"
)

const testTimeout = 90 * time.Second

// noEventLoop is set for the second run of every test.
var noEventLoop bool

func TestMain(m *testing.M) {
	code := m.Run()
	if code == 0 && flag.Lookup("test.bench").Value.String()+flag.Lookup("test.fuzz").Value.String() == "" {
		noEventLoop, code = true, m.Run()
	}
	os.Exit(code)
}

// node is a gateway in front of real actors, projections and a SQLite log. Its requests carry key.
type node struct {
	t      *testing.T
	server *Server
	client *http.Client
	key    string
}

// start runs a node, after letting the test change its configuration and limits.
func start(t *testing.T, changes ...func(*Config, *limits)) node {
	t.Helper()
	folder := t.TempDir()
	log, err := sqlite.Open(t.Context(), folder)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, log.Close()) })
	views, err := projections.Start(t.Context(), projections.Config{Store: log, Folder: folder})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, views.Close()) })
	engine, err := actors.Start(t.Context(), actors.Config{Store: log})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, engine.Close()) })
	rig.Await(t, "the stock view", views.Ready)

	config, limits := Config{Engine: engine, Views: views, Log: log, NoEventLoop: noEventLoop}, defaultLimits()
	config.Webhooks = new(fakeWebhooks)
	limits.loopsFrom = 0
	for _, change := range changes {
		change(&config, &limits)
	}
	server, err := newServer(config, limits)
	require.NoError(t, err)
	require.NoError(t, server.Listen("127.0.0.1:0"))
	n := node{t: t, server: server, client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}, Timeout: testTimeout}}
	if len(config.Access.AdminKeys) > 0 {
		n.key = config.Access.AdminKeys[0]
	}
	t.Cleanup(func() {
		n.client.CloseIdleConnections()
		require.NoError(t, n.shutdown())
	})
	return n
}

func (n node) shutdown() error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(n.t.Context()), testTimeout)
	defer cancel()
	return n.server.Shutdown(ctx)
}

func (n node) as(key string) node {
	n.key = key
	return n
}

// reply is an answer that has been read.
type reply struct {
	t      *testing.T
	status int
	header http.Header
	body   string
}

// request takes a line such as "GET /healthz", and headers as names and values in turn.
func (n node) request(line, body string, headers ...string) *http.Request {
	n.t.Helper()
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(n.t.Context(), method, n.server.URL()+path, strings.NewReader(body))
	require.NoError(n.t, err)
	if n.key != "" {
		request.Header.Set("Authorization", "Bearer "+n.key)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Add(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	return request
}

// call sends a request, and holds the answer against the API's description.
func (n node) call(line, body string, headers ...string) reply {
	n.t.Helper()
	return n.send(n.request(line, body, headers...))
}

func (n node) send(request *http.Request) reply {
	n.t.Helper()
	response, err := n.client.Do(request)
	require.NoError(n.t, err)
	defer response.Body.Close()
	r := reply{t: n.t, status: response.StatusCode, header: response.Header}
	// A live stream has no end.
	if response.Header.Get("Content-Type") != "text/event-stream" {
		body, err := io.ReadAll(response.Body)
		require.NoError(n.t, err)
		r.body = string(body)
	}
	requireDescribed(n.t, request, r)
	return r
}

// open starts reading a stream.
func (n node) open(path string) *bufio.Reader {
	n.t.Helper()
	response, err := n.client.Do(n.request("GET "+path, ""))
	require.NoError(n.t, err)
	n.t.Cleanup(func() { _ = response.Body.Close() })
	require.Equal(n.t, http.StatusOK, response.StatusCode)
	return bufio.NewReader(response.Body)
}

func (n node) createSale(id, terms string) {
	n.t.Helper()
	n.call("PUT /v1/sales/"+id, terms).is(http.StatusCreated)
}

// reserve returns the path of a new reservation.
func (n node) reserve(sale, user string) string {
	n.t.Helper()
	return "/v1/reservations/" + n.call("POST /v1/sales/"+sale+"/reservations", `{"user_id":"`+user+`"}`).is(http.StatusCreated).text("id")
}

// finish leaves a sale with one hold ready to be purged.
func (n node) finish(sale, hold string) {
	n.t.Helper()
	n.call("POST "+hold+"/cancel", "").is(http.StatusOK)
	n.call("POST /v1/sales/"+sale+"/end", "").is(http.StatusOK)
}

// await waits until a view shows something.
func (n node) await(path, part string) {
	n.t.Helper()
	rig.Await(n.t, path+" to show "+part, func() error {
		if r := n.call("GET "+path, ""); !strings.Contains(r.body, part) {
			return fmt.Errorf("it shows %.500s", r.body)
		}
		return nil
	})
}

func awaitUsed(t *testing.T, q *quota, want int64) {
	t.Helper()
	rig.Await(t, fmt.Sprint(want, " of a quota to be in use"), func() error {
		if used := q.used.Load(); used != want {
			return fmt.Errorf("%d is", used)
		}
		return nil
	})
}

func (r reply) is(status int) reply {
	r.t.Helper()
	require.Equal(r.t, status, r.status, r.body)
	return r
}

func (r reply) refused(status int, code string) reply {
	r.t.Helper()
	require.Equal(r.t, code, r.is(status).text("code"), r.body)
	return r
}

func (r reply) has(parts ...string) reply {
	r.t.Helper()
	for _, part := range parts {
		require.Contains(r.t, r.body, part)
	}
	return r
}

func (r reply) text(field string) (value string) {
	r.t.Helper()
	var fields map[string]json.RawMessage
	require.NoError(r.t, json.Unmarshal([]byte(r.body), &fields), r.body)
	require.NoError(r.t, json.Unmarshal(fields[field], &value), r.body)
	return value
}

// wire is a connection on which a test writes its own HTTP.
type wire struct {
	t *testing.T
	net.Conn
	reader *bufio.Reader
}

func (n node) dial(text string) wire {
	n.t.Helper()
	c, err := new(net.Dialer).DialContext(n.t.Context(), "tcp", n.server.listener.Addr().String())
	require.NoError(n.t, err)
	n.t.Cleanup(func() { _ = c.Close() })
	require.NoError(n.t, c.SetDeadline(time.Now().Add(testTimeout)))
	return wire{n.t, c, bufio.NewReader(c)}.write(text)
}

func head(line string, length int) string {
	return fmt.Sprintf("%s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n", line, length)
}

func (w wire) write(text string) wire {
	w.t.Helper()
	_, err := io.WriteString(w.Conn, text)
	require.NoError(w.t, err)
	return w
}

func (w wire) read() reply {
	w.t.Helper()
	response, err := http.ReadResponse(w.reader, nil)
	require.NoError(w.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(w.t, err)
	r := reply{t: w.t, status: response.StatusCode, header: response.Header, body: string(body)}
	requireProblemIfError(w.t, r)
	return r
}

func (w wire) requireClosed() {
	w.t.Helper()
	_, err := w.reader.ReadByte()
	require.ErrorIs(w.t, err, io.EOF)
}
