package input

import (
	"maps"
	"slices"
	"strings"

	"github.com/go-faster/jx"
	"github.com/valyala/fasthttp"

	pb "flashsale/proto/flashsale/v1"
)

// Caches and trackers add parameters of any name, and those are ignored. So it is the meaningful ones that are listed.
var (
	// writeWords are the fields of every write, and what other shops' APIs call a part of an order or a condition.
	writeWords = bareNames(termsFields, patchFields, batchItemFields, limitFields, pricedLineFields, cancellationFields, []string{
		"purchases", "delta", "expires_at", "subtotal", "amount_refunded", "event_id", "signature",
		"qty", "count", "units", "amount", "ttl", "expires_in",
	})
	// writeSwitches mean something even without a value.
	writeSwitches = bareNames([]string{
		"dry_run", "validate_only", "preview", "force", "partial", "restock", "retake", "early", "wait", "waiting_list",
	})
)

func bareNames(lists ...[]string) map[string]bool {
	names := map[string]bool{}
	for _, name := range slices.Concat(lists...) {
		names[bareName(name)] = true
	}
	return names
}

var withoutSeparators = strings.NewReplacer("_", "", "-", "")

// bareName is the same for user_id, userId, User-Id and user_id[0].
func bareName(name string) string {
	name, _, _ = strings.Cut(name, "[")
	return withoutSeparators.Replace(strings.ToLower(name))
}

// WriteQuery checks the query string of a write, which takes all that it does from its body. A parameter that asks
// for something is refused, unless the body says the same, or the write does that anyway: implied has names and
// values in turn. Its names count as asking for something, whatever other writes make of them.
func WriteQuery(args *fasthttp.Args, body []byte, implied ...string) *pb.Refusal {
	var members map[string]string
	for key, value := range args.All() {
		name := bareName(string(key))
		if !writeSwitches[name] && (!writeWords[name] && !hasName(implied, name) || len(value) == 0) {
			continue
		}
		if members == nil {
			members = map[string]string{"dryrun": "false", "validateonly": "false", "preview": "false", "force": "false", "partial": "false"}
			for pair := range slices.Chunk(implied, 2) {
				members[bareName(pair[0])] = pair[1]
			}
			maps.Copy(members, plainMembers(body))
		}
		if member, ok := members[name]; !ok || member != string(value) {
			return invalid("the query parameter %.64q would have no effect: a write takes its fields from the JSON body", key)
		}
	}
	return nil
}

func hasName(implied []string, name string) bool {
	for pair := range slices.Chunk(implied, 2) {
		if bareName(pair[0]) == name {
			return true
		}
	}
	return false
}

// plainMembers has the strings, numbers and booleans of a JSON object, as a query would spell them.
func plainMembers(body []byte) map[string]string {
	members := map[string]string{}
	// What is wrong with the body is for its own reader to say.
	_ = read(body, func(r *reader) {
		r.check(r.json.Obj(func(_ *jx.Decoder, name string) error {
			switch r.json.Next() {
			case jx.String:
				members[bareName(name)] = r.text(name, len(body))
			case jx.Number, jx.Bool:
				members[bareName(name)] = string(r.raw())
			case jx.Array:
				if name == "lines" {
					members["quantity"] = "" // A cart has none, so the default does not hold.
				}
				r.skip(1)
			default:
				r.skip(1)
			}
			return r.syntax
		}))
	})
	return members
}
