package main

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	"flashsale/actors"
	"flashsale/events"
	"flashsale/events/codec"
	"flashsale/events/sqlite"
	checks "flashsale/projections/audit"
	pb "flashsale/proto/flashsale/v1"
	"flashsale/test/rig"
)

// feedOfADraw has an engine draw 3 units among some buyers, and returns the sale's events as JSON Lines.
func feedOfADraw(t *testing.T, users []string) (feed string) {
	t.Helper()
	store, err := sqlite.Open(t.Context(), t.TempDir())
	require.NoError(t, err)
	defer store.Close()
	engine, err := actors.Start(t.Context(), actors.Config{Store: store})
	require.NoError(t, err)
	defer engine.Close()
	_, _, err = engine.CreateSale("s", &pb.Terms{
		Stock: 3, Segments: 4, HoldSeconds: 600, DrawOpensAt: timestamppb.Now(), StartsAt: timestamppb.New(time.Now().Add(time.Hour)),
	})
	require.NoError(t, err)
	for _, user := range users {
		_, err = engine.Purchase("s", []*pb.Purchase{{UserId: user, Quantity: 1, Wait: true}})
		require.NoError(t, err)
	}
	_, err = engine.ChangeTerms("s", &pb.TermsPatch{StartsAt: &pb.TermsPatch_Time{Time: timestamppb.Now()}})
	require.NoError(t, err)
	rig.Await(t, "the winners", func() error {
		var lines []byte
		for page, err := range events.ReadAll(t.Context(), store, events.Position{}) {
			if err != nil {
				return err
			}
			for _, e := range page {
				if e.Stream.Sale == "s" {
					lines = codec.AppendLine(lines, e)
				}
			}
		}
		if feed = string(lines); strings.Count(feed, `"StockReserved"`) < 3 {
			return fmt.Errorf("the log is %s", feed)
		}
		return nil
	})
	return feed
}

func TestDrawVerifyNamesTheWinnersAndCatchesASwap(t *testing.T) {
	t.Parallel()
	users := []string{"ada", "bob", "cy", "dee", "eve", "zoë"}
	feed := feedOfADraw(t, users)
	node := standIn(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/x-ndjson")
		fmt.Fprint(w, feed)
	})
	verdict := decoded[checks.Verdict](t, node.succeeds(t, "draw", "verify", "s", "--json"))
	seed, err := hex.DecodeString(*verdict.Seed)
	require.NoError(t, err)
	hash := func(user string) []byte { return new(sha256.Sum256(slices.Concat(seed, []byte(user))))[:] }
	slices.SortFunc(users, func(a, b string) int { return bytes.Compare(hash(a), hash(b)) })
	require.Len(t, verdict.Items[0].Served, 3)
	for i, served := range verdict.Items[0].Served {
		assert.Equal(t, fmt.Sprint(i+1, users[i]), fmt.Sprint(served.Place, served.UserID))
	}
	assert.EqualValues(t, 6, verdict.DrawEntries)
	assert.True(t, verdict.InTurn)
	assert.Contains(t, node.succeeds(t, "replay", "--sale=s"), "6: 3 served, 0 left, 0 unserved, 3 waiting")

	file := func(text string) string { return fileFlag(t, text) }
	text := node.succeeds(t, "draw", "verify", "--sale=s", file("\uFEFF"+strings.ReplaceAll(feed, "\n", "\r\n")+"\r\n"))
	assert.Contains(t, text, *verdict.Seed)
	assert.Contains(t, text, "Everyone was served in turn")

	winner, loser := `"`+users[0]+`"`, `"`+users[5]+`"`
	swapped := strings.NewReplacer(winner, loser, loser, winner).Replace(feed)
	assert.Contains(t, node.fails(t, exitFailure, "served in turn", "draw", "verify", "s", file(swapped)).stdout, "out of turn")
	node.fails(t, exitFailure, "creation of sale other", "draw", "verify", "other", file(feed))
	node.fails(t, exitFailure, "line 1 of", "draw", "verify", "s", file("id,position\n"))
	node.fails(t, exitFailure, "name the sale", "draw", "verify", file(feed))
	node.fails(t, exitUsage, "a sale id", "draw", "verify")

	node.fails(t, exitUsage, "two sales, s and other", "draw", "verify", "s", "--sale=other")
	node.succeeds(t, "draw", "verify", "s", "--sale=s")
	withDefault := node.command(t, "draw", "verify", "s")
	withDefault.Env = append(withDefault.Env, "FLASHSALE_SALE=other")
	assert.Contains(t, runToEnd(t, withDefault).stdout, "Everyone was served in turn", "a variable is only a default")
}
