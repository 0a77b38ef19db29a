package auth

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"flashsale/internal/domain"
)

// keyRoles are the roles that a key can have.
var keyRoles = []Roles{Admin, Shop, Analyst}

// givenKey is a key as the operator wrote it.
type givenKey struct {
	role       Roles
	name, text string
	// place says where the key was written. Errors name the place, and never the key.
	place string
}

func keysOfVariables(texts map[Roles][]string) (keys []givenKey, err error) {
	for _, role := range keyRoles {
		before := len(keys)
		for i, text := range texts[role] {
			if text = strings.TrimSpace(text); text != "" {
				place := fmt.Sprintf("key number %d of FLASHSALE_%s_KEYS", i+1, strings.ToUpper(role.String()))
				keys = append(keys, givenKey{role: role, name: fmt.Sprintf("%s-%d", role, i+1), text: text, place: place})
			}
		}
		// "$OLD,$NEW" comes to this when neither is set, and must not leave the node open to all.
		if len(texts[role]) > 0 && len(keys) == before {
			return nil, fmt.Errorf("--%s-keys is set, but every key in it is empty; give a key, or leave it out", role)
		}
	}
	return keys, nil
}

func (g givenKey) check() error {
	switch {
	case len(g.text) < domain.MinSecretBytes:
		return tooShort(g.place)
	case strings.ContainsFunc(g.text, func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Cf) }):
		return fmt.Errorf("%s has a line break or an invisible character in it", g.place)
	default:
		return nil
	}
}

func tooShort(secret string) error {
	return fmt.Errorf("%s is under %d bytes; make one with: openssl rand -hex 32", secret, domain.MinSecretBytes)
}

// key is a key that the node accepts.
type key struct {
	role Roles
	name string
	// valid ends when the key leaves the key file or changes its role.
	valid  context.Context
	revoke context.CancelFunc
}

// keySet finds a key by its SHA-256, so the time that a lookup takes tells nothing about any key's text.
type keySet map[[sha256.Size]byte]*key

// newKeySet joins the keys of the variables and of the file. A key that is in both has the file's name, so that it can
// move there without a gap.
func newKeySet(fixed, named []givenKey) (keySet, error) {
	byText, fixedByName := map[string]givenKey{}, map[string]givenKey{}
	for _, g := range fixed {
		fixedByName[g.name] = g
	}
	// The first mention of a key gives its name.
	for i, g := range slices.Concat(named, fixed) {
		if err := g.check(); err != nil {
			return nil, err
		}
		if other, taken := fixedByName[g.name]; taken && other.text != g.text {
			return nil, fmt.Errorf("%s has the name of %s; give it another", g.place, other.place)
		}
		switch first, repeated := byText[g.text]; {
		case !repeated:
			byText[g.text] = g
		case first.role != g.role:
			return nil, fmt.Errorf("%s is also %s, and a key cannot have two roles; give each role a key of its own", g.place, first.place)
		case i < len(named) && first.name != g.name:
			return nil, fmt.Errorf("%s is also %s, and a key cannot have two names; give each name a key of its own", g.place, first.place)
		}
	}
	keys := keySet{}
	for text, g := range byText {
		if _, secret := byText[g.name]; secret {
			return nil, fmt.Errorf("%s has a key for its name, and names are written to the event log", g.place)
		}
		k := &key{role: g.role, name: g.name}
		k.valid, k.revoke = context.WithCancel(context.Background())
		keys[sha256.Sum256([]byte(text))] = k
	}
	return keys, nil
}

func (s keySet) has(role Roles) bool {
	for _, k := range s {
		if k.role == role {
			return true
		}
	}
	return false
}

// takeOver keeps valid those of the former keys that s has too. It returns a function that revokes the others.
func (s keySet) takeOver(former keySet) (revokeOthers func()) {
	var dropped []*key
	for digest, old := range former {
		if k := s[digest]; k != nil && k.role == old.role {
			k.valid, k.revoke = old.valid, old.revoke
		} else {
			dropped = append(dropped, old)
		}
	}
	return func() {
		for _, k := range dropped {
			k.revoke()
		}
	}
}
