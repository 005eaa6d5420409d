//! Races between a client's threads. Threads are not modelled, so each race is drawn. The chances are round figures
//! from the recordings.

use rand::RngExt;
use trace::{ConsumerId, Purpose, Stream, Time, stream};

use super::Client;
use super::core::Core;

/// Java's `receive.buffer.bytes`: the most that one look at a socket brings.
const ONE_READ: u64 = 64 << 10;
/// How often a fetch that takes several reads is whole before the coordinator's first answer is read.
const LARGE_FETCH_BEATS_HEARTBEAT: f64 = 2.0 / 3.0;

/// Under KIP-848 `poll()` does not wait for the auto-commit's snapshot. This often, it returns its records first.
pub(super) const POLL_BEATS_SNAPSHOT: f64 = 1.0 / 3.0;

/// In this share of cooperative rounds, one follower's thread gets to the JoinGroup answer late.
const FOLLOWER_IS_LATE: f64 = 0.1;
/// Long enough for the others to sync, revoke and join again.
const LATE_BY: Time = Time::from_ms(25);

impl Client {
    /// Tells a client that looks for its coordinator how large its smallest answer to a fetch would be.
    pub fn expect_fetch(&mut self, bytes: u64) {
        self.core.has_small_fetch = bytes <= ONE_READ;
    }
}

impl Core {
    /// After a reconnection, the coordinator's first answer races the application's next fetch. `poll()` reads both
    /// sockets at once and returns the records that are whole, whatever else it has read. An evicted member then
    /// works through its backlog before it acts on the news.
    pub(super) fn fetch_beats_heartbeat(&mut self) -> bool {
        self.chance.random_bool(LARGE_FETCH_BEATS_HEARTBEAT) || self.has_small_fetch
    }
}

/// The race between a group's followers to read their JoinGroup answers. If a second round has begun before one does,
/// its sync is refused, and what it had to revoke takes a third. At most one loses, so the draw is made for them all.
#[derive(Debug)]
pub struct JoinRace {
    chance: Stream,
    loser: Option<ConsumerId>,
}

impl JoinRace {
    pub fn new(seed: u64) -> Self {
        Self { chance: stream(seed, Purpose::Network, 1), loser: None }
    }

    /// Takes [`Effect::CooperativeRound`](crate::coordinator::Effect::CooperativeRound).
    pub fn draw(&mut self, followers: &[Option<ConsumerId>]) {
        let place = self.chance.random_bool(FOLLOWER_IS_LATE).then(|| self.chance.random_range(0..followers.len()));
        self.loser = place.and_then(|place| followers[place]);
    }

    /// How much later than usual this consumer reads the coordinator's next answer.
    pub fn delay(&mut self, reader: ConsumerId) -> Time {
        self.loser.take_if(|loser| *loser == reader).map_or(Time::ZERO, |_| LATE_BY)
    }
}
