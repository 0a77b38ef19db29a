package api

import (
	"time"

	pb "flashsale/proto/flashsale/v1"
)

// Audit is what checking one sale against the log found.
type Audit struct {
	OK           bool      `json:"ok"`
	Findings     []Finding `json:"findings"`
	SaleID       string    `json:"sale_id"`
	Total        int64     `json:"total"`
	Remaining    int64     `json:"remaining"`
	Held         int64     `json:"held"`
	Sold         int64     `json:"sold"`
	Reservations int64     `json:"reservations"`
	Events       int64     `json:"events"`
	Uncompared   int64     `json:"uncompared"`
	// These are as in Revenue, but counted from the log.
	Currency        string `json:"currency"`
	Revenue         Sum    `json:"revenue"`
	Goods           Sum    `json:"goods"`
	ChargesToReturn int64  `json:"charges_to_return"`
}

// Finding is a broken promise.
type Finding struct {
	Check   string `json:"check"`
	Subject string `json:"subject"`
	Detail  string `json:"detail"`
}

// AuditOf converts an audit's report.
func AuditOf(report *pb.AuditReport) Audit {
	return Audit{
		OK: len(report.GetFindings()) == 0, SaleID: report.GetSaleId(),
		Findings: each(report.GetFindings(), func(f *pb.Finding) Finding { return Finding{f.GetCheck(), f.GetSubject(), f.GetDetail()} }),
		Total:    report.GetTotal(), Remaining: report.GetRemaining(), Held: report.GetHeld(), Sold: report.GetSold(),
		Reservations: report.GetReservations(), Events: report.GetEvents(), Uncompared: report.GetUncompared(),
		Currency: report.GetCurrency(), Revenue: Sum(report.GetRevenue()), Goods: Sum(report.GetGoods()), ChargesToReturn: report.GetChargesToReturn(),
	}
}

// Projections lists every projection.
type Projections struct {
	Projections []Projection `json:"projections"`
}

// Projection says how far a projection has got. Rebuild is set while one is asked for or running.
type Projection struct {
	Name       string           `json:"name"`
	State      string           `json:"state"`
	Position   string           `json:"position"`
	LagSeconds float64          `json:"lag_seconds"`
	Error      string           `json:"error"`
	Rebuild    *RebuildProgress `json:"rebuild"`
}

// RebuildProgress says how far a rebuild has got.
type RebuildProgress struct {
	Fraction  float64   `json:"fraction"`
	Events    int64     `json:"events"`
	StartedAt time.Time `json:"started_at"`
}

// ProjectionsOf converts the views' statuses.
func ProjectionsOf(statuses []*pb.ProjectionStatus) Projections {
	return Projections{each(statuses, func(s *pb.ProjectionStatus) Projection {
		p := Projection{Name: s.GetName(), State: s.GetState().String(), Position: s.GetPosition(), LagSeconds: s.GetLagSeconds(), Error: s.GetError()}
		if rebuild := s.GetRebuild(); rebuild != nil {
			p.Rebuild = &RebuildProgress{Fraction: rebuild.GetFraction(), Events: rebuild.GetEvents()}
			if micros := rebuild.GetStartedAtUs(); micros != 0 {
				p.Rebuild.StartedAt = time.UnixMicro(micros)
			}
		}
		return p
	})}
}

// Rebuilding answers a request for a rebuild.
type Rebuilding struct {
	Name  string `json:"name"`
	State string `json:"state"`
}

// Webhooks lists a node's webhooks.
type Webhooks struct {
	Webhooks []Webhook `json:"webhooks"`
}

// Webhook says how delivery to one URL stands.
type Webhook struct {
	Name       string  `json:"name"`
	URL        string  `json:"url"`
	State      string  `json:"state"`
	LagSeconds float64 `json:"lag_seconds"`
	Failures   int64   `json:"failures"`
	Error      *string `json:"error"`
	// RefusedEvent holds up all later events, and is what a skip passes over.
	RefusedEvent *RefusedEvent `json:"refused_event"`
	Skipped      int64         `json:"skipped"`
	// Gone says that the receiver's last answer was 410, so that the URL can be forgotten at once.
	Gone bool `json:"gone"`
}

// RefusedEvent is an event that a receiver does not accept, though it is sent alone.
type RefusedEvent struct {
	ID     string `json:"id"`
	Type   string `json:"type"`
	SaleID string `json:"sale_id"`
	Bytes  int64  `json:"bytes"`
}

// Skip asks a webhook to pass over its refused event. With an EventID, it passes over no other.
type Skip struct {
	EventID string `json:"event_id,omitzero"`
}

// Skipped is the answer to a Skip.
type Skipped struct {
	Name  string       `json:"name"`
	Event RefusedEvent `json:"event"`
}

// LogFormat is the format of the event log, the newest that the node knows, and whether the log is being recovered.
type LogFormat struct {
	Format       int  `json:"format"`
	NewestFormat int  `json:"newest_format"`
	Recovering   bool `json:"recovering"`
	// RecoverySteps tell an operator what to do, in order. There are none unless Recovering is set.
	RecoverySteps []string `json:"recovery_steps"`
}

// Caller is who a node takes the client for. Name is what events call it, and UserID is set for a buyer.
type Caller struct {
	Roles  []string `json:"roles"`
	Name   *string  `json:"name"`
	UserID *string  `json:"user_id"`
}

// Readiness has the results of a node's checks. It is a Problem too if the node is not ready.
type Readiness struct {
	*Problem
	Ready  bool    `json:"ready"`
	Checks []Check `json:"checks"`
}

// Check is the result of one check of a node's health.
type Check struct {
	Name  string `json:"name"`
	Vital bool   `json:"vital"`
	OK    bool   `json:"ok"`
	// Error is empty for a caller who may not know the cause.
	Error string `json:"error"`
}
