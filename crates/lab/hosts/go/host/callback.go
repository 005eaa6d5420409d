package host

import "fmt"

// Callback is a change to what a member reads.
type Callback string

// The callbacks, by the names that they have in reports and among the costs.
const (
	Assign Callback = "assign"
	Revoke Callback = "revoke"
	Lost   Callback = "lost"
)

// Partition is the name of a partition in reports.
func Partition(topic string, number int32) string {
	return fmt.Sprintf("%s:%d", topic, number)
}

// Partitions names each partition of each topic.
func Partitions(byTopic map[string][]int32) (names []string) {
	for topic, numbers := range byTopic {
		for _, number := range numbers {
			names = append(names, Partition(topic, number))
		}
	}
	return names
}

// Call reports a callback and does its work, which is none unless it is handed partitions.
func (m *Member) Call(callback Callback, partitions []string) {
	ended := m.Begin(callback, partitions)
	if len(partitions) > 0 && callback != Lost {
		m.Work(callback, len(partitions))
	}
	ended()
}

// Begin reports the beginning of a callback, and gives the function that reports its end.
func (m *Member) Begin(callback Callback, partitions []string) (ended func()) {
	details := append([]string{string(callback)}, partitions...)
	m.report("began", details...)
	return func() { m.report("ended", details...) }
}

// Work does the application's work in an assign or a revoke.
func (m *Member) Work(callback Callback, partitions int) {
	cost := m.draw(string(callback))
	for range partitions {
		cost += m.draw(string(callback) + "_each")
	}
	sleep(cost)
}
