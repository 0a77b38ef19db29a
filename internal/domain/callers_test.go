package domain

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestEveryEventOfACommandCanSayWhoSentIt(t *testing.T) {
	purchases := []string{"StockReserved", "LineJoined"}
	// The SaleCreated or the SaleTermsChanged that these belong to says it.
	parts := []string{"ItemsListed", "ItemsChanged"}
	enginesOwn := []string{
		"StockGranted", "StockReclaimed", "StockReceived", "StockReturned", "LineStockGranted", "LineStockReceived",
		"TermsAdopted", "RefusalsCounted", "StreamFenced", "LogFormatRaised",
	}
	for _, eventType := range EventTypes {
		payload := eventType.New()
		Attribute(payload, "ann")
		attributed, has := payload.(interface{ GetBy() string })
		assert.Equal(t, !slices.Contains(slices.Concat(purchases, parts, enginesOwn), eventType.Name), has && attributed.GetBy() == "ann",
			"%s needs the field by, or a place in a list above", eventType.Name)
	}
}
