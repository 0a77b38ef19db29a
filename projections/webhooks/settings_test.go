package webhooks

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"flashsale/test/rig/hookrig"
)

func TestBadSettingsAreNamedAndNotQuoted(t *testing.T) {
	urls := func(urls ...string) Settings { return Settings{URLs: urls, Secrets: []string{hookrig.Secret}} }
	for _, c := range []struct {
		settings Settings
		cause    string
	}{
		{urls("shop.example/private"), "must begin with https://"},
		{urls("ftp://shop.example/private"), "must begin with https://"},
		{urls("https:///private"), "and a host"},
		{urls(""), "must begin with https://"},
		{urls("https://shop.example", "https://u:private%@shop.example"), "number 2 is not a URL"},
		{urls("https://shop.example/private path"), "is not a URL"},
		{urls("https://shop.example:99999/private"), "port"},
		{urls("https://a:private@shop.example", "https://b:private@shop.example"), "only in its user or password"},
		{Settings{URLs: []string{"https://shop.example"}, Secrets: []string{"", " "}}, "needs FLASHSALE_WEBHOOK_SECRET"},
		{Settings{Secrets: []string{"privateX"}}, "is not whsec_"},
		{Settings{Secrets: []string{"whsec_"}}, "is not whsec_"},
		{Settings{Secrets: []string{hookrig.Secret, "whsec_private!"}}, "secret number 2"},
		{Settings{Secrets: []string{"whsec_YQ=="}}, "under 16 bytes"},
		{Settings{Secrets: []string{hookrig.Secret, "whsec_privateprivateprivat"}}, "number 2 of FLASHSALE_WEBHOOK_SECRET is under 16 bytes"},
		{Settings{Types: []string{"StockReserved", "HoldExpired"}}, `"HoldExpired" is not an event type; they are ChargeRecorded, ItemsChanged`},
	} {
		err := c.settings.Check()
		require.ErrorContains(t, err, c.cause)
		require.NotContains(t, err.Error(), "private")
	}
}

func TestSpellingsOfOneURLShareItsProgress(t *testing.T) {
	names := func(lists ...string) (names []string) {
		targets, err := parseTargets(lists)
		require.NoError(t, err)
		for _, target := range targets {
			names = append(names, target.name)
		}
		return names
	}
	// The name is in stored checkpoints: it is the beginning of the SHA-256 of this text.
	plain := names("https://shop.example/")
	require.Equal(t, []string{"0ebceea5fcc8e4fb"}, plain)
	for _, same := range []string{"https://shop.example", " HTTPS://Shop.Example:443/#x\n", "https://u:p@shop.example/"} {
		require.Equal(t, plain, names(same), same)
	}
	require.Equal(t, plain, names("https://shop.example", "https://shop.example/"))
	require.Len(t, names("https://shop.example/?a=1,2,https://shop.example/?a=1 http://shop.example\nhttps://shop.example:8443,"), 4)
}

func FuzzSettings(f *testing.F) {
	f.Add("https://shop.example/hook?a=1,2, HTTP://u:p@[::1]:80/x", hookrig.Secret+" whsec_", "StockReserved,LineLeft")
	f.Fuzz(func(t *testing.T, urls, secrets, types string) {
		const private = "private7f3aQ"
		if strings.Contains(urls+types, private) {
			return
		}
		parsed, err := Settings{URLs: []string{urls + "?" + private}, Secrets: []string{secrets + private}, Types: []string{types}}.parse()
		if err != nil {
			require.NotContains(t, err.Error(), private)
			return
		}
		for _, target := range parsed.targets {
			again, err := parseTarget(target.url.String())
			require.NoError(t, err)
			require.Equal(t, target.name, again.name, "a URL's name must not depend on its spelling")
			require.NotContains(t, target.origin, private)
		}
	})
}
