//! Makes a log's raw offsets into readings: takes out resets, bridges gaps, and finds what an operator moved.

use trace::Time;

use super::Reading;
use super::grid::{Column, MOST_OFFSET, between};

/// An end that falls and is back within so many readings came from a follower, or from a failed request.
const BRIEF: usize = 3;
/// One that drops to under half may jump back after as many as this.
const LONGEST_DROP: usize = 100;
/// A stale commit moves an offset back by a batch or so. More than this much of the traffic is a rewind.
const REWIND: Time = Time::from_secs(60);

/// The first time at which each of these befell any log of a topic.
#[derive(Default)]
pub(super) struct Upsets {
    pub recreated: Option<Time>,
    pub moved: Option<Time>,
    pub added: Option<Time>,
}

/// An end that never falls, and at each time what was added to the raw one. `None` if it is nowhere known.
pub(super) fn steady(raw: &[Option<i64>], times: &[Time]) -> Option<(Vec<i64>, Vec<i64>)> {
    let known = Vec::from_iter(raw.iter().enumerate().filter_map(|(index, end)| Some((index, (*end)?))));
    let &(mut last, mut level) = known.first()?;
    let (mut ends, mut shifts, mut shift) = (vec![level; last + 1], vec![0; last + 1], 0);
    for (position, &(index, end)) in known.iter().enumerate().skip(1) {
        let (from, old_shift) = ((times[last], ends[last]), shift);
        if end < level {
            let ahead = &known[position..known.len().min(position + LONGEST_DROP)];
            let back = ahead.iter().position(|later| later.1 >= level);
            if back.is_some_and(|back| back <= BRIEF || ahead[back - 1].1 < level / 2) {
                continue;
            }
            // A new log or counter starts at zero, so all that it has is new. A truncated log keeps most of its own.
            shift = (shift + level - if end < level / 2 { 0 } else { end }).min(MOST_OFFSET);
        }
        let to = (times[index], (end + shift).clamp(from.1, MOST_OFFSET.max(from.1)));
        ends.extend(times[last + 1..index].iter().map(|&at| between(from, to, at)));
        shifts.resize(index, old_shift);
        ends.push(to.1);
        shifts.push(shift);
        (last, level) = (index, end);
    }
    ends.resize(times.len(), ends[last]);
    shifts.resize(times.len(), shift);
    Some((ends, shifts))
}

/// `members` is the group's size at each time, or empty.
pub(super) fn readings(
    (raw_ends, commits): (Column, Column),
    times: &[Time],
    members: &[Option<u32>],
    upsets: &mut Upsets,
) -> Option<Vec<Reading>> {
    let (ends, shifts) = steady(&raw_ends, times)?;
    let earliest = |upset: &mut Option<Time>, at: Time| *upset = Some(upset.map_or(at, |first| first.min(at)));
    if let Some(first @ 1..) = raw_ends.iter().position(Option::is_some).filter(|&first| first > BRIEF) {
        earliest(&mut upsets.added, times[first]);
    }
    let rate = (ends[ends.len() - 1] - ends[0]) as f64 / (times[times.len() - 1] - times[0]).secs_f64();
    let rewind = (rate * REWIND.secs_f64()).max(1_000.0) as i64;
    let is_empty = |index: usize| members.get(index) == Some(&Some(0));
    let ever_has_members = members.iter().any(|&size| size > Some(0));
    let (mut last_raw, mut stale, mut last) = (None, None, None::<(usize, i64)>);
    let reading = |index: usize| {
        let (end, shift) = (ends[index], shifts[index]);
        if index > 0 && shift != shifts[index - 1] {
            earliest(&mut upsets.recreated, times[index]);
            (stale, last) = (last_raw, None);
        }
        last_raw = commits[index].or(last_raw);
        // A commit in a log that is gone says nothing of the new one.
        let is_of_this_log = |&raw: &i64| raw + shift <= end || Some(raw) != stale && raw / 2 <= end - shift + rewind;
        let committed = commits[index].filter(is_of_this_log).map(|raw| (raw + shift).min(end));
        let is_moved = committed.zip(last).is_some_and(|(now, (then, before))| {
            // The last member's commit may show only in the first reading without it.
            let is_unread = ever_has_members && then > 0 && (then - 1..=index).all(is_empty);
            now < before - rewind || is_unread && now != before
        });
        last = committed.map(|committed| (index, committed)).or(last);
        if is_moved {
            earliest(&mut upsets.moved, times[index]);
        }
        Reading { end, committed: committed.filter(|_| !is_moved) }
    };
    Some((0..times.len()).map(reading).collect())
}
