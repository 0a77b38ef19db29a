//go:build linux

package chaos

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"flashsale/events"
	"flashsale/gateway/client"
	pb "flashsale/proto/flashsale/v1"
	"flashsale/test/rig/scenario"
)

// catalogue is created during one fault, and bought from during that fault and the next.
type catalogue struct {
	*scenario.Catalogue
	// wanted are the few items that every buyer wants, from all over the list.
	wanted []string
	// created is closed once the creation has had a definite answer.
	created chan struct{}
	// retried is set if an attempt at the creation was left in doubt.
	retried bool

	mu      sync.Mutex
	answers []scenario.Answer
}

// beginCatalogue returns while the creation is under way. A long list takes several appends, and beginCatalogue
// waits for the first of them.
func (s *site) beginCatalogue(number int, long bool, random *rand.Rand) {
	items, descriptionBytes := 300+random.IntN(500), 0
	var before events.Position
	if long {
		items, descriptionBytes = 2000+random.IntN(1000), 900
		before = scenario.Feed(s.t, s.nodes[0].api, s.draws[number].ID)[0].Position
	}
	c := &catalogue{Catalogue: scenario.NewCatalogue(fmt.Sprint("catalogue-", number), items, descriptionBytes), created: make(chan struct{})}
	for _, index := range []int{0, random.IntN(items), random.IntN(items), random.IntN(items), items - 1} {
		c.wanted = append(c.wanted, c.Terms.Items[index].ID)
	}
	creator, delay := fork(random), time.Duration(0)
	if !long && number%3 == 2 {
		delay = time.Duration(random.Int64N(int64(time.Second))) // Some faults take a while to bite.
	}
	s.crowd.clients.Go(func() {
		defer close(c.created)
		time.Sleep(delay)
		told, _ := s.crowd.send(creator, func(ctx context.Context, api *client.Client) (client.Reservation, error) {
			_, _, err := api.CreateSale(ctx, c.ID, c.Terms)
			return client.Reservation{}, err
		})
		assert.Empty(s.t, told.code, c.ID)
		c.retried = told.doubted
	})
	s.catalogues = append(s.catalogues, c)
	for _, open := range s.catalogues[max(0, len(s.catalogues)-2):] {
		for buyer := range 3 {
			random := fork(random)
			s.crowd.clients.Go(func() { open.shop(s.crowd, fmt.Sprint("buyer-", number, "-", buyer), random) })
		}
	}
	if long {
		s.awaitFirstEvent(c, before)
	}
}

// awaitFirstEvent follows the feed from a position, since the next append comes sooner than a poll would.
func (s *site) awaitFirstEvent(c *catalogue, after events.Position) {
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	defer cancel()
	begun := errors.New("the creation has begun")
	watch := func(line []byte) error {
		if bytes.Contains(line, []byte(c.ID)) {
			return begun
		}
		return nil
	}
	follower := client.Follower{Line: watch, Idle: func() error { return nil }, Dropped: func(error) {}}
	require.ErrorIs(s.t, s.nodes[0].api.Follow(ctx, client.EventQuery{Types: "SaleCreated", After: after.String()}, follower), begun)
}

// shop sends a few carts, and does not wait for the creation's answer.
func (c *catalogue) shop(crowd *crowd, user string, random *rand.Rand) {
	for key := range 4 {
		p := client.Purchase{UserID: user, IdempotencyKey: fmt.Sprint(key), Confirm: true}
		for range 1 + random.IntN(2) {
			p.Lines = append(p.Lines, client.Line{Item: c.wanted[random.IntN(len(c.wanted))], Quantity: 1})
		}
		told := step{code: "not_found"}
		for exists := false; told.code == "not_found" && !exists; {
			select {
			case <-c.created:
				exists = true
			default:
			}
			told, _ = crowd.send(random, func(ctx context.Context, api *client.Client) (client.Reservation, error) {
				r, _, err := api.Reserve(ctx, c.ID, p)
				return r, err
			})
		}
		c.mu.Lock()
		c.answers = append(c.answers, scenario.Answer{Purchase: p, Reservation: told.told, Code: told.code})
		c.mu.Unlock()
	}
}

func (s *site) checkCatalogues() {
	t, codes := s.t, map[string]int{}
	var retried, resumed int
	for number, c := range s.catalogues {
		api := s.nodes[number%len(s.nodes)].api
		log := scenario.Feed(t, api, c.ID)
		require.NoError(t, c.Check(log, c.answers))
		scenario.RequireSound(t, api, c.ID)
		for _, a := range c.answers {
			codes[a.Code]++
		}
		if c.retried {
			retried++
		}
		// The events of one attempt are decided at one time.
		if slices.ContainsFunc(log, func(e events.Recorded) bool {
			_, lists := e.Payload.(*pb.ItemsListed)
			return lists && !e.Time.Equal(log[0].Time)
		}) {
			resumed++
		}
	}
	t.Logf("%d catalogues; %d creations were left in doubt, and %d half written; answers by code: %v", len(s.catalogues), retried, resumed, codes)
	if len(s.catalogues) >= enoughFaults {
		require.True(t, retried > 0 || s.disk.Folder != "", "no fault met a creation") // A full disk may leave no doubt.
		require.Len(t, codes, 3, "the buyers must meet both refusals")
	}
}
