package main

import (
	"cmp"
	"strings"

	checks "flashsale/projections/audit"
)

func describeVerdict(p *page, v drawReport) {
	p.row("Sale", v.SaleID)
	if v.ProofSHA256 != "" {
		p.row("Proof's SHA-256", v.ProofSHA256)
	}
	describeSeed(p, v.Verdict)
	p.row("Entries", say("%d, of which %d in the draw", v.Entries, v.DrawEntries))
	var thrownOut, bypassed int64
	for _, item := range v.Items {
		describeServed(p, item)
		thrownOut += item.ThrownOut
		bypassed += item.Units()
	}
	describeCancelled(p, "Cancelled after the draw, while they waited", v.LeftAfterDraw)
	describeCancelled(p, "Cancelled or refunded after they had won", v.CancelledWins)
	p.row()
	switch exceptions := exceptionsOf(v.Verdict); {
	case !v.InTurn:
		p.row(say("FAILED, over %s:", counted(v.Events, "event")))
	case thrownOut > 0:
		p.row(say("Those who were left were served in turn, over %s, but an end that was taken back threw out %d of the entries.",
			counted(v.Events, "event"), thrownOut))
	case exceptions != "":
		p.row(say("Everyone was served in turn, over %s, but for those listed above: %s.", counted(v.Events, "event"), exceptions))
	default:
		p.row(say("Everyone was served in turn, over %s.", counted(v.Events, "event")))
	}
	if v.InTurn && bypassed > 0 {
		p.row(say("But %s did not go through the waiting list: see above for what was sold in a recovery, sold early or withdrawn.", counted(bypassed, "unit")))
	}
	for _, finding := range v.Findings {
		p.row(say("%s: %s: %s", finding.Check, finding.Subject, finding.Detail))
	}
}

// exceptionsOf counts those who gave up their turn, or had it taken away. It is empty if there are none.
func exceptionsOf(v checks.Verdict) string {
	var parts []string
	if n := int64(len(v.LeftAfterDraw)); n > 0 {
		parts = append(parts, counted(n, "cancellation")+" while waiting")
	}
	if n := int64(len(v.CancelledWins)); n > 0 {
		parts = append(parts, counted(n, "win")+" cancelled or refunded")
	}
	return strings.Join(parts, ", and ")
}

func describeSeed(p *page, v checks.Verdict) {
	switch {
	case v.BeaconRound != nil:
		describeRound(p, *v.BeaconRound)
	case v.Commitment != nil:
		p.row("Commitment", *v.Commitment)
	case v.HasDraw:
		p.row("Commitment", "none: nothing shows when the seed was chosen")
	}
	if v.BeaconSignature != nil {
		p.row("Beacon signature", *v.BeaconSignature)
	}
	switch {
	case v.Seed != nil:
		p.row("Seed", *v.Seed)
		p.row("Drawn", instant(*v.DrawnAt))
	case v.HasDraw:
		p.row("Seed", "none: the sale has not been drawn")
	default:
		p.row("Seed", "none: the sale has a waiting list, and no draw")
	}
}

func describeCancelled(p *page, title string, entries []checks.Cancelled) {
	if len(entries) == 0 {
		return
	}
	p.row()
	p.row(say("%s: %d", title, len(entries)))
	hasItems := entries[0].Item != ""
	p.row(append(cellIf(hasItems, "ITEM"), "RANK", "QUANTITY", "WHEN", "BY", "USER")...)
	for _, e := range entries {
		p.row(append(cellIf(hasItems, e.Item), count(e.Place), count(e.Quantity), instant(e.CancelledAt), *cmp.Or(e.By, new("-")), e.UserID)...)
	}
}

func describeServed(p *page, item checks.ItemVerdict) {
	p.row()
	p.row(say("%s: %d of %d served, %d waiting", cmp.Or(item.Item, "Waiting list"), len(item.Served), item.Entries, item.Waiting))
	unlessZero := func(title string, n int64) {
		if n > 0 {
			p.row(say("%s: %d", title, n))
		}
	}
	unlessZero("Thrown out by an end that was taken back", item.ThrownOut)
	unlessZero("Units sold in a recovery", item.SoldInRecovery)
	unlessZero("Units sold by early access", item.SoldEarly)
	unlessZero("Units withdrawn after the draw opened", item.Withdrawn)
	if len(item.Served) > 0 {
		p.row("RANK", "QUANTITY", "BY", "SERVED", "USER")
	}
	for _, served := range item.Served {
		by := "time"
		if served.Draw {
			by = "draw"
		}
		p.row(count(served.Place), count(served.Quantity), by, instant(served.ServedAt), served.UserID)
	}
}
