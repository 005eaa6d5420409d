//! The values that the simulator is asked for, each with the range that it may still have.

use std::collections::BTreeMap;
use std::ops::Range;

use trace::Time;

use super::model::{Action, Cost, Event, Model, Pace, Replay, Strategy, Traffic, Worked, rounded};
use super::search::Trial;
use super::stage::Stage;
use super::survey::Survey;
use super::suspects::Suspect;

/// A trial's values start with these, and go on with four for each suspect: which explanation, when, until when, and a
/// slowdown's factor.
pub(super) const COST: usize = 0;
pub(super) const STARTUP: usize = 1;
pub(super) const SESSION: usize = 2;
pub(super) const MIN_READY: usize = 3;
pub(super) const STRATEGY: usize = 4;
const SHARED: usize = 5;
const EACH: usize = 4;

const FACTORS: Span = Span { low: 1.2, high: 50.0 };

/// Positive values, searched by their ratios.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Span {
    pub low: f64,
    pub high: f64,
}

impl Span {
    pub fn of_times(low: Time, high: Time) -> Self {
        Self { low: low.micros_f64(), high: high.max(low).micros_f64() }
    }

    pub fn at(self, share: f64) -> f64 {
        self.low * libm::pow(self.high / self.low, share)
    }
}

#[derive(Clone)]
pub(super) struct Unknowns {
    /// What is known.
    pub model: Model,
    /// In microseconds, by the index of their value. `None` is known.
    pub spans: [Option<Span>; STRATEGY],
    /// Empty if a manifest tells the pace of a deploy, or none was seen.
    pub strategies: Vec<Strategy>,
    pub suspects: Vec<Suspect>,
    /// From the start of a process to its first poll, unless that is among the spans.
    pub startup: Time,
    /// The best values so far.
    pub values: Vec<f64>,
}

impl Unknowns {
    pub fn values_for(suspects: &[Suspect]) -> Vec<f64> {
        [vec![0.5; SHARED], [0.0, 0.5, 0.5, 0.5].repeat(suspects.len())].concat()
    }

    /// The indexes of the values of these suspects.
    pub fn own(suspects: Range<usize>) -> Range<usize> {
        SHARED + EACH * suspects.start..SHARED + EACH * suspects.end
    }

    pub fn may_be(&self, suspects: Range<usize>, is_it: impl Fn(&Action) -> bool) -> bool {
        self.suspects[suspects].iter().flat_map(|it| &it.explanations).filter_map(|it| it.action.as_ref()).any(is_it)
    }

    /// The indexes of the values that make a difference in this stage.
    pub fn free(&self, stage: &Stage) -> Vec<usize> {
        let has_deploy = self.may_be(stage.suspects.clone(), |action| *action == Action::Deploy);
        let has_silence =
            self.may_be(stage.suspects.clone(), |action| matches!(action, Action::Crash(_) | Action::Pause(_)));
        let shared = [(COST, true), (STARTUP, has_deploy), (SESSION, has_silence), (MIN_READY, has_deploy)];
        let is_open = |index: usize| self.spans[index].is_some_and(|span| span.low < span.high);
        let mut free =
            Vec::from_iter(shared.into_iter().filter(|&(index, bears)| bears && is_open(index)).map(|it| it.0));
        free.extend((has_deploy && self.strategies.len() > 1).then_some(STRATEGY));
        for number in stage.suspects.clone() {
            let explanations = &self.suspects[number].explanations;
            let ends = explanations.iter().any(|explanation| explanation.until.is_some());
            let slows = self.may_be(number..number + 1, |action| matches!(action, Action::Slow(_)));
            let own = Self::own(number..number + 1).zip([explanations.len() > 1, true, ends, slows]);
            free.extend(own.filter(|&(_, bears)| bears).map(|(index, _)| index));
        }
        free
    }

    /// In microseconds, as it would be written.
    pub fn shared(&self, index: usize, values: &[f64]) -> Option<f64> {
        self.spans[index].map(|span| rounded(span.at(values[index]), if index == COST { 3 } else { 2 }))
    }

    pub fn time(&self, index: usize, values: &[f64]) -> Option<Time> {
        self.shared(index, values).map(Time::from_micros_f64)
    }

    pub fn pace(&self, values: &[f64]) -> Option<Pace> {
        let strategy = *self.strategies.get(choice(values[STRATEGY], self.strategies.len()))?;
        let min_ready = self.time(MIN_READY, values).filter(|_| strategy != Strategy::Recreate);
        Some(Pace { strategy, min_ready: min_ready.unwrap_or_default() })
    }

    /// Which of its explanations these values give a suspect.
    pub fn explanation(&self, number: usize, values: &[f64]) -> usize {
        choice(values[Self::own(number..number + 1).start], self.suspects[number].explanations.len())
    }

    /// Its time counts from the survey's zero.
    pub fn event(&self, number: usize, values: &[f64]) -> Option<Event> {
        let explanation = &self.suspects[number].explanations[self.explanation(number, values)];
        let own = &values[Self::own(number..number + 1)];
        let within =
            |[low, high]: [Time; 2], share: f64| low + Time::from_micros_f64(share * (high - low).micros_f64());
        let (at, until) = (within(explanation.at, own[1]), explanation.until.map(|until| within(until, own[2])));
        let startup = self.time(STARTUP, values).unwrap_or(self.startup);
        let action = match explanation.action.clone()? {
            Action::Slow(_) => Action::Slow(rounded(FACTORS.at(own[3]), 2)),
            action => action,
        };
        // The readings date a member by its join, and a scenario by the start of its process.
        let (at, until) = match (&action, self.pace(values)) {
            (Action::Crash(_) | Action::Stop(_), _) => (at, until.map(|until| until - startup)),
            _ if !self.suspects[number].is_dated_by_join => (at, until),
            (Action::Scale(_), _) | (_, Some(Pace { strategy: Strategy::Rolling(_, "0"), .. })) => (at - startup, None),
            _ => (at, until),
        };
        let tenths = |time: Time| Time::from_ms(time.ms() / 100 * 100);
        let lasting = until.map(|until| tenths(until - at).max(Time::from_ms(100)));
        Some(Event { at: tenths(at).max(Time::ZERO), action, lasting })
    }

    /// The stage alone, with this trial's values.
    pub fn trial(&self, survey: &Survey, stage: &Stage, trial: &Trial) -> Model {
        let (from, values) = (survey.times[stage.readings.start], &trial.values);
        let duration = survey.times[stage.readings.end - 1] - from;
        let events = stage.suspects.clone().filter_map(|number| self.event(number, values));
        let events = events.map(|event| Worked::bare(Event { at: (event.at - from).max(Time::ZERO), ..event }));
        let replay = Replay {
            duration: Worked::bare(duration),
            seed: Some(Worked::bare(trial.seed)),
            events: events.collect(),
            ..Replay::default()
        };
        let topics = self.model.topics.iter().map(|(name, traffic)| (name.clone(), cut(traffic, from, duration)));
        let known = &self.model;
        Model {
            replay: Some(replay),
            topics: topics.collect::<BTreeMap<_, _>>(),
            members: survey.members.get(stage.readings.start).copied().map(Worked::bare).or(known.members.clone()),
            cost: self.shared(COST, values).map(|cost| Worked::bare(Cost::Constant(cost))).or(known.cost.clone()),
            startup: Some(Worked::bare(self.time(STARTUP, values).unwrap_or(self.startup))),
            session: self.time(SESSION, values).map(Worked::bare),
            pace: self.pace(values).map(Worked::bare),
        }
    }

    /// An explanation has to be so much closer than a likelier one. A slowdown can mimic nearly anything.
    pub fn doubt(&self, stage: &Stage, values: &[f64]) -> f64 {
        let of = |number: usize| match (self.explanation(number, values), self.event(number, values)) {
            (0, _) => 1.0,
            (_, Some(Event { action: Action::Slow(_), .. })) => 1.5,
            _ => 1.1,
        };
        let is_unusual = choice(values[STRATEGY], self.strategies.len()) > 0 && self.free(stage).contains(&STRATEGY);
        stage.suspects.clone().map(of).product::<f64>() * if is_unusual { 1.1 } else { 1.0 }
    }

    /// What the close trials have of a span. A trial stands for the values half way to its neighbours.
    pub fn close_span(&self, index: usize, close: &[Trial], all: &[Trial]) -> Option<Span> {
        let span = self.spans[index].filter(|_| all.len() > 1)?;
        let of = |trials: &[Trial]| Vec::from_iter(trials.iter().map(|trial| trial.values[index]));
        let (close, all) = (of(close), of(all));
        let (low, high) = (close.iter().copied().fold(1.0, f64::min), close.iter().copied().fold(0.0, f64::max));
        let below = all.iter().copied().filter(|&value| value < low).fold(-low, f64::max);
        let above = all.iter().copied().filter(|&value| value > high).fold(2.0 - high, f64::min);
        Some(Span { low: span.at((low + below) / 2.0), high: span.at((high + above) / 2.0) })
    }

    /// The best value so far stays what it is.
    pub fn set_span(&mut self, index: usize, to: Span) {
        if let Some(value) = self.shared(index, &self.values).filter(|_| to.low < to.high) {
            self.values[index] = (libm::log(value / to.low) / libm::log(to.high / to.low)).clamp(0.0, 1.0);
            self.spans[index] = Some(to);
        }
    }

    pub fn fix(&mut self, index: usize, value: Option<f64>) {
        self.spans[index] = value.map(|value| Span { low: value, high: value });
    }
}

fn choice(share: f64, options: usize) -> usize {
    ((share * options as f64) as usize).min(options.saturating_sub(1))
}

fn cut(traffic: &Traffic, from: Time, duration: Time) -> Traffic {
    let steps = &traffic.rate.value;
    let first = steps.partition_point(|&(at, _)| at <= from).saturating_sub(1);
    let steps = steps[first..].iter().map(|&(at, rate)| ((at - from).max(Time::ZERO), rate));
    let rate = Worked::bare(steps.take_while(|&(at, _)| at < duration).collect());
    let backlog = if from == Time::ZERO { traffic.backlog.clone() } else { Worked::default() };
    Traffic { rate, backlog, ..traffic.clone() }
}
