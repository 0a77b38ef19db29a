package gateway

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAKeyThatLeavesTheFileLosesItsAccessAndItsStreams(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "keys")
	save := func(text string) {
		require.NoError(t, os.WriteFile(path+".new", []byte(text), 0o600))
		require.NoError(t, os.Rename(path+".new", path))
	}
	save("admin ann " + adminKey + "\nanalyst bob " + analystKey)
	n := start(t, func(config *Config, _ *limits) { config.Access.KeyFile = path })
	n.as(shopKey).call("GET /v1/me", "").is(401)
	kept, revoked := n.as(adminKey).open("/v1/events?follow=true"), n.as(analystKey).open("/v1/events?follow=true")

	save("admin ann.smith " + adminKey + "\nshop till " + shopKey)
	n.as(shopKey).await("/v1/me", `"shop"`)
	n.as(analystKey).call("GET /v1/me", "").is(401)
	_, err := io.ReadAll(revoked)
	require.ErrorIs(t, err, io.ErrUnexpectedEOF)

	n.as(adminKey).createSale("s", `{"stock":1}`)
	for line := ""; !strings.Contains(line, "SaleCreated"); {
		line, err = kept.ReadString('\n')
		require.NoError(t, err)
	}
}

func TestAnOpenNodeTakesNobodyBehindAProxyForAnAdmin(t *testing.T) {
	t.Parallel()
	n := start(t, func(config *Config, _ *limits) { config.Access.BuyerSecret = buyerSecret })
	n.createSale("s", `{"stock":100,"per_user_limit":0}`)
	const buy = "POST /v1/sales/s/reservations"
	for _, proxy := range [][]string{
		{"X-Forwarded-For", "203.0.113.7"}, {"X-Forwarded-For", "127.0.0.1"}, {"X-Forwarded-For", ""}, {"Forwarded", "for=203.0.113.7"},
		{"X-Real-IP", "203.0.113.7"}, {"X-Forwarded-Host", "shop.example"}, {"X-Forwarded-Proto", "https"}, {"Via", "1.1 Caddy"},
		{"CF-Connecting-IP", "203.0.113.7"},
	} {
		n.call("POST /v1/sales/s/pause", "", proxy...).refused(403, "forbidden").has("proxy")
		n.as("any key at all").call("GET /v1/orders", "", proxy...).refused(403, "forbidden")
		n.call(buy, `{"user_id":"bob","confirm":true}`, proxy...).refused(403, "forbidden")
		n.call("GET /v1/sales/s/stock", "", proxy...).is(200)
		n.as(token(t, nil)).call(buy, `{}`, proxy...).is(201)
	}
	const asNginxSends = "GET /v1/orders HTTP/1.0\r\nHost: 127.0.0.1:8080\r\nConnection: close\r\n\r\n"
	assert.Contains(t, n.dial(asNginxSends).read().is(403).body, "proxy")
	n.dial("GET /v1/orders HTTP/1.1\r\nHost: localhost\r\nx-forwarded-for: 203.0.113.7\r\n\r\n").read().is(403)

	start(t).call("GET /v1/orders", "", "X-Forwarded-For", "203.0.113.7").is(403)
	start(t, withKeys).call("GET /v1/orders", "", "X-Forwarded-For", "203.0.113.7").is(200)
}

func TestATokenOfThePreviousSecretBuysAndOneThatEndsInMillisecondsIsToldWhyNot(t *testing.T) {
	t.Parallel()
	n := start(t, withKeys, func(config *Config, _ *limits) {
		config.Access.BuyerSecret, config.Access.BuyerSecretPrevious = "the secret that has just come into use", buyerSecret
	})
	n.createSale("s", `{"stock":1}`)
	const buy = "POST /v1/sales/s/reservations"
	n.as(token(t, jwt.MapClaims{"exp": time.Now().Add(time.Hour).UnixMilli()})).call(buy, `{}`).refused(401, "unauthenticated").has("not in milliseconds")
	n.as(token(t, nil)).call(buy, `{}`).is(201)
}
