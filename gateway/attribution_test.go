package gateway

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"path"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// whoDid lists the events of a feed, each as its type and its by.
func whoDid(n node, query string) (did []string) {
	for _, line := range feedOf(n, query) {
		var event struct {
			Type string
			Data struct{ By *string }
		}
		require.NoError(n.t, json.Unmarshal([]byte(line), &event))
		if event.Data.By != nil {
			event.Type += " by " + *event.Data.By
		}
		did = append(did, event.Type)
	}
	return did
}

func withTwoAdmins(config *Config, l *limits) {
	withKeys(config, l)
	config.Access.AdminKeys = append(config.Access.AdminKeys, adminKey+"-2")
}

func TestTheEventsOfASaleSayWhoChangedIt(t *testing.T) {
	t.Parallel()
	var log bytes.Buffer
	n := start(t, withTwoAdmins, func(config *Config, _ *limits) { config.Logger = slog.New(slog.NewTextHandler(&log, nil)) })
	second := n.as(adminKey + "-2")
	n.createSale("s", `{"stock":10}`)
	second.createSale("other", `{"stock":10}`)
	second.call("PUT /v1/sales/s", `{"stock":10}`).is(200)
	second.call("POST /v1/sales/s/pause", "").is(200)
	n.call("POST /v1/sales/s/pause", "").is(200)
	n.call("POST /v1/sales/s/resume", "").is(200)
	n.call("PATCH /v1/sales/s", `{"name":"Boots","by":"somebody"}`).is(422)
	second.call("PATCH /v1/sales/s", `{"name":"Boots"}`).is(200)
	n.call("POST /v1/sales/s/adjustments", `{"delta":1}`).is(200)
	second.call("POST /v1/sales/s/adjustments", `{"delta":-9}`).is(200) // It waits for the segments' stock.
	n.call("POST /v1/sales/s/end", "").is(200)
	assert.Equal(t, []string{
		"SaleCreated by admin-1", "SaleTermsChanged by admin-2", "SaleTermsChanged by admin-1", "SaleTermsChanged by admin-2",
		"StockAdjusted by admin-1", "StockAdjusted by admin-2", "SaleTermsChanged by admin-1",
	}, whoDid(n, "sale_id=s&types=SaleCreated,SaleTermsChanged,StockAdjusted"))
	second.call("DELETE /v1/sales/s", "").is(202)
	assert.Equal(t, []string{"SalePurged by admin-2"}, whoDid(n, "sale_id=s"))

	second.call("POST /v1/projections/stock/rebuild", "").is(202)
	n.call("POST /v1/log/recovered", "").is(200)
	require.NoError(t, n.shutdown())
	assert.Contains(t, log.String(), "path=/v1/projections/stock/rebuild by=admin-2")
	assert.Contains(t, log.String(), "path=/v1/log/recovered by=admin-1")
}

func TestTheEventsOfAnOrderSayWhoTookEachStep(t *testing.T) {
	t.Parallel()
	n := start(t, withKeys)
	shop, ann := n.as(shopKey), n.as(token(t, nil))
	n.createSale("s", `{"stock":10,"per_user_limit":0,"waiting_list":true}`)
	story := func(order string) []string { return whoDid(n, "reservation_id="+path.Base(order)) }
	notify := func(order, news string) reply {
		return shop.call("POST /v1/payments", fmt.Sprintf(`{"reservation_id":%q,"by":"somebody",%s}`, path.Base(order), news))
	}

	order := ann.reserve("s", "ann")
	ann.call("PATCH "+order, `{"quantity":5}`).is(200) // It waits for other segments' stock.
	n.call("POST "+order+"/extend", fmt.Sprintf(`{"expires_at":%q}`, time.Now().Add(10*time.Minute).Format(time.RFC3339))).is(200)
	notify(order, `"outcome":"paid","reference":"a","quantity":5`).is(200)
	notify(order, `"outcome":"paid","reference":"b","quantity":5`).is(409)
	n.call("POST "+order+"/refund", `{"quantity":1}`, "Idempotency-Key", "k").is(200)
	notify(order, `"outcome":"refunded","reference":"a","amount":5,"amount_refunded":5`).is(200)
	assert.Equal(t, []string{
		"StockReserved", "ReservationChanged by buyer", "ReservationExtended by admin-1", "ReservationConfirmed by shop-1", "ChargeRecorded by shop-1",
		"UnitsRefunded by admin-1", "ChargeRecorded by shop-1", "ReservationReleased by shop-1",
	}, story(order))

	entry := ann.call("POST /v1/sales/s/reservations", `{"quantity":11,"wait":true}`).is(201).path()
	ann.call("POST "+entry+"/cancel", "").is(200)
	assert.Equal(t, []string{"LineJoined", "LineLeft by buyer"}, story(entry))

	n.call("PATCH /v1/sales/s", `{"hold_seconds":1}`).is(200)
	late := shop.reserve("s", "bob")
	shop.await(late, `"status":"expired"`)
	n.call("POST "+late+"/confirm", `{"retake":true}`).is(200)
	assert.Equal(t, []string{"StockReserved", "ReservationReleased", "ReservationRetaken by admin-1"}, story(late))
}

func TestANodeWithoutKeysNamesOnlyItsBuyers(t *testing.T) {
	t.Parallel()
	n := start(t, func(config *Config, _ *limits) { config.Access.BuyerSecret = buyerSecret })
	n.createSale("s", `{"stock":10}`)
	n.as(token(t, nil)).call("POST "+n.reserve("s", "ann")+"/cancel", "").is(200)
	assert.Equal(t, []string{"SaleCreated", "ReservationReleased by buyer"}, whoDid(n, "sale_id=s&types=SaleCreated,ReservationReleased"))
}
