package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"flashsale/test/rig"
)

// ran is what a finished command left.
type ran struct {
	stdout, stderr string
	exit           int
}

func runToEnd(t *testing.T, cmd *exec.Cmd) ran {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		require.NoError(t, err)
	}
	return ran{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// tool runs commands against the node at a URL.
type tool string

func (url tool) command(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	cmd := rig.Command(t, args...)
	cmd.Env = append(cmd.Env, "FLASHSALE_URL="+string(url))
	return cmd
}

// succeeds returns stdout.
func (url tool) succeeds(t *testing.T, args ...string) string {
	t.Helper()
	result := runToEnd(t, url.command(t, args...))
	require.Zero(t, result.exit, "%v: %s", args, result.stderr)
	assert.NotContains(t, result.stderr, "\r", "a bar was drawn without a terminal")
	return result.stdout
}

// fails expects one line on stderr that names the cause.
func (url tool) fails(t *testing.T, exit int, cause string, args ...string) ran {
	t.Helper()
	result := runToEnd(t, url.command(t, args...))
	assert.Equal(t, exit, result.exit, args)
	assert.Contains(t, result.stderr, cause)
	assert.Regexp(t, `^flashsale: \PC+\n$`, result.stderr)
	return result
}

func decoded[T any](t *testing.T, text string) (value T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(text), &value), text)
	return value
}

// standIn is for answers that a real node cannot be made to give on cue.
func standIn(t *testing.T, handler http.HandlerFunc) tool {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return tool(server.URL)
}

func TestBadFlagsGetOneLineThatNamesTheCause(t *testing.T) {
	t.Parallel()
	nobody := tool("http://" + rig.FreeAddress(t))
	nobody.fails(t, exitUsage, "--sale", "replay")
	nobody.fails(t, exitUsage, "offset", "replay", "--sale=s", "--until=2030-11-11T10:00:00")
	nobody.fails(t, exitUsage, "not a sale id", "sale", "show", "../"+hostileText)
	nobody.fails(t, exitUsage, "--withdraw takes units away", "sale", "restock", "a", "-5")
	nobody.fails(t, exitUsage, "xml", "events", "--format=xml")
	nobody.fails(t, exitUsage, "everything", "rebuild", "everything")
	nobody.fails(t, exitFailure, "batch must be", "load", "--sale=s", "--batch=1001")
	nobody.fails(t, exitFailure, "--follow needs", "events", "--follow", "--format=parquet")
	nobody.fails(t, exitFailure, "no answer from the node", "load", "--sale=s")
	nobody.fails(t, exitFailure, "no answer from the node", "events", "--follow")
	withPassword := tool(strings.Replace(string(nobody), "//", "//me:hunter2@", 1))
	assert.NotContains(t, withPassword.fails(t, exitUsage, "use --key (from FLASHSALE_URL)", "audit").stderr, "hunter2")
}

func TestAnEmptyVariableMeansTheDefault(t *testing.T) {
	t.Parallel()
	cmd := standIn(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `{"sales":[]}`+"\n") }).command(t, "audit")
	cmd.Env = append(cmd.Env, "FLASHSALE_SALE=", "FLASHSALE_JSON=")
	assert.Equal(t, ran{stdout: "There are no sales to audit.\n"}, runToEnd(t, cmd))
}

func TestACutFeedLeavesTheLastExportAndNoOtherFile(t *testing.T) {
	t.Parallel()
	node := standIn(t, func(w http.ResponseWriter, _ *http.Request) {
		const event = `{"id":"00000000-0000-4000-8000-%012[1]x","position":"%016[1]x%048[1]x","stream":"sale-s","revision":%[1]d,` +
			`"type":%q,"time":"2030-11-11T12:00:00Z","data":{"terms":{"segments":1}}}` + "\n"
		_, _ = fmt.Fprintf(w, event, 0, "SaleCreated")
		for revision := 1; revision < 5000; revision++ {
			_, _ = fmt.Fprintf(w, event, revision, "SaleTermsChanged")
		}
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	})
	folder := t.TempDir()
	last := filepath.Join(folder, "last.csv")
	require.NoError(t, os.WriteFile(last, []byte("yesterday"), 0o600))
	for _, name := range []string{"last.csv", "new.jsonl", "new.parquet"} {
		node.fails(t, exitFailure, "cut before its end", "events", "--output", filepath.Join(folder, name))
	}
	node.fails(t, exitFailure, "would overwrite", "events", "--follow", "--output", last)
	assert.Empty(t, node.fails(t, exitFailure, "cut before its end", "replay", "--sale=s").stdout)

	left, err := os.ReadDir(folder)
	require.NoError(t, err)
	assert.Len(t, left, 1)
	kept, err := os.ReadFile(last)
	require.NoError(t, err)
	assert.Equal(t, "yesterday", string(kept))
}

func TestAFindingInAnySaleFailsTheAudit(t *testing.T) {
	t.Parallel()
	// The stock view has lost b.
	const log = `{"type":"SaleCreated","sale_id":"a"}
{"type":"StockReserved","sale_id":"a","data":{"user_id":"SaleCreated"}}
{"type":"SaleCreated","sale_id":"b"}
`
	node := standIn(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, map[string]string{
			"/v1/sales":             `{"sales":[{"id":"a"}],"next_cursor":"c"}`,
			"/v1/sales?cursor=c":    `{"sales":[{"id":"invented"}],"next_cursor":null}`,
			"/v1/events":            log,
			"/v1/sales/a/audit":     `{"sale_id":"a","ok":true,"uncompared":3}`,
			"/v1/sales/b/audit":     `{"sale_id":"b","ok":false,"findings":[{"check":"orders","subject":"row r1","detail":"\u001b[2J"}]}`,
			"/v1/sales/blank/audit": `{}`,
		}[r.URL.RequestURI()])
	})
	all := node.fails(t, exitFailure, "2 findings", "audit").stdout
	assert.Contains(t, all, `orders: row r1: \u001b[2J`)
	assert.Contains(t, all, "stock of invented: the log has no such sale")
	assert.Equal(t, 1, strings.Count(all, "passed"))
	assert.Regexp(t, `passed.*\n.*not compared with the last 3 events`, node.succeeds(t, "audit", "--sale=a"))
	node.fails(t, exitFailure, "neither a pass nor a finding", "audit", "--sale=blank")
}

func TestRebuildFailsIfTheRebuildDoes(t *testing.T) {
	t.Parallel()
	const (
		live    = `"state":"live"`
		running = `"state":"rebuilding","rebuild":{"fraction":0.5}`
		full    = `,"error":"the disk is full"`
	)
	// The last status repeats.
	reporting := func(statuses ...string) tool {
		var polls atomic.Int64
		return standIn(t, func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodGet {
				_, _ = io.WriteString(w, `{"projections":[{"name":"orders",`+statuses[min(int(polls.Add(1)), len(statuses))-1]+`}]}`)
			}
		})
	}
	withoutWaiting := []string{"rebuild", "orders", "--patience=0s"}
	assert.Empty(t, reporting(live, running, running+full).fails(t, exitFailure, "the disk is full", withoutWaiting...).stdout)
	reporting(running+full).fails(t, exitFailure, "the disk is full", withoutWaiting...)
	reporting(live, `"state":"failing"`+full).fails(t, exitFailure, "the disk is full", withoutWaiting...)
	reporting(live+full, running+full, live).succeeds(t, withoutWaiting...)
	reporting(live, running+full, live).succeeds(t, "rebuild", "orders", "--patience=1m")
}

func TestARestockIsRetriedWithItsKey(t *testing.T) {
	t.Parallel()
	keys := make(chan string, 2)
	node := standIn(t, func(w http.ResponseWriter, r *http.Request) {
		if keys <- r.Header.Get("Idempotency-Key"); len(keys) == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		_, _ = io.WriteString(w, `{"total":1500}`)
	})
	assert.Equal(t, "Sale s has 1,500 units in total.\n", node.succeeds(t, "sale", "restock", "s", "500"))
	first := <-keys
	assert.NotEmpty(t, first)
	assert.Equal(t, first, <-keys)
}
