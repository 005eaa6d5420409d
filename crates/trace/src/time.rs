use std::fmt;
use std::ops::{Add, AddAssign, Div, Mul, Neg, Sub, SubAssign};

use serde::{Deserialize, Serialize};

/// Whole microseconds: a length of time, or a moment counted from t = 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Time(pub i64);

impl Time {
    pub const ZERO: Self = Self(0);
    /// Later than any run's end, and small enough that a few can be added without overflow.
    pub const NEVER: Self = Self(i64::MAX / 16);

    /// Up to here people read a time in seconds, as they know Kafka's timeouts.
    pub const MOST_IN_SECONDS: Self = Self::from_secs(600);

    pub const fn from_ms(ms: i64) -> Self {
        Self(ms * 1_000)
    }

    pub const fn from_secs(secs: i64) -> Self {
        Self(secs * 1_000_000)
    }

    /// The nearest time to a length in microseconds, between zero and [`Time::NEVER`].
    #[inline]
    pub fn from_micros_f64(micros: f64) -> Self {
        Self(((micros + 0.5) as i64).clamp(0, Self::NEVER.0))
    }

    /// The first of `self`, `self + every`, `self + 2 * every` and so on that is not before `at`.
    #[inline]
    pub fn next_on_grid(self, every: Self, at: Self) -> Self {
        let every = every.0.max(1);
        if at <= self { self } else { self + Self(((at - self).0 + every - 1) / every * every) }
    }

    /// Rounded to the nearest millisecond.
    pub const fn ms(self) -> i64 {
        (self.0 + 500).div_euclid(1_000)
    }

    #[inline]
    pub fn micros_f64(self) -> f64 {
        self.0 as f64
    }

    pub fn secs_f64(self) -> f64 {
        self.0 as f64 / 1e6
    }

    /// To the nearest `step`, in hours, minutes and seconds: `30 min`, `1 h 49 min`, `2 h 0 min 45 s`.
    pub fn on_the_clock(self, step: Self) -> String {
        let seconds = (self.0.abs() + step.0 / 2) / step.0 * step.0 / 1_000_000;
        let sign = if self.0 < 0 { "-" } else { "" };
        match (seconds / 3_600, seconds / 60 % 60, seconds % 60) {
            (0, minutes, 0) => format!("{sign}{minutes} min"),
            (0, minutes, seconds) => format!("{sign}{minutes} min {seconds} s"),
            (hours, 0, 0) => format!("{sign}{hours} h"),
            (hours, minutes, 0) => format!("{sign}{hours} h {minutes} min"),
            (hours, minutes, seconds) => format!("{sign}{hours} h {minutes} min {seconds} s"),
        }
    }
}

/// For people: `250 µs`, `12 ms`, `8.2 s`, `300 s`, `12 min 30 s`, `1 h 49 min`.
impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.abs() {
            0 => f.pad("0 s"),
            1..1_000 => f.pad(&format!("{} µs", self.0)),
            1_000..9_950 if self.0 % 1_000 != 0 => f.pad(&format!("{:.1} ms", self.0 as f64 / 1e3)),
            1_000..999_500 => f.pad(&format!("{} ms", self.ms())),
            3_600_000_000.. => f.pad(&self.on_the_clock(Self::from_secs(60))),
            micros if micros > Self::MOST_IN_SECONDS.0 => f.pad(&self.on_the_clock(Self::from_secs(1))),
            micros if micros >= 99_950_000 || micros % 1_000_000 == 0 => f.pad(&format!("{:.0} s", self.secs_f64())),
            _ => f.pad(&format!("{:.1} s", self.secs_f64())),
        }
    }
}

impl Add for Time {
    type Output = Self;
    #[inline]
    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
}

impl Sub for Time {
    type Output = Self;
    #[inline]
    fn sub(self, other: Self) -> Self {
        Self(self.0 - other.0)
    }
}

impl Neg for Time {
    type Output = Self;
    fn neg(self) -> Self {
        Self(-self.0)
    }
}

impl AddAssign for Time {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.0 += other.0;
    }
}

impl SubAssign for Time {
    #[inline]
    fn sub_assign(&mut self, other: Self) {
        self.0 -= other.0;
    }
}

impl Mul<i64> for Time {
    type Output = Self;
    #[inline]
    fn mul(self, factor: i64) -> Self {
        Self(self.0 * factor)
    }
}

impl Div<i64> for Time {
    type Output = Self;
    #[inline]
    fn div(self, divisor: i64) -> Self {
        Self(self.0 / divisor)
    }
}
