//! Everything that can happen to a member, as values. Nothing changes a member in any other way.

use protocol::client::{Output, PassKind, PendingCommit, PollOutcome};
use protocol::wire::{Partitions, Response, Topics};
use trace::{Callback, Exit, Time};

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
    /// Costs are multiplied by this factor.
    SlowdownBegins(f64),
    SlowdownEnds(f64),
}

/// What one of the member's threads does next.
#[derive(Debug)]
pub enum Step {
    /// Handlers have finished their records.
    HandlersFinish,

    // The client's background thread.
    ClientTimeout,
    ReadResponse(u32, Response),
    /// The application thread learns what the background thread has just done.
    NoticeClient,

    // What the client has asked for.
    Output(Output),
    SendCommit(PendingCommit),

    // A pass of the loop inside `poll()`, in order.
    Poll(PassKind),
    Polled(Pass, PollOutcome),
    TakeRecords {
        pass: Pass,
        most: i64,
    },
    /// The pass has no records to return.
    EndPass(Pass),

    // The rest of the application thread.
    BeginCallback(Callback, Partitions),
    ContinueCallback,
    /// From one part of the poll loop to the next: start-up, waiting, work, commit and shutdown.
    ContinueLoop,
    Close,
    Exit(Exit),
}

/// One pass of the loop inside `poll()`.
#[derive(Clone, Copy, Debug)]
pub struct Pass {
    pub kind: PassKind,
    /// When the poll's timeout runs out.
    pub times_out: Time,
    /// The client is looking for the coordinator, and returns no records meanwhile.
    pub blocked: bool,
}
