package export

import (
	"fmt"

	"github.com/go-faster/jx"
)

// deriveRefused adds up the refusals of all codes, so that a spreadsheet needs no JSON for the demand.
func (r *Row) deriveRefused() error {
	if !r.Has(Refusals) {
		return nil
	}
	var refused int64
	r.decoder.ResetBytes(r.cells[Refusals].text)
	err := r.decoder.ObjBytes(func(d *jx.Decoder, _ []byte) error {
		count, err := d.Int64()
		refused += count
		return err
	})
	if err != nil {
		return fmt.Errorf("read an event: refusals: %w", err)
	}
	r.setInt(Refused, refused)
	return nil
}
