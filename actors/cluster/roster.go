package cluster

import (
	"slices"
	"time"
)

// lapseGrace is how long a member that has lost its lease, but still answers, has to register again. A stall of etcd
// ends all leases at once, and should move no actor.
const lapseGrace = 2 * time.Second

// roster is the members as this node counts them.
type roster struct {
	self    string
	members []record
	// lapsed is when each member that etcd no longer lists was first missed.
	lapsed map[string]time.Duration
}

// update follows a listing, and returns the incarnations that are members no longer. This node always remains one.
func (r *roster) update(listed []record, now time.Duration, answers func(record) bool) (gone []record) {
	members, lapsed := slices.Clone(listed), map[string]time.Duration{}
	for _, m := range r.members {
		if _, ok := find(listed, m.Incarnation); ok {
			continue
		}
		missed, ok := r.lapsed[m.Incarnation]
		if !ok {
			missed = now
		}
		replaced := slices.ContainsFunc(listed, func(other record) bool { return other.Address == m.Address })
		if m.Incarnation == r.self || (!replaced && m.State == serving && now-missed < lapseGrace && answers(m)) {
			members, lapsed[m.Incarnation] = append(members, m), missed
		} else {
			gone = append(gone, m)
		}
	}
	r.members, r.lapsed = members, lapsed
	return gone
}
