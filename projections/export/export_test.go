package export

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/known/timestamppb"

	"flashsale/events"
	"flashsale/events/codec"
	"flashsale/events/storetest"
	pb "flashsale/proto/flashsale/v1"
)

var noon = time.Date(2030, 11, 11, 12, 0, 0, 1000, time.UTC)

func feedLine(stream events.Stream, payload events.Payload) []byte {
	e := events.New(payload, noon)
	return codec.AppendLine(nil, events.Recorded{Event: e, Stream: stream, Position: events.Position{Major: 1, Event: e.ID}})
}

func purchaseBy(user string) []byte {
	return feedLine(events.SegmentStream("s", 3), &pb.StockReserved{
		ReservationId: "r", UserId: user, Quantity: 2, Source: pb.Source_http, ExpiresAt: timestamppb.New(noon.Add(time.Minute)),
	})
}

func exported(t *testing.T, format Format, lines ...[]byte) *bytes.Reader {
	t.Helper()
	var out bytes.Buffer
	w, err := NewWriter(format, &out)
	require.NoError(t, err)
	for _, line := range lines {
		require.NoError(t, w.Write(line))
	}
	require.NoError(t, w.Finish())
	return bytes.NewReader(out.Bytes())
}

func csvRows(t *testing.T, lines ...[]byte) [][]string {
	t.Helper()
	rows, err := csv.NewReader(exported(t, CSV, lines...)).ReadAll()
	require.NoError(t, err)
	return rows[1:]
}

// everyEvent has one of each message that the log's codec knows.
func everyEvent(t *testing.T) (payloads []events.Payload) {
	t.Helper()
	protoregistry.GlobalTypes.RangeMessages(func(message protoreflect.MessageType) bool {
		if e, err := codec.DecodeData(string(message.Descriptor().Name()), []byte(`{"terms":{}}`)); err == nil {
			payloads = append(payloads, e.Payload)
		}
		return true
	})
	require.NotEmpty(t, payloads)
	return payloads
}

func TestEveryFieldOfEveryEventHasAColumn(t *testing.T) {
	payloads := everyEvent(t)
	for _, sample := range storetest.Samples() { // Empty lists, and fields added later, are left out of the JSON.
		payloads = append(payloads, sample.Payload)
	}
	for _, payload := range payloads {
		var row Row
		require.NoError(t, row.Parse(feedLine(events.SaleStream("s"), payload)))
		assert.Empty(t, row.Text(Extra), row.Text(Type))
		assert.True(t, row.Has(TotalChange), "%s has no effect on the totals defined", row.Text(Type))
	}
}

func TestTheManualDescribesEveryEventAndColumn(t *testing.T) {
	analysts, err := os.ReadFile("../../docs/events.md")
	require.NoError(t, err)
	for _, payload := range everyEvent(t) {
		name := events.Event{Payload: payload}.Type()
		assert.True(t, bytes.Contains(analysts, []byte("`"+name+"`")), name)
	}

	var names, listed []string
	for _, column := range columns {
		names = append(names, column.name)
		if column.origin == derived {
			assert.True(t, bytes.Contains(analysts, []byte("`"+column.name+"`")), "docs/events.md must explain the computed column %s", column.name)
		}
	}
	maintainers, err := os.ReadFile("../../docs/maintainers/events.md")
	require.NoError(t, err)
	table := regexp.MustCompile(`(?m)^\| Columns \| Type \|\n(\|.*\n)+`).Find(maintainers)
	for _, name := range regexp.MustCompile("`(\\w+)`").FindAllSubmatch(table, -1) {
		listed = append(listed, string(name[1]))
	}
	assert.Equal(t, names, listed, "the list of all columns, in order")
}

func TestWhatALaterReleaseAddsIsKept(t *testing.T) {
	line := `{"position":"p","type":"BuyerQueued","time":"2030-11-11T12:00:00Z","data":{"user_id":"a","place":7,"a\"b":[1]}}`
	row := csvRows(t, []byte(line), purchaseBy("b"))

	assert.Equal(t, "a", row[0][UserID])
	assert.JSONEq(t, `{"place":7,"a\"b":[1]}`, row[0][Extra])
	assert.Empty(t, row[0][SoldChange], "an unknown effect is not zero")
	assert.Empty(t, row[1][Extra])
}

func TestALineThatIsNoEventIsAnError(t *testing.T) {
	for _, format := range []Format{JSONLines, CSV, Parquet} {
		w, err := NewWriter(format, io.Discard)
		require.NoError(t, err)
		assert.ErrorContains(t, w.Write([]byte("<html>\n")), "read an event", format)
	}
}

func TestBuyersTextStaysTextInASpreadsheet(t *testing.T) {
	for _, user := range []string{"=1+1", "+1", "-1", "@SUM(A1)", " =1", "\u200b=1", "＝1", "'quoted"} {
		assert.Equal(t, "'"+user, csvRows(t, purchaseBy(user))[0][UserID])
	}
	for _, user := range []string{"42", "a=b", `say "hi", =1`, "李雷", "a; b;"} {
		assert.Equal(t, user, csvRows(t, purchaseBy(user))[0][UserID])
	}
	for user, want := range map[string]string{
		"x;=1+1": "x;'=1+1", `x; "=1"`: `x;' "=1"`, "x\t@a\n-1": "x\t'@a\n'-1", "=1;;+2": "'=1;;'+2", "x;'y": "x;''y", `"=1"`: `'"=1"`,
		"\t=1": "'\t'=1",
	} {
		assert.Equal(t, want, csvRows(t, purchaseBy(user))[0][UserID], "some spreadsheets split on semicolons or tabs")
	}
	withdrawal := csvRows(t, feedLine(events.SaleStream("-A1"), &pb.StockAdjusted{Delta: -5}))[0]
	assert.Equal(t, "'-A1", withdrawal[SaleID])
	assert.Equal(t, "-5", withdrawal[Delta], "numbers stay numbers")
}

func TestParquetColumnsAreTyped(t *testing.T) {
	type record struct {
		Type       string    `parquet:"type,optional"`
		Time       time.Time `parquet:"time,optional,timestamp(microsecond)"`
		Segment    *int64    `parquet:"segment"`
		UserID     *string   `parquet:"user_id"`
		Confirmed  *bool     `parquet:"confirmed"`
		HeldChange *int64    `parquet:"held_change"`
		Metadata   *string   `parquet:"metadata"`
	}
	created := feedLine(events.SaleStream("s"), &pb.SaleCreated{Terms: &pb.Terms{Stock: 9, Metadata: map[string]string{"sku": "x"}}})
	file := exported(t, Parquet, created, purchaseBy("=first"), purchaseBy("second"))
	records, err := parquet.Read[record](file, file.Size())

	require.NoError(t, err)
	assert.Equal(t, []record{
		{Type: "SaleCreated", Time: noon, HeldChange: new(int64(0)), Metadata: new(`{"sku":"x"}`)},
		{Type: "StockReserved", Time: noon, Segment: new(int64(3)), UserID: new("=first"), Confirmed: new(false), HeldChange: new(int64(2))},
		{Type: "StockReserved", Time: noon, Segment: new(int64(3)), UserID: new("second"), Confirmed: new(false), HeldChange: new(int64(2))},
	}, records)
}

func TestAnEmptyExportStillHasItsColumns(t *testing.T) {
	header, err := io.ReadAll(exported(t, CSV))
	require.NoError(t, err)
	empty := exported(t, Parquet)
	file, err := parquet.OpenFile(empty, empty.Size())
	require.NoError(t, err)

	var names []string
	for _, field := range file.Schema().Fields() {
		names = append(names, field.Name())
	}
	assert.Len(t, names, int(columnCount))
	assert.Equal(t, strings.Join(names, ",")+"\n", string(header))
}

func TestParquetPassesOnEachRowGroupAsItFills(t *testing.T) {
	const group, groups = 2000, 10
	var out bytes.Buffer
	w := newParquetWriter(&out, group)
	for i := range groups * group {
		require.NoError(t, w.Write(purchaseBy(fmt.Sprint("buyer", i))))
	}
	unfinished := out.Len()
	_, err := parquet.OpenFile(bytes.NewReader(out.Bytes()), int64(unfinished))
	require.Error(t, err, "half an export must not be readable")

	require.NoError(t, w.Finish())
	file, err := parquet.OpenFile(bytes.NewReader(out.Bytes()), int64(out.Len()))
	require.NoError(t, err)
	require.Len(t, file.RowGroups(), groups)
	assert.Greater(t, int64(unfinished), file.Metadata().RowGroups[groups-2].FileOffset, "all but the last groups had been passed on")
}

func TestCSVForExcelDeclaresUTF8AndKeepsDigits(t *testing.T) {
	for user, want := range map[string]string{
		"Zoë": "Zoë", "42": "42", "0": "0", "=1+1": "'=1+1", "007": "'007", "1234567890123456": "'1234567890123456", "12e34": "'12e34",
	} {
		text, err := io.ReadAll(exported(t, ExcelCSV, purchaseBy(user), purchaseBy(user)))
		require.NoError(t, err)
		assert.Regexp(t, "^\uFEFFid,[^\uFEFF]+$", string(text))
		assert.Contains(t, string(text), ","+want+",")
	}
	assert.Contains(t, csvRows(t, purchaseBy("007"))[0], "007")
}

func TestTheReleasedColumnsKeepTheirPlaces(t *testing.T) {
	header, err := io.ReadAll(exported(t, CSV))
	require.NoError(t, err)
	assert.Regexp(t, "^id,position,stream,revision,type,time,sale_id,segment,total_change,held_change,sold_change,reservation_id,"+
		"user_id,quantity,source,confirmed,reason,reference,idempotency_key,reserved_at,expires_at,previous_expires_at,delta,total,"+
		"granted_total,reclaimed_total,received_total,returned_total,version,name,metadata,stock,segments,per_user_limit,"+
		"hold_seconds,starts_at,ends_at,paused,extra,", string(header))
}

func TestASwapChangesItsItemsAndNotTheSale(t *testing.T) {
	swap := feedLine(events.SegmentStream("s", 0), &pb.ReservationChanged{
		Quantity: 3, Lines: []*pb.Line{{Item: `9"`, Quantity: 1}, {Item: "cap", Quantity: 2}},
		PreviousQuantity: 3, PreviousLines: []*pb.Line{{Item: "8", Quantity: 1}, {Item: "cap", Quantity: 2}},
	})
	rows := csvRows(t, swap, purchaseBy("ada"))

	assert.Equal(t, "0", rows[0][HeldChange])
	assert.JSONEq(t, `[{"item":"9\"","total_change":0,"held_change":1,"sold_change":0},
		{"item":"8","total_change":0,"held_change":-1,"sold_change":0}]`, rows[0][ItemChanges])
	assert.Empty(t, rows[1][ItemChanges], "a sale without items has none")
}

func TestAnAdjustmentChangesEachOfItsItems(t *testing.T) {
	rows := csvRows(t, feedLine(events.SaleStream("s"), &pb.StockAdjusted{Lines: []*pb.Line{{Item: "S", Quantity: 2}, {Item: "M", Quantity: -2}}}))
	assert.Equal(t, "0", rows[0][TotalChange])
	assert.JSONEq(t, `[{"item":"S","total_change":2,"held_change":0,"sold_change":0},
		{"item":"M","total_change":-2,"held_change":0,"sold_change":0}]`, rows[0][ItemChanges])
}

func TestItemsAndMetadataStayTextInASpreadsheet(t *testing.T) {
	rows := csvRows(t,
		feedLine(events.SaleStream("s"), &pb.StockAdjusted{Item: "=1+1", Delta: 1}),
		feedLine(events.SegmentStream("s", 0), &pb.StockReserved{
			Quantity: 1, Lines: []*pb.Line{{Item: "x;=1+1", Quantity: 1}}, Metadata: map[string]string{"note": "x;=1+1"},
		}))

	assert.Equal(t, "'=1+1", rows[0][Item])
	for _, c := range []Column{Lines, ItemChanges, Metadata} {
		assert.Contains(t, rows[1][c], "x;'=1+1", columns[c].name)
	}
}

func TestLinesThatCannotBeReadAreAnError(t *testing.T) {
	line := `{"position":"p","type":"StockReserved","time":"2030-11-11T12:00:00Z","data":{"quantity":1,"lines":[{"quantity":"one"}]}}`
	assert.ErrorContains(t, new(Row).Parse([]byte(line)), "read an event: lines")
}

func TestRefusalsAndAPurgeHaveTheirColumns(t *testing.T) {
	rows := csvRows(t,
		feedLine(events.SaleStream("s"), &pb.RefusalsCounted{
			Node: "n", Sequence: 2, Since: timestamppb.New(noon), Refusals: map[string]int64{"sold_out": 7, "busy": 2},
			ItemRefusals: []*pb.ItemRefusals{{Item: "M", Refusals: map[string]int64{"sold_out": 7}}},
		}),
		feedLine(events.SaleStream("s"), &pb.SalePurged{Segments: 4}))

	counted, purged := rows[0], rows[1]
	assert.Equal(t, []string{"n", "2", events.FormatTime(noon), "9"}, []string{counted[Node], counted[Sequence], counted[Since], counted[Refused]})
	assert.JSONEq(t, `{"sold_out":7,"busy":2}`, counted[Refusals])
	assert.JSONEq(t, `[{"item":"M","refusals":{"sold_out":7}}]`, counted[ItemRefusals])
	assert.Equal(t, []string{"SalePurged", "s", "4", ""}, []string{purged[Type], purged[SaleID], purged[Segments], purged[Refused]})
}

func TestEveryFormatSaysWhoSentACommand(t *testing.T) {
	lines := [][]byte{feedLine(events.SaleStream("s"), &pb.StockAdjusted{Delta: 1, By: new("zoë@shop.example")}), purchaseBy("ada")}

	rows := csvRows(t, lines...)
	assert.Equal(t, []string{"zoë@shop.example", ""}, []string{rows[0][By], rows[1][By]})

	type record struct {
		By *string `parquet:"by"`
	}
	file := exported(t, Parquet, lines...)
	records, err := parquet.Read[record](file, file.Size())
	require.NoError(t, err)
	assert.Equal(t, []record{{new("zoë@shop.example")}, {}}, records)

	text, err := io.ReadAll(exported(t, JSONLines, lines...))
	require.NoError(t, err)
	assert.Equal(t, 1, strings.Count(string(text), `"by":`))
	assert.Contains(t, string(text), `"by":"zoë@shop.example"`)
}
