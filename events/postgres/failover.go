package postgres

import (
	"context"
	"strconv"

	"github.com/jackc/pgx/v5/pgconn"

	"flashsale/events"
)

const (
	selectEpoch = `SELECT system, timeline FROM flashsale_log.epoch()`
	epochKey    = "flashsale epoch"
)

// epochColumns is an epoch as SQL has it, where no integer is unsigned.
type epochColumns struct{ system, timeline int64 }

func (c epochColumns) epoch() events.Epoch {
	if c.system == 0 {
		return events.Epoch{}
	}
	return events.Epoch{System: uint64(c.system), Timeline: c.timeline}
}

// passOverEndedEpochs makes a new connection try the next host if this one has a history that has been replaced.
// A pooler can change the server behind a connection, so appends and heads ask again.
func passOverEndedEpochs(config *pgconn.Config, epochs *events.Epochs) {
	validate := config.ValidateConnect
	config.ValidateConnect = func(ctx context.Context, connection *pgconn.PgConn) error {
		if err := validate(ctx, connection); err != nil {
			return err
		}
		results, err := connection.Exec(ctx, selectEpoch).ReadAll()
		if hasCode(err, noSuchSchema, noSuchFunction) {
			return nil // The log is yet to be migrated.
		} else if err != nil {
			return err
		}
		var found epochColumns
		if found.system, err = strconv.ParseInt(string(results[0].Rows[0][0]), 10, 64); err != nil {
			return err
		}
		if found.timeline, err = strconv.ParseInt(string(results[0].Rows[0][1]), 10, 64); err != nil {
			return err
		}
		connection.CustomData()[epochKey] = found.epoch()
		return epochs.Meet(found.epoch())
	}
}

// inEndedEpoch reports whether a connection may lead to a history that has been replaced. It asks the server nothing.
func inEndedEpoch(connection *pgconn.PgConn, epochs *events.Epochs) bool {
	state := epochs.State()
	born, known := connection.CustomData()[epochKey].(events.Epoch)
	if !known {
		return state.Ended.Has(state.Current)
	}
	return state.Ended.Has(born)
}
