package gateway

import "sync"

const maxSalesRemembered = 10_000

// bySale holds a value for each of a bounded number of sales. When it is full, a new sale displaces any other.
type bySale[T any] struct {
	mutex  sync.RWMutex
	values map[string]*T
}

// find returns a sale's value, or nil.
func (b *bySale[T]) find(sale string) *T {
	b.mutex.RLock()
	defer b.mutex.RUnlock()
	return b.values[sale]
}

// ensure returns a sale's value, which starts as zero. The sale must exist, or strangers could displace real ones.
func (b *bySale[T]) ensure(sale string) *T {
	if value := b.find(sale); value != nil {
		return value
	}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.values == nil {
		b.values = map[string]*T{}
	}
	if b.values[sale] == nil {
		for other := range b.values {
			if len(b.values) < maxSalesRemembered {
				break
			}
			delete(b.values, other)
		}
		b.values[sale] = new(T)
	}
	return b.values[sale]
}
