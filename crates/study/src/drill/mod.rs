//! A group through the standard incidents, each sized from the group's own settings so that it plays out.

mod script;

use std::fmt;

use measure::{Detail, Outcome, Verdict};
use rayon::prelude::*;
use scenario::{Draft, Kubernetes, Pool, Ready, Scenario};
use serde::{Serialize, Serializer};
use trace::{PoolId, Time};

use script::{AT, Script, Timers, drained_topics};

use crate::{Candidate, Comparison, Review, Runs};

/// How often a run's length is doubled while the group is still recovering.
const MOST_DOUBLINGS: u32 = 6;

#[derive(Clone, Debug)]
pub struct Drill {
    /// Each scenario's description says what its incident is.
    pub comparison: Comparison,
    /// What was changed or chosen to set the scene, a sentence each.
    pub notes: Vec<String>,
    pub review: Review,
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
    NodeDrain,
    DownstreamOutage,
    CoordinatorOutage,
    BrokerRestart,
}

impl Incident {
    pub const ALL: [Self; 11] = [
        Self::Quiet,
        Self::Join,
        Self::Leave,
        Self::Crash,
        Self::GcPause,
        Self::Hang,
        Self::Rollout,
        Self::NodeDrain,
        Self::DownstreamOutage,
        Self::CoordinatorOutage,
        Self::BrokerRestart,
    ];

    /// The incident for several versions of one group, in its largest pool. Unlike a drill it takes no runs to stage,
    /// and ends when the group has settled, which may be before it has caught up.
    pub fn briefly<const N: usize>(self, groups: [(&Draft, &Scenario); N]) -> Result<[Scenario; N], String> {
        let (scene, least) = Scene::new(self, groups, largest_pool(groups[0].1))?;
        scene.lasting(least)
    }
}

impl Serialize for Incident {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl fmt::Display for Incident {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = [
            "no incident",
            "join",
            "leave",
            "crash",
            "GC pause",
            "hang",
            "rollout",
            "node drain",
            "downstream outage",
            "coordinator outage",
            "broker restart",
        ];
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
        let (Pool { name, errors, .. }, host) = (scenario.pool(pool), scenario.pool(scenario.host_of(pool)));
        if *name != host.name {
            notes.push(format!("{name} runs in {}, so what hits a process hits both.", host.name));
        }
        if errors.attempts == 1 {
            notes.push(format!("{name} gives a failing record up at once; `errors` sets its retries."));
        }
        if host.autoscale.is_some() {
            notes.push("The autoscaler stays on, so each row includes the scaling that follows the incident.".into());
        }
        let set_aside = [(!scenario.events.is_empty(), "events"), (!drained_topics(scenario).is_empty(), "backlog")];
        let set_aside: Vec<_> = set_aside.into_iter().filter(|(has, _)| *has).map(|(_, what)| what).collect();
        if !set_aside.is_empty() {
            notes.push(format!("Each incident meets a settled group, without the file's {}.", set_aside.join(" or ")));
        }
        Self { comparison, notes, review: Review::of(draft, scenario) }
    }
}

pub(crate) fn largest_pool(scenario: &Scenario) -> PoolId {
    scenario.pool_ids().rev().max_by_key(|&pool| scenario.pool(pool).members()).expect("a scenario has a pool")
}

/// How long the polling thread is away with a full batch, on average.
pub(crate) fn full_batch(scenario: &Scenario, pool: &Pool) -> Time {
    let pace = pool.pace(&pool.config, scenario);
    Time::from_micros_f64(if pool.workers > 0 { pace.per_batch } else { pace.full_batch() })
}

/// The longest that a probe keeps a started pod unready, beyond what its application takes.
pub(crate) fn readiness_wait(pods: &Kubernetes) -> Time {
    match pods.ready {
        Ready::After(wait) => wait,
        Ready::Consuming => pods.probe_delay + pods.probe_period,
        Ready::Started | Ready::Assigned => Time::ZERO,
    }
}

/// The same incident for several versions of one group: sized for the most patient, and run until all have recovered.
pub(crate) fn stage<const N: usize>(
    incident: Incident,
    groups: [(&Draft, &Scenario); N],
    pool: PoolId,
    runs: Runs,
) -> Result<[Scenario; N], String> {
    let (scene, least) = Scene::new(incident, groups, pool)?;
    let mut seconds = least;
    for _ in 0..MOST_DOUBLINGS {
        let Ok(scenarios) = scene.lasting(seconds) else { break };
        match scenarios.par_iter().map(|scenario| seconds_needed(scenario, runs)).collect::<Option<Vec<_>>>() {
            Some(times) => {
                seconds = times.into_iter().fold(least, i64::max);
                break;
            }
            None => seconds *= 2,
        }
    }
    scene.lasting(seconds).or_else(|_| scene.lasting(least))
}

/// One incident and the groups that meet it.
struct Scene<'a, const N: usize> {
    /// One for each group, since they may differ in size.
    scripts: Vec<Script>,
    groups: [(&'a Draft, &'a Scenario); N],
    pool: PoolId,
}

impl<'a, const N: usize> Scene<'a, N> {
    /// Also gives the fewest seconds in which it plays out.
    fn new(incident: Incident, groups: [(&'a Draft, &'a Scenario); N], pool: PoolId) -> Result<(Self, i64), String> {
        let timers = groups
            .iter()
            .map(|(_, scenario)| Timers::of(scenario, scenario.pool(pool)))
            .fold(Timers::default(), Timers::max);
        let scripts = groups.iter().map(|(_, scenario)| Script::new(incident, scenario, pool, &timers));
        let scripts = scripts.collect::<Result<Vec<_>, _>>()?;
        let least = AT + scripts.iter().map(|script| script.lasts).fold(0, i64::max) + timers.settling();
        Ok((Self { scripts, groups, pool }, least))
    }

    fn lasting(&self, seconds: i64) -> Result<[Scenario; N], String> {
        let all = self
            .groups
            .iter()
            .zip(&self.scripts)
            .map(|((draft, scenario), script)| script.apply(draft, scenario, self.pool, seconds));
        let scenarios = all.collect::<Result<Vec<_>, _>>().map_err(|error| crate::reason(&error))?;
        Ok(scenarios.try_into().expect("one for each group"))
    }
}

/// `None` if the run ends too early to tell. A group that will never recover needs no more time than it had.
fn seconds_needed(scenario: &Scenario, runs: Runs) -> Option<i64> {
    let run = crate::run::counted(runs.progress, || crate::run(scenario, runs.first_seed, Detail::Summary));
    let Ok(Outcome { summary, .. }) = run else { return Some(0) };
    let rollout = summary.rollout_ms?;
    let recovering = matches!(summary.verdict, Verdict::CatchingUp | Verdict::Stalled);
    // Other seeds may take longer than this one.
    let with_slack = |caught_up: i64| caught_up.max(AT * 1_000 + rollout) * 3 / 2;
    (!recovering).then(|| summary.caught_up_at_ms.map_or(scenario.duration.ms(), with_slack) / 1_000)
}
