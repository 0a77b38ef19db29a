package gateway

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"flashsale/gateway/api"
	"flashsale/gateway/input"
	"flashsale/internal/domain"
	"flashsale/internal/wait"
	pb "flashsale/proto/flashsale/v1"
)

// commands changes sales in the name of the caller.
func (x *exchange) commands() domain.SaleCommands {
	return x.server.engine.As(x.caller.Name())
}

func (s *Server) createSale(x *exchange) error {
	if refusal := input.SaleID(x.parameter); refusal != nil {
		return refusal
	}
	terms, refusal := input.Terms(x.body)
	if refusal != nil {
		return refusal
	}
	sale, created, err := x.commands().CreateSale(x.parameter, terms)
	if err != nil {
		return err
	}
	status := http.StatusOK
	if created {
		status = http.StatusCreated
		s.logger.Info("created a sale", "sale", x.parameter, "stock", terms.GetStock())
	}
	return x.answerSale(status, sale, nil)
}

func (s *Server) readSale(x *exchange) error {
	brief, refusal := input.Brief(x.http.QueryArgs())
	if refusal != nil {
		return refusal
	}
	sale, err := s.engine.Sale(x.parameter)
	if err != nil {
		return err
	}
	// The version lets a brief answer tell whether items that were read earlier are still current.
	x.header("Terms-Version", strconv.FormatInt(sale.GetTerms().GetVersion(), 10))
	if brief {
		return api.Write(x.json(http.StatusOK), api.BriefSaleOf(sale))
	}
	return x.answerSale(http.StatusOK, sale, nil)
}

// answerSale makes room for a long list at once: growing to it step by step would take five times the memory.
func (x *exchange) answerSale(status int, sale *pb.Sale, err error) error {
	if err != nil {
		return err
	}
	const namesPerItem = 128
	terms, w := sale.GetTerms(), x.json(status)
	w.Buf = slices.Grow(w.Buf, terms.SizeVT()+namesPerItem*len(terms.GetItems()))
	return api.Write(w, api.SaleOf(sale))
}

func (s *Server) listSales(x *exchange) error {
	query, refusal := input.Sales(x.http.QueryArgs())
	if refusal != nil {
		return refusal
	}
	ctx, cancel := context.WithTimeout(s.working, queryTimeout)
	defer cancel()
	page, err := s.views.SearchSales(ctx, query.Text, query.NewestFirst, query.Cursor, query.Limit)
	if query.Brief {
		return answer(x, api.BriefSalePageOf, page, err)
	}
	return answer(x, api.SalePageOf, page, err)
}

func (s *Server) changeTerms(x *exchange) error {
	patch, refusal := input.Patch(x.body)
	if refusal != nil {
		return refusal
	}
	sale, err := x.commands().ChangeTerms(x.parameter, patch)
	return x.answerSale(http.StatusOK, sale, err)
}

func (s *Server) pause(x *exchange) error {
	return s.changeWithoutBody(x, &pb.TermsPatch{Paused: new(true)})
}

func (s *Server) resume(x *exchange) error {
	return s.changeWithoutBody(x, &pb.TermsPatch{Paused: new(false)})
}

func (s *Server) end(x *exchange) error {
	now := timestamppb.New(time.Now().Truncate(time.Microsecond))
	return s.changeWithoutBody(x, &pb.TermsPatch{End: new(true), EndsAt: &pb.TermsPatch_Time{Time: now}})
}

func (s *Server) changeWithoutBody(x *exchange, patch *pb.TermsPatch) error {
	if refusal := input.Nothing(x.body); refusal != nil {
		return refusal
	}
	sale, err := x.commands().ChangeTerms(x.parameter, patch)
	return x.answerSale(http.StatusOK, sale, err)
}

func (s *Server) adjust(x *exchange) error {
	adjustment, refusal := input.Adjustment(x.body)
	if refusal != nil {
		return refusal
	}
	if adjustment.IdempotencyKey, refusal = x.idempotencyKey(); refusal != nil {
		return refusal
	}
	total, replayed, err := x.commands().Adjust(x.parameter, adjustment)
	if err != nil {
		return err
	}
	x.markReplayed(replayed)
	return api.Write(x.json(http.StatusOK), api.Total{SaleID: x.parameter, Total: total})
}

func (s *Server) purge(x *exchange) error {
	if refusal := input.Nothing(x.body); refusal != nil {
		return refusal
	}
	if err := x.commands().Purge(x.parameter); err != nil {
		return err
	}
	s.logger.Info("purged a sale", "sale", x.parameter)
	s.awaitGone(x.parameter)
	return api.Write(x.json(http.StatusAccepted), api.Purging{SaleID: x.parameter})
}

// awaitGone gives the views a moment, so that a read which follows the answer finds the sale gone too.
func (s *Server) awaitGone(sale string) {
	const patience, poll = time.Second, 5 * time.Millisecond
	ctx, cancel := context.WithTimeout(s.working, patience)
	defer cancel()
	for s.checkNotGone(ctx, sale) == nil {
		if !wait.For(ctx, poll) {
			return
		}
	}
}

// checkNotGone fails only for a sale that the views know to be purged. An empty id names no sale.
func (s *Server) checkNotGone(ctx context.Context, sale string) error {
	if sale == "" {
		return nil
	}
	if _, err := s.views.Stock(ctx, sale); isGone(err) {
		return err
	}
	return nil
}

func isGone(err error) bool {
	refusal, _ := errors.AsType[*pb.Refusal](err)
	return refusal.GetCode() == pb.Refusal_gone
}
