// Package proof writes and reads the file that lets anyone check a draw: a sale's events, less what is private.
//
// A proof is JSON Lines: a header, the events in the form of the feed, and a seal. It is a published format.
package proof

import (
	"bufio"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"

	"github.com/go-json-experiment/json"

	"flashsale/events"
	"flashsale/events/codec"
)

const version = 1

type header struct {
	Version int    `json:"draw_proof"`
	SaleID  string `json:"sale_id"`
}

// seal has the SHA-256 of all the lines before it. The audit cannot tell that a file was cut short, or that a loser was
// removed from the end of a stream, and the seal can.
type seal struct {
	SHA256 string `json:"sha256"`
}

// Writer makes a proof of one sale.
type Writer struct {
	out      *bufio.Writer
	digest   hash.Hash
	redactor redactor
}

// NewWriter begins a proof. It is complete only after Finish.
func NewWriter(out io.Writer, saleID string) (*Writer, error) {
	w := &Writer{out: bufio.NewWriter(out), digest: sha256.New(), redactor: redactor{omitted: map[events.Stream]events.Revision{}}}
	return w, w.writeObject(header{version, saleID})
}

// Write takes the sale's next event.
func (w *Writer) Write(e events.Recorded) error {
	line, err := w.redactor.line(e)
	if err != nil {
		return fmt.Errorf("redact event %s: %w", e.ID, err)
	}
	return w.writeLine(line)
}

// Finish seals the proof, and returns the seal's digest in hex.
func (w *Writer) Finish() (digest string, err error) {
	digest = hex.EncodeToString(w.digest.Sum(nil))
	if err := w.writeObject(seal{digest}); err != nil {
		return "", err
	}
	return digest, w.out.Flush()
}

func (w *Writer) writeObject(object any) error {
	line, err := json.Marshal(object)
	if err != nil {
		return err
	}
	return w.writeLine(append(line, '\n'))
}

func (w *Writer) writeLine(line []byte) error {
	w.digest.Write(line)
	_, err := w.out.Write(line)
	return err
}

// Reader takes a proof line by line. Lines come without their ends, so a copy with Windows' line ends reads the same.
type Reader struct {
	SaleID string
	digest hash.Hash
	sealed string
}

// NewReader takes a file's first line. It returns nil, and no error, if that is not the header of a proof.
func NewReader(firstLine []byte) (*Reader, error) {
	var h header
	if isHeader := json.Unmarshal(firstLine, &h) == nil && h.Version != 0; !isHeader {
		return nil, nil
	}
	if h.Version != version {
		return nil, fmt.Errorf("the file is a proof of version %d, and this release reads version %d", h.Version, version)
	}
	r := &Reader{SaleID: h.SaleID, digest: sha256.New()}
	r.hash(firstLine)
	return r, nil
}

// Read takes the next line, and passes its event to visit unless it is the seal.
func (r *Reader) Read(line []byte, visit func(events.Recorded)) error {
	if r.sealed != "" {
		return errors.New("it follows the seal, which ends a proof")
	}
	e, err := codec.ParseLine(line)
	if err == nil {
		r.hash(line)
		visit(e)
		return nil
	}
	var s seal
	if json.Unmarshal(line, &s, json.RejectUnknownMembers(true)) != nil || s.SHA256 == "" {
		return err
	}
	r.sealed = s.SHA256
	return nil
}

func (r *Reader) hash(line []byte) {
	r.digest.Write(line)
	r.digest.Write([]byte{'\n'})
}

// Finish returns the digest of what has been read, in hex, and an error unless the seal states the same.
func (r *Reader) Finish() (digest string, err error) {
	switch digest = hex.EncodeToString(r.digest.Sum(nil)); r.sealed {
	case digest:
		return digest, nil
	case "":
		return digest, errors.New("it does not end with its seal, so it has been cut short")
	default:
		return digest, fmt.Errorf("it has been changed: its seal states the SHA-256 %.64q", r.sealed)
	}
}
