package tables

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

// ErrDamaged means that the database answers, but what it holds of the views is incomplete or cannot be read.
var ErrDamaged = errors.New("the stored views are damaged")

// diagnosis is what is wrong with the schema, for its version. The zero value is nothing.
type diagnosis struct {
	version int64
	// blank means that there is nothing to repair, and the migrations have yet to run.
	blank bool
	// unrecorded means that the migrations have run, but their record is lost.
	unrecorded bool
	broken     []part
	// unplaced are the views without a live checkpoint.
	unplaced []View
}

func (d diagnosis) faults() (faults []string) {
	if d.unrecorded {
		faults = append(faults, "the record of migrations")
	}
	for _, p := range d.broken {
		faults = append(faults, "the "+strings.ToLower(p.kind)+" "+p.name)
	}
	for _, view := range d.unplaced {
		faults = append(faults, "the checkpoint of "+string(view))
	}
	return faults
}

// Inspect fails with ErrDamaged if Migrate has something to recreate. It reads none of the views' rows.
func (db *DB) Inspect(ctx context.Context) error {
	if db.corrupt.Load() {
		return fmt.Errorf("%w: the file is corrupt", ErrDamaged)
	}
	d, err := db.diagnose(ctx, db.readers)
	switch faults := d.faults(); {
	case err != nil:
		return db.classify(err)
	case d.blank:
		return fmt.Errorf("%w: all tables are gone", ErrDamaged)
	case len(faults) > 0:
		return fmt.Errorf("%w: missing or altered: %s", ErrDamaged, strings.Join(faults, ", "))
	default:
		return nil
	}
}

// Migrate creates the first version of the tables, and leaves later ones to Upgrade. It recreates any table that is
// missing or altered, and asks for the rebuild of a view that has lost rows or its checkpoint by that.
func (db *DB) Migrate(ctx context.Context) error {
	if db.corrupt.Load() {
		if _, err := db.writers.ExecContext(ctx, wipeSQLite); err != nil {
			return fmt.Errorf("empty the corrupt file: %w", err)
		}
		db.corrupt.Store(false)
	}
	d, err := db.diagnose(ctx, db.writers)
	if err == nil && len(d.faults()) > 0 {
		err = db.repair(ctx)
	}
	if err != nil {
		return err
	}
	return db.dialect.migrate(ctx, firstVersion)
}

func (db *DB) diagnose(ctx context.Context, q querier) (d diagnosis, err error) {
	m := db.migrations
	present, err := m.columns(ctx, q)
	if err == nil && len(present[versionTable]) > 0 {
		if d.version, err = m.recorded(ctx, q); err == nil {
			db.version.Store(d.version)
		}
	}
	if err == nil && d.version > firstVersion {
		present, err = m.columns(ctx, q) // The upgrade may have come just now.
	}
	if err != nil || d.version > m.layout.newest() {
		return d, err // Only the later release that has migrated it knows how it should look.
	}
	if d.version == 0 {
		exists := func(p part) bool { return p.kind == kindTable && len(present[p.name]) > 0 }
		if !slices.ContainsFunc(m.layout.at(m.layout.newest()), exists) {
			return diagnosis{blank: true}, nil
		}
		d.unrecorded, d.version = true, m.layout.recognize(present)
	}
	for _, p := range m.layout.at(d.version) {
		whole := p.fits(present[p.name])
		switch {
		case whole && p.name == "lease":
			var rows int64
			rows, err = queryNumber(ctx, q, `SELECT count(*) FROM `+m.prefix+p.name)
			whole = rows == 1
		case whole && p.name == "checkpoints":
			if d.unplaced, err = db.unplaced(ctx, q); errors.Is(err, ErrDamaged) {
				whole, err = false, nil
			}
		}
		if err != nil {
			return d, err
		}
		if !whole {
			d.broken = append(d.broken, p)
		}
	}
	return d, nil
}

func (db *DB) unplaced(ctx context.Context, q querier) ([]View, error) {
	all, err := db.checkpoints(ctx, q)
	if err != nil {
		return nil, err
	}
	return all.unplaced(), nil
}

// repair touches no more than it must, so that grants, and users' own views, stay wherever they still can.
func (db *DB) repair(ctx context.Context) error {
	tx, err := db.writers.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	if _, err := tx.ExecContext(ctx, db.migrations.lock); err != nil {
		return err
	}
	d, err := db.diagnose(ctx, tx) // Another node may have been quicker.
	if err != nil {
		return err
	}
	if d.unrecorded {
		if err := db.migrations.record(ctx, tx, d.version); err != nil {
			return err
		}
	}
	if len(d.broken) > 0 {
		if err := db.dialect.recreate(ctx, tx, d); err != nil {
			return err
		}
	}
	lost, interrupted := d.unplaced, []View(nil)
	for _, p := range d.broken {
		switch {
		case p.name == "checkpoints":
			lost = []View{Orders, Stock}
		case p.copy == Live:
			lost = append(lost, p.view)
		case p.copy == Next:
			interrupted = append(interrupted, p.view)
		}
	}
	notice := "a rebuild was started, because of what was missing or altered: " + strings.Join(d.faults(), ", ")
	if err := db.startOver(ctx, tx, lost, interrupted, notice); err != nil {
		return err
	}
	return tx.Commit()
}

// startOver takes lost views out of service until they are rebuilt, and sends interrupted rebuilds back to the start.
func (db *DB) startOver(ctx context.Context, tx *sql.Tx, lost, interrupted []View, notice string) error {
	for _, view := range interrupted {
		_, err := tx.ExecContext(ctx, `UPDATE `+db.names.checkpoints+` SET position = '', events = 0, generation = $1
			WHERE name = $2 AND copy = $3`, rand.Int64(), view, Next)
		if err != nil {
			return err
		}
	}
	for _, view := range lost {
		if _, err := tx.ExecContext(ctx, `DELETE FROM `+db.names.checkpoints+` WHERE name = $1`, view); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, `INSERT INTO `+db.names.checkpoints+` (name, copy, generation, started_at_us, notice, disowned)
			VALUES ($1, 'live', $2, $4, $5, true), ($1, 'next', $3, $4, $5, false)`,
			view, rand.Int64(), rand.Int64(), time.Now().UnixMicro(), notice)
		if err != nil {
			return err
		}
	}
	return nil
}
