//! What `tune` may change, to which values, and which changes a reviewer would turn down whatever a run says.

use std::fmt;

use scenario::{Draft, Kind, Pool, Scenario};
use trace::{Assignor, CommitMode, PollLimit, Protocol};

use crate::drill::full_batch;

/// A setting with a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Knob {
    BatchSize,
    CommitInterval,
    Heartbeat,
    PollInterval,
    Session,
    /// KIP-848 keeps the session timeout on the broker.
    GroupSession,
}

/// In the order of applying: a change of protocol decides which numbers are accepted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    Assignor(Assignor),
    Static,
    Dynamic,
    Number(Knob, i64),
}

impl Knob {
    const ALL: [Self; 6] =
        [Self::BatchSize, Self::CommitInterval, Self::Heartbeat, Self::PollInterval, Self::Session, Self::GroupSession];

    /// As `--set` takes it.
    pub fn key(self) -> &'static str {
        match self {
            Self::BatchSize => "max.poll.records",
            Self::CommitInterval => "auto.commit.interval.ms",
            Self::Heartbeat => "heartbeat.interval.ms",
            Self::PollInterval => "max.poll.interval.ms",
            Self::Session => "session.timeout.ms",
            Self::GroupSession => "broker.group.consumer.session.timeout.ms",
        }
    }

    pub fn value(self, scenario: &Scenario, pool: &Pool) -> i64 {
        match self {
            Self::BatchSize => pool.config.max_poll_records.into(),
            Self::CommitInterval => pool.config.auto_commit_interval.ms(),
            Self::Heartbeat => pool.config.heartbeat_interval.ms(),
            Self::PollInterval => pool.config.max_poll_interval.ms(),
            Self::Session => pool.config.session_timeout.ms(),
            Self::GroupSession => scenario.broker.consumer_session_timeout.ms(),
        }
    }

    /// Values that people write. None is so short that it would load the broker or trip on an ordinary hiccup.
    fn round_values(self) -> Vec<i64> {
        let seconds = |values: &[i64]| values.iter().map(|value| value * 1_000).collect();
        match self {
            Self::BatchSize => vec![1, 2, 5, 10, 20, 50, 100, 200, 500, 1_000, 2_000, 5_000],
            Self::CommitInterval => vec![100, 200, 500, 1_000, 2_000, 5_000, 10_000],
            Self::Heartbeat => vec![500, 1_000, 2_000, 3_000, 5_000, 10_000],
            Self::PollInterval => seconds(&[10, 15, 20, 30, 45, 60, 90, 120, 180, 300, 600, 900, 1_200, 1_800, 3_600]),
            Self::Session => seconds(&[6, 10, 15, 20, 30, 45, 60, 90, 120, 180, 300, 600]),
            Self::GroupSession => seconds(&[10, 20, 30, 45, 60, 90, 120, 180, 300]),
        }
    }

    fn matters_to(self, pool: &Pool) -> bool {
        match self {
            Self::BatchSize | Self::PollInterval => true,
            Self::CommitInterval => pool.config.commit == CommitMode::Auto,
            Self::Heartbeat | Self::Session => pool.config.protocol == Protocol::Classic,
            Self::GroupSession => pool.config.protocol == Protocol::Consumer,
        }
    }
}

impl Change {
    pub(super) fn all() -> Vec<Self> {
        let numbers = |knob: Knob| knob.round_values().into_iter().map(move |value| Self::Number(knob, value));
        let choices = Assignor::ALL.into_iter().map(Self::Assignor).chain([Self::Static, Self::Dynamic]);
        choices.chain(Knob::ALL.into_iter().flat_map(numbers)).collect()
    }

    /// Equal for two changes of one setting.
    pub(super) fn setting(self) -> Self {
        match self {
            Self::Assignor(_) => Self::Assignor(Assignor::Range),
            Self::Static | Self::Dynamic => Self::Static,
            Self::Number(knob, _) => Self::Number(knob, 0),
        }
    }

    /// How much there is to think about before shipping it. A batch size touches nothing else; a timeout trades
    /// patience against detection; the rest need a migration, stable names or the broker's owner.
    pub(super) fn effort(self) -> u32 {
        match self {
            Self::Number(Knob::BatchSize | Knob::CommitInterval, _) => 1,
            Self::Number(Knob::Heartbeat, _) => 2,
            Self::Number(Knob::PollInterval | Knob::Session, _) => 3,
            Self::Assignor(Assignor::CooperativeSticky) => 4,
            Self::Assignor(assignor) if assignor.protocol() == Protocol::Classic => 5,
            Self::Static | Self::Dynamic | Self::Number(Knob::GroupSession, _) => 5,
            Self::Assignor(_) => 6,
        }
    }

    pub(super) fn apply(self, draft: &mut Draft) -> Result<(), scenario::Error> {
        match self {
            Self::Assignor(assignor) => draft.set_assignor(assignor),
            Self::Static => draft.make_static(),
            Self::Dynamic => draft.unset("group.instance.id")?,
            Self::Number(knob, value) => draft.set(knob.key(), &value.to_string())?,
        }
        Ok(())
    }

    /// Whether it made a difference to some pool.
    pub(super) fn took_effect(self, before: &Scenario, after: &Scenario) -> bool {
        before.pools.iter().zip(&after.pools).any(|(old, new)| match self {
            Self::Assignor(_) => old.config.assignors != new.config.assignors,
            Self::Static => old.config.instance_id.is_none() && new.config.instance_id.is_some(),
            Self::Dynamic => old.config.instance_id.is_some(),
            Self::Number(knob, _) => knob.matters_to(new) && knob.value(before, old) != knob.value(after, new),
        })
    }

    /// Whether it breaks a rule that holds beyond the scenario at hand.
    pub(super) fn is_unwise(self, after: &Scenario) -> bool {
        after.pools.iter().any(|pool| match self {
            // Every new pod would bring a new id, and the old ids would keep their partitions for a session.
            Self::Static => pool.kubernetes.as_ref().is_some_and(|pods| pods.kind == Kind::Deployment),
            // One lost heartbeat must not end the session.
            Self::Number(knob @ (Knob::Heartbeat | Knob::Session), _) => {
                knob.matters_to(pool) && pool.config.heartbeat_interval * 3 > pool.config.session_timeout
            }
            Self::Number(Knob::BatchSize | Knob::PollInterval, _) => !batches_fit(after, pool, 1),
            _ => false,
        })
    }

    /// Whether it leaves a full batch more than half of the poll interval, which one slow spell would use up.
    pub(super) fn is_tight(self, after: &Scenario) -> bool {
        matches!(self, Self::Number(Knob::BatchSize | Knob::PollInterval, _))
            && !after.pools.iter().all(|pool| batches_fit(after, pool, 2))
    }

    /// By what factor it moves a number; 1 for other changes.
    pub(super) fn reach(self, before: &Scenario) -> f64 {
        let Self::Number(knob, value) = self else { return 1.0 };
        let old = knob.value(before, &before.pools[0]).max(1);
        value.max(old) as f64 / value.min(old) as f64
    }

    /// The same change, with a number taken back towards the old one by a factor of 1.25.
    pub(super) fn weakened(self, before: &Scenario) -> Self {
        match self {
            Self::Number(knob, value) if value > knob.value(before, &before.pools[0]) => {
                Self::Number(knob, value * 4 / 5)
            }
            Self::Number(knob, value) => Self::Number(knob, value * 5 / 4),
            other => other,
        }
    }

    /// The flag and the value with which `run` makes this change.
    pub fn argument(self) -> [String; 2] {
        match self {
            Self::Assignor(assignor) => ["--assignor".into(), assignor.to_string()],
            Self::Static => ["--set".into(), "group.instance.id={member}".into()],
            Self::Dynamic => ["--set".into(), "group.instance.id=null".into()],
            Self::Number(knob, value) => ["--set".into(), format!("{}={value}", knob.key())],
        }
    }
}

fn batches_fit(scenario: &Scenario, pool: &Pool, batches: i64) -> bool {
    pool.config.behaviour.poll_limit == PollLimit::None
        || full_batch(scenario, pool) * batches <= pool.config.max_poll_interval
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Assignor(assignor) if assignor.protocol() == Protocol::Consumer => {
                write!(f, "KIP-848 with the {assignor} assignor")
            }
            Self::Assignor(assignor) => write!(f, "the {assignor} assignor"),
            Self::Static => f.write_str("static membership"),
            Self::Dynamic => f.write_str("no group.instance.id"),
            Self::Number(knob, value) => write!(f, "{}={value}", knob.key().trim_start_matches("broker.")),
        }
    }
}
