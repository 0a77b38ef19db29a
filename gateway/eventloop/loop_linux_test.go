package eventloop

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// faulty answers every request, and panics where the request's path says.
type faulty struct {
	loop        *loop
	flushPanics bool
}

func (h *faulty) Serve(r *Request) bool {
	switch string(r.Path()) {
	case "/serve":
		panic("a planted bug")
	case "/flush":
		h.flushPanics = true
		h.loop.FlushSoon()
	case "/post":
		h.loop.Post(func() { panic("a planted bug") })
	case "/answer":
		h.loop.Post(func() {
			writer := h.loop.framer.writer
			h.loop.framer.writer = nil
			defer func() { h.loop.framer.writer = writer }()
			r.Answer()
		})
		return true
	}
	r.Answer()
	return true
}

func (h *faulty) Flush() {
	if h.flushPanics {
		h.flushPanics = false
		panic("a planted bug")
	}
}

func TestALoopOutlivesPanics(t *testing.T) {
	const patience = time.Minute
	panics := make(chan any, 1)
	front, err := Start(Config{
		NewHandler: func(l Loop) Handler { return &faulty{loop: l.(*loop)} },
		Closed:     func() {}, Wanted: func() bool { return true }, Panicked: func(fault any) { panics <- fault },
		MaxHeaderBytes: 4096, MaxBodyBytes: 4096, ReadTimeout: patience, WriteTimeout: patience, IdleTimeout: patience,
	})
	require.NoError(t, err)
	port, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	defer port.Close()
	first := front.loops[0]
	connect := func() net.Conn {
		c, err := net.DialTCP("tcp", nil, port.Addr().(*net.TCPAddr))
		require.NoError(t, err)
		t.Cleanup(func() { _ = c.Close() })
		require.NoError(t, c.SetDeadline(time.Now().Add(patience)))
		accepted, err := port.AcceptTCP()
		require.NoError(t, err)
		require.True(t, first.adopt(accepted, true))
		return c
	}
	get := func(c net.Conn, path string) error {
		_, err := io.WriteString(c, "GET "+path+" HTTP/1.1\r\nHost: localhost\r\n\r\n")
		require.NoError(t, err)
		response, err := http.ReadResponse(bufio.NewReader(c), nil)
		if err != nil {
			return err
		}
		return response.Body.Close()
	}

	bystander := connect()
	for path, want := range map[string]error{"/serve": io.ErrUnexpectedEOF, "/answer": io.ErrUnexpectedEOF, "/flush": nil, "/post": nil} {
		require.ErrorIs(t, get(connect(), path), want, path)
		require.NotNil(t, <-panics, path)
		require.NoError(t, get(bystander, "/"), path)
	}

	configureParser := func(config *Config) {
		done := make(chan struct{})
		first.Post(func() {
			first.framer.config = config
			close(done)
		})
		<-done
	}
	configureParser(nil) // It then panics.
	require.ErrorIs(t, get(connect(), "/"), io.ErrUnexpectedEOF)
	require.NotNil(t, <-panics)
	configureParser(first.config)
	require.NoError(t, get(bystander, "/"))

	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	front.Stop()
	require.NoError(t, front.Wait(ctx))
}
