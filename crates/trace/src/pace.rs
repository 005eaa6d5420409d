use crate::Time;

/// How fast a consumer works on average. Lengths are in microseconds and rates in records a second.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Pace {
    pub per_record: f64,
    /// The variance of a record's cost over its mean squared: 0 if constant, 1 if exponential.
    pub variability: f64,
    /// `batch_time`, and the round trip of a synchronous commit.
    pub per_batch: f64,
    pub max_batch: u32,
    /// Handlers that run side by side.
    pub handlers: u32,
    /// Each partition has a handler of its own, whatever `handlers` says.
    pub handler_per_partition: bool,
    /// Callbacks run beside the application, which reads on from the partitions that it keeps.
    #[serde(default)]
    pub reads_in_callbacks: bool,
    /// The round trip of a fetch.
    pub round_trip: f64,
    /// The longest that a broker holds a record back, for a transaction or for `fetch.min.bytes`.
    pub held_back: f64,
    /// The product of the `slow` events in force, which the costs above include.
    pub slowdown: f64,
}

impl Pace {
    /// What a record takes of the consumer's time, with full batches.
    pub fn each(&self) -> f64 {
        self.per_record / f64::from(self.handlers) + self.per_batch / f64::from(self.max_batch)
    }

    /// How long one thread takes over a full batch.
    pub fn full_batch(&self) -> f64 {
        self.per_batch + self.per_record * f64::from(self.max_batch)
    }

    /// The share of its time that the consumer needs for this traffic, with full batches. Above 1 it falls behind.
    pub fn utilisation(&self, rate: f64) -> f64 {
        rate / 1e6 * self.each()
    }

    /// How long a batch takes while the consumer keeps up, if `burst` records can arrive together.
    pub fn steady_batch(&self, rate: f64, burst: f64) -> Time {
        if self.utilisation(rate) >= 1.0 {
            return Time::NEVER;
        }
        let cost = self.per_record / f64::from(self.handlers);
        let busy = rate / 1e6 * cost;
        // What arrives during one turn of the loop is the next batch.
        let turn = (self.per_batch / (1.0 - busy)).max(self.round_trip).max(self.held_back);
        // Uneven costs make a queue even below capacity (Kingman's formula, for even arrivals).
        let queueing = cost * self.variability * busy / (2.0 * (1.0 - busy));
        let records = (rate / 1e6 * turn).max(burst);
        Time::from_micros_f64(self.per_batch + (records * cost).max(self.per_record) + queueing)
    }

    /// The longest that a record normally waits from production to its end: a fetch, the batch in hand, the batch
    /// that was fetched ahead, and its own.
    pub fn normal_delay(&self, rate: f64, burst: f64) -> Time {
        let waiting = Time::from_micros_f64(self.round_trip + self.held_back);
        (waiting + self.steady_batch(rate, burst) * 3).min(Time::NEVER)
    }
}
