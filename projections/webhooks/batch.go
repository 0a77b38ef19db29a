package webhooks

import (
	"flashsale/events"
	"flashsale/events/codec"
)

const (
	maxDeliveryEvents  = 500
	bodyStart, bodyEnd = `{"events":[`, `]}`
)

// batch is one delivery.
type batch struct {
	body []byte
	// events counts those in the body, and covered also those that were filtered out.
	events, covered int
	// full says that the next event was left out for want of bytes.
	full bool
}

// firstBatch takes as many events as one delivery has room for. If the first are filtered out, it covers only those,
// so that they need not wait for a receiver that is down.
func firstBatch(page []events.Recorded, types typeFilter, maxBytes int) batch {
	b := batch{body: []byte(bodyStart)}
	for ; b.covered < len(page); b.covered++ {
		if !types.takes(page[b.covered].Type()) {
			continue
		}
		if b.events == maxDeliveryEvents || b.events == 0 && b.covered > 0 {
			break
		}
		longer := b.body
		if b.events > 0 {
			longer = append(longer, ',')
		}
		longer = codec.AppendLine(longer, page[b.covered])
		if longer = longer[:len(longer)-len("\n")]; b.events > 0 && len(longer)+len(bodyEnd) > maxBytes {
			b.full = true
			break
		}
		b.body, b.events = longer, b.events+1
	}
	b.body = append(b.body, bodyEnd...)
	return b
}
