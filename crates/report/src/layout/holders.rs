//! Which row a partition is on, and who holds it.

use std::collections::BTreeSet;

use itertools::Itertools;
use measure::{History, Holding};
use scenario::Scenario;
use serde::{Serialize, Serializer};
use trace::{PartitionId, Time};

use super::marks::{Label, Rows, widening};
use super::{member_of, shortened};
use crate::number::count;

const MOST_ROWS: usize = 200;
/// Up to this many partitions each row has room for its name and its holder's.
const NAMED_ROWS: usize = 32;

#[derive(Serialize)]
pub struct Holders {
    /// What is drawn, in order of start. A row of several partitions shows the holder of its first.
    pub bands: Vec<Band>,
    /// The axis names each band that starts at t = 0.
    pub by_holder: bool,
    /// Partition, member, from and to, exactly, for the partitions whose id is a multiple of `stride` (0: none).
    holdings: Vec<(u32, u32, i64, i64)>,
    stride: u32,
    topics: Vec<Topic>,
}

/// Neighbouring rows that one member holds for the same time.
#[derive(Clone, Copy)]
pub struct Band {
    pub row: u32,
    pub rows: u32,
    pub from: i64,
    pub to: i64,
    pub member: u32,
}

impl Serialize for Band {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (self.row, self.rows, self.from, self.to, self.member).serialize(serializer)
    }
}

#[derive(Serialize)]
struct Topic {
    name: String,
    /// The id of its partition 0.
    first: u32,
    /// From when it has how many partitions.
    widths: Vec<(i64, u32)>,
}

/// By partition: its row, and whether it is the first on it. A topic that the group never reads has no rows.
pub type RowOf = [Option<(u32, bool)>];

///
/// Many partitions are sorted by their first holder. Otherwise a sticky assignment is a field of thin stripes, and one
/// member's stall is spread over all of it.
pub fn partition_rows(scenario: &Scenario, history: &History, name: impl Fn(u32) -> String) -> (Rows, Box<RowOf>) {
    let logs = &history.setup.logs;
    let first = |partition| Some(member_of(history, history.holdings.of(partition).next()?.consumer));
    let first_holder: Vec<_> = logs.partitions().map(first).collect();
    let is_met = |one: &PartitionId| first_holder[one.index()].is_some() || history.stalls.of(*one).next().is_some();
    let mut read: BTreeSet<_> = logs.partitions().filter(is_met).map(|one| logs.topic_of(one)).collect();
    read.extend(scenario.pools.iter().flat_map(|pool| &pool.topics));
    let mut order: Vec<PartitionId> = logs.partitions().filter(|&one| read.contains(&logs.topic_of(one))).collect();
    let by_holder = order.len() > NAMED_ROWS;
    if by_holder {
        order.sort_by_key(|partition| first_holder[partition.index()].unwrap_or(u32::MAX));
    }
    let mut rows = Rows::new("partition", order.len(), MOST_ROWS, |place| shortened(&logs.name_of(order[place])));
    let has_key = |&one: &PartitionId| {
        logs.plan(logs.topic_of(one)).hot_keys.get(logs.number_of(one) as usize).is_some_and(|&share| share > 0.0)
    };
    let added = order.iter().filter(|&&one| logs.created_at(one) > Time::ZERO).count();
    for (many, words) in
        [(added, "of them added later"), (order.iter().filter(|one| has_key(one)).count(), "with a hot key")]
    {
        if many > 0 {
            rows.title += &format!(", {} {words}", count(many as i64));
        }
    }
    if by_holder {
        let holders: Vec<_> = order.iter().step_by(rows.per_row).map(|first| first_holder[first.index()]).collect();
        rows.title += ", sorted by first holder";
        rows.labels.clear();
        for block in holders.chunk_by(PartialEq::eq) {
            let row = rows.labels.last().map_or(0, |last| last.row + last.rows);
            let text = block[0].map_or_else(|| "never held".to_owned(), &name);
            rows.labels.push(Label { row, rows: block.len() as u32, text });
        }
    }
    for label in &mut rows.labels {
        let places = order.iter().skip(label.row as usize * rows.per_row);
        if places.take(label.rows as usize * rows.per_row).any(has_key) {
            label.text += " (hot key)";
        }
    }
    let mut row_of = vec![None; first_holder.len()];
    for (place, partition) in order.iter().enumerate() {
        row_of[partition.index()] = Some(((place / rows.per_row) as u32, place.is_multiple_of(rows.per_row)));
    }
    (rows, row_of.into())
}

impl Holders {
    pub fn new(history: &History, row_of: &RowOf, budget: usize) -> Self {
        let logs = &history.setup.logs;
        let exact = |holding: Holding| {
            (holding.partition.0, member_of(history, holding.consumer), holding.start.ms(), holding.end.ms())
        };
        let held = |partition| history.holdings.of(partition).map(exact);
        let most = budget / 2;
        let stride = history.holdings.len().div_ceil(most).max(1) as u32;
        let sampled = logs.partitions().step_by(stride as usize).flat_map(held);
        let holdings: Vec<_> = sampled.collect();
        // Even one partition can change hands too often to list.
        let (stride, holdings) = if holdings.len() > 2 * most { (0, Vec::new()) } else { (stride, holdings) };

        let drawn = logs.partitions().filter_map(|one| Some((one, row_of[one.index()].filter(|it| it.1)?.0)));
        let on_row = |(partition, row)| {
            held(partition).map(|(_, member, from, to)| Band { row, rows: 1, from, to, member }).collect()
        };
        let topic = |topic| Topic {
            name: shortened(&logs.plan(topic).name),
            first: logs.partition(topic, 0).0,
            widths: logs.plan(topic).widths.iter().map(|&(from, width)| (from.ms(), width)).collect(),
        };
        Self {
            bands: bands(drawn.map(on_row), history.setup.duration.ms(), budget / 8),
            by_holder: row_of.iter().flatten().count() > NAMED_ROWS,
            holdings,
            stride,
            topics: logs.topics().filter(|&id| row_of[logs.partition(id, 0).index()].is_some()).map(topic).collect(),
        }
    }

    pub fn members(&self) -> impl Iterator<Item = u32> {
        self.bands.iter().map(|band| band.member).chain(self.holdings.iter().map(|holding| holding.1))
    }
}

/// Takes one-row bands, each row's in order. While there are too many, a band swallows those that start soon after it.
fn bands(by_row: impl Iterator<Item = Vec<Band>>, duration: i64, most: usize) -> Vec<Band> {
    // What one row alone needs, all will, so each is thinned that far as it comes.
    let mut needed = -1;
    let mut thin = |bands: &mut Vec<Band>| {
        for soon in widening(duration) {
            if bands.len() <= most && soon > needed {
                break;
            }
            needed = needed.max(soon);
            bands.dedup_by(|next, kept| {
                let same = next.member == kept.member && next.from - kept.to <= soon;
                let swallowed = next.row == kept.row && (same || next.to - kept.from <= soon);
                if swallowed {
                    kept.to = kept.to.max(next.to);
                }
                swallowed
            });
        }
    };
    let mut bands = by_row.update(&mut thin).concat();
    thin(&mut bands);
    bands.sort_by_key(|band| (band.from, band.to, band.member, band.row));
    bands.dedup_by(|next, kept| {
        let below =
            (next.from, next.to, next.member, next.row) == (kept.from, kept.to, kept.member, kept.row + kept.rows);
        kept.rows += u32::from(below);
        below
    });
    bands.shrink_to_fit();
    bands
}
