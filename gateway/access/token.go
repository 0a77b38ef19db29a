package access

import (
	"encoding/json"

	"github.com/golang-jwt/jwt/v5"

	"flashsale/gateway/input"
	pb "flashsale/proto/flashsale/v1"
)

const audience = "flashsale"

// tokens verifies the JWTs that a shop gives its buyers.
type tokens struct {
	parser *jwt.Parser
	secret jwt.Keyfunc
}

type claims struct {
	jwt.RegisteredClaims
	// Buyer takes the place of Subject, since shops write an integer there as they do in user_id.
	Buyer json.RawMessage `json:"sub"`
	Sales []string        `json:"sales"`
}

func newTokens(secret string) *tokens {
	key := []byte(secret)
	return &tokens{
		parser: jwt.NewParser(jwt.WithValidMethods([]string{"HS256"}), jwt.WithAudience(audience), jwt.WithExpirationRequired()),
		secret: func(*jwt.Token) (any, error) { return key, nil },
	}
}

func (t *tokens) verify(token string) (Caller, *pb.Refusal) {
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
	return Caller{Roles: Buyer, UserID: userID, sales: c.Sales}, nil
}

func badToken(cause string) *pb.Refusal {
	return pb.Refuse(pb.Refusal_unauthenticated, "the buyer's token is not accepted: %s", cause)
}
