//! The messages of the longest rebalances, in bounded memory.

use std::collections::{BTreeSet, VecDeque};

use trace::{Api, Leg, Message, Time};

use crate::Rebalance;

/// The request that starts a rebalance, and those that lead to it, come a little before it.
const LEAD_IN: Time = Time::from_secs(1);
/// As many as the page lists.
const DIAGRAMS: usize = 200;
/// A diagram with more than this is cut down to the members that matter, and then to its two ends.
const MESSAGES_EACH: usize = 400;
/// A rebalance that goes on and on keeps no more than this while it lasts.
const BUFFERED: usize = 1 << 20;

#[derive(Default)]
pub struct Messages {
    recent: VecDeque<(Time, Message)>,
    /// The rebalances that have a diagram, by length and then place.
    kept: BTreeSet<(Time, usize)>,
}

impl Messages {
    /// Remembers all from `since` on, and what could lead into a rebalance that has not begun.
    pub fn add(&mut self, at: Time, message: Message, since: Option<Time>) {
        // Commits go on all the time and say nothing of the rebalance, unless they are refused.
        if message.api == Api::OffsetCommit && !matches!(message.leg, Leg::Response(Some(_))) {
            return;
        }
        let from = since.unwrap_or(at) - LEAD_IN;
        while self.recent.pop_front_if(|oldest| oldest.0 < from).is_some() {}
        if self.recent.len() >= BUFFERED {
            self.recent.drain(BUFFERED / 4..BUFFERED * 3 / 4);
        }
        self.recent.push_back((at, message));
    }

    /// Gives the rebalance those of its messages that it lacks.
    pub fn attach(&mut self, rebalance: &mut Rebalance) {
        let from = rebalance.messages.last().map_or(rebalance.start - LEAD_IN, |last| last.0 + Time(1));
        let first = self.recent.partition_point(|sent| sent.0 < from);
        // Heartbeats from before the start are only noise.
        let matters = |(at, message): &&(Time, Message)| {
            *at >= rebalance.start || message.api != Api::Heartbeat && Some(message.consumer) == rebalance.consumer
        };
        let sent = self.recent.range(first..).take_while(|sent| sent.0 <= rebalance.end).filter(matters);
        let sent: Vec<_> = sent.copied().collect();
        rebalance.messages.extend(sent);
    }

    /// Cuts the last rebalance's diagram down to size, and drops that of the shortest if there are too many.
    pub fn trim(&mut self, rebalances: &mut [Rebalance]) {
        let Some(place) = rebalances.len().checked_sub(1) else { return };
        let last = &mut rebalances[place];
        if last.messages.len() > MESSAGES_EACH {
            let cast = [last.leader, last.consumer, last.held_up.map(|held_up| held_up.consumer)];
            last.messages.retain(|(_, message)| cast.contains(&Some(message.consumer)));
        }
        if last.messages.len() > MESSAGES_EACH {
            last.messages.drain(MESSAGES_EACH / 2..last.messages.len() - MESSAGES_EACH / 2);
        }
        last.messages.shrink_to_fit();
        self.kept.insert((last.length(), place));
        if self.kept.len() > DIAGRAMS
            && let Some((_, shortest)) = self.kept.pop_first()
        {
            rebalances[shortest].messages = Vec::new();
        }
    }
}
