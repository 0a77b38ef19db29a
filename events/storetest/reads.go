package storetest

import (
	"context"
	"runtime/pprof"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

func similarNamesDiffer(l *Log) {
	streams := []events.Stream{
		events.SaleStream(l.sale), events.SaleStream(strings.ToLower(l.sale)), events.SaleStream(l.sale + "-1"),
		events.SaleStream(l.sale + "_1"), l.Stream(1), l.Stream(10), l.Stream(events.MaxSegments - 1),
	}
	for _, stream := range streams {
		require.NoError(l.t, events.Commit(l.ctx, l.Store, stream, events.NoStream, Purchases(1), events.Guard{}))
	}
	all := l.After(l.start)
	require.Len(l.t, all, len(streams))
	for i, stream := range streams {
		require.Equal(l.t, stream, all[i].Stream)
		RequireSame(l.t, all[i:i+1], l.Read(stream, 0))
	}
}

func (l *Log) requireRoundTrip(batch []events.Event) {
	l.t.Helper()
	following := l.Follow(l.start, len(batch))
	l.Append(l.Stream(0), batch)
	RequireEvents(l.t, batch, l.Read(l.Stream(0), 0))
	RequireEvents(l.t, batch, following())
}

func everyTypeComesBack(l *Log) {
	var batch []events.Event
	for _, sample := range Samples() {
		empty, _ := sample.Payload.ProtoReflect().New().Interface().(events.Payload)
		batch = append(batch, events.New(sample.Payload, sample.Time), events.New(empty, sample.Time))
	}
	l.requireRoundTrip(batch)

	before := l.Last()
	raised := l.Append(events.FormatStream(), []events.Event{events.New(&pb.LogFormatRaised{Version: events.FormatVersion}, time.Now())})
	RequireEvents(l.t, raised, l.After(before))
	_, err := events.ReadFormat(l.ctx, l.Store)
	require.NoError(l.t, err)
}

func oddTextComesBack(l *Log) {
	var batch []events.Event
	for _, text := range []string{
		"", " ", "nul\x00byte", "line\r\nbreak\u2028", `"quoted" \ back\u0000slash`, "'; --", "%s $1 ?", "<b>&amp;</b>",
		"買い手 🛒", "e\u0301 \u00e9", "\ufeff\ufffd\U0010ffff", "null",
	} {
		batch = append(batch,
			events.New(&pb.StockReserved{UserId: text, Reference: text, IdempotencyKey: text}, time.Now()),
			events.New(&pb.TermsAdopted{Terms: &pb.Terms{Name: text, Metadata: map[string]string{text: text}}}, time.Now()))
	}
	l.requireRoundTrip(batch)
}

func unknownMembersAreKept(l *Log) {
	l.requireRoundTrip([]events.Event{WithUnknownMember()})
}

func streamIsReadFromAnyRevision(l *Log) {
	for _, size := range []int{3, 1, 4} {
		l.Append(l.Stream(0), Purchases(size))
		l.Append(l.Stream(1), Purchases(1))
	}
	whole := l.Read(l.Stream(0), 0)
	require.Len(l.t, whole, 8)
	for from := range len(whole) + 3 {
		RequireSame(l.t, whole[min(from, len(whole)):], l.Read(l.Stream(0), events.Revision(from)))
	}
}

func longLogIsReadWhole(l *Log) {
	var sent []events.Event
	for range 6 {
		sent = append(sent, l.Append(l.Stream(0), Purchases(850))...)
	}
	read := l.Read(l.Stream(0), 0)
	RequireEvents(l.t, sent, read)
	RequireOrdered(l.t, read)
	RequireSame(l.t, read, l.After(l.start))
}

func leavingALoopReleasesTheRead(l *Log) {
	l.Create(l.sale, 1)
	for range 4 { // More than any store has in a page of a stream.
		l.Append(l.Stream(0), Purchases(600))
	}
	last := l.Last()
	// Goroutines inherit the label, and the context outlives the check, so only leaving the loop can end them.
	pprof.Do(l.ctx, pprof.Labels("read", l.sale), func(ctx context.Context) {
		for name, pages := range map[string]events.Pages{
			"ReadStream": l.Store.ReadStream(ctx, l.Stream(0), 0),
			"Follow":     l.Store.Follow(ctx, l.start),
			"ReadAll":    events.ReadAll(ctx, l.Store, l.start),
			"ReadSale":   events.ReadSale(ctx, l.Store, l.sale, last),
		} {
			first, err := collect(pages, 1, func() {})
			require.NoError(l.t, err, name)
			again, err := collect(pages, 1, func() {})
			require.NoError(l.t, err, name)
			require.Equal(l.t, first[0].ID, again[0].ID, "a second loop over %s starts afresh", name)
		}
	})
	require.EventuallyWithT(l.t, func(t *assert.CollectT) {
		var profile strings.Builder
		require.NoError(t, pprof.Lookup("goroutine").WriteTo(&profile, 1))
		for stack := range strings.SplitSeq(profile.String(), "\n\n") {
			// A client library's goroutines may stay, for the connections in a pool.
			require.False(t, strings.Contains(stack, l.sale) && strings.Contains(stack, "flashsale/events"), stack)
		}
	}, checkTimeout/4, 10*time.Millisecond)
}

func loopMayCallStore(l *Log) {
	const depth = 20 // More than a pool of connections has.
	l.Append(l.Stream(0), Purchases(1))
	var nest func(level int, pages events.Pages)
	nest = func(level int, pages events.Pages) {
		_, err := collect(pages, 1, func() {
			if level == depth {
				return
			}
			l.Append(l.Stream(level), Purchases(1))
			if level%2 == 0 {
				nest(level+1, l.Store.Follow(l.ctx, l.start))
			} else {
				nest(level+1, l.Store.ReadStream(l.ctx, l.Stream(level), 0))
			}
		})
		require.NoError(l.t, err)
	}
	nest(1, l.Store.ReadStream(l.ctx, l.Stream(0), 0))
	require.Len(l.t, l.After(l.start), depth)
}
