package domain

import (
	"math/bits"
	"slices"
)

// ItemSet is some of a sale's items, with a bit for each index up to the highest. The zero ItemSet is empty. Copies
// share their memory, so change only one that Clone or Union has made.
type ItemSet []uint64

// Add puts an item in.
func (s *ItemSet) Add(item int) {
	if missing := item/64 + 1 - len(*s); missing > 0 {
		*s = append(*s, make([]uint64, missing)...)
	}
	(*s)[item/64] |= 1 << (item % 64)
}

// AddCart puts a cart's items in.
func (s *ItemSet) AddCart(cart Cart) {
	for _, u := range slices.Backward(cart) { // The highest first, so that the set grows once.
		s.Add(u.Item)
	}
}

// Remove takes an item out.
func (s ItemSet) Remove(item int) {
	if s.Has(item) {
		s[item/64] &^= 1 << (item % 64)
	}
}

// Empty reports whether no item is in.
func (s ItemSet) Empty() bool {
	return !slices.ContainsFunc(s, func(word uint64) bool { return word != 0 })
}

// Has reports whether an item is in.
func (s ItemSet) Has(item int) bool { return item/64 < len(s) && s[item/64]&(1<<(item%64)) != 0 }

// Clone is a copy that can be changed.
func (s ItemSet) Clone() ItemSet { return slices.Clone(s) }

// Union is a new set with the items of both.
func (s ItemSet) Union(other ItemSet) ItemSet {
	if len(s) < len(other) {
		s, other = other, s
	}
	both := s.Clone()
	for word := range other {
		both[word] |= other[word]
	}
	return both
}

// All yields the items, lowest index first.
func (s ItemSet) All(yield func(int) bool) {
	for word, rest := range s {
		for ; rest != 0; rest &= rest - 1 {
			if !yield(64*word + bits.TrailingZeros64(rest)) {
				return
			}
		}
	}
}
