package output

import (
	"github.com/go-faster/jx"

	pb "flashsale/proto/flashsale/v1"
)

// Audit writes an audit's findings and totals.
func Audit(w *jx.Writer, report *pb.AuditReport) {
	boolean(w, `{"ok":`, len(report.GetFindings()) == 0)
	list(w, `,"findings":`, report.GetFindings(), func(w *jx.Writer, finding *pb.Finding) {
		text(w, `{"check":`, finding.GetCheck())
		text(w, `,"subject":`, finding.GetSubject())
		text(w, `,"detail":`, finding.GetDetail())
		w.ObjEnd()
	})
	text(w, `,"sale_id":`, report.GetSaleId())
	totals(w, report.GetTotal(), report.GetRemaining(), report.GetHeld(), report.GetSold())
	whole(w, `,"reservations":`, report.GetReservations())
	whole(w, `,"events":`, report.GetEvents())
	whole(w, `,"uncompared":`, report.GetUncompared())
	w.ObjEnd()
}

// Projections writes how far each projection has got.
func Projections(w *jx.Writer, statuses []*pb.ProjectionStatus) {
	list(w, `{"projections":`, statuses, projection)
	w.ObjEnd()
}

func projection(w *jx.Writer, status *pb.ProjectionStatus) {
	text(w, `{"name":`, status.GetName())
	text(w, `,"state":`, status.GetState().String())
	text(w, `,"position":`, status.GetPosition())
	w.RawStr(`,"lag_seconds":`)
	w.Float64(status.GetLagSeconds())
	textOrNull(w, `,"error":`, status.GetError())
	if rebuild := status.GetRebuild(); rebuild != nil {
		w.RawStr(`,"rebuild":{"fraction":`)
		w.Float64(rebuild.GetFraction())
		whole(w, `,"events":`, rebuild.GetEvents())
		microsOrNull(w, `,"started_at":`, rebuild.GetStartedAtUs())
		w.ObjEnd()
	} else {
		null(w, `,"rebuild":`)
	}
	w.ObjEnd()
}

// Rebuilding writes the answer to a request for a rebuild.
func Rebuilding(w *jx.Writer, name string) {
	text(w, `{"name":`, name)
	w.RawStr(`,"state":"rebuilding"}`)
}

// Checked is the result of one check of a node's health.
type Checked struct {
	Name      string
	Vital, OK bool
	// Error is empty for a caller who may not know the cause.
	Error string
}

// Readiness writes the results of a node's checks, inside a problem if there is a refusal.
func Readiness(w *jx.Writer, checks []Checked, refusal *pb.Refusal) {
	if refusal == nil {
		w.RawStr(`{"ready":true`)
	} else {
		openProblem(w, KindOf(refusal.GetCode()), refusal)
		w.RawStr(`,"ready":false`)
	}
	list(w, `,"checks":`, checks, func(w *jx.Writer, check Checked) {
		text(w, `{"name":`, check.Name)
		boolean(w, `,"vital":`, check.Vital)
		boolean(w, `,"ok":`, check.OK)
		textOrNull(w, `,"error":`, check.Error)
		w.ObjEnd()
	})
	w.ObjEnd()
}

// LogFormat writes the format of the event log.
func LogFormat(w *jx.Writer, format *pb.LogFormat) {
	whole(w, `{"format":`, int64(format.GetFormat()))
	whole(w, `,"newest_format":`, int64(format.GetNewestFormat()))
	w.ObjEnd()
}

// Caller writes who the node takes the sender of a request for.
func Caller(w *jx.Writer, roles []string, userID string) {
	texts(w, `{"roles":`, roles)
	textOrNull(w, `,"user_id":`, userID)
	w.ObjEnd()
}
