package main

import (
	"github.com/IBM/sarama"

	"hosts/host"
)

func configure(m *host.Member) (servers []string, groupID string, config *sarama.Config) {
	config = sarama.NewConfig()
	c, group := &config.Consumer, &config.Consumer.Group
	c.Return.Errors = m.Commit == "sync"
	m.Configure(host.Setters{
		"bootstrap.servers":         func(v host.Value) { servers = v.List() },
		"group.id":                  func(v host.Value) { groupID = string(v) },
		"client.id":                 func(v host.Value) { config.ClientID = string(v) },
		"group.instance.id":         func(v host.Value) { group.InstanceId = string(v) },
		"group.protocol":            host.Only("classic"),
		"enable.metrics.push":       host.Only("false"),
		"enable.auto.commit":        func(v host.Value) { c.Offsets.AutoCommit.Enable = v == "true" },
		"auto.commit.interval.ms":   func(v host.Value) { c.Offsets.AutoCommit.Interval = v.Duration() },
		"session.timeout.ms":        func(v host.Value) { group.Session.Timeout = v.Duration() },
		"heartbeat.interval.ms":     func(v host.Value) { group.Heartbeat.Interval = v.Duration() },
		"max.poll.interval.ms":      func(v host.Value) { group.Rebalance.Timeout = v.Duration() },
		"retry.backoff.ms":          func(v host.Value) { group.Rebalance.Retry.Backoff = v.Duration() },
		"request.timeout.ms":        func(v host.Value) { config.Net.ReadTimeout = v.Duration() },
		"metadata.max.age.ms":       func(v host.Value) { config.Metadata.RefreshFrequency = v.Duration() },
		"fetch.min.bytes":           func(v host.Value) { c.Fetch.Min = int32(v.Int()) },
		"fetch.max.wait.ms":         func(v host.Value) { c.MaxWaitTime = v.Duration() },
		"fetch.max.bytes":           func(v host.Value) { c.Fetch.MaxBytes = int32(v.Int()) },
		"max.partition.fetch.bytes": func(v host.Value) { c.Fetch.Default = int32(v.Int()) },
		"auto.offset.reset": func(v host.Value) {
			c.Offsets.Initial = host.Pick(v, map[host.Value]int64{
				"earliest": sarama.OffsetOldest, "latest": sarama.OffsetNewest,
			})
		},
		"isolation.level": func(v host.Value) {
			c.IsolationLevel = host.Pick(v, map[host.Value]sarama.IsolationLevel{
				"read_uncommitted": sarama.ReadUncommitted, "read_committed": sarama.ReadCommitted,
			})
		},
		"partition.assignment.strategy": func(v host.Value) {
			group.Rebalance.GroupStrategies = host.PickEach(v, map[host.Value]sarama.BalanceStrategy{
				"range":              sarama.NewBalanceStrategyRange(),
				"roundrobin":         sarama.NewBalanceStrategyRoundRobin(),
				"sticky":             sarama.NewBalanceStrategySticky(),
				"cooperative-sticky": sarama.NewBalanceStrategyCooperativeSticky(),
			})
		},
	})
	host.Check(config.Validate())
	return servers, groupID, config
}
