package events

import "context"

// Loader is a store that has a quicker read for the writer of a stream.
type Loader interface {
	// LoadStream is ReadStream from the start, except that a stream which has lost all its events may pass for a new one.
	// An append to it, and Head, still fail with ErrEventsLost.
	LoadStream(ctx context.Context, stream Stream) Pages
}

// Load reads a whole stream for a writer that will rely on nothing in it until an append has succeeded.
func Load(ctx context.Context, store StreamReader, stream Stream) Pages {
	if loader, ok := store.(Loader); ok {
		return loader.LoadStream(ctx, stream)
	}
	return store.ReadStream(ctx, stream, 0)
}
