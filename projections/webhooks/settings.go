package webhooks

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"flashsale/internal/domain"
)

const secretAdvice = `make one with: echo "whsec_$(openssl rand -base64 32)"`

// Settings are the flags, as they were given. An entry of each may itself be a list.
type Settings struct {
	URLs    []string
	Secrets []string
	// Types are the event types to deliver, or none for all.
	Types []string
}

// Check finds every mistake in the settings. Its errors repeat no secret, and nothing of a URL.
func (s Settings) Check() error {
	_, err := s.parse()
	return err
}

type parsedSettings struct {
	targets []target
	signers []*standardwebhooks.Webhook
	types   typeFilter
}

func (s Settings) parse() (p parsedSettings, err error) {
	if p.targets, err = parseTargets(s.URLs); err != nil {
		return p, err
	}
	if p.signers, err = parseSecrets(s.Secrets); err != nil {
		return p, err
	}
	if len(p.targets) > 0 && len(p.signers) == 0 {
		return p, errors.New("--webhook needs FLASHSALE_WEBHOOK_SECRET; " + secretAdvice)
	}
	p.types, err = parseTypes(s.Types)
	return p, err
}

// target is a receiver's URL. Only name and origin may be shown: the rest often holds a token.
type target struct {
	url *url.URL
	// name leaves out the credentials, so that changing a password loses no events.
	name   string
	origin string
}

// nextURL is where a list goes on. Any other comma is part of a URL.
var nextURL = regexp.MustCompile(`(?i)[\s,]+(https?://)`)

func parseTargets(lists []string) (targets []target, err error) {
	var texts []string
	for _, list := range lists {
		texts = append(texts, strings.Split(nextURL.ReplaceAllString(strings.Trim(list, ", \t\r\n"), "\n$1"), "\n")...)
	}
	for i, text := range texts {
		t, err := parseTarget(text)
		if err != nil {
			return nil, fmt.Errorf("--webhook number %d %w", i+1, err)
		}
		switch same := slices.IndexFunc(targets, func(other target) bool { return other.name == t.name }); {
		case same < 0:
			targets = append(targets, t)
		case targets[same].url.User.String() != t.url.User.String():
			return nil, fmt.Errorf("--webhook number %d differs from an earlier one only in its user or password; give it another path or query", i+1)
		}
	}
	return targets, nil
}

var defaultPorts = map[string]string{"http": "80", "https": "443"}

func parseTarget(text string) (target, error) {
	u, err := url.Parse(text)
	if err != nil || strings.ContainsFunc(text, unicode.IsSpace) { // The parser's error quotes the URL.
		return target{}, errors.New("is not a URL; check its port, and percent-encode spaces and the signs in a password")
	}
	usual, known := defaultPorts[u.Scheme]
	if !known || u.Hostname() == "" {
		return target{}, errors.New("must begin with https:// or http://, and a host")
	}
	if port, err := strconv.ParseUint(cmp.Or(u.Port(), usual), 10, 16); err != nil || port == 0 {
		return target{}, errors.New("has a port that is not from 1 to 65535")
	}
	origin := u.Scheme + "://" + strings.TrimSuffix(strings.ToLower(u.Host), ":"+usual)
	sum := sha256.Sum256([]byte(origin + u.RequestURI()))
	return target{url: u, name: hex.EncodeToString(sum[:8]), origin: origin}, nil
}

func parseSecrets(lists []string) (signers []*standardwebhooks.Webhook, err error) {
	for i, secret := range words(lists) {
		signer, err := standardwebhooks.NewWebhook(secret)
		if err != nil || !strings.HasPrefix(secret, "whsec_") {
			return nil, fmt.Errorf("secret number %d of FLASHSALE_WEBHOOK_SECRET is not whsec_ followed by base64; %s", i+1, secretAdvice)
		}
		if key, _ := base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, "whsec_")); len(key) < domain.MinSecretBytes {
			return nil, fmt.Errorf("secret number %d of FLASHSALE_WEBHOOK_SECRET is under %d bytes once decoded; %s", i+1, domain.MinSecretBytes, secretAdvice)
		}
		signers = append(signers, signer)
	}
	return signers, nil
}

// typeFilter is empty for all types.
type typeFilter map[string]bool

func (f typeFilter) takes(eventType string) bool {
	return len(f) == 0 || f[eventType]
}

func parseTypes(lists []string) (typeFilter, error) {
	var known []string
	for _, row := range domain.EventTypes {
		known = append(known, row.Name)
	}
	filter := typeFilter{}
	for _, name := range words(lists) {
		if !slices.Contains(known, name) {
			slices.Sort(known)
			return nil, fmt.Errorf("--webhook-types: %q is not an event type; they are %s", name, strings.Join(known, ", "))
		}
		filter[name] = true
	}
	return filter, nil
}

func words(lists []string) []string {
	return strings.Fields(strings.ReplaceAll(strings.Join(lists, " "), ",", " "))
}
