package storetest

import (
	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

// listSamples are the events that carry a sale's items apart from its terms.
func listSamples() []events.Payload {
	limits := []*pb.Limit{{Items: []string{"cap", "mug"}, PerUser: 1}}
	return []events.Payload{
		&pb.SaleCreated{Terms: &pb.Terms{Version: 1, Stock: 9, Segments: 1, Items: []*pb.Item{{Id: "cap", Stock: 2}}, MoreItems: 2}},
		&pb.ItemsListed{Items: []*pb.Item{{Id: "pin", Stock: 3, Name: "Pin"}}, MoreItems: 1},
		&pb.ItemsChanged{Items: []*pb.Item{{Id: "pin", Stock: 3, Name: "Enamel pin"}, {Id: "mug"}}},
		&pb.SaleTermsChanged{Terms: &pb.Terms{Version: 2, Stock: 9, Segments: 1, Limits: limits}, ChangedItems: 2, NewLimits: true},
		&pb.TermsAdopted{Terms: &pb.Terms{Version: 3, Stock: 9, Segments: 1}, ListVersion: 2},
	}
}
