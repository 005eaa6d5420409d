//! What one run may use. All of it is counted rather than measured, so a run is refused on every machine or on none.

use trace::Time;

/// A run that has taken a tenth of its steps for less than one part in this many of its time will not get there.
const HOPELESS_SHARE: i64 = 100;

/// What a run may use before it is given up with an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    pub steps: u64,
    /// Consumers started. Each leaves a few hundred bytes behind, here and in the sink.
    pub starts: usize,
    /// Steps of one member with no time passing. They are counted a few thousand at a time.
    pub steps_at_once: u32,
    /// Of timers and messages on their way, and again of the workers' queues.
    pub pending_bytes: usize,
}

/// Some minutes of computing, and under 2 GB.
impl Default for Limits {
    fn default() -> Self {
        Self { steps: 1_000_000_000, starts: 1_000_000, steps_at_once: 50_000_000, pending_bytes: 300 << 20 }
    }
}

impl Limits {
    /// Whether a run of this `duration` that has taken these steps to reach `now` should be given up.
    pub(crate) fn too_much_work(&self, steps: u64, now: Time, duration: Time) -> bool {
        steps > self.steps || (steps > self.steps / 10 && now < duration / HOPELESS_SHARE)
    }
}

/// Why a run was given up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error(
        "the run needs more than the limit of {limit} steps, and was stopped at {at}; shorten `duration`, \
         lengthen the shortest intervals, or raise `resolution` above the time of a batch"
    )]
    TooMuchWork { at: Time, limit: u64 },
    #[error(
        "by {at} more consumers had started than the limit of {limit}; shorten `duration`, or restart them less often"
    )]
    TooManyStarts { at: Time, limit: usize },
    #[error("at {at} a consumer polls without end while no time passes; give its pool a `process_time`")]
    NoTimePasses { at: Time },
    #[error(
        "at {at} millions of messages and timers are pending; commit less often, lower `latency`, \
         or give repeated events a shorter `for`"
    )]
    TooMuchPending { at: Time },
    #[error("at {at} millions of batches wait for the workers; lower `queue`")]
    QueuesTooLong { at: Time },
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hopeless_run_is_given_up_early_and_a_busy_start_is_not() {
        let limits = Limits::default();
        let (day, minute) = (Time::from_secs(86_400), Time::from_secs(60));
        assert!(limits.too_much_work(limits.steps / 5, minute, day));
        assert!(!limits.too_much_work(limits.steps / 20, minute, day));
        assert!(!limits.too_much_work(limits.steps / 5, minute * 60, day));
        assert!(limits.too_much_work(limits.steps + 1, day, day));
    }
}
