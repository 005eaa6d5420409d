// The host for sarama: Consume in a loop, with a handler that marks each message after its work.
package main

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/IBM/sarama"

	"hosts/host"
)

func main() {
	sarama.Logger = host.Log
	host.Run("github.com/IBM/sarama", consume)
}

func consume(m *host.Member) {
	group := connect(m)
	if group == nil {
		m.ShutDown()
		return
	}
	go reportCommits(m, group)
	for m.Running() {
		ctx, topics := m.Subscribe()
		for ctx.Err() == nil {
			switch err := group.Consume(ctx, topics, &handler{m: m}); {
			case err == nil || ctx.Err() != nil:
			case errors.Is(err, sarama.ErrInconsistentGroupProtocol), errors.Is(err, sarama.ErrGroupMaxSizeReached):
				// These come back at once, so a loop that went on would spin.
				m.Fatal(coded(err))
			default:
				m.Failed(coded(err))
			}
		}
	}
	m.ShutDown()
	if err := group.Close(); err != nil {
		host.Log.Print("closing: ", err)
	}
}

// connect gives nil if the member is stopped before it has reached a broker.
func connect(m *host.Member) sarama.ConsumerGroup {
	servers, groupID, config := configure(m)
	for m.Running() {
		group, err := sarama.NewConsumerGroup(servers, groupID, config)
		if err == nil {
			return group
		}
		m.Failed(coded(err))
	}
	return nil
}

// reportCommits is the only way to learn that a Commit has failed.
func reportCommits(m *host.Member, group sarama.ConsumerGroup) {
	for err := range group.Errors() {
		if _, ofPartition := errors.AsType[*sarama.ConsumerError](err); ofPartition {
			m.Committed(coded(err))
		}
	}
}

// handler serves one session. Under the cooperative protocol, claims come and go between Setup and Cleanup.
type handler struct {
	m          *host.Member
	lock       sync.Mutex
	held       []string
	generation int32
	// released gives the function that reports the end of the session's last callback.
	released chan func()
}

func (h *handler) Setup(session sarama.ConsumerGroupSession) error {
	h.m.Identify(session.MemberID())
	h.held, h.generation, h.released = host.Partitions(session.Claims()), session.GenerationID(), make(chan func(), 1)
	h.m.Call(host.Assign, h.held)
	go h.watch(session)
	return nil
}

func (h *handler) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	partition, work, done := host.Partition(claim.Topic(), claim.Partition()), h.m.Handler(), session.Context().Done()
	if h.hold(session, partition, true) {
		h.m.Call(host.Assign, []string{partition})
	}
	for {
		select {
		case <-done:
			return nil
		case message, open := <-claim.Messages():
			if !open {
				if h.hold(session, partition, false) {
					h.m.Call(host.Revoke, []string{partition})
				}
				return nil
			}
			record := host.Record{
				Topic: message.Topic, Partition: message.Partition, Offset: message.Offset, Value: message.Value,
			}
			if !work.Process(record) {
				return nil
			}
			session.MarkMessage(message, "")
			if h.m.Commit == "sync" {
				h.m.AwaitCommit(func() error { session.Commit(); return nil })
			}
		}
	}
}

func (h *handler) Cleanup(sarama.ConsumerGroupSession) error {
	ended := <-h.released
	if len(h.held) > 0 {
		h.m.Work(host.Revoke, len(h.held))
	}
	ended()
	return nil
}

// hold notes whether a partition is claimed, and reports whether that is a change within the session.
func (h *handler) hold(session sarama.ConsumerGroupSession, partition string, claimed bool) bool {
	h.lock.Lock()
	defer h.lock.Unlock()
	if session.Context().Err() != nil || slices.Contains(h.held, partition) == claimed {
		return false
	}
	if claimed {
		h.held = append(h.held, partition)
	} else {
		h.held = slices.DeleteFunc(h.held, func(held string) bool { return held == partition })
	}
	return true
}

// watch reports what no method of a handler is told at the time: a cooperative rejoin, and the session's end.
func (h *handler) watch(session sarama.ConsumerGroupSession) {
	ctx, ticks := session.Context(), time.Tick(10*time.Millisecond)
	for ctx.Err() == nil {
		if generation := session.GenerationID(); generation != h.generation {
			h.generation = generation
			h.m.Identify(session.MemberID())
			h.m.Call(host.Assign, nil)
		}
		select {
		case <-ticks:
		case <-ctx.Done():
		}
	}
	if !h.m.Running() {
		h.m.Closing()
	}
	callback, cause := host.Revoke, context.Cause(ctx)
	if errors.Is(cause, sarama.ErrUnknownMemberId) || errors.Is(cause, sarama.ErrIllegalGeneration) {
		callback = host.Lost
	}
	h.lock.Lock()
	defer h.lock.Unlock()
	h.released <- h.m.Begin(callback, h.held)
}

func coded(err error) error {
	if code, ok := errors.AsType[sarama.KError](err); ok {
		return host.Code(code)
	}
	// Before 1.61 there is no ErrRebalanceTimedOut to compare with.
	if strings.Contains(err.Error(), "Rebalance.Timeout") {
		return context.DeadlineExceeded
	}
	return err
}
