// Package sim runs the production sale and segment machines against a simulated clock, network and store, with faults
// drawn from a seed. It checks the promises at every step, and that the sale completes once the faults stop.
package sim

import (
	"container/heap"
	"fmt"
	"hash"
	"hash/fnv"
	"io"
	"math/rand/v2"
	"runtime/debug"
	"time"

	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

const (
	saleID = "sim"
	// faultPeriod is how long faults and traffic last.
	faultPeriod = 6 * time.Second
	// maxSteps is far above what any seed needs, so reaching it means a livelock.
	maxSteps = 2_000_000
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// Result is what one seed did.
type Result struct {
	// Violation is the first broken promise, or nil.
	Violation error
	// Digest covers every event and answer, with its time.
	Digest uint64
	// Counts says how often each fault struck, each event landed and each answer was given.
	Counts map[string]int
}

// world is one run. Everything in it happens in a step, and steps run in the order of their times.
type world struct {
	random     *rand.Rand
	conditions conditions
	now        time.Time
	steps      steps
	planned    uint64

	store    *store
	ledger   *ledger
	finality *finality
	nodes    []*node
	catalog  catalog
	recovery recovery
	// upgraded is set if the sale was created by an earlier release, and drawn once the log has ever had its draw.
	upgraded, drawn bool
	// retakes has the arrivals of each reservation's. Unlike the ledger, it outlasts a loss of the log.
	retakes map[string][]*arrival
	// confirmations has those that were sent for each reservation, and outlasts a loss of the log too.
	confirmations map[string][]*pb.Step
	// weights has those that purchases were sent with, by their references.
	weights  map[string]int32
	provider provider
	// pending counts the clients that are still waiting or retrying.
	pending int

	digest hash.Hash64
	trace  io.Writer
	result Result
}

// Run plays one seed. If trace is not nil, it gets every event, fault and answer.
func Run(seed uint64, trace io.Writer) (result Result) {
	defer func() {
		if cause := recover(); cause != nil {
			result.Violation = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	w := &world{random: rand.New(rand.NewPCG(seed, 0)), now: epoch, digest: fnv.New64a(), trace: trace}
	w.result.Counts, w.retakes = map[string]int{}, map[string][]*arrival{}
	w.confirmations, w.weights, w.provider.checkouts = map[string][]*pb.Step{}, map[string]int32{}, map[string]*checkout{}
	w.conditions = drawConditions(w.random)
	w.conditions.preconditions = seed%4 == 1
	w.store, w.ledger, w.finality = newStore(w), newLedger(w), newFinality(w)
	for number := range w.conditions.nodes {
		w.nodes = append(w.nodes, startNode(w, number))
	}
	w.note("conditions %+v", w.conditions)

	w.openSale()
	w.sellUnderFaults()
	w.recover()
	if w.chance(0.4) {
		w.endLife()
	}
	w.result.Digest = w.digest.Sum64()
	return w.result
}

// after plans a step.
func (w *world) after(delay time.Duration, run func()) {
	w.planned++
	heap.Push(&w.steps, step{at: w.now.Add(max(0, delay)), order: w.planned, run: run})
}

// runUntil takes steps until done, and fails if that takes longer than limit.
func (w *world) runUntil(what string, limit time.Duration, done func() bool) {
	deadline := w.now.Add(limit)
	for w.result.Violation == nil && !done() {
		if w.now.After(deadline) || w.planned > maxSteps {
			w.violate("liveness: %s did not happen within %s", what, limit)
			return
		}
		next := heap.Pop(&w.steps).(step) // The nodes' wakers never run out.
		w.now = next.at
		next.run()
	}
}

func (w *world) runFor(span time.Duration) {
	over := false
	w.after(span, func() { over = true })
	w.runUntil("time passing", span, func() bool { return over })
}

func (w *world) violate(format string, args ...any) {
	if w.result.Violation == nil {
		w.result.Violation = fmt.Errorf("at %s: %s", w.now.Sub(epoch), fmt.Sprintf(format, args...))
		w.note("VIOLATION %v", w.result.Violation)
	}
}

// count records that something happened.
func (w *world) count(what string) {
	w.result.Counts[what]++
	_, _ = fmt.Fprint(w.digest, w.now.UnixNano(), what)
	w.note("%s", what)
}

// countEvent tells apart the kinds of an event that the seeds must all reach.
func (w *world) countEvent(e events.Event) {
	what := "event: " + e.Type()
	switch p := e.Payload.(type) {
	case *pb.StockReserved:
		if len(p.GetLines()) > 1 {
			what += ", several lines"
		}
		if lacksItem(w.ledger.terms[0], unitsIn(p)) {
			what += ", of an added item"
		}
		if p.GetEarly() {
			what += ", early"
		}
		if served := w.ledger.bookings[p.GetReservationId()]; served != nil && served.entry != nil {
			what += fmt.Sprint(", served, draw ", served.entry.draw)
		}
	case *pb.LineJoined:
		what += fmt.Sprint(", draw ", p.GetDraw())
	case *pb.LineLeft:
		what += ", " + p.GetReason().String()
	case *pb.UnitsRefunded:
		what += fmt.Sprintf(", part %t, restock %t", p.GetKeptQuantity() > 0, p.GetRestock())
	case *pb.ReservationConfirmed:
		what += ", charge " + describeCharge(p.GetCharge())
	case *pb.ReservationRetaken:
		what += fmt.Sprintf(", after a failure %t, with a charge %t", p.GetWasCancelled(), p.GetCharge() != nil)
	case *pb.ChargeRecorded:
		what += ", " + describeCharge(p.GetPrevious()) + " to " + describeCharge(p.GetCharge())
	case *pb.ReservationReleased:
		what += fmt.Sprintf(", %s, by a notice %t", p.GetReason(), p.GetSource() == pb.Source_kafka)
	case *pb.RetakeRuledOut:
		what += ", " + p.GetReason().String()
	}
	w.result.Counts[what]++
}

func (w *world) note(format string, args ...any) {
	if w.trace != nil {
		_, _ = fmt.Fprintf(w.trace, "%12s %s\n", w.now.Sub(epoch), fmt.Sprintf(format, args...))
	}
}

func (w *world) chance(probability float64) bool {
	return probability > 0 && w.random.Float64() < probability
}

// strikes decides whether a fault happens now, and counts it.
func (w *world) strikes(f fault) bool {
	if !w.chance(w.conditions.odds[f]) || !w.conditions.faulty {
		return false
	}
	w.count(faultNames[f])
	return true
}

func (w *world) upTo(longest time.Duration) time.Duration {
	return time.Duration(w.random.Int64N(int64(longest) + 1))
}

// latency is one hop's. Since each is drawn alone, messages overtake each other.
func (w *world) latency() time.Duration {
	if w.strikes(stall) {
		return w.upTo(maxStall)
	}
	return w.upTo(w.conditions.latency)
}

type step struct {
	at    time.Time
	order uint64
	run   func()
}

// steps is a heap.Interface, earliest first.
type steps []step

func (s steps) Len() int      { return len(s) }
func (s steps) Swap(i, j int) { s[i], s[j] = s[j], s[i] }
func (s steps) Less(i, j int) bool {
	return s[i].at.Before(s[j].at) || s[i].at.Equal(s[j].at) && s[i].order < s[j].order
}
func (s *steps) Push(next any) { *s = append(*s, next.(step)) }
func (s *steps) Pop() any {
	last := (*s)[len(*s)-1]
	*s = (*s)[:len(*s)-1]
	return last
}
