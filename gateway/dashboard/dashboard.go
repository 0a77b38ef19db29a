// Package dashboard holds the operator's dashboard and the sample product page: static files with no build step.
package dashboard

import (
	"embed"
	"io/fs"
)

//go:embed *.html *.css *.js *.svg
var files embed.FS

// Files holds index.html, which the gateway serves at /, and the files it serves at /ui/NAME.
var Files fs.FS = files
