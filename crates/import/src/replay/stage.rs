//! A log names members by ids that change, and a scenario by places that stay. So a join takes a place that some
//! member has left, which ends that member's absence, and the pool grows only when no place is free.

use std::collections::{BTreeMap, BTreeSet};

use trace::Time;

use super::{Action, Event, Replay, SHORTEST_SESSION, Step, Story, Tally, Timeouts};
use crate::evidence::Origin;
use crate::log::{What, without_uuid};

const MOST_MEMBERS: u32 = 5_000;
/// A group that forms and is then quiet for so long has a stable start instead.
const SETTLED: Time = Time::from_secs(600);
const MOST_EVENTS: usize = 5_000;
/// Joins or leaves this close together are one start-up or one shutdown.
const TOGETHER: Time = Time::from_secs(10);
/// No log says how long a static member's process was down.
const ASSUMED_RESTART: Time = Time::from_secs(2);
/// Nor by how much a pause outlasted the session.
const OVER: Time = Time::from_secs(1);
const LEAD_IN: Time = Time::from_secs(30);
const INSTANT: Time = Time::from_ms(1);

pub(super) fn play(story: &Story, timeouts: Timeouts, origin: Origin) -> Replay {
    let counted = story.steps.iter().position(|step| matches!(step.what, What::Members(_)));
    // A first playing, with places made as they prove to be needed, finds how many there were at the start.
    let mut trial = Stage::new(story, timeouts, 0);
    trial.finding_size = true;
    trial.play(&story.steps[..counted.map_or(story.steps.len(), |index| index + 1)]);

    let mut stage = Stage::new(story, timeouts, trial.first);
    stage.play(&story.steps);
    stage.finish(counted.is_some(), origin)
}

struct Place {
    who: Option<String>,
    since: Time,
    /// The event that emptied it.
    vacated: Option<usize>,
}

struct Stage<'a> {
    story: &'a Story,
    timeouts: Timeouts,
    finding_size: bool,
    places: Vec<Place>,
    events: Vec<Event>,
    /// Everyone named so far.
    known: BTreeSet<&'a str>,
    created: BTreeSet<&'a str>,
    rebalancing_since: Option<Time>,
    tally: Tally,
    first: u32,
    live: u32,
    peak: u32,
}

impl<'a> Stage<'a> {
    fn new(story: &'a Story, timeouts: Timeouts, first: u32) -> Self {
        let mut stage = Self {
            story,
            timeouts,
            finding_size: false,
            places: Vec::new(),
            events: Vec::new(),
            known: BTreeSet::new(),
            created: BTreeSet::new(),
            rebalancing_since: None,
            tally: Tally::default(),
            first: 0,
            live: 0,
            peak: 0,
        };
        (0..first).for_each(|_| stage.add_founder());
        stage
    }

    fn add_founder(&mut self) {
        self.places.push(Place { who: None, since: -Time::NEVER, vacated: None });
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
                // A new consumer under a live one's name: the process has restarted without a word.
                What::Joined if self.created.remove(who) => self.interrupt(Action::Crash, ASSUMED_RESTART, step),
                What::Replaced => self.interrupt(Action::Stop, ASSUMED_RESTART, step),
                // Several lines tell of one expulsion, and no session ends that soon after a join.
                What::Expelled
                    if self.present(who).is_some_and(|place| at < self.places[place].since + SHORTEST_SESSION) => {}
                What::Expelled => self.interrupt(Action::GcPause, session + OVER, step),
                What::Polled if self.find(who).is_none() && self.is_hung(who) => self.join(Some(who), at, step),
                What::Left => self.lose(Action::Stop, at, step),
                What::PollTimeout => self.lose(Action::Block, at - poll, step),
                What::SessionExpired => self.lose(Action::Crash, self.fell_silent(at), step),
                What::StaleSessionExpired => self.lose(Action::Block, self.fell_silent(at) - poll, step),
                What::Rebalancing => _ = self.rebalancing_since.get_or_insert(at),
                What::Members(count) => self.reconcile(count.min(MOST_MEMBERS), step, &steps[index + 1..]),
                What::Joined | What::Polled | What::Withdrawn | What::Stale => {}
            }
        }
    }

    /// A session runs from the last heartbeat, which on average came half an interval before the silence.
    fn fell_silent(&self, expired: Time) -> Time {
        expired - self.timeouts.session + self.timeouts.heartbeat.min(self.timeouts.session) / 2
    }

    fn present(&self, who: &str) -> Option<usize> {
        self.places.iter().position(|place| place.vacated.is_none() && place.who.as_deref() == Some(who))
    }

    fn is_hung(&self, who: &str) -> bool {
        self.places.iter().any(|place| place.who.as_deref() == Some(who) && self.is_blocked(place))
    }

    fn is_blocked(&self, place: &Place) -> bool {
        place.vacated.is_some_and(|event| matches!(self.events[event].action, Action::Block | Action::GcPause))
    }

    /// The place of a member that is in the group. One that is named for the first time has been there all along.
    fn find(&mut self, who: &'a str) -> Option<usize> {
        if !self.known.insert(who) {
            return self.present(who);
        }
        if self.finding_size {
            self.add_founder();
        }
        let index = self.places.iter().rposition(|place| place.vacated.is_none() && place.who.is_none())?;
        self.places[index].who = Some(who.to_owned());
        Some(index)
    }

    fn join(&mut self, who: Option<&'a str>, at: Time, step: &Step) {
        self.known.extend(who);
        self.tally.joins += 1;
        self.live += 1;
        self.peak = self.peak.max(self.live);
        // A hung client's log shows its own return. In a broker's it returns under a new id.
        let free = self.places.iter().enumerate().filter_map(|(index, place)| {
            let event = place.vacated?;
            let same = who.is_some() && place.who.as_deref() == who;
            let akin = place.who.as_deref().map(without_uuid) == who.map(without_uuid);
            let open = same || self.story.by_broker || !self.is_blocked(place);
            open.then_some((!same, !akin, event, index))
        });
        let mut place = Place { who: who.map(str::to_owned), since: at, vacated: None };
        if let Some((_, _, event, index)) = free.min() {
            place.since = at.max(self.events[event].at + INSTANT);
            self.events[event].until = Some(place.since);
            self.places[index] = place;
        } else {
            self.push(at, Action::Scale, self.places.len(), step);
            self.places.push(place);
        }
    }

    fn depart(&mut self, index: Option<usize>, action: Action, at: Time, step: &Step) {
        let Some(index) = index else { return };
        self.places[index].vacated = Some(self.events.len());
        self.live -= 1;
        match (action, step.what) {
            (Action::Block, _) => self.tally.poll_timeouts += 1,
            (Action::GcPause, _) | (Action::Crash, What::SessionExpired | What::Members(_)) => {
                self.tally.session_timeouts += 1
            }
            (_, What::Left) => self.tally.leaves += 1,
            _ => {}
        }
        self.push(at.max(self.places[index].since + INSTANT), action, index, step);
    }

    fn lose(&mut self, action: Action, at: Time, step: &'a Step) {
        let index = self.find(&step.who);
        self.depart(index, action, at, step);
    }

    /// An absence that shows only in the member's return.
    fn interrupt(&mut self, action: Action, lasting: Time, step: &'a Step) {
        self.lose(action, step.at - lasting, step);
        self.join(Some(&step.who), step.at, step);
    }

    /// Makes up the joins and leaves that the log shows only in the group's size.
    fn reconcile(&mut self, count: u32, step: &Step, later: &[Step]) {
        let at = self.rebalancing_since.take().unwrap_or(step.at);
        while self.live < count {
            if self.finding_size { self.add_founder() } else { self.join(None, at, step) }
        }
        if self.live == count {
            return;
        }
        // Who is missing shows in what each member's own log says next, if anything.
        let next: BTreeMap<&str, What> = later.iter().rev().map(|step| (step.who.as_str(), step.what)).collect();
        let suspicion = |place: &Place| match place.who.as_deref().map(|who| next.get(who)) {
            Some(Some(What::Expelled)) => (0, Action::GcPause),
            None => (1, Action::Stop),
            Some(None | Some(What::Created)) if !self.story.by_broker => (2, Action::Crash),
            Some(None) => (2, Action::Stop),
            Some(Some(_)) => (3, Action::Stop),
        };
        let live = self.places.iter().enumerate().rev().filter(|(_, place)| place.vacated.is_none());
        let mut suspects: Vec<_> = live.map(|(index, place)| (suspicion(place), index)).collect();
        suspects.sort_by_key(|((rank, _), _)| *rank);
        for ((_, action), index) in suspects.into_iter().take((self.live - count) as usize) {
            self.depart(Some(index), action, if action == Action::Stop { at } else { self.fell_silent(at) }, step);
        }
    }

    fn push(&mut self, at: Time, action: Action, place: usize, step: &Step) {
        let (seen, moment, origin) = (step.what, step.moment, step.origin.clone());
        self.events.push(Event { at, action, place: place as u32, until: None, seen, moment, origin });
    }

    fn finish(self, counted: bool, origin: Origin) -> Replay {
        let Self { story, mut events, mut first, peak, live: last, tally, .. } = self;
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
        if let Some(last_founder) = events.windows(2).take(joins).position(settles).filter(|_| first == 0) {
            first = events.drain(..=last_founder).count() as u32;
        }
        let start = events.first().map_or(Time::ZERO, |event| event.at);
        let starting_up = |event: &Event| {
            event.action == Action::Scale && (!story.by_broker && !counted || first == 0 && event.at < start + TOGETHER)
        };
        let is_incident = story.has_times() && !events.iter().all(starting_up);

        let zero = if first == 0 { start } else { start - LEAD_IN };
        for event in &mut events {
            event.at -= zero;
            event.until = event.until.map(|until| until - zero);
        }
        Replay { origin, first, peak, last, counted, events, tally, cut_short, is_incident }
    }
}
