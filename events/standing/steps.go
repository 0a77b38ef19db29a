package standing

import "time"

// Steps tells an operator how to end a recovery. The node's log, the API, the dashboard and the command line all show them.
func (m Mark) Steps() (steps []string) {
	if !m.Recovering {
		return nil
	}
	if m.Copying {
		steps = append(steps, "The copy that made this backup has not finished. If its source still exists, stop this node, "+
			"and run the same flashsale copy again.")
	}
	since := "since the backup was taken"
	if !m.CompleteTo.IsZero() {
		// The margin covers the requests that were under way, and clocks that differ.
		since = "since " + m.CompleteTo.Add(-time.Minute).UTC().Format(time.RFC3339)
	}
	return append(steps,
		"Make sure that no node sells from the log that this one was copied from.",
		"Repeat what staff did "+since+" and this log lacks: new sales, changes of terms and restocks.",
		"Send every payment notice, confirmation, cancellation and refund "+since+" again, oldest first, except those that were refused. "+
			"A hold takes its payment even if its time has run out. A 404 names a reservation that this log lacks.",
		"Buy again each order and each open hold that this log lacks: POST /v1/sales/{sale}/reservations with an admin key, "+
			`the same Idempotency-Key, and "recovery": true. It gets a new id: keep that, and send its notices again under it. `+
			"If the answer is sold_out or limit_reached, first cancel the unpaid holds whose time has run out.",
		"Run flashsale recover --done (POST /v1/log/recovered). Selling then goes on, and the unpaid holds whose time has run out "+
			"expire at once; if payments are still on their way, first restart every node with --keep-holds-until. "+
			"Take --recover off any node that has it, or its next start begins another recovery.",
	)
}
