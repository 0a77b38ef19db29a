package cluster

import (
	"cmp"
	"slices"

	clientv3 "go.etcd.io/etcd/client/v3"

	"flashsale/events"
)

// state is what a member asks for itself.
type state string

const (
	joining state = "joining"
	serving state = "serving"
	leaving state = "leaving"
)

// record is what a member says of itself in etcd, as JSON. Every release reads it to find
// members of another format, so fields are only added.
type record struct {
	// Incarnation is new at each start of a node.
	Incarnation string `json:"incarnation"`
	Address     string `json:"address"`
	Cluster     string `json:"cluster"`
	// Log is empty until the member's event log has events.
	Log   events.LogID `json:"log,omitempty"`
	State state        `json:"state"`
	// Format is that of the log which it writes. The release of format 1 leaves it out.
	Format int `json:"format,omitempty"`
	// Epoch is the history of the log that the member is on, and Ended those that it knows to have been replaced.
	Epoch events.Epoch       `json:"epoch,omitzero"`
	Ended events.EndedEpochs `json:"ended,omitempty"`
	// LogLost is set while the member cannot reach the log.
	LogLost bool `json:"log_lost,omitempty"`
	// Unanswered lists the incarnations with which no round trip has succeeded for a while.
	Unanswered []string `json:"unanswered,omitempty"`
	// Deaf is set if nothing arrives from any of them.
	Deaf bool `json:"deaf,omitempty"`

	// since is the etcd revision at which the member registered.
	since int64
	// lease keeps the record in etcd.
	lease clientv3.LeaseID
}

func (r record) hasOtherFormat() bool { return r.Format != events.FormatVersion }

// listing is the members at one etcd revision.
type listing struct {
	revision int64
	records  []record
}

func find(records []record, incarnation string) (record, bool) {
	i := slices.IndexFunc(records, func(r record) bool { return r.Incarnation == incarnation })
	if i < 0 {
		return record{}, false
	}
	return records[i], true
}

// owners picks the members that run actors: those that serve, less the fewest that it takes for the rest to reach
// each other. It depends on the records alone, so all nodes agree, and it never drops the last one.
func owners(members []record) []record {
	chosen := slices.DeleteFunc(slices.Clone(members), func(r record) bool { return r.State != serving })
	for len(chosen) > 1 {
		worst := slices.MaxFunc(chosen, func(a, b record) int {
			return cmp.Or(cmp.Compare(a.blame(chosen), b.blame(chosen)), cmp.Compare(a.since, b.since))
		})
		if worst.blame(chosen) == 0 {
			break
		}
		chosen = slices.DeleteFunc(chosen, func(r record) bool { return r.Incarnation == worst.Incarnation })
	}
	return chosen
}

// blame grows with the members that r is cut off from, and breaks a tie against the one that cannot be reached.
// A cut counts only if both sides report it. A dead node reports nothing, so it costs no survivor its actors.
func (r record) blame(members []record) (blame int) {
	for _, other := range members {
		if slices.Contains(r.Unanswered, other.Incarnation) && slices.Contains(other.Unanswered, r.Incarnation) {
			blame += 2
		}
	}
	if blame > 0 && r.Deaf {
		blame++
	}
	return blame
}
