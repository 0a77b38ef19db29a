package node

import (
	"os"
	"runtime/debug"
	"sync"
)

// ballast is never touched, so it takes address space and no memory. It counts as live heap all the same.
var ballast []byte //nolint:unused // Being held is its use.

// relaxCollector lets the heap grow by 64 MiB plus half of what is live between collections. With Go's default,
// a small heap is collected many times a second in a rush, and a large one doubles. GOGC or GOMEMLIMIT overrides it.
var relaxCollector = sync.OnceFunc(func() {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		ballast = make([]byte, 128<<20)
		debug.SetGCPercent(50)
	}
})
