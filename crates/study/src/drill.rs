//! A group through the standard incidents, each sized from the group's own settings so that it plays out.

use std::fmt;

use measure::{Detail, Outcome, Verdict};
use rayon::prelude::*;
use scenario::{Draft, Pool, Scenario};
use serde_json::json;
use trace::{PoolId, Protocol, Time};

use crate::{Candidate, Comparison, Runs};

/// When each incident begins. Like all plain numbers of time here, it is in seconds.
const AT: i64 = 10;
/// From stopping a process to starting it again, outside Kubernetes.
const RESTART: i64 = 5;
/// Such a restart takes a larger pool several members at a time.
const MOST_WAVES: u32 = 20;
/// How often a run's length is doubled while the group is still recovering.
const MOST_DOUBLINGS: u32 = 6;

#[derive(Clone, Debug)]
pub struct Drill {
    /// Each scenario's description says what its incident is.
    pub comparison: Comparison,
    /// What was changed or chosen to set the scene, a sentence each.
    pub notes: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Incident {
    /// The group left alone, to read the others against.
    Quiet,
    Join,
    Leave,
    Crash,
    GcPause,
    Hang,
    Rollout,
    CoordinatorOutage,
}

impl Incident {
    pub const ALL: [Self; 8] = [
        Self::Quiet,
        Self::Join,
        Self::Leave,
        Self::Crash,
        Self::GcPause,
        Self::Hang,
        Self::Rollout,
        Self::CoordinatorOutage,
    ];
}

impl fmt::Display for Incident {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = ["no incident", "join", "leave", "crash", "GC pause", "hang", "rollout", "coordinator outage"];
        f.pad(names[*self as usize])
    }
}

impl Drill {
    /// `scenario` is the checked `draft`. The incidents hit `pool`, or else the largest.
    pub fn run(draft: &Draft, scenario: &Scenario, pool: Option<PoolId>, runs: Runs) -> Self {
        let pool = pool.unwrap_or_else(|| largest_pool(scenario));
        let candidate = |incident: Incident| Candidate {
            label: incident.to_string(),
            scenario: stage(incident, [(draft, scenario)], pool, runs).map(|[one]| one),
        };
        let comparison = Comparison::run(Incident::ALL.into_par_iter().map(candidate).collect(), runs);

        let mut notes = Vec::new();
        if scenario.pools.len() > 1 {
            notes.push(format!("The incidents hit the pool {}; --pool chooses another.", scenario.pool(pool).name));
        }
        let set_aside = [(!scenario.events.is_empty(), "events"), (!drained_topics(scenario).is_empty(), "backlog")];
        let set_aside: Vec<_> = set_aside.into_iter().filter(|(has, _)| *has).map(|(_, what)| what).collect();
        if !set_aside.is_empty() {
            notes.push(format!("Each incident meets a settled group, without the file's {}.", set_aside.join(" or ")));
        }
        Self { comparison, notes }
    }
}

pub(crate) fn largest_pool(scenario: &Scenario) -> PoolId {
    let pools = (0..scenario.pools.len() as u32).map(PoolId);
    pools.rev().max_by_key(|&pool| scenario.pool(pool).members()).expect("a scenario has a pool")
}

/// How long the polling thread is away with a full batch, on average.
pub(crate) fn full_batch(scenario: &Scenario, pool: &Pool) -> Time {
    let pace = pool.pace(&pool.config, &scenario.latency);
    let records = if pool.workers > 0 { 0.0 } else { pace.max_batch.into() };
    Time::from_micros_f64(pace.per_batch + pace.per_record * records)
}

/// The same incident for several versions of one group: sized for the most patient, and run until all have recovered.
pub(crate) fn stage<const N: usize>(
    incident: Incident,
    groups: [(&Draft, &Scenario); N],
    pool: PoolId,
    runs: Runs,
) -> Result<[Scenario; N], String> {
    let timers = groups
        .iter()
        .map(|(_, scenario)| Timers::of(scenario, scenario.pool(pool)))
        .fold(Timers::default(), Timers::max);
    let script = Script::new(incident, groups[0].1, groups[0].1.pool(pool), &timers)?;
    let staged = |seconds: i64| {
        let all = groups.iter().map(|(draft, scenario)| script.apply(draft, scenario, pool, seconds));
        all.collect::<Result<Vec<_>, _>>().map_err(|error| crate::reason(&error))
    };
    let least = AT + script.lasts + timers.settling();
    let mut seconds = least;
    for _ in 0..MOST_DOUBLINGS {
        let Ok(scenarios) = staged(seconds) else { break };
        match scenarios.par_iter().map(|scenario| recovered_at(scenario, runs)).collect::<Option<Vec<_>>>() {
            Some(times) => {
                // Other seeds may take longer than the one that was tried.
                seconds = times.into_iter().map(|time| time * 3 / 2).fold(least, i64::max);
                break;
            }
            None => seconds *= 2,
        }
    }
    let scenarios = staged(seconds).or_else(|_| staged(least))?;
    Ok(scenarios.try_into().expect("one for each group"))
}

/// `None` if the run ends too early to tell. A group that will never recover needs no more time.
fn recovered_at(scenario: &Scenario, runs: Runs) -> Option<i64> {
    let run = crate::run::counted(runs.progress, || crate::run(scenario, runs.first_seed, Detail::Summary));
    let Ok(Outcome { summary, .. }) = run else { return Some(0) };
    let rollout = summary.rollout_ms?;
    let recovering = matches!(summary.verdict, Verdict::CatchingUp | Verdict::Stalled);
    (!recovering).then(|| (summary.caught_up_at_ms.unwrap_or(0) / 1_000).max(AT + rollout / 1_000))
}

/// The backlog of a topic with no traffic is all its work, so that one stays.
fn drained_topics(scenario: &Scenario) -> Vec<&str> {
    let topics =
        scenario.topics.iter().filter(|topic| topic.backlog > 0 && topic.rates.iter().any(|&(_, rate)| rate > 0.0));
    topics.map(|topic| topic.name.as_str()).collect()
}

/// The waits that decide how long an incident takes, in seconds.
#[derive(Clone, Copy, Default)]
struct Timers {
    session: i64,
    heartbeat: i64,
    poll: i64,
    batch: i64,
    /// A member's own time to close and to start.
    restart: i64,
}

impl Timers {
    fn of(scenario: &Scenario, pool: &Pool) -> Self {
        let seconds = |time: Time| (time.0 + 999_999) / 1_000_000;
        let (session, heartbeat) = match pool.config.protocol {
            Protocol::Classic => (pool.config.session_timeout, pool.config.heartbeat_interval),
            Protocol::Consumer => {
                (scenario.broker.consumer_session_timeout, scenario.broker.consumer_heartbeat_interval)
            }
        };
        let steps = [pool.shutdown_time, pool.on_revoke, pool.startup_time, pool.on_assign];
        Self {
            session: seconds(session),
            heartbeat: seconds(heartbeat),
            poll: seconds(pool.config.max_poll_interval),
            // Some clients take batches of any size, which only a backlog fills.
            batch: seconds(full_batch(scenario, pool).min(pool.config.max_poll_interval * 2)),
            restart: seconds(Time::from_micros_f64(steps.iter().map(|step| step.quantile(0.99)).sum())),
        }
    }

    fn max(self, other: Self) -> Self {
        Self {
            session: self.session.max(other.session),
            heartbeat: self.heartbeat.max(other.heartbeat),
            poll: self.poll.max(other.poll),
            batch: self.batch.max(other.batch),
            restart: self.restart.max(other.restart),
        }
    }

    /// Long enough for a last rebalance of two rounds, and for a livelock to show itself.
    fn settling(&self) -> i64 {
        30 + self.restart + 4 * self.heartbeat + 5 * self.batch
    }
}

/// An incident as a scenario would write it.
struct Script {
    description: String,
    events: String,
    /// From its beginning until the last thing that it does or that a timer does about it.
    lasts: i64,
}

impl Script {
    fn new(incident: Incident, scenario: &Scenario, pool: &Pool, timers: &Timers) -> Result<Self, String> {
        let (name, count, session) = (&pool.name, pool.count.max(1), timers.session);
        let member = format!("{name}-0");
        let one = |description, action, target: &str, rest: String, lasts| Self {
            description,
            events: event(AT, action, Some(json!(target)), &rest),
            lasts,
        };
        let lasting = |seconds: i64| format!("for = \"{seconds}s\"");
        // With nobody to take over, the only member has to come back.
        let away = session + 15;
        Ok(match incident {
            Incident::Quiet => Self { description: "The group is left alone.".into(), events: String::new(), lasts: 0 },
            Incident::Join => {
                let description = format!("{name} grows from {count} to {}.", count + 1);
                one(description, "scale", name, format!("count = {}", count + 1), 0)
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
                let mut topics = pool.topics.iter().map(|&topic| scenario.topic(topic));
                if !topics.any(|topic| topic.backlog > 0 || topic.rates.iter().any(|&(_, rate)| rate > 0.0)) {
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
                    lasts: length,
                }
            }
        })
    }

    fn apply(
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
        lasts: gap * i64::from(count.div_ceil(together)),
    }
}

/// JSON's strings and lists are also TOML's.
fn event(at: i64, action: &str, target: Option<serde_json::Value>, rest: &str) -> String {
    let target = target.map(|target| format!("target = {target}")).unwrap_or_default();
    format!("[[events]]\nat = \"{at}s\"\naction = \"{action}\"\n{target}\n{rest}\n")
}
