use trace::Time;

use super::context::{Context, Timer};

/// A member's session. Renewing it only moves a deadline: a timer that fires early goes back to sleep.
#[derive(Clone, Debug)]
pub struct Session {
    pub timeout: Time,
    pub renewed: Time,
    armed: Time,
    /// Its heartbeats are taken as read, so it cannot lapse.
    pub skips_heartbeats: bool,
}

impl Session {
    pub fn new(timeout: Time, renewed: Time) -> Self {
        Self { timeout, renewed, armed: Time::NEVER, skips_heartbeats: false }
    }

    pub fn deadline(&self) -> Time {
        self.renewed + self.timeout
    }

    pub fn renew(&mut self, member: u64, cx: &mut Context) {
        self.renew_at(cx.now, member, cx);
    }

    pub fn renew_at(&mut self, at: Time, member: u64, cx: &mut Context) {
        self.renewed = self.renewed.max(at);
        let deadline = self.deadline().max(cx.now);
        if deadline < self.armed && !self.skips_heartbeats {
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
        let lapsed = !self.skips_heartbeats && self.deadline() <= cx.now;
        if !lapsed {
            self.renew_at(self.renewed, member, cx);
        }
        lapsed
    }
}
