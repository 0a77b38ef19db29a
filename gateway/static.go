package gateway

import (
	"cmp"
	_ "embed" // For the API's description.
	"fmt"
	"io/fs"
	"mime"
	"path"

	"github.com/valyala/fasthttp"

	"flashsale/gateway/dashboard"
	pb "flashsale/proto/flashsale/v1"
)

const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; font-src 'self'; " +
	"connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

//go:embed openapi.yaml
var openAPI []byte

var description = newFile("application/yaml", openAPI)

// file is something that is built into the binary.
type file struct {
	contentType, etag string
	body              []byte
}

func newFile(contentType string, body []byte) file {
	return file{contentType: contentType, body: body, etag: etagOf(body)}
}

func (f file) serve(x *exchange) error {
	x.cacheControl = "no-cache"
	x.header(fasthttp.HeaderContentSecurityPolicy, contentSecurityPolicy)
	x.header(fasthttp.HeaderXContentTypeOptions, "nosniff")
	x.header(fasthttp.HeaderReferrerPolicy, "no-referrer")
	x.sendUnlessKnown(f.contentType, f.body, f.etag)
	return nil
}

func loadDashboard() (map[string]file, error) {
	files := map[string]file{}
	names, err := fs.Glob(dashboard.Files, "*.*")
	if err != nil {
		return nil, fmt.Errorf("list the dashboard's files: %w", err)
	}
	for _, name := range names {
		body, err := fs.ReadFile(dashboard.Files, name)
		if err != nil {
			return nil, fmt.Errorf("read the dashboard: %w", err)
		}
		files[name] = newFile(cmp.Or(mime.TypeByExtension(path.Ext(name)), "application/octet-stream"), body)
	}
	return files, nil
}

func (s *Server) readDashboard(x *exchange) error {
	f, ok := s.files[cmp.Or(x.parameter, "index.html")]
	if !ok {
		return pb.Refuse(pb.Refusal_not_found, "the dashboard has no file %.80q", x.parameter)
	}
	return f.serve(x)
}
