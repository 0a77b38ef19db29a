package esdb_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"flashsale/events"
	"flashsale/events/codec"
	pb "flashsale/proto/flashsale/v1"
)

// longestID makes the longest mark, which repeats the stream's name in every event.
var longestID = strings.Repeat("x", 64)

// A blank payload leaves the least room for the mark, since JSON has its names all the same.
func TestEveryEventFitsItsSizeBoundWithItsMark(t *testing.T) {
	n, log := startShared(t)
	var batch []events.Event
	for messages, i := pb.File_flashsale_v1_events_proto.Messages(), 0; i < messages.Len(); i++ {
		if e, err := codec.DecodeData(string(messages.Get(i).Name()), []byte("{}")); err == nil {
			batch = append(batch, events.New(e.Payload, time.Unix(0, 999_999_000)))
		}
	}
	require.Greater(t, len(batch), 20)
	stream := events.SegmentStream(longestID, events.MaxSegments-1)
	log.Append(stream, batch)
	stored := n.read(stream.String())
	for i, e := range batch {
		// This is how the server counts towards MaxAppendSize.
		require.LessOrEqual(t, len(stored[i].Data)+len(stored[i].UserMetadata)+2*len(e.Type()), events.SizeBound(e), e.Type())
	}
}
