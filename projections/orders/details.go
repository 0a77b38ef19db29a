package orders

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// Details is what only a purchase in a log of format 2 can add to a row.
type Details struct {
	Lines Lines
	// Metadata is a JSON object, or empty.
	Metadata string
}

func detailsOf(order *domain.OrderChange) *Details {
	if len(order.Lines) == 0 && len(order.Metadata) == 0 {
		return nil
	}
	d := &Details{Lines: linesOf(order.Lines)}
	if len(order.Metadata) > 0 {
		text, _ := json.Marshal(order.Metadata) // Strings always encode.
		d.Metadata = string(text)
	}
	return d
}

// Complete adds the details, and what refunds in part have taken, to a reservation that has its other fields.
func (d Details) Complete(r *pb.Reservation, refundedInPart int64) (err error) {
	r.RefundedQuantity = domain.RefundedQuantity(r.GetStatus(), r.GetQuantity(), refundedInPart)
	if r.Lines, err = d.Lines.parse(); err != nil {
		return fmt.Errorf("its lines: %w", err)
	}
	if d.Metadata != "" {
		if err := json.Unmarshal([]byte(d.Metadata), &r.Metadata); err != nil {
			return fmt.Errorf("its metadata: %w", err)
		}
	}
	return nil
}

// Lines is a JSON object from item to quantity, in the order of the sale's items, or empty. It is a stored format.
type Lines string

func linesOf(lines []*pb.Line) Lines {
	if len(lines) == 0 {
		return ""
	}
	text, separator := make([]byte, 0, 128), byte('{')
	for _, line := range lines {
		item, _ := json.Marshal(&line.Item) // Strings always encode.
		text = append(append(append(text, separator), item...), ':')
		text, separator = strconv.AppendInt(text, line.GetQuantity(), 10), ','
	}
	return Lines(append(text, '}'))
}

// parse reads member by member, since a map would lose the order.
func (l Lines) parse() (lines []*pb.Line, err error) {
	if l == "" {
		return nil, nil
	}
	decoder := json.NewDecoder(strings.NewReader(string(l)))
	if first, err := decoder.Token(); first != json.Delim('{') {
		return nil, errors.Join(errors.New("not a JSON object"), err)
	}
	for decoder.More() {
		item, err := decoder.Token()
		if err != nil {
			return nil, err
		}
		line := &pb.Line{}
		line.Item, _ = item.(string)
		if err := decoder.Decode(&line.Quantity); err != nil {
			return nil, err
		}
		lines = append(lines, line)
	}
	_, err = decoder.Token()
	return lines, err
}

// plus adds the units of an effect. Those of a sale without items are of the empty item.
func (l Lines) plus(effect *domain.Effect) Lines {
	sums, _ := l.parse() // The fold wrote it.
	added := effect.Lines
	if len(added) == 0 {
		added = []*pb.Line{{Quantity: effect.Units}}
	}
	for _, line := range added {
		place := slices.IndexFunc(sums, func(sum *pb.Line) bool { return sum.GetItem() == line.GetItem() })
		if place < 0 {
			place, sums = len(sums), append(sums, &pb.Line{Item: line.GetItem()})
		}
		sums[place].Quantity += line.GetQuantity()
	}
	return linesOf(sums)
}
