//! The events that a replayed log gives the scenario.

use trace::Time;

use crate::history::What;
use crate::{Moment, Origin};

pub(crate) struct Replay {
    /// The log's first line about the group.
    pub origin: Origin,
    /// Members at the start, at the most, and at the end.
    pub first: u32,
    pub peak: u32,
    pub last: u32,
    /// The log gives the group's size, and not only the members that it happens to name.
    pub counted: bool,
    /// The events in order, with t = 0 at the first join of a cold start, or a little before the first event.
    pub events: Vec<Event>,
    pub counts: Counts,
    pub cut_short: bool,
    /// The log has times, and more in it than a start-up and a shutdown.
    pub is_incident: bool,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Counts {
    pub joins: u64,
    pub leaves: u64,
    pub session_timeouts: u64,
    pub poll_timeouts: u64,
}

pub(crate) struct Event {
    pub at: Time,
    pub action: Action,
    /// The member's number; for a join, the number of the last new member.
    pub slot: u32,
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
    /// The members at t = 0. In a cold start, they are those that join within the broker's initial delay.
    pub fn initial_members(&self) -> u32 {
        let at_once =
            |event: &&Event| self.first == 0 && event.action == Action::Scale && event.at < Time::from_secs(3);
        self.first + self.events.iter().take_while(at_once).count() as u32
    }

    pub fn slots(&self) -> u32 {
        self.first + self.events.iter().filter(|event| event.action == Action::Scale).count() as u32
    }
}
