//! A log names members by ids that change, and a scenario by numbered slots in a pool. So a join takes a slot that some
//! member has left, which ends that member's absence, and the pool grows only when no slot is free.

use std::collections::{BTreeMap, BTreeSet};

use trace::Time;

use super::events::{Action, Counts, Event, Replay};
use super::timeline::{SHORTEST_SESSION, Step, Timeline};
use crate::Origin;
use crate::history::{What, without_uuid};

const MOST_MEMBERS: u32 = 5_000;
/// A group that forms and is then quiet for so long has a stable start instead.
const SETTLED: Time = Time::from_secs(600);
const MOST_EVENTS: usize = 5_000;
/// Joins or leaves this close together are one start-up or one shutdown.
const TOGETHER: Time = Time::from_secs(10);
/// No log says how long a static member's process was down.
const ASSUMED_RESTART: Time = Time::from_secs(2);
/// No log says by how much a pause outlasted the session.
const ASSUMED_EXCESS: Time = Time::from_secs(1);
const LEAD_IN: Time = Time::from_secs(30);
const INSTANT: Time = Time::from_ms(1);

#[derive(Clone, Copy, Default)]
pub(crate) struct Timeouts {
    pub session: Time,
    pub heartbeat: Time,
    pub poll: Time,
}

pub(crate) fn replay(timeline: &Timeline, timeouts: Timeouts) -> Option<Replay> {
    let origin = timeline.steps.first()?.origin.clone();
    let counted = timeline.steps.iter().position(|step| matches!(step.what, What::Members(_)));
    // A first pass, which adds slots as they prove to be needed, finds how many members there were at the start.
    let mut trial = Slots::new(timeline, timeouts, 0);
    trial.finding_size = true;
    trial.play(&timeline.steps[..counted.map_or(timeline.steps.len(), |index| index + 1)]);

    let mut slots = Slots::new(timeline, timeouts, trial.first);
    slots.play(&timeline.steps);
    Some(slots.finish(timeline, counted.is_some(), origin))
}

struct Slot {
    who: Option<String>,
    since: Time,
    /// The index of the event in which the slot's member left.
    vacated: Option<usize>,
}

#[derive(Default)]
struct Slots<'a> {
    by_broker: bool,
    timeouts: Timeouts,
    finding_size: bool,
    slots: Vec<Slot>,
    events: Vec<Event>,
    /// The members that the log has named so far.
    known: BTreeSet<&'a str>,
    created: BTreeSet<&'a str>,
    rebalancing_since: Option<Time>,
    counts: Counts,
    first: u32,
    live: u32,
    peak: u32,
}

impl<'a> Slots<'a> {
    fn new(timeline: &'a Timeline, timeouts: Timeouts, first: u32) -> Self {
        let mut slots = Self { by_broker: timeline.by_broker, timeouts, ..Self::default() };
        (0..first).for_each(|_| slots.add_initial_member());
        slots
    }

    fn add_initial_member(&mut self) {
        self.slots.push(Slot { who: None, since: -Time::NEVER, vacated: None });
        self.first += 1;
        self.live += 1;
        self.peak += 1;
    }

    fn play(&mut self, steps: &'a [Step]) {
        let Timeouts { session, poll, .. } = self.timeouts;
        for (index, step) in steps.iter().enumerate() {
            if self.events.len() >= MOST_EVENTS {
                break;
            }
            let (who, at) = (step.who.as_str(), step.at);
            match step.what {
                What::Created => _ = self.created.insert(who),
                What::Joined if self.present(who).is_none() => {
                    self.created.remove(who);
                    self.join(Some(who), at, step);
                }
                // A new consumer has a live one's name, so the process has restarted without logging it.
                What::Joined if self.created.remove(who) => self.interrupt(Action::Crash, ASSUMED_RESTART, step),
                What::Replaced => self.interrupt(Action::Stop, ASSUMED_RESTART, step),
                // Several lines tell of one expulsion, and no session ends that soon after a join.
                What::Expelled
                    if self.present(who).is_some_and(|slot| at < self.slots[slot].since + SHORTEST_SESSION) => {}
                What::Expelled => self.interrupt(Action::GcPause, session + ASSUMED_EXCESS, step),
                What::Polled if self.find(who).is_none() && self.is_hung(who) => self.join(Some(who), at, step),
                What::Left => self.remove(Action::Stop, at, step),
                What::PollTimeout => self.remove(Action::Block, at - poll, step),
                What::SessionExpired => self.remove(Action::Crash, self.fell_silent(at), step),
                What::StaleSessionExpired => self.remove(Action::Block, self.fell_silent(at) - poll, step),
                What::Rebalancing => _ = self.rebalancing_since.get_or_insert(at),
                What::Stabilized => self.rebalancing_since = None,
                What::Members(count) => self.match_size(count.min(MOST_MEMBERS), step, &steps[index + 1..]),
                What::Joined | What::Polled | What::Withdrawn | What::Stale => {}
            }
        }
    }

    /// A session runs from the last heartbeat, which on average came half an interval before the silence.
    fn fell_silent(&self, expired: Time) -> Time {
        expired - self.timeouts.session + self.timeouts.heartbeat.min(self.timeouts.session) / 2
    }

    fn present(&self, who: &str) -> Option<usize> {
        self.slots.iter().position(|slot| slot.vacated.is_none() && slot.who.as_deref() == Some(who))
    }

    fn is_hung(&self, who: &str) -> bool {
        self.slots.iter().any(|slot| slot.who.as_deref() == Some(who) && self.is_blocked(slot))
    }

    fn is_blocked(&self, slot: &Slot) -> bool {
        slot.vacated.is_some_and(|event| matches!(self.events[event].action, Action::Block | Action::GcPause))
    }

    /// The slot of a member that is in the group. A member that is named for the first time has been there all along.
    fn find(&mut self, who: &'a str) -> Option<usize> {
        if !self.known.insert(who) {
            return self.present(who);
        }
        if self.finding_size {
            self.add_initial_member();
        }
        let index = self.slots.iter().rposition(|slot| slot.vacated.is_none() && slot.who.is_none())?;
        self.slots[index].who = Some(who.to_owned());
        Some(index)
    }

    fn join(&mut self, who: Option<&'a str>, at: Time, step: &Step) {
        self.known.extend(who);
        self.counts.joins += 1;
        self.live += 1;
        self.peak = self.peak.max(self.live);
        // A hung client's log shows its own return. In a broker's it returns under a new id.
        let free = self.slots.iter().enumerate().filter_map(|(index, slot)| {
            let event = slot.vacated?;
            let same = who.is_some() && slot.who.as_deref() == who;
            let same_prefix = slot.who.as_deref().map(without_uuid) == who.map(without_uuid);
            let open = same || self.by_broker || !self.is_blocked(slot);
            open.then_some((!same, !same_prefix, event, index))
        });
        let mut slot = Slot { who: who.map(str::to_owned), since: at, vacated: None };
        if let Some((_, _, event, index)) = free.min() {
            slot.since = at.max(self.events[event].at + INSTANT);
            self.events[event].until = Some(slot.since);
            self.slots[index] = slot;
        } else {
            self.push(at, Action::Scale, self.slots.len(), step);
            self.slots.push(slot);
        }
    }

    fn depart(&mut self, index: Option<usize>, action: Action, at: Time, step: &Step) {
        let Some(index) = index else { return };
        self.slots[index].vacated = Some(self.events.len());
        self.live -= 1;
        match (action, step.what) {
            (Action::Block, _) => self.counts.poll_timeouts += 1,
            (Action::GcPause, _) | (Action::Crash, What::SessionExpired | What::Members(_)) => {
                self.counts.session_timeouts += 1
            }
            (_, What::Left) => self.counts.leaves += 1,
            _ => {}
        }
        self.push(at.max(self.slots[index].since + INSTANT), action, index, step);
    }

    fn remove(&mut self, action: Action, at: Time, step: &'a Step) {
        let index = self.find(&step.who);
        self.depart(index, action, at, step);
    }

    /// Adds an absence that the log shows only by the member's return.
    fn interrupt(&mut self, action: Action, lasting: Time, step: &'a Step) {
        self.remove(action, step.at - lasting, step);
        self.join(Some(&step.who), step.at, step);
    }

    /// Makes up the joins and leaves that the log shows only in the group's size.
    fn match_size(&mut self, count: u32, step: &Step, later: &[Step]) {
        let at = self.rebalancing_since.take().unwrap_or(step.at);
        while self.live < count {
            if self.finding_size { self.add_initial_member() } else { self.join(None, at, step) }
        }
        if self.live == count {
            return;
        }
        // What each member's own log says next, if anything, shows which members are missing.
        let next: BTreeMap<&str, What> = later.iter().rev().map(|step| (step.who.as_str(), step.what)).collect();
        let likelihood = |slot: &Slot| match slot.who.as_deref().map(|who| next.get(who)) {
            Some(Some(What::Expelled)) => (0, Action::GcPause),
            None => (1, Action::Stop),
            Some(None | Some(What::Created)) if !self.by_broker => (2, Action::Crash),
            Some(None) => (2, Action::Stop),
            Some(Some(_)) => (3, Action::Stop),
        };
        let live = self.slots.iter().enumerate().rev().filter(|(_, slot)| slot.vacated.is_none());
        let mut candidates: Vec<_> = live.map(|(index, slot)| (likelihood(slot), index)).collect();
        candidates.sort_by_key(|((rank, _), _)| *rank);
        for ((_, action), index) in candidates.into_iter().take((self.live - count) as usize) {
            self.depart(Some(index), action, if action == Action::Stop { at } else { self.fell_silent(at) }, step);
        }
    }

    fn push(&mut self, at: Time, action: Action, slot: usize, step: &Step) {
        let (seen, moment, origin) = (step.what, step.moment, step.origin.clone());
        self.events.push(Event { at, action, slot: slot as u32, until: None, seen, moment, origin });
    }

    fn finish(self, timeline: &Timeline, counted: bool, origin: Origin) -> Replay {
        let Self { mut events, mut first, peak, live: last, counts, .. } = self;
        let cut_short = events.len() >= MOST_EVENTS;
        events.sort_by_key(|event| event.at);
        if last == 0 {
            // The whole group's shutdown is no part of an incident.
            let final_stop = events.last().map_or(Time::ZERO, |event| event.at);
            let closing = |event: &mut Event| {
                event.action == Action::Stop && event.until.is_none() && event.at + TOGETHER > final_stop
            };
            while events.pop_if(closing).is_some() {}
        }
        let joins = events.iter().take_while(|event| event.action == Action::Scale).count();
        let settles = |pair: &[Event]| pair[0].at + SETTLED < pair[1].at;
        if let Some(last_initial) = events.windows(2).take(joins).position(settles).filter(|_| first == 0) {
            first = events.drain(..=last_initial).count() as u32;
        }
        let start = events.first().map_or(Time::ZERO, |event| event.at);
        let starting_up = |event: &Event| {
            event.action == Action::Scale
                && (!timeline.by_broker && !counted || first == 0 && event.at < start + TOGETHER)
        };
        let is_incident = timeline.has_times() && !events.iter().all(starting_up);

        let zero = if first == 0 { start } else { start - LEAD_IN };
        for event in &mut events {
            event.at -= zero;
            event.until = event.until.map(|until| until - zero);
        }
        Replay { origin, first, peak, last, counted, events, counts, cut_short, is_incident }
    }
}
