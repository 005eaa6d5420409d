//! The clock and the queue of what is due. It knows nothing of Kafka.

mod queue;

use trace::Time;

use self::queue::Queue;
use crate::limits::{Error, Limits};

pub struct Engine<T> {
    pub now: Time,
    /// A measure of the work done so far that is the same on every machine.
    pub steps: u64,
    pub limits: Limits,
    /// A limit has been passed, so nothing more is played.
    pub failure: Option<Error>,
    /// What is due later is never reached, and is not kept.
    horizon: Time,
    queue: Queue<T>,
    pending_bytes: usize,
}

pub trait Pending {
    /// Roughly what it takes to keep this in the queue.
    fn bytes(&self) -> usize;
}

impl<T: Pending> Engine<T> {
    pub fn new(horizon: Time, limits: Limits) -> Self {
        Self { now: Time::ZERO, steps: 0, limits, failure: None, horizon, queue: Queue::new(), pending_bytes: 0 }
    }

    /// Moves the clock to the next thing that is due, unless that is after `until`.
    pub fn next(&mut self, until: Time) -> Option<T> {
        let (at, due) = self.queue.pop(until)?;
        (self.now, self.steps, self.pending_bytes) = (at, self.steps + 1, self.pending_bytes - due.bytes());
        Some(due)
    }

    pub fn schedule(&mut self, at: Time, due: T) {
        if self.admits(at, &due) {
            self.queue.push(at.max(self.now), due);
        }
    }

    /// As [`Engine::schedule`], but quicker for a message, which is seldom due before the last one.
    pub fn deliver(&mut self, at: Time, message: T) {
        if self.admits(at, &message) {
            self.queue.push_in_order(at, message);
        }
    }

    pub fn fail(&mut self, error: Error) {
        self.failure.get_or_insert(error);
    }

    fn admits(&mut self, at: Time, due: &T) -> bool {
        if at > self.horizon {
            return false;
        }
        self.pending_bytes += due.bytes();
        if self.pending_bytes > self.limits.pending_bytes {
            self.fail(Error::TooMuchPending { at: self.now });
        }
        true
    }
}
