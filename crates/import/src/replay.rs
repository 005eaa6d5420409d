//! From what a log says happened to a scenario's `[[events]]`.
//!
//! A log names members by ids that change, and a scenario by places that stay. So a join takes a place that some
//! member has left, which ends that member's absence, and the pool grows only when no place is free.

use std::collections::{BTreeMap, BTreeSet};

use trace::Time;

use crate::MOST_MEMBERS;
use crate::evidence::Origin;
use crate::log::{Happening, History, Moment, What, without_uuid};

/// Only this much of a log's end is replayed.
const LONGEST: Time = Time::from_secs(86_400);
const MOST_EVENTS: usize = 5_000;
/// Joins or leaves this close together are one start-up or one shutdown.
const TOGETHER: Time = Time::from_secs(10);
/// No log says how long a static member's process was down.
const ASSUMED_RESTART: Time = Time::from_secs(2);
const LEAD_IN: Time = Time::from_secs(30);
const INSTANT: Time = Time::from_ms(1);

/// A group's comings and goings, in order.
pub(crate) struct Story {
    steps: Vec<Step>,
    pub by_broker: bool,
    pub truncated: bool,
}

struct Step {
    at: Time,
    moment: Option<Moment>,
    origin: Origin,
    who: String,
    what: What,
}

#[derive(Clone, Copy)]
pub(crate) struct Timeouts {
    pub session: Time,
    pub heartbeat: Time,
    pub poll: Time,
}

pub(crate) struct Replay {
    /// The log's first line about the group.
    pub origin: Origin,
    /// Members at the start, at the most, and at the end.
    pub first: u32,
    pub peak: u32,
    pub last: u32,
    /// The log gives the group's size, and not only the members that it happens to name.
    pub counted: bool,
    /// In order, with t = 0 at the first join of a cold start, or a little before the first event.
    pub events: Vec<Event>,
    pub tally: Tally,
    pub cut_short: bool,
    /// The log has times, and more in it than a start-up and a shutdown.
    pub is_incident: bool,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Tally {
    pub joins: u64,
    pub leaves: u64,
    pub session_timeouts: u64,
    pub poll_timeouts: u64,
}

pub(crate) struct Event {
    pub at: Time,
    pub action: Action,
    /// The member's number; for a join, the number of the last new member.
    pub place: u32,
    pub until: Option<Time>,
    pub seen: What,
    pub moment: Option<Moment>,
    pub origin: Origin,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Action {
    Scale,
    Stop,
    Crash,
    Block,
    GcPause,
}

impl Action {
    pub fn name(self) -> &'static str {
        match self {
            Self::Scale => "scale",
            Self::Stop => "stop",
            Self::Crash => "crash",
            Self::Block => "block",
            Self::GcPause => "gc_pause",
        }
    }
}

impl Replay {
    /// The members at t = 0. In a cold start, they are those that join within the first second.
    pub fn founders(&self) -> u32 {
        let at_once =
            |event: &&Event| self.first == 0 && event.action == Action::Scale && event.at < Time::from_secs(1);
        self.first + self.events.iter().take_while(at_once).count() as u32
    }

    pub fn places(&self) -> u32 {
        self.first + self.events.iter().filter(|event| event.action == Action::Scale).count() as u32
    }
}

struct Place {
    who: Option<String>,
    since: Time,
    /// The event that emptied it.
    vacated: Option<usize>,
}

impl Story {
    /// A broker sees every member, so its account is taken if there is one. Clocks differ: the two are never mixed.
    pub fn new(history: &History) -> Self {
        let by_broker = !history.by_broker.is_empty();
        let mut happenings: Vec<&Happening> =
            if by_broker { &history.by_broker } else { &history.by_clients }.iter().collect();
        if happenings.iter().any(|one| one.when.is_some()) {
            happenings.retain(|one| one.when.is_some());
        }
        let at = |one: &Happening| one.when.map_or(Time::ZERO, |(at, _)| at);
        happenings.sort_by_key(|one| at(one));
        let end = happenings.last().map_or(Time::ZERO, |last| at(last));
        let skipped = happenings.partition_point(|one| at(one) + LONGEST < end);

        let instances: BTreeMap<&str, &str> =
            happenings.iter().filter_map(|one| Some((one.who.as_str(), one.instance.as_deref()?))).collect();
        let instance_ids: BTreeSet<&str> = instances.values().copied().collect();
        let withdrawn: BTreeSet<&str> =
            happenings.iter().filter(|one| one.what == What::Withdrawn).map(|one| one.who.as_str()).collect();
        let mut stale: BTreeMap<&str, u32> = BTreeMap::new();
        for one in history.by_clients.iter().filter(|one| by_broker && one.what == What::Stale) {
            *stale.entry(&one.who).or_default() += 1;
        }

        let steps = happenings[skipped..].iter().filter(|one| !withdrawn.contains(one.who.as_str())).map(|one| {
            let id = one.who.as_str();
            let mut what = one.what;
            if let Some(left @ 1..) = stale.get_mut(id).filter(|_| what == What::Left) {
                *left -= 1;
                what = What::PollTimeout;
            }
            let who = instances.get(id).or(instance_ids.get(without_uuid(id))).unwrap_or(&id).to_string();
            Step { at: at(one), moment: one.when.map(|when| when.1), origin: one.origin.clone(), who, what }
        });
        Self { steps: steps.collect(), by_broker, truncated: history.truncated || skipped > 0 }
    }

    /// How many processes wrote the client logs, and how many consumers each made.
    pub fn processes(history: &History) -> Option<(u32, u32, Origin)> {
        let named = |wanted: &[What]| -> BTreeSet<&str> {
            history.by_clients.iter().filter(|one| wanted.contains(&one.what)).map(|one| one.who.as_str()).collect()
        };
        let joined = named(&[What::Joined, What::Polled, What::PollTimeout, What::Expelled]);
        let consumers = if joined.is_empty() { named(&[What::Created]) } else { joined };
        let processes: BTreeSet<_> = consumers.iter().map(|who| who.split('\n').next()).collect();
        let each = consumers.len().checked_div(processes.len())?;
        Some((processes.len() as u32, each as u32, history.by_clients.front()?.origin.clone()))
    }

    /// The least time from a sign of a poll to the same client's poll timeout. The setting is at most this.
    pub fn poll_interval_bound(history: &History) -> Option<(Time, Origin)> {
        let mut polled = BTreeMap::new();
        let gaps = history.by_clients.iter().filter_map(|one| match (one.what, one.when?.0) {
            (What::Polled, at) => polled.insert(&one.who, at).and(None),
            (What::PollTimeout, at) => Some((at - polled.remove(&one.who)?, one.origin.clone())),
            _ => None,
        });
        gaps.min()
    }

    pub fn has_times(&self) -> bool {
        self.steps.iter().any(|step| step.moment.is_some())
    }

    pub fn replay(&self, timeouts: Timeouts) -> Option<Replay> {
        let origin = self.steps.first()?.origin.clone();
        let counted = self.steps.iter().position(|step| matches!(step.what, What::Members(_)));
        // A first playing, with places made as they prove to be needed, finds how many there were at the start.
        let mut trial = Stage::new(self, timeouts, 0);
        trial.finding_size = true;
        trial.play(&self.steps[..counted.map_or(self.steps.len(), |index| index + 1)]);

        let mut stage = Stage::new(self, timeouts, trial.first);
        stage.play(&self.steps);
        Some(stage.finish(counted.is_some(), origin))
    }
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
        let Timeouts { session, heartbeat, poll } = self.timeouts;
        for step in steps {
            if self.events.len() >= MOST_EVENTS {
                break;
            }
            let (who, at) = (step.who.as_str(), step.at);
            match step.what {
                What::Created => drop(self.created.insert(who)),
                What::Joined if self.present(who).is_none() => {
                    self.created.remove(who);
                    self.join(Some(who), at, step);
                }
                // A new consumer under a live one's name: the process has restarted without a word.
                What::Joined if self.created.remove(who) => self.interrupt(Action::Crash, ASSUMED_RESTART, step),
                What::Replaced => self.interrupt(Action::Stop, ASSUMED_RESTART, step),
                What::Expelled => self.interrupt(Action::GcPause, session + heartbeat, step),
                What::Polled if self.find(who).is_none() && self.is_hung(who) => self.join(Some(who), at, step),
                What::Left => self.lose(Action::Stop, at, step),
                What::PollTimeout => self.lose(Action::Block, at - poll, step),
                // The session ran from the last heartbeat, which came half an interval before the end on average.
                What::SessionExpired => {
                    self.lose(Action::Crash, at - session + heartbeat / 2, step);
                }
                What::Rebalancing => drop(self.rebalancing_since.get_or_insert(at)),
                What::Members(count) => self.reconcile(count.min(MOST_MEMBERS), step),
                What::Joined | What::Polled | What::Withdrawn | What::Stale => {}
            }
        }
    }

    fn present(&self, who: &str) -> Option<usize> {
        self.places.iter().position(|place| place.vacated.is_none() && place.who.as_deref() == Some(who))
    }

    fn is_hung(&self, who: &str) -> bool {
        self.places.iter().any(|place| place.who.as_deref() == Some(who) && self.is_blocked(place))
    }

    fn is_blocked(&self, place: &Place) -> bool {
        place.vacated.is_some_and(|event| self.events[event].action == Action::Block)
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
            let same = who.is_some() && place.who.as_deref() == who;
            let akin = place.who.as_deref().map(without_uuid) == who.map(without_uuid);
            let open = same || self.story.by_broker || !self.is_blocked(place);
            Some((!same, !akin, place.vacated.filter(|_| open)?, index))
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
            (_, What::SessionExpired | What::Expelled) => self.tally.session_timeouts += 1,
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
    fn reconcile(&mut self, count: u32, step: &Step) {
        let at = self.rebalancing_since.take().unwrap_or(step.at);
        while self.live < count {
            if self.finding_size { self.add_founder() } else { self.join(None, at, step) }
        }
        for _ in count..self.live {
            let live = self.places.iter().enumerate().filter(|(_, place)| place.vacated.is_none());
            let index = live.max_by_key(|(_, place)| place.who.is_none()).map(|(index, _)| index);
            self.depart(index, Action::Stop, at, step);
        }
    }

    fn push(&mut self, at: Time, action: Action, place: usize, step: &Step) {
        let (seen, moment, origin) = (step.what, step.moment, step.origin.clone());
        self.events.push(Event { at, action, place: place as u32, until: None, seen, moment, origin });
    }

    fn finish(self, counted: bool, origin: Origin) -> Replay {
        let Self { story, mut events, first, peak, live: last, tally, .. } = self;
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
