package host

import (
	"context"
	"math/rand/v2"
	"os"
	"sync"
	"time"
)

// Member is one consumer: what it has been ordered to do, and what it reports. Any goroutine may use it.
type Member struct {
	App
	id      string
	running context.Context
	stop    context.CancelFunc
	closing sync.Once

	// The lock guards the rest, and the topics and WorkFrom of the App.
	lock           sync.Mutex
	resubscribe    context.CancelFunc
	memberID       string
	draws          map[string]int
	factor         float64
	failingShare   float64
	blocks         []Micros
	overdueCommits int
	// Batches that have been begun, and finished.
	begun, finished int
}

func newMember(id string, app App) *Member {
	m := &Member{App: app, id: id, resubscribe: func() {}, draws: map[string]int{}, factor: 1}
	m.running, m.stop = context.WithCancel(context.Background())
	return m
}

func (m *Member) obey(next order) {
	m.lock.Lock()
	defer m.lock.Unlock()
	switch next.Order {
	case "begin":
		m.WorkFrom = next.WorkFrom
	case "stop":
		m.stop()
	case "block":
		m.blocks = append(m.blocks, next.Micros)
	case "slow":
		m.factor = next.Factor
	case "fail":
		m.failingShare = next.Share
	case "subscribe":
		m.Topics = next.Topics
		m.resubscribe()
	}
}

func (m *Member) live(consume func(*Member)) {
	defer onFailure(func(err error) { m.report("failed", err.Error()) })
	if locked(m, m.isForming) {
		// Some timers run from the consumer's creation.
		sleep(rand.N(2500 * millisecond))
	}
	sleep(m.draw("startup"))
	if m.ReportPolls {
		go m.watchPolls()
	}
	m.report("consuming")
	consume(m)
	m.report("closed")
}

// Running reports whether the application's loop goes on.
func (m *Member) Running() bool {
	return m.running.Err() == nil
}

// Subscribe gives the topics to read, and a context that ends when they change or the member stops.
func (m *Member) Subscribe() (context.Context, []string) {
	m.lock.Lock()
	defer m.lock.Unlock()
	ctx, cancel := context.WithCancel(m.running)
	m.resubscribe = cancel
	m.report("subscribed", m.Topics...)
	return ctx, m.Topics
}

// Closing reports, once, that the member has begun to stop.
func (m *Member) Closing() {
	m.closing.Do(func() { m.report("closing") })
}

// ShutDown does what comes between the last batch and the client's Close.
func (m *Member) ShutDown() {
	m.Closing()
	sleep(m.draw("shutdown"))
}

// Identify reports the member id, if it is a new one.
func (m *Member) Identify(memberID string) {
	m.lock.Lock()
	defer m.lock.Unlock()
	if memberID != "" && memberID != m.memberID {
		m.memberID = memberID
		m.report("member", memberID)
	}
}

// AwaitCommit makes a commit that blocks the application, and reports it if it fails.
func (m *Member) AwaitCommit(commit func() error) error {
	counted := make(chan struct{})
	patience := time.AfterFunc(m.CommitPatience.Duration(), func() {
		m.countOverdue(1)
		close(counted)
	})
	err := commit()
	if !patience.Stop() {
		<-counted
		m.countOverdue(-1)
	}
	m.Committed(err)
	return err
}

func (m *Member) countOverdue(change int) {
	m.lock.Lock()
	defer m.lock.Unlock()
	if m.overdueCommits == 0 {
		m.report("hung", "coordinator")
	}
	if m.overdueCommits += change; m.overdueCommits == 0 {
		m.report("resumed", "coordinator")
	}
}

// watchPolls stands in for polls that time out, as these libraries wait for as long as there are no records.
func (m *Member) watchPolls() {
	for seen := 0; m.Running(); sleep(50 * millisecond) {
		m.lock.Lock()
		if m.begun == m.finished || m.finished > seen {
			m.report("polled")
		}
		seen = m.finished
		m.lock.Unlock()
	}
}

// draw gives the next of the costs that the driver drew. Nothing costs anything while the group forms.
func (m *Member) draw(cost string) Micros {
	m.lock.Lock()
	defer m.lock.Unlock()
	if m.isForming() {
		return 0
	}
	drawn, turn := m.Costs[cost], m.draws[cost]
	m.draws[cost]++
	return drawn[turn%len(drawn)]
}

func (m *Member) isForming() bool {
	return now() < m.WorkFrom
}

func (m *Member) report(what string, details ...string) {
	write(os.Stdout, append([]string{m.id, what}, details...)...)
}

func locked[T any](m *Member, read func() T) T {
	m.lock.Lock()
	defer m.lock.Unlock()
	return read()
}
