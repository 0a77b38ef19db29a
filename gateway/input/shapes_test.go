package input

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"flashsale/gateway/api"
)

func assertReads[Shape any](t *testing.T, fields []string) {
	t.Helper()
	var declared []string
	for field := range reflect.TypeFor[Shape]().Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "-" {
			declared = append(declared, name)
		}
	}
	assert.ElementsMatch(t, declared, fields)
}

func withoutClearing(fields []string) []string {
	return slices.DeleteFunc(slices.Clone(fields), func(name string) bool { return strings.HasPrefix(name, "clear_") })
}

func TestReadersTakeTheFieldsOfTheirShapes(t *testing.T) {
	assertReads[api.Terms](t, termsFields)
	assertReads[api.Patch](t, withoutClearing(patchFields))
	assertReads[api.Item](t, itemFields)
	assertReads[api.ItemPatch](t, withoutClearing(itemPatchFields))
	assertReads[api.Limit](t, limitFields)
	assertReads[api.Purchase](t, batchItemFields)
	assertReads[api.Line](t, pricedLineFields)
	assertReads[api.Confirmation](t, confirmationFields)
	assertReads[api.Change](t, changeFields)
	assertReads[api.Refund](t, refundFields)
	assertReads[api.Cancellation](t, cancellationFields)
}
