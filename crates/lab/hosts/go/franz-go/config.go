package main

import (
	"cmp"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"hosts/host"
)

// configure gives zero for the most records in a poll if there is no limit.
func configure(m *host.Member) (options []kgo.Opt, mostRecords int) {
	add := func(more ...kgo.Opt) { options = append(options, more...) }
	var firstBackoff, longestBackoff time.Duration
	m.Configure(host.Setters{
		"bootstrap.servers":         func(v host.Value) { add(kgo.SeedBrokers(v.List()...)) },
		"group.id":                  func(v host.Value) { add(kgo.ConsumerGroup(string(v))) },
		"client.id":                 func(v host.Value) { add(kgo.ClientID(string(v))) },
		"group.instance.id":         func(v host.Value) { add(kgo.InstanceID(string(v))) },
		"enable.metrics.push":       func(v host.Value) { add(onlyIf(v == "false", kgo.DisableClientMetrics())...) },
		"enable.auto.commit":        func(v host.Value) { add(onlyIf(v == "false", kgo.DisableAutoCommit())...) },
		"group.protocol":            func(v host.Value) { add(onlyIf(v == "consumer", kgo.ServerSideBalancer())...) },
		"auto.commit.interval.ms":   func(v host.Value) { add(kgo.AutoCommitInterval(v.Duration())) },
		"session.timeout.ms":        func(v host.Value) { add(kgo.SessionTimeout(v.Duration())) },
		"heartbeat.interval.ms":     func(v host.Value) { add(kgo.HeartbeatInterval(v.Duration())) },
		"max.poll.interval.ms":      func(v host.Value) { add(kgo.RebalanceTimeout(v.Duration())) },
		"max.poll.records":          func(v host.Value) { mostRecords = v.Int() },
		"request.timeout.ms":        func(v host.Value) { add(kgo.RequestTimeoutOverhead(v.Duration())) },
		"retry.backoff.ms":          func(v host.Value) { firstBackoff = v.Duration() },
		"retry.backoff.max.ms":      func(v host.Value) { longestBackoff = v.Duration() },
		"fetch.min.bytes":           func(v host.Value) { add(kgo.FetchMinBytes(int32(v.Int()))) },
		"fetch.max.wait.ms":         func(v host.Value) { add(kgo.FetchMaxWait(v.Duration())) },
		"fetch.max.bytes":           func(v host.Value) { add(kgo.FetchMaxBytes(int32(v.Int()))) },
		"max.partition.fetch.bytes": func(v host.Value) { add(kgo.FetchMaxPartitionBytes(int32(v.Int()))) },
		"metadata.max.age.ms": func(v host.Value) {
			// It refuses an age below the least time between two refreshes.
			add(kgo.MetadataMaxAge(v.Duration()), kgo.MetadataMinAge(min(v.Duration(), 5*time.Second)))
		},
		"auto.offset.reset": func(v host.Value) {
			add(kgo.ConsumeResetOffset(host.Pick(v, map[host.Value]kgo.Offset{
				"earliest": kgo.NewOffset().AtStart(), "latest": kgo.NewOffset().AtEnd(),
				"none": kgo.NewOffset().AtCommitted(),
			})))
		},
		"isolation.level": func(v host.Value) {
			add(kgo.FetchIsolationLevel(host.Pick(v, map[host.Value]kgo.IsolationLevel{
				"read_uncommitted": kgo.ReadUncommitted(), "read_committed": kgo.ReadCommitted(),
			})))
		},
		"partition.assignment.strategy": func(v host.Value) {
			add(kgo.Balancers(host.PickEach(v, map[host.Value]kgo.GroupBalancer{
				"range": kgo.RangeBalancer(), "roundrobin": kgo.RoundRobinBalancer(),
				"sticky": kgo.StickyBalancer(), "cooperative-sticky": kgo.CooperativeStickyBalancer(),
			})...))
		},
		"group.remote.assignor": func(v host.Value) {
			// It asks the broker for the assignor that is most like its first balancer.
			add(kgo.Balancers(host.Pick(v, map[host.Value]kgo.GroupBalancer{
				"uniform": kgo.CooperativeStickyBalancer(), "range": kgo.RangeBalancer(),
			})))
		},
	})
	add(onlyIf(m.BlockRebalanceOnPoll, kgo.BlockRebalanceOnPoll())...)
	add(onlyIf(firstBackoff+longestBackoff > 0, backoff(firstBackoff, longestBackoff))...)
	return options, mostRecords
}

// backoff doubles and scatters as the library's own does, whose bounds are not options.
func backoff(first, longest time.Duration) kgo.Opt {
	first, longest = cmp.Or(first, 250*time.Millisecond), cmp.Or(longest, 5*time.Second)
	return kgo.RetryBackoffFn(func(failures int) time.Duration {
		doubled := first << min(max(failures-1, 0), 10)
		return min(time.Duration(float64(doubled)*(0.8+0.4*rand.Float64())), longest)
	})
}

func onlyIf(wanted bool, option kgo.Opt) []kgo.Opt {
	if wanted {
		return []kgo.Opt{option}
	}
	return nil
}
