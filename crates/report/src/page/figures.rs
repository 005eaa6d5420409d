//! The figures at the top of the page: tiles for one run, and bars over the seeds for several.

use serde::Serialize;
use trace::Figure;

use crate::layout::{MOST_RUNS, Shown, headline};
use crate::number::{Show, Spread};

#[derive(Serialize)]
pub struct Tile {
    name: String,
    value: String,
    /// Over the seeds, if they differ.
    range: Option<String>,
    zero: bool,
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
        Tile { name: figure.label().to_owned(), value: figure.unit().show(value), range, zero: value == 0.0 }
    };
    headline(&[*run]).into_iter().map(tile).collect()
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
