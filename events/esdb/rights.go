package esdb

import (
	"fmt"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// access is a use of a stream, with the rights that it takes in an access control list.
type access struct{ verb, onEvents, onMetadata string }

var (
	toRead  = access{"read", "$r", "$mr"}
	toWrite = access{"write", "$w", "$mw"}
)

// explain replaces a denial, in which the server names neither the stream nor the right. Other errors stay as they are.
func (a access) explain(name string, err error) error {
	if status.Code(err) != codes.PermissionDenied {
		return err
	}
	if stream, isMetadata := strings.CutPrefix(name, metadataPrefix); isMetadata {
		return fmt.Errorf("the user may not %s the metadata of %s; grant the right %s on that stream", a.verb, stream, a.onMetadata)
	}
	return fmt.Errorf("the user may not %s %s; grant the right %s on that stream", a.verb, name, a.onEvents)
}
