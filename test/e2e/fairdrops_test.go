package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"flashsale/gateway/client"
	"flashsale/test/rig"
)

// The page's script, fed by the page's commands, must print exactly the buyers who hold.
func TestTheManualsScriptNamesTheWinnersOfADraw(t *testing.T) {
	t.Parallel()
	needPrograms(t, "bash", "curl", "jq", "python3")
	shop := serve(t, embedded(t))
	s := shop.sale(t, "drop")
	const stock, entrants = 100, 400 // The page's commands name the sale and its stock.
	put := fmt.Sprintf(`{"stock":%d,"per_user_limit":3,"draw_opens_at":"2020-01-01T00:00:00Z","starts_at":"2999-01-01T00:00:00Z"}`, stock)
	_, err := s.send("PUT", "", "", put)
	require.NoError(t, err)
	entries := make([]string, entrants)
	for i := range entries {
		user := []string{`"u-%d"`, `%d`, `"Zoë 李 %d"`, `" \"a\\%d "`}[i%4]
		entries[i] = fmt.Sprintf(`{"user_id":`+user+`,"quantity":%d,"wait":true,"weight":%d,"idempotency_key":"k"}`, i, 1+i%3, 1+i/4%16)
	}
	answer, err := s.send("POST", "/reservations/batch", "", `{"purchases":[`+strings.Join(entries, ",")+`]}`)
	require.NoError(t, err)
	require.Equal(t, entrants, strings.Count(answer, `"status":"waiting"`))

	var waiting []client.Reservation
	rig.Await(t, "the entries' rows", func() error {
		waiting = s.orders(client.OrderQuery{Status: "waiting"})
		return want(entrants, len(waiting))
	})
	for _, entry := range waiting[:entrants/4] {
		s.done(s.cancel(entry.ID))
	}
	_, err = s.send("PATCH", "", "", fmt.Sprintf(`{"starts_at":%q}`, time.Now().Format(time.RFC3339Nano)))
	require.NoError(t, err)

	var winners []string
	rig.Await(t, "every unit to be held", func() error {
		winners = nil
		var units int64
		for _, hold := range s.orders(client.OrderQuery{Status: "held"}) {
			winners, units = append(winners, hold.UserID+"\n"), units+hold.Quantity
		}
		return want(stock, units)
	})
	s.awaitState("sold_out")
	folder := t.TempDir()
	printed := checkDrawAsTheManualSays(t, shop.URL, folder)
	named := strings.SplitAfter(printed, "\n")
	require.ElementsMatch(t, winners, named[:len(named)-1])

	// An editor saves the list with a byte-order mark and CRLF. The mark comes just before the first winner.
	list, err := os.ReadFile(filepath.Join(folder, "entries.txt"))
	require.NoError(t, err)
	lines := strings.Split(strings.TrimSuffix(string(list), "\n"), "\n")
	first := slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, strings.TrimSuffix(named[0], "\n")+"\t") })
	lines[0], lines[first] = lines[first], lines[0]
	draw, err := shop.api.Draw(t.Context(), "drop")
	require.NoError(t, err)
	script := exec.CommandContext(t.Context(), "python3", "winners.py", draw.Seed, fmt.Sprint(stock))
	script.Dir, script.Stdin, script.Stderr = folder, strings.NewReader("\uFEFF"+strings.Join(lines, "\r\n")), t.Output()
	again, err := script.Output()
	require.NoError(t, err)
	require.Equal(t, printed, string(again))
}

func checkDrawAsTheManualSays(t *testing.T, url, folder string) string {
	t.Helper()
	page, err := os.ReadFile(filepath.Join(rig.Root(t), "docs", "fair-drops.md"))
	require.NoError(t, err)
	blocks := map[string]string{}
	for _, block := range fencedBlock.FindAllStringSubmatch(string(page), -1) {
		blocks[block[1]] += block[2]
	}
	const prelude = "set -euo pipefail\nadmin() { curl -fsS -X \"$1\" \"$FLASHSALE_URL$2\"; }\n"
	shell := exec.CommandContext(t.Context(), "bash", "-c", prelude+blocks["sh"])
	shell.Dir, shell.Env, shell.Stderr = folder, []string{"FLASHSALE_URL=" + url, "PATH=" + os.Getenv("PATH")}, t.Output()
	require.NoError(t, os.WriteFile(filepath.Join(shell.Dir, "winners.py"), []byte(blocks["python"]), 0o600))
	printed, err := shell.Output()
	require.NoError(t, err)
	return string(printed)
}
