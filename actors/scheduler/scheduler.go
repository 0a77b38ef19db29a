// Package scheduler does what is due when nobody asks: it wakes the actors that have slept through a hold's end or a
// change of terms, fetches the rounds of draws by beacon, removes the events of purged sales, and purges the sales
// that are past their retention.
package scheduler

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/protobuf/proto"

	"flashsale/actors/rules"
	"flashsale/events"
	"flashsale/events/follow"
	"flashsale/internal/wait"
	pb "flashsale/proto/flashsale/v1"
)

// CheckpointName is that of the agenda's snapshot, beside the log.
const CheckpointName = "agenda"

const (
	pokeInterval = 100 * time.Millisecond
	// recoveryPokeInterval is longer, since in a recovery most of what is overdue stays so. Terms are still pushed.
	recoveryPokeInterval = 2 * time.Second
	// callTimeout bounds one call to the store.
	callTimeout = 5 * time.Second
)

var poke = &pb.Request{Kind: &pb.Request_Poke{Poke: new(pb.Signal)}}

// Config is what a Scheduler runs on. Only Followers may be nil.
type Config struct {
	Store  events.Store
	Logger *slog.Logger
	// Owns, Awake and Deliver reach this node's actors. Awake reports whether an actor is in memory.
	Owns    func(events.Stream) bool
	Awake   func(events.Stream) bool
	Deliver func(actor events.Stream, request *pb.Request, answer func(*pb.Reply))
	// Followers hold back the removal of a purged sale's events.
	Followers Followers
	// Purged is told of each purge in the log.
	Purged func(events.Purge)
	// Rewind is follow.Job's: the log has gone back in time.
	Rewind func(ctx context.Context, cause error) error
	// Notice takes the outcome of the calls to the store.
	Notice func(error)
	// Recovering reports whether the log is a backup that an operator has yet to let sell.
	Recovering func() bool
	Beacon     Beacon
}

// Scheduler acts on the agenda, which every node folds from the log.
type Scheduler struct {
	config  Config
	agenda  *agenda
	replica *follow.Replica
	// poked has the actors that have yet to answer.
	poked sync.Map
	// pokedAt is when the last round of pokes began.
	pokedAt time.Time
	// purgesNoted counts the calls of NotePurge, and purgesRead those that the agenda has since caught up with.
	purgesNoted, purgesRead atomic.Int64

	late         lateDraws
	reportBeacon rate.Sometimes
}

// New is a Scheduler that does nothing until Run.
func New(config Config) *Scheduler {
	a := &agenda{config: config, state: rules.NewAgenda()}
	return &Scheduler{
		config: config, agenda: a, replica: follow.NewReplica(config.Store, CheckpointName, a, config.Logger),
		reportBeacon: rate.Sometimes{Interval: 30 * time.Second},
	}
}

// Run returns once ctx has ended.
func (s *Scheduler) Run(ctx context.Context) {
	var tasks sync.WaitGroup
	tasks.Go(func() { s.config.Notice(s.replica.Run(ctx, s.config.Notice)) })
	tasks.Go(func() { wait.Every(ctx, pokeInterval, s.pokeOverdue) })
	tasks.Go(func() { s.keepWakingEarly(ctx) })
	tasks.Go(func() { s.keepRecounting(ctx) })
	tasks.Go(func() { s.keepDrawing(ctx) })
	s.keepRemoving(ctx)
	tasks.Wait()
}

// withAgenda does nothing while the agenda still lists what was settled long ago.
func (s *Scheduler) withAgenda(use func(*rules.Agenda)) {
	s.agenda.mu.Lock()
	defer s.agenda.mu.Unlock()
	if s.replica.CaughtUp() {
		use(s.agenda.state)
	}
}

func (s *Scheduler) pokeOverdue() {
	if s.config.Recovering() && time.Since(s.pokedAt) < recoveryPokeInterval {
		return
	}
	s.pokedAt = time.Now()
	var overdue []events.Stream
	var due []rules.DueDraw
	s.withAgenda(func(a *rules.Agenda) { overdue, due = a.Overdue(s.pokedAt), a.DueDraws(s.pokedAt) })
	s.noteLateDraws(due, s.pokedAt)
	for _, actor := range overdue {
		if !s.config.Owns(actor) {
			continue
		}
		if _, waiting := s.poked.LoadOrStore(actor, true); !waiting {
			s.config.Deliver(actor, poke, func(*pb.Reply) { s.poked.Delete(actor) })
		}
	}
}

// agenda is a follow.Fold.
type agenda struct {
	config Config

	mu    sync.Mutex
	state *rules.Agenda
	// position is that of the state's last event.
	position events.Position
}

func (a *agenda) hasRead(position events.Position) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.position.Compare(position) >= 0
}

func (a *agenda) Restore(snapshot []byte) (at events.Position, err error) {
	state := rules.NewAgenda()
	if snapshot != nil {
		var c pb.AgendaCheckpoint
		if err := proto.Unmarshal(snapshot, &c); err != nil {
			return at, err
		}
		if state, at, err = rules.RestoreAgenda(&c); err != nil {
			return at, err
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.state, a.position = state, at
	return at, nil
}

func (a *agenda) Apply(page []events.Recorded) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for i := range page {
		a.state.Evolve(&page[i])
		if purge, purges := events.PurgeOf(&page[i]); purges {
			a.config.Purged(purge)
		}
	}
	a.position = page[len(page)-1].Position
}

func (a *agenda) Snapshot() ([]byte, error) {
	a.mu.Lock()
	c := a.state.Checkpoint(a.position, time.Now())
	a.mu.Unlock()
	return proto.Marshal(c)
}

func (a *agenda) Rewind(ctx context.Context, cause error) error {
	return a.config.Rewind(ctx, cause)
}
