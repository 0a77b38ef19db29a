package main

import (
	"fmt"
	"io"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"flashsale/gateway/client"
	"flashsale/test/rig"
)

// onTerminal runs a command on a pseudo-terminal, at which a person has typed something. All output is in stdout.
func (url tool) onTerminal(t *testing.T, typed string, args ...string) ran {
	t.Helper()
	person, err := os.OpenFile("/dev/ptmx", os.O_RDWR, 0)
	require.NoError(t, err)
	defer person.Close()
	require.NoError(t, unix.IoctlSetPointerInt(int(person.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(person.Fd()), unix.TIOCGPTN)
	require.NoError(t, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(t, err)

	cmd := url.command(t, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = terminal, terminal, terminal
	require.NoError(t, cmd.Start())
	require.NoError(t, terminal.Close())
	_, err = person.WriteString(typed)
	require.NoError(t, err)
	shown, _ := io.ReadAll(person) // The read fails once the command has closed the terminal.
	_ = cmd.Wait()
	return ran{stdout: string(shown), exit: cmd.ProcessState.ExitCode()}
}

func TestAPurgeOnATerminalNamesThePaidOrdersAndAsks(t *testing.T) {
	t.Parallel()
	url := rig.Serve(t).URL
	node, api := tool(url), client.New(url, "")
	defer api.Close()
	node.succeeds(t, "sale", "create", "boots", "--stock=5")
	node.succeeds(t, "sale", "create", "hats", "--stock=5")
	paid, _, err := api.Reserve(t.Context(), "boots", client.Purchase{UserID: "ann\u202e", Confirm: true, PaymentReference: "pay-1"})
	require.NoError(t, err)
	node.fails(t, exitFailure, "reference_mismatch", "payment", paid.ID, "paid", "--reference=pay-2")
	node.succeeds(t, "sale", "end", "boots")
	node.succeeds(t, "sale", "end", "hats")
	node.awaitOutput(t, "pay-2", "payments")
	node.awaitOutput(t, `"charges_to_return": 1`, "sale", "show", "boots", "--json")

	const endOfInput = "\x04"
	for _, typed := range []string{"\n", "no\n", "yesterday\n", endOfInput} {
		declined := node.onTerminal(t, typed, "sale", "purge", "boots")
		assert.Equal(t, exitFailure, declined.exit)
		for _, part := range []string{"sold 1 unit", "1 paid order", paid.ID, `ann\u202e`, "1 charge to return", "Purge boots? [y/N]", "nothing was purged"} {
			assert.Contains(t, declined.stdout, part)
		}
		node.succeeds(t, "sale", "show", "boots")
	}
	assert.Contains(t, node.onTerminal(t, " Yes \n", "sale", "purge", "boots").stdout, "Sale boots is gone.")
	node.fails(t, exitFailure, "(gone)", "sale", "show", "boots")
	assert.Equal(t, ran{stdout: "Sale boots is gone.\r\n"}, node.onTerminal(t, "", "sale", "purge", "boots"))
	assert.Equal(t, ran{stdout: "Sale hats is gone.\r\n"}, node.onTerminal(t, "", "sale", "purge", "hats", "--yes"))
}
