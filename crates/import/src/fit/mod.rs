//! From a group's measurements to the scenario that replays them.
//!
//! A value that a metric gives is taken. `survey` and `suspects` say what may have happened, and the simulator plays each
//! `stage` with the `unknowns` that `search` tries, to find what did and what a record costs.

mod facts;
mod findings;
pub(crate) mod model;
mod search;
mod stage;
mod survey;
mod suspects;
mod traffic;
mod unknowns;
mod words;

use std::ops::Range;

use scenario::{Client, Kind, Scenario};
use trace::{CommitMode, Protocol, Time};

pub(crate) use self::facts::take_facts;
use self::findings::Fit;
use self::model::{Action, Model, Strategy};
use self::survey::{Commits, Survey};
use self::suspects::{Group, LONGEST_START, Suspect};
use self::unknowns::{COST, MIN_READY, SESSION, STARTUP, STRATEGY, Span, Unknowns};
use crate::Options;
use crate::evidence::{Evidence, Key, Severity, Trust};
use crate::measured::Measured;

/// With more, only the stretch around the worst is replayed, so that the scenario can be read.
const MOST_INCIDENTS: usize = 30;
/// What a batch may add to a known commit timer, and the longest that any other group is taken to leave records uncommitted.
const BEYOND_TIMER: Time = Time::from_secs(5);
const LONGEST_COMMIT_WAIT: Time = Time::from_secs(60);
/// The sessions that are tried if no settings are given.
const SESSIONS: [Time; 2] = [Time::from_secs(6), Time::from_secs(120)];
/// Kubernetes' default comes first.
const STRATEGIES: [Strategy; 6] = [
    Strategy::Rolling("25%", "25%"),
    Strategy::Rolling("1", "0"),
    Strategy::Rolling("0", "1"),
    Strategy::Rolling("25%", "0"),
    Strategy::Rolling("0", "25%"),
    Strategy::Recreate,
];

/// Writes a scenario and reads it back. `None` if it would be refused.
pub(crate) type Render<'a> = &'a (dyn Fn(&Evidence, &Model) -> Option<Scenario> + Sync);

/// `base` is the scenario of the other files alone.
pub(crate) fn model(
    measured: &Measured,
    base: &Scenario,
    evidence: &mut Evidence,
    options: &Options,
    render: Render,
) -> Model {
    let (config, all) = (&base.pools[0].config, 0..measured.times.len());
    let has_settings = evidence
        .facts
        .iter()
        .any(|fact| matches!(fact.key, Key::Config(name) if name != "group.protocol") && fact.trust > Trust::Guess);
    let commits_by_timer = config.commit == CommitMode::Auto && config.auto_commit_interval < Time::NEVER;
    let interval = if commits_by_timer { config.auto_commit_interval } else { Time::ZERO };
    let longest = if has_settings && commits_by_timer { interval * 2 + BEYOND_TIMER } else { LONGEST_COMMIT_WAIT };
    let mut commits = Commits { interval, longest };
    let mut survey = Survey::new(measured, all.clone(), commits);
    if !has_settings && survey.median_wait.is_some_and(|wait| wait < interval / 10) {
        let fact = evidence.set(Key::Pool("commit"), "sync", survey.origin(), Trust::Guess);
        fact.remark("committed offsets follow the log too closely for a timer");
        commits.interval = Time::ZERO;
        survey = Survey::new(measured, all, commits);
    }

    let (session, heartbeat) = match config.protocol {
        Protocol::Classic => (config.session_timeout, config.heartbeat_interval),
        Protocol::Consumer => (base.broker.consumer_session_timeout, base.broker.consumer_heartbeat_interval),
    };
    let fits_session = !has_settings && config.protocol == Protocol::Classic;
    let session = if fits_session { SESSIONS } else { [session; 2] };
    let group = Group { members: base.members(), session, heartbeat, poll: config.max_poll_interval };
    let (mut suspects, mut left_out) = suspects::suspects(&survey, group);
    if suspects.len() > MOST_INCIDENTS {
        let narrower = Survey::new(measured, around_the_worst(&survey, &suspects), commits);
        evidence.note(Severity::Warning, None, words::narrowed(suspects.len(), &narrower));
        survey = narrower;
        (suspects, left_out) = suspects::suspects(&survey, group);
    }
    if left_out > 0 {
        evidence.note(Severity::Info, None, words::left_out(left_out));
    }

    let stretches = stage::stretches(&survey, &suspects);
    let marks: Vec<usize> = stretches.iter().flat_map(|it| [it.readings.start, it.readings.end - 1]).collect();
    let known = Model { topics: traffic::traffic(&survey, &marks), ..facts::told(&survey, base) };
    let mut unknowns = unknowns(known, suspects, &survey, base, evidence, options);
    if fits_session {
        // The search starts at the default.
        unknowns.fix(SESSION, Some(config.session_timeout.micros_f64()));
        unknowns.set_span(SESSION, Span::of_times(SESSIONS[0], SESSIONS[1]));
    }
    let shown = stage::shown(&survey, &stretches);
    let findings = Fit { survey: &survey, evidence, render }.run(&mut unknowns, stretches);
    words::model(&survey, unknowns, findings, &shown, evidence, options)
}

fn around_the_worst(survey: &Survey, suspects: &[Suspect]) -> Range<usize> {
    let peak = |&number: &usize| survey.peak(suspects[number].seen.clone());
    let worst = (0..suspects.len()).max_by(|one, other| peak(one).total_cmp(&peak(other))).unwrap_or(0);
    let first = worst.saturating_sub(MOST_INCIDENTS / 2).min(suspects.len() - MOST_INCIDENTS);
    let half_way = |next: usize| (suspects[next - 1].seen.start + suspects[next].seen.start) / 2;
    let start = if first == 0 { 0 } else { half_way(first) };
    let end =
        if first + MOST_INCIDENTS == suspects.len() { survey.times.len() } else { half_way(first + MOST_INCIDENTS) };
    start.min(survey.times.len() - 2)..end.max(start + 2).min(survey.times.len())
}

fn unknowns(
    model: Model,
    suspects: Vec<Suspect>,
    survey: &Survey,
    base: &Scenario,
    evidence: &Evidence,
    options: &Options,
) -> Unknowns {
    let startup = options.startup_time.map(Time::from_micros_f64).or(model.startup.as_ref().map(|told| told.value));
    let mut unknowns = Unknowns {
        values: Unknowns::values_for(&suspects),
        startup: startup.unwrap_or_default(),
        spans: [None; STRATEGY],
        strategies: Vec::new(),
        model,
        suspects,
    };
    let (pool, last) = (&base.pools[0], survey.times.len() - 1);
    let growth = survey
        .lag
        .iter()
        .flatten()
        .next_back()
        .zip(survey.lag.iter().flatten().next())
        .map(|(last, first)| last - first);
    let finished = growth.map_or(0.0, |growth| survey.rate(0, last) - growth as f64 / survey.duration().secs_f64());
    if options.process_time.is_none() && unknowns.model.cost.is_none() && finished > 0.0 {
        let members = survey.members.iter().copied().max().or(unknowns.model.members.as_ref().map(|it| it.value));
        let members = members.unwrap_or(base.members()) * pool.workers.max(1);
        let handlers = if pool.client == Client::Sarama { base.partitions() } else { members.max(1) };
        // No group finishes more than its handlers have time for.
        let fully_busy = 1e6 * f64::from(handlers) / finished;
        let span = Span { low: 1.2 * fully_busy / 100.0, high: 1.2 * fully_busy };
        unknowns.spans[COST] = Some(span);
        // A group that ends behind may have been that busy throughout, which fits only within a percent or two.
        if survey.excess[last] > 0.0 {
            unknowns.fix(COST, Some(fully_busy));
            unknowns.set_span(COST, span);
        }
    }

    let deploys = unknowns.suspects.iter().filter(|it| it.explanations[0].action == Some(Action::Deploy));
    let Some(longest) = deploys.map(|it| survey.times[it.seen.end - 1] - survey.times[it.seen.start]).max() else {
        return unknowns;
    };
    let longest = longest + survey.step * 2;
    unknowns.spans[STARTUP] = startup.is_none().then(|| Span::of_times(Time::from_secs(1), longest.min(LONGEST_START)));
    if evidence.fact(Key::Kubernetes("kind")).is_none_or(|fact| fact.trust != Trust::Deployed) {
        let is_stateful =
            pool.kubernetes.as_ref().map_or(pool.config.instance_id.is_some(), |pods| pods.kind == Kind::StatefulSet);
        unknowns.strategies = if is_stateful { vec![Strategy::StatefulSet] } else { STRATEGIES.into() };
        unknowns.spans[MIN_READY] = Some(Span::of_times(Time::from_secs(1), longest / 2));
    }
    unknowns
}
