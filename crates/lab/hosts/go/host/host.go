// Package host runs consumers that do as the driver says. See src/host/order.rs and src/message.rs.
//
// A client library adds only its loop.
package host

import (
	"bufio"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"runtime/debug"
	"strings"
	"sync"
	"time"
)

// Micros is a length of time, or a moment on the wall clock, which the driver reads too.
type Micros int64

const (
	millisecond Micros = 1_000
	second      Micros = 1_000_000
)

var (
	// Log is for a library's own log, which is kept only under `verify --logs`.
	Log       = log.New(io.Discard, "INFO ", log.Ltime|log.Lmicroseconds|log.Lmsgprefix)
	writing   sync.Mutex
	processed *bufio.Writer
)

// Run obeys the driver until its orders end. Each consumer is one call of consume, which returns once it has closed.
func Run(module string, consume func(*Member)) {
	defer onFailure(func(err error) { write(os.Stdout, "-", "failed", err.Error()) })
	logs := flag.Bool("logs", false, "write the library's log to standard error")
	flag.Parse()
	if *logs {
		Log.SetOutput(os.Stderr)
	}
	file := Must(os.Create(flag.Arg(0)))
	processed = bufio.NewWriter(file)
	go watchWakeUps()
	write(os.Stdout, "-", "ready", version(module))
	members := map[string]*Member{}
	for orders := json.NewDecoder(os.Stdin); orders.More(); {
		var next order
		Check(orders.Decode(&next))
		if next.Order == "start" {
			members[next.ID] = newMember(next.ID, next.App)
			go members[next.ID].live(consume)
		} else {
			members[next.ID].obey(next)
		}
	}
	writing.Lock()
	defer writing.Unlock()
	Check(processed.Flush())
	os.Exit(0)
}

type failure struct{ error }

// Check ends the calling member if there is an error, such as a setting that its library refuses.
func Check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

// onFailure is deferred, and takes the error of a [Check].
func onFailure(handle func(error)) {
	switch cause := recover().(type) {
	case nil:
	case failure:
		handle(cause.error)
	default:
		panic(cause)
	}
}

// Must is [Check] for a call that also gives a value.
func Must[T any](value T, err error) T {
	Check(err)
	return value
}

func version(module string) string {
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, dependency := range build.Deps {
			if dependency.Path == module {
				return strings.TrimPrefix(dependency.Version, "v")
			}
		}
	}
	return "unknown"
}

func write(to io.Writer, words ...string) {
	writing.Lock()
	defer writing.Unlock()
	fmt.Fprintln(to, now(), strings.Join(words, " "))
}

func watchWakeUps() {
	for {
		if late := sleep(20 * millisecond); late > 10*millisecond {
			write(os.Stdout, "-", "late", fmt.Sprint(late))
		}
	}
}

func now() Micros {
	return Micros(time.Now().UnixMicro())
}

// sleep returns how long it overslept.
func sleep(length Micros) Micros {
	due := now() + length
	for left := length; left > 0; left = due - now() {
		// The driver's "never" is too long for a time.Duration.
		time.Sleep(min(left, 60*second).Duration())
	}
	return now() - due
}

// Duration converts a length.
func (length Micros) Duration() time.Duration {
	return time.Duration(length) * time.Microsecond
}
