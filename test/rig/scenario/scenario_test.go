package scenario

import (
	"crypto/sha256"
	"encoding/hex"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	"flashsale/events"
	"flashsale/gateway/client"
	pb "flashsale/proto/flashsale/v1"
)

type payloads = []events.Payload

func record(log payloads) (recorded []events.Recorded) {
	for _, payload := range log {
		recorded = append(recorded, events.Recorded{Event: events.New(payload, time.Now()), Stream: events.SaleStream("sale")})
	}
	return recorded
}

// requireVerdict takes an empty want for no fault.
func requireVerdict(t *testing.T, want string, verdict error) {
	t.Helper()
	if want == "" {
		require.NoError(t, verdict)
	} else {
		require.ErrorContains(t, verdict, want)
	}
}

func one(item string) []*pb.Line { return []*pb.Line{{Item: item, Quantity: 1}} }

func TestTheDrawsCheckCatchesBadHistories(t *testing.T) {
	// With this seed ann's first hash is lower than bob's, and one of bob's further hashes is the lowest.
	seed := []byte("seed 5")
	hash := sha256.Sum256(seed)
	d := &Draw{Commitment: hex.EncodeToString(hash[:]), Entries: []client.Purchase{{UserID: "ann", Item: "hat", Weight: 1}, {UserID: "bob", Item: "hat", Weight: 16}}}
	joined := func(user string) *pb.LineJoined { return &pb.LineJoined{ReservationId: user, Lines: one("hat")} }
	served := func(user string) *pb.StockReserved {
		return &pb.StockReserved{ReservationId: user, UserId: user, Lines: one("hat"), Source: pb.Source_line}
	}
	created := &pb.SaleCreated{Terms: &pb.Terms{Items: []*pb.Item{{Id: "hat", Stock: 1}}}}
	ann, bob, drawn, restock := joined("ann"), joined("bob"), &pb.SaleDrawn{Seed: seed}, &pb.StockAdjusted{Item: "hat", Delta: 1}
	early := &pb.SaleDrawn{Seed: seed, Terms: &pb.Terms{StartsAt: timestamppb.New(time.Now().Add(time.Hour))}}

	for _, c := range []struct {
		want string
		log  payloads
	}{
		{"", payloads{created, ann, bob, drawn, served("bob"), restock, served("ann")}},
		{"unfinished", payloads{created, ann, bob}},
		{"unfinished", payloads{created, ann, bob, drawn, served("bob"), restock}},
		{"drawn twice", payloads{created, ann, bob, drawn, drawn}},
		{"another seed", payloads{created, ann, bob, &pb.SaleDrawn{Seed: []byte("other")}}},
		{"drawn early", payloads{created, ann, bob, early}},
		{"not entered once", payloads{created, ann, drawn}},
		{"out of turn", payloads{created, ann, bob, served("bob"), drawn}},
		{"out of turn", payloads{created, ann, bob, drawn, served("ann"), restock, served("bob")}},
	} {
		requireVerdict(t, c.want, d.Check(record(c.log)))
	}
}

func TestTheCataloguesCheckCatchesBadHistories(t *testing.T) {
	c := &Catalogue{Terms: client.Terms{Items: []client.Item{{ID: "hat", Stock: 1, PerUserLimit: 1}, {ID: "pin", Stock: 5, PerUserLimit: 1}}}}
	item := func(id string, stock int64) []*pb.Item {
		return []*pb.Item{{Id: id, Stock: stock, PerUserLimit: new(int64(1))}}
	}
	created, listed := &pb.SaleCreated{Terms: &pb.Terms{Items: item("hat", 1)}}, &pb.ItemsListed{Items: item("pin", 5)}
	sold := func(id, user, item string) *pb.StockReserved {
		return &pb.StockReserved{ReservationId: id, UserId: user, Lines: one(item), Confirmed: true}
	}
	told := func(id, user, item, code string) Answer {
		return Answer{client.Purchase{UserID: user, Lines: []client.Line{{Item: item, Quantity: 1}}}, client.Reservation{ID: id}, code}
	}
	hat, pin := sold("1", "ann", "hat"), sold("2", "ann", "pin")

	for _, tried := range []struct {
		want    string
		log     payloads
		answers []Answer
	}{
		{"", payloads{created, listed, hat, pin}, []Answer{
			told("1", "ann", "hat", ""), told("2", "ann", "pin", ""), told("", "bob", "hat", "sold_out"), told("", "ann", "pin", "limit_reached"),
		}},
		{"not whole", payloads{created}, nil},
		{"not whole", payloads{created, listed, listed}, nil},
		{"not whole", payloads{created, &pb.ItemsListed{Items: item("pin", 4)}}, nil},
		{"sold from half a list", payloads{created, hat, listed}, nil},
		{"oversold", payloads{created, listed, hat, sold("2", "bob", "hat")}, nil},
		{"over the limit", payloads{created, listed, pin, sold("3", "ann", "pin")}, nil},
		{"lost", payloads{created, listed}, []Answer{told("1", "ann", "hat", "")}},
		{"wrongly refused", payloads{created, listed}, []Answer{told("", "ann", "hat", "sold_out")}},
		{"wrongly refused", payloads{created, listed}, []Answer{told("", "ann", "pin", "limit_reached")}},
		{"refused but stored", payloads{created, listed, hat}, []Answer{told("", "ann", "hat", "sold_out")}},
	} {
		requireVerdict(t, tried.want, c.Check(record(tried.log), tried.answers))
	}
}

func TestTheRecoverysChecksCatchBadHistories(t *testing.T) {
	price := new(int64(90))
	order := func(user string, paid bool) Order {
		return Order{client.Purchase{UserID: user}, client.Reservation{SaleID: "sale", Lines: []client.Line{{Item: "hat", Quantity: 1}}, Subtotal: price}, paid}
	}
	held := func(id, user string) *pb.StockReserved {
		return &pb.StockReserved{ReservationId: id, UserId: user, Lines: one("hat")}
	}
	ended := func(id string, reason pb.ReservationReleased_Reason) *pb.ReservationReleased {
		return &pb.ReservationReleased{ReservationId: id, Reason: reason}
	}
	orders := []Order{order("ann", true), order("bob", false)}
	created := &pb.SaleCreated{Terms: &pb.Terms{Items: []*pb.Item{{Id: "hat", Stock: 2}}}}
	ann, bob, cancelled, expired := held("1", "ann"), held("2", "bob"), ended("2", pb.ReservationReleased_cancelled), ended("1", pb.ReservationReleased_expired)
	paid := &pb.ReservationConfirmed{ReservationId: "1", Subtotal: price, Charge: &pb.Charge{Reference: "charge-ann", Status: pb.Charge_accepted, Amount: price}}

	require.NoError(t, CheckRecovering(record(payloads{cancelled, ann, paid}), orders))
	for _, forbidden := range (payloads{bob, held("3", "stranger"), expired, &pb.SaleDrawn{}, &pb.LineJoined{}, &pb.LineLeft{}}) {
		require.ErrorContains(t, CheckRecovering(record(payloads{forbidden}), orders), "a backup sells")
	}
	for _, c := range []struct {
		want string
		log  payloads
	}{
		{"", payloads{created, bob, cancelled, ann, paid}},
		{"paid and lost", payloads{created}},
		{"paid and lost", payloads{created, ann, expired}},
		{"paid and lost", payloads{created, ann, &pb.ReservationConfirmed{ReservationId: "1"}}},
		{"sold twice", payloads{created, ann, paid, held("3", "ann")}},
		{"unpaid and kept", payloads{created, ann, paid, bob}},
		{"oversold", payloads{created, ann, paid, bob, held("3", "stranger")}},
	} {
		requireVerdict(t, c.want, CheckOrders(record(c.log), orders))
	}
}
