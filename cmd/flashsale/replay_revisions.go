package main

import (
	"fmt"

	"github.com/go-faster/jx"
)

// revisionCheck finds the first gap or repeat in the streams of an export. Either would make a report's sums wrong.
type revisionCheck struct {
	decoder jx.Decoder
	next    map[string]int64
	broken  error
}

// note fails only for a line that is not an event.
func (c *revisionCheck) note(line []byte) error {
	var stream string
	var revision int64
	c.decoder.ResetBytes(line)
	err := c.decoder.ObjBytes(func(d *jx.Decoder, name []byte) (err error) {
		switch string(name) {
		case "stream":
			stream, err = d.Str()
		case "revision":
			revision, err = d.Int64()
		default:
			err = d.Skip()
		}
		return err
	})
	if err != nil || c.broken != nil {
		return err
	}
	switch expected := c.next[stream]; {
	case revision > expected:
		c.broken = fmt.Errorf("the export lacks revision %d of %s; a replay needs all of a sale's events, in the log's order", expected, stream)
	case revision < expected:
		c.broken = fmt.Errorf("the export repeats revision %d of %s, which would count twice", revision, stream)
	default:
		c.next[stream]++
	}
	return nil
}
