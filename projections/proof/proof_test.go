package proof_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/reflect/protoreflect"

	"flashsale/events"
	"flashsale/events/codec"
	"flashsale/events/storetest"
	"flashsale/projections/proof"
	pb "flashsale/proto/flashsale/v1"
)

// proofOf gives the lines of a proof of one stream.
func proofOf(t *testing.T, batch ...events.Event) []string {
	t.Helper()
	var file bytes.Buffer
	writer, err := proof.NewWriter(&file, "s")
	require.NoError(t, err)
	for i, e := range batch {
		at := events.Position{Major: uint64(i + 1)}
		require.NoError(t, writer.Write(events.Recorded{Event: e, Stream: events.Stream{Kind: events.KindSale, Sale: "s"}, Revision: events.Revision(i), Position: at}))
	}
	_, err = writer.Finish()
	require.NoError(t, err)
	return strings.Split(strings.TrimSpace(file.String()), "\n")
}

// mark puts the field's own name into every text of a message.
func mark(message protoreflect.Message) {
	fields := message.Descriptor().Fields()
	for i := range fields.Len() {
		field := fields.Get(i)
		marker := protoreflect.ValueOfString("marked-" + string(field.Name()))
		switch {
		case field.IsMap() && field.MapValue().Kind() == protoreflect.StringKind:
			message.Mutable(field).Map().Set(marker.MapKey(), marker)
		case field.IsMap():
		case field.IsList() && field.Kind() == protoreflect.StringKind:
			message.Mutable(field).List().Append(marker)
		case field.IsList() && field.Kind() == protoreflect.MessageKind:
			mark(message.Mutable(field).List().AppendMutable().Message())
		case field.Kind() == protoreflect.StringKind:
			message.Set(field, marker)
		case field.Kind() == protoreflect.MessageKind:
			mark(message.Mutable(field).Message())
		}
	}
}

func TestOnlyPublicTextIsInAProof(t *testing.T) {
	samples := storetest.Samples()
	for _, e := range samples {
		mark(e.Payload.ProtoReflect())
	}
	unknown, err := codec.DecodeData("StockAdjusted", []byte(`{"delta":1,"note":"marked-unknown"}`))
	require.NoError(t, err)
	text := strings.Join(proofOf(t, append(samples, unknown)...), "\n")

	found := map[string]bool{}
	for _, match := range regexp.MustCompile(`marked-(\w+)`).FindAllStringSubmatch(text, -1) {
		found[match[1]] = true
	}
	assert.Equal(t, []string{"by", "currency", "id", "item", "items", "name", "user_id"}, slices.Sorted(maps.Keys(found)))
	assert.NotRegexp(t, `metadata|reference|key|charge|Charge|amount|payment|"position":"[^"]`, text)
}

func TestTheEventsThatAProofOmitsLeaveNoGap(t *testing.T) {
	now := time.Now()
	lines := proofOf(t, events.New(&pb.StockAdjusted{Delta: 1}, now), events.New(&pb.RefusalsCounted{}, now), events.New(&pb.StockAdjusted{Delta: 2}, now))
	require.Len(t, lines, 4)
	assert.Contains(t, lines[2], `"revision":1,`)
	assert.Equal(t, `{"draw_proof":1,"sale_id":"s"}`, lines[0])
	assert.Equal(t, fmt.Sprintf(`{"sha256":"%x"}`, sha256.Sum256([]byte(strings.Join(lines[:3], "\n")+"\n"))), lines[3])
}

func TestAProofOfALaterVersionIsRefused(t *testing.T) {
	_, err := proof.NewReader([]byte(`{"draw_proof":2,"sale_id":"s"}`))
	assert.ErrorContains(t, err, "version 2")
}
