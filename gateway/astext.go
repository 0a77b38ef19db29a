package gateway

import (
	"bytes"

	"github.com/valyala/fasthttp"
)

// orAsText gives an answer of the type application/SUBTYPE the type text/SUBTYPE, for a client whose Accept begins
// with that. Generated clients hand on any text, but refuse an application type that they cannot parse.
func orAsText(subtype string, serve func(*exchange) error) func(*exchange) error {
	textType := "text/" + subtype
	return func(x *exchange) error {
		err := serve(x)
		x.header(fasthttp.HeaderVary, fasthttp.HeaderAccept)
		if err == nil && bytes.HasPrefix(x.http.Request.Header.Peek(fasthttp.HeaderAccept), []byte(textType)) {
			x.http.SetContentType(textType + "; charset=utf-8")
		}
		return err
	}
}
