package events_test

import (
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"flashsale/events"
)

func TestStreamNames(t *testing.T) {
	longest := strings.Repeat("x", 64)
	for name, stream := range map[string]events.Stream{
		"sale-Lamps_2-b":    events.SaleStream("Lamps_2-b"),
		"sale-" + longest:   events.SaleStream(longest),
		"segment-sale-1.0":  events.SegmentStream("sale-1", 0),
		"segment-lamps.255": events.SegmentStream("lamps", 255),
		"format-log":        events.FormatStream(),
	} {
		require.Equal(t, name, stream.String())
		parsed, err := events.ParseStream(name)
		require.NoError(t, err)
		require.Equal(t, stream, parsed)
	}
	for _, name := range []string{
		"", "sale-", "sale-a.1", "sale-é", "Sale-a", "sale-x" + longest, "segment-a", "segment-.1", "segment-a.", "segment-a.01",
		"segment-a.+1", "segment-a.-1", "segment-a.256", "segment-a.1.2", "format-other", "$all",
	} {
		_, err := events.ParseStream(name)
		require.ErrorIs(t, err, events.ErrUnreadable, name)
	}
}

func TestPositionText(t *testing.T) {
	position := events.Position{Major: 258, Minor: 3, Event: uuid.MustParse("00112233-4455-6677-8899-aabbccddeeff")}
	const text = "0000000000000102" + "0000000000000003" + "00112233445566778899aabbccddeeff"
	for want, p := range map[string]events.Position{text: position, "": {}} {
		require.Equal(t, want, p.String())
		parsed, err := events.ParsePosition(want)
		require.NoError(t, err)
		require.Equal(t, p, parsed)
	}
	for _, bad := range []string{"0", "12", text[2:], text + "00", "g" + text[1:]} {
		_, err := events.ParsePosition(bad)
		require.ErrorIs(t, err, events.ErrForeignPosition, bad)
	}
}

func TestPositionsOrderByMajorThenMinor(t *testing.T) {
	rising := []events.Position{{}, {Minor: 9}, {Major: 1}, {Major: 1, Minor: 1}, {Major: 1 << 63}}
	for i, p := range rising {
		require.Zero(t, p.Compare(events.Position{Major: p.Major, Minor: p.Minor}))
		for _, later := range rising[i+1:] {
			require.Negative(t, p.Compare(later))
			require.Positive(t, later.Compare(p))
		}
	}
}
