//! Each incident as a scenario would write it.

use scenario::{Draft, Pool, Scenario, Topic};
use serde_json::json;
use trace::{Assignor, PoolId, Time};

use super::{Incident, full_batch};

/// When each incident begins. Like all plain numbers of time here, it is in seconds.
pub(super) const AT: i64 = 10;
/// From stopping a process to starting it again, outside Kubernetes.
const RESTART: i64 = 5;
/// Such a restart takes a larger pool several members at a time.
const MOST_WAVES: u32 = 20;

/// The waits that decide how long an incident takes, in seconds.
#[derive(Clone, Copy, Default)]
pub(super) struct Timers {
    session: i64,
    heartbeat: i64,
    poll: i64,
    batch: i64,
    /// A member's own time to close and to start.
    restart: i64,
}

impl Timers {
    pub fn of(scenario: &Scenario, pool: &Pool) -> Self {
        let seconds = |time: Time| (time.0 + 999_999) / 1_000_000;
        let steps = [pool.shutdown_time, pool.on_revoke, pool.startup_time, pool.on_assign];
        Self {
            session: seconds(pool.config.session(&scenario.broker)),
            heartbeat: seconds(pool.config.heartbeat(&scenario.broker)),
            poll: seconds(pool.config.max_poll_interval),
            // Some clients take batches of any size, which only a backlog fills.
            batch: seconds(full_batch(scenario, pool).min(pool.config.max_poll_interval * 2)),
            restart: seconds(Time::from_micros_f64(steps.iter().map(|step| step.quantile(0.99)).sum())),
        }
    }

    pub fn max(self, other: Self) -> Self {
        Self {
            session: self.session.max(other.session),
            heartbeat: self.heartbeat.max(other.heartbeat),
            poll: self.poll.max(other.poll),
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
    /// Its target is the pool's first member.
    hits_one: bool,
    /// From its beginning until the last thing that it does or that a timer does about it.
    pub lasts: i64,
}

impl Script {
    pub fn new(incident: Incident, scenario: &Scenario, pool: &Pool, timers: &Timers) -> Result<Self, String> {
        let (name, count, session) = (&pool.name, pool.count.max(1), timers.session);
        let member = format!("{name}-0");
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
                if let Some(id) = pool.config.instance_id.as_ref().filter(|id| !id.contains("{member}")) {
                    let id = json!(format!("{id}-{{member}}"));
                    script.events += &format!("[consumers.{}.config]\n\"group.instance.id\" = {id}\n", json!(name));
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
            Incident::Hang => {
                if !scenario.topics_of(pool).any(|topic| topic.backlog > 0 || has_traffic(topic)) {
                    return Err("a handler hangs on a record, and no topic has a rate".into());
                }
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
        ["expect", "goal"].into_iter().try_for_each(|key| draft.unset(key))?;
        drained_topics(scenario).into_iter().try_for_each(|topic| draft.unset(&format!("topics.{topic}.backlog")))?;
        if self.hits_one
            && let Some(pin) = pin_to_work(scenario, scenario.pool(pool))
        {
            draft.merge(&pin)?;
        }
        if scenario.pool(pool).count == 0 {
            draft.set(&format!("consumers.{}.count", scenario.pool(pool).name), "1")?;
        }
        draft.check()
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
