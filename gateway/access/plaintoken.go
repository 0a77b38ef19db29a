package access

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"hash"
	"strconv"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/go-faster/jx"

	"flashsale/gateway/input"
)

// plainVerifier accepts the tokens that most libraries write, at a fifth of the cost of the JWT library, which would
// otherwise be a third of a browser's purchase. It refuses nothing: whatever it does not accept goes to the library.
type plainVerifier struct {
	// macs is by the encoded header, which names the algorithm.
	macs          map[string]hash.Hash
	decoder       jx.Decoder
	sum, expected []byte
	claims        []byte
}

func newPlainVerifiers(secret []byte) *sync.Pool {
	return &sync.Pool{New: func() any {
		v := &plainVerifier{macs: map[string]hash.Hash{}}
		for name, digest := range map[string]func() hash.Hash{"HS256": sha256.New, "HS384": sha512.New384, "HS512": sha512.New} {
			mac, alg := hmac.New(digest, secret), `"alg":"`+name+`"`
			for _, header := range []string{`{` + alg + `}`, `{` + alg + `,"typ":"JWT"}`, `{"typ":"JWT",` + alg + `}`} {
				v.macs[base64.RawURLEncoding.EncodeToString([]byte(header))] = mac
			}
		}
		return v
	}}
}

// accept takes a token of three parts.
func (v *plainVerifier) accept(token []byte, now time.Time) (Caller, bool) {
	first, last := bytes.IndexByte(token, '.'), bytes.LastIndexByte(token, '.')
	mac := v.macs[string(token[:first])]
	if mac == nil {
		return Caller{}, false
	}
	mac.Reset()
	_, _ = mac.Write(token[:last])
	v.sum = mac.Sum(v.sum[:0])
	if v.expected = base64.RawURLEncoding.AppendEncode(v.expected[:0], v.sum); !hmac.Equal(v.expected, token[last+1:]) {
		return Caller{}, false
	}
	var err error
	if v.claims, err = base64.RawURLEncoding.AppendDecode(v.claims[:0], token[first+1:last]); err != nil || !utf8.Valid(v.claims) {
		return Caller{}, false
	}
	return v.readClaims(now)
}

// readClaims accepts only claims that it knows, each in its usual form.
func (v *plainVerifier) readClaims(now time.Time) (Caller, bool) {
	caller, d, plain := Caller{Roles: Buyer}, &v.decoder, true
	var addressed, unexpired bool
	d.ResetBytes(v.claims)
	err := d.ObjBytes(func(d *jx.Decoder, key []byte) error {
		name := string(key)
		value, err := d.Raw()
		switch value = bytes.TrimSpace(value); name {
		case "sub":
			id, refusal := input.UserID("sub", value)
			caller.UserID, plain = id, plain && refusal == nil
		case "aud":
			addressed = string(value) == `"`+audience+`"` || string(value) == `["`+audience+`"]`
			plain = plain && addressed
		case "exp":
			unexpired, plain = now.Unix() < seconds(value), plain && seconds(value) > 0
		case "nbf":
			plain = plain && seconds(value) > 0 && seconds(value) <= now.Unix()
		case "iat":
			plain = plain && seconds(value) > 0
		case "early":
			caller.Early, plain = string(value) == "true", plain && (string(value) == "true" || string(value) == "false")
		case "sales":
			plain = plain && caller.sales == nil
			caller.sales = plainIDs(value)
			plain = plain && caller.sales != nil
		case "iss", "jti":
		default:
			plain = false
		}
		return err
	})
	return caller, err == nil && plain && addressed && unexpired && caller.UserID != "" && jx.Valid(v.claims)
}

// seconds is 0 unless a value is a whole number that a time can hold.
func seconds(value []byte) int64 {
	const bits = 40
	if number, err := strconv.ParseInt(string(value), 10, bits); err == nil {
		return number
	}
	return 0
}

// plainIDs is nil unless a value is a list of some strings, with nothing escaped.
func plainIDs(value []byte) (ids []string) {
	if bytes.IndexByte(value, '\\') >= 0 {
		return nil
	}
	err := jx.DecodeBytes(value).Arr(func(d *jx.Decoder) error {
		id, err := d.Str()
		ids = append(ids, id)
		return err
	})
	if err != nil {
		return nil
	}
	return ids
}
