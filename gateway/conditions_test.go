package gateway

import "testing"

func TestAStepWithConditionsActsOnlyOnWhatWasShown(t *testing.T) {
	t.Parallel()
	n := start(t)
	n.createSale("drop", `{"stock":5,"segments":1,"per_user_limit":0,"waiting_list":true}`)
	order := n.call(buyInDrop, `{"user_id":"ann","quantity":5,"confirm":true}`).is(201).path()
	entry := n.call(buyInDrop, `{"user_id":"bob","wait":true}`).is(201).path()
	n.await("/v1/orders?user_id=bob&ahead=true", `"ahead":0`)
	n.call("GET /v1/orders?user_id=bob", "").has(`"ahead":null`)
	n.call("GET /v1/orders?ahead=maybe", "").refused(422, "invalid_request").has("ahead")

	const four, shown = `{"quantity":4,"if_status":"confirmed","if_quantity":5}`, `{"if_quantity":5}`
	n.call("POST "+order+"/refund", four, headerKey, "k").is(200)
	n.call("POST "+order+"/refund", four, headerKey, "k").is(200).has(`"refunded_quantity":4`)
	n.call("POST "+order+"/refund", shown).refused(409, "wrong_status").has("a quantity of 1", `"refunded_quantity":4`)
	for range 2 {
		n.call("POST "+order+"/refund", `{"if_status":"confirmed","if_quantity":1}`, headerKey, "rest").is(200).has(`"status":"refunded"`)
	}
	n.call("POST "+order+"/refund", `{"if_status":"confirmed"}`, headerKey, "other").refused(409, "wrong_status")

	n.await(entry, `"status":"held"`)
	n.call("POST "+entry+"/cancel", `{"if_status":"waiting"}`).refused(409, "wrong_status").has(`"status":"held"`)
	n.call("POST "+entry+"/cancel", `{"if_quantity":2}`).refused(409, "wrong_status")
	n.call("POST "+entry+"/cancel", `{"if_status":"won"}`).refused(422, "invalid_request").has("if_status")
	n.call("POST "+entry+"/cancel?if_status=waiting", "").refused(422, "invalid_request").has("if_status")
	for range 2 {
		n.call("POST "+entry+"/cancel", `{"if_status":"held","if_quantity":1}`).is(200).has(`"status":"cancelled"`)
	}
}
