use trace::Time;

use super::turn::{Timer, Turn};

/// A member's session. Renewing it only moves a deadline: a timer that fires early goes back to sleep.
#[derive(Clone, Debug)]
pub struct Session {
    pub timeout: Time,
    pub renewed: Time,
    armed: Time,
    /// Its heartbeats are taken as read, so it cannot lapse.
    pub resting: bool,
}

impl Session {
    pub fn new(timeout: Time, renewed: Time) -> Self {
        Self { timeout, renewed, armed: Time::NEVER, resting: false }
    }

    pub fn deadline(&self) -> Time {
        self.renewed + self.timeout
    }

    pub fn renew(&mut self, member: u64, turn: &mut Turn) {
        self.renew_at(turn.now, member, turn);
    }

    pub fn renew_at(&mut self, at: Time, member: u64, turn: &mut Turn) {
        self.renewed = self.renewed.max(at);
        let deadline = self.deadline().max(turn.now);
        if deadline < self.armed && !self.resting {
            self.armed = deadline;
            turn.set_timer(deadline, Timer::Session(member));
        }
    }

    /// Starts afresh, as after a failover or a conversion.
    pub fn restart(&mut self, member: u64, turn: &mut Turn) {
        *self = Self::new(self.timeout, turn.now);
        self.renew(member, turn);
    }

    /// Takes a firing of the timer.
    pub fn has_lapsed(&mut self, member: u64, turn: &mut Turn) -> bool {
        if turn.now < self.armed {
            return false;
        }
        self.armed = Time::NEVER;
        let lapsed = !self.resting && self.deadline() <= turn.now;
        if !lapsed {
            self.renew_at(self.renewed, member, turn);
        }
        lapsed
    }
}
