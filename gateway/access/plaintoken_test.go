package access

import (
	"encoding/base64"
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

func acceptPlain(token string) (Caller, bool) {
	return newPlainVerifiers([]byte(testSecret)).Get().(*plainVerifier).accept([]byte(token), time.Now())
}

func TestOnlyARightSignatureTakesTheQuickWay(t *testing.T) {
	const claims = `{"sub":"ann","aud":"flashsale","exp":99999999999,"sales":["a","b"],"early":true}`
	token := sign(t, jwt.SigningMethodHS512, `{"alg":"HS512"}`, claims)
	caller, accepted := acceptPlain(token)
	require.True(t, accepted)
	require.Equal(t, Caller{Roles: Buyer, UserID: "ann", Early: true, sales: []string{"a", "b"}}, caller)
	for i := range token {
		if altered := []byte(token); token[i] != '.' {
			altered[i] ^= 1
			_, accepted = acceptPlain(string(altered))
			require.False(t, accepted, "byte %d", i)
		}
	}
	for _, header := range []string{`{"alg":"none"}`, `{"alg":"HS256"}`} {
		_, accepted = acceptPlain(sign(t, jwt.SigningMethodHS512, header, claims))
		require.False(t, accepted, header)
	}
}

func FuzzWhatTheQuickWayAcceptsTheLibraryDoesToo(f *testing.F) {
	const sound = `"sub":"ann","aud":"flashsale","exp":99999999999`
	for _, claims := range []string{
		`{` + sound + `}`, `{` + sound + `}x`, `{` + sound + `,"exp":1}`, `{` + sound + `,"EXP":1}`, `{` + sound + `,"aud":"other"}`,
		`{` + sound + `,"nbf":99999999999}`, `{` + sound + `,"nbf":1,"iat":1,"iss":{},"jti":7}`, `{` + sound + `,"sales":[]}`,
		`{` + sound + `,"sales":["a"],"sales":null}`, `{` + sound + `,"early":"True"}`, `{"sub":7,"aud":["flashsale"],"exp":99999999999}`,
		`{"sub":"ann","aud":"flashsale"}`, `{"aud":"flashsale","exp":99999999999}`, `{"sub":"ann","exp":99999999999}`,
	} {
		f.Add(claims)
	}
	tokens := newTokens(testSecret)
	f.Fuzz(func(t *testing.T, claims string) {
		token := sign(t, jwt.SigningMethodHS256, `{"alg":"HS256","typ":"JWT"}`, claims)
		if quick, accepted := acceptPlain(token); accepted {
			slow, refusal := tokens.verifyAny(token)
			require.Nil(t, refusal)
			require.Equal(t, slow, quick)
		}
	})
}
