package rules

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"flashsale/events"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

func TestASaleThatWasEndedStaysSoWhenTheClockStepsBack(t *testing.T) {
	steppedBack := time.Unix(70, 0)
	for _, window := range []string{``, `ends_at{seconds:90}`, `ends_at{seconds:500}`} {
		s := NewSale("s")
		created, _ := s.DecideCreate(read[pb.Terms](t, twoSizes+window), noon)
		require.NoError(t, s.Evolve(events.New(created, noon)))
		patch := func(patch *pb.TermsPatch) (changed bool) {
			event, refusal := s.DecidePatch(patch, noon)
			require.Nil(t, refusal)
			if event != nil {
				require.NoError(t, s.Evolve(events.New(event, noon)))
			}
			return event != nil
		}
		require.True(t, patch(read[pb.TermsPatch](t, `end:true ends_at{time{seconds:100}}`)))
		require.False(t, patch(read[pb.TermsPatch](t, `end:true ends_at{time{seconds:70}}`)), "a repeat changes nothing")
		require.True(t, patch(&pb.TermsPatch{Name: new("renamed"), EndsAt: &pb.TermsPatch_Time{Time: s.Terms().GetEndsAt()}}))

		segment := NewSegment("s", 0, s.Terms())
		outcome := buy(t, segment, steppedBack, &pb.Purchase{UserId: "a", Item: "s", Quantity: 1})
		require.Equal(t, pb.Refusal_ended, outcome.GetRefusal().GetCode())
		require.Equal(t, pb.Stock_ended, domain.StateAt(waitingListTerms(s.Terms()), steppedBack), "for the agenda too")
		require.Nil(t, s.CheckEndedEverywhere(steppedBack), "a purge need not wait for the clock")

		require.True(t, patch(read[pb.TermsPatch](t, `ends_at{time{seconds:200}}`)))
		require.Equal(t, pb.Stock_open, domain.StateAt(s.Terms(), steppedBack))
	}
}
