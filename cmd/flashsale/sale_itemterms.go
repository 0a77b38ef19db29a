package main

import (
	"fmt"
	"strings"
	"time"

	"flashsale/gateway/client"
)

// itemTermFlags set the items' own limits and windows. They read no variable, since sale change has them too.
type itemTermFlags struct {
	ItemLimit    []itemLimitFlag `env:"-" sep:"none" placeholder:"ID=UNITS" help:"The units that one buyer may have of an item, within the sale's limits; 0 is none. Repeat it for more."`
	ItemStartsAt []itemTimeFlag  `env:"-" sep:"none" placeholder:"ID=TIME" help:"When an item opens, within the sale's window; ID= is none. Repeat it for more."`
	ItemEndsAt   []itemTimeFlag  `env:"-" sep:"none" placeholder:"ID=TIME" help:"When an item ends, within the sale's window; ID= is none. Repeat it for more."`
}

func (f itemTermFlags) given() bool {
	return len(f.ItemLimit)+len(f.ItemStartsAt)+len(f.ItemEndsAt) > 0
}

// setIn puts the terms into the items of a new sale.
func (f itemTermFlags) setIn(items []client.Item) error {
	patches := map[int]*client.ItemPatch{}
	err := f.setOwnTerms(func(id string) (*client.ItemPatch, error) {
		at := placeOf(id, items)
		if at < 0 {
			return nil, fmt.Errorf("a limit or a time is given for the item %q, which the sale would not have", id)
		}
		if patches[at] == nil {
			patches[at] = new(client.ItemPatch)
		}
		return patches[at], nil
	})
	for at, patch := range patches {
		if patch.PerUserLimit != nil {
			items[at].PerUserLimit = *patch.PerUserLimit
		}
		items[at].StartsAt, items[at].EndsAt = timeIn(patch.StartsAt), timeIn(patch.EndsAt)
	}
	return err
}

func timeIn(m *client.Moment) *time.Time {
	if m == nil || m.At.IsZero() {
		return nil
	}
	return &m.At
}

// setOwnTerms puts the terms into the patches that find returns for their items.
func (f itemTermFlags) setOwnTerms(find func(id string) (*client.ItemPatch, error)) error {
	for _, limit := range f.ItemLimit {
		item, err := find(limit.id)
		if err != nil {
			return err
		}
		item.PerUserLimit = &limit.units
	}
	for _, start := range f.ItemStartsAt {
		item, err := find(start.id)
		if err != nil {
			return err
		}
		item.StartsAt = &client.Moment{At: start.time.at}
	}
	for _, end := range f.ItemEndsAt {
		item, err := find(end.id)
		if err != nil {
			return err
		}
		item.EndsAt = &client.Moment{At: end.time.at}
	}
	return nil
}

// itemLimitFlag is ID=UNITS.
type itemLimitFlag struct {
	id    string
	units int64
}

func (f *itemLimitFlag) UnmarshalText(text []byte) error {
	id, units, ok := cutUnits(string(text))
	if !ok {
		return fmt.Errorf("%q is not ID=UNITS, such as \"US 9.5=1\"", text)
	}
	*f = itemLimitFlag{id, units}
	return nil
}

// itemTimeFlag is ID=TIME, or ID= for no time.
type itemTimeFlag struct {
	id   string
	time moment
}

// UnmarshalText cuts at the last =, so an id may hold others.
func (f *itemTimeFlag) UnmarshalText(text []byte) error {
	at := strings.LastIndexByte(string(text), '=')
	if at < 1 {
		return fmt.Errorf("%q is not ID=TIME, such as early-bird=2030-11-11T10:00:00+08:00", text)
	}
	if f.id = string(text[:at]); at == len(text)-1 {
		return nil
	}
	return f.time.UnmarshalText(text[at+1:])
}

// ownTermColumns says which of the items' own terms a table shows: those that any item has.
type ownTermColumns struct{ limit, starts, ends bool }

func ownTermColumnsOf(items []client.Item) (c ownTermColumns) {
	for _, item := range items {
		c = ownTermColumns{c.limit || item.PerUserLimit > 0, c.starts || item.StartsAt != nil, c.ends || item.EndsAt != nil}
	}
	return c
}

func (c ownTermColumns) cells(limit, starts, ends string) []string {
	return append(append(cellIf(c.limit, limit), cellIf(c.starts, starts)...), cellIf(c.ends, ends)...)
}

func (c ownTermColumns) headings() []string { return c.cells("LIMIT", "STARTS", "ENDS") }

func (c ownTermColumns) of(item client.Item) []string {
	var limit, starts, ends string
	if item.PerUserLimit > 0 {
		limit = count(item.PerUserLimit)
	}
	if item.StartsAt != nil {
		starts = instant(*item.StartsAt)
	}
	if item.EndsAt != nil {
		ends = instant(*item.EndsAt)
	}
	return c.cells(limit, starts, ends)
}
