package e2e

import (
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"flashsale/test/rig/etcdrig"
	"flashsale/test/rig/pgrig"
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

// itemCases are sale cases that also run through the three nodes of a cluster.
var itemCases = []func(*sale){
	oneLimitOverEightSizes, cartsInEitherOrder, onlyTheShortItemIsSoldOut, groupLimits, cartsWithKeysAndInBatches, badCartsTakeNothing,
	holdsChangeUnderACrowd, refusedChangeKeepsTheHold, partialRefunds, stepsInASaleWithoutItems, latePayments,
	termsChangeInMidSale, earlyAccess, lineIsServedInOrderUnderACrowd, quietLine, wholeCatalogueIsAdjusted, aListOfTwoAppends,
}

// nodeCases stop, stall or damage their node, so each has its own.
var nodeCases = []func(*testing.T, *shop){
	holdsReturnAfterARestart, repeatedCallback, limitWithViewsStopped, killInMidSale, sigtermDrains, corruptRowIsFoundAndRebuilt,
	killAmidEveryStep, shopThatOnlyPassesNoticesOn,
}

func TestSuite(t *testing.T) {
	t.Parallel()
	for _, stack := range stacks {
		t.Run(stack.name, func(t *testing.T) {
			t.Parallel()
			newStores := stack.start(t)
			alone := nodeCases
			if stack.name == "embedded" {
				alone = append(slices.Clone(alone), killInMidDraw)
			}
			runCases(t, func(t *testing.T) *shop { return serve(t, newStores(t)) }, slices.Concat(saleCases, itemCases), alone)
		})
	}
	t.Run("three_nodes", func(t *testing.T) {
		t.Parallel()
		postgres, etcd := pgrig.Start(t), etcdrig.Start(t)
		runCases(t, func(t *testing.T) *shop { return serveThree(t, postgres, etcd) }, itemCases, []func(*testing.T, *shop){
			killAmidEveryStep, killInMidDraw, demandIsWhatTheClientsHeard, shopThatOnlyPassesNoticesOn, aLimitOfTwoOverACatalogue, theLongestList,
		})
	})
}

func runCases(t *testing.T, newShop func(*testing.T) *shop, sharing []func(*sale), alone []func(*testing.T, *shop)) {
	shared := newShop(t)
	for _, run := range sharing {
		t.Run(nameOf(run), func(t *testing.T) {
			t.Parallel()
			s := shared.sale(t, nameOf(run))
			run(s)
			s.requireSound()
		})
	}
	for _, run := range alone {
		t.Run(nameOf(run), func(t *testing.T) {
			t.Parallel()
			run(t, newShop(t))
		})
	}
}

func nameOf[F any](function F) string {
	name := runtime.FuncForPC(reflect.ValueOf(function).Pointer()).Name()
	return name[strings.LastIndex(name, ".")+1:]
}
