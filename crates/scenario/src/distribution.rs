use std::f64::consts::{SQRT_2, TAU};

use rand::RngExt;
use trace::{Stream, Time};

/// A length of time that may vary, in microseconds. They are fractional, since a record can cost less than one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Distribution {
    Constant(f64),
    /// The logarithm is normal, with mean `mu` and a standard deviation `sigma` above zero.
    LogNormal {
        mu: f64,
        sigma: f64,
    },
    /// `min` is below `max`.
    Uniform {
        min: f64,
        max: f64,
    },
    /// `mean` is above zero.
    Exponential {
        mean: f64,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Moments {
    pub mean: f64,
    pub variance: f64,
}

impl Distribution {
    pub const ZERO: Self = Self::Constant(0.0);

    /// The log-normal distribution with this median and 99th percentile.
    pub fn from_percentiles(p50: f64, p99: f64) -> Self {
        if p99 <= p50 {
            return Self::Constant(p50);
        }
        Self::LogNormal { mu: libm::log(p50), sigma: libm::log(p99 / p50) / normal_quantile(0.99) }
    }

    /// Draws a length. A constant uses up no random number.
    #[inline]
    pub fn draw(&self, stream: &mut Stream) -> f64 {
        match *self {
            Self::Constant(value) => value,
            Self::LogNormal { mu, sigma } => {
                // Box and Muller's transform, which is cheaper than the quantile.
                let radius = libm::sqrt(-2.0 * libm::log1p(-stream.random::<f64>()));
                libm::exp(mu + sigma * radius * libm::cos(TAU * stream.random::<f64>()))
            }
            _ => self.quantile(stream.random()),
        }
    }

    #[inline]
    pub fn draw_time(&self, stream: &mut Stream) -> Time {
        Time::from_micros_f64(self.draw(stream))
    }

    #[inline]
    pub fn constant(&self) -> Option<f64> {
        match *self {
            Self::Constant(value) => Some(value),
            _ => None,
        }
    }

    pub fn mean(&self) -> f64 {
        self.below(f64::INFINITY).mean
    }

    /// The chance of a draw of at most `limit`.
    pub fn cdf(&self, limit: f64) -> f64 {
        self.partial_moments(limit)[0]
    }

    /// The length that this share of draws does not exceed.
    pub fn quantile(&self, share: f64) -> f64 {
        match *self {
            Self::Constant(value) => value,
            Self::LogNormal { mu, sigma } => libm::exp(mu + sigma * normal_quantile(share)),
            Self::Uniform { min, max } => min + (max - min) * share,
            Self::Exponential { mean } => -mean * libm::log1p(-share),
        }
    }

    /// The mean and variance of the draws that are at most `limit`. Both are zero if there are none.
    pub fn below(&self, limit: f64) -> Moments {
        match self.partial_moments(limit) {
            [0.0, ..] => Moments { mean: 0.0, variance: 0.0 },
            [share, first, second] => Moments::from_raw(first / share, second / share),
        }
    }

    /// The mean and variance of all draws, with those above `limit` cut to it.
    pub fn capped(&self, limit: f64) -> Moments {
        let [share, first, second] = self.partial_moments(limit);
        Moments::from_raw(first + (1.0 - share) * limit, second + (1.0 - share) * limit * limit)
    }

    /// The expected values of 1, x and x², counting only x up to `limit`.
    fn partial_moments(&self, limit: f64) -> [f64; 3] {
        match *self {
            Self::Constant(value) if value <= limit => [1.0, value, value * value],
            Self::LogNormal { mu, sigma } if limit > 0.0 => [0.0, 1.0, 2.0].map(|power| {
                let whole = libm::exp(power * mu + power * power * sigma * sigma / 2.0);
                whole * normal_cdf((libm::log(limit) - mu) / sigma - power * sigma)
            }),
            Self::Uniform { min, max } if limit > min => {
                let top = limit.min(max);
                let share = (top - min) / (max - min);
                [share, share * (min + top) / 2.0, share * (min * min + min * top + top * top) / 3.0]
            }
            Self::Exponential { mean } if limit > 0.0 => {
                // Beyond 1,000 means the tail is zero, and an infinite limit would make it NaN.
                let x = (limit / mean).min(1e3);
                let (share, tail) = (-libm::expm1(-x), libm::exp(-x));
                [share, mean * (share - tail * x), mean * mean * (2.0 * share - tail * x * (2.0 + x))]
            }
            _ => [0.0; 3],
        }
    }
}

impl From<Time> for Distribution {
    fn from(time: Time) -> Self {
        Self::Constant(time.micros_f64())
    }
}

impl Moments {
    fn from_raw(mean: f64, mean_square: f64) -> Self {
        Self { mean, variance: (mean_square - mean * mean).max(0.0) }
    }
}

fn normal_cdf(z: f64) -> f64 {
    libm::erfc(-z / SQRT_2) / 2.0
}

/// Starts from formula 26.2.22 of Abramowitz and Stegun, and refines it by Halley's method.
fn normal_quantile(share: f64) -> f64 {
    let tail = share.min(1.0 - share).max(1e-300);
    let t = libm::sqrt(-2.0 * libm::log(tail));
    let mut z = (2.30753 + 0.27061 * t) / (1.0 + t * (0.99229 + 0.04481 * t)) - t;
    for _ in 0..2 {
        let newton = (normal_cdf(z) - tail) * libm::sqrt(TAU) * libm::exp(z * z / 2.0);
        z -= newton / (1.0 + z * newton / 2.0);
    }
    if share < 0.5 { z } else { -z }
}
