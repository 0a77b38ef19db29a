package gateway

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"maps"
	"net"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	adminKey    = "the-key-of-the-admin"
	shopKey     = "the-key-of-the-shop"
	analystKey  = "the-key-of-the-analyst"
	buyerSecret = "a secret of at least thirty-two bytes"
)

func withKeys(config *Config, _ *limits) {
	config.Access = Access{AdminKeys: []string{adminKey}, ShopKeys: []string{shopKey}, AnalystKeys: []string{analystKey}, BuyerSecret: buyerSecret}
}

// sign makes a token for ann, with some claims changed, or removed if they are nil.
func sign(t *testing.T, method jwt.SigningMethod, key any, changes jwt.MapClaims) string {
	t.Helper()
	claims := jwt.MapClaims{"sub": "ann", "aud": "flashsale", "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(claims, changes)
	maps.DeleteFunc(claims, func(_ string, value any) bool { return value == nil })
	signed, err := jwt.NewWithClaims(method, claims).SignedString(key)
	require.NoError(t, err)
	return signed
}

func token(t *testing.T, changes jwt.MapClaims) string {
	t.Helper()
	return sign(t, jwt.SigningMethodHS256, []byte(buyerSecret), changes)
}

func TestEveryRouteWithEveryCaller(t *testing.T) {
	t.Parallel()
	const everyone = "stranger buyer shop analyst admin"
	rules := map[string]struct{ allowed, body string }{
		"GET /v1/sales":                            {allowed: "shop analyst admin"},
		"GET /v1/sales/{sale}":                     {allowed: "shop analyst admin"},
		"PUT /v1/sales/{sale}":                     {"admin", `{"stock":1000,"per_user_limit":0}`},
		"PATCH /v1/sales/{sale}":                   {"admin", `{"name":"n"}`},
		"POST /v1/sales/{sale}/pause":              {allowed: "admin"},
		"POST /v1/sales/{sale}/resume":             {allowed: "admin"},
		"POST /v1/sales/{sale}/end":                {allowed: "admin"},
		"PATCH /v1/reservations/{id}":              {"buyer shop admin", `{"quantity":1}`},
		"POST /v1/sales/{sale}/adjustments":        {"admin", `{"delta":1}`},
		"POST /v1/sales/{sale}/draw":               {"admin", realRound},
		"GET /v1/sales/{sale}/stock":               {allowed: everyone},
		"GET /v1/sales/{sale}/stock/live":          {allowed: everyone},
		"GET /v1/sales/{sale}/draw":                {allowed: everyone},
		"GET /v1/sales/{sale}/segments":            {allowed: "shop analyst admin"},
		"GET /v1/sales/{sale}/activity":            {allowed: "shop analyst admin"},
		"GET /v1/sales/{sale}/audit":               {allowed: "analyst admin"},
		"POST /v1/sales/{sale}/reservations":       {"buyer shop admin", `{"user_id":"ann"}`},
		"POST /v1/sales/{sale}/reservations/batch": {"shop admin", `{"purchases":[{"user_id":"ann"}]}`},
		"GET /v1/reservations/{id}":                {allowed: "buyer shop admin"},
		"POST /v1/reservations/{id}/cancel":        {allowed: "buyer shop admin"},
		"POST /v1/reservations/{id}/confirm":       {allowed: "shop admin"},
		"POST /v1/reservations/{id}/refund":        {allowed: "shop admin"},
		"POST /v1/reservations/{id}/extend":        {"shop admin", `{"expires_at":"2001-01-01T00:00:00Z"}`},
		"DELETE /v1/sales/{sale}":                  {allowed: "admin"},
		"GET /v1/sales/{sale}/demand":              {allowed: "shop analyst admin"},
		"GET /v1/sales/{sale}/reservations":        {allowed: "buyer shop admin"},
		"POST /v1/payments":                        {"shop admin", `{"reservation_id":"{id}","outcome":"paid"}`},
		"POST /v1/items/preview":                   {"admin", "id,stock\nS,1"},
		"GET /v1/me":                               {allowed: "buyer shop analyst admin"},
		"GET /v1/orders":                           {allowed: "shop analyst admin"},
		"GET /v1/payments":                         {allowed: "shop analyst admin"},
		"GET /v1/sales/{sale}/revenue":             {allowed: "shop analyst admin"},
		"GET /v1/events":                           {allowed: "analyst admin"},
		"GET /v1/log":                              {allowed: "shop analyst admin"},
		"POST /v1/log/recovered":                   {allowed: "admin"},
		"GET /v1/projections":                      {allowed: "analyst admin"},
		"POST /v1/projections/{name}/rebuild":      {allowed: "admin"},
		"POST /v1/webhooks/{name}/skip":            {allowed: "admin"},
		"POST /v1/webhooks/{name}/forget":          {allowed: "admin"},
		"GET /v1/webhooks":                         {allowed: "analyst admin"},
		"GET /metrics":                             {allowed: "analyst admin"},
		"GET /healthz":                             {allowed: everyone},
		"GET /readyz":                              {allowed: everyone},
		"GET /openapi.yaml":                        {allowed: everyone},
		"GET /":                                    {allowed: everyone},
		"GET /ui/{file}":                           {allowed: everyone},
	}
	callers := []struct{ name, role, key string }{
		{"an admin", "admin", adminKey}, {"a shop", "shop", shopKey}, {"an analyst", "analyst", analystKey}, {"a buyer", "buyer", token(t, nil)},
		{"no key", "stranger", ""},
		{"an unknown key", "stranger", adminKey + "2"},
		{"the buyer secret", "stranger", buyerSecret},
		{"an expired token", "stranger", token(t, jwt.MapClaims{"exp": time.Now().Add(-time.Second).Unix()})},
		{"a token that ends in milliseconds", "stranger", token(t, jwt.MapClaims{"exp": time.Now().Add(-time.Hour).UnixMilli()})},
		{"a token without an end", "stranger", token(t, jwt.MapClaims{"exp": nil})},
		{"a token for later", "stranger", token(t, jwt.MapClaims{"nbf": time.Now().Add(time.Hour).Unix()})},
		{"a token for another audience", "stranger", token(t, jwt.MapClaims{"aud": "warehouse"})},
		{"a token for no audience", "stranger", token(t, jwt.MapClaims{"aud": nil})},
		{"a token for nobody", "stranger", token(t, jwt.MapClaims{"sub": nil})},
		{"a token for an empty name", "stranger", token(t, jwt.MapClaims{"sub": ""})},
		{"a token whose sales are no ids", "stranger", token(t, jwt.MapClaims{"sales": map[string]string{"1": "other"}})},
		{"an unsigned token", "stranger", sign(t, jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType, nil)},
		{"a foreign token", "stranger", sign(t, jwt.SigningMethodHS256, []byte("another shop's secret"), nil)},
		{"a token of another algorithm", "stranger", sign(t, jwt.SigningMethodEdDSA, ed25519.NewKeyFromSeed([]byte(buyerSecret)[:ed25519.SeedSize]), nil)},
	}
	n := start(t, withKeys)
	require.Len(t, n.server.routes, len(rules))
	for i, r := range n.server.routes {
		name, sale := r.method+" "+r.path, strconv.Itoa(i)
		n.createSale(sale, rules["PUT /v1/sales/{sale}"].body)
		require.Contains(t, rules, name, "a new route needs a row here")
		require.NotZero(t, r.rule, "%s has no rule", name)
		reservation := n.reserve(sale, "ann")
		if strings.HasSuffix(name, "/refund") {
			n.call("POST "+reservation+"/confirm", "").is(200)
		}
		line := strings.NewReplacer("{sale}", sale, "/v1/reservations/{id}", reservation, "{name}", "stock", "{file}", "product.html").Replace(name)
		switch name {
		case "DELETE /v1/sales/{sale}":
			n.finish(sale, reservation)
		case "POST /v1/sales/{sale}/draw":
			line = "POST " + n.awaitingRealRound() + "/draw"
		case "GET /v1/sales/{sale}/reservations":
			line += "?user_id=ann"
		}
		for _, caller := range callers {
			answer := n.as(caller.key).call(line, strings.ReplaceAll(rules[name].body, "{id}", path.Base(reservation)))
			switch {
			case slices.Contains(strings.Fields(rules[name].allowed), caller.role):
				assert.Less(t, answer.status, 300, "%s with %s: %s", name, caller.name, answer.body)
			case caller.role == "stranger":
				assert.Equal(t, 401, answer.status, "%s with %s", name, caller.name)
			default:
				assert.Equal(t, 403, answer.status, "%s with %s", name, caller.name)
			}
		}
	}
}

func TestABuyerActsOnlyForThemselves(t *testing.T) {
	t.Parallel()
	n := start(t, withKeys)
	n.createSale("s", `{"stock":10,"per_user_limit":0}`)
	ann := n.as(token(t, nil))
	const buy = "POST /v1/sales/s/reservations"
	own := "/v1/reservations/" + ann.call(buy, `{"confirm":false}`).is(201).has(`"user_id":"ann"`).text("id")
	ann.call(buy, "").is(201).has(`"user_id":"ann"`, `"quantity":1`)
	for _, body := range []string{`{"user_id":"bob"}`, `{"confirm":true}`, `{"reference":"paid"}`} {
		ann.call(buy, body).refused(403, "forbidden")
	}
	ann.call(buy, `{}`+strings.Repeat(" ", smallBytes)).refused(413, "too_large")
	n.as(token(t, jwt.MapClaims{"sub": 9007199254740993})).call(buy, `{"user_id":"9007199254740993"}`).is(201)

	others := n.reserve("s", "bob")
	missing := ann.call("GET /v1/reservations/gone.00000000010123456789abcdef", "").refused(404, "not_found")
	assert.Equal(t, missing.body, ann.call("GET "+others, "").body)
	assert.Equal(t, missing.body, ann.call("POST "+others+"/cancel", "").body)
	n.call("GET "+others, "").has(`"status":"held"`)

	for _, sales := range [][]string{{"other"}, {}} {
		confined := n.as(token(t, jwt.MapClaims{"sales": sales}))
		confined.call(buy, `{}`).refused(403, "forbidden")
		confined.call("POST "+own+"/cancel", "").refused(403, "forbidden")
	}
	n.as(token(t, jwt.MapClaims{"sales": []string{"other", "s"}})).call("POST "+own+"/cancel", "").is(200).has(`"status":"cancelled"`)
}

func TestOnlyTokenHoldersAreRateLimited(t *testing.T) {
	t.Parallel()
	n := start(t, withKeys, func(config *Config, _ *limits) { config.Access.BuyerRate = 0.001 })
	n.createSale("s", `{"stock":10,"per_user_limit":0}`)
	n.as(token(t, nil)).reserve("s", "ann")
	limited := n.as(token(t, jwt.MapClaims{"jti": "a fresh token"})).call("POST /v1/sales/s/reservations", `{}`).refused(429, "rate_limited")
	assert.Regexp(t, `^(9\d\d|1000)$`, limited.header.Get("Retry-After"))
	n.as(token(t, jwt.MapClaims{"sub": "bob"})).reserve("s", "bob")
	n.as(shopKey).reserve("s", "ann")
}

func TestPagesOfOtherOriginsReachStockAndBuyersRoutes(t *testing.T) {
	t.Parallel()
	const allowOrigin = "Access-Control-Allow-Origin"
	page := []string{"Origin", "https://shop.example"}
	n := start(t, withKeys)
	n.createSale("s", `{"stock":10}`)
	for _, path := range []string{"/v1/sales/s/stock", "/v1/sales/s/stock/live", "/v1/sales/unknown/stock"} {
		assert.Equal(t, "*", n.as("").call("GET "+path, "", page...).header.Get(allowOrigin), path)
	}
	preflight := n.as("").call("OPTIONS /v1/sales/s/reservations", "", page...).is(204).header
	assert.Equal(t, "*", preflight.Get(allowOrigin))
	assert.Equal(t, "POST, GET", preflight.Get("Access-Control-Allow-Methods"))
	assert.Subset(t, strings.Split(preflight.Get("Access-Control-Allow-Headers"), ", "), []string{"Authorization", "Content-Type", "Idempotency-Key"})
	for key, status := range map[string]int{token(t, nil): 201, "": 401} {
		header := n.as(key).call("POST /v1/sales/s/reservations", `{}`, page...).is(status).header
		assert.Equal(t, "*", header.Get(allowOrigin))
		assert.Equal(t, "Date, Age, Retry-After, Idempotent-Replayed", header.Get("Access-Control-Expose-Headers"))
	}
	for _, line := range []string{"OPTIONS /v1/sales/s", "OPTIONS /v1/sales/s/reservations/batch", "GET /v1/orders"} {
		assert.Empty(t, n.call(line, "", page...).header.Get(allowOrigin), line)
	}

	withoutBuyers := start(t, withKeys, func(config *Config, _ *limits) { config.Access.BuyerSecret = "" })
	assert.Empty(t, withoutBuyers.call("OPTIONS /v1/sales/s/reservations", "", page...).is(405).header.Get(allowOrigin))
	withoutBuyers.as(sign(t, jwt.SigningMethodHS256, []byte{}, nil)).call("POST /v1/sales/s/reservations", `{}`).is(401)
}

func TestAnOpenNodeServesOnlyItsOwnMachineAndPages(t *testing.T) {
	t.Parallel()
	n := start(t, func(config *Config, _ *limits) {
		config.Access = Access{BuyerSecret: buyerSecret}
	})
	const create, terms = "PUT /v1/sales/s", `{"stock":1}`
	for _, headers := range [][]string{
		{"Origin", "https://shop.example"}, {"Origin", "null"}, {"Origin", "http://127.0.0.1:1"}, {"Sec-Fetch-Site", "cross-site"},
		{"Host", "rebound.example"}, {"Host", "rebound.example", "Origin", "http://rebound.example"},
	} {
		n.call(create, terms, headers...).refused(403, "forbidden")
	}
	n.call("GET /v1/orders", "", "Host", "rebound.example").refused(403, "forbidden")
	n.call(create, terms, "Origin", n.server.URL(), "Sec-Fetch-Site", "same-origin").is(201)
	n.call(create, terms, "Host", "localhost:8080").is(200)

	page := []string{"Origin", "http://localhost:3000"}
	n.call("GET /v1/sales/s/stock", "", page...).is(200)
	n.call("POST /v1/sales/s/reservations", `{"user_id":"ann"}`, page...).refused(403, "forbidden")
	id := n.as(token(t, nil)).call("POST /v1/sales/s/reservations", `{}`, page...).is(201).text("id")
	n.call("GET /v1/reservations/"+id, "", page...).refused(403, "forbidden")
	n.as(token(t, nil)).call("POST /v1/reservations/"+id+"/confirm", "").refused(403, "forbidden")

	start(t, withKeys).call(create, terms, "Host", "shop.example", "Origin", "https://admin.example").is(201)
}

func TestAnOpenNodeRefusesToListenBeyondLoopback(t *testing.T) {
	t.Parallel()
	for _, address := range []string{":0", "0.0.0.0:0", "[::]:0"} {
		server, err := New(Config{})
		require.NoError(t, err)
		assert.ErrorContains(t, server.Listen(address), "FLASHSALE_ADMIN_KEYS")
		require.NoError(t, server.Shutdown(t.Context()))
	}
}

func TestTLS(t *testing.T) {
	t.Parallel()
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(t, err)
	both := slices.Concat(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
	path := filepath.Join(t.TempDir(), "node.pem")
	require.NoError(t, os.WriteFile(path, both, 0o600))

	_, err = New(Config{Access: Access{TLSCert: path}})
	require.ErrorContains(t, err, "both a certificate and a key")

	n := start(t, func(config *Config, _ *limits) { config.Access = Access{TLSCert: path, TLSKey: path} })
	roots := x509.NewCertPool()
	require.True(t, roots.AppendCertsFromPEM(both))
	n.client.Transport.(*http.Transport).TLSClientConfig = &tls.Config{RootCAs: roots}
	assert.True(t, strings.HasPrefix(n.server.URL(), "https://"))
	n.createSale("s", `{"stock":1}`)
	n.call("PUT /v1/sales/s", strings.Repeat(" ", maxCatalogueBytes+1)).refused(413, "too_large")
	assert.Contains(t, nextData(t, n.open("/v1/sales/s/stock/live")), `"remaining":1`)
}
