package gateway

import (
	"bytes"
	"strings"

	"github.com/valyala/fasthttp"

	"flashsale/gateway/auth"
	"flashsale/gateway/input"
	"flashsale/gateway/itemfile"
	pb "flashsale/proto/flashsale/v1"
)

// rule says who may call a route. The zero rule lets nobody in.
type rule struct {
	public bool
	roles  auth.Roles
	// anyOrigin lets any page read a public route. Routes that buyers may call allow that once there are buyers.
	anyOrigin bool
}

var (
	anyone       = rule{public: true}
	anyPage      = rule{public: true, anyOrigin: true}
	buyers       = rule{roles: auth.Buyer | auth.Shop | auth.Admin}
	shops        = rule{roles: auth.Shop | auth.Admin}
	analysts     = rule{roles: auth.Analyst | auth.Admin}
	anyKeyHolder = rule{roles: auth.Shop | auth.Analyst | auth.Admin}
	anyCaller    = rule{roles: auth.Buyer | auth.Shop | auth.Analyst | auth.Admin}
	admins       = rule{roles: auth.Admin}
)

// route is a method and a path with at most one {parameter}.
type route struct {
	method, path string
	rule         rule
	serve        func(*exchange) error
	// step takes the place of serve and inLoop on a route that reads a reservation or moves it on.
	step stepReader
	// slots bounds the requests in progress. Without it, the connections and the engine's queues do.
	slots *quota
	// settles marks a step that ends or prolongs a hold. Its connection is kept even when the node is crowded.
	settles bool
	// reportsCharge marks a step whose 409 says that a charge has been recorded.
	reportsCharge bool
	// sells marks the route of a single purchase, which counts as demand even if it is refused unread.
	sells bool
	// inLoop is how an event loop serves it. Without it, the loop hands the connection over.
	inLoop func(*loopHandler, *exchange) error
	// defaults are the fields, and their values in turn, that a body may leave out.
	defaults []string
	// bodyBytes takes the place of maxBodyBytes.
	bodyBytes int
	// readsQuery marks a POST whose body is not JSON, and which so takes its options from the query.
	readsQuery bool

	prefix, parameter, suffix string
	meter                     *meter
}

// routeTable is searched in order, so the busiest routes come first.
func (s *Server) routeTable() []*route {
	batches, queries, audits := &quota{most: s.limits.batches}, &quota{most: s.limits.queries}, &quota{most: s.limits.audits}
	feeds, liveStreams, itemFiles := &quota{most: s.limits.feeds}, &quota{most: s.limits.liveStreams}, &quota{most: s.limits.itemFiles}
	purchaseDefaults := []string{"quantity", "1", "confirm", "false", "early", "false", "wait", "false", "weight", "1", "recovery", "false"}
	paymentDefaults := []string{"reservation_id", "", "outcome", "", "retake", "false", "restock", "true"}
	return []*route{
		{method: "POST", path: "/v1/sales/{sale}/reservations", rule: buyers, serve: s.reserve, inLoop: (*loopHandler).gather, sells: true, defaults: purchaseDefaults},
		{method: "GET", path: "/v1/sales/{sale}/stock", rule: anyPage, serve: s.readStock, inLoop: (*loopHandler).readStock},
		{method: "POST", path: "/v1/sales/{sale}/reservations/batch", rule: shops, serve: s.reserveBatch, slots: batches},
		{method: "POST", path: "/v1/reservations/{id}/confirm", rule: shops, step: stepOf(pb.Step_confirm), settles: true, reportsCharge: true, defaults: []string{"retake", "false"}},
		{method: "POST", path: "/v1/reservations/{id}/cancel", rule: buyers, step: stepOf(pb.Step_cancel), settles: true},
		{method: "POST", path: "/v1/reservations/{id}/refund", rule: shops, step: stepOf(pb.Step_refund), settles: true, defaults: []string{"restock", "true"}},
		{method: "POST", path: "/v1/reservations/{id}/extend", rule: shops, step: stepOf(pb.Step_extend), settles: true},
		{method: "POST", path: "/v1/payments", rule: shops, step: readPayment, settles: true, reportsCharge: true, defaults: paymentDefaults},
		{method: "GET", path: "/v1/sales/{sale}/reservations", rule: buyers, serve: s.listReservations},
		{method: "GET", path: "/v1/reservations/{id}", rule: buyers, step: stepOf(pb.Step_read)},
		{method: "PATCH", path: "/v1/reservations/{id}", rule: buyers, step: stepOf(pb.Step_change)},
		{method: "GET", path: "/v1/sales/{sale}/stock/live", rule: anyPage, serve: s.streamStock, slots: liveStreams},
		{method: "GET", path: "/v1/sales/{sale}/draw", rule: anyPage, serve: s.readDraw},

		{method: "GET", path: "/v1/sales", rule: anyKeyHolder, serve: s.listSales, slots: queries},
		{method: "GET", path: "/v1/sales/{sale}", rule: anyKeyHolder, serve: s.readSale},
		{method: "PUT", path: "/v1/sales/{sale}", rule: admins, serve: s.createSale, bodyBytes: maxCatalogueBytes},
		{method: "PATCH", path: "/v1/sales/{sale}", rule: admins, serve: s.changeTerms, bodyBytes: maxCatalogueBytes},
		{method: "DELETE", path: "/v1/sales/{sale}", rule: admins, serve: s.purge},
		{method: "POST", path: "/v1/sales/{sale}/pause", rule: admins, serve: s.pause},
		{method: "POST", path: "/v1/sales/{sale}/resume", rule: admins, serve: s.resume},
		{method: "POST", path: "/v1/sales/{sale}/end", rule: admins, serve: s.end},
		{method: "POST", path: "/v1/sales/{sale}/adjustments", rule: admins, serve: s.adjust, bodyBytes: maxCatalogueBytes},
		{method: "POST", path: "/v1/items/preview", rule: admins, serve: s.previewItems, slots: itemFiles, bodyBytes: itemfile.MaxBytes, readsQuery: true},
		{method: "POST", path: "/v1/sales/{sale}/draw", rule: admins, serve: s.drawFromBeacon, defaults: []string{"signature", ""}},
		{method: "GET", path: "/v1/sales/{sale}/segments", rule: anyKeyHolder, serve: s.readSegments},
		{method: "GET", path: "/v1/sales/{sale}/activity", rule: anyKeyHolder, serve: s.readActivity},
		{method: "GET", path: "/v1/sales/{sale}/revenue", rule: anyKeyHolder, serve: s.readRevenue},
		{method: "GET", path: "/v1/sales/{sale}/demand", rule: anyKeyHolder, serve: s.readDemand, slots: queries},

		{method: "GET", path: "/v1/orders", rule: anyKeyHolder, serve: s.listOrders, slots: queries},
		{method: "GET", path: "/v1/payments", rule: anyKeyHolder, serve: s.listPayments, slots: queries},
		{method: "GET", path: "/v1/events", rule: analysts, serve: orAsText("x-ndjson", s.streamEvents), slots: feeds},
		{method: "GET", path: "/v1/sales/{sale}/audit", rule: analysts, serve: s.audit, slots: audits},
		{method: "GET", path: "/v1/projections", rule: analysts, serve: withoutFilters(s.listProjections), slots: queries},
		{method: "POST", path: "/v1/projections/{name}/rebuild", rule: admins, serve: s.rebuild},
		{method: "GET", path: "/v1/webhooks", rule: analysts, serve: withoutFilters(s.listWebhooks), slots: queries},
		{method: "POST", path: "/v1/webhooks/{name}/skip", rule: admins, serve: s.skipWebhookEvent},
		{method: "POST", path: "/v1/webhooks/{name}/forget", rule: admins, serve: s.forgetWebhook},

		{method: "GET", path: "/v1/me", rule: anyCaller, serve: s.readCaller},
		{method: "GET", path: "/v1/log", rule: anyKeyHolder, serve: s.readLog, slots: queries},
		{method: "POST", path: "/v1/log/recovered", rule: admins, serve: s.endRecovery},
		{method: "GET", path: "/healthz", rule: anyone, serve: s.health, inLoop: (*loopHandler).serveAside},
		{method: "GET", path: "/readyz", rule: anyone, serve: s.readiness},
		{method: "GET", path: "/metrics", rule: analysts, serve: s.readMetrics},
		{method: "GET", path: "/openapi.yaml", rule: anyone, serve: orAsText("yaml", description.serve)},
		{method: "GET", path: "/", rule: anyone, serve: s.readDashboard},
		{method: "GET", path: "/ui/{file}", rule: anyone, serve: s.readDashboard},
	}
}

func (r *route) prepare(s *Server) {
	if r.step != nil {
		r.serve, r.inLoop = s.takeStep, (*loopHandler).gatherStep
	}
	var rest string
	r.prefix, rest, _ = strings.Cut(r.path, "{")
	r.parameter, r.suffix, _ = strings.Cut(rest, "}")
	r.meter = s.metrics.meter(r.method + " " + r.path)
}

// mostBodyBytes also serves a request that has no route.
func (r *route) mostBodyBytes() int {
	if r == nil || r.bodyBytes == 0 {
		return maxBodyBytes
	}
	return r.bodyBytes
}

// match reports whether a path is this route's, and returns its parameter.
func (r *route) match(path []byte) ([]byte, bool) {
	if r.parameter == "" {
		return nil, string(path) == r.path
	}
	start, end := len(r.prefix), len(path)-len(r.suffix)
	if start >= end || string(path[end:]) != r.suffix || string(path[:start]) != r.prefix {
		return nil, false
	}
	return path[start:end], bytes.IndexByte(path[start:end], '/') < 0
}

// find returns the route of a request, or nil. HEAD is served as GET.
func (s *Server) find(method, path []byte) (*route, string) {
	if string(method) == "HEAD" {
		method = []byte("GET")
	}
	for _, r := range s.routes {
		if r.method == string(method) {
			if parameter, ok := r.match(path); ok {
				return r, string(parameter)
			}
		}
	}
	return nil, ""
}

func (s *Server) routesAt(path []byte) (routes []*route) {
	for _, r := range s.routes {
		if _, ok := r.match(path); ok {
			routes = append(routes, r)
		}
	}
	return routes
}

// withoutFilters is for a list that is always given whole.
func withoutFilters(serve func(*exchange) error) func(*exchange) error {
	return func(x *exchange) error {
		if refusal := input.NoFilters(x.http.QueryArgs()); refusal != nil {
			return refusal
		}
		return serve(x)
	}
}

// orAsText gives an answer of the type application/SUBTYPE the type text/SUBTYPE, for a client whose Accept begins
// with that. Generated clients hand on any text, but refuse an application type that they cannot parse.
func orAsText(subtype string, serve func(*exchange) error) func(*exchange) error {
	textType := "text/" + subtype
	return func(x *exchange) error {
		err := serve(x)
		x.header(fasthttp.HeaderVary, fasthttp.HeaderAccept)
		if err == nil && bytes.HasPrefix(x.http.Request.Header.Peek(fasthttp.HeaderAccept), []byte(textType)) {
			x.http.SetContentType(textType + "; charset=utf-8")
		}
		return err
	}
}
