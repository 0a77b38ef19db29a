package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"flashsale/events"
	"flashsale/gateway/client"
	"flashsale/test/rig"
	"flashsale/test/rig/etcdrig"
	"flashsale/test/rig/hookrig"
	"flashsale/test/rig/kafkarig"
	"flashsale/test/rig/pgrig"
)

// as is the sale for the holder of a key or a token, through one node.
func (s *sale) as(node *shop, key string) *sale {
	api := client.New(node.URL, key)
	s.Cleanup(api.Close)
	return &sale{T: s.T, id: s.id, api: api}
}

// whoDid lists the events that have a by, each as its type and its by.
func whoDid(log []events.Recorded) (did []string) {
	for _, e := range log {
		if attributed, ok := e.Payload.(interface{ GetBy() string }); ok && attributed.GetBy() != "" {
			did = append(did, e.Type()+" by "+attributed.GetBy())
		}
	}
	return did
}

// Every node sends every kind of command, so most of them travel to another node.
func TestTheFeedTheWebhooksAndKafkaSayWhoSentEachCommandToACluster(t *testing.T) {
	t.Parallel()
	const annKey, tillKey = "the-key-of-ann-the-admin", "the-key-of-the-till"
	keys := filepath.Join(t.TempDir(), "keys")
	require.NoError(t, os.WriteFile(keys, []byte("admin ann "+annKey+"\nshop till "+tillKey+"\n"), 0o600))
	broker, receiver := kafkarig.Start(t), hookrig.Start(t)
	flags := []string{"--keys", keys, "--buyer-secret", rig.BuyerSecret, "--buyer-rate", "0", "--kafka", broker.Address}
	nodes := serveClusterWithKey(t, pgrig.Start(t).Database(t), etcdrig.Start(t), annKey, append(flags, webhookFlags(receiver)...)...)

	s := nodes[0].sale(t, "drop")
	s.open(client.Terms{Stock: 100, Segments: 1, PerUserLimit: noLimit})
	expected := []string{"SaleCreated by ann"}
	for i, node := range nodes {
		ann, till, ada := s.as(node, annKey), s.as(node, tillKey), s.as(node, rig.BuyerToken(t, "ada"))
		ann.change(client.Patch{Name: new(fmt.Sprint("Boots ", i))})
		_, err := ann.adjust(1, fmt.Sprint(i))
		require.NoError(t, err)
		s.done(ada.cancel(ada.hold("ada").ID))
		s.done(till.confirm(ada.hold("ada").ID, ""))
		expected = append(expected, "SaleTermsChanged by ann", "StockAdjusted by ann", "ReservationReleased by buyer", "ReservationConfirmed by till")
	}
	paid := s.hold("bob").ID
	broker.Produce(t, "flashsale.payments", paid, `{"reservation_id":"`+paid+`","outcome":"paid","by":"ann"}`)
	rig.Await(t, "the payment", func() error { return want("confirmed", s.read(paid).Status) })
	expected = append(expected, "ReservationConfirmed by kafka")

	feed := s.events()
	require.Equal(t, expected, whoDid(feed))
	// A follower that moves to another node may repeat events.
	require.Subset(t, whoDid(receiver.AwaitEvent(feed[len(feed)-1])), expected)
	rig.Await(t, "Kafka to say the same", func() error {
		missing := slices.Clone(expected)
		for _, record := range broker.Records(t, "flashsale.events") {
			var event struct {
				Type string
				Data struct{ By string }
			}
			require.NoError(t, json.Unmarshal([]byte(record.Payload), &event))
			missing = slices.DeleteFunc(missing, func(did string) bool { return "flashsale.v1."+did == event.Type+" by "+event.Data.By })
		}
		return want([]string{}, missing)
	})

	t.Log("a token's unpaid reservations count through every node")
	for i := len(nodes); i < 20; i++ {
		ada := s.as(nodes[i%len(nodes)], rig.BuyerToken(t, "ada"))
		s.done(ada.cancel(ada.hold("ada").ID))
	}
	for _, node := range nodes {
		s.requireRefusal(s.as(node, rig.BuyerToken(t, "ada")).tryOne("ada"), 409, "too_many_holds")
	}
	rig.Await(t, "the refusals to count as demand", func() error {
		return want(3, int(must(s, func() (client.Demand, error) { return s.api.Demand(t.Context(), s.id) }).Refusals["too_many_holds"]))
	})
	s.requireSound()
}
