package dashboard_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/require"

	"flashsale/gateway/client"
	"flashsale/internal/beacon"
	"flashsale/internal/domain"
	"flashsale/test/rig"
	"flashsale/test/rig/beaconrig"
)

// recordOutcomes keeps everything that the page has said of a reservation, in window.said.
const recordOutcomes = `addEventListener("DOMContentLoaded", () => { window.said = []; const outcome = document.querySelector("#outcome");
	new MutationObserver(() => said.push(outcome.textContent)).observe(outcome, {childList: true}); })`

func openDraw(stock int64) client.Terms {
	return client.Terms{Name: "Field notebook", Stock: stock, DrawOpensAt: time.Now(), StartsAt: time.Now().Add(time.Hour), LineHoldSeconds: 7200}
}

func (s *storefront) awaitSeed() (seed []byte) {
	s.t.Helper()
	rig.Await(s.t, "the draw", func() error {
		draw, err := s.api.Draw(s.t.Context(), s.sale)
		if seed, _ = hex.DecodeString(draw.Seed); err == nil && len(seed) == 0 {
			return fmt.Errorf("it is %v", draw)
		}
		return err
	})
	return seed
}

func (p shopperTab) awaitRank(seed []byte, buyer string, weight int32) {
	p.t.Helper()
	p.awaitText("#hashes li", fmt.Sprintf("%x", domain.DrawHash(seed, buyer, weight)))
	require.EqualValues(p.t, weight, evaluate[int](p.tab, find("#hashes")+".children.length"))
}

func (s *storefront) testDrawResult() {
	s.create(openDraw(1))
	type entrant struct {
		shopperTab
		id     string
		weight int32
	}
	entrants := []entrant{{id: "zoë 🙂", weight: 4}, {id: "bob", weight: 1}}
	for i := range entrants {
		e := &entrants[i]
		e.shopperTab = s.open(s.pageFor(s.token(e.id, jwt.MapClaims{"weight": e.weight})), hastyTimers, recordOutcomes)
		e.awaitText("#about", "Enter at any time.*")
		e.click("#buy")
		e.awaitText(".status", "In the draw")
		e.await("the invitation to go", find("#about")+`.textContent === ""`)
		e.click("#check summary")
	}
	draw, err := s.api.Draw(s.t.Context(), s.sale)
	require.NoError(s.t, err)
	first := entrants[0]
	first.awaitText("#commitment dd", draw.Commitment)
	first.awaitText("#seed", notShown)
	first.awaitText("#rank-note", "Your entry has a weight of 4.*")
	first.inspect("committed")

	s.ok(s.api.Pause(s.t.Context(), s.sale))
	s.startIn(0)
	first.awaitText("#outcome", "You are in the draw. It waits until the sale goes on.")
	s.ok(s.api.Resume(s.t.Context(), s.sale))
	seed := s.awaitSeed()
	rank := func(e entrant) []byte { return new(domain.DrawHash(seed, e.id, e.weight))[:] }
	slices.SortFunc(entrants, func(a, b entrant) int { return bytes.Compare(rank(a), rank(b)) })
	winner, loser := entrants[0], entrants[1]
	winner.awaitText("#outcome", "You won the draw. Reserved for you. Pay by .*")
	loser.awaitText("#outcome", "You did not win the draw. You are next in line.*")
	require.NotContains(s.t, evaluate[string](winner.tab, "said.join()"), "did not win")
	for _, e := range entrants {
		e.awaitRank(seed, e.id, e.weight)
		e.awaitText("#seed-check", ".*the one that it saw before the draw.")
	}
	winner.inspect("won")
	loser.inspect("lost")

	s.ok(s.api.End(s.t.Context(), s.sale))
	elsewhere := s.visit(loser.id, blockedStorage)
	elsewhere.awaitText("#outcome", "Sorry, you did not win the draw, and the sale ended before your turn came.")
	elsewhere.click("#check summary")
	elsewhere.awaitText("#seed-check", "Your browser has checked that the seed fits this commitment.")
	elsewhere.awaitRank(seed, loser.id, loser.weight)
}

// answerDraw has the page's reads of the draw answered with what the test stores, once it has stored something.
func (s *storefront) answerDraw() *atomic.Pointer[map[string]any] {
	var answer atomic.Pointer[map[string]any]
	s.meddle(func(w http.ResponseWriter, r *http.Request, node http.Handler) {
		if draw := answer.Load(); draw != nil && strings.HasSuffix(r.URL.Path, "/draw") {
			_ = json.NewEncoder(w).Encode(draw)
			return
		}
		node.ServeHTTP(w, r)
	})
	return &answer
}

// No test can know a future round, so the node waits for ever, and the test answers in its place once it is drawn.
func (s *storefront) testBeacon() {
	terms := openDraw(1)
	terms.DrawBeacon, terms.StartsAt = true, time.Now().Add(5*time.Second)
	s.create(terms)
	s.buy(client.Purchase{UserID: "ada", Wait: true, Weight: 2})
	answer := s.answerDraw()
	p := s.visit("ada", hastyTimers)
	p.click("#check summary")
	p.awaitText("#round a", fmt.Sprint(beacon.RoundFor(terms.StartsAt)))
	p.awaitText("#commitment", notShown)
	p.awaitText("#phase", "The draw is being made")
	p.awaitText("#outcome", "You are in the draw. Entries have closed.*")

	round := beacon.RoundFor(terms.StartsAt)
	signature := beaconrig.Sign(round)
	seed := beacon.Seed(signature, s.sale)
	drawn := func(round int64, seed []byte) {
		answer.Store(&map[string]any{"seed": hex.EncodeToString(seed), "beacon_round": round, "beacon_signature": hex.EncodeToString(signature)})
	}
	drawn(round, seed)
	p.awaitText("#seed-check", "Your browser has checked that the seed follows from this signature.*")
	p.awaitRank(seed, "ada", 2)
	p.awaitText("#outcome", "The draw has been made. We are finding out how you did…")
	require.Equal(s.t, fmt.Sprint("https://api.drand.sh/", beacon.Quicknet().Hash, "/public/", round), evaluate[string](p.tab, find("#round a")+".href"))
	p.inspect("beacon")

	drawn(round, make([]byte, 32))
	p.do(chromedp.Reload())
	p.awaitText("#seed-check", "The seed does not fit.*")
	drawn(round-1, seed)
	p.do(chromedp.Reload())
	p.awaitText("#seed-check", "This is not the round.*")
}

func (s *storefront) testWrongSeed() {
	s.create(openDraw(1))
	entry := s.buy(client.Purchase{UserID: "ada", Wait: true})
	draw, err := s.api.Draw(s.t.Context(), s.sale)
	require.NoError(s.t, err)
	answer := s.answerDraw()
	p := s.visit("ada", hastyTimers)
	p.await("the commitment to be remembered", fmt.Sprintf("localStorage.getItem(%q) === %q", "flashsale-entry-"+entry.ID, draw.Commitment))

	zeros := make([]byte, 32)
	for commitment, complaint := range map[string]string{
		draw.Commitment:                         "The seed does not fit.*",
		fmt.Sprintf("%x", sha256.Sum256(zeros)): "The commitment is not the one that your browser saw before the draw.*",
	} {
		answer.Store(&map[string]any{"seed": hex.EncodeToString(zeros), "commitment": commitment})
		p.do(chromedp.Reload())
		p.awaitText("#seed-check.failed", complaint)
	}
	p.inspect("wrong-seed")
}

func (s *storefront) testLargeEntry() {
	s.create(client.Terms{Name: "Field notebook", Stock: 2, PerUserLimit: new(int64(4)), WaitingList: true})
	s.buy(client.Purchase{UserID: "ada", Quantity: 3, Wait: true})
	p := s.visit("ada", hastyTimers)
	p.awaitText("#outcome", "You are in line for 3, but the sale has only 2. Your turn can come only if the shop adds more.")
	rig.Await(s.t, "a unit to be sold past the entry", func() error {
		_, _, err := s.api.Reserve(s.t.Context(), s.sale, client.Purchase{UserID: "bob"})
		return err
	})
	_, _, err := s.api.Adjust(s.t.Context(), s.sale, 1, "")
	require.NoError(s.t, err)
	p.awaitText("#outcome", "You are first in line. Your turn needs 3 to be free at once.*")
}

func (s *storefront) testLeavingRace() {
	s.create(client.Terms{Stock: 1, WaitingList: true})
	hold := s.buy(client.Purchase{UserID: "bob"})
	entry := s.buy(client.Purchase{UserID: "ada", Wait: true})
	arrived, served := make(chan struct{}), make(chan struct{})
	s.meddle(func(w http.ResponseWriter, r *http.Request, node http.Handler) {
		if r.Method == http.MethodPost {
			close(arrived)
			<-served
		}
		node.ServeHTTP(w, r)
	})
	p := s.visit("ada")
	p.expectFailedRequests("status of 409")
	p.click(".cancel")
	p.click("#leave")
	func() {
		defer close(served)
		<-arrived
		s.ok(s.api.Cancel(s.t.Context(), hold.ID))
		awaitHeld(s.t, s.api, entry.ID)
	}()
	p.awaitText(".cancel", "Give it up")
	p.awaitText("#problem", "")
	s.requireStatuses("ada", "held")
}
