package auth

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// Credentials are all that a node knows callers by. With no keys and no key file, everyone is an admin.
type Credentials struct {
	// Keys are those of the variables, by role. Blank ones are ignored, and so are spaces around a key.
	Keys map[Roles][]string
	// KeyFile has lines of ROLE NAME KEY.
	KeyFile string
	// Without BuyerSecret there are no buyers. BuyerSecretPrevious is accepted beside it.
	BuyerSecret, BuyerSecretPrevious string
}

// Keyring knows a node's keys, and the secrets of its buyers' tokens.
type Keyring struct {
	// open never changes, so no version of the key file can make everyone an admin.
	open bool
	keys atomic.Pointer[keySet]
	// fixed are the keys of the variables, which every version of the key file is joined with.
	fixed []givenKey
	file  keyFile
	// verifiers has a pool for each buyer secret, the current one first.
	verifiers []*sync.Pool
	logger    *slog.Logger
}

// NewKeyring checks the credentials and reads the key file. Neither its errors nor its log repeat a key or a secret.
func NewKeyring(c Credentials, logger *slog.Logger) (*Keyring, error) {
	k := &Keyring{file: keyFile{path: c.KeyFile}, logger: logger}
	var err error
	if k.fixed, err = keysOfVariables(c.Keys); err != nil {
		return nil, err
	}
	k.open = len(k.fixed) == 0 && c.KeyFile == ""
	if c.KeyFile != "" {
		k.file.loaded = k.file.read()
	}
	if err := k.load(k.file.loaded); err != nil {
		return nil, err
	}
	if c.BuyerSecret == "" && c.BuyerSecretPrevious != "" {
		return nil, errors.New("FLASHSALE_BUYER_SECRET_PREVIOUS needs FLASHSALE_BUYER_SECRET")
	}
	return k, errors.Join(
		k.addBuyerSecret("FLASHSALE_BUYER_SECRET", c.BuyerSecret),
		k.addBuyerSecret("FLASHSALE_BUYER_SECRET_PREVIOUS", c.BuyerSecretPrevious))
}

// load replaces the keys with those of the variables and of one version of the key file, or changes nothing.
func (k *Keyring) load(version fileVersion) error {
	named, err := k.file.parse(version)
	if err != nil {
		return err
	}
	keys, err := newKeySet(k.fixed, named)
	if err != nil {
		return err
	}
	if len(keys) == 0 && !k.open {
		return fmt.Errorf("%s has no keys; give it a line of ROLE NAME KEY", k.file.path)
	}
	if !k.open && !keys.has(Admin) {
		k.logger.Warn("there are keys but no admin key, so nobody can create or change a sale here; set FLASHSALE_ADMIN_KEYS, or add one to --keys")
	}
	if former := k.keys.Load(); former != nil {
		defer keys.takeOver(*former)()
	}
	k.keys.Store(&keys)
	return nil
}

func (k *Keyring) addBuyerSecret(variable, secret string) error {
	const advisedBytes = 32
	switch length := len(strings.TrimSpace(secret)); {
	case secret == "":
		return nil
	case length < domain.MinSecretBytes:
		return tooShort(variable)
	case length < advisedBytes:
		k.logger.Warn("the buyer secret is short, so any buyer can try to guess it from a token", "variable", variable, "advised_bytes", advisedBytes)
	}
	k.verifiers = append(k.verifiers, &sync.Pool{New: func() any { return &verifier{secret: []byte(secret)} }})
	return nil
}

// Open reports whether there are no keys, so that everyone is an admin.
func (k *Keyring) Open() bool { return k.open }

// TakesTokens reports whether buyers can call.
func (k *Keyring) TakesTokens() bool { return len(k.verifiers) > 0 }

var (
	errNoCredential = pb.Refuse(pb.Refusal_unauthenticated, "this route needs the header Authorization: Bearer KEY")
	errUnknownKey   = pb.Refuse(pb.Refusal_unauthenticated, "the key in the Authorization header is not one of this node's")
)

// Identify reads an Authorization header. An open node holds a buyer to their token too, so that a page under
// development behaves as it will in production.
func (k *Keyring) Identify(authorization []byte) (Caller, *pb.Refusal) {
	credential := bearer(authorization)
	switch key := k.find(credential); {
	case key != nil:
		return Caller{Roles: key.role, key: key}, nil
	case k.TakesTokens() && bytes.Count(credential, []byte(".")) == 2:
		return k.identifyBuyer(credential)
	case k.open:
		return Caller{Roles: Admin}, nil
	case len(credential) == 0:
		return Caller{}, errNoCredential
	default:
		return Caller{}, errUnknownKey
	}
}

func (k *Keyring) find(credential []byte) *key {
	if k.open || len(credential) == 0 {
		return nil
	}
	return (*k.keys.Load())[sha256.Sum256(credential)]
}

func (k *Keyring) identifyBuyer(token []byte) (Caller, *pb.Refusal) {
	var caller Caller
	var err error
	for _, pool := range k.verifiers {
		v := pool.Get().(*verifier)
		caller, err = v.verify(token, time.Now())
		pool.Put(v)
		if !errors.Is(err, errSignature) {
			break
		}
	}
	if err != nil {
		return Caller{}, pb.Refuse(pb.Refusal_unauthenticated, "the buyer's token is not accepted: %v", err)
	}
	return caller, nil
}

func bearer(authorization []byte) []byte {
	scheme, credential, _ := bytes.Cut(authorization, []byte(" "))
	if !bytes.EqualFold(scheme, []byte("Bearer")) {
		return nil
	}
	return bytes.TrimSpace(credential)
}
