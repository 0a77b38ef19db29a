package drand_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"flashsale/actors/drand"
	"flashsale/test/rig/beaconrig"
)

func fetch(ctx context.Context, t *testing.T, urls ...string) ([]byte, error) {
	relays, err := drand.New(beaconrig.Chain(), urls)
	require.NoError(t, err)
	return relays.Fetch(ctx, 7)
}

func TestOneHonestRelayIsEnough(t *testing.T) {
	honest := beaconrig.Start(t, beaconrig.Chain(), beaconrig.Honest)
	for cause, answer := range map[string]beaconrig.Answer{
		"it answered 503":              beaconrig.Down,
		"not the beacon's for round 7": beaconrig.Serving(beaconrig.Sign(8)),
		"has 0 bytes":                  func(w http.ResponseWriter, _ *http.Request, _ int64) { fmt.Fprint(w, `{}`) },
		"not in hex":                   func(w http.ResponseWriter, _ *http.Request, _ int64) { fmt.Fprint(w, `{"signature":"x"}`) },
		"not a round: invalid":         func(w http.ResponseWriter, _ *http.Request, _ int64) { fmt.Fprint(w, `<html>`) },
		"not a round: unexpected EOF": func(w http.ResponseWriter, _ *http.Request, _ int64) {
			fmt.Fprintf(w, `{"signature":"%s"}`, strings.Repeat("0", 1<<16))
		},
		"it answered 302": func(w http.ResponseWriter, r *http.Request, _ int64) {
			http.Redirect(w, r, honest.URL+r.URL.Path, http.StatusFound)
		},
	} {
		bad := strings.Replace(beaconrig.Start(t, beaconrig.Chain(), answer).URL, "//", "//user:secret@", 1)
		_, err := fetch(t.Context(), t, bad)
		require.ErrorContains(t, err, cause)
		assert.NotContains(t, err.Error(), "secret")
		signature, err := fetch(t.Context(), t, bad, honest.URL)
		require.NoError(t, err, cause)
		assert.Equal(t, beaconrig.Sign(7), signature)
	}
}

func TestASilentRelayDelaysNoOther(t *testing.T) {
	silent := beaconrig.Start(t, beaconrig.Chain(), beaconrig.Silent)
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err := fetch(ctx, t, silent.URL)
	require.ErrorContains(t, err, "deadline exceeded")
	_, err = fetch(t.Context(), t, silent.URL, beaconrig.Start(t, beaconrig.Chain(), beaconrig.Honest).URL)
	require.NoError(t, err)
}

func TestARelaysAddressAsPeopleWriteIt(t *testing.T) {
	url := beaconrig.Start(t, beaconrig.Chain(), beaconrig.Honest).URL
	for _, written := range []string{url + "/", " " + url, url + "/test-chain", url + "/test-chain/"} {
		_, err := fetch(t.Context(), t, written)
		assert.NoError(t, err, written)
	}
	for _, wrong := range []string{"", "relay.example", "ftp://relay.example", "https://", "none"} {
		_, err := drand.New(beaconrig.Chain(), []string{url, wrong})
		assert.ErrorContains(t, err, "--beacon-url number 2", wrong)
	}
	_, err := fetch(t.Context(), t)
	assert.ErrorContains(t, err, "POST /v1/sales/{sale}/draw")
}
