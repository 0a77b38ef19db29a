package main

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	"flashsale/events"
	"flashsale/events/codec"
	"flashsale/gateway/client"
	"flashsale/internal/beacon"
	"flashsale/internal/domain"
	checks "flashsale/projections/audit"
	pb "flashsale/proto/flashsale/v1"
	"flashsale/test/rig"
	"flashsale/test/rig/beaconrig"
)

// fileFlag saves a file for draw verify.
func fileFlag(t *testing.T, text string) string {
	t.Helper()
	return "--file=" + saved(t, text)
}

// resealed gives a proof the seal that fits it, as a forger would.
func resealed(proof string) string {
	body := proof[:strings.LastIndex(proof, `{"sha256"`)]
	return fmt.Sprintf("%s{\"sha256\":\"%x\"}\n", body, sha256.Sum256([]byte(body)))
}

// withoutLine drops the last line that has all of some texts.
func withoutLine(t *testing.T, proof string, texts ...string) string {
	t.Helper()
	lines := slices.Collect(strings.Lines(proof))
	for i, line := range slices.Backward(lines) {
		if !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(line, text) }) {
			return strings.Join(slices.Delete(lines, i, i+1), "")
		}
	}
	require.FailNow(t, "no line has", "%q", texts)
	return ""
}

// riggedDraw is a draw with two winners among twelve entries. Staff then cancel the second to the fifth, so the sixth wins.
type riggedDraw struct {
	node tool
	draw client.Draw
	// entries is by rank.
	entries []client.Reservation
}

const adminKey, shopKey = "private-key-of-the-admin", "private-key-of-the-shop"

func rigADraw(t *testing.T) (d riggedDraw) {
	t.Helper()
	url, ctx := rig.Serve(t, "--admin-keys", adminKey, "--shop-keys", shopKey).URL, t.Context()
	admin, shop := client.New(url, adminKey), client.New(url, shopKey)
	defer admin.Close()
	defer shop.Close()
	must := func(_ any, err error) { require.NoError(t, err) }
	private := map[string]string{"private-name": "private-value"}
	_, _, err := admin.CreateSale(ctx, "drop", client.Terms{
		Items: []client.Item{{ID: "M", Stock: 4, Metadata: private}}, Metadata: private, Segments: 3, Currency: "EUR", Price: new(int64(900)), PerUserLimit: new(int64(2)),
		DrawOpensAt: time.Now(), StartsAt: time.Now().Add(time.Hour),
	})
	require.NoError(t, err)
	for i := range 12 {
		entry, _, err := shop.Reserve(ctx, "drop", client.Purchase{
			UserID: fmt.Sprintf("zoë-%02d", i), Item: "M", Quantity: 2, Wait: true, Weight: int32(1 + i), Metadata: private, Reference: "private-reference", IdempotencyKey: "private-key",
		})
		require.NoError(t, err)
		d.entries = append(d.entries, entry)
	}
	early, _, err := shop.Reserve(ctx, "drop", client.Purchase{UserID: "leaves-early", Item: "M", Wait: true})
	require.NoError(t, err)
	must(shop.Cancel(ctx, early.ID))
	must(admin.ChangeTerms(ctx, "drop", client.Patch{StartsAt: &client.Moment{At: time.Now()}}))
	awaitHold := func(id string) {
		rig.Await(t, "a hold", func() error {
			if r, err := shop.Reservation(ctx, id); err != nil || r.Status != "held" {
				return fmt.Errorf("it is %q: %w", r.Status, err)
			}
			return nil
		})
	}
	rig.Await(t, "the draw", func() (err error) {
		if d.draw, err = shop.Draw(ctx, "drop"); err == nil && d.draw.Seed == "" {
			return fmt.Errorf("it is %v", d.draw)
		}
		return err
	})
	seed, err := hex.DecodeString(d.draw.Seed)
	require.NoError(t, err)
	rank := func(r client.Reservation) []byte { return new(domain.DrawHash(seed, r.UserID, r.Weight))[:] }
	slices.SortFunc(d.entries, func(a, b client.Reservation) int { return bytes.Compare(rank(a), rank(b)) })
	awaitHold(d.entries[0].ID)
	awaitHold(d.entries[1].ID)
	for _, entry := range slices.Backward(d.entries[1:5]) {
		must(shop.Cancel(ctx, entry.ID))
	}
	awaitHold(d.entries[5].ID)

	// The first winner pays twice, and has a unit refunded.
	first := d.entries[0].ID
	must(shop.ReportPayment(ctx, client.Payment{ReservationID: first, Outcome: "paid", Reference: "private-charge", Amount: new(int64(1800))}))
	_, err = shop.ReportPayment(ctx, client.Payment{ReservationID: first, Outcome: "paid", Reference: "private-again", Amount: new(int64(1800))})
	require.Error(t, err)
	must(shop.RefundUnits(ctx, first, client.Refund{Quantity: 1, IdempotencyKey: "private-refund"}))
	d.node = tool(url)
	return d
}

func TestAProofCanBePublishedAndChecked(t *testing.T) {
	t.Parallel()
	d := rigADraw(t)
	// The early leaver has a place too, so places are compared by their order.
	listed := func(entries []checks.Cancelled) (users []string) {
		require.True(t, slices.IsSortedFunc(entries, func(a, b checks.Cancelled) int { return int(a.Place - b.Place) }))
		for _, e := range entries {
			users = append(users, e.UserID+" by "+*e.By)
		}
		return users
	}
	check := func(report drawReport) {
		assert.True(t, report.InTurn)
		assert.Equal(t, d.draw.Commitment, *report.Commitment)
		served := report.Items[0].Served
		require.Len(t, served, 3)
		assert.Equal(t, d.entries[5].UserID, served[2].UserID)
		assert.Equal(t, []string{d.entries[1].UserID + " by shop-1"}, listed(report.CancelledWins))
		assert.Equal(t, served[1].Place, report.CancelledWins[0].Place)
		assert.Equal(t, []string{d.entries[2].UserID + " by shop-1", d.entries[3].UserID + " by shop-1", d.entries[4].UserID + " by shop-1"}, listed(report.LeftAfterDraw))
		assert.Greater(t, report.LeftAfterDraw[0].Place, served[1].Place)
		assert.Less(t, report.LeftAfterDraw[2].Place, served[2].Place)
	}
	check(decoded[drawReport](t, d.node.succeeds(t, "draw", "verify", "drop", "--json", "--key", adminKey)))

	path := filepath.Join(t.TempDir(), "proof.jsonl")
	d.node.succeeds(t, "draw", "proof", "drop", "--output", path, "--key", adminKey)
	saved, err := os.ReadFile(path)
	require.NoError(t, err)
	proof, noNode := string(saved), standIn(t, func(http.ResponseWriter, *http.Request) { t.Error("a node was called") })
	assert.NotContains(t, proof, "private")
	for _, entry := range d.entries {
		assert.NotContains(t, proof, entry.ID)
	}
	check(decoded[drawReport](t, noNode.succeeds(t, "draw", "verify", "--file", path, "--json")))
	text := noNode.succeeds(t, "draw", "verify", "drop", fileFlag(t, "\uFEFF"+strings.ReplaceAll(proof, "\n", "\r\n")+"\r\n"), "--commitment", strings.ToUpper(d.draw.Commitment))
	assert.Regexp(t, `(?s)while they waited: 3\nITEM +RANK .* shop-1 +`+d.entries[2].UserID+`\n.*above: 3 cancellations while waiting, and 1 win cancelled or refunded`, text)

	winner, loser := d.entries[0], d.entries[11]
	otherSeed := strings.Repeat("ab", 32)
	weightOfLoser := regexp.MustCompile(`("type":"LineJoined".*"` + d.entries[10].UserID + `".*?)(,"weight":\d+)?}}`)
	for name, forgery := range map[string]struct{ file, finding string }{
		"cut short":           {proof[:strings.LastIndex(proof, `{"sha256"`)], "cut short"},
		"without a loser":     {withoutLine(t, proof, loser.UserID), "has been changed"},
		"another name":        {strings.ReplaceAll(proof, "shop-1", "buyer"), "has been changed"},
		"another seed":        {resealed(strings.ReplaceAll(proof, d.draw.Seed, otherSeed)), "commitment"},
		"a hidden cancel":     {resealed(withoutLine(t, proof, "LineLeft", d.entries[2].UserID)), "out of turn"},
		"a weight beyond 16":  {resealed(weightOfLoser.ReplaceAllString(proof, `$1,"weight":17}}`)), "weight"},
		"another first place": {resealed(strings.ReplaceAll(proof, winner.UserID, unluckyID(t, d.draw.Seed, winner, d.entries[2]))), "out of turn"},
	} {
		assert.Contains(t, noNode.fails(t, exitFailure, "served in turn", "draw", "verify", fileFlag(t, forgery.file)).stdout, forgery.finding, name)
	}
	assert.Contains(t, noNode.fails(t, exitFailure, "served in turn", "draw", "verify", "--file", path, "--commitment", otherSeed).stdout, "--commitment")
	noNode.fails(t, exitFailure, "follows the seal", "draw", "verify", fileFlag(t, proof+proof))
	noNode.fails(t, exitFailure, "proof of sale drop", "draw", "verify", "other", "--file", path)
	noNode.fails(t, exitFailure, "empty", "draw", "verify", fileFlag(t, ""))
	noNode.fails(t, exitUsage, "64 hexadecimal", "draw", "verify", "--file", path, "--commitment=")
	assert.Empty(t, d.node.fails(t, exitFailure, "not_found", "draw", "proof", "other", "--key", adminKey).stdout)
}

// unluckyID is a user id that would rank an entry behind another.
func unluckyID(t *testing.T, seedHex string, entry, other client.Reservation) string {
	t.Helper()
	seed, err := hex.DecodeString(seedHex)
	require.NoError(t, err)
	bar := domain.DrawHash(seed, other.UserID, other.Weight)
	for i := 0; ; i++ {
		id := fmt.Sprint("friend-", i)
		if rank := domain.DrawHash(seed, id, entry.Weight); bytes.Compare(rank[:], bar[:]) > 0 {
			return id
		}
	}
}

// feedOfABeaconDraw is a sale that is drawn an hour after its round, which is a real one. Ada leaves before that is due, and Bob after.
func feedOfABeaconDraw() (feed string) {
	due, signature := beacon.DueAt(beaconrig.RealRound), beaconrig.RealSignature()
	opens := due.Add(-time.Hour)
	terms := &pb.Terms{
		Version: 1, Segments: 1, HoldSeconds: 300, WaitingList: true, HasLine: true, HasDraw: true, DrawBeacon: true, BeaconRound: beaconrig.RealRound,
		DrawOpensAt: timestamppb.New(opens), StartsAt: timestamppb.New(due.Add(-10 * time.Second)),
	}
	revisions := map[events.Stream]events.Revision{}
	log := func(kind events.StreamKind, at time.Time, payload events.Payload) {
		stream := events.Stream{Kind: kind, Sale: "s"}
		feed += string(codec.AppendLine(nil, events.Recorded{Event: events.New(payload, at), Stream: stream, Revision: revisions[stream]}))
		revisions[stream]++
	}
	log(events.KindSale, opens, &pb.SaleCreated{Terms: terms})
	id := func(ordinal uint32) string { return domain.ReservationID{Sale: "s", Ordinal: ordinal}.String() }
	for i, user := range []string{"ada", "bob"} {
		log(events.KindSegment, opens, &pb.LineJoined{ReservationId: id(uint32(i)), UserId: user, Quantity: 1, Draw: true, QueuedAt: timestamppb.New(opens)})
	}
	log(events.KindSegment, due.Add(-time.Second), &pb.LineLeft{ReservationId: id(0), UserId: "ada", Quantity: 1, Reason: pb.LineLeft_cancelled})
	log(events.KindSegment, due, &pb.LineLeft{ReservationId: id(1), UserId: "bob", Quantity: 1, Reason: pb.LineLeft_cancelled})
	terms.Version, terms.Seed, terms.BeaconSignature = 2, beacon.Seed(signature, "s"), signature
	log(events.KindSale, due.Add(time.Hour), &pb.SaleDrawn{Terms: terms, Seed: terms.GetSeed()})
	return feed
}

func TestTheProofOfADrawByBeacon(t *testing.T) {
	t.Parallel()
	feed := feedOfABeaconDraw()
	node := standIn(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/stock") {
			fmt.Fprint(w, "{}")
			return
		}
		w.Header().Set("Content-Type", "application/x-ndjson")
		fmt.Fprint(w, feed)
	})
	proof := node.succeeds(t, "draw", "proof", "s")
	report := decoded[drawReport](t, node.succeeds(t, "draw", "verify", "--json", fileFlag(t, proof)))
	assert.Nil(t, report.Commitment)
	assert.EqualValues(t, beaconrig.RealRound, *report.BeaconRound)
	require.Len(t, report.LeftAfterDraw, 1)
	assert.Equal(t, "bob", report.LeftAfterDraw[0].UserID)

	ownSignature := beaconrig.Sign(beaconrig.RealRound)
	ownChain := strings.NewReplacer(*report.BeaconSignature, hex.EncodeToString(ownSignature), *report.Seed, hex.EncodeToString(beacon.Seed(ownSignature, "s")))
	for forged, finding := range map[string]string{
		ownChain.Replace(proof): "not the beacon's",
		strings.ReplaceAll(proof, *report.Seed, strings.Repeat("ab", 32)):       "not the one that the beacon's signature gives",
		strings.ReplaceAll(proof, `"beacon_round":1000`, `"beacon_round":1001`): "starts_at gives 1000",
	} {
		assert.Contains(t, node.fails(t, exitFailure, "served in turn", "draw", "verify", fileFlag(t, resealed(forged))).stdout, finding)
	}
}
