package domain

import (
	"cmp"
	"math/bits"
	"slices"
)

// ItemSet is some of a sale's items, by their indexes. It has a word of 64 bits for each run of indexes that it uses,
// lowest first, so a few items cost little however many the sale has. The zero ItemSet is empty. Copies share their
// memory, so change only one that Clone or Union has made.
type ItemSet []itemWord

// itemWord has the items from 64 times its number on.
type itemWord struct {
	number int
	bits   uint64
}

func (s ItemSet) find(number int) (at int, found bool) {
	if number < len(s) && s[number].number == number { // No word before it is missing.
		return number, true
	}
	return slices.BinarySearchFunc(s, number, func(w itemWord, number int) int { return cmp.Compare(w.number, number) })
}

func (s *ItemSet) addWord(w itemWord) {
	if at, found := s.find(w.number); found {
		(*s)[at].bits |= w.bits
	} else {
		*s = slices.Insert(*s, at, w)
	}
}

// Add puts an item in.
func (s *ItemSet) Add(item int) { s.addWord(itemWord{item / 64, 1 << (item % 64)}) }

// AddCart puts a cart's items in.
func (s *ItemSet) AddCart(cart Cart) {
	for _, u := range cart {
		s.Add(u.Item)
	}
}

// Remove takes an item out.
func (s ItemSet) Remove(item int) {
	if at, found := s.find(item / 64); found {
		s[at].bits &^= 1 << (item % 64)
	}
}

// Empty reports whether no item is in.
func (s ItemSet) Empty() bool {
	return !slices.ContainsFunc(s, func(w itemWord) bool { return w.bits != 0 })
}

// Has reports whether an item is in.
func (s ItemSet) Has(item int) bool {
	at, found := s.find(item / 64)
	return found && s[at].bits&(1<<(item%64)) != 0
}

// Clone is a copy that can be changed.
func (s ItemSet) Clone() ItemSet { return slices.Clone(s) }

// Union is a new set with the items of both.
func (s ItemSet) Union(other ItemSet) ItemSet {
	both := s.Clone()
	for _, w := range other {
		both.addWord(w)
	}
	return both
}

// All yields the items, lowest index first.
func (s ItemSet) All(yield func(int) bool) {
	for _, w := range s {
		for rest := w.bits; rest != 0; rest &= rest - 1 {
			if !yield(64*w.number + bits.TrailingZeros64(rest)) {
				return
			}
		}
	}
}
