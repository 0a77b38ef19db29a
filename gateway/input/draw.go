package input

import (
	"encoding/hex"
	"strings"

	pb "flashsale/proto/flashsale/v1"
)

// maxSignatureText leaves it to the engine to say what is wrong with a signature of another length.
const maxSignatureText = 1024

// BeaconSignature reads the signature of a draw's round. The body may be a relay's whole answer, whose other fields
// follow from the signature.
func BeaconSignature(body []byte) (signature []byte, refusal *pb.Refusal) {
	refusal = read(body, func(r *reader) {
		r.given("a beacon's round", []string{"signature", "round", "randomness"}, func(field string) {
			if field != "signature" {
				r.skip(1)
				return
			}
			var err error
			if signature, err = hex.DecodeString(strings.TrimSpace(r.text(field, maxSignatureText))); err != nil {
				r.refuse("signature must be in hex")
			}
		})
		if len(signature) == 0 {
			r.refuse("signature is required")
		}
	})
	return signature, refusal
}
