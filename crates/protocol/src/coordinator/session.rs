use trace::Time;

use super::context::{Context, Timer};

/// A member's session. Renewing it only moves a deadline: a timer that fires early goes back to sleep.
#[derive(Clone, Debug)]
pub struct Session {
    pub timeout: Time,
    pub renewed: Time,
    armed: Time,
    /// If its heartbeats are taken as read, so that it cannot lapse: when the first arrives, and their period.
    pub skipped: Option<(Time, Time)>,
}

impl Session {
    pub fn new(timeout: Time, renewed: Time) -> Self {
        Self { timeout, renewed, armed: Time::NEVER, skipped: None }
    }

    pub fn deadline(&self) -> Time {
        self.renewed + self.timeout
    }

    /// When the first skipped heartbeat arrives `from` that time on.
    pub fn next_skipped(&self, from: Time) -> Option<Time> {
        self.skipped.map(|(first, period)| first.next_on_grid(period, from))
    }

    pub fn renew(&mut self, member: u64, cx: &mut Context) {
        self.renew_at(cx.now, member, cx);
    }

    pub fn renew_at(&mut self, at: Time, member: u64, cx: &mut Context) {
        self.renewed = self.renewed.max(at);
        let deadline = self.deadline().max(cx.now);
        if deadline < self.armed && self.skipped.is_none() {
            self.armed = deadline;
            cx.set_timer(deadline, Timer::Session(member));
        }
    }

    /// Starts afresh, as after a failover or a conversion.
    pub fn restart(&mut self, member: u64, cx: &mut Context) {
        *self = Self::new(self.timeout, cx.now);
        self.renew(member, cx);
    }

    /// Takes a firing of the timer.
    pub fn has_lapsed(&mut self, member: u64, cx: &mut Context) -> bool {
        if cx.now < self.armed {
            return false;
        }
        self.armed = Time::NEVER;
        let lapsed = self.skipped.is_none() && self.deadline() <= cx.now;
        if !lapsed {
            self.renew_at(self.renewed, member, cx);
        }
        lapsed
    }
}
