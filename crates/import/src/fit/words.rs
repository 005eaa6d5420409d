//! The fitted model, with how each value was found and how sure it is.

use std::collections::BTreeSet;

use jiff::SignedDuration;
use trace::Time;

use super::facts::{self, from_metric};
use super::findings::{Findings, Verdict};
use super::model::{Action, Cost, Event, Model, Replay, Worked, rounded};
use super::survey::Survey;
use super::unknowns::{COST, SESSION, STARTUP, Span, Unknowns};
use crate::Options;
use crate::evidence::{Evidence, Severity, short_list};

/// A value whose range is wider than this ratio is a guess.
const TOLD: f64 = 2.5;
/// In percent. No real group is just like its model, and the moments of the readings alone move a fit by this much.
const LEAST_DOUBT: f64 = 20.0;
const COST_METRIC: &str = "spring_kafka_listener_seconds would tell it, or set --process-time";

impl Findings {
    /// A value that was fitted to `what`.
    fn fitted<T>(&self, survey: &Survey, index: usize, value: T, what: &str, remedy: &str) -> Worked<T> {
        match self.fitting[index] {
            Some(Span { low, high }) if high <= TOLD * low => {
                let percent = (100.0 * ((high / low).sqrt() - 1.0)).max(LEAST_DOUBT);
                let how = format!("fitted to {what}, give or take {percent:.0}%");
                Worked::from(survey.origin(), value, how)
            }
            Some(Span { low, high }) if self.has_floor(index) => {
                Worked::assumed(value, format!("{what} puts it between {} and {}; {remedy}", length(low), length(high)))
            }
            Some(Span { high, .. }) => Worked::assumed(value, format!("at most {}, by {what}; {remedy}", length(high))),
            None => Worked::assumed(value, format!("{what} does not tell it; {remedy}")),
        }
    }
}

/// `shown` are the readings for `[observed]`.
pub(super) fn model(
    survey: &Survey,
    unknowns: Unknowns,
    findings: Findings,
    shown: &[usize],
    evidence: &mut Evidence,
    options: &Options,
) -> Model {
    let (values, known) = (&unknowns.values, &unknowns.model);
    let (mut events, mut unexplained) = (Vec::new(), Vec::new());
    for (number, verdict) in findings.verdicts.iter().enumerate() {
        let event = unknowns.event(number, values);
        let at = event.as_ref().map_or(survey.times[unknowns.suspects[number].seen.start], |event| event.at);
        let has_lag = survey.peak(unknowns.suspects[number].seen.clone()) > 0.0;
        if !verdict.is_explained && has_lag {
            unexplained.push(clock(survey, at));
        }
        events.extend(event.map(|event| explained(survey, event, verdict)));
    }
    if !unexplained.is_empty() {
        let text = format!("nothing that was tried explains the lag after {}", short_list(unexplained, 3));
        evidence.note(Severity::Warning, None, text + "; what came nearest is played");
    }
    events.sort_by_key(|event| event.value.at);
    evidence.note(Severity::Info, None, summary(survey, &events));

    let basis = match findings.has_floor(COST) {
        true => "how fast the lag changed",
        false if survey.episodes().is_empty() => "a lag that never rose",
        false => "what the group got through",
    };
    let cost = unknowns
        .shared(COST, values)
        .map(|cost| findings.fitted(survey, COST, Cost::Constant(cost), basis, COST_METRIC));
    let rough = survey.measured.application.cost.as_ref().map(facts::cost);
    let mut cost = if cost.as_ref().is_some_and(|cost| cost.origin.is_some()) { cost } else { rough.or(cost) };
    if let Some(cost) = cost.as_mut().filter(|_| known.cost.is_none() && survey.members.is_empty()) {
        cost.how = format!("with this count, {}", cost.how);
    }

    let fitted =
        |index, what, remedy| Some(findings.fitted(survey, index, unknowns.time(index, values)?, what, remedy));
    let remedy = "application_ready_time_seconds would tell it, or set --startup-time";
    let joins = || Worked::assumed(Time::ZERO, format!("the events are the joins themselves; {remedy}"));
    let startup = fitted(STARTUP, "the deploy", remedy).or(known.startup.clone());
    let has_session =
        unknowns.may_be(0..unknowns.suspects.len(), |action| matches!(action, Action::Crash(_) | Action::Pause(_)));
    let pace = unknowns
        .pace(values)
        .map(|pace| Worked::from(survey.origin(), pace, "fitted to the deploy; its manifest would tell it"));
    let mut model = Model {
        startup: startup.or_else(|| (!events.is_empty() && !options.no_replay).then(joins)),
        session: fitted(SESSION, "the stall", "the group's properties would tell it").filter(|_| has_session),
        replay: Some(replay(survey, events, findings.seed, shown)),
        cost,
        pace,
        ..unknowns.model
    };
    if options.no_replay {
        model.replay = None;
        for traffic in model.topics.values_mut() {
            let peak = traffic.rate.value.iter().map(|step| step.1).fold(0.0, f64::max);
            if traffic.rate.value.len() > 1 {
                traffic.rate.how += "; the highest step";
            }
            (traffic.rate.value, traffic.backlog) = (vec![(Time::ZERO, peak)], Worked::default());
        }
    }
    model
}

fn explained(survey: &Survey, event: Event, verdict: &Verdict) -> Worked<Event> {
    let mut how = format!("{}: a {}", clock(survey, event.at), event.action.noun());
    let is_seen = matches!(event.action, Action::Scale(_) | Action::Deploy);
    if !verdict.is_explained && !is_seen {
        how += " comes nearest to the readings";
    } else if !verdict.others.is_empty() {
        how += &format!("; a {} would look the same", Vec::from_iter(verdict.others.iter().copied()).join(" or a "));
    }
    Worked::from(survey.origin(), event, how)
}

fn replay(survey: &Survey, events: Vec<Worked<Event>>, seed: Option<u64>, shown: &[usize]) -> Replay {
    let origin = survey.origin();
    let lag: Vec<_> = shown.iter().filter_map(|&index| Some((survey.times[index], survey.lag[index]?))).collect();
    let all = survey.lag.iter().flatten().count();
    let how = if lag.len() < all {
        format!("{} of {all} readings, with each incident's peak", lag.len())
    } else {
        String::new()
    };
    let mut sizes: Vec<_> =
        survey.times.iter().copied().zip(survey.members.iter().map(|&size| i64::from(size))).collect();
    sizes.dedup_by_key(|size| size.1);
    Replay {
        duration: Worked::from(origin, survey.duration(), format!("the readings, from {}", clock(survey, Time::ZERO))),
        seed: seed.map(|seed| Worked::from(origin, seed, "the phases of the members' timers that come closest")),
        lag: Worked::from(origin, lag, how),
        members: survey.measured.members.as_ref().map(|told| from_metric(told, sizes, "")).unwrap_or_default(),
        events,
        is_what_if: false,
    }
}

fn summary(survey: &Survey, events: &[Worked<Event>]) -> String {
    let mut seen = BTreeSet::new();
    let nouns = events.iter().map(|event| event.value.action.noun()).filter(|&noun| seen.insert(noun));
    let counted = |noun: &str| match events.iter().filter(|event| event.value.action.noun() == noun).count() {
        1 => format!("a {noun}"),
        times => format!("a {noun} {times} times"),
    };
    let what = match Vec::from_iter(nouns.map(counted)) {
        all if all.is_empty() && survey.members.iter().max() == Some(&0) => "a group with no members".to_owned(),
        all if all.is_empty() && !survey.episodes().is_empty() => "a group that was behind, and no fault".to_owned(),
        all if all.is_empty() => "no incident; `drill` plays the usual ones".to_owned(),
        all => all.join(", "),
    };
    let (from, until) = (clock(survey, Time::ZERO), clock(survey, survey.duration()));
    format!("readings {} apart, from {from} to {until}, show {what}", length(survey.step.micros_f64()))
}

pub(super) fn narrowed(incidents: usize, survey: &Survey) -> String {
    let (from, until) = (clock(survey, Time::ZERO), clock(survey, survey.duration()));
    format!(
        "the readings have {incidents} incidents, too many to read, so only those around the worst are replayed, from \
         {from} to {until}; choose others with --since and --until"
    )
}

pub(super) fn left_out(episodes: usize) -> String {
    let which = if episodes == 1 {
        "one small rise of lag is".to_owned()
    } else {
        format!("{episodes} smaller rises of lag are")
    };
    format!("{which} not looked into; choose with --since and --until")
}

fn clock(survey: &Survey, at: Time) -> String {
    let start = survey.measured.start;
    let moment = start.checked_add(SignedDuration::from_micros((survey.from + at).0)).unwrap_or(start);
    moment.strftime("%F %T UTC").to_string()
}

/// Microseconds, to two digits.
pub(super) fn length(micros: f64) -> String {
    let (size, unit) = [(1e6, "s"), (1e3, "ms")].into_iter().find(|unit| micros >= unit.0).unwrap_or((1.0, "us"));
    format!("{}{unit}", rounded(micros / size, 2))
}
