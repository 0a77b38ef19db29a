package tables

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"flashsale/events"
	"flashsale/internal/domain"
	"flashsale/projections/stock"
	pb "flashsale/proto/flashsale/v1"
)

// catalogue folds a sale of 600 items, and so of three pages, into a database.
type catalogue struct {
	*testing.T
	db    *DB
	tally *stock.Tally
	terms *pb.Terms
	// last is the stock of the latest commit.
	last *pb.Stock
}

func newCatalogue(t *testing.T, db *DB) *catalogue {
	swapBoth(t, db)
	c := &catalogue{T: t, db: db, tally: stock.NewTally(nil)}
	c.terms = &pb.Terms{Version: 1, Segments: 1, Stock: 3000, Limits: []*pb.Limit{{Items: []string{"item-0", "item-599"}, PerUser: 2}}}
	var items []*pb.Item
	for n := range 600 {
		items = append(items, &pb.Item{Id: fmt.Sprint("item-", n), Stock: 5})
	}
	first := domain.WithList(c.terms, items[:256], c.terms.GetLimits())
	first.MoreItems = 344
	c.commit(&pb.SaleCreated{Terms: first})
	c.commit(&pb.ItemsListed{Items: items[256:300], MoreItems: 300})
	c.commit(&pb.ItemsListed{Items: items[300:]})
	return c
}

func (c *catalogue) commit(payloads ...events.Payload) {
	c.Helper()
	for _, payload := range payloads {
		e := events.Recorded{Event: events.Event{Payload: payload}, Stream: events.SaleStream("a")}
		if domain.EventTypeOf(payload).Writer == domain.OfSegment {
			e.Stream = events.SegmentStream("a", 0)
		}
		require.NoError(c, c.tally.Apply(&e))
	}
	at, _ := checkpointsOf(c.T, c.db).Of(Stock, Live)
	rows := c.tally.Cut()
	require.NoError(c, c.db.CommitStock(c.Context(), Advance{From: at, Through: events.Position{Major: at.Position.Major + 1}}, rows))
	c.last = rows[0].Stock
}

func (c *catalogue) nextTerms() *pb.Terms {
	c.terms = domain.WithList(c.terms, nil, nil)
	c.terms.Version++
	return c.terms
}

func (c *catalogue) requireStored() {
	c.Helper()
	_, stored, err := c.db.FindStock(c.Context(), "a")
	require.NoError(c, err)
	require.True(c, proto.Equal(c.last, stored))
}

func holdOf(item string) *pb.StockReserved {
	return &pb.StockReserved{Quantity: 1, Lines: []*pb.Line{{Item: item, Quantity: 1}}}
}

func TestALargeSaleIsStoredInPages(t *testing.T) {
	onBoth(t, func(t *testing.T, db *DB) {
		c := newCatalogue(t, db)
		c.requireStored()
		c.commit(holdOf("item-0"), holdOf("item-256"), holdOf("item-599"))
		c.requireStored()
		c.commit(&pb.ItemsChanged{Items: []*pb.Item{{Id: "item-300", Stock: 5, Name: "Renamed"}, {Id: "new"}}})
		c.commit(&pb.SaleTermsChanged{Terms: c.nextTerms(), ChangedItems: 2, NewLimits: true})
		c.requireStored()
		if db.migrations == postgresMigrations {
			require.EqualValues(t, 601, count(t, db.readers, `SELECT count(DISTINCT place) FROM flashsale_views.stock_items`))
			require.EqualValues(t, 600, count(t, db.readers, `SELECT place FROM flashsale_views.stock_items WHERE item = 'item-599' AND held = 1`))
		}
		c.commit(&pb.SalePurged{Segments: 1})
		require.Zero(t, count(t, db.readers, `SELECT count(*) FROM `+db.table(Live, "stock_pages")))
	})
}

func TestAPurchaseAndAPauseWriteNoOtherPage(t *testing.T) {
	onBoth(t, func(t *testing.T, db *DB) {
		c, pages := newCatalogue(t, db), db.table(Live, "stock_pages")
		exec(t, db.writers, `DELETE FROM `+pages)
		paused := c.nextTerms()
		paused.Paused = true
		c.commit(holdOf("item-599"), &pb.SaleTermsChanged{Terms: paused})
		require.EqualValues(t, 1, count(t, db.readers, `SELECT count(*) FROM `+pages))
		_, _, err := db.FindStock(t.Context(), "a")
		require.ErrorIs(t, err, ErrDamaged)
		require.ErrorContains(t, err, "1 of its 3 pages")
	})
}
