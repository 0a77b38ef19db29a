package sim

import (
	"slices"
	"strings"

	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

// A command's sender is made of the command's own names, so an event that takes another command's sender is caught.

const betweenNames = "|"

func signCommand(request *pb.Request) {
	sender := strings.Join(commandsIn(request), betweenNames)
	if step := request.GetStep(); step != nil {
		step.By = sender
		if step.GetIfStatus() != 0 || step.GetIfQuantity() != 0 {
			step.By += betweenNames + preconditionOf(step)
		}
	} else if request.GetPurchases() == nil {
		request.By = sender
	}
}

// checkSender takes an event that the ledger has just entered.
func (l *ledger) checkSender(payload events.Payload) {
	attributed, canSay := payload.(interface{ GetBy() string })
	if adjusted, ok := payload.(*pb.StockAdjusted); !canSay || ok && adjusted.GetIdempotencyKey() == "" { // adjust checks those that continue one.
		return
	}
	causes, names := l.causesOf(payload), strings.Split(attributed.GetBy(), betweenNames)
	namesACause := slices.ContainsFunc(names, func(name string) bool { return slices.Contains(causes, name) })
	if !namesACause && (len(causes) > 0 || attributed.GetBy() != "") {
		l.w.violate("wrong sender: %v, whose command is one of %q", payload, causes)
	}
}
