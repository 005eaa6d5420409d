//! Each incident as a scenario would write it.

use scenario::{Draft, Pool, Retry, Scenario, Topic};
use serde_json::json;
use trace::{Assignor, PoolId, Time};

use super::{Incident, full_batch, readiness_wait};
use crate::change::own_pods;
use crate::failures::longest_absence;

/// When each incident begins. Like all plain numbers of time here, it is in seconds.
pub(super) const AT: i64 = 10;
/// From stopping a process to starting it again, outside Kubernetes.
const RESTART: i64 = 5;
/// Such a restart takes a larger pool several members at a time.
const MOST_WAVES: u32 = 20;
/// The pool is spread over this many nodes.
const NODES: u32 = 3;
/// The shortest outage downstream.
const OUTAGE: i64 = 30;
/// From one broker's return to the next one's stop.
const BROKER_GAP: i64 = 10;

/// The waits that decide how long an incident takes, in seconds.
#[derive(Clone, Copy, Default)]
pub(super) struct Timers {
    session: i64,
    heartbeat: i64,
    poll: i64,
    batch: i64,
    /// A member's own time to close and to start.
    restart: i64,
    /// What an outage has to outlast to use up a record's attempts, or the poll interval if retries can do that.
    retries: i64,
}

fn seconds(time: Time) -> i64 {
    (time.0 + 999_999) / 1_000_000
}

impl Timers {
    pub fn of(scenario: &Scenario, pool: &Pool) -> Self {
        let poll = pool.config.max_poll_interval;
        // Partitions that are sought back take turns.
        let held = scenario.partitions_of(pool).div_ceil(pool.members().max(1)).max(1);
        let give_up = pool.total_backoff().min(poll) * if pool.errors.retry == Retry::Seek { held.into() } else { 1 };
        let steps = [pool.shutdown_time, pool.on_revoke, pool.startup_time, pool.on_assign];
        Self {
            session: seconds(pool.config.session(&scenario.broker)),
            heartbeat: seconds(pool.config.heartbeat(&scenario.broker)),
            poll: seconds(poll),
            retries: seconds(if longest_absence(scenario, pool) >= poll { poll } else { give_up.min(poll) }),
            // Some clients take batches of any size, which only a backlog fills.
            batch: seconds(full_batch(scenario, pool).min(poll * 2)),
            restart: seconds(Time::from_micros_f64(steps.iter().map(|step| step.quantile(0.99)).sum())),
        }
    }

    pub fn max(self, other: Self) -> Self {
        Self {
            session: self.session.max(other.session),
            heartbeat: self.heartbeat.max(other.heartbeat),
            poll: self.poll.max(other.poll),
            retries: self.retries.max(other.retries),
            batch: self.batch.max(other.batch),
            restart: self.restart.max(other.restart),
        }
    }

    /// Long enough for a last rebalance of two rounds, and for a livelock to show itself.
    pub fn settling(&self) -> i64 {
        30 + self.restart + 4 * self.heartbeat + 5 * self.batch
    }
}

pub(super) struct Script {
    description: String,
    /// TOML: the events, and any table that they need.
    events: String,
    /// It hits the pool's first member, and not all.
    hits_one: bool,
    /// From its beginning until the last thing that it does or that a timer does about it.
    pub lasts: i64,
}

impl Script {
    pub fn new(incident: Incident, scenario: &Scenario, id: PoolId, timers: &Timers) -> Result<Self, String> {
        // Processes are scaled, replaced and drained through the pool that has them.
        let (pool, host) = (scenario.pool(id), scenario.pool(scenario.host_of(id)));
        let (name, count, session) = (&host.name, host.count.max(1), timers.session);
        let member = format!("{}-0", pool.name);
        let has_records = scenario.topics_of(pool).any(|topic| topic.backlog > 0 || has_traffic(topic));
        let one = |description, action, target: &str, rest: String, lasts| Self {
            description,
            events: event(AT, action, Some(json!(target)), &rest),
            hits_one: target == member,
            lasts,
        };
        let lasting = |seconds: i64| format!("for = \"{seconds}s\"");
        // With nobody to take over, the only member has to come back.
        let away = session + 15;
        Ok(match incident {
            Incident::Quiet => Self {
                description: "The group is left alone.".into(),
                events: String::new(),
                hits_one: false,
                lasts: 0,
            },
            Incident::Join => {
                let description = format!("{name} grows from {count} to {}.", count + 1);
                let mut script = one(description, "scale", name, format!("count = {}", count + 1), 0);
                // One host's settings name that host. A newcomer with the same id would fence it, and join nothing.
                for Pool { name, config, .. } in scenario.pools_in(scenario.host_of(id)).map(|id| scenario.pool(id)) {
                    if let Some(id) = config.instance_id.as_ref().filter(|id| !id.contains("{member}")) {
                        let id = json!(format!("{id}-{{member}}"));
                        script.events += &format!("[consumers.{}.config]\n\"group.instance.id\" = {id}\n", json!(name));
                    }
                }
                script
            }
            Incident::Leave if count == 1 => {
                one(format!("{member} closes, and starts again after {away} s."), "stop", &member, lasting(away), away)
            }
            Incident::Leave => {
                let description = format!("{name} shrinks from {count} to {}.", count - 1);
                one(description, "scale", name, format!("count = {}", count - 1), session)
            }
            Incident::Crash if pool.kubernetes.is_some() => {
                one(format!("{member} dies, and Kubernetes restarts it."), "crash", &member, String::new(), 2 * session)
            }
            Incident::Crash if count == 1 => {
                one(format!("{member} dies, and starts again after {away} s."), "crash", &member, lasting(away), away)
            }
            Incident::Crash => one(format!("{member} dies for good."), "crash", &member, String::new(), session),
            Incident::GcPause => {
                let description = format!("{member} freezes for {away} s, which outlasts its {session} s session.");
                one(description, "gc_pause", &member, lasting(away), away)
            }
            Incident::Hang if !has_records => return Err("a handler hangs on a record, and no topic has a rate".into()),
            Incident::Hang => {
                // A static member is evicted a session after its poll interval.
                let length = timers.poll + away;
                let description = format!("The handler of {member} blocks for {length} s, while its process lives on.");
                one(description, "block", &member, lasting(length), length)
            }
            Incident::Rollout if pool.kubernetes.is_some() => {
                let description = format!("Kubernetes replaces every pod of {name}.");
                one(description, "rollout", name, String::new(), 2 * session + timers.restart)
            }
            Incident::Rollout => rolling_restart(name, count, timers),
            Incident::NodeDrain => node_drain(host, timers),
            Incident::DownstreamOutage if !has_records => return Err("records fail, and no topic has a rate".into()),
            Incident::DownstreamOutage => {
                // A static member is evicted a session after its poll interval.
                let length = if timers.retries >= timers.poll { timers.poll + away } else { timers.retries + OUTAGE };
                let description = format!("Every attempt at a record fails in {} for {length} s.", pool.name);
                // The last back-off may begin just before the outage ends.
                one(description, "fail", &pool.name, lasting(length), length + timers.retries)
            }
            Incident::BrokerRestart => Self {
                description: format!("Each broker in turn shuts down cleanly, and is away for {away} s."),
                events: event(AT, "broker_restart", None, &format!("{}\ngap = \"{BROKER_GAP}s\"", lasting(away))),
                hits_one: false,
                lasts: (away + BROKER_GAP) * i64::from(scenario.broker.count),
            },
            Incident::CoordinatorOutage => {
                let length = (session / 3).max(1);
                Self {
                    description: format!(
                        "The coordinator moves, and takes {length} s (a third of the session) to load."
                    ),
                    events: event(AT, "coordinator_outage", None, &lasting(length)),
                    hits_one: false,
                    lasts: length,
                }
            }
        })
    }

    pub fn apply(
        &self,
        draft: &Draft,
        scenario: &Scenario,
        pool: PoolId,
        seconds: i64,
    ) -> Result<Scenario, scenario::Error> {
        let mut draft = draft.clone();
        let top = format!("description = {}\nduration = \"{seconds}s\"\nstart = \"stable\"\n", json!(self.description));
        draft.replace_events(&(top + &self.events))?;
        ["expect", "goal", "observed"].into_iter().try_for_each(|key| draft.unset(key))?;
        drained_topics(scenario).into_iter().try_for_each(|topic| draft.unset(&format!("topics.{topic}.backlog")))?;
        if self.hits_one
            && let Some(pin) = pin_to_work(scenario, scenario.pool(pool))
        {
            draft.merge(&pin)?;
        }
        // It may have been one of the file's events that put a pool on Kubernetes.
        for pool in scenario.pools.iter().filter(|pool| own_pods(pool).is_some()) {
            draft.merge(&format!("[consumers.{}.kubernetes]", json!(pool.name)))?;
        }
        for topic in scenario.topics.iter().filter(|topic| !topic.exists) {
            draft.unset(&format!("topics.{}.exists", topic.name))?;
        }
        if let Pool { name, count: 0, .. } = scenario.pool(scenario.host_of(pool)) {
            draft.set(&format!("consumers.{name}.count"), "1")?;
        }
        draft.check()
    }
}

/// One node's share of the processes has to go. Outside Kubernetes they all stop, and start again under their names.
fn node_drain(host: &Pool, timers: &Timers) -> Script {
    let (name, all) = (&host.name, host.count.max(1));
    let count = all.div_ceil(NODES);
    let target = Some(json!((0..count).map(|number| format!("{name}-{number}")).collect::<Vec<_>>()));
    let back = RESTART + timers.restart + timers.batch + 3 * timers.heartbeat;
    let Some(pods) = &host.kubernetes else {
        return Script {
            description: format!("A host with {count} of the {all} members of {name} stops them for {RESTART} s."),
            events: event(AT, "stop", target, &format!("for = \"{RESTART}s\"")),
            hits_one: true,
            lasts: back,
        };
    };
    let (turns, budget) = if pods.disruption_budget.is_some() { (count, "within its") } else { (1, "with no") };
    let replaced = pods.pre_stop + Time::from_micros_f64(pods.schedule_time.quantile(0.99)) + readiness_wait(pods);
    Script {
        description: format!("A drain evicts {count} of the {all} pods of {name}, {budget} disruption budget."),
        events: event(AT, "drain", target, ""),
        hits_one: true,
        lasts: i64::from(turns) * (back + seconds(replaced)) + timers.session,
    }
}

/// What a deploy script does: each member keeps its name, and the next stops once the group has taken it back.
fn rolling_restart(pool: &str, count: u32, timers: &Timers) -> Script {
    let together = count.div_ceil(MOST_WAVES);
    let gap = RESTART + timers.restart + 3 * timers.heartbeat + 1;
    let members: Vec<_> = (0..count).map(|number| format!("{pool}-{number}")).collect();
    let wave = |(nth, wave)| event(AT + gap * nth, "stop", Some(json!(wave)), &format!("for = \"{RESTART}s\""));
    let pace = if together == 1 { "one".to_owned() } else { together.to_string() };
    Script {
        description: format!(
            "The members of {pool} restart, {pace} every {gap} s; each starts {RESTART} s after it is stopped."
        ),
        events: (0..).zip(members.chunks(together as usize)).map(wave).collect(),
        hits_one: false,
        lasts: gap * i64::from(count.div_ceil(together)),
    }
}

/// JSON's strings and lists are also TOML's.
fn event(at: i64, action: &str, target: Option<serde_json::Value>, rest: &str) -> String {
    let target = target.map(|target| format!("target = {target}")).unwrap_or_default();
    format!("[[events]]\nat = \"{at}s\"\naction = \"{action}\"\n{target}\n{rest}\n")
}

/// The backlog of a topic with no traffic is all its work, so that one stays.
pub(super) fn drained_topics(scenario: &Scenario) -> Vec<&str> {
    let topics = scenario.topics.iter().filter(|topic| topic.backlog > 0 && has_traffic(topic));
    topics.map(|topic| topic.name.as_str()).collect()
}

fn has_traffic(topic: &Topic) -> bool {
    topic.rates.iter().any(|&(_, rate)| rate > 0.0)
}

/// Where some members are idle, a `[members]` table that gives work to the one that is hit.
fn pin_to_work(scenario: &Scenario, pool: &Pool) -> Option<String> {
    let mut topics: Vec<_> = scenario.topics_of(pool).collect();
    let widths = topics.iter().map(|topic| topic.partitions);
    // Range deals out each topic by itself, to the same first members.
    let by_topic = matches!(pool.config.assignors.first(), Some(Assignor::Range | Assignor::ServerRange));
    let busy = if by_topic { widths.max()? } else { widths.sum() };
    let rivals = scenario.pools.iter().filter(|other| other.topics.iter().any(|topic| pool.topics.contains(topic)));
    if rivals.map(Pool::members).sum::<u32>() <= busy || !scenario.pins.is_empty() {
        return None;
    }
    topics.sort_by_key(|topic| !has_traffic(topic));
    topics.truncate(if by_topic { usize::MAX } else { 1 });
    let holds: String = topics.iter().map(|topic| format!("{} = [0]\n", json!(topic.name))).collect();
    let member = format!("{}-0{}", pool.name, if pool.consumers_per_pod() > 1 { "-0" } else { "" });
    Some(format!("[members.{}.holds]\n{holds}", json!(member)))
}
