package gateway

import (
	"testing"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
)

const openDraw = `{"stock":1,"draw_opens_at":"2020-01-01T00:00:00Z",` + farStart + `}`

func TestOnlyTheShopGivesWeights(t *testing.T) {
	t.Parallel()
	n := start(t, withKeys)
	n.createSale("drop", openDraw)
	shop, ann := n.as(shopKey), n.as(token(t, jwt.MapClaims{"weight": 4}))
	for _, weight := range []string{"1", "4", "16"} {
		ann.call(buyInDrop, `{"wait":true,"weight":`+weight+`}`).refused(403, "forbidden").has("weight")
	}
	entry := ann.call(buyInDrop, `{"wait":true}`).is(201).has(`"weight":4`).path()
	ann.call("GET "+entry, "").has(`"weight":4`)
	n.await("/v1/orders?user_id=ann", `"weight":4`)
	tooHeavy := n.as(token(t, jwt.MapClaims{"weight": 17}))
	tooHeavy.call(buyInDrop, `{"wait":true}`).refused(422, "invalid_request").has("from 1 to 16")
	tooHeavy.call("GET "+entry, "").is(200)

	for _, weight := range []string{"0", "17", "-1", "1.5", `"2"`} {
		shop.call(buyInDrop, `{"user_id":"bob","wait":true,"weight":`+weight+`}`).refused(422, "invalid_request").has("weight")
	}
	assert.NotContains(t, shop.call(buyInDrop, `{"user_id":"bob","wait":true,"weight":1}`).is(201).body, "weight")
	shop.call(buyInDrop+"/batch", `{"purchases":[{"user_id":"cy","wait":true,"weight":16},{"user_id":"di","wait":true,"weight":17}]}`).
		is(200).has(`"weight":16`, `"status":422`)
}

func TestARepeatCannotChangeTheWeight(t *testing.T) {
	t.Parallel()
	n := start(t, withKeys)
	n.createSale("drop", openDraw)
	shop, key := n.as(shopKey), []string{"Idempotency-Key", "k"}
	for range 2 {
		shop.call(buyInDrop, `{"user_id":"ann","wait":true,"weight":2}`, key...).is(201).has(`"weight":2`)
	}
	shop.call(buyInDrop, `{"user_id":"ann","wait":true,"weight":3}`, key...).refused(422, "idempotency_key_reused").has("weight")
	n.as(token(t, jwt.MapClaims{"weight": 4})).call(buyInDrop, `{"wait":true}`, key...).is(201).has(`"weight":2`)
}

func TestAWeightCountsOnlyInADraw(t *testing.T) {
	t.Parallel()
	n := start(t)
	n.createSale("drop", `{"stock":1,"waiting_list":true}`)
	for _, purchase := range []string{`{"user_id":"ann","weight":4}`, `{"user_id":"bob","wait":true,"weight":4}`} {
		assert.NotContains(t, n.call(buyInDrop, purchase).is(201).body, "weight")
	}
}
