//! When an application that commits by itself does so: after any work, or under Spring's counting ack modes.

use trace::Time;

#[derive(Debug, Default)]
pub struct Acks {
    /// The records that a commit waits for, and the longest that it does.
    pub counted: Option<(i64, Time)>,
    /// The records that were finished since the last commit.
    pub pending: i64,
    /// A commit met a rebalance. Spring's container keeps it, and makes it again after the next poll.
    pub was_refused: bool,
    last_commit: Time,
}

impl Acks {
    pub fn new(counted: Option<(i64, Time)>) -> Self {
        Self { counted, ..Self::default() }
    }

    /// Whether to commit now that a poll's records have been dealt with. The container counts no further after a poll
    /// that `timed_out`.
    pub fn take_commit(&mut self, has_worked: bool, timed_out: bool, now: Time) -> bool {
        let is_due = match self.counted {
            None => has_worked,
            Some((count, longest)) => {
                self.pending >= count || self.pending > 0 && (timed_out || now - self.last_commit > longest)
            }
        };
        if is_due || self.counted.is_none() {
            (self.pending, self.last_commit) = (0, now);
        }
        is_due
    }

    /// Whether records wait for a commit that an empty poll would bring.
    pub fn are_waiting(&self) -> bool {
        self.counted.is_some() && self.pending > 0
    }

    /// Takes the count from commits that were not played, the last `at` that time.
    pub fn resume(&mut self, pending: i64, at: Time) {
        (self.pending, self.last_commit) = (pending, at);
    }
}
