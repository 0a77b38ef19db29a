package rules

// slabSize bounds what one value that is still in use keeps from being collected.
const slabSize = 32

// slab hands out zero values that share allocations.
type slab[T answer | holding] []T

// take is told how many values are likely to be taken from now on.
func (s *slab[T]) take(expected int) *T {
	if len(*s) == 0 {
		*s = make([]T, min(max(expected, 1), slabSize))
	}
	value := &(*s)[0]
	*s = (*s)[1:]
	return value
}
