package sqlitefile

import (
	"database/sql"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"time"
)

// SecureDelete is the pragma that the writer of a scrubbed database needs. It zeroes rows and pages as they are freed.
const SecureDelete = "secure_delete(1)"

const (
	stepReads, stepWrites = 256, 64
	readerTimeout         = 50 * time.Millisecond
)

// Scrubber zeroes the bytes of a database that hold no row. SecureDelete leaves two kinds: the copies that stay behind
// when SQLite moves rows between pages, and what a writer without that pragma has freed.
//
// To erase rows, delete them, call NoteCommit or NoteFile, call Step until it is done, and then call EmptyWAL until
// that succeeds. Other writes may come between any two calls. The zero Scrubber owes nothing. It belongs to the
// database's one writer, and is not safe for concurrent use.
type Scrubber struct {
	// unswept is the page up to which all are owed. A sweep begins at the end of the file, because auto_vacuum moves
	// pages towards the start: a page that is still owed then never lands among those that are done.
	unswept uint32
	noted   map[uint32]struct{}
}

// NoteFile makes the scrubber owe every page. That is due after any commit that it was not told of and that may have
// moved rows, such as those of an earlier process, and after a Step that was not committed.
func (s *Scrubber) NoteFile() {
	*s = Scrubber{unswept: math.MaxUint32}
}

// NoteCommit makes the scrubber owe the pages of the commit that db has just made to the database at path.
func (s *Scrubber) NoteCommit(db *sql.DB, path string) {
	pages, err := lastCommit(db, path)
	if err != nil {
		s.NoteFile()
		return
	}
	if s.noted == nil {
		s.noted = map[uint32]struct{}{}
	}
	for _, page := range pages {
		if page > s.unswept {
			s.noted[page] = struct{}{}
		}
	}
}

// Step scrubs for a few milliseconds, in a write transaction. It calls stamp before its first change, if it makes any.
func (s *Scrubber) Step(tx Transaction, stamp func() error) (done bool, err error) {
	file, err := openPages(tx)
	if err != nil {
		return false, err
	}
	if len(s.noted) > 0 && file.moveOnCommit() {
		s.NoteFile() // The noted pages may have other numbers by now.
	}
	s.unswept = min(s.unswept, file.count)
	owed := s.nextPages()
	// What this process frees is zero already, so only a sweep looks for free pages.
	var free map[uint32]int
	if s.unswept > 0 {
		if free, err = file.freeAmong(owed[len(owed)-1], owed[0]); err != nil {
			return false, err
		}
	}
	for writes := 0; len(owed) > 0 && writes < stepWrites; owed = owed[1:] {
		clean, err := file.scrubbed(owed[0], free)
		if clean != nil && writes == 0 {
			err = stamp()
		}
		if clean != nil && err == nil {
			_, err = tx.Exec("UPDATE sqlite_dbpage SET data = ? WHERE pgno = ?", clean, owed[0])
			writes++
		}
		if err != nil {
			return false, fmt.Errorf("scrub page %d: %w", owed[0], err)
		}
		if delete(s.noted, owed[0]); s.unswept > 0 {
			s.unswept--
		}
	}
	return s.unswept == 0 && len(s.noted) == 0, nil
}

func (s *Scrubber) nextPages() (owed []uint32) {
	if s.unswept > 0 {
		for page := s.unswept; page > 0 && len(owed) < stepReads; page-- {
			owed = append(owed, page)
		}
		return owed
	}
	for page := range s.noted {
		if owed = append(owed, page); len(owed) == stepReads {
			break
		}
	}
	slices.Sort(owed)
	return owed
}

// EmptyWAL moves the WAL into the file and cuts it to nothing, unless a reader holds on to it for 50 ms. db must have
// one connection, with no transaction open.
func EmptyWAL(db *sql.DB) (emptied bool, err error) {
	if _, err := db.Exec(fmt.Sprintf("PRAGMA busy_timeout = %d", readerTimeout.Milliseconds())); err != nil {
		return false, err
	}
	var busy, frames, moved int64
	err = db.QueryRow("PRAGMA wal_checkpoint(TRUNCATE)").Scan(&busy, &frames, &moved)
	_, restoring := db.Exec(fmt.Sprintf("PRAGMA busy_timeout = %d", BusyTimeout.Milliseconds()))
	return err == nil && busy == 0, errors.Join(err, restoring)
}

// lastCommit lists the pages of the WAL's last commit, from its last frame back to the commit before.
func lastCommit(db *sql.DB, path string) (changed []uint32, err error) {
	var busy, frames, moved int64
	if err := db.QueryRow("PRAGMA wal_checkpoint(NOOP)").Scan(&busy, &frames, &moved); err != nil {
		return nil, err
	}
	if frames <= 0 {
		return nil, errors.New("another process has emptied the WAL")
	}
	wal, err := os.Open(WAL(path))
	if err != nil {
		return nil, err
	}
	defer wal.Close()
	var start [walHeaderBytes]byte
	if _, err := wal.ReadAt(start[:], 0); err != nil {
		return nil, err
	}
	frameBytes := frameHeaderBytes + int64(binary.BigEndian.Uint32(start[8:]))
	for frame := frames - 1; frame >= 0; frame-- {
		var head [frameHeaderBytes]byte
		if _, err := wal.ReadAt(head[:], walHeaderBytes+frame*frameBytes); err != nil {
			return nil, err
		}
		page, endsCommit := binary.BigEndian.Uint32(head[:]), binary.BigEndian.Uint32(head[4:]) != 0
		// SQLite may repeat a commit's last frame to fill a sector.
		if endsCommit && slices.ContainsFunc(changed, func(other uint32) bool { return other != page }) {
			break
		}
		changed = append(changed, page)
	}
	return changed, nil
}
