package events_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"
	"pgregory.net/rapid"

	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

func TestTimesSortAsText(t *testing.T) {
	instants := rapid.Custom(func(t *rapid.T) time.Time {
		first, last := time.Time{}, time.Date(9999, 12, 31, 23, 59, 59, 999999000, time.UTC)
		at := time.UnixMicro(rapid.Int64Range(first.UnixMicro(), last.UnixMicro()).Draw(t, "micros"))
		return at.In(time.FixedZone("", 60*rapid.IntRange(-720, 840).Draw(t, "offset")))
	})
	rapid.Check(t, func(t *rapid.T) {
		a, b := instants.Draw(t, "a"), instants.Draw(t, "b")
		require.Equal(t, a.UTC().Format(events.TimeLayout), events.FormatTime(a.Add(999)))
		require.Equal(t, a.Compare(b), strings.Compare(events.FormatTime(a), events.FormatTime(b)))
	})
}

func TestEventsAreWrittenInOneWidthAndReadInAny(t *testing.T) {
	for short, full := range map[string]string{
		"2030-01-31T10:00:00Z":       "2030-01-31T10:00:00.000000Z",
		"2030-01-31T10:00:00.5Z":     "2030-01-31T10:00:00.500000Z",
		"2030-01-31T10:00:00.00012Z": "2030-01-31T10:00:00.000120Z",
	} {
		at, err := time.Parse(time.RFC3339, short)
		require.NoError(t, err)
		e := record(events.New(&pb.StockReserved{ExpiresAt: timestamppb.New(at)}, at))[0]
		line := string(events.AppendLine(nil, e))
		require.Contains(t, line, `"time":"`+full+`"`)
		require.Contains(t, line, `"expires_at":"`+full+`"`)

		stored, err := events.ParseLine([]byte(strings.ReplaceAll(line, full, short)))
		require.NoError(t, err)
		require.True(t, proto.Equal(e.Payload, stored.Payload))
		require.Equal(t, line, string(events.AppendLine(nil, stored)))
	}
}
