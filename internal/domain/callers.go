package domain

// MinSecretBytes is the least length of a key, a buyer secret and a webhook secret.
const MinSecretBytes = 16

// An event's by is the name of a key, or one of these.
const (
	ByBuyer = "buyer"
	ByKafka = "kafka"
)
