package codec

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"

	"flashsale/events"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// laterFields are what a later release might add to a message.
const laterFields = `
	field { number: 9001 name: "x_parts"  label: LABEL_REPEATED type: TYPE_MESSAGE type_name: ".flashsale.v1.XPart" }
	field { number: 9002 name: "x_part"   type: TYPE_MESSAGE type_name: ".flashsale.v1.XPart" }
	field { number: 9003 name: "x_names"  label: LABEL_REPEATED type: TYPE_STRING }
	field { number: 9004 name: "x_counts" label: LABEL_REPEATED type: TYPE_INT64 }
	field { number: 9005 name: "x_seed"   type: TYPE_BYTES }
	field { number: 9006 name: "x_rank"   type: TYPE_UINT64 }
	field { number: 9007 name: "x_early"  type: TYPE_BOOL }
	field { number: 9008 name: "x_at"     type: TYPE_MESSAGE type_name: ".google.protobuf.Timestamp" }
	field { number: 9009 name: "x_ways"   label: LABEL_REPEATED type: TYPE_ENUM type_name: ".flashsale.v1.Source" }
	field { number: 9010 name: "x_by"     label: LABEL_REPEATED type: TYPE_MESSAGE type_name: "XByEntry" }
	nested_type {
		name: "XByEntry" options { map_entry: true }
		field { number: 1 name: "key"   type: TYPE_INT32 }
		field { number: 2 name: "value" type: TYPE_MESSAGE type_name: ".flashsale.v1.XPart" }
	}`

const laterMessage = `name: "XPart"
	field { number: 1 name: "id"    type: TYPE_STRING }
	field { number: 2 name: "stock" type: TYPE_UINT32 }
	field { number: 3 name: "parts" label: LABEL_REPEATED type: TYPE_MESSAGE type_name: ".flashsale.v1.XPart" }`

// dynamicPayload passes for a payload as far as JSON goes.
type dynamicPayload struct {
	events.Payload
	message *dynamicpb.Message
}

func (p dynamicPayload) ProtoReflect() protoreflect.Message { return p.message }

// useLaterRelease makes the events those of an events.proto with laterFields in every message.
func useLaterRelease(t testing.TB) {
	t.Helper()
	file := protodesc.ToFileDescriptorProto(pb.File_flashsale_v1_events_proto)
	added, part := new(descriptorpb.DescriptorProto), new(descriptorpb.DescriptorProto)
	require.NoError(t, prototext.Unmarshal([]byte(laterFields), added))
	require.NoError(t, prototext.Unmarshal([]byte(laterMessage), part))
	for _, message := range file.GetMessageType() {
		proto.Merge(message, added)
	}
	file.MessageType = append(file.MessageType, part)
	later, err := protodesc.NewFile(file, protoregistry.GlobalFiles)
	require.NoError(t, err)

	present := payloads
	t.Cleanup(func() { payloads = present })
	payloads = map[string]func() events.Payload{}
	for name := range present {
		payloads[name] = func() events.Payload {
			return dynamicPayload{message: dynamicpb.NewMessage(later.Messages().ByName(protoreflect.Name(name)))}
		}
	}
}

func TestAddedFieldsLeaveAnEventOfFormat1AsItWas(t *testing.T) {
	var blanks []events.Event
	for name, newPayload := range payloads {
		if domain.EventTypeNamed(name).Format == 1 {
			blanks = append(blanks, events.Event{Payload: newPayload()})
		}
	}
	require.Len(t, blanks, 13)
	blanks = append(blanks, events.Event{Payload: &pb.SaleCreated{Terms: new(pb.Terms)}})
	useLaterRelease(t)
	for _, blank := range blanks {
		data := AppendData(nil, blank)
		e, err := DecodeData(blank.Type(), data)
		require.NoError(t, err)
		require.Nil(t, e.OriginalJSON)
		require.Equal(t, string(data), writtenByReflection(e))
	}
}

// laterMembers has values of laterFields, in protobuf's text form and as JSON.
var laterMembers = map[string]string{
	`x_parts [{id: "US 9.5" stock: 3}, {}]`:      `"x_parts":[{"id":"US 9.5","stock":3},{"id":"","stock":0}]`,
	`x_part {parts {parts {id: "a"}}}`:           `"x_part":{"id":"","stock":0,"parts":[{"id":"","stock":0,"parts":[{"id":"a","stock":0}]}]}`,
	`x_part {}`:                                  `"x_part":{"id":"","stock":0}`,
	`x_names: ["", "\"\n"]`:                      `"x_names":["","\"\n"]`,
	`x_counts: [0, -9223372036854775808]`:        `"x_counts":[0,-9223372036854775808]`,
	`x_seed: "\x00\xab\xff"`:                     `"x_seed":"00abff"`,
	`x_rank: 18446744073709551615 x_early: true`: `"x_rank":18446744073709551615,"x_early":true`,
	`x_at {}`: `"x_at":"1970-01-01T00:00:00.000000Z"`,
	`x_ways: [kafka, source_unspecified, 77]`:      `"x_ways":["kafka","source_unspecified",77]`,
	`x_by [{key: 2 value {}}, {key: -1 value {}}]`: `"x_by":{"-1":{"id":"","stock":0},"2":{"id":"","stock":0}}`,
}

func withMembers(members string) string { return `{"quantity":0,"received_total":0,` + members + `}` }

func TestListsNestedMessagesAndBytesSurviveJSON(t *testing.T) {
	useLaterRelease(t)
	for text, members := range laterMembers {
		payload := payloads["StockReceived"]()
		require.NoError(t, prototext.Unmarshal([]byte(text), payload))
		data := []byte(writtenByReflection(events.Event{Payload: payload}))
		require.Equal(t, withMembers(members), string(data))
		e, err := DecodeData("StockReceived", data)
		require.NoError(t, err, text)
		require.Nil(t, e.OriginalJSON, text)
		require.True(t, proto.Equal(payload, e.Payload), text)
	}
}

func TestWhatIsUnknownIsKeptAtAnyDepth(t *testing.T) {
	useLaterRelease(t)
	for members, known := range map[string]string{
		`"x_parts":[{"id":"a","colour":{"r":[1]}}]`: `x_parts {id: "a"}`,
		`"x_by":{"1":{"colour":null}}`:              `x_by {key: 1 value {}}`,
		`"x_ways":["post","http"]`:                  `x_ways: http`,
	} {
		want := payloads["StockReceived"]()
		require.NoError(t, prototext.Unmarshal([]byte(known), want))
		e, err := ParseLine([]byte(`{"stream":"sale-a","type":"StockReceived","data" : ` + withMembers(members+"\n") + ` }`))
		require.NoError(t, err)
		require.True(t, proto.Equal(want, e.Payload), members)
		require.Equal(t, withMembers(members), string(AppendData(nil, e.Event)))
	}
}

func TestAValueOfTheWrongShapeIsUnreadable(t *testing.T) {
	useLaterRelease(t)
	for _, member := range []string{
		`"x_parts":{}`, `"x_parts":[null]`, `"x_parts":[{"stock":-1}]`, `"x_part":[]`, `"x_part":{"stock":4294967296}`,
		`"x_names":"a"`, `"x_names":[1]`, `"x_names":["` + "\xff" + `"]`, `"x_counts":[1.5]`, `"x_counts":[[1]]`,
		`"x_seed":"abc"`, `"x_seed":"q80="`, `"x_early":"true"`, `"x_at":5`, `"x_at":"0000-01-01T00:00:00Z"`,
		`"x_by":{"a":{}}`, `"x_ways":[true]`, `"quantity":1`,
	} {
		_, err := DecodeData("StockReceived", []byte(withMembers(member)))
		require.ErrorIs(t, err, events.ErrUnreadable, member)
		require.ErrorContains(t, err, strings.Split(member, `"`)[1])
	}
	for _, data := range []string{"", "null", "[]", "{}{}", "{},"} {
		_, err := DecodeData("StockReceived", []byte(data))
		require.ErrorIs(t, err, events.ErrUnreadable, data)
	}
}

func TestALineIsReadAsOtherToolsRewriteIt(t *testing.T) {
	for _, line := range []string{
		`{"data": {"quantity": 1, "received_total": 2}, "later": [{}], "stream": "sale-a", "type": "StockReceived"}`,
		`{"stream":"sale-a","type":"StockReceived","data":{"quantity":"1","receivedTotal":"2"}}` + "\r\n",
	} {
		e, err := ParseLine([]byte(line))
		require.NoError(t, err)
		require.Equal(t, `{"quantity":1,"received_total":2}`, string(AppendData(nil, e.Event)))
	}
}

func TestALineThatIsCutShortDoesNotBlameTheLog(t *testing.T) {
	line := AppendLine(nil, events.Recorded{Event: events.New(&pb.SaleCreated{Terms: new(pb.Terms)}, time.Now()), Stream: events.SaleStream("a")})
	for n := range len(line) - 1 {
		_, err := ParseLine(line[:n])
		require.Error(t, err, "%s", line[:n])
		require.NotErrorIs(t, err, events.ErrUnreadable, "%s", line[:n])
	}
}

// A new field fails here if JSON cannot carry its type, or if it takes more room than SizeBound allows. Blank messages
// in a list are the worst case: each has two bytes in binary, and all its names in JSON.
func TestEveryFieldOfEveryEventSurvivesJSONWithinSizeBound(t *testing.T) {
	for name, newPayload := range payloads {
		e := events.Event{Payload: newPayload()}
		setEveryField(e.Payload.ProtoReflect())
		data := AppendData(nil, e)
		require.LessOrEqual(t, len(data), events.SizeBound(e), name)
		decoded, err := DecodeData(name, data)
		require.NoError(t, err)
		require.True(t, proto.Equal(e.Payload, decoded.Payload), name)
	}
}

func setEveryField(message protoreflect.Message) {
	fields := message.Descriptor().Fields()
	for i := range fields.Len() {
		switch field := fields.Get(i); {
		case field.IsMap():
			entries := message.Mutable(field).Map()
			entries.Set(field.MapKey().Default().MapKey(), entries.NewValue())
		case field.IsList():
			list := message.Mutable(field).List()
			for range 256 {
				list.Append(list.NewElement())
			}
			if field.Message() != nil {
				setEveryField(list.Get(0).Message())
			}
		case field.Message() != nil:
			setEveryField(message.Mutable(field).Message())
		default:
			message.Set(field, field.Default())
		}
	}
}

func FuzzDecodeData(f *testing.F) {
	useLaterRelease(f)
	for _, members := range laterMembers {
		f.Add([]byte(withMembers(members)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		input := slices.Clone(data)
		e, err := DecodeData("StockReceived", input)
		require.Equal(t, data, input)
		clear(input) // The event must not refer to it.
		if err != nil {
			require.ErrorIs(t, err, events.ErrUnreadable)
			return
		}
		again, err := DecodeData("StockReceived", []byte(writtenByReflection(e)))
		require.NoError(t, err)
		require.True(t, proto.Equal(e.Payload, again.Payload))
		require.Equal(t, e.OriginalJSON, again.OriginalJSON)
	})
}
