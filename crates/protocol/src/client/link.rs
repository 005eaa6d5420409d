//! The client's connection to the coordinator: finding it, and the requests in flight.

use std::collections::VecDeque;

use trace::{Api, Time};

const APIS: usize = Api::ConsumerGroupHeartbeat as usize + 1;

#[derive(Debug)]
pub struct Link {
    state: State,
    /// In order of correlation. During a cut, asynchronous commits can pile up here by the million.
    in_flight: VecDeque<Sent>,
    /// How many of them each API has.
    counts: [u32; APIS],
    correlation: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    /// The next lookup is due at that time.
    Unknown(Time),
    LookingUp,
    Connecting(Time),
    Known,
}

#[derive(Clone, Copy, Debug)]
pub struct Sent {
    pub correlation: u32,
    pub api: Api,
    /// The generation at the time, so that a late error cannot spoil a newer one.
    pub generation: Option<i32>,
    deadline: Time,
}

impl Sent {
    /// Whether its own time is up. A request also fails with the connection that it shares.
    pub fn has_timed_out(&self, now: Time) -> bool {
        self.deadline <= now
    }
}

/// What [`Link::handle_timeout`] found due.
#[derive(Debug, PartialEq, Eq)]
pub enum Due {
    Lookup,
    Connected,
    RequestTimeout,
}

impl Link {
    /// It looks for nothing until [`Link::start`].
    pub fn new() -> Self {
        Self { state: State::Unknown(Time::NEVER), in_flight: VecDeque::new(), counts: [0; APIS], correlation: 0 }
    }

    pub fn start(&mut self, now: Time) {
        if self.state == State::Unknown(Time::NEVER) {
            self.state = State::Unknown(now);
        }
    }

    pub fn connect(&mut self, until: Time) {
        self.state = State::Connecting(until);
    }

    pub fn set_known(&mut self) {
        self.state = State::Known;
    }

    pub fn is_known(&self) -> bool {
        self.state == State::Known
    }

    pub fn is_idle(&self) -> bool {
        self.in_flight.is_empty()
    }

    pub fn awaits(&self, api: Api) -> bool {
        self.counts[api as usize] > 0
    }

    pub fn awaits_correlation(&self, correlation: u32) -> bool {
        self.place_of(correlation).is_some()
    }

    fn place_of(&self, correlation: u32) -> Option<usize> {
        self.in_flight.binary_search_by_key(&correlation, |sent| sent.correlation).ok()
    }

    pub fn send(&mut self, api: Api, generation: Option<i32>, deadline: Time) -> u32 {
        self.correlation = self.correlation.wrapping_add(1);
        self.counts[api as usize] += 1;
        self.in_flight.push_back(Sent { correlation: self.correlation, api, generation, deadline });
        self.correlation
    }

    /// None if the client has given up on that request.
    pub fn answered(&mut self, correlation: u32) -> Option<Sent> {
        let sent = self.in_flight.remove(self.place_of(correlation)?)?;
        self.counts[sent.api as usize] -= 1;
        Some(sent)
    }

    /// Closes the connection, which fails everything in flight.
    pub fn lose(&mut self, retry_at: Time) -> VecDeque<Sent> {
        (self.state, self.counts) = (State::Unknown(retry_at), [0; APIS]);
        std::mem::take(&mut self.in_flight)
    }

    pub fn deadline(&self) -> Time {
        let own = match self.state {
            State::Unknown(at) | State::Connecting(at) => at,
            State::LookingUp | State::Known => Time::NEVER,
        };
        own.min(self.first_timeout())
    }

    /// Requests time out in order, except for a join, which waits longer. At most one of those is in flight.
    fn first_timeout(&self) -> Time {
        let deadline = |place| self.in_flight.get(place).map_or(Time::NEVER, |sent: &Sent| sent.deadline);
        deadline(0).min(deadline(1))
    }

    pub fn handle_timeout(&mut self, now: Time) -> Option<Due> {
        match self.state {
            State::Unknown(at) if at <= now => {
                self.state = State::LookingUp;
                Some(Due::Lookup)
            }
            State::Connecting(at) if at <= now => {
                self.state = State::Known;
                Some(Due::Connected)
            }
            _ => (self.first_timeout() <= now).then_some(Due::RequestTimeout),
        }
    }
}
