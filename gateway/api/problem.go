package api

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"

	"github.com/go-faster/jx"

	pb "flashsale/proto/flashsale/v1"
)

// Problem is an RFC 9457 answer that is not a success. errors.As also finds a *pb.Refusal in it, if it has a code.
type Problem struct {
	Type   string `json:"type"`
	Title  string `json:"title"`
	Status int    `json:"status"`
	// Code is empty if the answer was not a refusal, as when a proxy gave it.
	Code   string `json:"code"`
	Detail string `json:"detail"`
	// Remaining comes with sold_out, and so does Item in a sale with items. Item also names one whose own terms are the cause.
	Item      string `json:"item,omitzero"`
	Remaining int64  `json:"remaining,omitzero"`
	// Reservation comes with a refused step.
	Reservation *Reservation `json:"reservation,omitzero"`
}

func (p *Problem) Error() string {
	if p.Code == "" {
		return fmt.Sprintf("the server answered %d %s", p.Status, http.StatusText(p.Status))
	}
	return fmt.Sprintf("%s (%s)", p.Detail, p.Code)
}

func (p *Problem) Unwrap() error {
	if p.Code == "" {
		return nil
	}
	return &pb.Refusal{Code: pb.Refusal_Code(pb.Refusal_Code_value[p.Code]), Detail: p.Detail, Item: p.Item, Remaining: p.Remaining}
}

// Kind is a kind of problem.
type Kind struct {
	Status int
	Code   string
}

// The problems that HTTP itself has, beyond the refusals of a sale.
var (
	MethodNotAllowed = Kind{http.StatusMethodNotAllowed, "method_not_allowed"}
	RequestTimeout   = Kind{http.StatusRequestTimeout, "request_timeout"}
	HeadersTooLarge  = Kind{http.StatusRequestHeaderFieldsTooLarge, pb.Refusal_too_large.String()}
	InternalError    = Kind{http.StatusInternalServerError, "internal_error"}
)

// KindOf gives a refusal its status.
func KindOf(code pb.Refusal_Code) Kind {
	status := http.StatusConflict
	switch code {
	case pb.Refusal_malformed_request:
		status = http.StatusBadRequest
	case pb.Refusal_too_large:
		status = http.StatusRequestEntityTooLarge
	case pb.Refusal_invalid_request, pb.Refusal_idempotency_key_reused:
		status = http.StatusUnprocessableEntity
	case pb.Refusal_unauthenticated:
		status = http.StatusUnauthorized
	case pb.Refusal_forbidden:
		status = http.StatusForbidden
	case pb.Refusal_not_found:
		status = http.StatusNotFound
	case pb.Refusal_gone:
		status = http.StatusGone
	case pb.Refusal_rate_limited:
		status = http.StatusTooManyRequests
	case pb.Refusal_log_damaged:
		status = http.StatusInternalServerError
	case pb.Refusal_busy, pb.Refusal_outcome_unknown:
		status = http.StatusServiceUnavailable
	}
	// A node of a later release may refuse with a code that has no name here.
	return Kind{status, cmp.Or(pb.Refusal_Code_name[int32(code)], "refused")}
}

// Problem is a problem of this kind that has nothing more than its detail.
func (k Kind) Problem(detail string) *Problem {
	return &Problem{Type: "about:blank", Title: http.StatusText(k.Status), Status: k.Status, Code: k.Code, Detail: detail}
}

// WriteProblem writes a refusal as a Problem.
func WriteProblem(w *jx.Writer, kind Kind, refusal *pb.Refusal) {
	text(w, `{"type":"about:blank","title":`, http.StatusText(kind.Status))
	w.Comma()
	reason(w, kind, refusal)
	w.ObjEnd()
}

func reason(w *jx.Writer, kind Kind, refusal *pb.Refusal) {
	whole(w, `"status":`, int64(kind.Status))
	text(w, `,"code":`, kind.Code)
	text(w, `,"detail":`, strings.ToValidUTF8(refusal.GetDetail(), "\uFFFD"))
	if refusal.GetCode() == pb.Refusal_sold_out {
		whole(w, `,"remaining":`, refusal.GetRemaining())
	}
	if refusal.GetItem() != "" {
		text(w, `,"item":`, refusal.GetItem())
	}
	if refusal.GetReservation() != nil {
		w.RawStr(`,"reservation":`)
		WriteReservation(w, refusal.GetReservation())
	}
}
