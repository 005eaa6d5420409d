//! The three tracks of a run: stalls, members and the coordinator.

use std::collections::BTreeMap;

use itertools::Itertools;
use measure::{History, MemberState, Span, StallCause};
use serde::Serialize;
use trace::GroupState;

use super::holders::RowOf;
use super::marks::{Key, Mark, Rows, Track, widening};
use super::member_of;
use super::palette::*;

const MOST_MEMBER_ROWS: usize = 100;
/// The key of an outage in the coordinator's track, which follows those of the group's states.
pub const OUTAGE: u8 = 6;
const ABSENCE: u8 = OUTAGE + 1;
/// More brokers than this that go away share one row.
const MOST_BROKER_ROWS: usize = 9;
/// A member's name takes as much room as this many changes of state.
const NAME_WEIGHT: usize = 2;

/// A state has the colour of the stall that it causes.
const MEMBER_STATES: [(MemberState, Colour, bool); MemberState::ALL.len()] = [
    (MemberState::Down, FAINT, true),
    (MemberState::Starting, TINTS[4], true),
    (MemberState::Polling, TINTS[0], true),
    (MemberState::Joining, SALMON, false),
    (MemberState::Callback, AMBER, false),
    (MemberState::Paused, BLUE, false),
    (MemberState::Blocked, PLUM, false),
    (MemberState::Poisoned, GREEN, false),
    (MemberState::Disconnected, LILAC, false),
    (MemberState::AwaitingCoordinator, CYAN, false),
    (MemberState::Retrying, PINK, false),
    (MemberState::Closing, INK, false),
];

/// What each member was doing when. The members' track cannot say, where its marks are joined.
#[derive(Default, Serialize)]
pub struct States {
    /// By member: from when it was in which of the track's states.
    changes: BTreeMap<u32, Vec<(i64, u8)>>,
    /// States of fewer milliseconds than this are left out.
    shortest: i64,
}

impl States {
    pub fn members(&self) -> impl Iterator<Item = u32> {
        self.changes.keys().copied()
    }
}

pub fn stalls(history: &History, rows: Rows, row_of: &RowOf, most: usize) -> Track {
    let key = |cause: StallCause| {
        let colour = match cause {
            StallCause::NoHolder => RED,
            StallCause::Dead => INK,
            StallCause::Paused => BLUE,
            StallCause::Blocked => PLUM,
            StallCause::Poisoned => GREEN,
            StallCause::Disconnected => LILAC,
            StallCause::Callback => AMBER,
            StallCause::Coordinator => CYAN,
            StallCause::Retry => PINK,
            StallCause::Broker => BROWN,
        };
        Key::new(cause.to_string(), colour, false)
    };
    let mut on_row = vec![Vec::new(); rows.names.len()];
    for (partition, place) in history.setup.logs.partitions().zip(row_of) {
        place.iter().for_each(|&(row, _)| on_row[row as usize].push(partition));
    }
    let marks = (0..).zip(on_row).map(|(row, partitions)| {
        let stalls = partitions.into_iter().flat_map(|partition| history.stalls.of(partition));
        let marks = stalls.sorted_by_key(|stall| stall.start).flat_map(|stall| {
            stall.parts.into_iter().map(move |part| Mark {
                length: (stall.end - stall.start).ms(),
                member: part.holder.map(|holder| member_of(history, holder)),
                partition: Some(stall.partition.0),
                ..Mark::new(row, part.cause as u8, part.start, part.end)
            })
        });
        marks.collect()
    });
    Track::new(rows, StallCause::ALL.map(key).into(), marks, most)
}

pub fn members(history: &History, count: usize, name: impl Fn(u32) -> String, most: usize) -> Track {
    let rows = Rows::new("member", count, MOST_MEMBER_ROWS, |member| name(member as u32));
    let mut on_row = vec![Vec::new(); rows.names.len()];
    history.lives.iter().for_each(|life| on_row[life.member / rows.per_row].push(life));
    let marks = (0..).zip(on_row).map(|(row, lives)| {
        let marks = lives.into_iter().flat_map(|life| {
            life.states.iter().map(move |span| Mark {
                member: Some(life.member as u32),
                ..Mark::new(row, place(&MEMBER_STATES, span.state), span.start, span.end)
            })
        });
        marks.collect()
    });
    Track::new(rows, keys(&MEMBER_STATES, MemberState::to_string), marks, most)
}

/// Has about `most` changes, or none if the members alone are too many for that.
pub fn states(history: &History, most: usize) -> States {
    let within = |shortest: i64| {
        let (mut changes, mut count) = (BTreeMap::<u32, Vec<_>>::new(), 0);
        for life in &history.lives {
            // The last is how it ends.
            let is_kept = |&(index, span): &(usize, &Span<_>)| {
                (span.end - span.start).ms() >= shortest || index + 1 == life.states.len()
            };
            let own = changes.entry(life.member as u32).or_insert_with(|| {
                count += NAME_WEIGHT;
                Vec::new()
            });
            for (_, span) in life.states.iter().enumerate().filter(is_kept) {
                let key = place(&MEMBER_STATES, span.state);
                if own.last().is_none_or(|&(_, last)| last != key) {
                    own.push((span.start.ms(), key));
                    count += 1;
                }
            }
            if count > most {
                return None;
            }
        }
        Some(States { changes, shortest })
    };
    widening(history.setup.duration.ms()).find_map(within).unwrap_or_default()
}

/// The group's states and the coordinator's outages, and below them a row for each broker that went away.
pub fn coordinator(history: &History, most: usize) -> Track {
    const STATES: [(GroupState, Colour, bool); OUTAGE as usize] = [
        (GroupState::Empty, FAINT, true),
        (GroupState::Stable, TINTS[0], true),
        (GroupState::PreparingRebalance, RED, false),
        (GroupState::CompletingRebalance, AMBER, false),
        (GroupState::Assigning, LILAC, false),
        (GroupState::Reconciling, BLUE, false),
    ];
    let mut keys = keys(&STATES, |state| format!("{state:?}"));
    keys.push(Key::new("moving to another broker".to_owned(), INK, false));
    let states = history.coordinator.iter().map(|span| Mark::new(0, place(&STATES, span.state), span.start, span.end));
    let outages = history.outages.iter().map(|outage| Mark::new(0, OUTAGE, outage.start, outage.end));
    let (mut names, mut marks) = (vec!["group".to_owned()], vec![states.chain(outages).collect_vec()]);

    let absences = crate::absences::of(history);
    let has_room = absences.iter().map(|(broker, _)| broker).unique().count() <= MOST_BROKER_ROWS;
    let by_row = absences.into_iter().into_group_map_by(|&(broker, _)| has_room.then_some(broker));
    for (row, (broker, own)) in (1..).zip(by_row.into_iter().sorted_by_key(|&(broker, _)| broker)) {
        names.push(broker.map_or("brokers".to_owned(), |broker| format!("broker {broker}")));
        marks.push(own.into_iter().map(|(_, away)| Mark::new(row, ABSENCE, away.start, away.end)).collect());
    }
    let title = if names.len() > 1 { "Coordinator and brokers" } else { "Coordinator" }.to_owned();
    keys.push(Key::new("away".to_owned(), BROWN, false));
    let rows = Rows { title, ..Rows::new("row", names.len(), names.len(), |row| names[row].clone()) };
    Track::new(rows, keys, marks.into_iter(), most)
}

fn keys<State>(states: &[(State, Colour, bool)], name: impl Fn(&State) -> String) -> Vec<Key> {
    states.iter().map(|(state, colour, quiet)| Key::new(name(state), *colour, *quiet)).collect()
}

fn place<State: PartialEq>(states: &[(State, Colour, bool)], state: State) -> u8 {
    states.iter().position(|(listed, ..)| *listed == state).expect("every state has a colour") as u8
}
