package eventloop

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"github.com/valyala/fasthttp"
)

// maxSpare bounds the requests that a loop keeps for reuse.
const maxSpare = 256

// framer turns bytes into requests and responses into bytes, with fasthttp's own parser and writer.
type framer struct {
	config *Config
	input  bytes.Reader
	reader *bufio.Reader
	target fasthttp.URI
	output bytes.Buffer
	writer *bufio.Writer
	spare  []*Request
}

func newFramer(config *Config) *framer {
	f := &framer{config: config}
	f.reader, f.writer = bufio.NewReaderSize(&f.input, config.MaxHeaderBytes), bufio.NewWriter(&f.output)
	return f
}

// verdict is what the beginning of a connection's bytes holds.
type verdict uint8

const (
	whole verdict = iota
	incomplete
	unsuited
)

// parse returns the first request and its size, if that is whole.
func (f *framer) parse(data []byte) (*Request, int, verdict) {
	r := f.take()
	r.Init2(nil, nil, false)
	f.input.Reset(data)
	f.reader.Reset(&f.input)
	header, v := &r.Request.Header, unsuited
	if err := header.Read(f.reader); err != nil {
		if errors.Is(err, io.EOF) {
			v = incomplete
		}
	} else if f.config.suits(header) && f.target.Parse(header.Host(), header.RequestURI()) == nil {
		start := len(data) - f.input.Len() - f.reader.Buffered()
		if end := start + max(0, header.ContentLength()); end <= len(data) {
			r.Request.SetBodyRaw(data[start:end])
			return r, end, whole
		}
		v = incomplete
	}
	f.release(r)
	return nil, 0, v
}

func (f *framer) take() (r *Request) {
	if last := len(f.spare) - 1; last >= 0 {
		r, f.spare = f.spare[last], f.spare[:last]
	} else {
		r = &Request{framer: f}
	}
	r.Response.Header.SetNoDefaultContentType(true)
	return r
}

func (f *framer) release(r *Request) {
	r.Request.Reset()
	r.Response.Reset()
	if r.socket = nil; len(f.spare) < maxSpare {
		f.spare = append(f.spare, r)
	}
}

// write adds a response to the output, and releases the request.
func (f *framer) write(r *Request, last bool) {
	if last {
		r.SetConnectionClose()
	}
	r.Response.SkipBody = r.IsHead()
	f.writer.Reset(&f.output)      // A panic may have left part of another connection's answer.
	_ = r.Response.Write(f.writer) // A buffer takes everything.
	_ = f.writer.Flush()
	f.release(r)
}
