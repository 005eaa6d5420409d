//! Lines over time, thinned as they are drawn.

use trace::Time;

use crate::Point;

const BUCKETS: i64 = 500;

/// Keeps the first, lowest, highest and last point of each bucket of time, so that no peak or dip is lost.
#[derive(Clone)]
pub struct Line {
    pub bucket: Time,
    points: Vec<(Time, f64)>,
    open: Option<Open>,
}

#[derive(Clone)]
struct Open {
    until: Time,
    first: (Time, f64),
    low: (Time, f64),
    high: (Time, f64),
    last: (Time, f64),
}

impl Line {
    pub fn new(duration: Time) -> Self {
        Self { bucket: (duration / BUCKETS).max(Time(1)), points: Vec::new(), open: None }
    }

    pub fn push(&mut self, at: Time, value: f64) {
        // A step takes a microsecond, so that each moment has one value.
        let point = match &self.open {
            Some(open) if open.last == (at, value) => return,
            Some(open) => (at.max(open.last.0 + Time(1)), value),
            None => (at, value),
        };
        match &mut self.open {
            Some(open) if at < open.until => {
                open.last = point;
                if value < open.low.1 {
                    open.low = point;
                } else if value > open.high.1 {
                    open.high = point;
                }
            }
            _ => {
                self.close();
                let until = self.bucket * (at.0 / self.bucket.0 + 1);
                self.open = Some(Open { until, first: point, low: point, high: point, last: point });
            }
        }
    }

    /// What comes after that moment starts a new bucket.
    pub fn end_bucket(&mut self, at: Time) {
        if let Some(open) = &mut self.open {
            open.until = open.until.min(at + Time(1));
        }
    }

    fn close(&mut self) {
        if let Some(Open { first, low, high, last, .. }) = self.open.take() {
            let mut kept = vec![first, low, high, last];
            kept.sort_by_key(|point| point.0);
            kept.dedup();
            self.points.append(&mut kept);
        }
    }

    /// Level before the first point and after the last.
    fn value_at(&self, at: Time) -> f64 {
        let next = self.points.partition_point(|point| point.0 <= at);
        match (self.points[..next].last(), self.points.get(next)) {
            (Some(a), Some(b)) => a.1 + (b.1 - a.1) * (at - a.0).micros_f64() / (b.0 - a.0).micros_f64(),
            (Some(only), None) | (None, Some(only)) => only.1,
            (None, None) => 0.0,
        }
    }
}

/// Joins the lines of records produced, throughput, lag and committed lag.
pub fn join(mut lines: [Line; 4], duration: Time) -> Vec<Point> {
    lines.iter_mut().for_each(Line::close);
    let mut times: Vec<Time> = lines.iter().flat_map(|line| &line.points).map(|point| point.0.min(duration)).collect();
    times.sort();
    times.dedup();
    let point = |at| {
        let [produced, throughput, lag, committed] = lines.each_ref().map(|line| line.value_at(at).max(0.0));
        Point { at, produced, throughput, lag: lag.round() as i64, committed_lag: committed.round() as i64 }
    };
    times.into_iter().map(point).collect()
}
