package gateway

import (
	"encoding/json"
	"fmt"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"flashsale/gateway/api"
)

const (
	wardrobe       = `"items":[{"id":"cap","stock":9,"price":1000},{"id":"coat","stock":9}],"currency":"usd","price":9000,"per_user_limit":0`
	plainWardrobe  = `"items":[{"id":"cap","stock":9},{"id":"coat","stock":9}],"per_user_limit":0`
	buyInS         = "POST /v1/sales/s/reservations"
	isConfirmed    = `"status":"confirmed"`
	isHeld         = `"status":"held"`
	isRefunded     = `"status":"refunded"`
	invalidRequest = "invalid_request"
)

// shopWith starts a node that has the sale s.
func shopWith(t *testing.T, terms string) node {
	t.Helper()
	n := start(t, withKeys)
	n.createSale("s", "{"+terms+"}")
	return n
}

func (n node) annBuys(members string) string {
	n.t.Helper()
	return n.call(buyInS, `{"user_id":"ann",`+members+`}`).is(201).path()
}

// notify reports a charge, perhaps with further members.
func (n node) notify(reservation, outcome, reference string, members ...string) reply {
	n.t.Helper()
	subject := fmt.Sprintf(`{"reservation_id":"ID","outcome":%q,"reference":%q`, outcome, reference)
	return n.report(reservation, strings.Join(append([]string{subject}, members...), ",")+"}")
}

// awaitCharge waits until a reservation's charge is listed with a status.
func (n node) awaitCharge(reservation, reference, status string) reply {
	n.t.Helper()
	list := "/v1/payments?reservation_id=" + path.Base(reservation) + "&reference=" + reference
	n.await(list, `"status":"`+status+`"`)
	return n.call("GET "+list, "")
}

func TestAReservationKeepsItsPrices(t *testing.T) {
	t.Parallel()
	n := shopWith(t, wardrobe)
	n.call("PUT /v1/sales/s", "{"+strings.Replace(wardrobe, "usd", "USD", 1)+"}").is(200).has(`"price":1000,`, `"price":null,`, `"currency":"USD","price":9000`)
	stock := n.as("").call("GET /v1/sales/s/stock", "").has(`"currency":"USD","currency_decimals":2,"price":9000`, `"price":1000,"state"`, `"price":9000,"state"`)
	assert.NotContains(t, stock.body, "revenue")
	hold := n.annBuys(`"item":"cap"`)
	n.call("GET "+hold, "").has(`"currency":"USD","subtotal":1000,"payment_reference":null,"amount":null,"amount_refunded":null,"paid_at":null`)

	n.call("PATCH /v1/sales/s", `{"currency":"Usd","price":0,"items":[{"id":"cap","price":1000000000000}]}`).is(200)
	n.call("PATCH "+hold, `{"lines":[{"item":"cap","quantity":2,"unit_price":1},{"item":"coat"}]}`).is(200).
		has(`"subtotal":2000`, `"lines":[{"item":"cap","quantity":2,"unit_price":1000},{"item":"coat","quantity":1,"unit_price":0}]`)
	n.call(buyInS, `{"user_id":"ann","lines":[{"item":"cap","unit_price":1}]}`).refused(422, invalidRequest).has("unit_price")

	n.createSale("yen", `{"stock":10000,"currency":"JPY","price":1000000000000,"per_user_limit":0}`)
	n.call("POST /v1/sales/yen/reservations", `{"user_id":"ann"}`).is(201).has(`"subtotal":1000000000000,"unit_price":1000000000000`)
	n.call("POST /v1/sales/yen/reservations", `{"user_id":"ann","quantity":9999}`).refused(422, invalidRequest).has("subtotal")
}

func TestBadPricesAreRefused(t *testing.T) {
	t.Parallel()
	n := shopWith(t, wardrobe)
	for _, price := range []string{`-1`, `1000000000001`, `179.99`, `180.00`, `"17999"`} {
		n.call("PUT /v1/sales/bad", `{"stock":1,"currency":"USD","price":`+price+`}`).refused(422, invalidRequest).has("price must be", "smallest unit")
		n.call("PATCH /v1/sales/s", `{"items":[{"id":"cap","price":`+price+`}]}`).refused(422, invalidRequest).has("items[0]: price must be")
	}
	for terms, cause := range map[string]string{
		`{"stock":1,"price":1}`:                             "needs a currency",
		`{"stock":1,"currency":"USD"}`:                      "needs a price",
		`{"stock":1,"currency":"dollar","price":1}`:         "ISO 4217",
		`{"items":[{"id":"a","stock":1}],"currency":"USD"}`: "every item",
	} {
		n.call("PUT /v1/sales/bad", terms).refused(422, invalidRequest).has(cause)
	}
	n.call("PUT /v1/sales/bad?currency=USD&price=1", `{"stock":1}`).refused(422, invalidRequest).has("no effect")
	n.call("PATCH /v1/sales/s", `{"currency":"EUR"}`).refused(422, invalidRequest).has("cannot change")
}

func TestAPaymentForOtherGoodsIsToBeReturned(t *testing.T) {
	t.Parallel()
	n := shopWith(t, wardrobe)
	hold := n.annBuys(`"item":"cap"`)
	n.as(token(t, nil)).call("PATCH "+hold, `{"item":"coat","quantity":4}`).is(200)
	for reference, members := range map[string]string{
		"lines":    `"amount":36000,"lines":[{"item":"cap"}]`,
		"item":     `"amount":36000,"item":"cap","quantity":4`,
		"amount":   `"amount":1000`,
		"subtotal": `"amount":36000,"subtotal":1000`,
		"currency": `"amount":36000,"currency":"eur"`,
		"object":   `"amount":36000,"currency":{"code":"EUR"}`,
	} {
		n.notify(hold, "paid", reference, members).refused(409, "payment_mismatch").has(isHeld)
		n.awaitCharge(hold, reference, "to_return").has(`"code":"payment_mismatch"`)
	}
	n.notify(hold, "paid", "lines", `"amount":36000`).refused(409, "payment_mismatch").has("final")
	n.notify(hold, "paid", "good", `"amount":36500,"subtotal":36000,"currency":"usd","lines":[{"item":"coat","quantity":4,"unit_price":9000}]`).
		is(200).has(isConfirmed, `"payment_reference":"good","amount":36500,"amount_refunded":0,"paid_at":"`)
	const sums = `"currency":"USD","currency_decimals":2,"revenue":36500,"goods":36000,"charges_to_return":6`
	n.as(shopKey).await("/v1/sales/s/revenue", sums)
	n.await("/v1/sales/s/audit", `"uncompared":0`)
	n.call("GET /v1/sales/s/audit", "").has(`"ok":true`, strings.Replace(sums, `"currency_decimals":2,`, "", 1))
}

func TestOnlyABuyersChangeMakesAPaymentNameItsGoods(t *testing.T) {
	t.Parallel()
	n := shopWith(t, plainWardrobe)
	byShop, byBuyer := n.annBuys(`"item":"cap"`), n.annBuys(`"item":"cap"`)
	n.as(shopKey).call("PATCH "+byShop, `{"quantity":2}`).is(200)
	n.notify(byShop, "paid", "a").is(200).has(isConfirmed)

	n.as(token(t, nil)).call("PATCH "+byBuyer, `{"item":"coat","quantity":4}`).is(200)
	n.notify(byBuyer, "paid", "b").refused(409, "payment_mismatch")
	n.notify(byBuyer, "paid", "c", `"lines":[{"item":"cap"}]`).refused(409, "payment_mismatch")
	n.call("POST "+byBuyer+"/confirm", "").refused(409, "payment_mismatch")
	n.call("POST "+byBuyer+"/confirm", `{"item":"coat","quantity":4}`).is(200).has(isConfirmed)
}

func TestAConfirmationHasConditions(t *testing.T) {
	t.Parallel()
	n := shopWith(t, wardrobe)
	hold := n.annBuys(`"item":"cap","quantity":2`)
	for _, conditions := range []string{`{"subtotal":1000}`, `{"subtotal":0}`, `{"quantity":1}`, `{"item":"coat"}`, `{"lines":[{"item":"cap"}]}`} {
		n.call("POST "+hold+"/confirm", conditions).refused(409, "payment_mismatch").has(isHeld)
	}
	n.call("POST "+hold+"/confirm", `{"subtotal":20.00}`).refused(422, invalidRequest).has("smallest unit")
	n.call("POST "+hold+"/confirm?subtotal=1", "").refused(422, invalidRequest)
	n.call("POST "+hold+"/confirm", `{"subtotal":2000,"lines":[{"item":"cap","quantity":2,"unit_price":1000}]}`).is(200).has(isConfirmed)
}

func TestABadNoticeRecordsNothing(t *testing.T) {
	t.Parallel()
	n := shopWith(t, wardrobe)
	hold := n.annBuys(`"item":"coat"`)
	for _, amount := range []string{`null`, `-1`, `9007199254740992`, `89.99`, `90.00`, `"90.00"`, `{"value":9000}`} {
		n.notify(hold, "paid", "a", `"amount":`+amount).refused(422, invalidRequest).has("amount ", "smallest unit")
		n.notify(hold, "refunded", "a", `"amount_refunded":`+amount).refused(422, invalidRequest).has("amount_refunded ", "smallest unit")
	}
	n.notify(hold, "paid", "a", `"amount":9000,"lines":[{"sku":"coat"}]`).refused(422, invalidRequest).has("lines[0]: item is required")
	n.notify(hold, "paid", "a", `"amount":9000,"lines":[`+strings.Repeat("{},", 340_000)+`{}]`).refused(422, invalidRequest).has("at most 20")
	n.notify(hold, "paid", "a", `"amount":9000,`).refused(400, "malformed_request").has("invalid character", "at byte")
	assert.NotContains(t, n.call("GET /v1/events?sale_id=s", "").body, "charge")
	n.notify(hold, "paid", "a", `"amount":"9000"`).is(200).has(isConfirmed)
}

func TestASaleWithoutPricesOrItemsTakesTheSendersOwnFields(t *testing.T) {
	t.Parallel()
	n := shopWith(t, `"stock":9,"per_user_limit":0`)
	for _, members := range []string{
		`"amount":179.99,"currency":"eur"`, `"amount":{"value":"9.99"},"currency":{"code":"EUR"},"quantity":"a pair"`,
		`"lines":[{"description":"Boots","quantity":7}],"item":{"sku":1}`, `"lines":"2 lines","item":"Boots","subtotal":"free"`,
	} {
		n.notify(n.reserve("s", "ann"), "paid", "a", members).is(200).has(isConfirmed, `"currency":null,"subtotal":null,"payment_reference":"a","amount":null`)
	}
}

func TestReturningASecondChargeLeavesTheOrder(t *testing.T) {
	t.Parallel()
	n := shopWith(t, `"stock":1`)
	order := n.reserve("s", "ann")
	n.notify(order, "paid", "pay-1").is(200)
	n.notify(order, "paid", "pay-2").refused(409, "reference_mismatch")
	n.awaitCharge(order, "pay-2", "to_return")
	n.notify(order, "refunded", "pay-2").is(200).has(isConfirmed)
	n.awaitCharge(order, "pay-2", "returned")
	n.notify(order, "refunded", "unknown").refused(409, "reference_mismatch").has(isConfirmed)
	n.awaitCharge(order, "unknown", "returned")
	n.call(buyInS, `{"user_id":"bob"}`).refused(409, "sold_out")

	var first, rest api.PaymentPage
	require.NoError(t, json.Unmarshal([]byte(n.as(analystKey).call("GET /v1/payments?sale_id=s&limit=2", "").is(200).body), &first))
	require.NoError(t, json.Unmarshal([]byte(n.as(shopKey).call("GET /v1/payments?sale_id=s&cursor="+first.NextCursor, "").is(200).body), &rest))
	var listed []string
	for _, charge := range append(first.Payments, rest.Payments...) {
		listed = append(listed, charge.Reference+" "+charge.Status)
	}
	assert.Equal(t, []string{"pay-1 accepted", "pay-2 returned", "unknown returned"}, listed)
	assert.JSONEq(t, `{"payments":[],"next_cursor":null}`, n.call("GET /v1/payments?status=to_return", "").body)
	n.call("GET /v1/payments?status=paid", "").refused(422, invalidRequest).has("to_return")
	n.call("GET /v1/payments?cursor=nonsense", "").refused(409, "cursor_invalid")
	n.call("GET /v1/sales/other/revenue", "").refused(404, "not_found")

	n.call("POST /v1/sales/s/end", "").is(200)
	n.call("DELETE /v1/sales/s", "").is(202)
	n.await("/v1/payments?sale_id=s", `"code":"gone"`)
	n.call("GET /v1/sales/s/revenue", "").refused(410, "gone")
}

func TestARefundOfAPartLeavesTheUnits(t *testing.T) {
	t.Parallel()
	n := shopWith(t, plainWardrobe)
	order := n.annBuys(`"item":"cap","quantity":3`)
	n.notify(order, "paid", "a").is(200)
	n.notify(order, "refunded", "a", `"lines":[{"item":"coat","quantity":3}]`).refused(422, invalidRequest).has("coat")
	n.notify(order, "refunded", "a", `"amount":9000,"amount_refunded":3000`).is(200).has(`"quantity":3,`+isConfirmed, `"amount":9000,"amount_refunded":3000`)
	n.notify(order, "refunded", "a").refused(422, invalidRequest).has("amount_refunded")
	n.notify(order, "refunded", "a", `"amount_refunded":9000`).is(200).has(isRefunded)
	n.awaitCharge(order, "a", "refunded")
	n.call("POST "+order+"/refund", `{"restock":false}`).refused(409, "wrong_status").has("on sale")

	other := n.annBuys(`"item":"cap","quantity":3,"confirm":true`)
	n.call("POST "+other+"/refund", `{"quantity":1}`, "Idempotency-Key", "k").is(200)
	n.notify(other, "refunded", "b").refused(422, invalidRequest).has("part")
}

func TestARefundMayComeBeforeItsPayment(t *testing.T) {
	t.Parallel()
	n := shopWith(t, wardrobe)
	for refunded, status := range map[string]string{"1000": isRefunded, "300": isConfirmed} {
		hold := n.annBuys(`"item":"cap"`)
		n.notify(hold, "refunded", "a", `"amount_refunded":`+refunded).is(200).has(isHeld)
		n.awaitCharge(hold, "a", "returned").has(`"code":null,"paid_at":null`)
		n.notify(hold, "paid", "a", `"amount":1000`).is(200).has(status, `"amount_refunded":`+refunded)
	}
	n.await("/v1/sales/s/revenue", `"revenue":700,"goods":1000,"charges_to_return":0`)
}

func TestAPaymentThatFailedCanBeRetaken(t *testing.T) {
	t.Parallel()
	n := shopWith(t, `"stock":1`)
	ann := n.reserve("s", "ann")
	n.notify(ann, "failed", "a").is(200)
	bob := n.reserve("s", "bob")
	n.notify(bob, "failed", "b").is(200)
	n.notify(ann, "paid", "a", `"retake":true`).is(200).has(isConfirmed)
	n.notify(bob, "paid", "b", `"retake":true`).refused(409, "wrong_status")
	n.awaitCharge(bob, "b", "to_return")
}

func TestAChargeThatWasRefusedStaysRefusedOnceItsEntryIsServed(t *testing.T) {
	t.Parallel()
	n := shopWith(t, `"stock":0,"waiting_list":true`)
	entry := n.annBuys(`"wait":true`)
	n.notify(entry, "paid", "a").refused(409, "wrong_status")
	n.call("POST /v1/sales/s/adjustments", `{"delta":1}`).is(200)
	n.await(entry, isHeld)
	n.notify(entry, "paid", "a").refused(409, "wrong_status").has(isHeld)
	n.notify(entry, "paid", "b").is(200).has(isConfirmed)
}

func TestAnOutrightPurchaseAndItsPaymentKeepTheirOwnReferences(t *testing.T) {
	t.Parallel()
	n := shopWith(t, `"stock":9,"per_user_limit":0,"waiting_list":true`)
	order := n.annBuys(`"confirm":true,"reference":"order-8"`)
	n.notify(order, "paid", "pay-8").is(200).has(`"reference":"order-8"`, `"payment_reference":"pay-8"`)
	for _, reference := range []string{"order-8", "pay-8"} {
		n.await("/v1/orders?reference="+reference, path.Base(order))
	}

	paid := n.annBuys(`"confirm":true,"payment_reference":9`)
	paidAt, err := time.Parse(time.RFC3339, n.notify(paid, "paid", "9").is(200).has(`"payment_reference":"9"`).text("paid_at"))
	require.NoError(t, err)
	assert.WithinDuration(t, time.Now(), paidAt, testTimeout)
	n.notify(paid, "paid", "10").refused(409, "reference_mismatch")

	n.call(buyInS, `{"user_id":"ann","payment_reference":"p"}`).refused(422, invalidRequest).has("needs confirm")
	n.call(buyInS, `{"user_id":"ann","payment_reference":"p","confirm":true,"wait":true}`).refused(422, invalidRequest).has("wait")
	n.call(buyInS+"/batch", `{"purchases":[{"user_id":"ann","payment_reference":"p"}]}`).is(200).has("needs confirm")
	n.as(token(t, nil)).call(buyInS, `{"payment_reference":"p"}`).refused(403, "forbidden").has("payment_reference")
}
