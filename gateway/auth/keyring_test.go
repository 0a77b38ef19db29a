package auth

import (
	"bytes"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

// Every key of these tests has "hush" in it, which no error and no log may.
const (
	annKey = "hush-0123456789-ann"
	bobKey = "hush-0123456789-bob"
	eveKey = "hush-0123456789-eve"
)

func keyring(t testing.TB, c Credentials) *Keyring {
	t.Helper()
	ring, err := NewKeyring(c, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	return ring
}

func saved(t *testing.T, text string) (path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "keys.txt")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// who is the role and the name of a key's holder, or empty for a key that is refused.
func who(ring *Keyring, key string) string {
	caller, _ := ring.Identify([]byte("Bearer " + key))
	return strings.TrimSpace(caller.Roles.String() + " " + caller.Name())
}

func TestAKeyOfAVariableIsNamedByItsRoleAndPosition(t *testing.T) {
	ring := keyring(t, Credentials{Keys: map[Roles][]string{Shop: {annKey, "", " " + bobKey + "\n", annKey}, Admin: {eveKey}}})
	assert.Equal(t, []string{"shop shop-1", "shop shop-3", "admin admin-1"}, []string{who(ring, annKey), who(ring, bobKey), who(ring, eveKey)})
	_, refusal := ring.Identify([]byte("bearer  " + annKey))
	assert.Nil(t, refusal)
	for _, header := range []string{
		"", "Bearer ", annKey, "Basic " + annKey, "Bearer " + annKey[1:], "Bearer " + annKey + "x", "Bearer " + strings.ToUpper(annKey), "Bearer a.b.c",
	} {
		caller, refusal := ring.Identify([]byte(header))
		assert.Zero(t, caller, header)
		assert.NotNil(t, refusal, header)
	}
}

func TestAKeyFileIsReadAsPeopleSaveIt(t *testing.T) {
	const clean = "admin ann@shop.example " + annKey + "\nshop zoë " + bobKey + "\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, "\n", "\r\n"))
	require.NoError(t, err)
	for name, text := range map[string]string{
		"clean":            clean,
		"no last newline":  strings.TrimSpace(clean),
		"Notepad":          "\uFEFF" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"PowerShell":       utf16,
		"carriage returns": strings.ReplaceAll(clean, "\n", "\r"),
		"joined files":     "\uFEFF" + strings.ReplaceAll(clean, "\n", "\n\uFEFF"),
		"padding":          "\n  " + strings.NewReplacer(" ", " \t\u00a0", "\n", " \n\n").Replace(clean),
		"comments":         "# caf\xe9 keys\n#admin eve " + eveKey + "\n" + strings.ReplaceAll(clean, "\n", " # since May\n"),
		"case and quotes":  `Admin "ann@shop.example" "` + annKey + "\"\nSHOP zoë '" + bobKey + "'",
		"a repeated line":  clean + clean,
	} {
		ring := keyring(t, Credentials{KeyFile: saved(t, text)})
		assert.Equal(t, []string{"admin ann@shop.example", "shop zoë", ""}, []string{who(ring, annKey), who(ring, bobKey), who(ring, eveKey)}, name)
	}
}

func TestAKeyFileStandsBesideTheVariables(t *testing.T) {
	const hashKey = "#" + bobKey
	ring := keyring(t, Credentials{Keys: map[Roles][]string{Admin: {annKey, eveKey}}, KeyFile: saved(t, "admin ann "+annKey+"\nadmin ann '"+hashKey+"'")})
	assert.Equal(t, []string{"admin ann", "admin ann", "admin admin-2"}, []string{who(ring, annKey), who(ring, hashKey), who(ring, eveKey)})
}

func TestAKeyThatIsCommentedOutIsRevoked(t *testing.T) {
	ring := keyring(t, Credentials{KeyFile: saved(t, "admin ann "+annKey+"\nadmin bob #"+bobKey+"\nshop eve # "+eveKey)})
	assert.Equal(t, []string{"admin ann", "", "", ""}, []string{who(ring, annKey), who(ring, bobKey), who(ring, "#"+bobKey), who(ring, eveKey)})
}

func TestBadCredentialsAreNamedAndNotQuoted(t *testing.T) {
	file := func(text string) Credentials { return Credentials{KeyFile: saved(t, text)} }
	admins := func(keys ...string) map[Roles][]string { return map[Roles][]string{Admin: keys} }
	for cause, credentials := range map[string]Credentials{
		"key number 2 of FLASHSALE_ADMIN_KEYS is under 16 bytes":          {Keys: admins(annKey, " hush-0123456789 ")},
		"FLASHSALE_BUYER_SECRET is under 16 bytes":                        {BuyerSecret: "hush-0123456789\n"},
		"FLASHSALE_BUYER_SECRET_PREVIOUS is under 16 bytes":               {BuyerSecret: testSecret, BuyerSecretPrevious: "hush"},
		"PREVIOUS needs FLASHSALE_BUYER_SECRET":                           {BuyerSecretPrevious: annKey},
		"has a line break":                                                {Keys: admins(annKey + "\n" + bobKey)},
		"SHOP_KEYS is also key number 1 of FLASHSALE_ADMIN_KEYS":          {Keys: map[Roles][]string{Admin: {annKey}, Shop: {annKey}}},
		"cannot have two roles":                                           {Keys: admins(annKey), KeyFile: saved(t, "shop till "+annKey)},
		"has the name of key number 1":                                    {Keys: admins(annKey), KeyFile: saved(t, "admin admin-1 "+bobKey)},
		"--keys takes the path of a file":                                 {KeyFile: annKey},
		"no-keys.txt: no such file":                                       {KeyFile: "there-are-no-keys.txt"},
		"regular file":                                                    {KeyFile: t.TempDir()},
		"over 1 MiB":                                                      file(strings.Repeat("#", maxKeyFileBytes+1)),
		"has no keys":                                                     file("# Nobody yet.\n"),
		"the key on line 2 of":                                            file("\r\nadmin ann hush"),
		"cannot have two names":                                           file("admin ann " + annKey + "\nadmin bob " + annKey),
		"three words, ROLE NAME KEY, with spaces between them, and has 1": file("admin,ann," + annKey),
		"and has 2":               file("admin " + annKey),
		"and has 4":               file("admin Ann Smith " + annKey),
		"begin with the role":     file(annKey + " ann admin"),
		"its key before its name": file("admin " + testSecret + " hush.smith@shop.example"),
		"has a key for its name":  file("admin " + annKey + " " + annKey),
		"a name of up to 64":      file("admin =hush() " + annKey),
		"must have another name":  file("shop Kafka " + annKey),
		"is not UTF-8":            file("shop zo\xeb " + annKey),
		"invisible character":     file("shop till " + annKey + "\u200b"),
	} {
		_, err := NewKeyring(credentials, slog.New(slog.DiscardHandler))
		require.ErrorContains(t, err, cause)
		assert.NotContains(t, err.Error(), "hush")
		assert.NotContains(t, err.Error(), testSecret)
	}
	keyring(t, Credentials{Keys: admins("0123456789abcdef"), BuyerSecret: "fedcba9876543210"})
}

func TestOnlyAWholeAndSoundVersionOfTheKeyFileReplacesTheKeys(t *testing.T) {
	var logged bytes.Buffer
	path := saved(t, "admin ann "+annKey)
	ring, err := NewKeyring(Credentials{KeyFile: path}, slog.New(slog.NewTextHandler(&logged, nil)))
	require.NoError(t, err)
	holders := func(polls int) []string {
		for range polls {
			ring.poll()
		}
		return []string{who(ring, annKey), who(ring, bobKey), who(ring, "")}
	}
	save := func(text string) { require.NoError(t, os.WriteFile(path, []byte(text), 0o600)) }
	onlyAnn := []string{"admin ann", "", ""}

	save("admin bob " + bobKey[:17])
	assert.Equal(t, onlyAnn, holders(1), "the file is being saved")
	for _, bad := range []string{"", "admin bob " + bobKey + "\n" + eveKey, "admin bob hush"} {
		save(bad)
		assert.Equal(t, onlyAnn, holders(4), bad)
	}
	require.NoError(t, os.Remove(path))
	assert.Equal(t, onlyAnn, holders(4))
	assert.Equal(t, 4, strings.Count(logged.String(), "level=ERROR"), "each bad version is logged once")

	save("admin bob " + bobKey)
	assert.Equal(t, []string{"", "admin bob", ""}, holders(2))
	assert.NotContains(t, logged.String(), "hush")
}

func TestTheLastKeyOfTheFileCanBeRevokedBesideAVariable(t *testing.T) {
	path := saved(t, "shop bob "+bobKey)
	ring := keyring(t, Credentials{Keys: map[Roles][]string{Admin: {annKey}}, KeyFile: path})
	require.NoError(t, os.Truncate(path, 0))
	ring.poll()
	ring.poll()
	assert.Equal(t, []string{"admin admin-1", ""}, []string{who(ring, annKey), who(ring, bobKey)})
}

func TestThePreviousBuyerSecretIsAcceptedBesideTheCurrent(t *testing.T) {
	token := sign(t, jwt.SigningMethodHS256, usualHeader, `{`+soundClaims+`}`)
	for _, c := range []Credentials{{BuyerSecret: testSecret, BuyerSecretPrevious: annKey}, {BuyerSecret: annKey, BuyerSecretPrevious: testSecret}} {
		ring := keyring(t, c)
		assert.Equal(t, "buyer buyer", who(ring, token))
		_, refusal := ring.Identify([]byte("Bearer " + sign(t, jwt.SigningMethodHS256, usualHeader, `{`+soundClaims+`,"exp":1}`)))
		assert.Contains(t, refusal.GetDetail(), "token is expired")
	}
	assert.Empty(t, who(keyring(t, Credentials{BuyerSecret: annKey, BuyerSecretPrevious: bobKey}), token))
}
