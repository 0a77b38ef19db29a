package main

// This file has the text that --help prints between a command's summary and its flags. Kong wraps each paragraph.

func (*demoCommand) Help() string {
	return `The node uses a free loopback port, and a temporary folder that is deleted at the end. The demo fails unless the right
buyers won and the audit passes. The crowd shares this machine with the node, so the rate is not a benchmark.`
}

func (*serveCommand) Help() string {
	return `A node without keys treats every caller as an admin, so it listens only on loopback. Keys from --admin-keys, --shop-keys and
--analyst-keys are named by role and position, such as admin-1, and change only with a restart. A name in the --keys file has up to 64
bytes and no spaces, and cannot be buyer or kafka.`
}

const quotingHelp = `The units follow an item's last =, so --item "size=9,wide=40" works as it is. Use double quotes, as in CSV, around an id that
reads like several items, around an id with a comma in --limit, and around an id or a name with a = in --item-name:

	--item '"S=5,M"=7'
	--limit '"9,wide",10=1'`

func (*saleCreateCommand) Help() string {
	return "Give one of --stock, --item and --items-file. With --currency, every item needs a price: its own, or else --price.\n\n" + quotingHelp
}

func (*saleChangeCommand) Help() string {
	return `Terms that you do not name stay as they are. Use sale restock to change the stock. Items cannot be removed, and an item's
metadata can be set only through the API.`
}

func (*saleRestockCommand) Help() string {
	return `Repeating the command adjusts the stock again, unless you give the same --idempotency-key. If the command cannot tell whether it
worked, it prints the key to repeat it with.`
}

func (*saleEndCommand) Help() string {
	return `Entries on the waiting list become unserved. "sale change --clear ends-at" reopens the sale, but does not bring those entries back.`
}

func (*salePurgeCommand) Help() string {
	return `The sale must have no holds. On a terminal, the command first shows the paid orders and the charges to return that would be lost,
and asks. It succeeds for a sale that is already purged. To keep the events, export them first:

	flashsale events --sale boots --output boots.parquet`
}

const csvMoneyHelp = `In CSV, amounts are written as 179.99 in the row's currency, and are empty in a sale without prices. The columns that end in
_in_smallest_unit have the API's whole numbers, such as 17999. A spreadsheet that is set to decimal commas must import the file with a
point as its decimal separator.`

func (*ordersCommand) Help() string {
	return `An order is listed if it matches every filter. The order table may be some seconds behind; sale reservations is always current.
With --json, each order is a reservation as the API describes it.

` + csvMoneyHelp
}

func (*paymentsCommand) Help() string {
	return `A charge is listed if it matches every filter, oldest first. For revenue, sum amount less amount_refunded over the accepted
charges of one currency.

` + csvMoneyHelp
}

func (*paymentCommand) Help() string {
	return `The command sends a payment notice, and prints the reservation's resulting status. It is safe to repeat. In a sale without prices,
amounts need --currency.`
}

func (*loadCommand) Help() string {
	return `The purchases are real, so use a sale made for the purpose. A refusal such as sold_out counts as an answer. A purchase that gets
429, 502, 503, 504 or no answer is retried until --patience runs out. That, or any other error, stops the run with exit code 1, and so does
buying more of an item than its total, which refunds during the run can cause.

Latency runs to each buyer's final answer, retries included. Without --rate it starts when the request is sent, which flatters a node
that stalls.

In --json, won, entered, refused and unanswered count buyers, and selling_seconds ends at the last win.`
}

func (*eventsCommand) Help() string {
	return `An export holds the log as it stood when the command began. If the feed breaks off, the command fails.

Once --follow has connected, it resumes after any outage with no gap or repeat. It fails if the key is withdrawn or the log is replaced.
It cannot write Parquet, and its --output grows in place and must be new or empty. To continue an earlier run:

	after=$(tail -n 1 log.jsonl | jq -r .position)
	flashsale events --follow --after "$after" >>log.jsonl`
}

func (*replayCommand) Help() string {
	return `The report includes the instant of --until. A file must have all of the sale's events, so do not export it with --types.

In --json, what has not happened is null. The manual's docs/maintainers/events.md explains each field.`
}

func (*auditCommand) Help() string {
	return `The audit also compares both views with the log, and is safe to run during a sale. A rebuild cures a finding in a view. If a view is
only behind, the audit says how many events it could not compare, and may still pass.

Without --sale, the command reads the whole log, and so also finds sales and orders that a view lacks or has invented. A purged sale passes.`
}

func (*proofCommand) Help() string {
	return `A proof shows every buyer's user_id, weight and units, and when they entered, won, bought or left, so use pseudonyms as user ids. It
also names the key behind each cancellation and refund. It has no charges, and reservation ids are masked.

The last line is a hash of the file. A forger can compute another hash, so publish it separately too. If the events do not verify, the
command still writes the proof, and exits 1.`
}

func (*verifyCommand) Help() string {
	return `The command checks the seed against the commitment or the beacon's signature, and trusts no view. For a draw by beacon, compare the
printed round with the published round yourself. To read an export with --file, also give the sale's id.

Some actions break no rule but can change who wins. They are reported, and do not change the exit code. In --json they are:

  - left_after_draw: entries that were cancelled while they waited, and by whom.
  - cancelled_wins: served entries whose hold was cancelled or whose order was refunded.
  - items[].thrown_out: entries that were lost because the sale or the item was ended and then reopened.
  - items[].sold_early, items[].sold_in_recovery: units taken by early access or during a recovery, less those that came back.
  - items[].withdrawn: units withdrawn after the draw opened, whatever was restocked later.

In items[].served, place is the entry's rank, from 1. A gap in the ranks is an entry that left or did not fit.`
}

func (*rebuildCommand) Help() string {
	return `The old view serves until the new view has caught up. The command waits for that, but the node carries on with the rebuild even if the
command fails or is interrupted.`
}

func (*copyCommand) Help() string {
	return `Without --move the target is a backup, which sells nothing until it has been recovered. Run the command again to resume, or to bring
a backup up to date.`
}
