//! What findings and `tune` may change, to which values, and which changes a reviewer would turn down whatever a run
//! says.

mod choice;
mod edit;
mod hits;
mod knob;

use scenario::{Action, Autoscale, Client, Draft, Kind, Kubernetes, Pool, Scenario};
use trace::{Assignor, PollLimit, Protocol, Time, TopicId, Version};

pub use choice::Choice;
pub(crate) use choice::unwatched_topics;
pub use edit::{Edit, Home};
pub(crate) use hits::Hits;
pub use knob::{Callback, Knob};

use crate::drill::full_batch;
use crate::failures::can_fail;

/// What a grace period leaves after Spring's shutdown phase, for the rest of the shutdown.
const JVM_EXIT_MS: i64 = 5_000;
/// The HPA's default.
pub(crate) const SCALE_DOWN_WINDOW: Time = Time::from_secs(300);

/// In the order of applying: a change of protocol decides which numbers are accepted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    Assignor(Assignor),
    Static,
    Dynamic,
    /// A rollout to another assignor lists the old one too.
    BothAssignors,
    Choice(Choice),
    /// A topic has this many from the start.
    Partitions(TopicId, u32),
    Number(Knob, i64),
}

impl Change {
    /// Every change, with round values. Some of them apply only after another: see [`Change::applies`].
    pub fn all(scenario: &Scenario) -> Vec<Self> {
        let numbers = |knob: Knob| knob.round_values(scenario).into_iter().map(move |value| Self::Number(knob, value));
        let membership =
            Assignor::ALL.into_iter().map(Self::Assignor).chain([Self::Static, Self::Dynamic, Self::BothAssignors]);
        membership.chain(Choice::ALL.map(Self::Choice)).chain(Knob::all(scenario).flat_map(numbers)).collect()
    }

    /// Whether `tune` may search it. What needs new code, other than an error handler's arguments, is left out.
    pub fn is_searched(self, scenario: &Scenario) -> bool {
        use Choice::*;
        match self {
            // Elsewhere it would have the group read the whole log again.
            Self::Choice(ResetEarliest) => adds_partitions(scenario),
            Self::Choice(ScalerEarliest) => lacks_commits(scenario),
            Self::Choice(OneAtATime) => drains(scenario),
            Self::Choice(RetryPause | RetrySeek) => scenario.pools.iter().any(|pool| can_fail(scenario, pool)),
            Self::Choice(ReadyWhenAssigned | ReadyWhenConsuming | ReadyWhenStarted | ImmediateStop) => true,
            Self::Choice(choice) => Choice::TRIGGERS.contains(&choice),
            Self::Number(Knob::Workers | Knob::CallTimeout | Knob::Liveness | Knob::InitialDelay, _) => false,
            Self::Number(Knob::Callback(_), _) | Self::BothAssignors | Self::Partitions(..) => false,
            _ => true,
        }
    }

    /// Whether the broker takes it only once its own bounds are widened, which is for the broker's owner to decide.
    pub fn is_out_of_bounds(self, scenario: &Scenario) -> bool {
        matches!(self, Self::Number(knob, value) if edit::broker_bound(knob, value, scenario).is_some())
    }

    /// Equal for two changes of one setting.
    pub fn setting(self) -> Self {
        match self {
            Self::Assignor(_) | Self::BothAssignors => Self::Assignor(Assignor::Range),
            Self::Static | Self::Dynamic => Self::Static,
            Self::Choice(choice) => Self::Choice(
                Choice::ALL.into_iter().find(|first| first.entry().1 == choice.entry().1).unwrap_or(choice),
            ),
            Self::Partitions(topic, _) => Self::Partitions(topic, 0),
            Self::Number(knob, _) => Self::Number(knob, 0),
        }
    }

    /// Whether it changes what becomes of a record that fails.
    pub(crate) fn is_of_retries(self) -> bool {
        matches!(
            self,
            Self::Number(Knob::Attempts | Knob::Backoff | Knob::MaxBackoff, _)
                | Self::Choice(Choice::RetryPause | Choice::RetrySeek | Choice::SkipAfterRetries)
        )
    }

    /// How much there is to think about before shipping it. A batch size touches nothing else (1); a timeout trades
    /// patience against detection (3); the rest need code, a migration, stable names, money or the broker's owner.
    pub fn effort(self) -> u32 {
        match self {
            Self::Number(knob, _) => knob.effort(),
            Self::Choice(choice) => choice.entry().3,
            Self::Assignor(Assignor::CooperativeSticky) | Self::BothAssignors => 4,
            Self::Assignor(assignor) if assignor.protocol() == Protocol::Classic => 5,
            Self::Static | Self::Dynamic => 5,
            Self::Assignor(_) | Self::Partitions(..) => 6,
        }
    }

    /// What these changes give up or take for granted, which no figure counts.
    pub fn provisos(changes: &[Self]) -> Option<String> {
        let proviso = |change: &Self| match change {
            Self::Number(Knob::CallTimeout, _) => Some("by giving up on slow records"),
            Self::Number(Knob::Workers, _) => Some("if records may be handled out of order"),
            Self::Number(Knob::Callback(_), _) => Some("if the callback can be that fast"),
            Self::Number(Knob::BrokerSession, _) => Some("if no broker's heartbeat is ever that late"),
            Self::Choice(Choice::AwaitInHandlers) => Some("if all the handler's work can be awaited"),
            Self::Partitions(..) => Some("if keys may move to other partitions"),
            _ => None,
        };
        Some(changes.iter().filter_map(proviso).collect::<Vec<_>>().join(" and ")).filter(|all| !all.is_empty())
    }

    /// Whether some pool has the setting, with another value today. The client or the broker may still refuse it.
    pub fn applies(self, scenario: &Scenario) -> bool {
        scenario.pools.iter().any(|pool| match self {
            Self::Assignor(assignor) => {
                let is_default = pool.config.assignors.is_empty() && scenario.broker.consumer_assignors[0] == assignor;
                pool.client.assignors().contains(&assignor) && pool.config.assignors != [assignor] && !is_default
            }
            Self::Static => pool.config.instance_id.is_none() && pool.client.property("group.instance.id").is_some(),
            Self::Dynamic => pool.config.instance_id.is_some(),
            Self::BothAssignors => !clashes(scenario).is_empty(),
            Self::Choice(choice) => choice.alters(scenario, pool),
            Self::Partitions(topic, count) => scenario.topic(topic).partitions != count,
            Self::Number(knob, value) => knob.value(scenario, pool).is_some_and(|now| now != value),
        })
    }

    /// This change, and after it any other without which a client would refuse it or it would be unwise.
    pub fn with_needs(self, scenario: &Scenario) -> Vec<Self> {
        let need = |pool: &Pool| {
            let now = |knob: Knob| knob.value(scenario, pool);
            // librdkafka refuses a poll interval below the session.
            let is_bound = pool.client == Client::Librdkafka;
            let pre_stop = pool.kubernetes.as_ref().map(|pods| pods.pre_stop.ms());
            Some(match self {
                Self::Number(Knob::Session, ms) if now(Knob::Heartbeat)? * 3 > ms => {
                    Self::Number(Knob::Heartbeat, ms / 3_000 * 1_000)
                }
                Self::Number(Knob::GroupSession, ms) if now(Knob::GroupHeartbeat)? * 3 > ms => {
                    Self::Number(Knob::GroupHeartbeat, ms / 3_000 * 1_000)
                }
                Self::Number(Knob::Session, ms) if is_bound && now(Knob::PollInterval)? < ms => {
                    Self::Number(Knob::PollInterval, ms)
                }
                Self::Number(Knob::PollInterval, ms) if is_bound && now(Knob::Session)? > ms => {
                    Self::Number(Knob::Session, ms)
                }
                // Whichever of the two ends first ends the shutdown.
                Self::Number(Knob::GracePeriod, ms) if now(Knob::ShutdownPhase)? < ms - pre_stop? - JVM_EXIT_MS => {
                    Self::Number(Knob::ShutdownPhase, ms - pre_stop? - JVM_EXIT_MS)
                }
                Self::Number(Knob::ShutdownPhase, ms) if now(Knob::GracePeriod)? < ms + pre_stop? + JVM_EXIT_MS => {
                    Self::Number(Knob::GracePeriod, ms + pre_stop? + JVM_EXIT_MS)
                }
                _ => return None,
            })
        };
        [self].into_iter().chain(scenario.pools.iter().find_map(need)).collect()
    }

    /// `draft` with these changes, and the edits that made them. `scenario` is the checked `draft`.
    pub fn apply(changes: &[Self], draft: &Draft, scenario: &Scenario) -> Result<(Draft, Vec<Edit>), scenario::Error> {
        let (mut draft, mut edits, mut moved) = (draft.clone(), Vec::new(), None);
        for (index, change) in changes.iter().enumerate() {
            for edit in change.edits(moved.as_ref().unwrap_or(scenario)) {
                draft.set(&edit.key, &edit.value)?;
                edits.push(edit);
            }
            // Which settings a pool has depends on its protocol, its kind and how it commits.
            if !matches!(change, Self::Number(..)) && index + 1 < changes.len() {
                moved = draft.check().ok().or(moved);
            }
        }
        Ok((draft, edits))
    }

    /// Whether it made a difference to some pool, among the other changes that led to `after`.
    pub fn took_effect(self, before: &Scenario, after: &Scenario) -> bool {
        before.pools.iter().zip(&after.pools).any(|(old, new)| match self {
            Self::Assignor(_) => old.config.assignors != new.config.assignors,
            Self::Static => old.config.instance_id.is_none() && new.config.instance_id.is_some(),
            Self::Dynamic => old.config.instance_id.is_some(),
            Self::BothAssignors => clashes(after).len() < clashes(before).len(),
            Self::Partitions(..) => self.applies(before),
            Self::Choice(choice) => choice.alters(before, old) && !choice.alters(after, new),
            Self::Number(knob, _) => knob.value(after, new).is_some_and(|value| Some(value) != knob.value(before, old)),
        })
    }

    /// Whether it breaks a rule that holds beyond the scenario at hand.
    pub fn is_unwise(self, after: &Scenario) -> bool {
        after.pools.iter().any(|pool| match self {
            // Every new pod would bring a new id, and the old ids would keep their partitions for a session.
            Self::Static => pool.kubernetes.as_ref().is_some_and(|pods| pods.kind == Kind::Deployment),
            // Readiness is all that keeps the old pods while the group refuses the new ones.
            Self::Choice(Choice::ReadyWhenStarted | Choice::ReadyWhenConsuming) => !clashes(after).is_empty(),
            // Its preview was not for production.
            Self::Assignor(assignor) => assignor.protocol() == Protocol::Consumer && before_kip_848(after).is_some(),
            // One lost heartbeat must not end the session.
            Self::Number(knob @ (Knob::Heartbeat | Knob::Session | Knob::GroupHeartbeat | Knob::GroupSession), _) => {
                knob.value(after, pool).is_some()
                    && pool.config.heartbeat(&after.broker) * 3 > pool.config.session(&after.broker)
            }
            Self::Number(Knob::BatchSize | Knob::PollInterval, _) => !batches_fit(after, pool, 1),
            _ => false,
        })
    }

    /// Whether it leaves a full batch more than half of the poll interval, which one slow spell would use up.
    pub(crate) fn is_tight(self, after: &Scenario) -> bool {
        matches!(self, Self::Number(Knob::BatchSize | Knob::PollInterval, _))
            && !after.pools.iter().all(|pool| batches_fit(after, pool, 2))
    }

    /// A number's value today and its new one.
    pub fn numbers(self, before: &Scenario) -> Option<(i64, i64)> {
        let Self::Number(knob, value) = self else { return None };
        Some((knob.today(before)?.1, value))
    }

    /// By what factor it moves a number; 1 for other changes.
    pub(crate) fn reach(self, before: &Scenario) -> f64 {
        self.numbers(before).map_or(1.0, |(old, new)| old.max(new).max(1) as f64 / old.min(new).max(1) as f64)
    }

    /// The same change, with a number taken back towards the old one by a factor of 1.25.
    pub(crate) fn weakened(self, before: &Scenario) -> Self {
        match (self, self.numbers(before)) {
            (Self::Number(_, Knob::UNLIMITED), _) => self,
            (Self::Number(knob, _), Some((old, new))) if new > old => Self::Number(knob, new * 4 / 5),
            (Self::Number(knob, new), _) => Self::Number(knob, new * 5 / 4),
            _ => self,
        }
    }

    /// What they are in the code of the clients that have names of their own, in brackets after a space.
    pub fn in_code(changes: &[Self], scenario: &Scenario) -> String {
        let name = |change: &Self, pool: &Pool| match *change {
            Self::Choice(choice) => choice.in_code(pool.client),
            Self::Number(Knob::MetadataAge, _) if pool.client == Client::KafkaGo => {
                Some("WatchPartitionChanges and PartitionWatchInterval")
            }
            // `async for` ignores it, and `getmany()` returns buffered records without giving the event loop a turn.
            Self::Number(Knob::BatchSize, _) if pool.client == Client::Aiokafka => {
                Some("in a getmany() loop that yields after each batch")
            }
            Self::Number(knob, _) => pool.client.option(knob.place(pool).1),
            _ => None,
        };
        let mut names = Vec::new();
        for name in changes.iter().flat_map(|change| scenario.pools.iter().filter_map(|pool| name(change, pool))) {
            names.extend((!names.contains(&name)).then_some(name));
        }
        if names.is_empty() { String::new() } else { format!(" ({})", names.join(", ")) }
    }

    /// Changes that go together, as `a with b`.
    pub fn labels(changes: &[Self], scenario: &Scenario) -> String {
        changes.iter().map(|change| change.label(scenario)).collect::<Vec<_>>().join(" with ")
    }

    /// In words, or as `name=value` under the name that the scenario's client has for it.
    pub fn label(self, scenario: &Scenario) -> String {
        match self {
            Self::Assignor(assignor) if assignor.protocol() == Protocol::Consumer => {
                format!("KIP-848 with the {assignor} assignor")
            }
            Self::Assignor(assignor) => format!("the {assignor} assignor"),
            Self::Static => "static membership".to_owned(),
            Self::Dynamic => "no group.instance.id".to_owned(),
            Self::Partitions(..) => self.edits(scenario)[0].to_string(),
            Self::BothAssignors => "both assignors in the rollout".to_owned(),
            Self::Choice(choice) => {
                let pool =
                    scenario.pools.iter().find(|pool| choice.alters(scenario, pool)).unwrap_or(&scenario.pools[0]);
                let (home, name, ..) = choice.entry();
                format!(
                    "{}{name}={}",
                    if home == Home::Autoscaler { "autoscale." } else { "" },
                    choice.word(scenario, pool)
                )
            }
            Self::Number(knob, value) => {
                let pool = knob.today(scenario).map_or(&scenario.pools[0], |(pool, _)| pool);
                let ((home, name), value) = (knob.place(pool), knob.write(pool, value));
                match knob {
                    Knob::Replicas(_) if scenario.pools.len() > 1 => format!("consumers.{}.{name}={value}", pool.name),
                    _ if home == Home::Autoscaler => format!("autoscale.{name}={value}"),
                    _ => format!("{name}={value}"),
                }
            }
        }
    }
}

/// The oldest release among the broker and the clients, if KIP-848 was not ready in it.
pub(crate) fn before_kip_848(scenario: &Scenario) -> Option<Version> {
    let clients = scenario.pools.iter().map(|pool| pool.usage.version);
    clients.chain([scenario.broker.version]).min().filter(|&oldest| oldest < Version::KIP_848)
}

fn adds_partitions(scenario: &Scenario) -> bool {
    scenario.events.iter().any(|event| matches!(event.action, Action::CreateTopic(_) | Action::AddPartitions { .. }))
}

/// Whether some partition is without a committed offset for a time.
pub(crate) fn lacks_commits(scenario: &Scenario) -> bool {
    scenario.start == scenario::Start::Cold || adds_partitions(scenario)
}

pub(crate) fn goes_to_zero(scaler: &Autoscale) -> bool {
    scaler.min == 0 || scaler.idle.is_some()
}

pub(crate) fn drains(scenario: &Scenario) -> bool {
    scenario.events.iter().any(|event| matches!(event.action, Action::Drain(_)))
}

/// A pool that runs in another has only a copy of that one's.
pub(crate) fn own_pods(pool: &Pool) -> Option<&Kubernetes> {
    pool.kubernetes.as_ref().filter(|_| pool.runs_in.is_none())
}

/// The pool and those that run in it.
fn in_processes_of<'a>(scenario: &'a Scenario, host: &Pool) -> impl Iterator<Item = &'a Pool> {
    let id = scenario.pool_ids().find(|&id| scenario.pool(id).name == host.name);
    id.into_iter().flat_map(|id| scenario.pools_in(id)).map(|id| scenario.pool(id))
}

/// The most processes in which each brings some member a partition.
pub(crate) fn most_processes(scenario: &Scenario, host: &Pool) -> u32 {
    let most = |pool: &Pool| scenario.partitions_of(pool).div_ceil(pool.consumers_per_pod());
    in_processes_of(scenario, host).map(most).max().unwrap_or(1)
}

/// The rollouts whose new pods share no assignor with the old ones: each event's place, and the new and old assignors.
fn clashes(scenario: &Scenario) -> Vec<(usize, Vec<Assignor>)> {
    let mut events: Vec<_> = scenario.events.iter().enumerate().collect();
    events.sort_by_key(|(_, event)| event.at);
    let mut running: Vec<_> = scenario.pools.iter().map(|pool| &pool.config).collect();
    let mut clashes = Vec::new();
    for (index, event) in events {
        let Action::Rollout { pool, config: new, .. } = &event.action else { continue };
        let old = std::mem::replace(&mut running[pool.index()], new);
        let is_shared = new.assignors.iter().any(|assignor| old.assignors.contains(assignor));
        if [old.protocol, new.protocol] == [Protocol::Classic; 2] && !is_shared {
            clashes.push((index, [&new.assignors[..], &old.assignors[..]].concat()));
        }
    }
    clashes
}

fn batches_fit(scenario: &Scenario, pool: &Pool, batches: i64) -> bool {
    pool.config.policies.membership.poll_limit == PollLimit::None
        || full_batch(scenario, pool) * batches <= pool.config.max_poll_interval
}
