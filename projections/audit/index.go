package audit

import "flashsale/internal/spill"

// ordinalIndex finds a number by segment and ordinal. Neighbouring ordinals are used together, so they share an entry.
type ordinalIndex struct {
	// runs has each number plus 1, or 0 for none.
	runs *spill.Map[[2]int64, [ordinalsPerRun]uint32]
}

const ordinalsPerRun = 16

func newOrdinalIndex(pages *spill.Pages) ordinalIndex {
	return ordinalIndex{spill.NewMap[[2]int64, [ordinalsPerRun]uint32](pages)}
}

// run takes any ordinal that an event may state, even a negative one.
func (k entryKey) run() (run [2]int64, place uint64) {
	return [2]int64{int64(k.segment), int64(uint64(k.ordinal) / ordinalsPerRun)}, uint64(k.ordinal) % ordinalsPerRun
}

func (x ordinalIndex) get(key entryKey) (number int, found bool) {
	run, place := key.run()
	numbers, _ := x.runs.Get(run)
	return int(numbers[place]) - 1, numbers[place] != 0
}

func (x ordinalIndex) set(key entryKey, number int) {
	run, place := key.run()
	numbers, _ := x.runs.Get(run)
	numbers[place] = uint32(number + 1)
	x.runs.Set(run, numbers)
}

// reservations has a sale's, numbered in the log's order.
type reservations struct {
	*spill.Slice[reservation]
	byOrdinal ordinalIndex
	// clashing has those whose ordinal an earlier one has, under another id.
	clashing *spill.Map[reservationID, int]
}

// numbered is a copy of a reservation. A change to it must be saved.
type numbered struct {
	reservation
	number int
}

func newReservations(pages *spill.Pages) reservations {
	return reservations{spill.NewSlice[reservation](pages), newOrdinalIndex(pages), spill.NewMap[reservationID, int](pages)}
}

func (all reservations) find(id reservationID) (numbered, bool) {
	number, found := all.byOrdinal.get(id.key())
	if found && all.Get(number).id != id {
		number, found = all.clashing.Get(id)
	}
	if !found {
		return numbered{}, false
	}
	return numbered{all.Get(number), number}, true
}

// add takes a reservation with a new id.
func (all reservations) add(r *reservation) {
	number := all.Append(*r)
	if _, taken := all.byOrdinal.get(r.id.key()); taken {
		all.clashing.Set(r.id, number)
	} else {
		all.byOrdinal.set(r.id.key(), number)
	}
}

func (all reservations) save(r *numbered) { all.Set(r.number, r.reservation) }
