package events

import (
	"fmt"
	"strconv"
	"strings"

	"flashsale/internal/domain"
)

// MaxSegments bounds the segments of a sale.
const MaxSegments = 256

// The beginnings of stream names.
const (
	SalePrefix    = "sale-"
	SegmentPrefix = "segment-"
	FormatPrefix  = "format-"
)

// StreamKind says whose events a stream holds.
type StreamKind uint8

// The kinds of stream.
const (
	KindSale StreamKind = iota + 1
	KindSegment
	KindFormat
)

// Stream names a stream, and so also the actor that writes it.
type Stream struct {
	Sale    string
	Segment int
	Kind    StreamKind
}

// SaleStream is the stream of a sale's terms and pool.
func SaleStream(sale string) Stream {
	return Stream{Kind: KindSale, Sale: sale}
}

// SegmentStream is the stream of one segment, counted from 0.
func SegmentStream(sale string, segment int) Stream {
	return Stream{Kind: KindSegment, Sale: sale, Segment: segment}
}

// StreamsOf lists a sale's own stream, and then its segments'.
func StreamsOf(sale string, segments int) []Stream {
	streams := []Stream{SaleStream(sale)}
	for segment := range min(segments, MaxSegments) {
		streams = append(streams, SegmentStream(sale, segment))
	}
	return streams
}

// FormatStream is the stream that holds the log's format version.
func FormatStream() Stream {
	return Stream{Kind: KindFormat}
}

func (s Stream) String() string {
	switch s.Kind {
	case KindSale:
		return SalePrefix + s.Sale
	case KindSegment:
		return SegmentPrefix + s.Sale + "." + strconv.Itoa(s.Segment)
	default:
		return FormatPrefix + "log"
	}
}

// Valid reports whether ParseStream gives s back from its name.
func (s Stream) Valid() bool {
	switch s.Kind {
	case KindSale:
		return s.Segment == 0 && domain.ValidSaleID(s.Sale)
	case KindSegment:
		return s.Segment >= 0 && s.Segment < MaxSegments && domain.ValidSaleID(s.Sale)
	default:
		return s == FormatStream()
	}
}

// ParseStream is the inverse of Stream.String.
func ParseStream(name string) (Stream, error) {
	if sale, ok := strings.CutPrefix(name, SalePrefix); ok && domain.ValidSaleID(sale) {
		return SaleStream(sale), nil
	}
	if rest, ok := strings.CutPrefix(name, SegmentPrefix); ok {
		sale, number, _ := strings.Cut(rest, ".")
		segment, err := strconv.Atoi(number)
		if err == nil && domain.ValidSaleID(sale) && segment >= 0 && segment < MaxSegments && strconv.Itoa(segment) == number {
			return SegmentStream(sale, segment), nil
		}
	}
	if name == FormatStream().String() {
		return FormatStream(), nil
	}
	return Stream{}, fmt.Errorf("%w: unknown stream %q", ErrUnreadable, name)
}
