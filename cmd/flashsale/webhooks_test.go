package main

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"flashsale/gateway/client"

	"github.com/stretchr/testify/require"

	"flashsale/test/rig"
	"flashsale/test/rig/hookrig"
)

func TestWebhooksShowsWhyAReceiverIsBehind(t *testing.T) {
	t.Parallel()
	receiver := hookrig.Start(t)
	receiver.Answer(hookrig.Always(http.StatusBadGateway))
	node := tool(rig.Serve(t, "--webhook", receiver.URL, "--webhook-secret", hookrig.Secret).URL)
	node.succeeds(t, "sale", "create", "boots", "--stock=1")
	require.Regexp(t, `^NAME .*\n\w{16} +http://127.0.0.1:\d+ +retrying .* [1-9]\d* +the receiver answered 502 Bad Gateway\b`,
		node.awaitOutput(t, "retrying", "webhooks"))

	receiver.Answer(hookrig.Always(http.StatusOK))
	require.Contains(t, node.awaitOutput(t, `"state": "live"`, "webhooks", "--json"), `"error": null`)
}

func TestForgettingAURLThatIsGoneLetsAPurgeFinish(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	rig.Serve(t, "--data", folder, "--webhook", hookrig.Start(t).URL, "--webhook-secret", hookrig.Secret).Kill()
	served := rig.Serve(t, "--data", folder)
	node, api := tool(served.URL), client.New(served.URL, "")
	defer api.Close()
	node.succeeds(t, "sale", "create", "boots", "--stock=1")
	node.succeeds(t, "sale", "end", "boots")
	require.NoError(t, api.Purge(t.Context(), "boots"))
	awaitLogged := func(text string) {
		rig.Await(t, "the node to log "+text, func() error {
			if !strings.Contains(served.Output(), text) {
				return errors.New("it has not")
			}
			return nil
		})
	}
	name := regexp.MustCompile(`(\w{16}) +http://127.0.0.1:\d+ +absent`).FindStringSubmatch(node.awaitOutput(t, "absent", "webhooks"))[1]
	awaitLogged("flashsale webhooks forget " + name)
	require.NotContains(t, served.Output(), "removed the events")

	node.succeeds(t, "webhooks", "forget", name)
	awaitLogged("removed the events")
	node.awaitOutput(t, "no webhooks", "webhooks")
}

func TestASkipIsLoggedWithWhoAskedForIt(t *testing.T) {
	t.Parallel()
	const key = "the-key-of-ann-the-admin"
	keys := filepath.Join(t.TempDir(), "keys")
	require.NoError(t, os.WriteFile(keys, []byte("admin ann "+key+"\n"), 0o600))
	receiver := hookrig.Start(t)
	receiver.Limit(hookrig.BodyLimit{Bytes: 1000, Status: http.StatusRequestEntityTooLarge})
	served := rig.Serve(t, "--keys", keys, "--webhook", receiver.URL, "--webhook-secret", hookrig.Secret)
	node := tool(served.URL)
	create := []string{"sale", "create", "boots", "--key", key}
	for size := range 50 {
		create = append(create, fmt.Sprintf("--item=size-%d=1", size))
	}
	node.succeeds(t, create...)

	hint := regexp.MustCompile(`flashsale (webhooks skip (\w{16}) --event (\S+))`).FindStringSubmatch(node.awaitOutput(t, "skip", "webhooks", "--key", key))
	command, name, event := append(strings.Fields(hint[1]), "--key", key), hint[2], hint[3]
	require.Contains(t, node.succeeds(t, command...), "Skipped the event "+event+" (SaleCreated, ")
	require.Equal(t, "boots", decoded[client.Skipped](t, node.succeeds(t, append(command, "--json")...)).Event.SaleID)
	node.awaitOutput(t, `"skipped": 1`, "webhooks", "--json", "--key", key)
	logged := regexp.MustCompile(`skipped an event.*`).FindAllString(served.Output(), -1)
	require.Len(t, logged, 1, "the repeat skipped nothing")
	require.Contains(t, logged[0], "webhook="+name+" by=ann event="+event)

	node.fails(t, 1, "no event is being refused", "webhooks", "skip", name, "--key", key)
	node.fails(t, 1, "no webhook with this name", "webhooks", "skip", "kafka", "--key", key)
}
