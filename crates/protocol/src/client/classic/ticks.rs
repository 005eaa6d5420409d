//! librdkafka's main thread looks at its heartbeat and its next join only when something wakes it. With automatic
//! commits that is a timer: one that fires each second, and the check of the poll interval, which each assignment
//! restarts (`rd_kafka_cgrp_start_max_poll_interval_timer`).

use rand::RngExt;
use trace::{HeartbeatAfterJoin, Time, WaitsForApp};

use crate::client::core::Core;

const SECOND: Time = Time::from_secs(1);

#[derive(Debug, Default)]
pub struct Ticks {
    assigned_at: Option<Time>,
    /// The heartbeat has fallen on the timer of one second, and so stays there.
    beats_on_second: bool,
}

impl Ticks {
    /// When the thread acts on what is due at that time.
    pub fn next(&self, core: &Core, due: Time) -> Time {
        let Some((second, check)) = Self::timers(core) else { return due };
        let next_second = second.next_on_grid(SECOND, due);
        self.assigned_at.map_or(next_second, |at| at.next_on_grid(check, due).min(next_second))
    }

    pub fn assigned(&mut self, core: &mut Core, now: Time) {
        self.assigned_at = Some(now);
        if let Some((second, _)) = Self::timers(core).filter(|_| !self.beats_on_second && core.next_heartbeat > now) {
            // The timers are as late as the heartbeat is.
            let slack = core.heartbeat_period - core.config.heartbeat_interval;
            let wake = self.next(core, core.next_heartbeat - slack);
            (core.next_heartbeat, self.beats_on_second) = (wake + slack, wake == second.next_on_grid(SECOND, wake));
        }
    }

    /// It has given up on its session. A heartbeat that is due still goes while the lost callback waits.
    pub fn session_ended(&mut self, core: &mut Core, now: Time) {
        let has_callback = core.config.policies.membership.waits_for_app == WaitsForApp::Callbacks;
        if keeps_heartbeat_clock(core) && has_callback && core.next_heartbeat <= now {
            (core.next_heartbeat, self.beats_on_second) = (now + core.heartbeat_period, true);
        }
    }

    /// The heartbeat clock runs on while the lost callback of a poll timeout waits, though nothing is sent. Only the
    /// timer of one second then wakes it.
    pub fn run_heartbeat_clock_to(&mut self, core: &mut Core, now: Time) {
        if !keeps_heartbeat_clock(core) {
            return;
        }
        let phase = Self::second(core).unwrap_or_else(|| Time(core.chance.random_range(0..SECOND.0)));
        let first = phase.next_on_grid(SECOND, core.next_heartbeat);
        let every = SECOND.next_on_grid(SECOND, core.config.heartbeat_interval);
        if first < now {
            core.next_heartbeat = first.next_on_grid(every, now) - every + core.heartbeat_period;
            self.beats_on_second = true;
        }
    }

    /// The phase of the timer of one second, which was started together with the commit timer.
    fn second(core: &Core) -> Option<Time> {
        (core.commits.next_auto < Time::NEVER).then_some(Time(core.commits.next_auto.0 % SECOND.0))
    }

    /// That phase, and how often the poll interval is checked.
    fn timers(core: &Core) -> Option<(Time, Time)> {
        Self::second(core).zip(core.config.policies.membership.poll_timer_tick).filter(|_| keeps_heartbeat_clock(core))
    }
}

pub fn keeps_heartbeat_clock(core: &Core) -> bool {
    core.config.policies.membership.heartbeat_after_join == HeartbeatAfterJoin::AsDue
}
