//! What records cost. A batch's total is one draw, and only the rare slow records are drawn one by one.

use rand::RngExt;
use scenario::{Distribution, Moments, Pool};
use trace::{Stream, Time};

/// Up to this many records are drawn singly, since so few do not add up to a smooth shape.
const FEW: i64 = 4;

/// A pool's `process_time`, split into a body and a tail.
#[derive(Clone, Copy, Debug)]
pub struct CostModel {
    distribution: Distribution,
    /// A record that costs more than this is slow. The tail has to survive: it is what gets members evicted.
    threshold: f64,
    slow_share: f64,
    body: Moments,
    /// `call_timeout`.
    limit: f64,
}

impl CostModel {
    pub fn new(pool: &Pool, resolution: Time) -> Self {
        let (distribution, limit) = (pool.process_time, pool.call_timeout.unwrap_or(Time::NEVER).micros_f64());
        if let Some(cost) = distribution.constant() {
            let body = Moments { mean: cost.min(limit), variance: 0.0 };
            return Self {
                distribution: Distribution::Constant(body.mean),
                threshold: body.mean,
                slow_share: 0.0,
                body,
                limit,
            };
        }
        let threshold = distribution.quantile(0.99).max(resolution.micros_f64()).min(limit);
        Self {
            distribution,
            threshold,
            slow_share: 1.0 - distribution.cdf(threshold),
            body: distribution.below(threshold),
            limit,
        }
    }
}

#[derive(Debug)]
pub struct Costs {
    model: CostModel,
    /// The product of the `slow` events in force.
    pub factor: f64,
    /// How many ordinary records come before the next slow one.
    pub ordinary_left: i64,
    stream: Stream,
}

impl Costs {
    pub fn new(model: CostModel, stream: Stream) -> Self {
        let mut costs = Self { model, factor: 1.0, ordinary_left: 0, stream };
        costs.draw_gap();
        costs
    }

    /// Of an ordinary record, in microseconds.
    pub fn mean(&self) -> f64 {
        (self.model.body.mean * self.factor).min(self.model.limit)
    }

    /// The most that an ordinary record costs, in microseconds.
    pub fn ceiling(&self) -> f64 {
        (self.model.threshold * self.factor).min(self.model.limit)
    }

    /// The total for this many ordinary records.
    pub fn ordinary(&mut self, records: i64) -> Time {
        self.spend(records);
        let CostModel { distribution, threshold, body, .. } = self.model;
        if body.variance == 0.0 {
            return Time::from_micros_f64(self.mean() * records as f64);
        }
        let total = if records <= FEW {
            let stream = &mut self.stream;
            std::iter::repeat_with(|| distribution.draw(stream))
                .filter(|&cost| cost <= threshold)
                .take(records as usize)
                .sum()
        } else {
            // The log-normal with the sum's mean and variance (Fenton and Wilkinson).
            let mean = body.mean * records as f64;
            let spread = libm::log1p(body.variance * records as f64 / (mean * mean));
            Distribution::LogNormal { mu: libm::log(mean) - spread / 2.0, sigma: libm::sqrt(spread) }
                .draw(&mut self.stream)
        };
        Time::from_micros_f64((total * self.factor).min(self.ceiling() * records as f64))
    }

    /// Counts ordinary records whose time is accounted for elsewhere.
    pub fn spend(&mut self, records: i64) {
        self.ordinary_left = (self.ordinary_left - records).max(0);
    }

    pub fn slow(&mut self) -> Time {
        let cost = self.model.distribution.quantile(1.0 - self.model.slow_share * (1.0 - self.stream.random::<f64>()));
        self.draw_gap();
        Time::from_micros_f64((cost * self.factor).min(self.model.limit))
    }

    pub fn draw(&mut self, distribution: &Distribution) -> Time {
        Time::from_micros_f64(distribution.draw(&mut self.stream) * self.factor)
    }

    /// The gap between slow records is geometric.
    fn draw_gap(&mut self) {
        self.ordinary_left = match self.model.slow_share {
            ..=0.0 => i64::MAX,
            share => (libm::log1p(-self.stream.random::<f64>()) / libm::log1p(-share)) as i64,
        };
    }
}
