package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "flashsale/proto/flashsale/v1"
)

func serve(t *testing.T, handler http.HandlerFunc) *Client {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return New(server.URL+"/", "")
}

func emit(w http.ResponseWriter, text string) {
	_, _ = io.WriteString(w, text)
	_ = http.NewResponseController(w).Flush()
}

func line(position int) string {
	return fmt.Sprintf(`{"data":{"position":"decoy"},"position":"%d"}`+"\n", position)
}

func TestARefusalKeepsItsStatusAndCode(t *testing.T) {
	c := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusConflict)
		emit(w, `{"status":409,"code":"sold_out","detail":"only 2 are left","remaining":2}`)
	})
	_, _, err := c.Reserve(t.Context(), "s", Purchase{UserID: "a", Quantity: 3})

	assert.Equal(t, &Problem{Status: 409, Code: "sold_out", Detail: "only 2 are left", Remaining: 2}, err)
	refusal, _ := errors.AsType[*pb.Refusal](err)
	assert.Equal(t, pb.Refusal_sold_out, refusal.GetCode())
	assert.False(t, Transient(err))
}

func TestLongLinesArriveWholeUpToTheLimit(t *testing.T) {
	lines := []string{"a\n", strings.Repeat("long", 50_000) + "\n", "b\n", strings.Repeat("x", longestLine-1) + "\n", "c\n"}
	var read []string
	err := readLines(strings.NewReader(strings.Join(lines, "")+strings.Repeat("x", longestLine)+"\n"), func(line []byte) error {
		read = append(read, string(line))
		return nil
	})
	assert.ErrorIs(t, err, errLongLine)
	assert.True(t, slices.Equal(lines, read))
}

func TestAProxysAnswerIsNeverASuccess(t *testing.T) {
	for status, transient := range map[int]bool{http.StatusBadGateway: true, http.StatusMovedPermanently: false, http.StatusOK: true} {
		c := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(status)
			emit(w, "<html>")
		})
		_, _, err := c.CreateSale(t.Context(), "s", Terms{Stock: 1})
		require.Error(t, err, status)
		assert.Equal(t, transient, Transient(err), status)
	}
}

func TestACutFeedIsAnError(t *testing.T) {
	for name, c := range map[string]struct {
		tail  string
		abort bool
	}{
		"between lines":                 {"", true},
		"within a line":                 {`{"posi`, true},
		"within a line, ending cleanly": {`{"posi`, false},
	} {
		t.Run(name, func(t *testing.T) {
			node := serve(t, func(w http.ResponseWriter, _ *http.Request) {
				if emit(w, line(1)+"\n"+c.tail); c.abort {
					panic(http.ErrAbortHandler)
				}
			})
			var got string
			err := node.EventLines(t.Context(), EventQuery{}, func(line []byte) error { got += string(line); return nil })
			require.ErrorIs(t, err, ErrCut)
			assert.Equal(t, line(1), got)
		})
	}
}

func TestAFeedWhoseEndCannotBeToldIsRefused(t *testing.T) {
	node := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Transfer-Encoding", "identity")
		emit(w, line(1))
	})
	assert.ErrorContains(t, node.EventLines(t.Context(), EventQuery{}, func([]byte) error { return nil }), "HTTP/1.1")
}

func collect(into *string) Follower {
	return Follower{
		Line:    func(line []byte) error { *into += string(line); return nil },
		Idle:    func() error { return nil },
		Dropped: func(error) {},
	}
}

func TestFollowResumesAfterEveryKindOfOutage(t *testing.T) {
	var calls atomic.Int32
	node := serve(t, func(w http.ResponseWriter, r *http.Request) {
		after, _ := strconv.Atoi(r.URL.Query().Get("after"))
		switch calls.Add(1) {
		case 1:
			emit(w, line(after+1)+line(after + 2)[:10])
			panic(http.ErrAbortHandler)
		case 2:
			w.WriteHeader(http.StatusServiceUnavailable)
		case 3:
			emit(w, line(after+1))
			<-r.Context().Done()
		case 4:
			emit(w, "\n"+line(after+1))
		default:
			w.WriteHeader(http.StatusConflict)
			emit(w, `{"code":"cursor_invalid"}`)
		}
	})
	var got string
	node.silence = 3 * time.Second
	f := following{client: node, follower: collect(&got), after: []byte("10")}

	assert.Equal(t, "cursor_invalid", Code(f.run(t.Context())))
	assert.Equal(t, line(11)+line(12)+line(13), got)
}

func TestFollowFailsIfItNeverConnectsOrCannotWrite(t *testing.T) {
	var got string
	down := serve(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	require.ErrorContains(t, down.Follow(t.Context(), EventQuery{}, collect(&got)), "no answer from the node")

	up := serve(t, func(w http.ResponseWriter, _ *http.Request) { emit(w, line(1)) })
	follower := collect(&got)
	follower.Line = func([]byte) error { return context.DeadlineExceeded }
	assert.ErrorIs(t, up.Follow(t.Context(), EventQuery{}, follower), context.DeadlineExceeded)
}
