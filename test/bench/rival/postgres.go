package rival

import (
	"context"
	"errors"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"
)

// Guard is how a Postgres design keeps two buyers from one unit.
type Guard int

// The guards.
const (
	// NoLock reads, checks and writes. It oversells.
	NoLock Guard = iota
	// RowLock reads with SELECT ... FOR UPDATE.
	RowLock
	// VersionColumn writes only if the row is unchanged, and otherwise tries again.
	VersionColumn
	// OneStatement checks and writes in one conditional statement.
	OneStatement
)

// connections is small because all of them queue for one row, and more only add contention.
const connections = 8

type postgres struct {
	pool  *pgxpool.Pool
	guard Guard
}

// Postgres keeps the stock in one row of an empty database, and the orders in a table.
func Postgres(t testing.TB, url string, stock int64, guard Guard) Design {
	config, err := pgxpool.ParseConfig(url)
	require.NoError(t, err)
	config.MaxConns = connections
	pool, err := pgxpool.NewWithConfig(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(pool.Close)
	_, err = pool.Exec(t.Context(), `
		CREATE TABLE product (id int PRIMARY KEY, stock bigint NOT NULL, version bigint NOT NULL DEFAULT 0);
		CREATE TABLE orders (user_id text PRIMARY KEY, key text NOT NULL, created_at timestamptz NOT NULL DEFAULT now())`)
	require.NoError(t, err)
	_, err = pool.Exec(t.Context(), `INSERT INTO product VALUES (1, $1)`, stock)
	require.NoError(t, err)
	return postgres{pool, guard}
}

func (db postgres) Orders(ctx context.Context) (orders int64, err error) {
	err = db.pool.QueryRow(ctx, `SELECT count(*) FROM orders`).Scan(&orders)
	return orders, err
}

func (db postgres) Sell(ctx context.Context, _ string, purchases []Purchase) ([]Verdict, error) {
	return oneByOne(ctx, purchases, func(ctx context.Context, p Purchase) (Verdict, error) {
		conn, err := db.pool.Acquire(ctx)
		if err != nil {
			return 0, err
		}
		defer conn.Release()
		sold, err := db.sell(ctx, conn, p)
		const uniqueViolation = "23505"
		if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Code == uniqueViolation {
			return Refused, nil
		}
		if !sold {
			return Refused, err
		}
		return Sold, err
	})
}

type querier interface {
	Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error)
}

// order changes the product and records the order in one statement. The change has $3 and on.
func order(ctx context.Context, db querier, p Purchase, change string, values ...any) (bool, error) {
	tag, err := db.Exec(ctx, `WITH taken AS (UPDATE product SET `+change+` RETURNING 1)
		INSERT INTO orders (user_id, key) SELECT $1, $2 FROM taken`, append([]any{p.User, p.Key}, values...)...)
	return tag.RowsAffected() == 1, err
}

func (db postgres) sell(ctx context.Context, conn *pgxpool.Conn, p Purchase) (sold bool, err error) {
	var stock, version int64
	switch db.guard {
	case NoLock:
		if err := conn.QueryRow(ctx, `SELECT stock FROM product WHERE id = 1`).Scan(&stock); err != nil || stock == 0 {
			return false, err
		}
		return order(ctx, conn, p, `stock = $3 WHERE id = 1`, stock-1)
	case RowLock:
		err = pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
			if err := tx.QueryRow(ctx, `SELECT stock FROM product WHERE id = 1 FOR UPDATE`).Scan(&stock); err != nil || stock == 0 {
				return err
			}
			sold, err = order(ctx, tx, p, `stock = $3 WHERE id = 1`, stock-1)
			return err
		})
	case VersionColumn:
		for !sold && err == nil {
			if err := conn.QueryRow(ctx, `SELECT stock, version FROM product WHERE id = 1`).Scan(&stock, &version); err != nil || stock == 0 {
				return false, err
			}
			sold, err = order(ctx, conn, p, `stock = $3, version = version + 1 WHERE id = 1 AND version = $4`, stock-1, version)
		}
	case OneStatement:
		return order(ctx, conn, p, `stock = stock - 1 WHERE id = 1 AND stock > 0`)
	}
	return sold, err
}
