package eventloop

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// leisurely leaves each answer to the test.
type leisurely struct{ taken chan *Request }

func (h leisurely) Serve(r *Request) bool {
	h.taken <- r
	return true
}

func (leisurely) Flush() {}

func TestTheRestOfAPipelinedRequestIsReadThoughItCameBeforeTheLastAnswer(t *testing.T) {
	const request, cut = "GET / HTTP/1.1\r\nHost: localhost\r\n\r\n", 20
	handler := leisurely{make(chan *Request, 2)}
	front, err := Start(Config{
		NewHandler: func(Loop) Handler { return handler }, Closed: func() {}, Wanted: func() bool { return true },
		MaxHeaderBytes: 4096, MaxBodyBytes: 4096, ReadTimeout: time.Hour, WriteTimeout: time.Hour, IdleTimeout: time.Hour,
	})
	require.NoError(t, err)
	l := front.loops[0]
	t.Cleanup(func() {
		front.Close()
		front.Stop()
		_ = front.Wait(t.Context()) // That has ended, which cuts off whatever is left.
	})
	port, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	defer port.Close()
	client, err := net.DialTCP("tcp", nil, port.Addr().(*net.TCPAddr))
	require.NoError(t, err)
	defer client.Close()
	require.NoError(t, client.SetDeadline(time.Now().Add(5*time.Second)))
	accepted, err := port.AcceptTCP()
	require.NoError(t, err)
	require.True(t, l.adopt(accepted, true))

	_, err = io.WriteString(client, request+request[:cut])
	require.NoError(t, err)
	first := <-handler.taken
	_, err = io.WriteString(client, request[cut:])
	require.NoError(t, err)
	require.NoError(t, client.CloseWrite())
	l.Post(first.Answer)
	select {
	case second := <-handler.taken:
		l.Post(second.Answer)
	case <-time.After(5 * time.Second):
		t.Fatal("the loop has stopped reading the connection")
	}

	answers := bufio.NewReader(client)
	for range 2 {
		response, err := http.ReadResponse(answers, nil)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
	}
	_, err = answers.ReadByte()
	require.ErrorIs(t, err, io.EOF, "a client that has ended its sending gets its answers, and then the end")
}
