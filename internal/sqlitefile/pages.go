package sqlitefile

import (
	"bytes"
	"encoding/binary"
	"errors"
)

// The kinds of b-tree page, which are also their first bytes.
const (
	indexInterior, tableInterior, indexLeaf, tableLeaf = 2, 5, 10, 13
)

var errDamagedFreeList = errors.New("the list of free pages is damaged")

// pages reads a database page by page.
type pages struct {
	tx    Transaction
	count uint32
	// start is the first page, which has the file's header.
	start []byte
}

func openPages(tx Transaction) (p pages, err error) {
	p.tx = tx
	if err := tx.QueryRow("PRAGMA page_count").Scan(&p.count); err != nil {
		return p, err
	}
	p.start, err = p.read(1)
	return p, err
}

func (p pages) hasAutoVacuum() bool {
	return binary.BigEndian.Uint32(p.start[52:]) != 0
}

// moveOnCommit is true with auto_vacuum = FULL, where a commit fills the pages that it frees with the file's last pages.
func (p pages) moveOnCommit() bool {
	return p.hasAutoVacuum() && binary.BigEndian.Uint32(p.start[64:]) == 0
}

// isPointerMap tells the pages in which auto_vacuum keeps the parents of the others. They can look like a b-tree's.
func (p pages) isPointerMap(number uint32) bool {
	const entryBytes, lockByteOffset = 5, 1 << 30
	pageBytes, reservedBytes := uint32(len(p.start)), uint32(p.start[20])
	interval := (pageBytes-reservedBytes)/entryBytes + 1
	nearest := number - (number-2)%interval
	if nearest == lockByteOffset/pageBytes+1 { // SQLite never uses that page.
		nearest++
	}
	return p.hasAutoVacuum() && number == nearest
}

func (p pages) read(number uint32) (page []byte, err error) {
	err = p.tx.QueryRow("SELECT data FROM sqlite_dbpage WHERE pgno = ?", number).Scan(&page)
	return page, err
}

// freeAmong maps the free pages of a range to how many of their first bytes the list of free pages takes.
func (p pages) freeAmong(first, last uint32) (map[uint32]int, error) {
	number := binary.BigEndian.Uint32
	free := map[uint32]int{}
	for trunk, left := number(p.start[32:]), p.count; trunk != 0; left-- {
		page, err := p.read(trunk)
		if err != nil {
			return nil, err
		}
		used := 8 + 4*int(number(page[4:]))
		if used > len(page) || left == 0 {
			return nil, errDamagedFreeList
		}
		free[trunk] = used
		for at := 8; at < used; at += 4 {
			if leaf := number(page[at:]); first <= leaf && leaf <= last {
				free[leaf] = 0
			}
		}
		trunk = number(page)
	}
	return free, nil
}

// scrubbed is a page with its unused bytes zeroed, or nil if they are zero already.
func (p pages) scrubbed(number uint32, free map[uint32]int) ([]byte, error) {
	if number == 1 || number > p.count || p.isPointerMap(number) { // The first page has only the schema.
		return nil, nil
	}
	page, err := p.read(number)
	if err != nil {
		return nil, err
	}
	var unused [][]byte
	if used, isFree := free[number]; isFree {
		unused = [][]byte{page[used:]}
	} else if binary.BigEndian.Uint32(page) > p.count {
		// Any other page than a b-tree's begins with a page's number. Below 128 GiB, no b-tree's page can seem to.
		unused = unusedInTree(page)
	}
	var changed bool
	for _, part := range unused {
		if bytes.Count(part, []byte{0}) < len(part) {
			clear(part)
			changed = true
		}
	}
	if !changed {
		return nil, nil
	}
	return page, nil
}

// unusedInTree is the gap between a page's cell pointers and its cells, and the free blocks among the cells.
func unusedInTree(page []byte) [][]byte {
	offset := func(at int) int { return int(binary.BigEndian.Uint16(page[at:])) }
	var pointers int
	switch page[0] {
	case indexLeaf, tableLeaf:
		pointers = 8
	case indexInterior, tableInterior:
		pointers = 12
	default:
		return nil
	}
	gap, cells := pointers+2*offset(3), offset(5)
	if cells == 0 {
		cells = largestPage
	}
	if gap > cells || cells > len(page) {
		return nil
	}
	unused := [][]byte{page[gap:cells]}
	for block, least := offset(1), cells; block != 0; block = offset(block) {
		if block < least || block+4 > len(page) || offset(block+2) < 4 || block+offset(block+2) > len(page) {
			return nil
		}
		least = block + offset(block+2)
		unused = append(unused, page[block+4:least])
	}
	return unused
}
