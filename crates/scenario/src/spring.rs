//! What Spring's listener container adds to the Java client: when it commits, and how it sleeps.

use trace::{CommitMode, ConsumerConfig, Time};

use crate::keys::Words;
use crate::{Client, Pool};

/// `idleBetweenPolls` ends this long before the poll interval does.
const IDLE_MARGIN: Time = Time::from_secs(5);

/// When the container commits. Under the manual modes the listener acknowledges each record as it finishes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AckMode {
    Batch,
    Record,
    Time,
    Count,
    CountTime,
    Manual,
    ManualImmediate,
}

pub(crate) const ACK_MODES: Words<AckMode> = &[
    ("batch", AckMode::Batch),
    ("record", AckMode::Record),
    ("time", AckMode::Time),
    ("count", AckMode::Count),
    ("count_time", AckMode::CountTime),
    ("manual", AckMode::Manual),
    ("manual_immediate", AckMode::ManualImmediate),
];

impl Pool {
    /// How long a sleep of the polling thread really lasts. Spring's `ListenerUtils.stoppableSleep` takes one step at
    /// least, and whole steps.
    pub fn sleep(&self, length: Time) -> Time {
        let step = Time::from_ms(if length > Time::from_ms(500) { 100 } else { 10 });
        if self.client == Client::Spring { step.next_on_grid(step, length) } else { length }
    }

    /// The sleep before the next poll, when the last was this long ago.
    pub fn idle_time(&self, config: &ConsumerConfig, since_poll: Time) -> Time {
        let idle = self.idle_between_polls.min(config.max_poll_interval - since_poll - IDLE_MARGIN);
        if idle > Time::ZERO { self.sleep(idle) } else { Time::ZERO }
    }

    /// Whether a commit that a rebalance refused is made again after the next poll (`checkRebalanceCommits`).
    pub fn repeats_commits(&self) -> bool {
        self.client == Client::Spring
    }

    /// Under a counting ack mode, the records that a commit waits for, and the longest that it does.
    pub fn counted_acks(&self, config: &ConsumerConfig) -> Option<(i64, Time)> {
        let longest = match self.usage.ack_mode {
            _ if config.commit == CommitMode::Auto => return None,
            AckMode::Count => Time::NEVER,
            AckMode::CountTime => self.usage.ack_time,
            _ => return None,
        };
        (self.ack_count > 1).then_some((self.ack_count.into(), longest))
    }
}
