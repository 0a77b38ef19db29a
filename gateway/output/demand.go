package output

import (
	"time"

	"github.com/go-faster/jx"

	pb "flashsale/proto/flashsale/v1"
)

// Demand writes how many purchases were turned away: in all, for each item, and over time.
func Demand(w *jx.Writer, demand *pb.Demand) {
	text(w, `{"sale_id":`, demand.GetSaleId())
	dictionary(w, `,"refusals":`, demand.GetRefusals(), w.Int64)
	list(w, `,"items":`, demand.GetItems(), func(w *jx.Writer, item *pb.ItemRefusals) {
		text(w, `{"id":`, item.GetItem())
		dictionary(w, `,"refusals":`, item.GetRefusals(), w.Int64)
		w.ObjEnd()
	})
	whole(w, `,"step_seconds":`, demand.GetStepSeconds())
	list(w, `,"series":`, demand.GetSeries(), func(w *jx.Writer, step *pb.Demand_Step) {
		instant(w, `{"at":`, time.UnixMicro(step.GetAtUs()))
		dictionary(w, `,"refusals":`, step.GetRefusals(), w.Int64)
		w.ObjEnd()
	})
	w.ObjEnd()
}
