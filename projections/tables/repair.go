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

	"github.com/pressly/goose/v3/database"
)

// ErrDamaged means that the database answers, but what it holds of the views is incomplete or cannot be read.
var ErrDamaged = errors.New("the stored views are damaged")

// diagnosis is what is wrong with the schema. The zero value is nothing.
type diagnosis struct {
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

// Migrate creates the tables, or brings them up to date. It recreates any that is missing or altered, and asks for
// the rebuild of a view that has lost rows or its checkpoint by that.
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
	return db.dialect.migrate(ctx)
}

func (db *DB) diagnose(ctx context.Context, q querier) (d diagnosis, err error) {
	plan := db.dialect.plan()
	present, err := plan.columns(ctx, q)
	if err != nil {
		return d, err
	}
	var version int64
	if len(present[versionTable]) > 0 {
		if version, err = queryNumber(ctx, q, `SELECT coalesce(max(version_id), 0) FROM `+plan.prefix+versionTable); err != nil {
			return d, err
		}
	}
	if version > planVersion {
		return d, nil // A later release has migrated it, and only that knows how it should look.
	}
	if version == 0 && !slices.ContainsFunc(plan.parts, func(p part) bool { return p.kind == kindTable && len(present[p.name]) > 0 }) {
		return diagnosis{blank: true}, nil
	}
	d.unrecorded = version == 0
	for _, p := range plan.parts {
		whole := p.fits(present[p.name])
		switch {
		case whole && p.name == "lease":
			var rows int64
			rows, err = queryNumber(ctx, q, `SELECT count(*) FROM `+plan.prefix+p.name)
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
	plan := db.dialect.plan()
	tx, err := db.writers.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	if _, err := tx.ExecContext(ctx, plan.lock); err != nil {
		return err
	}
	d, err := db.diagnose(ctx, tx) // Another node may have been quicker.
	if err != nil {
		return err
	}
	if d.unrecorded {
		if err := plan.recordVersion(ctx, tx); err != nil {
			return err
		}
	}
	lost, interrupted := d.unplaced, []View(nil)
	for _, p := range plan.parts {
		broken := slices.Contains(d.broken, p)
		// A SQL view goes with the table under it, or stays with one that was renamed.
		if !broken && !slices.ContainsFunc(d.broken, func(b part) bool { return b.name == p.over }) {
			continue
		}
		if _, err := tx.ExecContext(ctx, plan.script(p, broken)); err != nil {
			return fmt.Errorf("recreate %s: %w", p.name, err)
		}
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

func (p *plan) recordVersion(ctx context.Context, tx *sql.Tx) error {
	record, err := database.NewStore(p.dialect, p.prefix+versionTable)
	if err != nil {
		return err
	}
	if _, err := tx.ExecContext(ctx, `DROP TABLE IF EXISTS `+p.prefix+versionTable); err != nil {
		return err
	}
	err = record.CreateVersionTable(ctx, tx)
	for version := int64(0); err == nil && version <= planVersion; version++ {
		err = record.Insert(ctx, tx, database.InsertRequest{Version: version})
	}
	return err
}
