package audit

import (
	"maps"
	"slices"
	"time"

	"flashsale/events"
	"flashsale/internal/domain"
	"flashsale/projections/internal/spill"
	pb "flashsale/proto/flashsale/v1"
)

// sale is the audit's own record of one sale.
type sale struct {
	id string
	// pages holds whatever grows with the reservations.
	pages   *spill.Pages
	listing domain.Listing
	// listVersions is by the version of the terms.
	listVersions map[int64]int64
	// terms is nil until the sale is created with all its items. adopted has those of each segment, which may lack their list.
	terms     *pb.Terms
	adopted   []*pb.Terms
	createdAt int64
	// limits is by the version of the terms. They are the sale's own, so that a segment cannot adopt looser ones.
	limits map[int64]limits
	// ownTerms is by the item's index, and oldest first.
	ownTerms map[int][]ownTerms
	// currency is empty in a sale without prices. prices is by version as limits is, and then by item.
	currency string
	prices   map[int64][]int64

	whole account
	// items is in the order of the terms, and itemIndexes finds one by its id.
	items          []account
	itemIndexes    map[string]int
	adjustmentKeys keys
	// unadjusted has the lines that the latest adjustment has yet to apply.
	unadjusted []line
	// demandSequences has the latest of each node that has logged refusals.
	demandSequences map[string]int64
	// lastCount has the sums of the latest count, whose items may go on in further events.
	lastCount *pb.RefusalsCounted

	reservations reservations
	buyers       *spill.Map[fingerprint, buyer]
	// mixed has the lines of the buyers who have more than one item.
	mixed                    *spill.Slice[line]
	purchaseKeys, refundKeys keys

	charges charges
	// refundsDue has, by segment, the order whose units the segment's next event must free.
	refundsDue      map[int]string
	revenue, goods  sum
	chargesToReturn int64

	// waiters has every entry there has been, and waiting counts those that still wait.
	waiters       *spill.Slice[waiter]
	waiterIndexes ordinalIndex
	waiting       int64
	// lastJoinedAt is the latest time of any entry's event.
	lastJoinedAt int64
	// lists is by item, and grows as it is needed.
	lists        []*waitingList
	segmentLists []segmentList
	// round has the latest turns, until their order has been checked.
	round []turn

	// seed is nil until the draw, and entrants has those from before it.
	seed         []byte
	drawnVersion int64
	drawnAt      time.Time
	entrants     entrants
	drawEntries  int64

	// poolGap is set once an event of the sale's own stream has been found missing.
	poolGap, purged bool
	// redacted is set for the events of a proof.
	redacted bool

	// revisions has what each stream's next should be.
	revisions map[events.Stream]events.Revision
	events    int64
	findings  []*pb.Finding
	dropped   int64
}

func newSale(id string, pages *spill.Pages) *sale {
	return &sale{
		id: id, pages: pages, ownTerms: map[int][]ownTerms{},
		limits: map[int64]limits{}, itemIndexes: map[string]int{}, demandSequences: map[string]int64{}, revisions: map[events.Stream]events.Revision{},
		reservations: newReservations(pages), buyers: spill.NewMap[fingerprint, buyer](pages), mixed: spill.NewSlice[line](pages),
		adjustmentKeys: newKeys(pages), purchaseKeys: newKeys(pages), refundKeys: newKeys(pages),
		listVersions: map[int64]int64{}, prices: map[int64][]int64{}, charges: charges{spill.NewSlice[loggedCharge](pages)}, refundsDue: map[int]string{},
		waiters: spill.NewSlice[waiter](pages), waiterIndexes: newOrdinalIndex(pages), entrants: newEntrants(pages),
	}
}

func (s *sale) apply(e *events.Recorded) {
	if s.events++; s.purged {
		return // A segment's last append may land after the purge, which is then logged again.
	}
	if expected := s.revisions[e.Stream]; e.Revision != expected {
		s.poolGap = s.poolGap || e.Stream.Kind == events.KindSale
		if !isPurge(e) {
			s.blame(e, CheckRevisions, "revision %d was expected", expected)
		}
	}
	s.revisions[e.Stream] = e.Revision + 1

	_, fences := e.Payload.(*pb.StreamFenced)
	switch {
	case isPurge(e):
		s.purge(e)
	case s.terms == nil && e.Stream.Kind == events.KindSale && (!fences || s.listing.Terms != nil):
		s.list(e)
	case s.terms == nil:
		s.blame(e, CheckStream, "the sale has not been created")
	case fences:
	case e.Stream.Kind == events.KindSale:
		s.applyToPool(e)
	case s.hasSegment(e, e.Stream.Segment):
		s.applyToSegment(e)
	}
}

func (s *sale) hasSegment(e *events.Recorded, number int) bool {
	if number < 0 || number >= len(s.adopted) {
		s.blame(e, CheckStream, "the sale has no segment %d", number)
		return false
	}
	return true
}

func (s *sale) applyToPool(e *events.Recorded) {
	s.checkAdjustmentWhole(e)
	if p, ok := e.Payload.(*pb.LineStockGranted); ok {
		s.move(e, lineGranted, int(p.GetSegment()), p, p.GetGrantedTotal())
		return
	}
	if p, ok := e.Payload.(*pb.RefusalsCounted); ok {
		s.countRefusals(e, p)
		return
	}
	s.closeRound()
	switch p := e.Payload.(type) {
	case *pb.SaleDrawn:
		s.draw(e, p)
	case *pb.ItemsListed, *pb.ItemsChanged:
		s.takeIntoListing(e)
	case *pb.SaleTermsChanged:
		s.changeTerms(e, p.GetTerms())
	case *pb.StockAdjusted:
		s.adjust(e, p)
	case *pb.StockGranted:
		s.move(e, granted, int(p.GetSegment()), p, p.GetGrantedTotal())
	case *pb.StockReclaimed:
		s.move(e, reclaimed, int(p.GetSegment()), p, p.GetReclaimedTotal())
	default:
		s.blame(e, CheckStream, "it does not belong here")
	}
}

func (s *sale) applyToSegment(e *events.Recorded) {
	s.checkRefundDue(e)
	switch p := e.Payload.(type) {
	case *pb.StockReserved:
		s.reserve(e, p)
	case *pb.ReservationConfirmed:
		s.confirm(e, p)
	case *pb.ReservationExtended:
		s.extend(e, p)
	case *pb.ReservationReleased:
		s.release(e, p)
	case *pb.ReservationChanged:
		s.change(e, p)
	case *pb.UnitsRefunded:
		s.refund(e, p)
	case *pb.ReservationRetaken:
		s.retake(e, p)
	case *pb.RetakeRuledOut:
		s.ruleOut(e, p)
	case *pb.ChargeRecorded:
		s.recordCharge(e, p)
	case *pb.LineJoined:
		s.join(e, p)
	case *pb.LineLeft:
		s.leave(e, p)
	case *pb.LineStockReceived:
		s.closeRound()
		s.move(e, lineReceived, e.Stream.Segment, p, p.GetReceivedTotal())
	case *pb.TermsAdopted:
		s.adopt(e, p)
	case *pb.StockReceived:
		s.move(e, received, e.Stream.Segment, p, p.GetReceivedTotal())
	case *pb.StockReturned:
		s.move(e, returned, e.Stream.Segment, p, p.GetReturnedTotal())
	default:
		s.blame(e, CheckStream, "it does not belong here")
	}
}

func isPurge(e *events.Recorded) bool {
	_, purges := e.Payload.(*pb.SalePurged)
	return purges && e.Stream.Kind == events.KindSale
}

// purge checks what the events that were read can prove. The purge's own revision shows whether the sale's stream
// was whole. Nothing shows that of a segment's, whose end may have had the release of a hold.
func (s *sale) purge(e *events.Recorded) {
	s.purged = true
	clear(s.refundsDue)
	ended := func(at time.Time) bool { return domain.StateAt(s.terms, at) == pb.Stock_ended }
	if s.terms != nil && !s.poolGap && !possibly(e, ended) {
		s.blame(e, CheckPurge, "the sale was %s", domain.StateAt(s.terms, e.Time))
	}
	if purge, _ := events.PurgeOf(e); s.terms != nil && purge.Segments != len(s.adopted) {
		s.blame(e, CheckPurge, "it states %d segments, and the sale has %d", purge.Segments, len(s.adopted))
	}
}

func (s *sale) countRefusals(e *events.Recorded, p *pb.RefusalsCounted) {
	if len(p.GetRefusals()) > 0 || p.GetNode() != s.lastCount.GetNode() || p.GetSequence() != s.lastCount.GetSequence() {
		s.lastCount = p
		if p.GetSequence() <= s.demandSequences[p.GetNode()] {
			s.blame(e, CheckOnce, "that node's count %d has been logged before", p.GetSequence())
		}
	}
	s.demandSequences[p.GetNode()] = max(p.GetSequence(), s.demandSequences[p.GetNode()])
	for _, code := range slices.Sorted(maps.Keys(p.GetRefusals())) {
		if count := p.GetRefusals()[code]; count <= 0 {
			s.blame(e, CheckDemand, "it counts %d of %q", count, code)
		}
	}
	for _, item := range p.GetItemRefusals() {
		if _, known := s.itemIndexes[item.GetItem()]; !known {
			s.blame(e, CheckCart, "the sale has no item %q", item.GetItem())
		}
		for _, code := range slices.Sorted(maps.Keys(item.GetRefusals())) {
			if count, all := item.GetRefusals()[code], s.lastCount.GetRefusals()[code]; count <= 0 || count > all {
				s.blame(e, CheckDemand, "it counts %d of %q for item %q, and %d in all", count, code, item.GetItem(), all)
			}
		}
	}
}
