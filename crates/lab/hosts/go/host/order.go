package host

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// order has the fields of every kind of order. `begin` and `subscribe` share theirs with [App].
type order struct {
	App
	ID     string
	Order  string
	Micros Micros
	Factor float64
	Share  float64
}

// App is one consumer's application.
type App struct {
	Topics               []string
	Matcher              string
	Config               map[string]Value
	Costs                map[string][]Micros
	Commit               string
	WorkFrom             Micros `json:"work_from"`
	CommitPatience       Micros `json:"commit_patience"`
	CommitInterval       Micros `json:"commit_interval"`
	CommitsOnDelivery    bool   `json:"commits_on_delivery"`
	CallTimeout          Micros `json:"call_timeout"`
	ReportPolls          bool   `json:"report_polls"`
	BlockRebalanceOnPoll bool   `json:"block_rebalance_on_poll"`
	Errors               struct {
		Records  map[string][]int64
		Routine  bool
		Attempts int
		Backoffs []Micros
		Exits    bool
	}
}

// Setters take properties, by Java's names, to a library's options.
type Setters map[string]func(Value)

// Configure calls the setter of each property that is given. One without a setter is an error.
func (app *App) Configure(setters Setters) {
	for name, value := range app.Config {
		setters.set(name, value)
	}
}

func (setters Setters) set(name string, value Value) {
	defer onFailure(func(err error) { Check(fmt.Errorf("%s = %s: %w", name, value, err)) })
	Pick(name, setters)(value)
}

// Only is the setter of a property in which a library has no choice.
func Only(possible Value) func(Value) {
	return func(value Value) { Pick(value, map[Value]bool{possible: true}) }
}

// Value is a property's value.
type Value string

// Int reads a number.
func (value Value) Int() int {
	return Must(strconv.Atoi(string(value)))
}

// Duration reads milliseconds.
func (value Value) Duration() time.Duration {
	return time.Duration(value.Int()) * time.Millisecond
}

// List reads names with commas between them.
func (value Value) List() []string {
	return strings.Split(string(value), ",")
}

// Pick gives the choice that a value names.
func Pick[Name ~string, T any](value Name, choices map[Name]T) T {
	choice, known := choices[value]
	if !known {
		Check(fmt.Errorf("this client has no option for %q", value))
	}
	return choice
}

// PickEach is [Pick] for a list.
func PickEach[T any](value Value, choices map[Value]T) (picked []T) {
	for _, name := range value.List() {
		picked = append(picked, Pick(Value(name), choices))
	}
	return picked
}
