package audit_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"flashsale/internal/domain"
	"flashsale/projections/audit"
	pb "flashsale/proto/flashsale/v1"
)

// begunDrop has logged the first item of drop.
func begunDrop() *script {
	return scriptOf(drop(1, func(t *pb.Terms) { t.Items, t.MoreItems = t.Items[:1], 2 }))
}

func (s *script) then(segment int, payload domain.Payload) *script {
	s.log(segment, payload)
	return s
}

func listedDrop() *script { return begunDrop().then(pool, &pb.ItemsListed{Items: drop(1).Items[1:]}) }

func withoutList() *pb.Terms { return domain.WithList(drop(2), nil, nil) }

func (s *script) changeItem(item *pb.Item) *script {
	return s.then(pool, &pb.ItemsChanged{Items: []*pb.Item{item}}).then(pool, &pb.SaleTermsChanged{Terms: withoutList(), ChangedItems: 1})
}

func TestAListInSeveralEventsPasses(t *testing.T) {
	counts := func(item string) []*pb.ItemRefusals {
		return []*pb.ItemRefusals{{Item: item, Refusals: map[string]int64{"sold_out": 1}}}
	}
	s := listedDrop().changeItem(&pb.Item{Id: "L"}).then(0, &pb.TermsAdopted{Terms: withoutList(), ListVersion: 2}).buy(0, "SC").
		refuse("node", 1, 2, counts("S")...).then(pool, &pb.RefusalsCounted{Node: "node", Sequence: 1, ItemRefusals: counts("L")})
	require.Empty(t, s.Findings())
	require.EqualValues(t, 14, s.Report().GetTotal())
}

func TestEveryKindOfFaultInAListIsCaught(t *testing.T) {
	begunDrop().buy(0, "S").requireBlamed(t, audit.CheckStream, "has not been created")
	begunDrop().then(pool, &pb.ItemsListed{Items: drop(1).Items[2:]}).requireBlamed(t, audit.CheckStream, "not those that the list still lacked")
	begunDrop().then(pool, &pb.ItemsListed{Items: []*pb.Item{{Id: "M"}, {Id: "C"}}}).requireBlamed(t, audit.CheckTerms, "adds up to 3")
	listedDrop().changeItem(&pb.Item{Id: "M", Stock: 9}).requireBlamed(t, audit.CheckTerms, "sets its stock")
	listedDrop().changeItem(&pb.Item{Id: "L"}).then(0, &pb.TermsAdopted{Terms: withoutList()}).requireBlamed(t, audit.CheckTerms, "version 0 of the list")
	listedDrop().then(pool, &pb.SaleTermsChanged{Terms: withoutList()}).then(0, &pb.TermsAdopted{Terms: withoutList()}).
		buy(0, "SSM").requireBlamed(t, audit.CheckLimit, "")
}
