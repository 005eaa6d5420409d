package host

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
)

// Record is what the application needs of a library's record.
type Record struct {
	Topic     string
	Partition int32
	Offset    int64
	Value     []byte
}

// poison gives a poison record's cost, which is negative if it fails, and zero for any other record.
func (record Record) poison() Micros {
	if len(record.Value) < 8 {
		return 0
	}
	return Micros(binary.BigEndian.Uint64(record.Value))
}

// Handler works on records, in one goroutine.
type Handler struct {
	m *Member
	// overslept is taken off the next cost, so that it does not add up.
	overslept Micros
}

// Handler makes one for the calling goroutine.
func (m *Member) Handler() *Handler {
	return &Handler{m: m}
}

// Process works on a batch. It returns false if the application exits over a record, which must not be committed.
func (h *Handler) Process(batch ...Record) bool {
	m := h.m
	locked(m, func() int { m.begun++; return m.begun })
	defer locked(m, func() int { m.finished++; return m.finished })
	h.spend(m.slowed("batch"))
	for _, record := range batch {
		partition := Partition(record.Topic, record.Partition)
		if !h.try(record, partition) && m.Errors.Exits {
			m.stop()
			return false
		}
		write(processed, m.id, partition, fmt.Sprint(record.Offset))
	}
	return true
}

// try retries a record in place, and reports whether it succeeded in the end.
func (h *Handler) try(record Record, partition string) bool {
	m, errors, poison := h.m, &h.m.Errors, record.poison()
	_, byRate := slices.BinarySearch(errors.Records[partition], record.Offset)
	isShown := !byRate || poison < 0 || !errors.Routine
	for attempt := 1; ; attempt++ {
		if block := m.nextBlock(); block > 0 {
			m.hang("blocked", partition, block)
		}
		fails := poison < 0 || byRate || rand.Float64() < locked(m, func() float64 { return m.failingShare })
		isLast := !fails || attempt == errors.Attempts
		if isShown && attempt == 1 && !isLast {
			m.report("retries", "began", partition)
			m.report("hung", "retrying", partition)
		} else if isShown && attempt > 1 && isLast {
			m.report("retries", "ended", partition)
			m.report("resumed", "retrying", partition)
		}
		if poison > 0 {
			m.hang("poisoned", partition, poison)
		} else {
			h.spend(min(m.slowed("record"), m.CallTimeout))
		}
		if !fails {
			return true
		} else if isLast {
			m.report("gave_up")
			return false
		}
		m.report("attempt_failed")
		h.spend(errors.Backoffs[min(attempt, len(errors.Backoffs))-1])
	}
}

func (h *Handler) spend(cost Micros) {
	// So much is a pause of the process, and is not made up for.
	if h.overslept = sleep(cost - h.overslept); h.overslept > 50*millisecond {
		h.overslept = 0
	}
}

func (m *Member) slowed(cost string) Micros {
	return Micros(float64(m.draw(cost)) * locked(m, func() float64 { return m.factor }))
}

func (m *Member) nextBlock() (length Micros) {
	m.lock.Lock()
	defer m.lock.Unlock()
	if len(m.blocks) > 0 {
		length, m.blocks = m.blocks[0], m.blocks[1:]
	}
	return length
}

// hang names the partition for libraries in which the others go on.
func (m *Member) hang(fault, partition string, length Micros) {
	m.report("hung", fault, partition)
	sleep(min(length, m.CallTimeout))
	m.report("resumed", fault, partition)
}
