//! The figures at the top of the page: tiles for one run, and bars over the seeds for several.

use scenario::{Expectation, Wanted};
use serde::Serialize;
use trace::Figure;

use crate::layout::{MOST_RUNS, Shown, goals, headline};
use crate::number::{self, Show, Spread};

#[derive(Serialize)]
pub struct Tile {
    name: String,
    value: String,
    /// Over the seeds, if they differ.
    range: Option<String>,
    zero: bool,
    /// What the scenario wants of it, and whether this run gives that.
    goals: Vec<(String, bool)>,
}

/// One figure of every run, on one scale.
#[derive(Serialize)]
pub struct Bars {
    name: String,
    bars: Vec<Bar>,
}

/// The places are percentages of the scale.
#[derive(Serialize)]
struct Bar {
    label: String,
    value: String,
    range: Option<String>,
    min: f64,
    median: f64,
    max: f64,
}

pub fn tiles(run: &Shown) -> Vec<Tile> {
    let tile = |figure: Figure| {
        let value = run.outcome.summary.number(figure).unwrap_or(0.0);
        // As exact as the value, which could otherwise seem to lie outside it.
        let ends = spread(run, figure).map(|spread| [spread.min, spread.max].map(|end| spread.unit.show(end)));
        let range = ends.filter(|[min, max]| min != max).map(|ends| ends.join(" to "));
        let goal = |line: &Expectation| (wanted(line), line.holds(run.outcome.summary.number(figure)));
        let goals = goals::lines(run.scenario, figure).map(goal).collect();
        Tile { name: figure.label().to_owned(), value: figure.unit().show(value), range, zero: value == 0.0, goals }
    };
    headline(&[*run]).into_iter().map(tile).collect()
}

/// `at most 20 s`.
fn wanted(line: &Expectation) -> String {
    let show = |value| line.figure.unit().show(value);
    match line.wanted {
        Wanted::Between { min: Some(min), max: Some(max) } if min == max => show(min),
        Wanted::Between { min: Some(min), max: Some(max) } => number::span(&show(min), &show(max)),
        Wanted::Between { min: Some(min), .. } => format!("at least {}", show(min)),
        Wanted::Between { max: Some(max), .. } => format!("at most {}", show(max)),
        ref other => other.to_string(),
    }
}

/// The figures that are not zero everywhere, if there are several runs and each has a sample.
pub fn spreads(runs: &[Shown]) -> Vec<Bars> {
    let runs = &runs[..runs.len().min(MOST_RUNS)];
    let bars = |figure: Figure| {
        let spreads: Vec<Spread> = runs.iter().map(|run| spread(run, figure)).collect::<Option<_>>()?;
        let top = spreads.iter().fold(0.0, |top, spread| spread.max.max(top));
        let place = |value: f64| (value / top * 1_000.0).round() / 10.0;
        let bar = |(run, spread): (&Shown, &Spread)| Bar {
            label: run.label.to_owned(),
            value: spread.median(),
            range: spread.range(),
            min: place(spread.min),
            median: place(spread.median),
            max: place(spread.max),
        };
        (runs.len() > 1 && top > 0.0)
            .then(|| Bars { name: figure.label().to_owned(), bars: runs.iter().zip(&spreads).map(bar).collect() })
    };
    headline(runs).into_iter().filter_map(bars).take(6).collect()
}

fn spread(run: &Shown, figure: Figure) -> Option<Spread> {
    let spread = run.sample?.spread(figure);
    Some(Spread { unit: figure.unit(), median: spread.median?, min: spread.min?, max: spread.max? })
}
