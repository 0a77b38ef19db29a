//go:build linux

package powercut

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

const sectorBytes = 512

type kind string

const (
	create     kind = "create" // If the file is not there.
	remove     kind = "remove"
	write      kind = "write"
	truncate   kind = "truncate"
	syncFile   kind = "sync"
	syncFolder kind = "sync the folder"
)

type operation struct {
	kind kind
	file string
	// offset is the new size, in a truncation.
	offset int
	data   []byte
}

// record is what was done in one folder, in order.
type record struct {
	mu         sync.Mutex
	operations []operation
}

func (r *record) add(o operation) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.operations = append(r.operations, o)
}

func (r *record) length() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.operations)
}

// disk knows what is durable, and what is only in the cache.
type disk struct {
	// named is the folder as the process sees it, and durable as its last sync left it.
	named, durable map[string]*file
	// renamed is named after each change since then.
	renamed []map[string]*file
}

type file struct {
	durable  []byte
	unsynced []operation
}

func newDisk() *disk {
	return &disk{named: map[string]*file{}}
}

func (d *disk) apply(o operation) {
	switch f := d.named[o.file]; o.kind {
	case create:
		if f == nil {
			d.named[o.file] = new(file)
			d.renamed = append(d.renamed, maps.Clone(d.named))
		}
	case remove:
		delete(d.named, o.file)
		d.renamed = append(d.renamed, maps.Clone(d.named))
	case write, truncate:
		f.unsynced = append(f.unsynced, o)
	case syncFile:
		f.durable, f.unsynced = f.overlay(f.durable, func() bool { return true }), nil
	case syncFolder:
		d.durable, d.renamed = maps.Clone(d.named), nil
	}
}

// overlay applies those sectors and truncations that survive.
func (f *file) overlay(content []byte, survives func() bool) []byte {
	resize := func(size int) { content = append(content, make([]byte, max(0, size-len(content)))...)[:size] }
	for _, o := range f.unsynced {
		if o.kind == truncate && survives() {
			resize(o.offset)
		}
		for at, rest := o.offset, o.data; len(rest) > 0; {
			part := rest[:min(len(rest), sectorBytes-at%sectorBytes)]
			if survives() {
				resize(max(len(content), at+len(part)))
				copy(content[at:], part)
			}
			at, rest = at+len(part), rest[len(part):]
		}
	}
	return content
}

// cut writes what a power cut leaves to a new folder. Each sector that was not synced survives by the given chance, and so
// do the folder's changes, up to the first that does not.
func (d *disk) cut(t *testing.T, chance float64, random *rand.Rand) (folder string) {
	survives := func() bool { return random.Float64() < chance }
	files := d.durable
	for i := 0; i < len(d.renamed) && survives(); i++ {
		files = d.renamed[i]
	}
	folder = t.TempDir()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		content := files[name].overlay(bytes.Clone(files[name].durable), survives)
		require.NoError(t, os.WriteFile(filepath.Join(folder, name), content, 0o600))
	}
	return folder
}

// digest is the same for two folders only if their files are.
func digest(t *testing.T, folder string) (sums string) {
	files, err := os.ReadDir(folder)
	require.NoError(t, err)
	for _, f := range files {
		content, err := os.ReadFile(filepath.Join(folder, f.Name()))
		require.NoError(t, err)
		sums += fmt.Sprintf("%s %x\n", f.Name(), sha256.Sum256(content))
	}
	return sums
}
