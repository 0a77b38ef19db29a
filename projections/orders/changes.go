package orders

import "cmp"

// Changes are a batch's rows and updates, each in the order of their keys, in which a table takes them fastest.
// They point into the batch, and must not be changed.
type Changes struct {
	Rows []*Row
	// Updates has one for each changed row.
	Updates []*Update
}

// Changes keeps rows with one key in the log's order.
func (b *Batch) Changes() Changes {
	return Changes{sorted(b.Rows, func(r *Row) Key { return r.Key }), sorted(b.updates, func(u *Update) Key { return u.Key })}
}

// Merge has a row that is both added and updated written once, unless its contents change. The rows must all be new
// to the table.
func (c *Changes) Merge() {
	rows, unmerged := c.Rows, c.Updates[:0]
	for _, u := range c.Updates {
		for len(rows) > 0 && rows[0].Key < u.Key {
			rows = rows[1:]
		}
		if len(rows) > 0 && rows[0].Key == u.Key && u.Contents == (Contents{}) {
			rows[0] = rows[0].with(u)
		} else {
			unmerged = append(unmerged, u)
		}
	}
	c.Updates = unmerged
}

func (r Row) with(u *Update) *Row {
	r.Status, r.ExpiresAt, r.Reference = cmp.Or(u.Status, r.Status), cmp.Or(u.ExpiresAt, r.ExpiresAt), *cmp.Or(u.Reference, &r.Reference)
	if u.Payment != nil || u.ConfirmedAt != 0 {
		details := *cmp.Or(r.Details, &Details{})
		details.Payment, details.ConfirmedAt = *cmp.Or(u.Payment, &details.Payment), u.ConfirmedAt
		r.Details = &details
	}
	return &r
}

// sorted is a radix sort, which is stable, and for a full batch several times as fast as one that compares. It passes
// over the bytes in which all keys agree, as most do.
func sorted[T any](items []T, keyOf func(*T) Key) []*T {
	type place struct {
		key   Key
		index int
	}
	from, to := make([]place, len(items)), make([]place, len(items))
	var differing Key
	for i := range items {
		from[i] = place{keyOf(&items[i]), i}
		differing |= from[i].key ^ from[0].key
	}
	for shift := 0; shift < 64; shift += 8 {
		if byte(differing>>shift) == 0 {
			continue
		}
		var next [256]int
		for _, p := range from {
			next[byte(p.key>>shift)]++
		}
		start := 0
		for digit, count := range next {
			next[digit], start = start, start+count
		}
		for _, p := range from {
			digit := byte(p.key >> shift)
			to[next[digit]] = p
			next[digit]++
		}
		from, to = to, from
	}
	pointers := make([]*T, len(items))
	for i, p := range from {
		pointers[i] = &items[p.index]
	}
	return pointers
}
