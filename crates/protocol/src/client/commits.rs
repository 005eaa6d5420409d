//! The commit timer, and the commit that somebody waits for.

use trace::{ErrorCode, Time};

#[derive(Debug)]
pub struct Commits {
    pub next_auto: Time,
    pub blocking: Option<Blocking>,
}

impl Default for Commits {
    fn default() -> Self {
        Self { next_auto: Time::NEVER, blocking: None }
    }
}

/// A commit that the application or the rebalance waits for.
#[derive(Clone, Copy, Debug)]
pub struct Blocking {
    pub reason: Reason,
    pub attempt: Attempt,
    pub failures: u32,
    pub gives_up: Time,
    /// What it fails with then.
    pub error: ErrorCode,
    /// Set if it queued behind a join, and so carries the generation from before.
    pub generation: Option<i32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attempt {
    InFlight(u32),
    Due(Time),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// `commitSync`.
    Application,
    /// An asynchronous commit that waits for a join to end.
    Deferred,
    /// The client's own, around a revoke or on close.
    Revoking,
}

impl Commits {
    pub fn is_blocking(&self) -> bool {
        self.blocking.is_some()
    }

    pub fn blocks_application(&self) -> bool {
        self.blocking.is_some_and(|blocking| blocking.reason == Reason::Application)
    }

    /// Whether a commit that somebody waits for takes more than its round trip: it could not be sent, or is retried.
    pub fn is_delayed(&self) -> bool {
        self.blocking.is_some_and(|blocking| {
            let on_first_attempt = blocking.failures == 0 && matches!(blocking.attempt, Attempt::InFlight(_));
            blocking.reason != Reason::Deferred && !on_first_attempt
        })
    }
}
