package client

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAStreamThatGoesSilentIsAnError(t *testing.T) {
	for _, silentAfter := range []string{"", "\n"} {
		node := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if silentAfter != "" {
				emit(w, silentAfter)
			}
			<-r.Context().Done()
		})
		node.silence = 50 * time.Millisecond
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		require.ErrorContains(t, node.EventLines(ctx, EventQuery{}, nil), "no heartbeat")
		require.ErrorContains(t, node.LiveStock(ctx, "boots", nil), "no heartbeat")
		cancel()
	}
}
