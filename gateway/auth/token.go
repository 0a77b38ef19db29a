package auth

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"errors"
	"fmt"
	"hash"
	"io"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/go-faster/jx"

	"flashsale/gateway/input"
)

const (
	audience = "flashsale"
	// clockSkew is how far a shop's clock may be ahead. .NET sets nbf to the moment of signing, unasked.
	clockSkew = time.Minute
	// leastMilliseconds is the year 2001 as milliseconds. As seconds it is over 30,000 years away, which nobody means.
	leastMilliseconds = 1e12
	// xmlSignature begins the names that .NET gives the same algorithms, with the constants that its samples use.
	xmlSignature = "http://www.w3.org/2001/04/xmldsig-more#hmac-sha"
)

var errSignature = errors.New("token signature is invalid")

var algorithms = map[string]func() hash.Hash{
	"HS256": sha256.New, "HS384": sha512.New384, "HS512": sha512.New,
	xmlSignature + "256": sha256.New, xmlSignature + "384": sha512.New384, xmlSignature + "512": sha512.New,
}

// verifier checks the JWTs that a shop gives its buyers, one at a time. A JWT library would take a third of the time of a
// browser's purchase, so the tests use one only to check this code.
type verifier struct {
	secret []byte
	// mac is for the last header that was read, since a shop's tokens all have the same one.
	header []byte
	mac    hash.Hash

	decoder                 jx.Decoder
	decoded, sum, signature []byte
}

// verify takes a token of three parts. It reads no claim before the signature has been checked.
func (v *verifier) verify(token []byte, now time.Time) (Caller, error) {
	first, last := bytes.IndexByte(token, '.'), bytes.LastIndexByte(token, '.')
	if v.mac == nil || !bytes.Equal(v.header, token[:first]) {
		if err := v.readHeader(token[:first]); err != nil {
			return Caller{}, err
		}
	}
	v.mac.Reset()
	_, _ = v.mac.Write(token[:last])
	v.sum = v.mac.Sum(v.sum[:0])
	v.signature = base64.RawURLEncoding.AppendEncode(v.signature[:0], v.sum)
	if !hmac.Equal(v.signature, token[last+1:]) {
		return Caller{}, errSignature
	}
	var c claims
	if err := v.readObject(token[first+1:last], c.read); err != nil {
		return Caller{}, fmt.Errorf("token is malformed: cannot read the claims: %w", err)
	}
	return c.buyer(now)
}

func (v *verifier) readHeader(header []byte) error {
	var name string
	err := v.readObject(header, func(d *jx.Decoder, key []byte) (err error) {
		if string(key) != "alg" {
			return d.Skip()
		}
		name, err = d.Str()
		return err
	})
	if err != nil {
		return fmt.Errorf("token is malformed: cannot read the header: %w", err)
	}
	algorithm := algorithms[name]
	if algorithm == nil {
		return fmt.Errorf("signing method (alg) must be HS256, HS384 or HS512, not %.64q", name)
	}
	v.header, v.mac = append(v.header[:0], header...), hmac.New(algorithm, v.secret)
	return nil
}

// readObject calls member for each member of a JSON object in Base64.
func (v *verifier) readObject(part []byte, member func(d *jx.Decoder, key []byte) error) (err error) {
	if v.decoded, err = base64.RawURLEncoding.AppendDecode(v.decoded[:0], part); err != nil {
		return err
	}
	d := &v.decoder
	d.ResetBytes(v.decoded)
	if err := d.ObjBytes(member); err != nil {
		return err
	}
	if d.Next() != jx.Invalid || !errors.Is(d.Skip(), io.EOF) {
		return errors.New("something follows the JSON object")
	}
	return nil
}

// claims is what a token says. Its times are in Unix seconds.
type claims struct {
	// subject is raw JSON, since shops write an integer there as they do in user_id.
	subject                []byte
	expires, notBefore     float64
	hasExpiry              bool
	hasAudience, addressed bool
	early                  bool
	weight                 int32
	sales                  []string
}

// read takes a claim's name in any case, or a shop that wrote Sales would not confine its buyer.
func (c *claims) read(d *jx.Decoder, key []byte) (err error) {
	if bytes.ContainsFunc(key, unicode.IsUpper) {
		key = bytes.ToLower(key)
	}
	switch name := string(key); {
	case name == "sub":
		c.subject, err = raw(d)
	case d.Next() == jx.Null:
		c.hasExpiry = c.hasExpiry && name != "exp"
		err = d.Null()
	case name == "exp":
		c.expires, err = seconds(d, "exp")
		c.hasExpiry = true
	case name == "nbf":
		c.notBefore, err = seconds(d, "nbf")
	case name == "iat":
		_, err = seconds(d, "iat")
	case name == "aud":
		c.hasAudience, c.addressed = true, false
		err = oneOrMany(d, c.readAudience)
	case name == "sales":
		c.sales = []string{} // An empty list reaches no sale, and nil reaches all.
		err = oneOrMany(d, c.readSale)
	case name == "early":
		// .NET writes every claim as a string unless it is told the type. Any other value gives no early access.
		var value []byte
		value, err = raw(d)
		c.early, _ = strconv.ParseBool(string(bytes.Trim(value, `"`)))
	case name == "weight":
		var value []byte
		value, err = raw(d)
		weight, refusal := input.Weight(bytes.Trim(value, `"`))
		if c.weight = weight; refusal != nil {
			c.weight = BadWeight
		}
	default:
		err = d.Skip()
	}
	return err
}

func (c *claims) readAudience(d *jx.Decoder) error {
	name, err := d.StrBytes()
	if err != nil {
		return errors.New("aud must be a string, or a list of strings")
	}
	c.addressed = c.addressed || string(name) == audience
	return nil
}

func (c *claims) readSale(d *jx.Decoder) error {
	if d.Next() == jx.String {
		id, err := d.Str()
		c.sales = append(c.sales, id)
		return err
	}
	digits, err := raw(d)
	if err != nil || len(bytes.Trim(digits, "0123456789")) > 0 {
		return errors.New("sales must be a list of ids")
	}
	c.sales = append(c.sales, string(digits))
	return nil
}

func (c *claims) buyer(now time.Time) (Caller, error) {
	var causes []string
	switch {
	case !c.hasExpiry:
		causes = append(causes, "exp claim is required")
	case c.expires >= leastMilliseconds:
		causes = append(causes, "exp must be in seconds since 1970, not in milliseconds")
	case float64(now.Unix()) >= c.expires:
		causes = append(causes, "token is expired")
	}
	if c.notBefore >= leastMilliseconds {
		causes = append(causes, "nbf must be in seconds since 1970, not in milliseconds")
	} else if float64(now.Add(clockSkew).Unix()) < c.notBefore {
		causes = append(causes, "token is not valid yet")
	}
	if !c.hasAudience {
		causes = append(causes, "aud claim is required")
	} else if !c.addressed {
		causes = append(causes, "token has invalid audience")
	}
	if causes != nil {
		return Caller{}, errors.New(strings.Join(causes, ", "))
	}
	if c.subject == nil {
		return Caller{}, errors.New("sub is required")
	}
	userID, refusal := input.UserID("sub", c.subject)
	if refusal != nil {
		return Caller{}, errors.New(refusal.GetDetail())
	}
	return Caller{Roles: Buyer, UserID: userID, Early: c.early, Weight: c.weight, sales: c.sales}, nil
}

// oneOrMany reads each value of a list, or a lone value: .NET writes a claim that has one value without a list.
func oneOrMany(d *jx.Decoder, read func(*jx.Decoder) error) error {
	if d.Next() == jx.Array {
		return d.Arr(read)
	}
	return read(d)
}

func raw(d *jx.Decoder) ([]byte, error) {
	value, err := d.Raw()
	return bytes.TrimSpace(value), err
}

// seconds reads a time, which may have a fraction, or be in a string.
func seconds(d *jx.Decoder, name string) (float64, error) {
	value, _ := raw(d) // It is empty after an error.
	value = bytes.Trim(value, `"`)
	number, err := strconv.ParseFloat(string(value), 64)
	if err != nil || !jx.Valid(value) {
		return 0, errors.New(name + " must be a number of seconds")
	}
	return math.Floor(number), nil
}
