package host

import (
	"context"
	"errors"
	"fmt"
	"net"
)

// Code is an error code of Kafka's protocol. Each library turns its own errors into these.
type Code int16

const fencedInstanceID Code = 82

var names = map[Code]string{
	1:                "OFFSET_OUT_OF_RANGE",
	7:                "REQUEST_TIMED_OUT",
	14:               "COORDINATOR_LOAD_IN_PROGRESS",
	15:               "COORDINATOR_NOT_AVAILABLE",
	16:               "NOT_COORDINATOR",
	22:               "ILLEGAL_GENERATION",
	23:               "INCONSISTENT_GROUP_PROTOCOL",
	25:               "UNKNOWN_MEMBER_ID",
	27:               "REBALANCE_IN_PROGRESS",
	69:               "GROUP_ID_NOT_FOUND",
	81:               "GROUP_MAX_SIZE_REACHED",
	fencedInstanceID: "FENCED_INSTANCE_ID",
	110:              "FENCED_MEMBER_EPOCH",
	111:              "UNRELEASED_INSTANCE_ID",
	113:              "STALE_MEMBER_EPOCH",
}

func (code Code) Error() string {
	if name, known := names[code]; known {
		return name
	}
	return fmt.Sprintf("ERROR_CODE_%d", code)
}

// Failed reports an error that the library hands to the application's loop.
func (m *Member) Failed(err error) {
	// The libraries keep the member id that has been fenced, so they never get back in.
	if errors.Is(err, fencedInstanceID) {
		m.Fatal(err)
	} else {
		m.report("client_error", name(err))
	}
}

// Fatal reports an error after which the client cannot go on, and ends the application's loop.
func (m *Member) Fatal(err error) {
	m.report("fatal", name(err))
	m.stop()
}

// Committed reports the application's commit, if it failed.
func (m *Member) Committed(err error) {
	if err != nil && !errors.Is(err, context.Canceled) {
		m.report("commit_failed", name(err))
	}
}

func name(err error) string {
	Log.Print("the application got: ", err)
	if code, ok := errors.AsType[Code](err); ok {
		return code.Error()
	}
	if network, ok := errors.AsType[net.Error](err); ok && network.Timeout() {
		return "timeout"
	}
	return "NETWORK_EXCEPTION"
}
