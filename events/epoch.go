package events

import (
	"errors"
	"fmt"
	"maps"
	"sync"
)

// ErrEpochEnded means that a server holds a history of the log which another has replaced, as a former primary does.
// It lasts until the store reaches the newer one.
var ErrEpochEnded = errors.New("the server has an older history of the event log")

// Epoch names one history of a log. The zero Epoch is an unknown one.
type Epoch struct {
	// System is what a server shares with its standbys, and with nothing else.
	System uint64 `json:"system,string"`
	// Timeline rises with each promotion or recovery. It is 0 if the server hides it.
	Timeline int64 `json:"timeline"`
}

func (e Epoch) String() string {
	return fmt.Sprintf("timeline %d of system %d", e.Timeline, e.System)
}

// EndedEpochs has, for each system, the timeline up to which its epochs have ended. It is never changed once shared.
type EndedEpochs map[uint64]int64

// Has reports whether an epoch has ended.
func (ended EndedEpochs) Has(e Epoch) bool {
	last, found := ended[e.System]
	return found && e.Timeline <= last && (e.Timeline > 0 || last == 0) // A hidden timeline may be a later one.
}

func (ended EndedEpochs) with(e Epoch) EndedEpochs {
	if last, found := ended[e.System]; e.System == 0 || found && e.Timeline <= last {
		return ended
	}
	next := EndedEpochs{}
	maps.Copy(next, ended)
	next[e.System] = e.Timeline
	return next
}

// Epochs is what a process knows of a log's histories: the one that it is on, and those that it must not go back to.
// The zero value knows none. It is safe for concurrent use.
type Epochs struct {
	mu      sync.Mutex
	current Epoch
	ended   EndedEpochs
	changed chan struct{}
}

// EpochState is what an Epochs knew at one moment.
type EpochState struct {
	Current Epoch
	Ended   EndedEpochs
	// Changed is closed once that is out of date.
	Changed <-chan struct{}
}

// State is what is known now.
func (s *Epochs) State() EpochState {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.changed == nil {
		s.changed = make(chan struct{})
	}
	return EpochState{Current: s.current, Ended: s.ended, Changed: s.changed}
}

// Meet takes the epoch that a server reports as the current one. It fails with ErrEpochEnded for one that has ended.
func (s *Epochs) Meet(found Epoch) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.ended.Has(found):
		return fmt.Errorf("%w: %s, which a promotion or a restore has replaced; to go back to it, stop every node first", ErrEpochEnded, found)
	case found == s.current || found == Epoch{}:
		return nil
	}
	if found.System != s.current.System {
		s.ended = s.ended.with(s.current)
	}
	if found.Timeline > 1 {
		s.ended = s.ended.with(Epoch{System: found.System, Timeline: found.Timeline - 1})
	}
	s.current = found
	s.announce()
	return nil
}

// Learn adds the epochs that another process knows to have ended.
func (s *Epochs) Learn(news EndedEpochs) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for system, timeline := range news {
		if next := s.ended.with(Epoch{System: system, Timeline: timeline}); !maps.Equal(next, s.ended) {
			s.ended = next
			s.announce()
		}
	}
}

func (s *Epochs) announce() {
	if s.changed != nil {
		close(s.changed)
		s.changed = nil
	}
}
