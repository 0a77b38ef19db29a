// Package formats holds a data folder of every released format, and tests that this release opens each whole,
// and likewise a Postgres database that each release fills. Never rewrite a folder under testdata.
package formats

import (
	"bytes"
	"database/sql"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"flashsale/events"
	"flashsale/events/codec"
	"flashsale/events/sqlite"
	"flashsale/gateway/client"
	pb "flashsale/proto/flashsale/v1"
	"flashsale/test/rig"
	"flashsale/test/rig/pgrig"
)

var record = flag.Bool("record", false, "write the folder of the current format version, which must not exist yet")

// answers is what the release that wrote a folder said of it.
type answers struct {
	Sales     []client.Sale
	Stock     []client.Stock
	Draws     []client.Draw
	Orders    []client.Reservation
	Purchases []purchase
	Events    []json.RawMessage
}

// addLaterFields fills in what the first release did not show, with the values that it implied.
func (a answers) addLaterFields() {
	for i, sale := range a.Sales {
		a.Sales[i].Limits, a.Sales[i].MaxHoldSeconds = []client.Limit{}, 3*sale.HoldSeconds
		a.Sales[i].LineHoldSeconds = sale.HoldSeconds
	}
	for i, order := range a.Orders {
		if order.Status == "refunded" {
			a.Orders[i].RefundedQuantity = order.Quantity
		}
	}
}

// addItemStates fills in the state of each item, which had no window of its own before format 3.
func (a answers) addItemStates() {
	for _, stock := range a.Stock {
		for i, item := range stock.Items {
			if stock.Items[i].State = stock.State; stock.State == "open" && item.Remaining == 0 {
				stock.Items[i].State = "sold_out"
			}
		}
	}
}

// addPayments fills in what the releases before format 3 knew of an order's charge, and did not show.
func (a answers) addPayments(t *testing.T) {
	paidAt := map[string]time.Time{}
	for _, line := range a.Events {
		e, err := codec.ParseLine(line)
		require.NoError(t, err)
		switch sale := e.Payload.(type) {
		case *pb.ReservationConfirmed:
			paidAt[sale.GetReservationId()] = e.Time.UTC()
		case *pb.ReservationRetaken:
			paidAt[sale.GetReservationId()] = e.Time.UTC()
		}
	}
	for i, order := range a.Orders {
		if wasPaid(order) {
			a.Orders[i].PaymentReference, a.Orders[i].AmountRefunded, a.Orders[i].PaidAt = order.Reference, new(int64), paidAt[order.ID]
		}
	}
}

type purchase struct {
	client.Purchase
	Sale, ReservationID string
}

func observe(t *testing.T, api *client.Client) (a answers) {
	var err error
	a.Sales, err = api.AllSales(t.Context())
	require.NoError(t, err)
	for _, sale := range a.Sales {
		stock, err := api.Stock(t.Context(), sale.ID)
		require.NoError(t, err)
		a.Stock = append(a.Stock, stock)
		if sale.DrawOpensAt != nil {
			draw, err := api.Draw(t.Context(), sale.ID)
			require.NoError(t, err)
			a.Draws = append(a.Draws, draw)
		}
		report, err := api.Audit(t.Context(), sale.ID)
		require.NoError(t, err)
		require.True(t, report.OK, report.Findings)
	}
	a.Orders, err = api.AllOrders(t.Context(), client.OrderQuery{})
	require.NoError(t, err)
	require.NoError(t, api.EventLines(t.Context(), client.EventQuery{}, func(line []byte) error {
		a.Events = append(a.Events, bytes.Clone(bytes.TrimSpace(line)))
		return nil
	}))
	return a
}

func copyOf(t *testing.T, version int) (folder string) {
	folder = t.TempDir()
	require.NoError(t, os.CopyFS(folder, os.DirFS(fixture(version))))
	return folder
}

func fixture(version int) string {
	return filepath.Join("testdata", fmt.Sprint("v", version))
}

// stored is what a release has left behind.
type stored struct {
	version int
	// log is a folder or a URL, and flags serve it.
	log   string
	flags []string
	want  answers
}

func releaseOf(version int) rig.Release {
	return rig.Releases[fmt.Sprint("format ", version)]
}

func storedInFolder(t *testing.T, version int) stored {
	folder := copyOf(t, version)
	s := stored{version: version, log: folder, flags: []string{"--data", folder}}
	text, err := os.ReadFile(filepath.Join(folder, "answers.json"))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &s.want))
	return s
}

func storedInPostgres(t *testing.T, version int) stored {
	url := pgrig.Database(t)
	s := stored{version: version, log: url, flags: []string{"--events", url, "--views", url}}
	node := releaseOf(version).Serve(t, s.flags...)
	s.want = play(t, connect(t, node), version)
	stop(t, node)
	return s
}

func connect(t *testing.T, node *rig.Node) *client.Client {
	api := client.New(node.URL, "")
	t.Cleanup(api.Close)
	return api
}

func stop(t *testing.T, node *rig.Node) {
	t.Helper()
	node.Signal(syscall.SIGTERM)
	require.Zero(t, node.Wait())
}

func copyLog(t *testing.T, command func(testing.TB, ...string) *exec.Cmd, from, to string) {
	t.Helper()
	output, err := command(t, "copy", "--from", from, "--to", to).CombinedOutput()
	require.NoError(t, err, "%s", output)
}

func TestEveryReleasedFormatOpensWhole(t *testing.T) {
	for version := 1; version <= len(rig.Releases); version++ {
		for name, store := range map[string]func(*testing.T, int) stored{"a folder": storedInFolder, "Postgres": storedInPostgres} {
			t.Run(fmt.Sprint("format ", version, " in ", name), func(t *testing.T) {
				t.Parallel()
				s := store(t, version)
				s.requireReadingChangesNothing(t)

				node := rig.Serve(t, s.flags...)
				api := connect(t, node)
				s.requireWhole(t, api)
				require.Equal(t, 1, strings.Count(node.Output(), "rebuilding unasked"), "the stored views must open too")
				require.Contains(t, node.Output(), "the rows of an earlier release lack their payments")
				s.requireSells(t, api)
				stop(t, node)
				for _, release := range rig.Releases {
					requireStops(t, release.Command, "upgrade flashsale", s.flags...)
				}
			})
		}
	}
}

// requireReadingChangesNothing copies the log before any node has migrated it.
func (s stored) requireReadingChangesNothing(t *testing.T) {
	backup := t.TempDir()
	copyLog(t, rig.Command, s.log, backup)
	require.Equal(t, s.version, formatOf(t, backup).Version)
	require.Len(t, read(t, backup).After(events.Position{}), len(s.want.Events))

	// The release would refuse a log that had been raised or migrated.
	copyLog(t, releaseOf(s.version).Command, s.log, t.TempDir())
}

func (s stored) requireWhole(t *testing.T, api *client.Client) {
	if s.version == 1 {
		s.want.addLaterFields()
	}
	if s.version <= 2 {
		s.want.addPayments(t)
		s.want.addItemStates()
		awaitEarlierPayments(t, api)
	}
	got := observe(t, api)
	require.Equal(t, s.want.Sales, got.Sales)
	require.Equal(t, s.want.Stock, got.Stock)
	require.Equal(t, s.want.Draws, got.Draws)
	require.Equal(t, s.want.Orders, got.Orders)
	require.Len(t, got.Events, len(s.want.Events)+1)
	for i, line := range s.want.Events {
		requireContains(t, line, got.Events[i])
	}
	requireContains(t, fmt.Appendf(nil, `{"type": "LogFormatRaised", "data": {"version": %d}}`, events.FormatVersion), got.Events[len(s.want.Events)])
	requireNewestFormat(t, api)
}

func (s stored) requireSells(t *testing.T, api *client.Client) {
	for _, p := range s.want.Purchases {
		again, replayed, err := api.Reserve(t.Context(), p.Sale, p.Purchase)
		require.NoError(t, err)
		require.True(t, replayed)
		require.Equal(t, p.ReservationID, again.ID)
		own, err := api.AllOrders(t.Context(), client.OrderQuery{SaleID: p.Sale, UserID: p.UserID})
		require.NoError(t, err)
		again.Ahead = nil // An order has no rank on the waiting list.
		require.Contains(t, own, again)
	}
	open := s.want.Stock[slices.IndexFunc(s.want.Stock, func(s client.Stock) bool { return s.SaleID == "open" })]
	_, _, err := api.Reserve(t.Context(), "open", client.Purchase{UserID: "newcomer", Quantity: open.Remaining})
	require.NoError(t, err)
	_, _, err = api.Reserve(t.Context(), "open", client.Purchase{UserID: "latecomer"})
	require.Equal(t, "sold_out", client.Code(err))

	_, _, err = api.CreateSale(t.Context(), "new", client.Terms{Items: []client.Item{{ID: "9", Stock: 1}}, WaitingList: true})
	require.NoError(t, err)
	_, _, err = api.Reserve(t.Context(), "new", client.Purchase{UserID: "newcomer", Item: "9", Confirm: true})
	require.NoError(t, err)
	requireKnowsPayments(t, api, slices.DeleteFunc(slices.Clone(s.want.Orders), func(r client.Reservation) bool { return !wasPaid(r) }))
	observe(t, api) // It audits every sale.
}

// requireContains lets a later release add members to an object, and change nothing but the zeros that end a time.
func requireContains(t *testing.T, old, current json.RawMessage) {
	t.Helper()
	if at := new(time.Time); old[0] == '"' && at.UnmarshalJSON(old) == nil {
		require.Equal(t, `"`+events.FormatTime(*at)+`"`, string(current))
		require.Zero(t, at.Nanosecond()%int(time.Microsecond))
		return
	}
	if old[0] != '{' {
		require.JSONEq(t, string(old), string(current))
		return
	}
	var oldMembers, members map[string]json.RawMessage
	require.NoError(t, json.Unmarshal(old, &oldMembers))
	require.NoError(t, json.Unmarshal(current, &members))
	for name, value := range oldMembers {
		require.Contains(t, members, name)
		requireContains(t, value, members[name])
	}
}

func requireStops(t *testing.T, command func(testing.TB, ...string) *exec.Cmd, message string, flags ...string) {
	node := rig.Start(t, command(t, append([]string{"serve", "--listen", "127.0.0.1:0"}, flags...)...))
	rig.Await(t, "the node to stop", func() error {
		if !node.Exited() {
			return fmt.Errorf("it has printed %q", node.Output())
		}
		return nil
	})
	require.Equal(t, 1, node.Wait())
	require.Contains(t, node.Output(), message)
}

// appendRaw writes what this release never would, as a row after the last.
func appendRaw(t *testing.T, folder string, stream events.Stream, eventType string, payload proto.Message) {
	data, err := proto.Marshal(payload)
	require.NoError(t, err)
	id := bytes.Repeat([]byte{7}, 16)
	row, err := proto.Marshal(&pb.StoredAppend{Events: []*pb.StoredEvent{{Id: id, TimeUs: 1, Type: eventType, Data: data}}})
	require.NoError(t, err)

	store, err := sqlite.Open(t.Context(), folder) // This brings the schema up to date.
	require.NoError(t, err)
	require.NoError(t, store.Close())
	db, err := sql.Open("sqlite", filepath.Join(folder, "events.db"))
	require.NoError(t, err)
	defer db.Close()
	_, err = db.ExecContext(t.Context(), `INSERT INTO appends (number, last_id, stream, revision, data)
		SELECT max(number) + 1, ?1, ?2, (SELECT coalesce(max(revision), -1) + 1 FROM appends WHERE stream = ?2), ?3 FROM appends`,
		id, stream.String(), row)
	require.NoError(t, err)
}

func TestAHigherFormatVersionStopsTheNode(t *testing.T) {
	folder := copyOf(t, len(rig.Releases))
	appendRaw(t, folder, events.FormatStream(), "LogFormatRaised", &pb.LogFormatRaised{Version: events.FormatVersion + 1})
	requireStops(t, rig.Command, fmt.Sprint("its format version is ", events.FormatVersion+1), "--data", folder)
}

func TestAnUnknownEventTypeStopsTheNode(t *testing.T) {
	folder := copyOf(t, len(rig.Releases))
	appendRaw(t, folder, events.SegmentStream("open", 0), "NotInventedYet", new(pb.Signal))
	requireStops(t, rig.Command, `unknown event type "NotInventedYet"`, "--data", folder)
}
