// Package export flattens the event feed into typed columns, and writes them as CSV or Parquet.
package export

// Column is a column of the export. Their names and order are a published format: only ever add at the end.
type Column int

// The columns. docs/events.md explains them, and docs/maintainers/events.md lists them all.
const (
	ID Column = iota
	Position
	Stream
	Revision
	Type
	Time
	SaleID
	Segment
	TotalChange
	HeldChange
	SoldChange
	ReservationID
	UserID
	Quantity
	Source
	Confirmed
	Reason
	Reference
	IdempotencyKey
	ReservedAt
	ExpiresAt
	PreviousExpiresAt
	Delta
	Total
	GrantedTotal
	ReclaimedTotal
	ReceivedTotal
	ReturnedTotal
	Version
	Name
	Metadata
	Stock
	Segments
	PerUserLimit
	HoldSeconds
	StartsAt
	EndsAt
	Paused
	Extra
	ItemChanges
	Item
	Lines
	Early
	PreviousQuantity
	PreviousLines
	Restock
	KeptQuantity
	KeptLines
	RefundedTotal
	Totals
	Items
	Limits
	MaxHoldSeconds
	EarlyStartsAt
	CommandID
	WaitingList
	DrawOpensAt
	LineHoldSeconds
	HasLine
	HasDraw
	Seed
	DrawnAt
	Draw
	QueuedAt
	Entries
	Node
	Sequence
	Since
	Refusals
	ItemRefusals
	Refused
	LogID
	Currency
	Price
	Subtotal
	KeptSubtotal
	ByBuyer
	PaymentFailed
	WasCancelled
	NoCharge
	ChargeNumber
	ChargeReference
	ChargeStatus
	ChargeAmount
	ChargeAmountRefunded
	ChargePaidAt
	ChargeCode
	ChargeRefundedInFull
	ChargeDecimalAmount
	ChargeDecimalAmountRefunded
	ChargeAmountFromRefund
	ChargeCurrency
	Previous
	SingleItem
	UnitPrice
	GoodsChange
	RevenueChange
	RefundedChange
	ChargesToReturnChange
	AmountToReturnChange
	Ended
	Recovery
	By
	Weight
	MaxHoldIsDefault
	MoreItems
	ChangedItems
	NewLimits
	ListVersion
	LinesLeft
	PendingDeltas
	Commitment
	DrawBeacon
	BeaconRound
	BeaconSignature
	columnCount
)

type kind int

const (
	text kind = iota
	// word is text with few distinct values.
	word
	// document is text that holds a JSON object or array.
	document
	integer
	boolean
	instant
	// money is read in the currency's smallest unit, and written with the currency's decimals.
	money
)

// origin says where in a line of the feed a column's value is found, under the column's name.
type origin int

const (
	envelope origin = iota
	data
	// inCharge is the data's charge, whose fields lack the column's prefix.
	inCharge
	derived
)

var columns = [columnCount]struct {
	name   string
	kind   kind
	origin origin
}{
	ID:                {"id", text, envelope},
	Position:          {"position", text, envelope},
	Stream:            {"stream", word, envelope},
	Revision:          {"revision", integer, envelope},
	Type:              {"type", word, envelope},
	Time:              {"time", instant, envelope},
	SaleID:            {"sale_id", word, envelope},
	Segment:           {"segment", integer, data},
	TotalChange:       {"total_change", integer, derived},
	HeldChange:        {"held_change", integer, derived},
	SoldChange:        {"sold_change", integer, derived},
	ReservationID:     {"reservation_id", text, data},
	UserID:            {"user_id", text, data},
	Quantity:          {"quantity", integer, data},
	Source:            {"source", word, data},
	Confirmed:         {"confirmed", boolean, data},
	Reason:            {"reason", word, data},
	Reference:         {"reference", text, data},
	IdempotencyKey:    {"idempotency_key", text, data},
	ReservedAt:        {"reserved_at", instant, data},
	ExpiresAt:         {"expires_at", instant, data},
	PreviousExpiresAt: {"previous_expires_at", instant, data},
	Delta:             {"delta", integer, data},
	Total:             {"total", integer, data},
	GrantedTotal:      {"granted_total", integer, data},
	ReclaimedTotal:    {"reclaimed_total", integer, data},
	ReceivedTotal:     {"received_total", integer, data},
	ReturnedTotal:     {"returned_total", integer, data},
	Version:           {"version", integer, data},
	Name:              {"name", text, data},
	Metadata:          {"metadata", document, data},
	Stock:             {"stock", integer, data},
	Segments:          {"segments", integer, data},
	PerUserLimit:      {"per_user_limit", integer, data},
	HoldSeconds:       {"hold_seconds", integer, data},
	StartsAt:          {"starts_at", instant, data},
	EndsAt:            {"ends_at", instant, data},
	Paused:            {"paused", boolean, data},
	Extra:             {"extra", document, derived},
	ItemChanges:       {"item_changes", document, derived},
	Item:              {"item", word, data},
	Lines:             {"lines", document, data},
	Early:             {"early", boolean, data},
	PreviousQuantity:  {"previous_quantity", integer, data},
	PreviousLines:     {"previous_lines", document, data},
	Restock:           {"restock", boolean, data},
	KeptQuantity:      {"kept_quantity", integer, data},
	KeptLines:         {"kept_lines", document, data},
	RefundedTotal:     {"refunded_total", integer, data},
	Totals:            {"totals", document, data},
	Items:             {"items", document, data},
	Limits:            {"limits", document, data},
	MaxHoldSeconds:    {"max_hold_seconds", integer, data},
	EarlyStartsAt:     {"early_starts_at", instant, data},
	CommandID:         {"command_id", text, data},
	WaitingList:       {"waiting_list", boolean, data},
	DrawOpensAt:       {"draw_opens_at", instant, data},
	LineHoldSeconds:   {"line_hold_seconds", integer, data},
	HasLine:           {"has_line", boolean, data},
	HasDraw:           {"has_draw", boolean, data},
	Seed:              {"seed", text, data},
	DrawnAt:           {"drawn_at", instant, data},
	Draw:              {"draw", boolean, data},
	QueuedAt:          {"queued_at", instant, data},
	Entries:           {"entries", document, data},
	Node:              {"node", word, data},
	Sequence:          {"sequence", integer, data},
	Since:             {"since", instant, data},
	Refusals:          {"refusals", document, data},
	ItemRefusals:      {"item_refusals", document, data},
	Refused:           {"refused", integer, derived},
	LogID:             {"log_id", text, data},

	Currency:                    {"currency", word, data},
	Price:                       {"price", money, data},
	Subtotal:                    {"subtotal", money, data},
	KeptSubtotal:                {"kept_subtotal", money, data},
	ByBuyer:                     {"by_buyer", boolean, data},
	PaymentFailed:               {"payment_failed", boolean, data},
	WasCancelled:                {"was_cancelled", boolean, data},
	NoCharge:                    {"no_charge", boolean, data},
	ChargeNumber:                {"charge_number", integer, inCharge},
	ChargeReference:             {"charge_reference", text, inCharge},
	ChargeStatus:                {"charge_status", word, inCharge},
	ChargeAmount:                {"charge_amount", money, inCharge},
	ChargeAmountRefunded:        {"charge_amount_refunded", money, inCharge},
	ChargePaidAt:                {"charge_paid_at", instant, inCharge},
	ChargeCode:                  {"charge_code", word, inCharge},
	ChargeRefundedInFull:        {"charge_refunded_in_full", boolean, inCharge},
	ChargeDecimalAmount:         {"charge_decimal_amount", text, inCharge},
	ChargeDecimalAmountRefunded: {"charge_decimal_amount_refunded", text, inCharge},
	ChargeAmountFromRefund:      {"charge_amount_from_refund", boolean, inCharge},
	ChargeCurrency:              {"charge_currency", word, inCharge},
	Previous:                    {"previous", document, data},
	SingleItem:                  {"single_item", word, derived},
	UnitPrice:                   {"unit_price", money, derived},
	GoodsChange:                 {"goods_change", money, derived},
	RevenueChange:               {"revenue_change", money, derived},
	RefundedChange:              {"refunded_change", money, derived},
	ChargesToReturnChange:       {"charges_to_return_change", integer, derived},
	AmountToReturnChange:        {"amount_to_return_change", money, derived},

	Ended:    {"ended", boolean, data},
	Recovery: {"recovery", boolean, data},
	By:       {"by", word, data},

	Weight:           {"weight", integer, data},
	MaxHoldIsDefault: {"max_hold_is_default", boolean, data},
	MoreItems:        {"more_items", integer, data},
	ChangedItems:     {"changed_items", integer, data},
	NewLimits:        {"new_limits", boolean, data},
	ListVersion:      {"list_version", integer, data},

	LinesLeft:       {"lines_left", integer, data},
	PendingDeltas:   {"pending_deltas", document, data},
	Commitment:      {"commitment", text, data},
	DrawBeacon:      {"draw_beacon", boolean, data},
	BeaconRound:     {"beacon_round", integer, data},
	BeaconSignature: {"beacon_signature", text, data},
}

var envelopeColumns, dataColumns, chargeColumns = columnsFrom(envelope), columnsFrom(data), columnsFrom(inCharge)

func columnsFrom(from origin) map[string]Column {
	byName := map[string]Column{}
	for c, column := range columns {
		if column.origin == from {
			byName[column.name] = Column(c)
		}
	}
	return byName
}
