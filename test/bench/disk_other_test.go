//go:build !linux

package bench

import "testing"

func delaySyncs(b *testing.B) { b.Skip("only Linux can delay a process's syncs") }

func delaySyncsIfAsked() {}
