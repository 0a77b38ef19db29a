// Package planted shows that the checks can fail. Each bug is compiled in through an overlay, so none is in the source
// or in the binary.
package planted

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"flashsale/test/rig"
)

var all = flag.Bool("all", false, "plant every bug, and not only the first of each promise")

type bug struct {
	// promise is its number in docs/guarantees.md.
	promise int
	name    string
	// In file, right becomes wrong.
	file, right, wrong string
	// The test in pkg must then fail, and print a match of symptom.
	pkg, test, symptom string
}

var bugs = []bug{
	{
		promise: 1, name: "no revision check in the embedded store",
		file: "events/sqlite/writer.go", right: "if head != a.Expected {", wrong: "if false {",
		pkg: "./events/sqlite", test: "TestConformance", symptom: `not at the expected revision`,
	},
	{
		promise: 1, name: "no revision check in the simulated store",
		file: "test/sim/store.go", right: "return events.ErrConflict", wrong: "} else if false {\nreturn events.ErrConflict",
		pkg: "./test/sim", test: "TestPromises", symptom: `stock from nowhere|oversell|once: |limit: |out of order|created twice`,
	},
	{
		promise: 3, name: "answering before the commit",
		file: "actors/machine/journal.go", right: "if j.failure != nil || j.decided == j.durable {", wrong: "if true {",
		pkg: "./test/sim", test: "TestPromises", symptom: `told but not (stored|obeyed)|stock from nowhere|false (limit_reached|paused|sold_out)`,
	},
	{
		promise: 4, name: "no deduplication",
		file: "actors/rules/purchase.go", right: `if p.GetIdempotencyKey() != "" {`, wrong: "if false {",
		pkg: "./test/sim", test: "TestPromises", symptom: `once: purchase`,
	},
	{
		promise: 1, name: "a move credited twice",
		file: "actors/rules/segment.go", right: "s.received.add(units)", wrong: "_ = units",
		pkg: "./test/sim", test: "TestPromises", symptom: `stock from nowhere|oversell`,
	},
	{
		promise: 7, name: "a checkpoint saved before its rows",
		file: "projections/tables/checkpoint.go", right: "return writeRows(ctx, tx)", wrong: `tx.ExecContext(ctx, "COMMIT; BEGIN"); return writeRows(ctx, tx)`,
		pkg: "./projections", test: "TestAnInterruptionAtAnyWriteNeitherLosesNorDoublesARow", symptom: `should have \d+ item`,
	},
	{
		promise: 2, name: "sold out without searching every segment",
		file: "actors/rules/moves.go", right: "return CannotTell,", wrong: "return NotThere,",
		pkg: "./test/sim", test: "TestPromises", symptom: `false (sold_out|insufficient_stock)`,
	},
	{
		promise: 2, name: "sold out after stock has come back",
		file: "actors/machine/shortqueue.go", right: "d.timesFreed == s.host.TimesFreed()", wrong: "true",
		pkg: "./test/sim", test: "TestPromises", symptom: `false sold_out`,
	},
	{
		promise: 2, name: "sold out while a segment is owed an item that it does not know",
		file: "actors/machine/segment.go", right: "case !s.state.KnowsGrants(recall),", wrong: "case false,",
		pkg: "./actors/machine", test: "TestARefusalThatRestsOnTheTermsMakesAStaleActorLoadAgain", symptom: `--- FAIL: \w+/a_grant_of_an_unknown_item`,
	},
	{
		promise: 3, name: "answering from a stale activation",
		file: "actors/machine/journal.go", right: "if j.failure != nil || !j.shared {", wrong: "if true {",
		pkg: "./test/sim", test: "TestPromises", symptom: `false \w+:|stale answer|once: purchase|told but not (stored|obeyed)|liveness`,
	},
	{
		promise: 12, name: "stock taken on the word of an event that the log has lost",
		file: "actors/machine/journal.go", right: "guard := events.Guard{After: j.durableID, Needs: first.needs}", wrong: "first.needs = nil; guard := events.Guard{After: j.durableID}",
		pkg: "./test/sim", test: "TestPromises", symptom: `stock from nowhere|oversell|out of order`,
	},
	{
		promise: 12, name: "a late copy of a command is carried out",
		file: "actors/machine/host.go", right: "return deadline != 0 && now.UnixMicro() >= deadline", wrong: "return false",
		pkg: "./test/sim", test: "TestPromises", symptom: `not final`,
	},
	{
		promise: 12, name: "a refusal is told while a copy is on its way",
		file: "actors/resend/resend.go", right: "At: later(now, a.lostUntil), InDoubt", wrong: "At: now, InDoubt",
		pkg: "./test/sim", test: "TestPromises", symptom: `not final`,
	},
	{
		promise: 12, name: "a former owner's append lands after a refusal",
		file: "actors/machine/fence.go", right: "if !j.shared || j.appended {", wrong: "if true {",
		pkg: "./test/sim", test: "TestPromises", symptom: `not final: .* lands late`,
	},
	{
		promise: 12, name: "a command is decided before its activation's fence has landed",
		file: "actors/machine/fence.go", right: "return j.durable != events.NoStream && j.needsFence(request)", wrong: "return j.stream.Kind == events.KindSale && j.durable != events.NoStream && j.needsFence(request)",
		pkg: "./actors", test: "TestARefusalIsFinalWhileAFormerOwnersAppendIsOnItsWay", symptom: `--- FAIL: \w+/by_a_node_that_has_owned`,
	},
	{
		promise: 6, name: "nobody wakes a sleeping segment",
		file: "actors/rules/agendaholds.go", right: "actors[s.stream] = struct{}{}", wrong: "_ = actors",
		pkg: "./test/sim", test: "TestPromises", symptom: `the end of every hold did not happen`,
	},
	{
		promise: 9, name: "a cart is taken without its last line",
		file: "actors/rules/purchase.go", right: "return s.decideReserve(p, cart, now, nonce)", wrong: "return s.decideReserve(p, cart[:max(1, len(cart)-1)], now, nonce)",
		pkg: "./test/sim", test: "TestPromises", symptom: `not whole: nobody asked for purchase`,
	},
	{
		promise: 5, name: "a group limit forgets what the buyer has",
		file: "actors/rules/cart.go", right: "l.count(holdings)+more > l.GetPerUser()", wrong: "more > l.GetPerUser()",
		pkg: "./test/sim", test: "TestPromises", symptom: `limit: buyer`,
	},
	{
		promise: 12, name: "a failed retake can be tried again",
		file: "actors/rules/payment.go", right: "if p.book.at(p.ordinal).has(retakeRuledOut) {", wrong: "if false {",
		pkg: "./test/sim", test: "TestPromises", symptom: `is retaken after that was ruled out|is ruled out twice`,
	},
	{
		promise: 11, name: "a released unit is sold at home",
		file: "actors/rules/segment.go", right: "frees && s.terms.GetHasLine() || effect.Entries() < 0", wrong: "effect.Entries() < 0",
		pkg: "./test/sim", test: "TestPromises", symptom: `out of turn: segment \d+ sells a unit`,
	},
	{
		promise: 11, name: "a merge goes past a list that was cut off",
		file: "actors/rules/merge.go", right: "return turns[:last+1], false", wrong: "return turns[:max(last, len(turns))], false",
		pkg: "./test/sim", test: "TestPromises", symptom: `out of turn: sim\S+ passes`,
	},
	{
		promise: 10, name: "a draw's order ignores the seed",
		file: "actors/rules/ranking.go", right: "domain.DrawHash(r.seed, ", wrong: "domain.DrawHash(nil, ",
		pkg: "./test/sim", test: "TestPromises", symptom: `out of turn: sim\S+ passes .*draw: true`,
	},
	{
		promise: 10, name: "a draw's order ignores the weights",
		file: "actors/rules/ranking.go", right: "int32(e.weight))", wrong: "1)",
		pkg: "./test/sim", test: "TestPromises", symptom: `out of turn: sim\S+ passes .*draw: true`,
	},
	{
		promise: 11, name: "a round grants units that came into the pool while it ran",
		file: "actors/machine/survey.go", right: "min(u.Count, found), rules.Share", wrong: "found, rules.Share",
		pkg: "./test/sim", test: "TestPromises", symptom: `out of turn: .* passes`,
	},
	{
		promise: 11, name: "nobody wakes a sale whose line could be served",
		file: "actors/rules/agendawaiting.go", right: "fits && now.Sub(s.fitsSince) >= serveGrace", wrong: "false",
		pkg: "./test/sim", test: "TestPromises", symptom: `liveness: \S+ still waits`,
	},
	{
		promise: 11, name: "the agenda's recount of a sale is not added",
		file: "actors/rules/agendarecount.go", right: "s.remaining[item] += units", wrong: "s.remaining[item] += 0 * units",
		pkg: "./test/sim", test: "TestPromises", symptom: `liveness: \S+ still waits`,
	},
	{
		promise: 11, name: "an entry is passed over whose leaving the log has lost",
		file: "actors/machine/activation.go", right: "a.journal.takeReceipt(reply.GetReceipt())", wrong: "if c := reply.GetReturnedTotals().GetCounts(); reply.GetGrant() != nil || len(c) > 0 && c[0] > 0 { a.journal.takeReceipt(reply.GetReceipt()) }",
		pkg: "./actors", test: "TestAGrantToEntriesRestsOnWhatEverySegmentSaidOfItsWaitingList", symptom: `out of turn`,
	},
	{
		promise: 13, name: "a sale is purged while it has holds",
		file: "actors/rules/purge.go", right: "case holds:", wrong: "case holds && false:",
		pkg: "./test/sim", test: "TestPromises", symptom: `purged in use`,
	},
	{
		promise: 6, name: "the agenda's checkpoint leaves out the holds",
		file: "actors/rules/agendacheckpoint.go", right: ", Holds: a.holds.checkpoint()}", wrong: "}",
		pkg: "./test/sim", test: "TestPromises", symptom: `liveness: the end of every hold`,
	},
	{
		promise: 13, name: "a sale is purged while a dead node's purchase is on its way",
		file: "actors/machine/fence.go", right: ", *pb.Request_CheckFinished:", wrong: ":",
		pkg: "./actors", test: "TestAPurgeShutsOutAPurchaseThatIsStillOnItsWay", symptom: `purged in use`,
	},
	{
		promise: 13, name: "a sale is purged before a slow clock has seen its end",
		file: "actors/rules/purge.go", right: "clockAllowance = time.Second", wrong: "clockAllowance = 0",
		pkg: "./test/sim", test: "TestPromises", symptom: `purged in use`,
	},
	{
		promise: 3, name: "the embedded log does not sync its commits",
		file: "events/sqlite/writer.go", right: `"synchronous(FULL)"`, wrong: `"synchronous(NORMAL)"`,
		pkg: "./test/powercut", test: "TestAPowerCutAtEverySyncLosesNothing", symptom: `lost: `,
	},
	{
		promise: 8, name: "purchases use the room of confirmations",
		file: "actors/runtime/registry.go", right: "d.lane, d.room = domain.LaneOf(request)", wrong: "_, d.room = domain.LaneOf(request); d.lane = domain.LaneSteps",
		pkg: "./actors", test: "TestAFullMailboxRefusesPurchasesAndStillTakesConfirmations", symptom: `too many purchases are waiting`,
	},
	{
		promise: 13, name: "a start ignores the checkpoint",
		file: "actors/scheduler/scheduler.go", right: "if snapshot != nil {", wrong: "if false {",
		pkg: "./actors", test: "TestAStartReadsOnlyWhatFollowsASoundCheckpoint", symptom: `--- FAIL: \w+/sound`,
	},
	{
		promise: 14, name: "a webhook passes over one type of event",
		file: "projections/webhooks/batch.go", right: "if !types.takes(page[b.covered].Type()) {", wrong: `if page[b.covered].Type() == "ReservationReleased" {`,
		pkg: "./projections/webhooks", test: "TestANewURLGetsEachLaterEventOnceAndInOrder", symptom: `Messages:\s+event \d+`,
	},
	{
		promise: 15, name: "the goods are not compared",
		file: "actors/rules/payment.go", right: "case !same:", wrong: "case !same && step.GetAction() == pb.Step_confirm:",
		pkg: "./test/sim", test: "TestPromises", symptom: `other goods: |told but not stored: .*action:paid`,
	},
	{
		promise: 15, name: "a payment that names nothing confirms a hold that the buyer has changed",
		file: "actors/rules/payment.go", right: "case changedByBuyer && !identified:", wrong: "case false:",
		pkg: "./test/sim", test: "TestPromises", symptom: `other goods: \S+ is confirmed`,
	},
	{
		promise: 15, name: "the refusal of a charge is not final",
		file: "actors/rules/payment.go", right: `case c.GetCode() != "":`, wrong: `case c.GetCode() != "" && status != pb.Reservation_held:`,
		pkg: "./test/sim", test: "TestPromises", symptom: `refused and then taken`,
	},
	{
		promise: 15, name: "the return of a second charge refunds the order",
		file: "actors/rules/paymentrefund.go", right: "return p.withRecord(done(p.r))",
		wrong: `if c.GetStatus() == pb.Charge_returned && c.paying != nil && status == pb.Reservation_confirmed {
			return p.withRecord(done(p.r)).then(p.released(p.r, pb.ReservationReleased_refunded, p.step.GetSource()))
		}
		return p.withRecord(done(p.r))`,
		pkg: "./test/sim", test: "TestPromises", symptom: `units freed: `,
	},
	{
		promise: 15, name: "a partial refund frees the units",
		file: "actors/rules/payment.go", right: "if p.charge.GetStatus() == pb.Charge_refunded &&", wrong: "if (p.charge.GetStatus() == pb.Charge_refunded || p.charge.GetAmountRefunded() > 0) &&",
		pkg: "./test/sim", test: "TestPromises", symptom: `units freed: |not whole: nobody asked for refund`,
	},
	{
		promise: 15, name: "a changed hold takes the present prices",
		file: "actors/rules/prices.go", right: "g.prices[i] = had.prices[kept]", wrong: "g.prices[i] = priceOf(u.Item)",
		// What a partial refund leaves is priced by the same code.
		pkg: "./test/sim", test: "TestPromises", symptom: `prices: \S+ has|told but not stored: .*refunded_quantity:.*subtotal:`,
	},
	{
		promise: 16, name: "a sale commits to a seed that the store does not keep",
		file: "actors/machine/draw.go", right: "s.takeSeed(seed, err, s.host.Now())", wrong: "if candidate != nil { seed = candidate }; s.takeSeed(seed, err, s.host.Now())",
		pkg: "./test/sim", test: "TestPromises", symptom: `one draw: `,
	},
	{
		promise: 16, name: "a draw takes any round of the beacon",
		file: "actors/rules/seed.go", right: " || round.GetRound() != s.terms.GetBeaconRound():", wrong: ":",
		pkg: "./test/sim", test: "TestPromises", symptom: `one draw: the sale is drawn with`,
	},
	{
		promise: 17, name: "a backup takes purchases",
		file: "actors/rules/purchase.go", right: "if s.recovery.Active {", wrong: "if false {",
		pkg: "./test/sim", test: "TestPromises", symptom: `a backup sells: (StockReserved|LineJoined|ReservationChanged)`,
	},
	{
		promise: 17, name: "a hold expires in a recovery",
		file: "actors/machine/segment.go", right: "s.recovering && !now.Before(s.keepHoldsUntil)", wrong: "false",
		pkg: "./test/sim", test: "TestPromises", symptom: `a backup sells: ReservationReleased`,
	},
	{
		promise: 17, name: "a draw is made in a recovery",
		file: "actors/machine/draw.go", right: " && !s.recovering &&", wrong: " &&",
		pkg: "./test/sim", test: "TestPromises", symptom: `a backup sells: SaleDrawn`,
	},
	{
		promise: 17, name: "an entry is served in a recovery",
		file: "actors/rules/waitinglist.go", right: "state == pb.Stock_ended || s.recovery.Active {", wrong: "state == pb.Stock_ended {",
		pkg: "./test/sim", test: "TestPromises", symptom: `a backup sells: StockReserved`,
	},
	{
		promise: 17, name: "an append is acknowledged without a lease",
		file: "actors/runtime/appends.go", right: "err == nil && !l.standing.Leased()", wrong: "false",
		pkg: "./actors", test: "TestAnAppendThatAMoveHasMissedIsNeverAcknowledged", symptom: `the move's target lacks`,
	},
}

func TestEveryPromiseHasAPlantedBug(t *testing.T) {
	page, err := os.ReadFile(filepath.Join(rig.Root(t), "docs", "guarantees.md"))
	require.NoError(t, err)
	promises := regexp.MustCompile(`(?m)^(\d+)\. \*\*`).FindAllStringSubmatch(string(page), -1)
	var promised, planted []string
	for _, match := range promises {
		promised = append(promised, match[1])
	}
	for _, b := range bugs {
		if number := strconv.Itoa(b.promise); !slices.Contains(planted, number) {
			planted = append(planted, number)
		}
	}
	require.ElementsMatch(t, promised, planted)
}

func TestEveryBugStillHasItsPlace(t *testing.T) {
	for _, b := range bugs {
		t.Run(b.name, func(t *testing.T) { b.overlay(t) })
	}
}

func TestEveryPlantedBugIsCaught(t *testing.T) {
	rig.Slow(t)
	for i, b := range bugs {
		if !*all && slices.ContainsFunc(bugs[:i], func(earlier bug) bool { return earlier.promise == b.promise }) {
			continue
		}
		t.Run(b.name, func(t *testing.T) {
			if b.pkg == "./test/powercut" && runtime.GOOS != "linux" {
				t.Skip("power cuts are simulated on Linux only")
			}
			cmd := exec.CommandContext(t.Context(), "go", "test", "-vet=off", "-failfast", "-overlay", b.overlay(t), "-run", "^"+b.test+"$", b.pkg)
			cmd.Dir = rig.Root(t)
			output, err := cmd.CombinedOutput()
			require.Error(t, err, "%s passed with the bug in place", b.test)
			require.Contains(t, string(output), "--- FAIL: "+b.test)
			require.Regexp(t, b.symptom, string(output))
		})
	}
}

func (b bug) overlay(t *testing.T) (path string) {
	original := filepath.Join(rig.Root(t), b.file)
	source, err := os.ReadFile(original)
	require.NoError(t, err)
	require.Equal(t, 1, strings.Count(string(source), b.right), "%s has changed; plant the bug anew", b.file)

	planted := filepath.Join(t.TempDir(), "planted.go")
	require.NoError(t, os.WriteFile(planted, []byte(strings.Replace(string(source), b.right, b.wrong, 1)), 0o600))
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": {original: planted}})
	require.NoError(t, err)
	path = filepath.Join(t.TempDir(), "overlay.json")
	require.NoError(t, os.WriteFile(path, overlay, 0o600))
	return path
}
