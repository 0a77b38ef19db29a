package actors

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"flashsale/events"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

var errUpgradeRequired = pb.Refuse(pb.Refusal_upgrade_required, "this needs a newer format of the event log; run flashsale upgrade")

// FormatPeers are Peers that know which formats of the log each of them reads.
type FormatPeers interface {
	Peers
	// Below lists the addresses of the members that cannot read a format.
	Below(format int) []string
}

// LogFormat is the format that the log has or, if it is empty, will take with its first sale.
func (e *Engine) LogFormat() (*pb.LogFormat, error) {
	ctx, cancel := context.WithTimeout(e.log.open, lookupTimeout)
	defer cancel()
	format, _, err := e.comingFormat(ctx)
	if err != nil {
		return nil, errLookupFails
	}
	return &pb.LogFormat{Format: int32(format), NewestFormat: domain.NewestFormat}, nil
}

// Upgrade raises the log to the newest format, unless a member of the cluster could not read that.
func (e *Engine) Upgrade() (*pb.LogFormat, error) {
	if old := e.membersBelow(domain.NewestFormat); len(old) > 0 {
		return nil, pb.Refuse(pb.Refusal_upgrade_required, "the release that runs at %s cannot read format %d; upgrade every node first",
			strings.Join(old, ", "), domain.NewestFormat)
	}
	ctx, cancel := context.WithTimeout(e.log.open, lookupTimeout)
	defer cancel()
	if err := events.RaiseFormat(ctx, e.log.store); err != nil {
		e.log.notice(err)
		return nil, pb.Refuse(pb.Refusal_outcome_unknown, "the event log has not confirmed the upgrade; ask for it again")
	}
	return &pb.LogFormat{Format: domain.NewestFormat, NewestFormat: domain.NewestFormat}, nil
}

func (e *Engine) membersBelow(format int) []string {
	if peers, ok := e.peers.(FormatPeers); ok {
		return peers.Below(format)
	}
	return nil
}

// comingFormat also reports whether the log has yet to be raised to it.
func (e *Engine) comingFormat(ctx context.Context) (format int, pending bool, err error) {
	if e.log.knownToHave(domain.NewestFormat) {
		return domain.NewestFormat, false, nil
	}
	// The end comes first: an empty log may be raised between the two reads, but not the other way round.
	last, err := e.log.store.Last(ctx)
	if err != nil {
		return 0, false, err
	}
	if last.IsZero() && len(e.membersBelow(domain.NewestFormat)) == 0 {
		return domain.NewestFormat, true, nil
	}
	format, err = e.log.readFormat(ctx)
	return format, false, err
}

// formatForFirstSale gives an empty log the newest format.
func (e *Engine) formatForFirstSale() *pb.Refusal {
	if e.log.hasEvents.Load() {
		return nil
	}
	ctx, cancel := context.WithTimeout(e.log.open, lookupTimeout)
	defer cancel()
	_, pending, err := e.comingFormat(ctx)
	if pending {
		err = events.RaiseFormat(ctx, e.log.store)
	}
	if err != nil {
		e.log.notice(err)
		return errLookupFails
	}
	return nil
}

func (e *Engine) requireFormat(needed int) *pb.Refusal {
	if e.log.knownToHave(needed) {
		return nil
	}
	ctx, cancel := context.WithTimeout(e.log.open, lookupTimeout)
	defer cancel()
	switch has, err := e.log.hasFormat(ctx, needed); {
	case err != nil:
		return errLookupFails
	case !has:
		return errUpgradeRequired
	default:
		return nil
	}
}

func (e *Engine) askIfFormatAllows(actor events.Stream, request *pb.Request) *pb.Reply {
	if refusal := e.requireFormat(domain.FormatFor(request)); refusal != nil {
		return &pb.Reply{Refusal: refusal}
	}
	return e.ask(actor, request)
}

// purchaseWhatFormatAllows refuses the purchases of a batch that need a higher format, and decides the others.
func (e *Engine) purchaseWhatFormatAllows(saleID string, purchases []*pb.Purchase, refusal *pb.Refusal) ([]*pb.Outcome, error) {
	outcomes := slices.Repeat([]*pb.Outcome{{Refusal: refusal}}, len(purchases))
	var allowed []int
	for i, p := range purchases {
		if domain.FormatForPurchase(p) == 1 {
			allowed = append(allowed, i)
		}
	}
	decided, err := e.Purchase(saleID, pick(purchases, allowed))
	for n, outcome := range decided {
		outcomes[allowed[n]] = outcome
	}
	return outcomes, err
}

// noteFormat learns from an event of the log, so that a node which is later cut from it can still pass commands on.
func (l *eventLog) noteFormat(payload events.Payload) {
	if raised, ok := payload.(*pb.LogFormatRaised); ok {
		l.format.Store(raised.GetVersion())
	}
	if !l.hasEvents.Load() {
		l.hasEvents.Store(true)
	}
}

func (l *eventLog) readFormat(ctx context.Context) (int, error) {
	format, err := events.ReadFormat(ctx, l.store)
	if l.notice(err); err == nil {
		l.format.Store(int32(format))
	}
	return format, err
}

// knownToHave does not ask the store.
func (l *eventLog) knownToHave(format int) bool {
	return format <= max(1, int(l.format.Load()))
}

// hasFormat asks the store only if the format that was last read is too low, since it may have been raised.
func (l *eventLog) hasFormat(ctx context.Context, needed int) (bool, error) {
	if l.knownToHave(needed) {
		return true, nil
	}
	format, err := l.readFormat(ctx)
	return needed <= format, err
}

// checkFormat keeps an event out of a log whose readers may not know it. Commands are checked before they are
// decided, so only a bug gets this far.
func (l *eventLog) checkFormat(ctx context.Context, batch []events.Event) error {
	if l.knownToHave(domain.NewestFormat) {
		return nil
	}
	for _, e := range batch {
		if has, err := l.hasFormat(ctx, domain.FormatOf(e.Payload)); err != nil {
			return err
		} else if !has {
			return fmt.Errorf("%w: this %s needs a higher format than the log's", events.ErrBadAppend, e.Type())
		}
	}
	return nil
}
