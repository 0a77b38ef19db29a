package e2e

import (
	"reflect"
	"runtime"
	"strings"
	"testing"
)

// saleCases share one node, each with a sale of its own. After each, the sale must balance and pass the audit.
var saleCases = []func(*sale){
	oversell, strandedStockForBuyersOfOneSegment, strandedStockForOneLargePurchase, paymentAfterExpiry, doubleRelease,
	refusalBurnsNoStock, negativeQuantity, earlyRequest, localTime, restockAfterSellingOut, hashWithItsTopBitSet,
	stepsByStatus, referenceMismatch, extensionLimits, limitCountsHeldAndConfirmedUnits,
	keyReplaysTheReservationAsItStands, keyBelongsToOneBuyerAndBody, refusalIsNotRemembered, inputAsPeopleSendIt,
	creationIsRepeatable, termsChange, adjustments, batches, batchLimits,
	orderQueries, feed, followedFeed, liveStock,
}

// nodeCases stop, stall or damage their node, so each has its own.
var nodeCases = []func(*testing.T, *shop){
	holdsReturnAfterARestart, repeatedCallback, limitWithViewsStopped, killInMidSale, sigtermDrains, corruptRowIsFoundAndRebuilt,
}

func TestSuite(t *testing.T) {
	t.Parallel()
	for _, stack := range stacks {
		t.Run(stack.name, func(t *testing.T) {
			t.Parallel()
			newStores := stack.start(t)
			shared := serve(t, newStores(t))
			for _, run := range saleCases {
				t.Run(nameOf(run), func(t *testing.T) {
					t.Parallel()
					s := shared.sale(t, nameOf(run))
					run(s)
					s.requireSound()
				})
			}
			for _, run := range nodeCases {
				t.Run(nameOf(run), func(t *testing.T) {
					t.Parallel()
					run(t, serve(t, newStores(t)))
				})
			}
		})
	}
}

func nameOf[F any](function F) string {
	name := runtime.FuncForPC(reflect.ValueOf(function).Pointer()).Name()
	return name[strings.LastIndex(name, ".")+1:]
}
