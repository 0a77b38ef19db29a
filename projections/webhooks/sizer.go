package webhooks

import "time"

const (
	// firstDeliveryBytes suits Express, which takes 100 kB, and lets a slow receiver answer in time.
	firstDeliveryBytes = 64 << 10
	// maxDeliveryBytes is half of what nginx takes by default. One event that is larger goes alone.
	maxDeliveryBytes = 512 << 10
	// triesUnchanged is how often a delivery fails before its size or one of its events is suspected.
	triesUnchanged = 3
	// mostPatience bounds the full deliveries between two trials of a larger size.
	mostPatience = 32
	// trialShare is how many times as long as a failed trial took must pass before the next.
	trialShare = 10
)

// sizer finds the size of delivery that a receiver takes, and the event that it does not. A status does not tell
// whether the size was the cause: frameworks and firewalls answer 400, 403 or 500, reset the connection, or stay silent.
type sizer struct {
	// limit is the most bytes for the next delivery.
	limit int
	// quick is how soon a full delivery must be accepted for one of twice the size to be in time.
	quick time.Duration

	// proven is the size that is known to work, from when the limit grows until a full delivery is accepted. Otherwise it is 0.
	proven int
	// The limit grows once streak, the full deliveries that were accepted in a row, reaches patience, and after notBefore.
	streak, patience int
	notBefore        time.Time

	// suspects counts the events of the last failed delivery that are not accepted yet.
	suspects int
	// before is the limit from before there were suspects.
	before int
}

func newSizer(timeout time.Duration) sizer {
	return sizer{limit: firstDeliveryBytes, quick: timeout / 3, patience: 1}
}

// attempt is one request with a batch.
type attempt struct {
	batch
	// tries counts the requests with this very batch, including this request.
	tries int
	took  time.Duration
	ended time.Time
}

// isTrial is false for a single event, which is as large as it is under any limit.
func (s *sizer) isTrial(a attempt) bool {
	return s.proven > 0 && a.events > 1 && len(a.body) > s.proven
}

// accepted takes note of an attempt that succeeded.
func (s *sizer) accepted(a attempt) {
	if s.isTrial(a) {
		s.proven = len(a.body)
		if a.full {
			s.proven, s.patience = 0, 1
		}
	}
	if s.suspects > 0 {
		if s.suspects = max(s.suspects-a.events, 0); a.tries > 1 {
			s.limit, s.suspects = s.before, 0 // The same bytes had failed, so it was an outage.
		}
		return
	}
	if !a.full || s.limit == maxDeliveryBytes {
		return
	}
	patience := s.patience
	if a.took > s.quick {
		patience = mostPatience
	}
	if s.streak++; s.streak >= patience && a.ended.After(s.notBefore) {
		s.proven, s.limit, s.streak = s.limit, min(2*s.limit, maxDeliveryBytes), 0
	}
}

// verdict says what follows a failed attempt.
type verdict int

const (
	// repeat sends the same batch again.
	repeat verdict = iota
	// backToProven ends a trial of a larger size. The receiver is not at fault.
	backToProven
	// halve cuts a smaller batch.
	halve
	// blameEvent repeats a batch whose only event is refused.
	blameEvent
)

// failed takes note of an attempt that reached the receiver and failed. It is plain if the failure points at the size.
func (s *sizer) failed(a attempt, plain bool) verdict {
	s.streak = 0
	switch {
	case s.isTrial(a):
		s.limit, s.proven = s.proven, 0
		s.patience, s.notBefore = min(2*s.patience, mostPatience), a.ended.Add(trialShare*a.took)
		return backToProven
	case !plain && s.suspects == 0 && a.tries < triesUnchanged:
		return repeat
	case a.events == 1:
		return blameEvent
	case s.suspects == 0:
		s.before = s.limit
	}
	s.limit, s.proven, s.suspects = len(a.body)/2, 0, a.events
	return halve
}
