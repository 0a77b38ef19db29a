package gateway

import (
	"context"
	"net/http"

	"flashsale/gateway/api"
	"flashsale/gateway/input"
)

func (s *Server) listOrders(x *exchange) error {
	query, refusal := input.Orders(x.http.QueryArgs())
	if refusal != nil {
		return refusal
	}
	ctx, cancel := context.WithTimeout(s.working, queryTimeout)
	defer cancel()
	if err := s.checkNotGone(ctx, query.GetSaleId()); err != nil {
		return err
	}
	page, err := s.views.Orders(ctx, query)
	if err != nil {
		return err
	}
	if query.GetWithAhead() {
		s.rankAll(page.GetOrders())
	}
	api.WriteOrders(x.json(http.StatusOK), page)
	return nil
}

func (s *Server) listPayments(x *exchange) error {
	query, refusal := input.Payments(x.http.QueryArgs())
	if refusal != nil {
		return refusal
	}
	ctx, cancel := context.WithTimeout(s.working, queryTimeout)
	defer cancel()
	if err := s.checkNotGone(ctx, query.GetSaleId()); err != nil {
		return err
	}
	page, err := s.views.Payments(ctx, query)
	return answer(x, api.PaymentPageOf, page, err)
}

// audit may take minutes, so it does not hold up a shutdown.
func (s *Server) audit(x *exchange) error {
	ctx, cancel := context.WithTimeout(s.serving, auditTimeout)
	defer cancel()
	report, err := s.views.Audit(ctx, x.parameter)
	return answer(x, api.AuditOf, report, err)
}

func (s *Server) listProjections(x *exchange) error {
	ctx, cancel := context.WithTimeout(s.working, queryTimeout)
	defer cancel()
	statuses, err := s.views.Statuses(ctx)
	return answer(x, api.ProjectionsOf, statuses, err)
}

func (s *Server) rebuild(x *exchange) error {
	if refusal := input.Nothing(x.body); refusal != nil {
		return refusal
	}
	ctx, cancel := context.WithTimeout(s.working, queryTimeout)
	defer cancel()
	if err := s.views.Rebuild(ctx, x.parameter); err != nil {
		return err
	}
	return api.Write(x.json(http.StatusAccepted), api.Rebuilding{Name: x.parameter, State: "rebuilding"})
}

func (s *Server) readCaller(x *exchange) error {
	return api.Write(x.json(http.StatusOK), api.Caller{Roles: x.caller.Roles.Names(), Name: orNull(x.caller.Name()), UserID: orNull(x.caller.UserID)})
}

func orNull(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
