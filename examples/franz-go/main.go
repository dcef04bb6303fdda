// Shipping sends one parcel for each item of an order, exactly once and in order.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

func main() {
	stopping, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()

	// franz-go always requires stable offsets, so a new owner waits for pending commits.
	session, err := kgo.NewGroupTransactSession(
		kgo.SeedBrokers(strings.Split(os.Getenv("BOOTSTRAP"), ",")...),
		kgo.ConsumerGroup("shipping"),
		kgo.ConsumeTopics("orders"),
		kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.SessionTimeout(6*time.Second),
		kgo.HeartbeatInterval(1500*time.Millisecond),
		kgo.TransactionalID("shipping-"+os.Getenv("INSTANCE")),
		kgo.TransactionTimeout(10*time.Second),
		kgo.WithLogger(kgo.BasicLogger(os.Stderr, kgo.LogLevelWarn, nil)),
		kgo.OnPartitionsAssigned(func(_ context.Context, _ *kgo.Client, added map[string][]int32) {
			log.Println("assigned", added)
		}),
	)
	if err != nil {
		log.Fatal(err)
	}
	defer session.Close()

	// This ends the previous process's open transaction, which would block readers until it expired.
	if _, _, err := session.Client().ProducerID(stopping); err != nil && stopping.Err() == nil {
		log.Fatal(err)
	}
	log.Println("started")

	for {
		fetches := session.PollRecords(stopping, 500)
		if stopping.Err() != nil {
			return
		}
		fetches.EachError(func(topic string, partition int32, err error) {
			log.Printf("fetching %s/%d: %v", topic, partition, err)
		})
		if fetches.NumRecords() == 0 {
			continue
		}
		// A signal must not interrupt a transaction, so this has its own context.
		if err := ship(context.Background(), session, fetches.Records()); err != nil {
			log.Fatal(err)
		}
	}
}

// ship handles the orders in one transaction. After an error the process must exit.
func ship(ctx context.Context, session *kgo.GroupTransactSession, orders []*kgo.Record) error {
	var parcels []*kgo.Record
	for _, record := range orders {
		var order struct{ Order, Items int64 }
		if err := json.Unmarshal(record.Value, &order); err != nil {
			return err
		}
		for item := range order.Items {
			value := fmt.Appendf(nil, `{"order": %d, "item": %d}`, order.Order, item+1)
			parcels = append(parcels, &kgo.Record{Topic: "parcels", Key: record.Key, Value: value})
		}
	}

	if err := session.Begin(); err != nil {
		return err
	}
	if err := session.ProduceSync(ctx, parcels...).FirstErr(); err != nil {
		return err
	}

	if os.Getenv("MISTAKE") == "1" {
		// MISTAKE: the offsets are committed after the transaction, so a crash in between repeats it.
		if err := session.Client().EndTransaction(ctx, kgo.TryCommit); err != nil {
			return err
		}
		if err := session.Client().CommitUncommittedOffsets(ctx); err != nil {
			log.Println("committing offsets:", err)
		}
		return nil
	}

	committed, err := session.End(ctx, kgo.TryCommit)
	if err == nil && !committed {
		log.Println("aborted and rewound to the committed offsets")
	}
	return err
}
