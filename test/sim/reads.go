package sim

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	"flashsale/events"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// listReservations holds a buyer's list to the log: all that they had when it began, as it stands, newest first.
func (w *world) listReservations(user string) {
	logged := map[string]int{}
	for id, b := range w.ledger.bookings {
		if b.user == user {
			logged[id] = len(b.history)
		}
	}
	w.listPage(&pb.BuyerQuery{UserId: user, Limit: 2 + w.random.Int32N(8)}, logged, nil, w.store.losses)
}

// listPage takes the reservations that the list still owes, and the negated ordinals of those on earlier pages.
func (w *world) listPage(query *pb.BuyerQuery, owed map[string]int, ordinals []int, losses int) {
	request := &pb.Request{Kind: &pb.Request_BuyerQuery{BuyerQuery: query}}
	w.client(message{to: w.homeOf(query.GetUserId()), request: request}, func(reply *pb.Reply) bool {
		if reply.GetRefusal().Transient() || w.store.losses != losses {
			return true
		}
		for _, told := range reply.GetPage().GetReservations() {
			w.ledger.checkTold(told, w.ledger.bookings[told.GetId()], owed[told.GetId()])
			id, _ := domain.ParseReservationID(told.GetId())
			ordinals = append(ordinals, -int(id.Ordinal))
			delete(owed, told.GetId())
		}
		if cursor := reply.GetPage().GetNextCursor(); cursor != "" {
			w.result.Counts["a buyer's list has several pages"]++
			w.listPage(&pb.BuyerQuery{UserId: query.GetUserId(), Limit: query.GetLimit(), Cursor: cursor}, owed, ordinals, losses)
		} else if len(owed) > 0 || !slices.IsSorted(ordinals) {
			w.violate("stale answer: the list of %s lacks %v, or is out of order: %v", query.GetUserId(), owed, reply)
		}
		return true
	})
}

// logRefusals is a node that sends some counts, each until it is in the log.
func (w *world) logRefusals(node string, sequence, last int64) {
	counted := &pb.RefusalsCounted{Node: node, Sequence: sequence, Since: timestamppb.New(w.now), Refusals: map[string]int64{"sold_out": sequence}}
	counted.ItemRefusals = []*pb.ItemRefusals{{Item: w.nameOf(0), Refusals: counted.GetRefusals()}, {Item: "other", Refusals: counted.GetRefusals()}}
	request := &pb.Request{Kind: &pb.Request_CountRefusals{CountRefusals: counted}}
	witness := func() func(*pb.Reply) {
		return func(reply *pb.Reply) {
			if reply.GetRefusal() == nil && w.store.losses == 0 && w.ledger.refusals[countName(counted)] == 0 {
				w.violate("told but not stored: %v", counted)
			}
		}
	}
	w.client(message{events.SaleStream(saleID), request, false, witness}, func(reply *pb.Reply) bool {
		if reply.GetRefusal() == nil && sequence < last {
			w.logRefusals(node, sequence+1, last)
		}
		return !reply.GetRefusal().Transient()
	})
}

func countName(p *pb.RefusalsCounted) string { return fmt.Sprint(p.GetNode(), " ", p.GetSequence()) }

func (l *ledger) countRefusals(p *pb.RefusalsCounted) {
	if l.refusals[countName(p)] != 0 {
		l.w.violate("once: the refusals %s are logged twice", countName(p))
	}
	l.refusals[countName(p)] = p.GetRefusals()["sold_out"]
}

// checkDemand is for when no count is on its way.
func (w *world) checkDemand() {
	var logged int64
	for _, count := range w.ledger.refusals {
		logged += count
	}
	request := &pb.Request{Kind: &pb.Request_ReadDemand{ReadDemand: new(pb.Signal)}}
	w.client(message{to: events.SaleStream(saleID), request: request}, func(reply *pb.Reply) bool {
		items := slices.DeleteFunc(reply.GetDemand().GetItems(), func(i *pb.ItemRefusals) bool { return i.GetItem() != itemIDs[0] })
		if reply.GetRefusal() == nil && (reply.GetDemand().GetRefusals()["sold_out"] != logged || len(items) > 0 && items[0].GetRefusals()["sold_out"] != logged) {
			w.violate("the log has %d refusals, and demand is %v", logged, reply.GetDemand())
		}
		return reply.GetRefusal() == nil
	})
	w.settle()
}
