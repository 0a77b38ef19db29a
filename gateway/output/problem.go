package output

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/go-faster/jx"

	pb "flashsale/proto/flashsale/v1"
)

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

// Problem writes an RFC 9457 problem.
func Problem(w *jx.Writer, kind Kind, refusal *pb.Refusal) {
	openProblem(w, kind, refusal)
	w.ObjEnd()
}

func openProblem(w *jx.Writer, kind Kind, refusal *pb.Refusal) {
	text(w, `{"type":"about:blank","title":`, http.StatusText(kind.Status))
	w.Comma()
	reason(w, kind, refusal)
}

func reason(w *jx.Writer, kind Kind, refusal *pb.Refusal) {
	whole(w, `"status":`, int64(kind.Status))
	text(w, `,"code":`, kind.Code)
	text(w, `,"detail":`, strings.ToValidUTF8(refusal.GetDetail(), "\uFFFD"))
	if refusal.GetCode() == pb.Refusal_sold_out {
		whole(w, `,"remaining":`, refusal.GetRemaining())
		if refusal.GetItem() != "" {
			text(w, `,"item":`, refusal.GetItem())
		}
	}
	if refusal.GetReservation() != nil {
		w.RawStr(`,"reservation":`)
		Reservation(w, refusal.GetReservation())
	}
}
