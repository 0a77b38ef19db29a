package domain

import (
	"google.golang.org/protobuf/reflect/protoreflect"

	pb "flashsale/proto/flashsale/v1"
)

// MinSecretBytes is the least length of a key, a buyer secret and a webhook secret.
const MinSecretBytes = 16

// An event's by is the name of a key, or one of these.
const (
	ByBuyer = "buyer"
	ByKafka = "kafka"
)

// SaleCommands are the commands that change a sale, sent in one caller's name.
type SaleCommands interface {
	CreateSale(id string, terms *pb.Terms) (sale *pb.Sale, created bool, err error)
	ChangeTerms(id string, patch *pb.TermsPatch) (*pb.Sale, error)
	Adjust(id string, adjustment *pb.Adjustment) (total int64, replayed bool, err error)
	// DrawSale verifies the signature of the round that a draw by beacon waits for, and makes the draw.
	DrawSale(id string, signature []byte) (*pb.Sale, error)
	Purge(saleID string) error
}

// Attribute writes into an event who sent the command that caused it. An event that has no by stays as it is.
func Attribute(payload Payload, by string) {
	if by == "" || payload == nil {
		return
	}
	message := payload.ProtoReflect()
	if field := message.Descriptor().Fields().ByName("by"); field != nil {
		message.Set(field, protoreflect.ValueOfString(by))
	}
}
