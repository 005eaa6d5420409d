//! Everything that can happen to a member, as values. Only skipping changes a member in any other way.

use protocol::client::PassKind;
use protocol::wire::{Response, Topics};
use trace::{Exit, Time};

/// What reaches a member from outside.
#[derive(Debug)]
pub enum Input {
    Start,
    /// A timer that the member asked for.
    Timer,
    /// The coordinator's answer to the request with this correlation id.
    Response(u32, Response),
    TopicGrew,
    /// The application takes these topics at its next poll.
    Subscribe(Topics),
    /// The application finishes the batch in hand and closes the consumer.
    Stop,
    /// The process is gone at once. What it has not committed, it never will.
    Kill(Exit),
    /// Every thread stops until then, so the heartbeats do too.
    Pause(Time),
    /// No packet passes until then.
    Disconnect(Time),
    /// The handler of the next record hangs for this long. The heartbeat thread lives on.
    Block(Time),
    DownstreamBegins(Downstream),
    DownstreamEnds(Downstream),
}

/// What is wrong with the service that the handlers call.
#[derive(Clone, Copy, Debug)]
pub enum Downstream {
    /// Costs are multiplied by this factor.
    Slow(f64),
    /// This share of attempts fails.
    Failing(f64),
}

/// What one of the member's threads does next. A run takes millions, so what a step works on stays in the member.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// Handlers have finished their records.
    HandlersFinish,

    // The client's background thread.
    ClientTimeout,
    ReadResponse,
    /// The application thread learns what the background thread has just done.
    NoticeClient,

    // What the client has asked for.
    CarryOutOutput,
    SendCommit,

    // A pass of the loop inside `poll()`, in order.
    Poll(PassKind),
    Polled,
    TakeRecords,
    /// The pass has no records to return.
    EndPass,

    // The rest of the application thread.
    BeginCallback {
        has_partitions: bool,
    },
    ContinueCallback,
    /// From one part of the poll loop to the next: start-up, waiting, work, commit and shutdown.
    ContinueLoop,
    Close,
    Exit(Exit),
}
