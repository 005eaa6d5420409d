//! What a run looks like: rows, marks and lines on one time axis, thinned to a size that can be drawn.
//!
//! The static plots draw a [`Layout`] and the page gets it as JSON, so both show the same thing. Times are in
//! milliseconds.

mod breakdown;
mod charts;
mod drawing;
pub(crate) mod goals;
mod holders;
mod marks;
pub(crate) mod palette;
mod rebalances;
mod tracks;

use std::collections::BTreeMap;

use measure::{History, Outcome};
use scenario::{Action, Scenario};
use serde::Serialize;
use study::{Comparison, Sample};
use trace::Figure;

pub(crate) use self::charts::{Chart, Line};
use self::goals::Overdue;
use self::holders::Holders;
pub(crate) use self::marks::{Key, Mark, Track};
use self::rebalances::Rebalance;
use self::tracks::States;
pub(crate) use drawing::{DRAWING, Drawing};

/// More runs than this cannot be told apart on one picture.
pub(crate) const MOST_RUNS: usize = 24;

/// The figures that people are paged on.
const HEADLINE: [Figure; 9] = [
    Figure::LongestStall,
    Figure::LongestHandover,
    Figure::ThroughputDip,
    Figure::PeakLag,
    Figure::Duplicates,
    Figure::Lost,
    Figure::GroupPause,
    Figure::Evictions,
    Figure::Rebalances,
];

/// Those, and after the first the records given up and the retries, if some run has any.
pub(crate) fn headline(runs: &[Shown]) -> Vec<Figure> {
    let occurs = |&figure: &Figure| runs.iter().any(|run| run.outcome.summary.number(figure) > Some(0.0));
    let mut figures = HEADLINE.to_vec();
    figures.splice(1..1, [Figure::GivenUp, Figure::Retries].into_iter().filter(occurs));
    figures
}

/// One run to be shown.
#[derive(Clone, Copy)]
pub struct Shown<'a> {
    /// What sets it apart from the runs beside it.
    pub label: &'a str,
    pub scenario: &'a Scenario,
    /// The outcome must have its history.
    pub outcome: &'a Outcome,
    /// The same scenario on several seeds.
    pub sample: Option<&'a Sample>,
}

impl<'a> Shown<'a> {
    pub fn all(comparison: &'a Comparison) -> Vec<Self> {
        let shown = |variant: &'a study::Variant| Self {
            label: &variant.label,
            scenario: &variant.scenario,
            outcome: &variant.outcome,
            sample: Some(&variant.sample),
        };
        comparison.variants.iter().map(shown).collect()
    }

    fn history(&self) -> &'a History {
        self.outcome.history.as_ref().expect("a run that is drawn was measured in full")
    }
}

#[derive(Serialize)]
pub(crate) struct Layout {
    pub duration: i64,
    /// Where its time axis ends.
    pub axis: i64,
    /// The names of the members that the rest refers to.
    pub names: BTreeMap<u32, String>,
    pub events: Vec<Event>,
    pub stalls: Track,
    pub overdue: Option<Overdue>,
    pub holders: Holders,
    pub members: Track,
    /// For the page, as are the rebalances.
    pub states: States,
    pub coordinator: Track,
    pub charts: Vec<Chart>,
    /// The observed episode, if it is too short to be seen on the whole axis.
    pub episode: Option<Episode>,
    pub rebalances: Vec<Rebalance>,
    /// How many there were, listed or not.
    pub rebalance_count: usize,
}

/// One of the scenario's events, or `count` of them that are too close to tell apart.
#[derive(Serialize)]
pub(crate) struct Event {
    pub from: i64,
    pub to: i64,
    pub label: String,
    pub count: u32,
}

/// An episode's start, and a stretch of time that shows it with some calm on either side.
#[derive(Clone, Copy, Serialize)]
pub(crate) struct Episode {
    pub start: i64,
    pub from: i64,
    pub to: i64,
}

impl Episode {
    fn of(history: &History) -> Option<Self> {
        let (span, duration) = (history.episode.as_ref()?, history.setup.duration.ms());
        let (start, length) = (span.start.ms(), (span.end - span.start).ms().max(1));
        let (from, to) = ((start - length / 4).max(0), (start + length * 3 / 2).min(duration));
        (start < to && length * 20 < duration).then_some(Self { start, from, to })
    }
}

impl Layout {
    /// Lays out runs on shared axes. Each gets about `budget` marks, holdings, points and messages in all.
    pub fn all(runs: &[Shown], budget: usize) -> Vec<Self> {
        let mut layouts: Vec<_> = runs.iter().take(MOST_RUNS).map(|run| Self::new(run, budget)).collect();
        let longest = layouts.iter().map(|layout| layout.duration).max().unwrap_or(0);
        // A much shorter run would shrink to a sliver, so then each keeps its own axis.
        if layouts.iter().all(|layout| layout.duration * 4 >= longest) {
            layouts.iter_mut().for_each(|layout| layout.axis = longest);
        }
        let episodes = Vec::from_iter(layouts.iter().filter_map(|layout| layout.episode));
        for episode in layouts.iter_mut().filter_map(|layout| layout.episode.as_mut()) {
            let same = episodes.iter().filter(|other| other.start == episode.start);
            *episode = *same.max_by_key(|other| other.to).unwrap_or(&*episode);
        }
        charts::separate_lags(layouts.iter_mut().map(|layout| &mut layout.charts).collect());
        layouts
    }

    /// The same with what only the page shows.
    pub fn for_page(runs: &[Shown], budget: usize) -> Vec<Self> {
        let mut layouts = Self::all(runs, budget);
        for (layout, run) in layouts.iter_mut().zip(runs) {
            let (history, members) = (run.history(), &run.outcome.summary.members);
            layout.charts.extend(breakdown::charts(run, (budget / 16).min(12_000)));
            layout.rebalances = rebalances::longest(history, budget / 4);
            layout.states = tracks::states(history, budget / 3);
            for member in layout.rebalances.iter().flat_map(Rebalance::members).chain(layout.states.members()) {
                layout.names.entry(member).or_insert_with(|| shortened(&members[member as usize].name));
            }
        }
        layouts
    }

    /// The spans in which the coordinator is rebalancing.
    pub fn rebalancing(&self) -> impl Iterator<Item = &Mark> {
        let track = &self.coordinator;
        track.marks.iter().filter(|mark| !track.key_of(mark).quiet && mark.key < tracks::OUTAGE)
    }

    /// The spans in which the coordinator or a broker is away.
    pub fn away(&self) -> impl Iterator<Item = &Mark> {
        self.coordinator.marks.iter().filter(|mark| mark.key >= tracks::OUTAGE)
    }

    fn new(run: &Shown, budget: usize) -> Self {
        let (history, members) = (run.history(), &run.outcome.summary.members);
        let name = |member: u32| shortened(&members[member as usize].name);
        let (rows, row_of) = holders::partition_rows(run.scenario, history, name);
        let holders = Holders::new(history, &row_of, budget);
        let stalls = tracks::stalls(history, rows, &row_of, budget / 4);
        let states = tracks::members(history, members.len(), name, budget / 8);

        let named = (stalls.marks.iter().chain(&states.marks).filter_map(|mark| mark.member)).chain(holders.members());
        let mut names = BTreeMap::new();
        for member in named {
            names.entry(member).or_insert_with(|| name(member));
        }
        let duration = history.setup.duration.ms().max(1);
        Self {
            duration,
            axis: duration,
            names,
            events: events(run.scenario, history, (budget / 50).clamp(50, 1_000)),
            charts: charts::all(history, run.scenario, stalls.rows.per_row > 1, (budget / 16).clamp(400, 4_000)),
            episode: Episode::of(history),
            stalls,
            overdue: goals::overdue(run.scenario, history, &row_of, budget / 32),
            holders,
            members: states,
            states: States::default(),
            coordinator: tracks::coordinator(history, (budget / 32).max(200)),
            rebalances: Vec::new(),
            rebalance_count: history.rebalances.len(),
        }
    }
}

fn events(scenario: &Scenario, history: &History, most: usize) -> Vec<Event> {
    let duration = history.setup.duration;
    let apart = if history.actions.len() > most { duration.ms() / most as i64 } else { -1 };
    let mut events: Vec<Event> = Vec::new();
    for action in &history.actions {
        // A restart in turn lasts far longer than its `for`, and the brokers' own rows show how long.
        let is_in_turn = |event: &scenario::Event| matches!(event.action, Action::BrokerRestart { broker: None, .. });
        let until = action.until.filter(|_| !scenario.events.get(action.event).is_some_and(is_in_turn));
        let (from, to) = (action.at.ms(), until.unwrap_or(action.at).min(duration).ms());
        match events.last_mut() {
            Some(last) if from - last.from <= apart => (last.to, last.count) = (last.to.max(to), last.count + 1),
            _ => events.push(Event { from, to, label: shortened(&action.label), count: 1 }),
        }
    }
    events
}

/// A name is repeated many times, so a very long one must not decide the size of the page.
fn shortened(name: &str) -> String {
    match name.char_indices().nth(100) {
        Some((end, _)) => format!("{}…", &name[..end]),
        None => name.to_owned(),
    }
}

fn member_of(history: &History, consumer: trace::ConsumerId) -> u32 {
    history.lives[consumer.index()].member as u32
}
