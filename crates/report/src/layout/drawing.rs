//! The sizes and thresholds that the plots and the page both draw by. The page gets them as `data.drawing`.

use serde::Serialize;
use trace::Time;

#[derive(Serialize)]
pub(crate) struct Drawing {
    /// However short a stall is, it is drawn this many pixels wide.
    pub thinnest: f64,
    /// The least opacity of a mark that stands for sparse spans.
    pub palest: f64,
    /// The opacity of the veil over rows of several partitions, whose thin stripes would drown the stalls.
    pub veil: f64,
    /// A label's rows get a rule above them if they are this many pixels high.
    pub ruled_height: f64,
    /// Up to this many events each have a label, and a guide of this opacity.
    pub few_events: usize,
    pub guide: f64,
    /// Readings get a dot each if there are this many pixels for each.
    pub dot_room: f64,
    /// A longer time is written in minutes and hours.
    pub most_in_seconds_ms: i64,
    /// The milliseconds that ticks may be apart.
    pub time_steps: [i64; 25],
    /// The tops that a value axis may have: these fractions, and then these numbers times a power of ten.
    pub small_tops: [f64; 4],
    pub tops: [f64; 9],
}

pub(crate) const DRAWING: Drawing = Drawing {
    thinnest: 2.0,
    palest: 0.3,
    veil: 0.55,
    ruled_height: 6.0,
    few_events: 12,
    guide: 0.3,
    dot_room: 6.0,
    most_in_seconds_ms: Time::MOST_IN_SECONDS.ms(),
    time_steps: [
        1, 2, 5, 10, 20, 50, 100, 200, 500, 1_000, 2_000, 5_000, 10_000, 30_000, 60_000, 120_000, 300_000, 600_000,
        1_800_000, 3_600_000, 7_200_000, 10_800_000, 21_600_000, 43_200_000, 86_400_000,
    ],
    small_tops: [0.02, 0.1, 0.2, 0.5],
    tops: [2.0, 3.0, 4.0, 5.0, 6.0, 8.0, 10.0, 12.0, 16.0],
};
