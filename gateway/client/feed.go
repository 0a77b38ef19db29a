package client

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/go-faster/jx"

	"flashsale/events"
	"flashsale/events/codec"
	"flashsale/internal/wait"
)

// ErrCut means that a feed stopped before its end.
var ErrCut = errors.New("the feed was cut before its end")

// longestLine is above any event. The largest hold a sale's terms: 1 MiB, which JSON's escapes can make six times as long.
const longestLine = 8 << 20

var errLongLine = fmt.Errorf("a line of the feed is longer than %d bytes", longestLine)

// EventQuery selects events. After is a position; an empty filter selects all.
type EventQuery struct {
	SaleID, After string
	// Types are names of event types, separated by commas.
	Types string
	// ReservationID and UserID leave the events of one reservation, or of one buyer in the sale SaleID.
	ReservationID, UserID string
}

func (q EventQuery) request() Request {
	return Request{Method: http.MethodGet, Path: "/v1/events", Query: given(map[string]string{
		"sale_id": q.SaleID, "after": q.After, "types": q.Types, "reservation_id": q.ReservationID, "user_id": q.UserID,
	})}
}

// EventLines gives visit each event as a line of JSON, which has its newline and is valid until visit returns.
// It returns nil only if the whole feed arrived.
func (c *Client) EventLines(ctx context.Context, q EventQuery, visit func(line []byte) error) error {
	response, err := c.openStream(ctx, q.request())
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.ContentLength < 0 && len(response.TransferEncoding) == 0 && !response.Uncompressed {
		return errors.New("the feed is neither chunked nor of known length, so a cut would look like its end; a proxy must speak HTTP/1.1")
	}
	return readLines(response.Body, visit)
}

// Events reads the selected events into memory.
func (c *Client) Events(ctx context.Context, q EventQuery) ([]events.Recorded, error) {
	var all []events.Recorded
	err := c.EventLines(ctx, q, func(line []byte) error {
		event, err := codec.ParseLine(line)
		all = append(all, event)
		return err
	})
	if err != nil {
		return nil, err
	}
	return all, nil
}

// LiveStock gives visit each update of a sale's stock, or only of some items, until visit fails, ctx ends or the stream does.
func (c *Client) LiveStock(ctx context.Context, sale string, visit func(Stock) error, items ...string) error {
	response, err := c.openStream(ctx, Request{Method: http.MethodGet, Path: salePath(sale) + "/stock/live", Query: url.Values{"item": items}})
	if err != nil {
		return err
	}
	defer response.Body.Close()
	return readLines(response.Body, func(line []byte) error {
		data, ok := bytes.CutPrefix(line, []byte("data:"))
		if !ok {
			return nil
		}
		var stock Stock
		if err := json.Unmarshal(data, &stock); err != nil {
			return fmt.Errorf("read a stock update: %w", err)
		}
		return visit(stock)
	})
}

// readLines skips blank lines, which are heartbeats, and never passes on part of a line.
func readLines(body io.Reader, visit func(line []byte) error) error {
	reader := bufio.NewReaderSize(body, 64<<10)
	for {
		line, err := reader.ReadSlice('\n')
		for errors.Is(err, bufio.ErrBufferFull) && reader.Size() < longestLine {
			reader = bufio.NewReaderSize(io.MultiReader(bytes.NewReader(line), body), 2*reader.Size())
			line, err = reader.ReadSlice('\n')
		}
		switch {
		case err == io.EOF && len(line) == 0: // Only a bare io.EOF is a clean end.
			return nil
		case errors.Is(err, bufio.ErrBufferFull):
			return errLongLine
		case err != nil:
			return fmt.Errorf("%w: %w", ErrCut, err)
		case len(bytes.TrimSpace(line)) > 0:
			if err := visit(line); err != nil {
				return err
			}
		}
	}
}

// Follower takes the events of a feed that has no end. An error from it ends the feed.
type Follower struct {
	// Line is given each event once, as by EventLines.
	Line func(line []byte) error
	// Idle is called before each wait for more.
	Idle func() error
	// Dropped is told why the connection was lost, once for each outage.
	Dropped func(cause error)
}

// Follow reads events until ctx ends. Once it has connected, it resumes after any outage from the last event
// that it passed on; only a lasting refusal, such as cursor_invalid, then stops it.
func (c *Client) Follow(ctx context.Context, q EventQuery, follower Follower) error {
	f := following{client: c, follower: follower, query: q, after: []byte(q.After)}
	return f.run(ctx)
}

type following struct {
	client   *Client
	follower Follower
	query    EventQuery
	after    []byte
	// fatal is an error that no new connection would cure.
	fatal error
}

func (f *following) run(ctx context.Context) error {
	pauses := wait.Jittered(100*time.Millisecond, 3*time.Second)
	for first := true; ; first = false {
		connected, err := f.readOnce(ctx)
		switch {
		case f.fatal != nil:
			return f.fatal
		case ctx.Err() != nil:
			return ctx.Err()
		case connected:
			f.follower.Dropped(err)
			pauses.Reset()
		case first || !Transient(err):
			return err
		}
		wait.For(ctx, pauses.NextBackOff())
	}
}

// readOnce reads one connection, and says why it ended.
func (f *following) readOnce(ctx context.Context) (connected bool, err error) {
	f.query.After = string(f.after)
	request := f.query.request()
	request.Query.Set("follow", "true")
	response, err := f.client.openStream(ctx, request)
	if err != nil {
		return false, err
	}
	defer response.Body.Close()
	err = readLines(f.idleBeforeEachRead(response.Body), f.pass)
	if err == nil {
		err = errors.New("the node ended the feed")
	}
	if f.fatal == nil && errors.Is(err, errLongLine) {
		f.fatal = err
	}
	if f.fatal == nil {
		f.fatal = f.follower.Idle()
	}
	return true, err
}

func (f *following) idleBeforeEachRead(body io.Reader) io.Reader {
	return readerFunc(func(buffer []byte) (int, error) {
		if f.fatal = f.follower.Idle(); f.fatal != nil {
			return 0, f.fatal
		}
		return body.Read(buffer)
	})
}

func (f *following) pass(line []byte) error {
	f.after = f.after[:0]
	err := jx.DecodeBytes(line).ObjBytes(func(d *jx.Decoder, name []byte) (err error) {
		if string(name) != "position" {
			return d.Skip()
		}
		f.after, err = d.StrAppend(f.after[:0])
		return err
	})
	if err != nil || len(f.after) == 0 {
		f.fatal = errors.New("a line of the feed is not an event with a position")
	} else {
		f.fatal = f.follower.Line(line)
	}
	return f.fatal
}

type readerFunc func(buffer []byte) (int, error)

func (read readerFunc) Read(buffer []byte) (int, error) {
	return read(buffer)
}
