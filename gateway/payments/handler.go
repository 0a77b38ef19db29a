package payments

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"time"

	watermillkafka "github.com/ThreeDotsLabs/watermill-kafka/v3/pkg/kafka"
	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/time/rate"

	"flashsale/events"
	"flashsale/internal/domain"
	"flashsale/internal/kafka"
	pb "flashsale/proto/flashsale/v1"
)

type handler struct {
	engine     Engine
	rejections message.Publisher
	logger     *slog.Logger
	results    *prometheus.CounterVec
	// panics thins out the log, since a message is tried several times a second.
	panics rate.Sometimes
}

func newHandler(config Config, rejections message.Publisher) *handler {
	h := &handler{
		engine: config.Engine, rejections: rejections, logger: config.Logger, panics: rate.Sometimes{Interval: troubleLasts},
		results: promauto.With(config.Metrics).NewCounterVec(prometheus.CounterOpts{
			Name: "flashsale_payments_total", Help: "Attempts at payment messages: accepted, rejected or retried.",
		}, []string{"result"}),
	}
	for _, result := range []string{"accepted", "rejected", "retried"} {
		h.results.WithLabelValues(result) // From zero, or a rate would miss the first.
	}
	return h
}

// handle returns nil once the message has taken effect or its rejection is in Kafka. An error has it tried again,
// ahead of the rest of its partition.
func (h *handler) handle(m *message.Message) error {
	result, err := h.settle(m)
	if err != nil {
		result = "retried"
	}
	h.results.WithLabelValues(result).Inc()
	return err
}

func (h *handler) settle(m *message.Message) (result string, err error) {
	defer func() {
		// A step may have been taken, so the message is not rejected: that would have the shop return the money.
		if fault := recover(); fault != nil {
			err = fmt.Errorf("panic: %v", fault)
			h.panics.Do(func() {
				h.logger.Error("a payment message caused a panic", "panic", fault, "stack", string(debug.Stack()))
			})
		}
	}()
	step, refusal := Parse(m.Payload, pb.Source_kafka)
	if refusal == nil {
		step.By = domain.ByKafka
		_, err := h.engine.Step(step)
		if !errors.As(err, &refusal) || refusal.Transient() {
			return "accepted", err
		}
	}
	rejected, err := reject(m, step, refusal)
	if err == nil {
		err = h.rejections.Publish(rejectedTopic.Name, rejected)
	}
	if err == nil {
		h.logger.Warn("rejected a payment message", "id", rejected.UUID, "code", refusal.GetCode().String())
	}
	return "rejected", err
}

// maxOriginalBytes keeps a rejection far below the brokers' limit, which would block its partition.
const maxOriginalBytes = 32 << 10

// rejection is a message of the rejected topic.
type rejection struct {
	ID          string       `json:"id"`
	Code        string       `json:"code"`
	Detail      string       `json:"detail"`
	Reservation *reservation `json:"reservation"`
	// Original is the message as text. Partition and Offset find its exact bytes.
	Original          string `json:"original"`
	OriginalTruncated bool   `json:"original_truncated"`
	Partition         int32  `json:"partition"`
	Offset            int64  `json:"offset"`
}

type reservation struct {
	ID        string  `json:"id"`
	SaleID    string  `json:"sale_id"`
	UserID    string  `json:"user_id"`
	Quantity  int64   `json:"quantity"`
	Status    string  `json:"status"`
	Reference string  `json:"reference"`
	CreatedAt string  `json:"created_at"`
	ExpiresAt *string `json:"expires_at"`

	RefundedQuantity int64             `json:"refunded_quantity"`
	Lines            []line            `json:"lines,omitempty"`
	Metadata         map[string]string `json:"metadata,omitempty"`

	Currency         *string `json:"currency"`
	Subtotal         *int64  `json:"subtotal"`
	UnitPrice        *int64  `json:"unit_price,omitzero"`
	PaymentReference *string `json:"payment_reference"`
	Amount           *int64  `json:"amount"`
	AmountRefunded   *int64  `json:"amount_refunded"`
	PaidAt           *string `json:"paid_at"`
}

type line struct {
	Item      string `json:"item"`
	Quantity  int64  `json:"quantity"`
	UnitPrice *int64 `json:"unit_price,omitzero"`
}

// rejectionID depends on what the message says, not on where it lies or why it was refused: a payment service
// that sends one payment twice must not cause two refunds. step is nil if the message could not be parsed.
// Shops store these ids, so the recipe never changes.
func rejectionID(step *pb.Step, original []byte) string {
	name := append([]byte("unparsed\x00"), original...)
	if step != nil {
		name = []byte(step.GetAction().String() + "\x00" + step.GetReservationId() + "\x00" + step.GetReference())
	}
	const customVersion = 8
	return uuid.NewHash(sha256.New(), uuid.Nil, name, customVersion).String()
}

func reject(original *message.Message, step *pb.Step, refusal *pb.Refusal) (*message.Message, error) {
	r := rejection{
		ID:                rejectionID(step, original.Payload),
		Code:              refusal.GetCode().String(),
		Detail:            refusal.GetDetail(),
		Reservation:       describe(refusal.GetReservation()),
		Original:          string(original.Payload[:min(len(original.Payload), maxOriginalBytes)]),
		OriginalTruncated: len(original.Payload) > maxOriginalBytes,
	}
	r.Partition, _ = watermillkafka.MessagePartitionFromCtx(original.Context())
	r.Offset, _ = watermillkafka.MessagePartitionOffsetFromCtx(original.Context())
	payload, err := json.Marshal(r, jsontext.AllowInvalidUTF8(true)) // Invalid bytes become U+FFFD.
	if err != nil {
		return nil, err
	}
	m := message.NewMessage(r.ID, payload)
	m.Metadata.Set("content-type", "application/json")
	m.Metadata.Set(kafka.KeyHeader, r.ID)
	return m, nil
}

func describe(r *pb.Reservation) *reservation {
	if r == nil {
		return nil
	}
	described := &reservation{
		ID: r.GetId(), SaleID: r.GetSaleId(), UserID: r.GetUserId(), Quantity: r.GetQuantity(),
		Status: r.GetStatus().String(), Reference: r.GetReference(), CreatedAt: events.FormatTime(time.UnixMicro(r.GetCreatedAtUs())),
		RefundedQuantity: r.GetRefundedQuantity(), Metadata: r.GetMetadata(), ExpiresAt: timeOrNull(r.GetExpiresAtUs()),
		Currency: textOrNull(r.GetCurrency()), Subtotal: r.Subtotal, UnitPrice: r.UnitPrice,
		PaymentReference: textOrNull(r.GetPaymentReference()), Amount: r.Amount, AmountRefunded: r.AmountRefunded, PaidAt: timeOrNull(r.GetPaidAtUs()),
	}
	for _, l := range r.GetLines() {
		described.Lines = append(described.Lines, line{l.GetItem(), l.GetQuantity(), l.UnitPrice})
	}
	return described
}

func textOrNull(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

func timeOrNull(micros int64) *string {
	if micros == 0 {
		return nil
	}
	return new(events.FormatTime(time.UnixMicro(micros)))
}
