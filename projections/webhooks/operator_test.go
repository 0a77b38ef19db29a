package webhooks

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"flashsale/events"
	"flashsale/events/codec"
	"flashsale/events/follow"
	pb "flashsale/proto/flashsale/v1"
	"flashsale/test/rig"
	"flashsale/test/rig/hookrig"
)

func (h *Webhooks) forget(t *testing.T, name string) error {
	cursor, err := h.Cursor(t.Context(), name)
	if err != nil {
		return err
	}
	return cursor.Forget(t.Context())
}

func (h *Webhooks) skip(t *testing.T, name string, event uuid.UUID) (skipped follow.Refused, repeat bool, err error) {
	cursor, err := h.Cursor(t.Context(), name)
	require.NoError(t, err)
	return cursor.Skip(t.Context(), event)
}

func awaitRefusal(t *testing.T, h *Webhooks, e events.Recorded) Status {
	t.Helper()
	return awaitStatus(t, h, func(s Status) bool { return s.Refused.ID() == e.ID })
}

// refusing answers 400 to every delivery that has one of the events.
func refusing(refused ...events.Recorded) hookrig.Answer {
	return func(_ http.Header, d hookrig.Delivery) int {
		for _, e := range refused {
			if slices.ContainsFunc(d.Events, func(other events.Recorded) bool { return other.ID == e.ID }) {
				return http.StatusBadRequest
			}
		}
		return http.StatusOK
	}
}

func TestAnEventThatIsTooLargeIsNamedAndCanBeSkipped(t *testing.T) {
	t.Parallel()
	log, receiver := newLog(t), hookrig.Start(t)
	receiver.Limit(hookrig.Express)
	h := run(t, configFor(t, log.store, receiver.URL))
	before := log.sell(3)
	log.Append(events.SaleStream("large"), []events.Event{events.New(&pb.SaleCreated{Terms: &pb.Terms{Name: strings.Repeat("n", 117_000)}}, time.Now())})
	large, after := log.Read(events.SaleStream("large"), 0)[0], log.sell(3)

	status := awaitRefusal(t, h, large)
	size := len(bodyStart + strings.TrimSpace(string(codec.AppendLine(nil, large))) + bodyEnd)
	require.Contains(t, status.Error, fmt.Sprintf("the event %s (SaleCreated, %d bytes)", large.ID, size))
	require.False(t, h.passed(t, large.Position))

	skipped, _, err := h.skip(t, status.Name, uuid.Nil)
	require.NoError(t, err)
	require.Equal(t, follow.Refused{Mark: follow.MarkOf(&large), Type: "SaleCreated", Sale: "large", Bytes: size}, skipped)
	receiver.Require(append(before, after...))
	awaitPassed(t, h, log.Last())
	require.Equal(t, Status{Name: status.Name, URL: receiver.URL, State: stateLive, Skips: 1}, awaitStatus(t, h, func(s Status) bool { return s.LagSeconds == 0 }))

	_, _, err = h.skip(t, status.Name, uuid.Nil)
	requireRefusal(t, pb.Refusal_wrong_status, err)
}

func TestAnyNodeSkipsExactlyTheRefusedEvent(t *testing.T) {
	t.Parallel()
	p := startPair(t, time.Hour)
	stranger := run(t, configFor(t, &link{Store: p.log.store}))
	p.receiver.Answer(hookrig.Always(http.StatusServiceUnavailable))
	sold := p.log.sell(300)
	refused := []events.Recorded{sold[77], sold[78], sold[299]}
	p.receiver.Answer(refusing(refused...))

	for i, node := range []*Webhooks{p.holder, p.standby, stranger} {
		name := awaitRefusal(t, p.standby, refused[i]).Name
		_, _, err := node.skip(t, name, sold[0].ID)
		requireRefusal(t, pb.Refusal_wrong_status, err)
		for _, again := range []bool{false, true} {
			skipped, repeat, err := node.skip(t, name, refused[i].ID)
			require.NoError(t, err)
			require.Equal(t, refused[i].ID, skipped.ID())
			require.Equal(t, again, repeat)
		}
	}
	p.receiver.Require(slices.Concat(sold[:77], sold[79:299], p.log.sell(2)))
	require.EqualValues(t, 3, awaitState(t, p.standby, stateStandby).Skips)
}

func TestNoEventIsBlamedForAReceiverThatCannotBeReached(t *testing.T) {
	t.Parallel()
	log, timing := newLog(t), quick
	timing.Lease = 300 * time.Millisecond
	h := runTimed(t, configFor(t, log.store, "http://"+rig.FreeAddress(t)), timing)
	log.sell(1)
	status := awaitStatus(t, h, func(s Status) bool { return s.Failures > 2*triesUnchanged })
	_, _, err := h.skip(t, status.Name, uuid.Nil)
	requireRefusal(t, pb.Refusal_wrong_status, err)
	require.ErrorContains(t, err, "cannot reach the receiver")
}

func TestASkipThatNoNodeHasSeenOutlastsAMove(t *testing.T) {
	t.Parallel()
	log, receiver := newLog(t), hookrig.Start(t)
	require.NoError(t, run(t, configFor(t, log.store, receiver.URL)).Close())
	sold := log.sell(4)
	receiver.Answer(refusing(sold[1]))
	h := run(t, configFor(t, log.store, receiver.URL))
	name := awaitRefusal(t, h, sold[1]).Name
	require.NoError(t, h.Close())

	target := log.moved(sold)
	_, _, err := run(t, configFor(t, target.store)).skip(t, name, uuid.Nil)
	require.NoError(t, err)
	run(t, configFor(t, target.store, receiver.URL))
	receiver.Require(slices.Delete(sold, 1, 2))
}

func TestNoNodeForgetsAURLThatAnotherStillHas(t *testing.T) {
	t.Parallel()
	p := startPair(t, time.Hour)
	stranger, name := run(t, configFor(t, &link{Store: p.log.store})), p.holder.Statuses()[0].Name
	for _, node := range []*Webhooks{p.holder, p.standby, stranger} {
		requireRefusal(t, pb.Refusal_wrong_status, node.forget(t, name))
	}
	p.holderLink.cut.Store(true)
	requireRefusal(t, pb.Refusal_wrong_status, stranger.forget(t, name)) // The standby answers.

	p.standbyLink.cut.Store(true)
	require.NoError(t, stranger.forget(t, name))
	sold := p.log.sell(3)
	p.standbyLink.cut.Store(false)
	p.receiver.Require(sold) // A node that was only cut off loses nothing.
}

func TestAReceiverThatIsGoneIsForgottenWithoutARestart(t *testing.T) {
	t.Parallel()
	for _, through := range []string{"holder", "standby", "stranger"} {
		t.Run(through, func(t *testing.T) {
			t.Parallel()
			p := startPair(t, time.Hour)
			nodes := map[string]*Webhooks{"holder": p.holder, "standby": p.standby, "stranger": run(t, configFor(t, &link{Store: p.log.store}))}
			p.receiver.Answer(hookrig.Always(http.StatusGone))
			p.log.sell(3)
			require.NoError(t, nodes[through].forget(t, awaitState(t, p.standby, stateRetrying).Name))
			require.Empty(t, nodes[through].Statuses())
			rig.Await(t, "every node to drop the URL", func() error {
				if len(p.holder.Statuses())+len(p.standby.Statuses()) > 0 {
					return errors.New("one lists it")
				}
				return nil
			})

			attempts := len(p.receiver.Attempts())
			p.log.sell(3)
			p.holderLink.awaitLooks(t, 10)
			require.LessOrEqual(t, len(p.receiver.Attempts()), attempts+1, "at most one was on its way")
			for _, node := range nodes {
				require.True(t, node.passed(t, p.log.Last()))
				require.NoError(t, node.Health())
			}

			p.receiver.Answer(hookrig.Always(http.StatusOK))
			run(t, configFor(t, &link{Store: p.log.store}, p.receiver.URL))
			p.receiver.Require(p.log.sell(2)) // A node that starts with the URL begins anew.
		})
	}
}
