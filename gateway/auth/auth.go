// Package auth says who a caller is, and how often a buyer may call.
package auth

import (
	"context"
	"slices"
	"strings"

	"flashsale/internal/domain"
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

// BadWeight stands for a claim weight that is not a whole number from 1 to 16. It may be a claim of the shop's own, so the token is valid.
const BadWeight = -1

// Caller is whoever sent a request.
type Caller struct {
	Roles Roles
	// UserID is set for a buyer only.
	UserID string
	// Early is set for a buyer who has early access.
	Early bool
	// Weight is a buyer's in a draw: 0 if the token names none, or BadWeight.
	Weight int32
	// sales confines a buyer unless it is nil.
	sales []string
	// key is set for a caller who sent one.
	key *key
}

// MayEnter reports whether the caller's credential reaches a sale.
func (c Caller) MayEnter(sale string) bool {
	return c.sales == nil || slices.Contains(c.sales, sale)
}

// Name is what events call the caller. It is empty on a node without keys, which cannot tell its admins apart.
func (c Caller) Name() string {
	switch {
	case c.key != nil:
		return c.key.name
	case c.Roles == Buyer:
		return domain.ByBuyer
	default:
		return ""
	}
}

// OnRevocation calls end if the caller's key stops being valid before stop is called.
func (c Caller) OnRevocation(end func()) (stop func() bool) {
	if c.key == nil {
		return func() bool { return false }
	}
	return context.AfterFunc(c.key.valid, end)
}
