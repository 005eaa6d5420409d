//! The network between the consumers and their coordinator.

use scenario::Distribution;
use trace::{Purpose, Stream, Time, stream};

pub struct Network {
    latency: Distribution,
    chance: Stream,
}

impl Network {
    pub fn new(latency: Distribution, seed: u64) -> Self {
        Self { latency, chance: stream(seed, Purpose::Network, 0) }
    }

    /// When a message arrives. A connection keeps its order, so that is not before its `last_arrival` in that direction.
    /// Latency is never zero, so no exchange can repeat for ever at one moment.
    pub fn arrival(&mut self, sent: Time, last_arrival: &mut Time) -> Time {
        *last_arrival = (sent + self.latency.draw_time(&mut self.chance).max(Time(1))).max(*last_arrival);
        *last_arrival
    }
}
