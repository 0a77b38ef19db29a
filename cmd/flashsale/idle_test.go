package main

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"flashsale/test/rig"
)

func TestIdleConnectionsAreClosedAfterTheTimeThatWasSet(t *testing.T) {
	t.Parallel()
	tool("").fails(t, exitFailure, "at least 1s", "serve", "--idle-timeout=0")
	address := strings.TrimPrefix(rig.Serve(t, "--idle-timeout=1s").URL, "http://")
	var idle []*bufio.Reader
	for range 16 { // The later ones are the event loop's.
		c, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
		require.NoError(t, err)
		t.Cleanup(func() { _ = c.Close() })
		require.NoError(t, c.SetDeadline(time.Now().Add(time.Minute)))
		_, err = io.WriteString(c, "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
		require.NoError(t, err)
		reader := bufio.NewReader(c)
		response, err := http.ReadResponse(reader, nil)
		require.NoError(t, err)
		require.False(t, response.Close)
		require.NoError(t, response.Body.Close())
		idle = append(idle, reader)
	}
	for _, reader := range idle {
		_, err := reader.ReadByte()
		require.ErrorIs(t, err, io.EOF)
	}
}
