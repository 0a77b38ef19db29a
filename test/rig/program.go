package rig

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// Program is the absolute path of a flashsale that is built already.
type Program string

// Command runs the program in place of this checkout.
func (p Program) Command(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	return command(t, string(p), args)
}

// Node is a node of the program that has yet to start. If it is given a certificate, this process must trust that.
func (p Program) Node(t testing.TB, flags ...string) *Node {
	t.Helper()
	n := newNode(t, flags)
	n.command = p.Command
	if slices.Contains(flags, "--tls-cert") {
		n.URL = strings.Replace(n.URL, "http:", "https:", 1)
	}
	return n
}

// Serve starts a node of the program, and waits until it is ready.
func (p Program) Serve(t testing.TB, flags ...string) *Node {
	t.Helper()
	n := p.Node(t, flags...)
	n.Restart(t)
	return n
}
