//! Ticks, and the axes that carry them.

use trace::Unit;

use super::SMALL;
use super::picture::{Area, Picture};
use crate::layout::DRAWING;
use crate::layout::palette::{FAINT, GRID};
use crate::number::{Show, significant};

/// Round moments from 0 to `end`, at most about `most` of them, with their labels.
pub fn time_ticks(end: i64, most: f64) -> Vec<(i64, String)> {
    let mut steps = DRAWING.time_steps.into_iter().chain((2..).map(|days| days * 86_400_000));
    let step = steps.find(|step| *step as f64 * most >= end as f64).unwrap_or(end);
    (0..=end / step).map(|index| (index * step, tick(index * step, step, end))).collect()
}

/// The label of a tick on an axis whose ticks are `step` apart and which ends at `end`.
pub fn tick(at: i64, step: i64, end: i64) -> String {
    let (unit, name) = match step {
        3_600_000.. => (3.6e6, "h"),
        60_000.. if end > 1_000_000 => (6e4, "min"),
        _ => (1e3, "s"),
    };
    format!("{} {name}", at as f64 / unit)
}

/// The least round number that is at least `value`, and whose half is round too.
pub fn round_top(value: f64) -> f64 {
    if let Some(top) = DRAWING.small_tops.into_iter().find(|&top| 0.0 < value && value <= top) {
        return top;
    }
    let powers = std::iter::successors(Some(1.0), |power| Some(power * 10.0)).take(300);
    let mut tops = powers.flat_map(|power| DRAWING.tops.map(|top| top * power));
    tops.find(|&top| top >= value && top % 2.0 == 0.0).unwrap_or(value)
}

/// A value in few letters, for an axis or a cell: `40k`, `1.5M`, `8.2 s`.
pub fn brief(unit: Unit, value: f64) -> String {
    let scales = [(1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")];
    match scales.into_iter().find(|&(scale, _)| value >= scale) {
        Some((scale, suffix)) if unit == Unit::Count => significant(value / scale, 3) + suffix,
        _ => unit.show(value),
    }
}

impl Picture {
    /// Rules and labels at zero, `top` and half of it.
    pub(super) fn value_axis(&mut self, area: Area, top: f64, unit: Unit) {
        for share in [0.0, 0.5, 1.0] {
            let (x, y) = area.at(0.0, share);
            self.fill(Area::new(x, y - 0.5, area.width(), 1.0), if share == 0.0 { FAINT } else { GRID });
            self.text((x - 6.0, y), &brief(unit, top * share), SMALL.right());
        }
    }

    /// Ticks and labels under `area`, each that share of the way across. A label with no room is left out.
    pub(super) fn bottom_axis(&mut self, area: Area, ticks: impl IntoIterator<Item = (f64, String)>) {
        let mut free = f64::MIN;
        for (share, label) in ticks {
            let ((x, y), half) = (area.at(share, 0.0), SMALL.width(&label) / 2.0);
            self.fill(Area::new(x - 0.5, y, 1.0, 4.0), FAINT);
            let middle = x.min(area.right + 14.0 - half).max(area.left - 30.0 + half);
            if middle - half >= free {
                self.text((middle, y + 13.0), &label, SMALL.centred());
                free = middle + half + 6.0;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_take_the_unit_that_suits_the_run() {
        let last = |end| time_ticks(end, 8.0).pop().unwrap().1;
        assert_eq!(
            [1_000, 20_000, 600_000, 3_600_000, 86_400_000].map(last),
            ["1 s", "20 s", "600 s", "60 min", "24 h"]
        );
    }

    #[test]
    fn the_top_of_an_axis_is_round_and_never_zero() {
        assert_eq!([0.0, 2.5, 14.0, 41_250.0].map(round_top), [2.0, 4.0, 16.0, 50_000.0]);
    }
}
