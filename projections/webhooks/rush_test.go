package webhooks

import (
	"errors"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"flashsale/test/rig"
	"flashsale/test/rig/hookrig"
)

func TestAReceiverWithABodyLimitGetsEveryEventOfARush(t *testing.T) {
	t.Parallel()
	for name, limit := range map[string]hookrig.BodyLimit{
		"Express":                        hookrig.Express,
		"Express with a handler for 500": {Bytes: hookrig.Express.Bytes, Status: http.StatusInternalServerError},
		"a firewall that answers 403":    {Bytes: 8 << 10, Status: http.StatusForbidden},
		"a firewall that resets":         {Bytes: 8 << 10, Status: hookrig.Reset},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			log, receiver := newLog(t), hookrig.Start(t)
			receiver.Limit(limit)
			run(t, configFor(t, log.store, receiver.URL))
			receiver.Require(log.sell(1200))
		})
	}
}

func TestASlowReceiverGetsEveryEventOfARush(t *testing.T) {
	t.Parallel()
	// This is 35 ms an event against 15 s, at a thirtieth of the scale.
	log, receiver, timing := newLog(t), hookrig.Start(t), quick
	timing.attempt = usualTiming.attempt / 30
	receiver.Answer(hookrig.Slow(35 * time.Millisecond / 30))
	config := configFor(t, log.store, receiver.URL)
	require.NoError(t, run(t, config).Close())
	sold := log.sell(800)
	runTimed(t, config, timing)
	receiver.Require(sold)
}

func TestDeliveriesGrowAgainOnceALimitIsLifted(t *testing.T) {
	t.Parallel()
	log, receiver := newLog(t), hookrig.Start(t)
	receiver.Limit(hookrig.BodyLimit{Bytes: 8 << 10, Status: http.StatusRequestEntityTooLarge})
	h := run(t, configFor(t, log.store, receiver.URL))
	receiver.Require(log.sell(400))

	receiver.Limit(hookrig.BodyLimit{})
	rig.Await(t, "a delivery of 400 events", func() error {
		if slices.ContainsFunc(receiver.Attempts(), func(d hookrig.Delivery) bool { return len(d.Events) >= 400 }) {
			return nil
		}
		require.Less(t, len(receiver.Attempts()), 500, "deliveries stay small")
		awaitPassed(t, h, log.sell(400)[399].Position)
		return errors.New("there was none")
	})
}
