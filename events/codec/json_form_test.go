package codec

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/go-faster/jx"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"flashsale/events"
	"flashsale/events/internal/jsonform"
)

func TestEveryEventIsWrittenAndReadWithoutReflection(t *testing.T) {
	for name, newPayload := range payloads {
		full := newPayload()
		setEveryField(full.ProtoReflect())
		for _, payload := range []events.Payload{newPayload(), full} {
			var w jx.Writer
			require.True(t, jsonform.Write(&w, payload), name)
			require.Equal(t, writtenByReflection(events.Event{Payload: payload}), w.String())
			read := newPayload()
			require.True(t, jsonform.Read(w.Buf, read), w.String())
			require.True(t, proto.Equal(payload, read), name)
		}
	}
}

var hasBytes = regexp.MustCompile(`"(seed|commitment|beacon_signature)":"`)

func FuzzTheGeneratedReaderAgreesWithTheGeneralOneAndProtojson(f *testing.F) {
	pinned, err := os.ReadFile("testdata/events.jsonl")
	require.NoError(f, err)
	for line := range strings.Lines(string(pinned)) {
		e, err := ParseLine([]byte(line))
		require.NoError(f, err)
		data := AppendData(nil, e.Event)
		require.True(f, jsonform.Read(data, payloads[e.Type()]()), line)
		f.Add(e.Type(), data)
	}
	for _, data := range []string{
		`{"user_id":"\u00e9\"\ud83d\uded2"}`, `{"user_id":"\ud83d"}`, "{\"user_id\":\"\xff\"}", `{"quantity":01}`, `{"quantity":-0}`, `{"quantity":1e2}`,
		`{,"quantity":1}`, `{"quantity":1,}`, `{"lines":[{},]}`, `{"lines":[null]}`, `{"metadata":{"a":"","a":""}}`, `{"source":"post"}`, `{"later":1}`,
	} {
		f.Add("StockReserved", []byte(data))
	}
	f.Fuzz(func(t *testing.T, name string, data []byte) {
		newPayload, known := payloads[name]
		if !known {
			return
		}
		quick, reference := newPayload(), newPayload()
		if !jsonform.Read(data, quick) || checkFormat(quick) != nil {
			return
		}
		general, err := decodeAnyData(name, data)
		require.NoError(t, err)
		require.Nil(t, general.OriginalJSON)
		require.True(t, proto.Equal(general.Payload, quick))
		require.Equal(t, writtenByReflection(events.Event{Payload: quick}), string(AppendData(nil, events.Event{Payload: quick})))
		if hasBytes.Match(data) { // Bytes are hex here, and base64 there.
			return
		}
		if err := protojson.Unmarshal(data, reference); err != nil {
			require.ErrorContains(t, err, "Timestamp", "only a time may be looser than protojson allows")
		} else {
			require.True(t, proto.Equal(reference, quick))
		}
	})
}
