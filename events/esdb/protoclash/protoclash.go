// Package protoclash lets the EventStoreDB client and Proto.Actor's cluster share a binary. Both register a file
// named gossip.proto, with different messages, and protobuf would panic over the name before main.
//
// Go initialises the packages that are ready in the order of their import paths, so this one runs before either
// of them for as long as it imports only os and its path sorts before "github.com".
package protoclash

import "os"

func init() {
	_ = os.Setenv("GOLANG_PROTOBUF_REGISTRATION_CONFLICT", "ignore") // It fails only for a malformed name.
}
