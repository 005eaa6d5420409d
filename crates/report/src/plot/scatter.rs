//! Simulated against real, on logarithmic axes.

use itertools::Itertools;
use trace::Unit;

use super::axes::brief;
use super::picture::{Area, Picture};
use super::{HEADING, MARGIN, SMALL};
use crate::layout::palette::{FAINT, GRID, SERIES};

const SIDE: f64 = 340.0;
const GUTTER: f64 = 48.0;

/// The name of its series, the real value and the simulated one.
pub type Pair<'a> = (&'a str, f64, f64);

/// A square panel for each title. A point on the diagonal is an exact match.
pub fn scatter(panels: &[(&str, Vec<Pair>)]) -> Picture {
    let series: Vec<&str> = panels.iter().flat_map(|(_, pairs)| pairs).map(|pair| pair.0).unique().collect();
    let colour = |name: &str| SERIES[series.iter().position(|&one| one == name).unwrap_or(0) % SERIES.len()];
    let (columns, pitch) = (panels.len().clamp(2, 3), GUTTER + SIDE + 24.0);
    let mut picture = Picture::new(2.0 * MARGIN + columns as f64 * pitch - 10.0);
    let y = picture.head("Simulated against real", "Each point is one figure of one run. On the line, the two agree.");
    let entries: Vec<_> = series.iter().map(|&name| (name.to_owned(), vec![colour(name)])).collect();
    let top = picture.legend((MARGIN, y + 6.0), picture.width - MARGIN, &entries);
    picture.height = top + MARGIN;

    for (index, (title, pairs)) in panels.iter().enumerate() {
        let (left, top) = (MARGIN + (index % columns) as f64 * pitch, top + (index / columns) as f64 * (SIDE + 100.0));
        let area = Area::new(left + GUTTER, top + 56.0, SIDE, SIDE);
        picture.text((left, top + 20.0), &HEADING.clip(title, SIDE), HEADING);
        picture.text((left, top + 39.0), "simulated", SMALL);
        picture.text((area.centre().0, area.bottom + 30.0), "real Kafka", SMALL.centred());
        picture.height = area.bottom + 30.0 + MARGIN;

        // Zero has a place of its own, half a decade before 1.
        let place = |value: f64| if value < 1.0 { value.max(0.0) / 2.0 } else { 0.5 + libm::log10(value) };
        let highest = pairs.iter().fold(10.0, |highest: f64, pair| highest.max(pair.1).max(pair.2));
        let decades = libm::log10(highest).ceil();
        let share = |value: f64| place(value) / (decades + 0.5);
        let powers = std::iter::successors(Some(1.0), |power| Some(power * 10.0)).take(decades as usize + 1);
        let ticks: Vec<_> =
            [0.0].into_iter().chain(powers).map(|tick| (share(tick), brief(Unit::Count, tick))).collect();
        for (share, label) in &ticks {
            let (x, y) = area.at(*share, *share);
            picture.fill(Area::new(area.left, y - 0.5, SIDE, 1.0), GRID);
            picture.fill(Area::new(x - 0.5, area.top, 1.0, SIDE), GRID);
            picture.text((area.left - 6.0, y), label, SMALL.right());
        }
        picture.bottom_axis(area, ticks);
        picture.line(vec![area.at(0.0, 0.0), area.at(1.0, 1.0)], FAINT);
        for &(name, real, simulated) in pairs {
            picture.dot(area.at(share(real), share(simulated)), colour(name), 0.55);
        }
    }
    picture
}
