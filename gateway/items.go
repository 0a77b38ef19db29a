package gateway

import (
	"net/http"
	"time"

	"flashsale/gateway/api"
	"flashsale/gateway/input"
	"flashsale/gateway/itemfile"
	pb "flashsale/proto/flashsale/v1"
)

// previewItems reads a CSV file for a new sale or for a restock, and changes nothing.
func (s *Server) previewItems(x *exchange) error {
	saleID, options, refusal := input.ItemFile(x.http.QueryArgs())
	if refusal != nil {
		return refusal
	}
	if saleID != "" {
		sale, err := s.engine.Sale(saleID)
		if err != nil {
			return err
		}
		for _, item := range api.SaleOf(sale).Items {
			options.Restocked = append(options.Restocked, item.ID)
		}
		if options.Restocked == nil {
			return pb.Refuse(pb.Refusal_invalid_request, "sale %q has no items, so a file of items cannot restock it", saleID)
		}
	}
	options.Now = time.Now()
	file, err := itemfile.Read(x.body, options)
	if err != nil {
		return pb.Refuse(pb.Refusal_invalid_request, "%v", err)
	}
	return api.Write(x.json(http.StatusOK), file)
}
