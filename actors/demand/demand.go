// Package demand counts the purchases that a node refuses, until they are in the log.
package demand

import (
	"crypto/rand"
	"maps"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// maxItems bounds the items of one count. It is above a sale's, since a purchase that met busy may name any.
const maxItems = domain.MaxItems + 1024

// Counter is safe for concurrent use.
type Counter struct {
	node string

	mu       sync.Mutex
	sequence int64
	open     map[string]*count
	// unsent has the counts that were taken, and that the log may or may not have.
	unsent map[string]*pb.RefusalsCounted
}

type byCode [domain.RefusalCodes]int64

type count struct {
	since    time.Time
	refusals byCode
	// itemless is the count of the empty item. Most sales have no other, and so need no map.
	itemless byCode
	byItem   map[string]*byCode
}

// NewCounter has counted nothing.
func NewCounter() *Counter {
	return &Counter{node: rand.Text(), open: map[string]*count{}, unsent: map[string]*pb.RefusalsCounted{}}
}

// Add counts a purchase of a sale that exists, unless it was refused for being mistaken. The purchase may be nil.
func (c *Counter) Add(sale string, purchase *pb.Purchase, refusal *pb.Refusal) {
	code := refusal.GetCode()
	if !domain.CountsAsDemand(code) {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	n := c.open[sale]
	if n == nil {
		n = &count{since: time.Now()}
		c.open[sale] = n
	}
	n.refusals[code]++
	lines := purchase.GetLines()
	switch {
	case refusal.GetItem() != "":
		n.addItem(refusal.GetItem(), code)
	case len(lines) == 0:
		n.addItem(purchase.GetItem(), code)
	default:
		for i, line := range lines {
			if !slices.ContainsFunc(lines[:i], func(l *pb.Line) bool { return l.GetItem() == line.GetItem() }) {
				n.addItem(line.GetItem(), code)
			}
		}
	}
}

func (n *count) addItem(item string, code pb.Refusal_Code) {
	if item == "" {
		n.itemless[code]++
		return
	}
	if n.byItem == nil {
		n.byItem = map[string]*byCode{}
	}
	counts := n.byItem[item]
	if counts == nil {
		if len(n.byItem) == maxItems {
			return
		}
		counts = new(byCode)
		n.byItem[item] = counts
	}
	counts[code]++
}

// Take returns a count for each sale that has any. It returns the same one again until that has been Settled.
func (c *Counter) Take() map[string]*pb.RefusalsCounted {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sequence++
	for sale, n := range c.open {
		if c.unsent[sale] != nil {
			continue
		}
		counted := &pb.RefusalsCounted{
			Node: c.node, Sequence: c.sequence, Since: timestamppb.New(n.since.Truncate(time.Microsecond)), Refusals: n.refusals.named(),
		}
		if n.itemless != (byCode{}) {
			counted.ItemRefusals = []*pb.ItemRefusals{{Refusals: n.itemless.named()}}
		}
		for item, counts := range n.byItem {
			counted.ItemRefusals = append(counted.ItemRefusals, &pb.ItemRefusals{Item: item, Refusals: counts.named()})
		}
		c.unsent[sale] = counted
		delete(c.open, sale)
	}
	return maps.Clone(c.unsent)
}

// Settled forgets the count that was taken for a sale: the log has it, or never will.
func (c *Counter) Settled(sale string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.unsent, sale)
}

func (counts *byCode) named() map[string]int64 {
	named := map[string]int64{}
	for code, times := range counts {
		if times > 0 {
			named[pb.Refusal_Code(code).String()] = times
		}
	}
	return named
}
