// Package access says who a caller is, and how often a buyer may call.
package access

import (
	"bytes"
	"crypto/sha256"
	"crypto/subtle"
	"slices"
	"strings"

	pb "flashsale/proto/flashsale/v1"
)

// Roles is a set of roles.
type Roles uint8

// The roles. A caller without a credential has none.
const (
	Buyer Roles = 1 << iota
	Shop
	Analyst
	Admin
)

func (r Roles) String() string {
	return strings.Join(r.Names(), " or ")
}

// Names lists the roles, the weakest first.
func (r Roles) Names() (names []string) {
	for i, name := range []string{"buyer", "shop", "analyst", "admin"} {
		if r&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return names
}

// Caller is whoever sent a request.
type Caller struct {
	Roles Roles
	// UserID is set for a buyer only.
	UserID string
	// Early is set for a buyer who has early access.
	Early bool
	// sales confines a buyer unless it is nil.
	sales []string
}

// MayEnter reports whether the caller's credential reaches a sale.
func (c Caller) MayEnter(sale string) bool {
	return c.sales == nil || slices.Contains(c.sales, sale)
}

// Keyring knows a node's keys, and the secret of its buyers' tokens.
type Keyring struct {
	keys   []key
	tokens *tokens
}

// key is kept as a digest, so that comparing takes the same time whatever its length.
type key struct {
	digest [sha256.Size]byte
	role   Roles
}

// NewKeyring ignores blank keys, and spaces around a key. Without a secret it takes no tokens.
func NewKeyring(keys map[Roles][]string, buyerSecret string) *Keyring {
	ring := new(Keyring)
	for role, texts := range keys {
		for _, text := range texts {
			if text = strings.TrimSpace(text); text != "" {
				ring.keys = append(ring.keys, key{sha256.Sum256([]byte(text)), role})
			}
		}
	}
	if buyerSecret != "" {
		ring.tokens = newTokens(buyerSecret)
	}
	return ring
}

// Open reports whether there are no keys, so that everyone is an admin.
func (k *Keyring) Open() bool { return len(k.keys) == 0 }

// TakesTokens reports whether buyers can call.
func (k *Keyring) TakesTokens() bool { return k.tokens != nil }

var (
	errNoCredential = pb.Refuse(pb.Refusal_unauthenticated, "this route needs the header Authorization: Bearer KEY")
	errUnknownKey   = pb.Refuse(pb.Refusal_unauthenticated, "the key in the Authorization header is not one of this node's")
)

// Identify reads an Authorization header. An open node holds a buyer to their token too, so that a page under
// development behaves as it will in production.
func (k *Keyring) Identify(authorization []byte) (Caller, *pb.Refusal) {
	credential := bearer(authorization)
	switch roles := k.rolesOf(credential); {
	case roles != 0:
		return Caller{Roles: roles}, nil
	case k.TakesTokens() && bytes.Count(credential, []byte(".")) == 2:
		return k.tokens.verify(credential)
	case k.Open():
		return Caller{Roles: Admin}, nil
	case len(credential) == 0:
		return Caller{}, errNoCredential
	default:
		return Caller{}, errUnknownKey
	}
}

func bearer(authorization []byte) []byte {
	scheme, credential, _ := bytes.Cut(authorization, []byte(" "))
	if !bytes.EqualFold(scheme, []byte("Bearer")) {
		return nil
	}
	return bytes.TrimSpace(credential)
}

func (k *Keyring) rolesOf(credential []byte) (roles Roles) {
	if len(credential) == 0 {
		return 0
	}
	digest := sha256.Sum256(credential)
	for i := range k.keys {
		roles |= k.keys[i].role * Roles(subtle.ConstantTimeCompare(digest[:], k.keys[i].digest[:]))
	}
	return roles
}
