package main

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"flashsale/test/rig"
)

func TestAMistakeWithASecretIsRefusedAndPrintsNone(t *testing.T) {
	t.Parallel()
	const first, second = "hush-0123456789-one", "hush-0123456789-two"
	address := rig.FreeAddress(t)
	nobody := tool("http://" + address)
	serve := func(args ...string) []string { return append([]string{"serve", "--listen", address}, args...) }
	for _, c := range []struct {
		exit  int
		cause string
		args  []string
	}{
		{exitUsage, "after --admin-keys; separate several values with commas", serve("--admin-keys", first, second)},
		{exitUsage, "after --shop-keys", serve("--shop-keys="+first+",", second)},
		{exitUsage, "after --buyer-secret", serve("--buyer-secret", "hush", "hush", "little", "baby")},
		{exitUsage, "as --admin-keys=VALUE", serve("--admin-keys", "-"+first)},
		{exitUsage, "as --buyer-secret=VALUE", serve("--buyer-secret", "--"+first)},
		{exitUsage, "unknown flag --admin-keys...; give a flag and its value as two arguments", serve("--admin-keys " + first)},
		{exitUsage, `unknown flag --admin-key, did you mean "--admin-keys"?`, serve("--admin-key=" + first)},
		{exitUsage, "too many arguments for serve", []string{"serve", "FLASHSALE_ADMIN_KEYS=" + first}},
		{exitUsage, "after --key", []string{"webhooks", "--key", "Bearer", first}},
		{exitUsage, `unexpected argument craete, did you mean "create"?`, []string{"sale", "craete"}},
		{exitFailure, "FLASHSALE_ADMIN_KEYS is under 16 bytes", serve("--admin-keys", "hush")},
		{exitFailure, "FLASHSALE_BUYER_SECRET_PREVIOUS is under 16 bytes", serve("--buyer-secret", rig.BuyerSecret, "--buyer-secret-previous", "hush")},
		{exitFailure, "FLASHSALE_WEBHOOK_SECRET is under 16 bytes", serve("--webhook", string(nobody), "--webhook-secret", "whsec_hush")},
	} {
		result := nobody.fails(t, c.exit, c.cause, c.args...)
		assert.NotContains(t, result.stdout+result.stderr, "hush")
	}
}

func TestHelpNamesNoVariableForAnArgument(t *testing.T) {
	t.Parallel()
	nobody := tool("http://" + rig.FreeAddress(t))
	for _, command := range [][]string{{"draw", "verify"}, {"webhooks", "skip"}, {"webhooks", "forget"}} {
		assert.NotContains(t, nobody.succeeds(t, append(command, "--help")...), "($-)")
	}
}
