package webhooks

import (
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
	"flashsale/test/rig"
	"flashsale/test/rig/hookrig"
)

// moved is a log with some of this one's events, at other positions, and with its checkpoints as they are.
func (l testLog) moved(kept []events.Recorded) testLog {
	target := newLog(l.t)
	target.Append(events.FormatStream(), []events.Event{events.New(&pb.LogFormatRaised{Version: 1}, time.Now())})
	for _, e := range kept {
		target.Append(e.Stream, []events.Event{e.Event})
	}
	names, err := l.store.CheckpointNames(l.t.Context(), "")
	require.NoError(l.t, err)
	for _, name := range names {
		c, err := l.store.ReadCheckpoint(l.t.Context(), name)
		require.NoError(l.t, err)
		_, err = target.store.WriteCheckpoint(l.t.Context(), events.Checkpoint{Name: name, Value: c.Value})
		require.NoError(l.t, err)
	}
	return target
}

func TestAMovedLogGoesOnFromTheLatestEventThatItHas(t *testing.T) {
	t.Parallel()
	// The URL begins after event 2, and its progress is saved after 4, 6 and 8. Events 9 and 10 are pending.
	for name, c := range map[string]struct{ kept, resumesAfter int }{
		"whole": {10, 8}, "without the last accepted": {7, 6}, "without the one before": {5, 2}, "without where the URL began": {1, -1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			log, receiver := newLog(t), hookrig.Start(t)
			log.sell(2)
			h := run(t, configFor(t, log.store, receiver.URL))
			for range 3 {
				awaitPassed(t, h, log.sell(2)[1].Position)
			}
			require.NoError(t, h.Close())
			log.sell(2)
			before := len(receiver.Attempts())

			target := log.moved(log.After(events.Position{})[:c.kept])
			target.sell(12) // These take the places of the events that are missing.
			h = run(t, configFor(t, target.store, receiver.URL))
			awaitPassed(t, h, target.Last())
			var delivered []events.Recorded
			for _, d := range receiver.Attempts()[before:] {
				delivered = append(delivered, d.Events...)
			}
			require.Equal(t, positionsOf(target.After(events.Position{})[1+c.resumesAfter:]), positionsOf(delivered))
		})
	}
}

func positionsOf(all []events.Recorded) (positions []string) {
	for _, e := range all {
		positions = append(positions, e.Position.String())
	}
	return positions
}

func TestAPurgeIsWhereToGoBackTo(t *testing.T) {
	t.Parallel()
	log, receiver := newLog(t), hookrig.Start(t)
	log.sell(2)
	config := configFor(t, log.store, receiver.URL)
	config.Types = []string{"StockReserved"}
	h := run(t, config)
	log.Append(events.SaleStream("old"), []events.Event{events.New(new(pb.SalePurged), time.Now())})
	for range 2 {
		awaitPassed(t, h, log.sell(2)[1].Position)
	}
	require.NoError(t, h.Close())

	target := log.moved(log.Read(events.SaleStream("old"), 0))
	before := len(receiver.Attempts())
	config.Store, config.Types = target.store, nil
	sold := target.sell(1)
	awaitPassed(t, run(t, config), target.Last())
	require.Equal(t, positionsOf(sold), positionsOf(receiver.Attempts()[before].Events))
}

func TestWithoutURLsEverythingHasPassed(t *testing.T) {
	log := newLog(t)
	h := run(t, Config{Store: log.store})
	require.True(t, h.passed(t, log.sell(1)[0].Position))
	require.Empty(t, h.Statuses())
}

func requireRefusal(t *testing.T, code pb.Refusal_Code, err error) {
	t.Helper()
	var refusal *pb.Refusal
	require.ErrorAs(t, err, &refusal)
	require.Equal(t, code, refusal.GetCode())
}

func TestAURLThatOnlyTheLogKnowsIsListedAndAwaitedUntilItIsForgotten(t *testing.T) {
	t.Parallel()
	log, receiver := newLog(t), hookrig.Start(t)
	with := run(t, configFor(t, log.store, receiver.URL))
	name := with.Statuses()[0].Name
	requireRefusal(t, pb.Refusal_wrong_status, with.forget(t, name))
	require.NoError(t, with.Close())

	without := run(t, configFor(t, log.store))
	log.sell(3)
	behind, err := without.Behind(t.Context(), log.Last())
	require.NoError(t, err)
	require.Equal(t, name, behind)
	rig.Await(t, "the URL to be listed with a lag", func() error {
		absent, err := without.Absent(t.Context())
		require.NoError(t, err)
		require.Len(t, absent, 1)
		require.Equal(t, Status{Name: name, URL: receiver.URL, State: stateAbsent, LagSeconds: absent[0].LagSeconds}, absent[0])
		if absent[0].LagSeconds == 0 {
			return errors.New("it has none")
		}
		return nil
	})

	require.NoError(t, without.forget(t, name))
	require.True(t, without.passed(t, log.Last()))
	absent, err := without.Absent(t.Context())
	require.NoError(t, err)
	require.Empty(t, absent)
	for _, unknown := range []string{name, "", "No such/name"} {
		requireRefusal(t, pb.Refusal_not_found, without.forget(t, unknown))
	}

	run(t, configFor(t, log.store, receiver.URL))
	receiver.Require(log.sell(2)) // It starts anew.
}

func TestACorrectedURLGetsWhatTheFailingOneMissed(t *testing.T) {
	t.Parallel()
	log, mistyped, right, later := newLog(t), hookrig.Start(t), hookrig.Start(t), hookrig.Start(t)
	mistyped.Answer(hookrig.Always(http.StatusNotFound))
	log.sell(2)
	h := run(t, configFor(t, log.store, mistyped.URL))
	missed := log.sell(5)
	name := awaitState(t, h, stateRetrying).Name
	require.NoError(t, h.Close())

	h = run(t, configFor(t, log.store, right.URL))
	right.Require(append(missed, log.sell(2)...))
	require.NoError(t, h.forget(t, name))
	require.NoError(t, h.Close())

	log.sell(2)
	run(t, configFor(t, log.store, later.URL))
	later.Require(log.sell(2)) // A URL that was healthy passes nothing on.
}
