package api

import (
	"bytes"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/go-faster/jx"
	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/reflect/protoreflect"

	pb "flashsale/proto/flashsale/v1"
)

// filled gives every field of a message a value that is not zero, so that no test has to learn of a new field.
func filled[M protoreflect.ProtoMessage](message M) M {
	fill(message.ProtoReflect())
	return message
}

func fill(m protoreflect.Message) {
	fields := m.Descriptor().Fields()
	for i := range fields.Len() {
		switch field := fields.Get(i); {
		case field.IsMap():
			entries := m.Mutable(field).Map()
			for _, key := range []string{"error", "<b>"} {
				entries.Set(protoreflect.ValueOf(key).MapKey(), sample(field.MapValue(), entries.NewValue()))
			}
		case field.IsList():
			list := m.Mutable(field).List()
			list.Append(sample(field, list.NewElement()))
		default:
			m.Set(field, sample(field, m.NewField(field)))
		}
	}
}

func sample(field protoreflect.FieldDescriptor, zero protoreflect.Value) protoreflect.Value {
	switch value := zero.Interface().(type) {
	case protoreflect.Message:
		fill(value)
		return zero
	case string:
		return protoreflect.ValueOf(string(field.Name()) + " \"é\" <&>\n")
	case []byte:
		return protoreflect.ValueOf([]byte{1, 2})
	case bool:
		return protoreflect.ValueOf(true)
	case protoreflect.EnumNumber:
		return protoreflect.ValueOfEnum(1)
	default:
		number := 1000 * int(field.Number())
		return protoreflect.ValueOf(reflect.ValueOf(number).Convert(reflect.TypeOf(value)).Interface())
	}
}

func written[Shape any](t *testing.T, shape Shape) string {
	t.Helper()
	var out bytes.Buffer
	require.NoError(t, Write(&out, shape))
	return out.String()
}

// decoded fails if an encoder writes a field that the shape lacks.
func decoded[Shape any](t *testing.T, write func(*jx.Writer)) (shape Shape, text string) {
	t.Helper()
	var w jx.Writer
	write(&w)
	require.NoError(t, json.Unmarshal(w.Buf, &shape, json.RejectUnknownMembers(true)))
	return shape, string(w.Buf)
}

func requireEncodes[Shape any](t *testing.T, write func(*jx.Writer)) {
	t.Helper()
	shape, text := decoded[Shape](t, write)
	require.JSONEq(t, written(t, shape), text)
	requireFull(t, reflect.ValueOf(shape), reflect.TypeOf(shape).Name())
}

func requireFull(t *testing.T, value reflect.Value, path string) {
	t.Helper()
	require.False(t, value.IsZero(), "%s is never set", path)
	switch value = reflect.Indirect(value); {
	case value.Kind() == reflect.Slice:
		requireFull(t, value.Index(0), path)
	case isShape(value.Type()):
		for field, inner := range value.Fields() {
			requireFull(t, inner, path+"."+field.Name)
		}
	}
}

func isShape(of reflect.Type) bool {
	return of.Kind() == reflect.Struct && of.PkgPath() == reflect.TypeFor[Sale]().PkgPath() && of != reflect.TypeFor[Moment]()
}

func TestEncodersWriteTheirShapes(t *testing.T) {
	entry := filled(new(pb.Reservation))
	entry.Status = pb.Reservation_waiting
	entries := []*pb.Reservation{entry}
	soldOut := filled(new(pb.Refusal))
	soldOut.Code, soldOut.Reservation = pb.Refusal_sold_out, entry

	requireEncodes[Reservation](t, func(w *jx.Writer) { WriteReservation(w, entry) })
	requireEncodes[OrderPage](t, func(w *jx.Writer) { WriteOrders(w, &pb.OrderPage{Orders: entries, NextCursor: "c"}) })
	requireEncodes[ReservationPage](t, func(w *jx.Writer) { WriteReservations(w, &pb.ReservationPage{Reservations: entries, NextCursor: "c"}) })
	requireEncodes[Problem](t, func(w *jx.Writer) { WriteProblem(w, KindOf(soldOut.GetCode()), soldOut) })
	stock := filled(new(pb.Stock))
	stock.Total, stock.Items[0].Total, stock.Sale.Terms.Currency = 1e6, 1e6, "USD"
	requireEncodes[ProductStock](t, func(w *jx.Writer) { WriteStock(w, stock, time.Now()) })

	batch, _ := decoded[Results](t, func(w *jx.Writer) {
		WriteResults(w, []*pb.Refusal{soldOut, nil}, []*pb.Outcome{{Reservation: entry, Replayed: true}})
	})
	refused := batch.Results[0]
	refused.Replayed = batch.Results[1].Replayed
	requireFull(t, reflect.ValueOf(refused), "Result")
}

func TestConversionsSetEveryField(t *testing.T) {
	requireFull(t, reflect.ValueOf(SalePageOf(filled(new(pb.SalePage)))), "SalePage")
	requireFull(t, reflect.ValueOf(DrawOf(filled(new(pb.Stock)))), "Draw")
	requireFull(t, reflect.ValueOf(DemandOf(filled(new(pb.Demand)))), "Demand")
	requireFull(t, reflect.ValueOf(ProjectionsOf([]*pb.ProjectionStatus{filled(new(pb.ProjectionStatus))})), "Projections")

	page, stock := filled(new(pb.PaymentPage)), filled(new(pb.Stock))
	page.Payments[0].Currency, stock.Sale.Terms.Currency = "USD", "USD"
	requireFull(t, reflect.ValueOf(PaymentPageOf(page)), "PaymentPage")
	requireFull(t, reflect.ValueOf(RevenueOf(stock)), "Revenue")
}

func TestASumBeyondInt64KeepsItsDigits(t *testing.T) {
	const huge = "18446744073709551617"
	text := written(t, RevenueOf(&pb.Stock{Revenue: huge}))
	assert.Contains(t, text, `"currency":null,"currency_decimals":null,"revenue":`+huge+`,"goods":0,`)
	var read Revenue
	require.NoError(t, json.Unmarshal([]byte(text), &read))
	assert.Equal(t, Revenue{Revenue: huge, Goods: "0"}, read)
	assert.ErrorContains(t, json.Unmarshal([]byte(`{"goods":1.5}`), &read), "not a whole number")
}

func TestMoneyCostsTheHotEncodersNoAllocation(t *testing.T) {
	reservation, stock := filled(new(pb.Reservation)), filled(new(pb.Stock))
	reservation.Metadata, stock.Sale.Terms.Currency = nil, "USD"
	w := jx.Writer{Buf: make([]byte, 0, 1<<14)}
	assert.Zero(t, testing.AllocsPerRun(10, func() {
		w.Reset()
		WriteReservation(&w, reservation)
		WriteStock(&w, stock, time.Now())
	}))
}

func TestWhatIsAbsentIsNullOrEmpty(t *testing.T) {
	assert.JSONEq(t, `{"sales":[],"next_cursor":null}`, written(t, SalePage{}))
	assert.JSONEq(t, `{"seed":null,"drawn_at":null,"entries":0,"commitment":null,"beacon_round":null,"beacon_signature":null}`, written(t, Draw{}))
	assert.JSONEq(t, `{"fraction":0,"events":0,"started_at":null}`, written(t, RebuildProgress{}))
	assert.JSONEq(t, `{"id":"","stock":0,"name":"","metadata":{"error":""},"price":null,"per_user_limit":0,"starts_at":null,"ends_at":null}`,
		written(t, Item{Metadata: map[string]string{"error": ""}}))
}

func TestShapesHaveTheFieldsThatOpenAPIDescribes(t *testing.T) {
	document, err := openapi3.NewLoader().LoadFromFile("../openapi.yaml")
	require.NoError(t, err)
	for name, shape := range map[string]any{
		"Terms": Terms{}, "TermsPatch": Patch{}, "Adjustment": Adjustment{}, "Batch": Batch{}, "Confirmation": Confirmation{},
		"HoldChange": Change{}, "Refund": Refund{}, "Payment": Payment{}, "Extension": Extension{},
		"SalePage": SalePage{}, "Total": Total{}, "Purging": Purging{}, "Stock": ProductStock{}, "Draw": Draw{}, "Segments": Segments{},
		"Activity": Activity{}, "Demand": Demand{}, "ReservationPage": ReservationPage{}, "OrderPage": OrderPage{}, "Audit": Audit{},
		"Projections": Projections{}, "Rebuilding": Rebuilding{}, "WebhookList": Webhooks{}, "LogFormat": LogFormat{}, "Caller": Caller{},
		"Problem": Readiness{}, "PaymentPage": PaymentPage{}, "Revenue": Revenue{}, "Skip": Skip{}, "Skipped": Skipped{},
		"ItemFile": ItemFile{},
	} {
		assertDescribed(t, reflect.TypeOf(shape), document.Components.Schemas[name].Value, name)
	}
}

func assertDescribed(t *testing.T, shape reflect.Type, schema *openapi3.Schema, path string) {
	t.Helper()
	switch {
	case len(schema.AllOf) == 1:
		assertDescribed(t, shape, schema.AllOf[0].Value, path)
	case shape.Kind() == reflect.Pointer:
		assertDescribed(t, shape.Elem(), schema, path)
	case shape.Kind() == reflect.Slice:
		assertDescribed(t, shape.Elem(), schema.Items.Value, path)
	case isShape(shape):
		described := maps.Clone(schema.Properties)
		// These are for generated clients. The Go client clears a term with null.
		maps.DeleteFunc(described, func(name string, _ *openapi3.SchemaRef) bool { return strings.HasPrefix(name, "clear_") })
		for _, field := range reflect.VisibleFields(shape) {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if name != "" && name != "-" && assert.Contains(t, described, name, path) {
				assertDescribed(t, field.Type, described[name].Value, path+"."+name)
				delete(described, name)
			}
		}
		assert.Empty(t, slices.Sorted(maps.Keys(described)), "%s lacks fields", path)
	}
}
