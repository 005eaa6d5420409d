// The host for franz-go: a loop that polls, and works on what it got.
package main

import (
	"context"
	"errors"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"hosts/host"
)

func main() {
	host.Run("github.com/twmb/franz-go", consume)
}

func consume(m *host.Member) {
	ctx, topics := m.Subscribe()
	options, mostRecords := configure(m)
	if m.Matcher != "" {
		// Other scenarios' topics share the cluster, so this lists the names that its own pattern matches.
		options, topics = append(options, kgo.ConsumeRegex()), slices.Clone(topics)
		for i, topic := range topics {
			topics[i] = "^" + regexp.QuoteMeta(topic) + "$"
		}
	}
	watcher, handler := &observer{m: m}, m.Handler()
	client := host.Must(kgo.NewClient(append(options, kgo.ConsumeTopics(topics...), kgo.WithLogger(watcher))...))
	watcher.client.Store(client)
	for m.Running() {
		if ctx.Err() != nil {
			before := topics
			ctx, topics = m.Subscribe()
			client.AddConsumeTopics(topics...)
			client.PurgeTopicsFromConsuming(without(before, topics)...)
		}
		fetches := client.PollRecords(ctx, mostRecords)
		fetches.EachError(func(_ string, _ int32, err error) {
			if errors.Is(err, kerr.OffsetOutOfRange) || strings.Contains(err.Error(), "no prior committed offset") {
				m.Fatal(coded(kerr.OffsetOutOfRange))
			} else if !errors.Is(err, context.Canceled) {
				m.Failed(coded(err))
			}
		})
		var batch []host.Record
		for r := range fetches.RecordsAll() {
			batch = append(batch, host.Record{Topic: r.Topic, Partition: r.Partition, Offset: r.Offset, Value: r.Value})
		}
		if len(batch) > 0 && handler.Process(batch...) {
			commit(m, client)
		}
		client.AllowRebalance()
	}
	m.ShutDown()
	client.Close()
}

func commit(m *host.Member, client *kgo.Client) {
	switch m.Commit {
	case "sync":
		m.AwaitCommit(func() error { return coded(client.CommitUncommittedOffsets(context.Background())) })
	case "async":
		done := func(_ *kgo.Client, _ *kmsg.OffsetCommitRequest, response *kmsg.OffsetCommitResponse, err error) {
			if err == nil {
				err = refusal(response)
			}
			m.Committed(coded(err))
		}
		client.CommitOffsets(context.Background(), client.UncommittedOffsets(), done)
	}
}

func refusal(response *kmsg.OffsetCommitResponse) error {
	for _, topic := range response.Topics {
		for _, partition := range topic.Partitions {
			if partition.ErrorCode != 0 {
				return host.Code(partition.ErrorCode)
			}
		}
	}
	return nil
}

// observer does the callbacks from the log, which announces each on its own goroutine. A callback that is set would
// replace the default revoke, and with it the commit that README's loop relies on.
type observer struct {
	m      *host.Member
	client atomic.Pointer[kgo.Client]
}

func (*observer) Level() kgo.LogLevel { return kgo.LogLevelDebug }

func (o *observer) Log(level kgo.LogLevel, message string, pairs ...any) {
	if level <= kgo.LogLevelInfo {
		host.Log.Println(o.m.Config["client.id"], message, pairs)
	}
	switch message {
	case "entering OnPartitionsAssigned":
		if client := o.client.Load(); client != nil {
			memberID, _ := client.GroupMetadata()
			o.m.Identify(memberID)
		}
		o.m.Call(host.Assign, partitions(pairs))
	case "entering OnPartitionsRevoked":
		// It also comes before each cooperative rejoin, with no partitions, and has the same work to do.
		revoked := partitions(pairs)
		defer o.m.Begin(host.Revoke, revoked)()
		o.m.Work(host.Revoke, len(revoked))
	case "entering OnPartitionsLost":
		o.m.Call(host.Lost, partitions(pairs))
	}
}

// partitions reads the first value of a line of the log, whose type is private.
func partitions(pairs []any) []string {
	var byTopic map[string][]int32
	reflect.ValueOf(&byTopic).Elem().Set(reflect.ValueOf(pairs[1]))
	return host.Partitions(byTopic)
}

func without(topics, kept []string) []string {
	return slices.DeleteFunc(slices.Clone(topics), func(topic string) bool { return slices.Contains(kept, topic) })
}

func coded(err error) error {
	if known, ok := errors.AsType[*kerr.Error](err); ok {
		return host.Code(known.Code)
	}
	return err
}
