//go:build ignore

// A drop through the client of oapi-codegen. scripts/clients runs it, beside the generated code.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"os"
	"reflect"
	"strings"
	"time"
)

const sale = "go"

var ctx = context.Background()

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func expect[T any](what string, found, wanted T) {
	if !reflect.DeepEqual(found, wanted) {
		log.Fatalf("%s: wanted %v, found %v", what, wanted, found)
	}
}

func main() {
	node := must(NewClientWithResponses(os.Getenv("FLASHSALE_URL"), WithRequestEditorFn(func(_ context.Context, request *http.Request) error {
		request.Header.Set("Authorization", "Bearer "+os.Getenv("FLASHSALE_KEY"))
		return nil
	})))
	createAndChange(node)
	readBack(node, sell(node))
	fmt.Println("The Go client ran a drop.")
}

func createAndChange(node *ClientWithResponses) {
	startsAt := time.Now().Add(24 * time.Hour)
	created := must(node.CreateSaleWithResponse(ctx, sale, Terms{Stock: new(1), Currency: new("usd"), Price: new(Price(17999)), StartsAt: &startsAt}))
	expect("the creation "+string(created.Body), created.StatusCode(), http.StatusCreated)
	renamed := must(node.ChangeTermsWithResponse(ctx, sale, TermsPatch{Name: new("Renamed")})).JSON200
	created.JSON201.Name = "Renamed"
	expect("the renamed sale", renamed, created.JSON201)
}

func sell(node *ClientWithResponses) *Reservation {
	reserve := func(user string) *ReserveResponse {
		var id UserId
		expect("the buyer's id", id.FromUserId0(user), nil)
		return must(node.ReserveWithResponse(ctx, sale, &ReserveParams{IdempotencyKey: new("cart-1")}, Purchase{UserId: &id}))
	}
	expect("a purchase before the start", reserve("Zoë").ApplicationproblemJSON409.Code, "not_started")
	must(node.ChangeTermsWithResponse(ctx, sale, TermsPatch{ClearStartsAt: new(true)}))
	hold := reserve("Zoë").JSON201
	expect("the hold", hold.Status, "held")
	expect("a rival's purchase", reserve("bob").ApplicationproblemJSON409.Code, "sold_out")
	paid := must(node.ReportPaymentWithResponse(ctx, Payment{ReservationId: hold.Id, Outcome: "paid", Reference: new("pay-1"), Amount: hold.Subtotal}))
	expect("the payment", paid.JSON200.Status, "confirmed")
	return paid.JSON200
}

func readBack(node *ClientWithResponses, order *Reservation) {
	var types []string
	for line := range strings.FieldsFuncSeq(string(must(node.StreamEventsWithResponse(ctx, &StreamEventsParams{ReservationId: &order.Id})).Body),
		func(r rune) bool { return r == '\n' }) {
		var event Event
		expect("an event", json.Unmarshal([]byte(line), &event), nil)
		types = append(types, string(event.Type))
	}
	expect("the order's events", types, []string{"StockReserved", "ReservationConfirmed"})

	var orders []Reservation
	query := &ListOrdersParams{SaleId: new(sale), Reference: new("pay-1"), Order: new(ListOrdersParamsOrder("newest"))}
	for deadline := time.Now().Add(30 * time.Second); len(orders) == 0 && time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		orders = must(node.ListOrdersWithResponse(ctx, query)).JSON200.Orders // The views may be behind.
	}
	expect("the orders", orders, []Reservation{*order})
	expect("the audit", must(node.AuditWithResponse(ctx, sale)).JSON200.Ok, true)
}
