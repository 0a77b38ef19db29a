package client

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"time"
)

// longestSilence is several heartbeats. A connection that is quiet for longer has died without saying so.
const longestSilence = 20 * time.Second

// openStream is Open for an answer that has heartbeats. It fails, and so does reading the body, once they stop.
func (c *Client) openStream(ctx context.Context, r Request) (*http.Response, error) {
	ctx, hangUp := context.WithCancelCause(ctx)
	watchdog := time.AfterFunc(c.silence, func() { hangUp(fmt.Errorf("no heartbeat for %s", c.silence)) })
	response, err := c.Open(ctx, r)
	watchdog.Stop()
	if err != nil {
		hangUp(nil)
		return nil, err
	}
	response.Body = &watchedBody{body: response.Body, watchdog: watchdog, silence: c.silence, hangUp: hangUp}
	return response, nil
}

// watchedBody times only the waits for the node, never a slow reader.
type watchedBody struct {
	body     io.ReadCloser
	watchdog *time.Timer
	silence  time.Duration
	hangUp   context.CancelCauseFunc
}

func (b *watchedBody) Read(buffer []byte) (int, error) {
	b.watchdog.Reset(b.silence)
	defer b.watchdog.Stop()
	return b.body.Read(buffer)
}

func (b *watchedBody) Close() error {
	defer b.hangUp(nil)
	return b.body.Close()
}
