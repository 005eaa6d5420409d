package main

import (
	"context"
	"log"
	"os"
	"os/signal"
	"strings"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/sasl/plain"
)

const (
	group        = "billing"
	saslPassword = "FAKE-SECRET-1"
	session      = 12 * time.Second
)

var topics = []string{
	"invoices",
	"credits", // since March
}

func main() {
	dialer := &kafka.Dialer{Timeout: 10 * time.Second}
	if os.Getenv("SASL") != "" {
		dialer.SASLMechanism = plain.Mechanism{Username: "billing", Password: saslPassword}
	}
	reader := kafka.NewReader(kafka.ReaderConfig{
		Brokers:     strings.Split(os.Getenv("KAFKA_BROKERS"), ","),
		Dialer:      dialer,
		GroupID:     group,
		GroupTopics: topics,
		MaxBytes:    10e6, // 10MB
		MaxWait:     500 * time.Millisecond,
		// RebalanceTimeout: time.Minute,
		SessionTimeout:        session,
		HeartbeatInterval:     time.Duration(2) * time.Second,
		StartOffset:           kafka.LastOffset,
		GroupBalancers:        []kafka.GroupBalancer{kafka.RoundRobinGroupBalancer{}},
		WatchPartitionChanges: true,
		QueueCapacity:         1000,
		Logger:                kafka.LoggerFunc(log.Printf),
		ErrorLogger:           kafka.LoggerFunc(log.Printf),
	})
	defer reader.Close()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	for {
		message, err := reader.FetchMessage(ctx)
		if err != nil {
			return
		}
		if err := reader.CommitMessages(ctx, message); err != nil {
			log.Printf("commit: %v", err)
		}
	}
}
