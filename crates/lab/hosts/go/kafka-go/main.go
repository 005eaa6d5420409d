// The host for kafka-go: a Reader, and a loop that takes one message at a time.
package main

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"strings"
	"sync"

	"github.com/segmentio/kafka-go"

	"hosts/host"
)

func main() {
	host.Run("github.com/segmentio/kafka-go", consume)
}

func consume(m *host.Member) {
	ctx, topics := m.Subscribe()
	reader, handler := kafka.NewReader(configure(m, topics)), m.Handler()
	commit := func(ctx context.Context, message kafka.Message) error {
		return m.AwaitCommit(func() error { return coded(reader.CommitMessages(ctx, message)) })
	}
	for m.Running() {
		message, err := reader.FetchMessage(ctx)
		// That makes ReadMessage, which is spelled out so that the wait for its commit shows.
		if err == nil && m.CommitsOnDelivery {
			err = commit(ctx, message)
		}
		if err != nil {
			if m.Running() {
				m.Failed(coded(err))
			}
			continue
		}
		record := host.Record{
			Topic: message.Topic, Partition: int32(message.Partition), Offset: message.Offset, Value: message.Value,
		}
		if handler.Process(record) && !m.CommitsOnDelivery {
			commit(context.Background(), message)
		}
	}
	m.ShutDown()
	host.Check(reader.Close())
}

func configure(m *host.Member, topics []string) kafka.ReaderConfig {
	dialer := *kafka.DefaultDialer
	c := kafka.ReaderConfig{GroupTopics: topics, Dialer: &dialer, Logger: &observer{m: m}}
	// With an interval no commit blocks, be it ReadMessage's or the application's.
	if m.Commit == "auto" {
		c.CommitInterval = m.CommitInterval.Duration()
	}
	inCommit := func(host.Value) {}
	m.Configure(host.Setters{
		"bootstrap.servers":         func(v host.Value) { c.Brokers = v.List() },
		"group.id":                  func(v host.Value) { c.GroupID = string(v) },
		"client.id":                 func(v host.Value) { dialer.ClientID = string(v) },
		"group.protocol":            host.Only("classic"),
		"enable.metrics.push":       host.Only("false"),
		"enable.auto.commit":        inCommit,
		"auto.commit.interval.ms":   inCommit,
		"session.timeout.ms":        func(v host.Value) { c.SessionTimeout = v.Duration() },
		"heartbeat.interval.ms":     func(v host.Value) { c.HeartbeatInterval = v.Duration() },
		"max.poll.interval.ms":      func(v host.Value) { c.RebalanceTimeout = v.Duration() },
		"retry.backoff.ms":          func(v host.Value) { c.JoinGroupBackoff = v.Duration() },
		"fetch.min.bytes":           func(v host.Value) { c.MinBytes = v.Int() },
		"fetch.max.wait.ms":         func(v host.Value) { c.MaxWait = v.Duration() },
		"max.partition.fetch.bytes": func(v host.Value) { c.MaxBytes = v.Int() },
		"metadata.max.age.ms": func(v host.Value) {
			c.WatchPartitionChanges, c.PartitionWatchInterval = true, v.Duration()
		},
		"auto.offset.reset": func(v host.Value) {
			c.StartOffset = host.Pick(v, map[host.Value]int64{"earliest": kafka.FirstOffset, "latest": kafka.LastOffset})
		},
		"isolation.level": func(v host.Value) {
			c.IsolationLevel = host.Pick(v, map[host.Value]kafka.IsolationLevel{
				"read_uncommitted": kafka.ReadUncommitted, "read_committed": kafka.ReadCommitted,
			})
		},
		"partition.assignment.strategy": func(v host.Value) {
			c.GroupBalancers = host.PickEach(v, map[host.Value]kafka.GroupBalancer{
				"range": kafka.RangeGroupBalancer{}, "roundrobin": kafka.RoundRobinGroupBalancer{},
			})
		},
	})
	// NewReader holds MinBytes against MaxBytes before it fills in this default.
	c.MaxBytes = cmp.Or(c.MaxBytes, 1e6)
	host.Check(c.Validate())
	return c
}

// observer follows the generations in the log, as a Reader has no callbacks.
type observer struct {
	m    *host.Member
	lock sync.Mutex
	held []string
}

func (o *observer) Printf(format string, values ...any) {
	host.Log.Printf(string(o.m.Config["client.id"])+" "+format, values...)
	o.lock.Lock()
	defer o.lock.Unlock()
	switch {
	case strings.HasPrefix(format, "joined group"):
		o.m.Identify(values[1].(string))
	case strings.HasPrefix(format, "subscribed to topics"):
		// The keys' type is private: a topic and a partition.
		for _, key := range reflect.ValueOf(values[0]).MapKeys() {
			o.held = append(o.held, host.Partition(key.Field(0).String(), int32(key.Field(1).Int())))
		}
		o.m.Call(host.Assign, o.held)
	case strings.HasPrefix(format, "stopped heartbeat"):
		o.m.Call(host.Revoke, o.held)
		o.held = nil
	}
}

func coded(err error) error {
	if code, ok := errors.AsType[kafka.Error](err); ok {
		return host.Code(code)
	}
	return err
}
