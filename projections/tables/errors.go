package tables

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	driver "modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"
)

func isDuplicateKey(err error) bool {
	const uniqueViolation = "23505"
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		return failure.Code == uniqueViolation
	}
	failure, ok := errors.AsType[*driver.Error](err)
	return ok && failure.Code() == codes.SQLITE_CONSTRAINT_PRIMARYKEY
}

// classify tells damage from an outage, by wrapping the first in ErrDamaged.
func (db *DB) classify(err error) error {
	const undefinedSchema, undefinedTable, undefinedColumn, corruptData, corruptIndex = "3F000", "42P01", "42703", "XX001", "XX002"
	damaged := false
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		damaged = slices.Contains([]string{undefinedSchema, undefinedTable, undefinedColumn, corruptData, corruptIndex}, failure.Code)
	} else if failure, ok := errors.AsType[*driver.Error](err); ok {
		if damaged = failure.Code()&0xff == codes.SQLITE_CORRUPT; damaged {
			db.corrupt.Store(true)
		}
		damaged = damaged || strings.Contains(failure.Error(), "no such table") || strings.Contains(failure.Error(), "no such column")
	}
	if damaged && !errors.Is(err, ErrDamaged) {
		return fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return err
}
