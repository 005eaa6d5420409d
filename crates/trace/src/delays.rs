//! The distribution of delays, in a histogram that takes a whole range of records in one step.

use crate::Time;

/// Each doubling has 2^6 buckets, so a bucket is 0.8% to 1.6% wide.
const SHIFT: u32 = f64::MANTISSA_DIGITS - 1 - 6;
/// Added to each delay, so that no buckets are spent on fractions of a millisecond.
const FLOOR: f64 = 512.0;

/// Most lie around the 99th percentile, which is a figure.
const SHARES: [f64; 9] = [0.0, 0.5, 0.9, 0.97, 0.99, 0.995, 0.998, 0.9995, 1.0];

/// A distribution in a few numbers, with the delays spread evenly from each to the next.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Quantiles([f32; SHARES.len()]);

impl Quantiles {
    pub fn even(least: Time, most: Time) -> Self {
        Self(SHARES.map(|share| (least.micros_f64() + (most - least).micros_f64() * share) as f32))
    }

    /// The lowest of them that at least this share of the delays does not exceed.
    pub fn at(&self, share: f64) -> Time {
        Time(self.0[SHARES.partition_point(|&lower| lower < share)] as i64)
    }

    /// The same, with a longest delay of at least this many microseconds.
    pub fn reaching(mut self, longest: f64) -> Self {
        self.0[SHARES.len() - 1] = self.0[SHARES.len() - 1].max(longest as f32);
        self
    }
}

#[derive(Default)]
pub struct Delays {
    buckets: Vec<Bucket>,
    records: f64,
    /// In microseconds, like all delays here.
    pub longest: f64,
}

#[derive(Clone, Copy, Default)]
struct Bucket {
    records: f64,
    /// How the records for each microsecond of width change, from this bucket on.
    density_change: f64,
}

#[inline]
fn bucket_of(delay: f64) -> usize {
    (((delay + FLOOR).to_bits() >> SHIFT) - (FLOOR.to_bits() >> SHIFT)) as usize
}

#[inline]
fn edge_of(bucket: usize) -> f64 {
    f64::from_bits(FLOOR.to_bits() + ((bucket as u64) << SHIFT)) - FLOOR
}

impl Delays {
    /// Adds records whose delays are spread evenly between two bounds, given in either order.
    #[inline(always)]
    pub fn add(&mut self, records: f64, one: f64, other: f64) {
        let (least, most) = if one < other { (one, other) } else { (other, one) };
        let (least, most) = (if least > 0.0 { least } else { 0.0 }, if most > 0.0 { most } else { 0.0 });
        let (first, last) = (bucket_of(least), bucket_of(most));
        if most > self.longest || self.buckets.is_empty() {
            self.longest = most;
            self.buckets.resize(last + 1, Bucket::default());
        }
        self.records += records;
        if first == last {
            self.buckets[first].records += records;
            return;
        }
        let density = records / (most - least);
        self.buckets[first].records += density * (edge_of(first + 1) - least);
        self.buckets[last].records += density * (most - edge_of(last));
        if last > first + 1 {
            self.buckets[first + 1].density_change += density;
            self.buckets[last].density_change -= density;
        }
    }

    pub fn add_all(&mut self, records: f64, Quantiles(delays): &Quantiles) {
        for (shares, delays) in SHARES.windows(2).zip(delays.windows(2)) {
            self.add(records * (shares[1] - shares[0]), delays[0].into(), delays[1].into());
        }
    }

    pub fn quantiles(&self) -> Quantiles {
        Quantiles(self.at(SHARES).map(|delay| delay as f32))
    }

    /// The delays that these shares of the records, in rising order, do not exceed.
    pub fn at<const N: usize>(&self, shares: [f64; N]) -> [f64; N] {
        let (mut delays, mut found, mut below, mut density) = ([self.longest; N], 0, 0.0, 0.0);
        for (index, bucket) in self.buckets.iter().enumerate() {
            let (from, to) = (edge_of(index), edge_of(index + 1));
            density += bucket.density_change;
            let records = bucket.records + density * (to - from);
            while found < N && records > 0.0 && below + records >= self.records * shares[found] {
                delays[found] = from + (to.min(self.longest) - from) * (self.records * shares[found] - below) / records;
                found += 1;
            }
            below += records;
        }
        delays
    }
}
