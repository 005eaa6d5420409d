//! What counts as worse, for findings and for `tune`.

use measure::Summary;
use trace::Figure;

/// A shorter wait is a few round trips, which nobody would change a setting for.
pub const NOTICEABLE_MS: f64 = 500.0;
pub const NOTICEABLE_RECORDS: f64 = 10.0;
/// Any rise in one of these is harm.
pub const GRAVE: [Figure; 4] = [Figure::Verdict, Figure::Lost, Figure::Evictions, Figure::Restarts];
/// A smaller rise than this factor is the luck of the timers.
pub const RISEN: f64 = 1.2;

/// Whether it rose by a fifth, and by enough to notice.
pub fn has_risen(figure: Figure, from: f64, to: f64) -> bool {
    let least = match figure {
        Figure::RolloutTime => 5_000.0,
        Figure::Duplicates | Figure::PeakLag => NOTICEABLE_RECORDS,
        Figure::Rebalances => 2.0,
        Figure::PodSeconds => 60.0,
        _ if figure.is_time() => NOTICEABLE_MS,
        _ => 0.0,
    };
    to > from * RISEN && to - from >= least
}

/// By their share of the records, since a group that gets further also meets more of those that always fail.
pub fn gives_up_more(before: &Summary, after: &Summary) -> bool {
    let share = |summary: &Summary| summary.given_up as f64 / summary.processed.max(1) as f64;
    after.given_up > before.given_up && has_risen(Figure::GivenUp, share(before), share(after))
}
