use scenario::{Draft, Quantity, Scenario, Unit};

/// The ways to write a distribution. The first key of each stands for the whole.
const DISTRIBUTIONS: [&[&str]; 3] = [&["p50", "p99"], &["max", "min"], &["mean"]];
/// Near the start the steps are small, so that a narrow band of failure is not stepped over. Then they double.
const FIRST_STEPS: [f64; 6] = [1.1, 1.25, 1.5, 2.0, 3.0, 4.0];

/// A number of a scenario that can be turned up and down. A distribution is scaled as a whole.
#[derive(Clone, Debug, PartialEq)]
pub struct Dial {
    pub unit: Unit,
    pub current: f64,
    /// The keys to set, each with its share of the value. The first has all of it.
    keys: Vec<(String, f64)>,
}

impl Dial {
    /// `None` if the key has no number.
    pub fn new(scenario: &Scenario, key: &str) -> Option<Self> {
        let quantities = |keys: Vec<String>| -> Option<Vec<(String, Quantity)>> {
            keys.into_iter().map(|key| scenario.quantity(&key).map(|quantity| (key, quantity))).collect()
        };
        let distribution = |parts: &[&str]| quantities(parts.iter().map(|part| format!("{key}.{part}")).collect());
        let found = quantities(vec![key.to_owned()]).or_else(|| DISTRIBUTIONS.into_iter().find_map(distribution))?;
        let Quantity { value: current, unit } = found[0].1;
        let share = |value: f64| if value == current { 1.0 } else { value / current };
        Some(Self { unit, current, keys: found.into_iter().map(|(key, part)| (key, share(part.value))).collect() })
    }

    pub fn key(&self) -> &str {
        &self.keys[0].0
    }

    /// What to `--set` for this value.
    pub fn settings(&self, value: f64) -> impl Iterator<Item = (&str, String)> {
        self.keys.iter().map(move |(key, share)| (key.as_str(), self.unit.text(value * share)))
    }

    pub(super) fn turned(&self, draft: &Draft, value: f64) -> Result<Scenario, scenario::Error> {
        let mut draft = draft.clone();
        self.settings(value).try_for_each(|(key, text)| draft.set(key, &text))?;
        draft.check()
    }

    /// As far up as is worth looking.
    pub(super) fn highest(&self, scenario: &Scenario) -> f64 {
        let is_size_of_group = ["count", "partitions"].iter().any(|name| self.key().ends_with(name));
        match self.unit {
            Unit::Micros => scenario.duration.micros_f64().max(4.0 * self.current),
            Unit::Millis => (scenario.duration.ms() as f64).max(4.0 * self.current),
            Unit::Count if is_size_of_group => (20.0 * self.current).max(100.0),
            Unit::Count | Unit::Bytes | Unit::Number => (1e3 * self.current).max(1e9),
        }
    }

    /// Values ever further from `start`, of which the last is `end`.
    pub(super) fn walk(&self, start: f64, end: f64) -> Vec<f64> {
        let doublings = std::iter::successors(Some(8.0), |factor| Some(factor * 2.0));
        let factors = FIRST_STEPS.into_iter().chain(doublings);
        let mut values: Vec<f64> = if end > start {
            let from = if start > 0.0 { start } else { 0.5 };
            factors.map(|factor| self.round(from * factor)).take_while(|&value| value < end).collect()
        } else {
            let values = factors.take_while(|&factor| factor < 1e6).map(|factor| self.round(start / factor));
            values.take_while(|&value| value > end).collect()
        };
        values.push(end);
        values.retain(|&value| (value - start) * (end - start) > 0.0);
        values.dedup();
        values
    }

    /// `None` once the two are neighbours.
    pub(super) fn between(&self, a: f64, b: f64) -> Option<f64> {
        let (low, high, middle) = (a.min(b), a.max(b), self.round(a.midpoint(b)));
        (low < middle && middle < high).then_some(middle)
    }

    /// To four digits, and to what the unit can hold.
    fn round(&self, value: f64) -> f64 {
        let value: f64 = format!("{value:.3e}").parse().unwrap_or(value);
        match self.unit {
            Unit::Micros | Unit::Number => (value * 1e3).round() / 1e3,
            Unit::Millis | Unit::Bytes | Unit::Count => value.round(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn count(current: f64) -> Dial {
        Dial { unit: Unit::Count, current, keys: vec![("count".into(), 1.0)] }
    }

    #[test]
    fn a_walk_leaves_out_its_start_and_reaches_its_end() {
        assert_eq!(count(4.0).walk(4.0, 20.0), [5.0, 6.0, 8.0, 12.0, 16.0, 20.0]);
        assert_eq!(count(4.0).walk(4.0, 0.0), [3.0, 2.0, 1.0, 0.0]);
        assert_eq!(count(0.0).walk(0.0, 5.0), [1.0, 2.0, 4.0, 5.0]);
        assert!(count(4.0).walk(4.0, 4.0).is_empty());
    }

    #[test]
    fn neighbouring_counts_end_a_bisection() {
        assert_eq!(count(4.0).between(8.0, 12.0), Some(10.0));
        assert_eq!(count(4.0).between(9.0, 8.0), None);
    }
}
