package domain_test

import (
	"fmt"
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"flashsale/events/storetest"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// parts are the messages of events.proto that are no events.
var parts = map[string]bool{"Terms": true, "Item": true, "Limit": true, "Line": true, "Charge": true, "ItemRefusals": true, "StoredAppend": true, "StoredEvent": true}

func TestEveryTypeOfEventHasARow(t *testing.T) {
	messages := pb.File_flashsale_v1_events_proto.Messages()
	for i := range messages.Len() {
		name := string(messages.Get(i).Name())
		assert.Equal(t, parts[name], domain.EventTypeNamed(name) == nil, "%s needs a row in EventTypes, or is a part of other events", name)
	}
	assert.Len(t, domain.EventTypes, messages.Len()-len(parts))
}

func TestEveryTypeOfEventIsInTheManual(t *testing.T) {
	analysts, err := os.ReadFile("../../docs/events.md")
	require.NoError(t, err)
	maintainers, err := os.ReadFile("../../docs/maintainers/events.md")
	require.NoError(t, err)
	for _, row := range domain.EventTypes {
		assert.Contains(t, string(analysts)+string(maintainers), "| `"+row.Name+"` |")
	}
}

func TestNoStepMakesOrLosesAUnit(t *testing.T) {
	for _, e := range storetest.Samples() {
		if effect := domain.EffectOf(e.Payload); effect.Order.ID != "" {
			assert.True(t, effect.Order.Allowed(), "%s: %v", e.Type(), effect.Order.Transition)
			assert.Zero(t, effect.Each.Free+effect.Each.Held+effect.Each.Sold, e.Type())
		}
	}
}

func TestTheManualDrawsExactlyTheTransitions(t *testing.T) {
	manual, err := os.ReadFile("../../docs/api.md")
	require.NoError(t, err)
	var drawn, defined []string
	for _, arrow := range regexp.MustCompile(`(?m)^ +(\S+ --> \w+)`).FindAllSubmatch(manual, -1) {
		drawn = append(drawn, string(arrow[1]))
	}
	for _, transition := range domain.Transitions {
		from := transition.From.String()
		if transition.From == domain.NoStatus {
			from = "[*]"
		}
		defined = append(defined, fmt.Sprint(from, " --> ", transition.To))
	}
	assert.ElementsMatch(t, defined, drawn)
}
