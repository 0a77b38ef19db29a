package access

import (
	"bytes"
	"encoding/json"
	"errors"
	"strconv"
	"sync"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"flashsale/gateway/input"
	pb "flashsale/proto/flashsale/v1"
)

const (
	audience = "flashsale"
	// clockSkew is how far a shop's clock may be ahead. .NET sets nbf to the moment of signing, unasked.
	clockSkew = time.Minute
)

// .NET names the same algorithms by their URIs in XML Signature, given the constants that its samples use.
func init() {
	for bits, method := range map[string]jwt.SigningMethod{"256": jwt.SigningMethodHS256, "384": jwt.SigningMethodHS384, "512": jwt.SigningMethodHS512} {
		jwt.RegisterSigningMethod("http://www.w3.org/2001/04/xmldsig-more#hmac-sha"+bits, func() jwt.SigningMethod { return method })
	}
}

// tokens verifies the JWTs that a shop gives its buyers.
type tokens struct {
	parser *jwt.Parser
	secret jwt.Keyfunc
	plain  *sync.Pool
}

type claims struct {
	jwt.RegisteredClaims
	// Buyer takes the place of Subject, since shops write an integer there as they do in user_id.
	Buyer json.RawMessage `json:"sub"`
	Sales saleList        `json:"sales"`
	// Early may be a string, since .NET writes every claim as one unless it is told the type.
	Early json.RawMessage `json:"early"`
	// These two are not used, so they may be of any type.
	Issuer json.RawMessage `json:"iss"`
	ID     json.RawMessage `json:"jti"`
}

// GetNotBefore allows for clockSkew, which the parser's own leeway would add to exp as well.
func (c *claims) GetNotBefore() (*jwt.NumericDate, error) {
	if c.NotBefore == nil {
		return nil, nil
	}
	return jwt.NewNumericDate(c.NotBefore.Add(-clockSkew)), nil
}

// saleList is nil only if the claim is absent or null. .NET writes a claim that has one value without a list.
type saleList []string

func (l *saleList) UnmarshalJSON(claim []byte) error {
	var values []json.RawMessage
	if json.Unmarshal(claim, &values) != nil {
		values = []json.RawMessage{claim}
	} else if values == nil {
		return nil
	}
	*l = make(saleList, len(values))
	for i, value := range values {
		if len(bytes.Trim(value, "0123456789")) == 0 {
			(*l)[i] = string(value)
		} else if json.Unmarshal(value, &(*l)[i]) != nil {
			return errors.New("sales must be a list of ids")
		}
	}
	return nil
}

func newTokens(secret string) *tokens {
	key := []byte(secret)
	return &tokens{
		parser: jwt.NewParser(jwt.WithValidMethods([]string{"HS256", "HS384", "HS512"}), jwt.WithAudience(audience), jwt.WithExpirationRequired()),
		secret: func(*jwt.Token) (any, error) { return key, nil },
		plain:  newPlainVerifiers(key),
	}
}

// verify takes a token of three parts.
func (t *tokens) verify(token []byte) (Caller, *pb.Refusal) {
	plain := t.plain.Get().(*plainVerifier)
	caller, accepted := plain.accept(token, time.Now())
	if t.plain.Put(plain); accepted {
		return caller, nil
	}
	return t.verifyAny(string(token))
}

func (t *tokens) verifyAny(token string) (Caller, *pb.Refusal) {
	var c claims
	if _, err := t.parser.ParseWithClaims(token, &c, t.secret); err != nil {
		return Caller{}, badToken(err.Error())
	}
	if c.Buyer == nil {
		return Caller{}, badToken("sub is required")
	}
	userID, refusal := input.UserID("sub", c.Buyer)
	if refusal != nil {
		return Caller{}, badToken(refusal.GetDetail())
	}
	early, _ := strconv.ParseBool(string(bytes.Trim(c.Early, `"`))) // Any other value gives no early access.
	return Caller{Roles: Buyer, UserID: userID, Early: early, sales: c.Sales}, nil
}

func badToken(cause string) *pb.Refusal {
	return pb.Refuse(pb.Refusal_unauthenticated, "the buyer's token is not accepted: %s", cause)
}
