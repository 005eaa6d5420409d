//! A group through the standard incidents, each sized from the group's own settings so that it plays out.

mod gate;
mod script;

use std::fmt;

use measure::{Detail, Summary, Verdict};
use rayon::prelude::*;
use scenario::{Draft, DrillLimits, INCIDENTS, Kubernetes, Pool, Ready, Scenario, Topic};
use serde::{Serialize, Serializer};
use trace::{PoolId, Time};

use gate::Judge;
pub use gate::{Failure, Gate, Remedy};
use script::{AT, Script, Timers, drained_topics};

use crate::assumptions::{Case, Study};
use crate::budget::Budget;
use crate::{Assumptions, Candidate, Comparison, Review, Runs, Variant};

/// How often a run's length is doubled while the group is still recovering.
const MOST_DOUBLINGS: u32 = 6;
/// The work that the assumed values share, which is a second or two.
const ASSUMED_STEPS: u64 = 8_000_000;

#[derive(Clone, Debug)]
pub struct Drill {
    /// Each scenario's description says what its incident is.
    pub comparison: Comparison,
    /// What was changed or chosen to set the scene, a sentence each.
    pub notes: Vec<String>,
    /// What in the imported files is overridden, or draws a warning.
    pub file_notes: Vec<String>,
    pub review: Review,
    /// `None` if the scenario has no `[drill]`.
    pub gate: Option<Gate>,
    pub assumed: Assumptions,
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

    /// Its name under `[drill]`, which is that of its file.
    pub fn key(self) -> &'static str {
        INCIDENTS[self as usize]
    }

    /// The incidents of a drill's comparison that were not left out.
    fn played_in(comparison: &Comparison) -> impl Iterator<Item = (Self, &Variant)> {
        let variant = |label: String| comparison.variants.iter().find(|variant| variant.label == label);
        Self::ALL.into_iter().filter_map(move |incident| Some((incident, variant(incident.to_string())?)))
    }

    /// The pool that it hits unless one is chosen: the largest, or for an outage downstream the one whose retries wait
    /// longest in any of these versions of a group, and of those the one with the most traffic.
    pub(crate) fn pool(self, groups: &[&Scenario]) -> PoolId {
        let exposure = |&id: &PoolId| {
            let (first, backoff) = (groups[0], groups.iter().map(|group| group.pool(id).total_backoff()).max());
            (
                backoff,
                first.topics_of(first.pool(id)).map(Topic::peak_rate).sum::<f64>() as u64,
                first.pool(id).members(),
            )
        };
        let exposed = groups[0].pool_ids().rev().max_by_key(exposure);
        exposed.filter(|_| self == Self::DownstreamOutage).unwrap_or_else(|| largest_pool(groups[0]))
    }

    /// The incident for several versions of one group, in its usual pool. Unlike a drill it takes no runs to stage,
    /// and ends when the group has settled, which may be before it has caught up.
    pub fn briefly<const N: usize>(self, groups: [(&Draft, &Scenario); N]) -> Result<[Scenario; N], String> {
        let (scene, least) = Scene::new(self, groups, None)?;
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
    /// `scenario` is the checked `draft`. The incidents hit `pool`, or else each the one that it tests best.
    pub fn run(draft: &Draft, scenario: &Scenario, pool: Option<PoolId>, runs: Runs) -> Self {
        let candidate = |incident: Incident| {
            // The incident's own file then repeats a miss under `run`.
            let (expect, drill) = (scenario.drill.of(incident.key()), DrillLimits::default());
            let limited = |[one]: [Scenario; 1]| Scenario { goal: expect.clone(), expect, drill, ..one };
            Candidate {
                label: incident.to_string(),
                scenario: stage(incident, [(draft, scenario)], pool, runs).map(limited),
            }
        };
        let comparison = Comparison::run(Incident::ALL.into_par_iter().map(candidate).collect(), runs);
        let judge = Judge { draft, scenario, pool, comparison: &comparison };
        let gate = (!scenario.drill.is_empty()).then(|| judge.gate());
        let assumed = assumptions(&comparison, (draft, scenario), pool, runs.first_seed);

        let mut notes = Vec::new();
        let [pool, failing] =
            [Incident::Crash, Incident::DownstreamOutage].map(|it| pool.unwrap_or_else(|| it.pool(&[scenario])));
        let (name, host, failing) =
            (&scenario.pool(pool).name, scenario.pool(scenario.host_of(pool)), scenario.pool(failing));
        if scenario.pools.len() > 1 {
            let but = if failing.name == *name { String::new() } else { format!(", and the outage {}", failing.name) };
            notes.push(format!("The incidents hit the pool {name}{but}; --pool chooses another."));
        }
        if *name != host.name {
            notes.push(format!("{name} runs in {}, so what hits a process hits both.", host.name));
        }
        if failing.errors.attempts == 1 {
            notes.push(format!("{} gives a failing record up at once; `errors` sets its retries.", failing.name));
        }
        if host.autoscale.is_some() {
            notes.push("The autoscaler stays on, so each row includes the scaling that follows the incident.".into());
        }
        let set_aside = [(!scenario.events.is_empty(), "events"), (!drained_topics(scenario).is_empty(), "backlog")];
        let set_aside: Vec<_> = set_aside.into_iter().filter(|(has, _)| *has).map(|(_, what)| what).collect();
        if !set_aside.is_empty() {
            notes.push(format!("Each incident meets a settled group, without the file's {}.", set_aside.join(" or ")));
        }
        if gate.is_none() && !scenario.expect.is_empty() {
            notes.push("[expect] is for `run`; limits for these incidents go under [drill].".into());
        }
        Self {
            comparison,
            notes,
            file_notes: draft.file_notes().to_vec(),
            review: Review::of(draft, scenario),
            gate,
            assumed,
        }
    }
}

fn assumptions(
    comparison: &Comparison,
    (draft, scenario): (&Draft, &Scenario),
    pool: Option<PoolId>,
    seed: u64,
) -> Assumptions {
    let mut cases: Vec<_> = Incident::played_in(comparison)
        .map(|(incident, it)| Case { incident: Some(incident), scenario: &it.scenario, summary: &it.outcome.summary })
        .collect();
    // Where the budget is short, these show most of what the load and the pods' times can move.
    cases.sort_by_key(|case| !matches!(case.incident, Some(Incident::Quiet | Incident::Crash | Incident::Rollout)));
    let replay = |case: &Case, draft: &Draft, changed: &Scenario, budget: &mut Budget| {
        let staged = replay(case.incident?, (draft, changed), pool, seed, budget)?;
        let summary = budget.afford(&staged, seed, Detail::Summary)?.outcome.summary;
        Some((staged, summary))
    };
    Study { draft, scenario, seed, cases, replay: &replay }.finish(ASSUMED_STEPS)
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
    pool: Option<PoolId>,
    runs: Runs,
) -> Result<[Scenario; N], String> {
    let play = |scenario: &Scenario| {
        let run = crate::run::counted(runs.progress, || crate::run(scenario, runs.first_seed, Detail::Summary));
        run.map_or(Some(0), |outcome| seconds_needed(scenario, &outcome.summary))
    };
    stage_by(incident, groups, pool, |scenarios| scenarios.par_iter().map(play).collect())
}

/// The incident as a drill of this group would stage it. `None` if it cannot be staged within the budget.
fn replay(
    incident: Incident,
    group: (&Draft, &Scenario),
    pool: Option<PoolId>,
    seed: u64,
    budget: &mut Budget,
) -> Option<Scenario> {
    let mut is_afforded = true;
    let staged = stage_by(incident, [group], pool, |[scenario]| {
        let run = budget.afford(scenario, seed, Detail::Summary);
        is_afforded = run.is_some();
        run.map_or(Some(0), |run| seconds_needed(scenario, &run.outcome.summary)).map(|seconds| vec![seconds])
    });
    staged.ok().filter(|_| is_afforded).map(|[one]| one)
}

/// `needed` plays the scenarios, and gives the [seconds that each needs](seconds_needed).
fn stage_by<const N: usize>(
    incident: Incident,
    groups: [(&Draft, &Scenario); N],
    pool: Option<PoolId>,
    mut needed: impl FnMut(&[Scenario; N]) -> Option<Vec<i64>>,
) -> Result<[Scenario; N], String> {
    let (scene, least) = Scene::new(incident, groups, pool)?;
    let mut seconds = least;
    for _ in 0..MOST_DOUBLINGS {
        let Ok(scenarios) = scene.lasting(seconds) else { break };
        match needed(&scenarios) {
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
    fn new(
        incident: Incident,
        groups: [(&'a Draft, &'a Scenario); N],
        pool: Option<PoolId>,
    ) -> Result<(Self, i64), String> {
        let pool = pool.unwrap_or_else(|| incident.pool(&groups.map(|(_, scenario)| scenario)));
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
fn seconds_needed(scenario: &Scenario, summary: &Summary) -> Option<i64> {
    let rollout = summary.rollout_ms?;
    let recovering = matches!(summary.verdict, Verdict::CatchingUp | Verdict::Stalled);
    // Other seeds may take longer than this one.
    let with_slack = |caught_up: i64| caught_up.max(AT * 1_000 + rollout) * 3 / 2;
    (!recovering).then(|| summary.caught_up_at_ms.map_or(scenario.duration.ms(), with_slack) / 1_000)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_incidents_key_is_its_name_with_dashes() {
        assert_eq!(Incident::ALL.map(|incident| incident.to_string().to_lowercase().replace(' ', "-")), INCIDENTS);
    }
}
