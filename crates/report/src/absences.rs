//! When brokers were away, for the story and the plots.

use std::ops::Range;

use measure::History;
use trace::{Event, Time};

/// Each absence with its broker, in order of start. One that the run's end cut short ends there.
pub fn of(history: &History) -> Vec<(u32, Range<Time>)> {
    let mut all: Vec<(u32, Range<Time>)> = Vec::new();
    for &(at, ref event) in &history.events {
        match *event {
            Event::Broker { broker, away: true } => all.push((broker, at..history.setup.duration)),
            Event::Broker { broker, away: false } => {
                all.iter_mut().rfind(|it| it.0 == broker).into_iter().for_each(|it| it.1.end = at)
            }
            _ => {}
        }
    }
    all
}
