//! The rebalances that a reader can choose from, with their phases and messages.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use measure::History;
use serde::Serialize;
use trace::{Leg, Message, Time, Timeout, Trigger};

use super::palette::*;
use super::{member_of, shortened};
use crate::{number, transcript};

const MOST_LISTED: usize = 200;
/// A longer diagram keeps only the leader, the trigger and the slowest member, and then only its two ends.
const MOST_ARROWS: usize = 400;
const FEWEST_ARROWS: usize = 40;
/// A listed rebalance takes as much room as this many arrows.
const WEIGHT: usize = 12;

#[derive(Serialize)]
pub struct Rebalance {
    /// From 1, among all of the run.
    number: usize,
    from: f64,
    to: f64,
    /// The start of the first phase, which lies before `from`.
    began: f64,
    finished: bool,
    trigger: String,
    held_up: Option<String>,
    rounds: u32,
    moved: i64,
    phases: Vec<(&'static str, f64, Colour)>,
    /// The members that matter most, each with its part: "leader", "trigger" or "slowest".
    roles: Vec<(u32, &'static str)>,
    arrows: Vec<Arrow>,
    /// Messages that the diagram leaves out of its middle.
    skipped: usize,
}

/// When it was sent, the member, whether it is a request, what it says, and how many times it came in a row.
#[derive(Serialize)]
struct Arrow(f64, u32, bool, String, u32);

impl Rebalance {
    pub fn members(&self) -> impl Iterator<Item = u32> {
        self.roles.iter().map(|role| role.0).chain(self.arrows.iter().map(|arrow| arrow.1))
    }

    fn new(history: &History, index: usize) -> Self {
        let rebalance = &history.rebalances[index];
        let name = |consumer| shortened(history.name_of(consumer));
        let slowest = rebalance.held_up.map(|held_up| held_up.consumer);
        let roles = [(rebalance.leader, "leader"), (rebalance.consumer, "trigger"), (slowest, "slowest")];
        let phases = rebalance.phases.named().into_iter().zip([FAINT, RED, BLUE, AMBER, GREEN]);
        let who = rebalance.consumer.map_or_else(|| "a member".to_owned(), name);
        Self {
            number: index + 1,
            from: millis(rebalance.start),
            to: millis(rebalance.end),
            began: millis(rebalance.began()),
            finished: rebalance.finished,
            trigger: trigger(rebalance.trigger, &who),
            held_up: rebalance.held_up.map(|held_up| {
                format!("{}, {}, for {}", name(held_up.consumer), held_up.doing, number::length(held_up.waited))
            }),
            rounds: rebalance.rounds,
            moved: rebalance.partitions_moved,
            phases: phases.map(|((name, length), colour)| (name, millis(length), colour)).collect(),
            roles: roles.into_iter().filter_map(|(who, role)| Some((member_of(history, who?), role))).collect(),
            arrows: Vec::new(),
            skipped: 0,
        }
    }

    fn draw(&mut self, history: &History, most: usize) {
        self.arrows = arrows(history, &history.rebalances[self.number - 1].messages);
        if self.arrows.len() > most {
            self.arrows.retain(|arrow| self.roles.iter().any(|role| role.0 == arrow.1));
        }
        if self.arrows.len() > most {
            self.skipped = self.arrows.drain(most / 2..self.arrows.len() - most / 2).len();
        }
    }
}

/// The longest rebalances, in order of start. They share the room for diagrams, which goes to the longest first.
pub fn longest(history: &History, budget: usize) -> Vec<Rebalance> {
    let mut order: Vec<usize> = (0..history.rebalances.len()).collect();
    order.sort_by_key(|&index| Reverse(history.rebalances[index].length()));
    order.truncate((budget / 2 / WEIGHT).clamp(1, MOST_LISTED));
    let mut listed: Vec<_> = order.into_iter().map(|index| Rebalance::new(history, index)).collect();
    let mut left = budget.saturating_sub(listed.len() * WEIGHT);
    for (waiting, rebalance) in (1..=listed.len()).rev().zip(&mut listed) {
        if left < FEWEST_ARROWS {
            break;
        }
        rebalance.draw(history, (left / waiting).clamp(FEWEST_ARROWS, MOST_ARROWS));
        left -= rebalance.arrows.len();
    }
    listed.sort_by_key(|rebalance| rebalance.number);
    listed
}

/// A member's request that gets the same answer again and again is counted rather than drawn. The last of them is
/// drawn, since under KIP-848 it may have brought a new assignment.
fn arrows(history: &History, messages: &[(Time, Message)]) -> Vec<Arrow> {
    let mut by_member: BTreeMap<u32, Vec<usize>> = BTreeMap::new();
    for (index, (_, message)) in messages.iter().enumerate() {
        by_member.entry(member_of(history, message.consumer)).or_default().push(index);
    }
    let said = |&index: &usize| (messages[index].1.api, messages[index].1.leg, messages[index].1.generation);
    let mut times = vec![1; messages.len()];
    for own in by_member.values() {
        let exchanges: Vec<_> = own.chunk_by(|_, next| said(next).1 != Leg::Request).collect();
        for alike in exchanges.chunk_by(|one, next| one.iter().map(said).eq(next.iter().map(said))) {
            if let [first, between @ .., _last] = alike
                && between.len() > 1
            {
                first.iter().for_each(|&index| times[index] += between.len() as u32);
                between.iter().copied().flatten().for_each(|&index| times[index] = 0);
            }
        }
    }
    let arrow = |((at, message), times): (&(Time, Message), u32)| {
        Arrow(millis(*at), member_of(history, message.consumer), message.leg == Leg::Request, words(message), times)
    };
    messages.iter().zip(times).filter(|&(_, times)| times > 0).map(arrow).collect()
}

fn words(message: &Message) -> String {
    let counter = transcript::counter(message);
    match (message.leg, message.generation.filter(|&generation| generation >= 0)) {
        (Leg::Response(Some(error)), _) => format!("{:?}: {error}", message.api),
        (Leg::Response(None), Some(number)) => format!("{:?}: {counter} {number}", message.api),
        (Leg::Response(None), None) => format!("{:?}: OK", message.api),
        (Leg::Request, Some(number)) if counter == "epoch" => format!("{:?} (epoch {number})", message.api),
        (Leg::Request, _) => format!("{:?}", message.api),
    }
}

fn trigger(trigger: Trigger, who: &str) -> String {
    match trigger {
        Trigger::Join => format!("{who} joined"),
        Trigger::Leave => format!("{who} left"),
        Trigger::Evicted(Timeout::Session) => format!("{who}'s session timed out"),
        Trigger::Evicted(Timeout::Poll) => format!("{who} missed max.poll.interval.ms"),
        Trigger::Evicted(Timeout::Rebalance) => format!("{who} missed the rebalance timeout"),
        Trigger::Evicted(Timeout::FirstJoin) => format!("{who}'s first join timed out"),
        Trigger::SecondRound => format!("{who} rejoined after a revoke"),
        Trigger::Subscription => format!("{who} changed its subscription"),
        Trigger::Metadata => "a topic gained partitions".to_owned(),
        Trigger::Rejoin => format!("{who} rejoined"),
        Trigger::Migration => "the group changed protocol".to_owned(),
    }
}

/// Messages are less than a millisecond apart.
fn millis(time: Time) -> f64 {
    time.micros_f64() / 1e3
}
