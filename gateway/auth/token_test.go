package auth

import (
	"encoding/base64"
	"encoding/json"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/require"
)

const testSecret = "0123456789abcdef0123456789abcdef"

func sign(t testing.TB, method jwt.SigningMethod, header, claims string) string {
	signed := base64.RawURLEncoding.EncodeToString([]byte(header)) + "." + base64.RawURLEncoding.EncodeToString([]byte(claims))
	signature, err := method.Sign(signed, []byte(testSecret))
	require.NoError(t, err)
	return signed + "." + base64.RawURLEncoding.EncodeToString(signature)
}

const (
	usualHeader = `{"alg":"HS256","typ":"JWT"}`
	soundClaims = `"sub":"ann","aud":"flashsale","exp":99999999999`
)

func TestOnlyARightSignatureIsAccepted(t *testing.T) {
	const claims = `{` + soundClaims + `,"sales":["a","b"],"early":true}`
	v, token := verifier{secret: []byte(testSecret)}, sign(t, jwt.SigningMethodHS512, `{"alg":"HS512"}`, claims)
	for i := range token {
		caller, err := v.verify([]byte(token), time.Now())
		require.NoError(t, err)
		require.Equal(t, Caller{Roles: Buyer, UserID: "ann", Early: true, sales: []string{"a", "b"}}, caller)
		if altered := []byte(token); token[i] != '.' {
			altered[i] ^= 1
			_, err = v.verify(altered, time.Now())
			require.Error(t, err, "byte %d", i)
		}
	}
	for header, cause := range map[string]string{
		`{"alg":"none"}`: `not "none"`, `{}`: "signing method", `{"alg":"HS256"}`: "signature is invalid",
		``: "cannot read the header", `{"alg":"HS512"}x`: "cannot read the header", `{"alg":512}`: "cannot read the header",
	} {
		_, err := v.verify([]byte(sign(t, jwt.SigningMethodHS512, header, claims)), time.Now())
		require.ErrorContains(t, err, cause, header)
	}
}

// refusedClaims has the cause of each refusal.
var refusedClaims = map[string]string{
	`{` + soundClaims + `}x`:                      "malformed",
	`[]`:                                          "malformed",
	`{` + soundClaims + `,"exp":1}`:               "token is expired",
	`{` + soundClaims + `,"EXP":1}`:               "token is expired",
	`{` + soundClaims + `,"exp":"NaN"}`:           "exp must be a number",
	`{` + soundClaims + `,"exp":1700000000000}`:   "exp must be in seconds since 1970, not in milliseconds",
	`{` + soundClaims + `,"exp":"1.7e15"}`:        "exp must be in seconds",
	`{` + soundClaims + `,"nbf":1700000000000}`:   "nbf must be in seconds",
	`{` + soundClaims + `,"iat":true}`:            "iat must be a number",
	`{` + soundClaims + `,"nbf":99999999999}`:     "not valid yet",
	`{` + soundClaims + `,"aud":"other"}`:         "invalid audience",
	`{` + soundClaims + `,"aud":[]}`:              "invalid audience",
	`{` + soundClaims + `,"aud":["flashsale",7]}`: "aud must be a string",
	`{` + soundClaims + `,"sales":[{}]}`:          "sales must be a list of ids",
	`{` + soundClaims + `,"sub":""}`:              "sub must be 1 to 128 bytes",
	`{` + soundClaims + `,"sub":null}`:            "sub must be a string",
	`{"sub":"ann","aud":"flashsale"}`:             "exp claim is required",
	`{"sub":"ann","aud":"flashsale","exp":null}`:  "exp claim is required",
	`{"aud":"flashsale","exp":99999999999}`:       "sub is required",
	`{"sub":"ann","exp":99999999999}`:             "aud claim is required",
	`{"sub":"ann","exp":1}`:                       "token is expired, aud claim is required",
}

func TestARefusedTokenIsToldTheCause(t *testing.T) {
	ring := keyring(t, Credentials{BuyerSecret: testSecret})
	for claims, cause := range refusedClaims {
		caller, refusal := ring.Identify([]byte("Bearer " + sign(t, jwt.SigningMethodHS256, usualHeader, claims)))
		require.Zero(t, caller, claims)
		require.Contains(t, refusal.GetDetail(), cause, claims)
	}
}

func TestClaimsInEachOfTheirForms(t *testing.T) {
	v := verifier{secret: []byte(testSecret)}
	for claims, want := range map[string]Caller{
		`"nbf":1,"iat":1.5,"iss":{},"jti":7,"other":[null],"sales":null`:   {UserID: "ann"},
		`"exp" : "99999999999", "aud" : ["other", "flashsale"], "sub" : 7`: {UserID: "7"},
		`"sales":[]`:                    {UserID: "ann", sales: []string{}},
		`"Sales":"\u0061","sales":null`: {UserID: "ann", sales: []string{"a"}},
		`"sales":[ 42, "b" ]`:           {UserID: "ann", sales: []string{"42", "b"}},
		`"early":"True"`:                {UserID: "ann", Early: true},
		`"early":"soon"`:                {UserID: "ann"},
		`"weight":16.0`:                 {UserID: "ann", Weight: 16},
		`"Weight":"4"`:                  {UserID: "ann", Weight: 4},
		`"weight":0`:                    {UserID: "ann", Weight: BadWeight},
		`"weight":{"kg":70}`:            {UserID: "ann", Weight: BadWeight},
		`"weight":null`:                 {UserID: "ann"},
	} {
		want.Roles = Buyer
		caller, err := v.verify([]byte(sign(t, jwt.SigningMethodHS256, usualHeader, `{`+soundClaims+`,`+claims+`}`)), time.Now())
		require.NoError(t, err, claims)
		require.Equal(t, want, caller, claims)
	}
}

func FuzzWhatIsAcceptedALibraryAcceptsToo(f *testing.F) {
	f.Add(`{` + soundClaims + `,"nbf":1,"sales":["a"],"early":true}`)
	for claims := range refusedClaims {
		f.Add(claims)
	}
	v := verifier{secret: []byte(testSecret)}
	parser := jwt.NewParser(jwt.WithAudience(audience), jwt.WithExpirationRequired(), jwt.WithLeeway(clockSkew))
	f.Fuzz(func(t *testing.T, claims string) {
		token := sign(t, jwt.SigningMethodHS256, usualHeader, claims)
		if _, err := v.verify([]byte(token), time.Now()); err != nil {
			return
		}
		var read struct {
			jwt.RegisteredClaims
			// The library takes only strings for these.
			Sub json.RawMessage `json:"sub"`
			Iss json.RawMessage `json:"iss"`
			Jti json.RawMessage `json:"jti"`
		}
		_, err := parser.ParseWithClaims(token, &read, func(*jwt.Token) (any, error) { return v.secret, nil })
		require.NoError(t, err)
	})
}

func BenchmarkIdentifyABuyer(b *testing.B) {
	ring := keyring(b, Credentials{BuyerSecret: testSecret})
	header := []byte("Bearer " + sign(b, jwt.SigningMethodHS256, usualHeader, `{"sub":"buyer-123456","aud":"flashsale","exp":99999999999}`))
	for b.Loop() {
		if _, refusal := ring.Identify(header); refusal != nil {
			b.Fatal(refusal)
		}
	}
}
