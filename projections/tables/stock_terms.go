package tables

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"

	"google.golang.org/protobuf/encoding/protojson"

	"flashsale/projections/stock"
	pb "flashsale/proto/flashsale/v1"
)

// stagedMember begins the column named terms while the view stands in the middle of a change of items.
const stagedMember = `{"staged":`

var (
	termsWriter = protojson.MarshalOptions{UseProtoNames: true, EmitDefaultValues: true}
	termsReader = protojson.UnmarshalOptions{DiscardUnknown: true}
)

func termsText(row stock.Row) ([]byte, error) {
	terms, err := termsWriter.Marshal(termsInRow(row.Stock.GetSale().GetTerms()))
	if err != nil || len(row.Staged) == 0 {
		return terms, err
	}
	staged, err := termsWriter.Marshal(&pb.ItemsChanged{Items: row.Staged})
	return slices.Concat([]byte(stagedMember), staged, []byte(","), terms[len("{"):]), err
}

func scanTerms(text []byte, row *stock.Row) error {
	if err := termsReader.Unmarshal(text, row.Stock.GetSale().GetTerms()); err != nil || !bytes.HasPrefix(text, []byte(stagedMember)) {
		return err
	}
	var members struct{ Staged json.RawMessage }
	var staged pb.ItemsChanged
	err := errors.Join(json.Unmarshal(text, &members), termsReader.Unmarshal(members.Staged, &staged))
	row.Staged = staged.GetItems()
	return err
}
