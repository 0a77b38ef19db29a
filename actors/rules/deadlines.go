package rules

// deadlines is a min-heap. It is not container/heap's, which would allocate for every hold.
type deadlines[T comparable] []deadline[T]

type deadline[T comparable] struct {
	at   int64
	item T
}

func (d *deadlines[T]) push(at int64, item T) {
	heap := *d
	heap = append(heap, deadline[T]{at, item})
	for child := len(heap) - 1; child > 0; {
		parent := (child - 1) / 2
		if heap[parent].at <= heap[child].at {
			break
		}
		heap[parent], heap[child] = heap[child], heap[parent]
		child = parent
	}
	*d = heap
}

// countUntil counts those at or before a time, from one node down, and stops once it has found more than most.
func (d *deadlines[T]) countUntil(at int64, node, most int) int {
	if node >= len(*d) || (*d)[node].at > at || most < 0 {
		return 0
	}
	count := 1 + d.countUntil(at, 2*node+1, most-1)
	return count + d.countUntil(at, 2*node+2, most-count)
}

// pop removes the earliest, which is at index 0.
func (d *deadlines[T]) pop() {
	heap, last := *d, len(*d)-1
	if last == 0 {
		*d = nil // A sale that is over keeps no room for its peak.
		return
	}
	heap[0] = heap[last]
	heap = heap[:last]
	for parent, child := 0, 1; child < last; parent, child = child, 2*child+1 {
		if child+1 < last && heap[child+1].at < heap[child].at {
			child++
		}
		if heap[parent].at <= heap[child].at {
			break
		}
		heap[parent], heap[child] = heap[child], heap[parent]
	}
	*d = heap
}
