//! Which of a scenario's `assumed` values the answer depends on, found by changing each and playing again.

use measure::{Detail, Summary};
use rayon::prelude::*;
use scenario::{Draft, Expectation, Scenario, Unit};
use serde::Serialize;
use trace::Figure;

use crate::budget::Budget;
use crate::check::breach;
use crate::worse::{GRAVE, has_risen};
use crate::{Dial, Found, Incident, Run};

/// A number is tried at this many times its value, and at as small a part of it.
const FACTOR: f64 = 4.0;
/// Nothing can be scaled from zero, so a time is tried at these seconds, and any other number at these values.
const FROM_ZERO: [f64; 2] = [30.0, 5.0];
/// For `run`, each value gets the work of this many runs, and all of them together no more than `STEPS[1]`.
const RUNS: u64 = 8;
const STEPS: [u64; 2] = [150_000, 2_000_000];
/// After the grave ones, the figures that an answer is read for, the weightiest first.
const LESSER: [Figure; 7] = [
    Figure::LongestStall,
    Figure::GroupPause,
    Figure::MaxDelay,
    Figure::GivenUp,
    Figure::RolloutTime,
    Figure::Duplicates,
    Figure::PeakLag,
];

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Assumptions {
    /// The weightiest first.
    pub depends_on: Vec<Dependence>,
    pub no_effect: Vec<Tried>,
    /// The budget ended before they had moved anything, or they have no other value that can be played.
    pub untried: Vec<String>,
}

/// Other values of a key, none of which moved the answer.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Tried {
    pub key: String,
    pub values: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Dependence {
    pub key: String,
    /// `None` unless it is a number.
    pub assumed: Option<String>,
    pub tried: String,
    /// With these after its own flags, the command gives exactly `to` on the first seed.
    pub flags: Vec<String>,
    /// `None` in the scenario itself.
    pub incident: Option<Incident>,
    pub figure: Figure,
    pub from: Found,
    pub to: Found,
    /// Whether a limit holds with one value and not with the other.
    pub crosses_limit: bool,
    /// Those on which it moved this way.
    pub seeds: Vec<u64>,
}

/// A run that the answer is made of. The scenario's `expect` has its limits.
pub(crate) struct Case<'a> {
    pub incident: Option<Incident>,
    pub scenario: &'a Scenario,
    pub summary: &'a Summary,
}

/// Plays a case's like on the first seed, for a changed group. `None` if that is beyond the budget.
pub(crate) type Replay<'a> = dyn Fn(&Case, &Draft, &Scenario, &mut Budget) -> Option<(Scenario, Summary)> + Sync + 'a;

pub(crate) struct Study<'a> {
    pub draft: &'a Draft,
    pub scenario: &'a Scenario,
    pub seed: u64,
    pub cases: Vec<Case<'a>>,
    pub replay: &'a Replay<'a>,
}

/// Another value for a key, and the `--set` pairs that give it.
struct Other {
    assumed: Option<String>,
    value: String,
    settings: Vec<(String, String)>,
}

enum Effect {
    Moves(Box<Dependence>),
    None(Tried),
    Unknown,
}

impl Assumptions {
    /// `scenario` is the checked `draft`, and `run` its run.
    pub(crate) fn of_run(draft: &Draft, scenario: &Scenario, run: &Run) -> Self {
        let replay = |_: &Case, _: &Draft, changed: &Scenario, budget: &mut Budget| {
            Some((changed.clone(), budget.afford(changed, run.seed, Detail::Summary)?.outcome.summary))
        };
        let cases = vec![Case { incident: None, scenario, summary: &run.outcome.summary }];
        let each = (RUNS * Budget::price(run.steps)).max(STEPS[0]);
        let steps = (each * scenario.assumed.len() as u64).min(STEPS[1]);
        Study { draft, scenario, seed: run.seed, cases, replay: &replay }.finish(steps)
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl Study<'_> {
    /// The values share `steps` evenly, so that they can be played at once.
    pub fn finish(self, steps: u64) -> Assumptions {
        let keys = &self.scenario.assumed;
        let effect = |key: &String| self.effect(key, Budget::new(steps / keys.len() as u64));
        let mut all = Assumptions::default();
        for (key, effect) in keys.iter().zip(keys.par_iter().map(effect).collect::<Vec<_>>()) {
            match effect {
                Effect::Moves(dependence) => all.depends_on.push(*dependence),
                Effect::None(tried) => all.no_effect.push(tried),
                Effect::Unknown => all.untried.push(key.clone()),
            }
        }
        all.depends_on.sort_by_key(Dependence::rank);
        all
    }

    fn effect(&self, key: &str, mut budget: Budget) -> Effect {
        let (mut moves, mut values, mut is_whole) = (Vec::new(), Vec::new(), true);
        'others: for other in self.others(key) {
            let Some((draft, changed)) = self.changed(&other) else { continue };
            values.push(other.value.clone());
            for case in &self.cases {
                let Some((played, after)) = (self.replay)(case, &draft, &changed, &mut budget) else {
                    is_whole = false;
                    break 'others;
                };
                let Some(found) = self.dependence(key, &other, case, &after) else { continue };
                let is_decisive =
                    found.crosses_limit || found.figure == Figure::Verdict && case.scenario.expect.is_empty();
                moves.push((found, [case.scenario.clone(), played]));
                if is_decisive {
                    break 'others;
                }
            }
        }
        moves.sort_by(|(a, _), (b, _)| a.rank().cmp(&b.rank()).then(b.distance().total_cmp(&a.distance())));
        for (mut found, pair) in moves {
            if found.crosses_limit || found.holds_up(&pair, self.seed.wrapping_add(1), &mut budget) {
                return Effect::Moves(Box::new(found));
            }
        }
        if is_whole && !values.is_empty() {
            Effect::None(Tried { key: key.to_owned(), values })
        } else {
            Effect::Unknown
        }
    }

    fn others(&self, key: &str) -> Vec<Other> {
        let Some(dial) = Dial::new(self.draft, self.scenario, key) else {
            let word = |word: &&str| Other {
                assumed: None,
                value: (*word).to_owned(),
                settings: vec![(key.to_owned(), (*word).to_owned())],
            };
            return self.scenario.words_for(key).iter().map(word).collect();
        };
        let values = match dial.unit {
            Unit::Count if dial.current > 0.0 => [dial.current * FACTOR, (dial.current / FACTOR).ceil()],
            _ if dial.current > 0.0 => [dial.current * FACTOR, dial.current / FACTOR],
            Unit::Micros => FROM_ZERO.map(|seconds| seconds * 1e6),
            Unit::Millis => FROM_ZERO.map(|seconds| seconds * 1e3),
            _ => FROM_ZERO,
        };
        let other = |value: f64| Other {
            assumed: Some(dial.unit.text(dial.current)),
            value: dial.unit.text(value),
            settings: dial.settings(value).map(|(key, text)| (key.to_owned(), text)).collect(),
        };
        values.map(other).into()
    }

    /// `None` if the value is refused, or is the one that was assumed.
    fn changed(&self, other: &Other) -> Option<(Draft, Scenario)> {
        let mut draft = self.draft.clone();
        other.settings.iter().try_for_each(|(key, value)| draft.set(key, value)).ok()?;
        let (new, old) = (draft.check().ok()?, self.scenario);
        let is_same = new.pools == old.pools && other.assumed.is_none() || other.assumed.as_ref() == Some(&other.value);
        (!is_same).then_some((draft, new))
    }

    fn dependence(&self, key: &str, other: &Other, case: &Case, after: &Summary) -> Option<Dependence> {
        let is_crossed = |line: &&Expectation| breach(line, case.summary).is_some() != breach(line, after).is_some();
        let crossed = case.scenario.expect.iter().find(is_crossed).map(|line| line.figure);
        let moved = || GRAVE.into_iter().chain(LESSER).find(|&figure| way(figure, case.summary, after).is_some());
        let figure = crossed.or_else(moved)?;
        Some(Dependence {
            key: key.to_owned(),
            assumed: other.assumed.clone(),
            tried: other.value.clone(),
            flags: other.settings.iter().flat_map(|(key, value)| ["--set".into(), format!("{key}={value}")]).collect(),
            incident: case.incident,
            figure,
            from: Found::of(case.summary, figure),
            to: Found::of(after, figure),
            crosses_limit: crossed.is_some(),
            seeds: vec![self.seed],
        })
    }
}

impl Dependence {
    fn rank(&self) -> (bool, Option<usize>) {
        (!self.crosses_limit, GRAVE.into_iter().chain(LESSER).position(|figure| figure == self.figure))
    }

    fn distance(&self) -> f64 {
        (self.to.level() - self.from.level()).abs()
    }

    /// Any change shifts the timers' phases, so a move must show on another seed too, as far as the budget goes.
    fn holds_up(&mut self, pair: &[Scenario; 2], seed: u64, budget: &mut Budget) -> bool {
        let mut play = |scenario| Some(budget.afford(scenario, seed, Detail::Summary)?.outcome.summary);
        let Some((before, after)) = play(&pair[0]).and_then(|before| Some((before, play(&pair[1])?))) else {
            return true;
        };
        self.seeds.push(seed);
        way(self.figure, &before, &after) == Some(self.to.level() > self.from.level())
    }
}

/// Whether the figure rose, if it moved by enough to notice.
fn way(figure: Figure, before: &Summary, after: &Summary) -> Option<bool> {
    let [from, to] = [before, after].map(|summary| Found::of(summary, figure).level());
    let has_moved = if GRAVE.contains(&figure) { from != to } else { has_risen(figure, from.min(to), from.max(to)) };
    has_moved.then_some(to > from)
}
