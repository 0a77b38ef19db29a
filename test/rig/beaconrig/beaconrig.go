// Package beaconrig stands in for drand: a chain whose key the tests have, one real round, and a relay on loopback.
package beaconrig

import (
	"encoding/hex"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cloudflare/circl/sign/bls"

	"flashsale/internal/beacon"
)

// RealRound is the round of quicknet whose signature the tests know. A sale that starts 10 s before it is due uses it.
const RealRound = 1000

// RealSignature is quicknet's for RealRound.
func RealSignature() []byte {
	signature, _ := hex.DecodeString("b44679b9a59af2ec876b1a6b1ad52ea9b1615fc3982b19576350f93447cb1125e342b73a8dd2bacbe47e4b6b63ed5e39")
	return signature
}

var key = sync.OnceValue(func() *bls.PrivateKey[bls.KeyG2SigG1] {
	key, err := bls.KeyGen[bls.KeyG2SigG1]([]byte("the test chain's key is no secret"), nil, nil)
	if err != nil {
		panic(err)
	}
	return key
})

// Chain is the test chain.
var Chain = sync.OnceValue(func() *beacon.Chain {
	return &beacon.Chain{Hash: "test-chain", Key: sync.OnceValue(key().PublicKey)}
})

// Sign is any round of the test chain, due or not.
func Sign(round int64) []byte {
	return bls.Sign(key(), beacon.Message(round))
}

// Answer is how a relay treats the request for a round.
type Answer func(w http.ResponseWriter, r *http.Request, round int64)

// Serving answers every round with one signature.
func Serving(signature []byte) Answer {
	return func(w http.ResponseWriter, _ *http.Request, round int64) {
		fmt.Fprintf(w, `{"round":%d,"randomness":"ignored","signature":"%x"}`, round, signature)
	}
}

// Honest serves the test chain.
func Honest(w http.ResponseWriter, r *http.Request, round int64) { Serving(Sign(round))(w, r, round) }

// Down answers 503.
func Down(w http.ResponseWriter, _ *http.Request, _ int64) {
	w.WriteHeader(http.StatusServiceUnavailable)
}

// Silent never answers.
func Silent(_ http.ResponseWriter, r *http.Request, _ int64) { <-r.Context().Done() }

// Relay serves one chain until the test ends.
type Relay struct {
	URL string
	// Asked counts the requests for a round.
	Asked  atomic.Int64
	answer atomic.Pointer[Answer]
}

// Start serves a chain on loopback.
func Start(t testing.TB, chain *beacon.Chain, answer Answer) *Relay {
	relay, routes := new(Relay), http.NewServeMux()
	relay.Set(answer)
	routes.HandleFunc("GET /"+chain.Hash+"/public/{round}", func(w http.ResponseWriter, r *http.Request) {
		relay.Asked.Add(1)
		round, _ := strconv.ParseInt(r.PathValue("round"), 10, 64)
		(*relay.answer.Load())(w, r, round)
	})
	server := httptest.NewServer(routes)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	relay.URL = server.URL
	return relay
}

// Set changes how it answers from now on.
func (r *Relay) Set(answer Answer) { r.answer.Store(&answer) }
