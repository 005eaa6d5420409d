//! Coloured spans on rows, and how they are thinned without losing any.

use std::cmp::Reverse;
use std::collections::VecDeque;

use serde::{Serialize, Serializer};

use super::palette::Colour;

#[derive(Serialize)]
pub struct Track {
    pub rows: Rows,
    /// By [`Mark::key`].
    pub keys: Vec<Key>,
    /// In the order of drawing: a short mark comes after the long ones that would cover it.
    pub marks: Vec<Mark>,
    /// It has so many spans that, each drawn wide enough to see, they would fill it.
    pub crowded: bool,
}

/// Partitions or members, `per_row` of them on each row.
#[derive(Serialize)]
pub struct Rows {
    pub title: String,
    pub per_row: usize,
    /// The first on each row.
    pub names: Vec<String>,
    /// For the axis.
    pub labels: Vec<Label>,
}

#[derive(Serialize)]
pub struct Label {
    pub row: u32,
    pub rows: u32,
    pub text: String,
}

/// One entry of a legend.
#[derive(Serialize)]
pub struct Key {
    pub name: String,
    pub colour: Colour,
    /// For text on that colour.
    pub ink: Colour,
    /// Nothing is wrong in this state, so it lies beneath the others and may be too short to see.
    pub quiet: bool,
}

/// One span, or `count` of them with one key that lie close together.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mark {
    pub row: u32,
    pub rows: u32,
    pub key: u8,
    pub from: i64,
    pub to: i64,
    pub count: u32,
    /// The time that its spans cover, summed over its rows.
    pub covered: i64,
    /// The rest describes the longest. For a stall this is its whole window, which may have other causes too.
    pub length: i64,
    pub member: Option<u32>,
    pub partition: Option<u32>,
}

/// As an array, since the names of the fields would be most of the page.
impl Serialize for Mark {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { row, rows, key, from, to, count, length, member, partition, .. } = self;
        let percent = (self.density() * 100.0).round() as u8;
        (row, key, from, to, count, length, member, partition, rows, percent).serialize(serializer)
    }
}

impl Mark {
    pub fn new(row: u32, key: u8, from: trace::Time, to: trace::Time) -> Self {
        let length = (to - from).ms();
        let (from, to) = (from.ms(), to.ms());
        Self { row, rows: 1, key, from, to, count: 1, covered: to - from, length, member: None, partition: None }
    }

    /// The share of it that its spans cover. Where that is small it is drawn pale, so as not to pass for one long span.
    pub fn density(&self) -> f64 {
        if self.to > self.from {
            self.covered as f64 / (f64::from(self.rows) * (self.to - self.from) as f64)
        } else {
            1.0
        }
    }

    fn join(&mut self, next: &Self) {
        let longest = if next.length > self.length { *next } else { *self };
        let beside = next.row == self.row;
        let overlap = if beside { (self.to.min(next.to) - next.from).clamp(0, next.covered) } else { 0 };
        *self = Self {
            row: self.row,
            rows: self.rows + u32::from(!beside),
            from: self.from.min(next.from),
            to: self.to.max(next.to),
            count: self.count + next.count,
            covered: self.covered + next.covered - overlap,
            ..longest
        };
    }
}

impl Key {
    pub fn new(name: String, colour: Colour, quiet: bool) -> Self {
        Self { name, colour, ink: colour.ink(), quiet }
    }
}

impl Rows {
    /// Groups `count` things into at most `most` rows. Each row is labelled with the first on it.
    pub fn new(noun: &str, count: usize, most: usize, name: impl Fn(usize) -> String) -> Self {
        let per_row = count.div_ceil(most).max(1);
        let names: Vec<_> = (0..count).step_by(per_row).map(name).collect();
        let labels = (0..).zip(&names).map(|(row, name)| Label { row, rows: 1, text: name.clone() }).collect();
        let mut title = crate::number::counted(count, noun);
        if per_row > 1 {
            title += &format!(", {per_row} to a row");
        }
        Self { title, per_row, names, labels }
    }
}

impl Track {
    /// Joins neighbours, the closest first, until there are at most `most` marks or one for each row and key.
    ///
    /// The spans come row by row, and each row is joined as it comes, so that millions need not all be held.
    pub fn new(rows: Rows, keys: Vec<Key>, by_row: impl Iterator<Item = Vec<Mark>> + Clone, most: usize) -> Self {
        let (spans, end) = by_row.clone().flatten().fold((0, 0), |(spans, end), mark| (spans + 1, mark.to.max(end)));
        let crowded = spans > 150 * rows.names.len() * rows.per_row;
        let (mut marks, mut gaps) = (Vec::new(), VecDeque::from_iter(widening(end)));
        for mut row in by_row {
            if spans > most {
                row.sort_by_key(|mark| (mark.key, mark.from));
                join_along(&mut row, 0);
                join_along(&mut row, gaps[0]);
                // No gap will do at which one row alone has too many.
                while row.len() > most && gaps.len() > 1 {
                    gaps.pop_front();
                    join_along(&mut row, gaps[0]);
                }
            }
            marks.append(&mut row);
        }
        if spans > most {
            for gap in gaps {
                join_along(&mut marks, gap);
                if marks.len() <= most {
                    break;
                }
                let blocks = join_down(marks.clone(), gap);
                if blocks.len() <= most {
                    marks = blocks;
                    break;
                }
            }
        }
        marks.sort_by_key(|mark| {
            let layer = if keys[usize::from(mark.key)].quiet { mark.key } else { u8::MAX };
            (layer, Reverse(mark.to - mark.from), mark.from, mark.key, mark.row)
        });
        marks.shrink_to_fit();
        Self { rows, keys, marks, crowded }
    }

    pub fn key_of(&self, mark: &Mark) -> &Key {
        &self.keys[usize::from(mark.key)]
    }
}

/// Takes one-row marks in order of row, key and start, and joins those of a row that are at most `gap` apart.
fn join_along(marks: &mut Vec<Mark>, gap: i64) {
    marks.dedup_by(|next, kept| {
        let near = (kept.row, kept.key) == (next.row, next.key) && next.from - kept.to <= gap;
        near.then(|| kept.join(next)).is_some()
    });
}

/// Joins the marks of neighbouring rows whose ends are at most `gap` apart, as an eager rebalance leaves them.
fn join_down(mut marks: Vec<Mark>, gap: i64) -> Vec<Mark> {
    let look = |mark: &Mark| (mark.key, mark.from / (gap + 1), mark.to / (gap + 1));
    marks.sort_by_cached_key(look);
    marks.dedup_by(|next, kept| {
        let below = next.row == kept.row + kept.rows && look(next) == look(kept);
        below.then(|| kept.join(next)).is_some()
    });
    marks
}

/// Distances from zero up to `end` or beyond, each twice the last.
pub fn widening(end: i64) -> impl Iterator<Item = i64> {
    std::iter::successors(Some(0), move |&gap| (gap < end).then(|| (2 * gap).max(end / 20_000).max(1)))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use trace::Time;

    use super::*;
    use crate::layout::palette::RED;

    /// Three rows that each have 50 spans of 10 ms, a second apart.
    fn comb(most: usize) -> Vec<Mark> {
        let tooth = |row, second| Mark::new(row, 0, Time::from_secs(second), Time::from_ms(second * 1_000 + 10));
        thinned(&Vec::from_iter((0..3).flat_map(|row| (0..50).map(move |second| tooth(row, second)))), most)
    }

    fn thinned(marks: &[Mark], most: usize) -> Vec<Mark> {
        let keys = (0..2).map(|_| Key::new(String::new(), RED, false)).collect();
        let by_row = (0..3).map(|row| marks.iter().copied().filter(|mark| mark.row == row).collect());
        Track::new(Rows::new("row", 3, 3, |row| row.to_string()), keys, by_row, most).marks
    }

    #[test]
    fn short_spans_do_not_pass_for_a_long_one() {
        assert!(comb(50).iter().all(|mark| (mark.rows, mark.to - mark.from, mark.density()) == (3, 10, 1.0)));
        assert!(comb(3).iter().all(|mark| mark.count == 50 && mark.density() < 0.011));
    }

    #[test]
    fn marks_are_joined_no_further_than_is_needed() {
        let span = |row, nth: i64| Mark::new(row, 0, Time::from_secs(nth / 5 * 10), Time::from_secs(nth / 5 * 10 + 1));
        let marks = Vec::from_iter((0..3).flat_map(|row| (0..50).map(move |nth| span(row, nth))));
        assert_eq!([150, 149, 30, 29, 10, 9].map(|most| thinned(&marks, most).len()), [150, 30, 30, 10, 10, 3]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn thinning_hides_no_span(
            spans in prop::collection::vec((0..3u32, 0..2u8, 0..86_400_000i64, 0..5_000i64), 1..80), most in 6..40usize,
        ) {
            let mark = |&(row, key, from, length)| Mark::new(row, key, Time::from_ms(from), Time::from_ms(from + length));
            let marks: Vec<_> = spans.iter().map(mark).collect();
            let joined = thinned(&marks, most);

            prop_assert!(joined.len() <= most);
            prop_assert_eq!(joined.iter().map(|mark| mark.count as usize).sum::<usize>(), marks.len());
            for mark in marks {
                let covers = |kept: &Mark| {
                    let inside = kept.from <= mark.from && mark.to <= kept.to;
                    let on_its_row = (kept.row..kept.row + kept.rows).contains(&mark.row);
                    kept.key == mark.key && on_its_row && inside && kept.length >= mark.length
                };
                prop_assert!(joined.iter().any(covers));
            }
        }
    }
}
