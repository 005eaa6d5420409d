use scenario::{Draft, Quantity, Scenario, Unit, format_micros};
use trace::Time;

use super::traffic::{self, Traffic};

/// The ways to write a distribution. The first key of each stands for the whole.
const DISTRIBUTIONS: [&[&str]; 3] = [&["p50", "p99"], &["max", "min"], &["mean"]];
/// Near the start the steps are small, so that a narrow band of failure is not stepped over. Then they double.
const FIRST_STEPS: [f64; 6] = [1.1, 1.25, 1.5, 2.0, 3.0, 4.0];

/// A number of a scenario that can be turned up and down. Where its key stands for several, as in a distribution, in
/// traffic that changes or in pools that differ, they keep their proportions.
#[derive(Clone, Debug, PartialEq)]
pub struct Dial {
    /// Of the number that stands for the rest.
    pub key: String,
    pub unit: Unit,
    pub current: f64,
    pub traffic: Option<Traffic>,
    parts: Parts,
}

/// The keys to set, each with what it has today.
pub(super) type Parts = Vec<(String, Part)>;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Part {
    Number(f64),
    Steps(Vec<(Time, f64)>),
}

impl Dial {
    /// `scenario` is the checked `draft`. `None` if the key has no number.
    pub fn new(draft: &Draft, scenario: &Scenario, key: &str) -> Option<Self> {
        if let Some((current, parts, traffic)) = traffic::find(draft, scenario, key) {
            return Some(Self { key: key.to_owned(), unit: Unit::Number, current, traffic: Some(traffic), parts });
        }
        let mut found = in_each(scenario, key).or_else(|| quantities(scenario, key))?;
        // Nothing can be scaled from zero.
        found.sort_by_key(|(_, part)| part.value == 0.0);
        let (key, Quantity { value: current, unit }) = found[0].clone();
        let parts = found.into_iter().map(|(key, part)| (key, Part::Number(part.value))).collect();
        Some(Self { key, unit, current, traffic: None, parts })
    }

    /// The other keys that move with it.
    pub fn followers(&self) -> impl Iterator<Item = &str> {
        self.parts.iter().skip(1).map(|(key, _)| key.as_str())
    }

    /// What to `--set` for this value.
    pub fn settings(&self, value: f64) -> impl Iterator<Item = (&str, String)> {
        let scaled = move |today: f64| match today * (value / self.current) {
            _ if today == self.current => self.unit.text(value),
            _ if value == self.current => self.unit.text(today),
            scaled => self.unit.text(format!("{scaled:.5e}").parse().unwrap_or(scaled)),
        };
        let step =
            move |&(from, rate): &(Time, f64)| format!("[\"{}\",{}]", format_micros(from.micros_f64()), scaled(rate));
        self.parts.iter().map(move |(key, part)| match part {
            Part::Number(today) => (key.as_str(), scaled(*today)),
            Part::Steps(steps) => (key.as_str(), format!("[{}]", steps.iter().map(step).collect::<Vec<_>>().join(","))),
        })
    }

    pub(super) fn turned(&self, draft: &Draft, value: f64) -> Result<Scenario, scenario::Error> {
        let mut draft = draft.clone();
        self.settings(value).try_for_each(|(key, text)| draft.set(key, &text))?;
        draft.check()
    }

    /// As far up as is worth looking.
    pub(super) fn highest(&self, scenario: &Scenario) -> f64 {
        let is_size_of_group = ["count", "partitions"].iter().any(|name| self.key.ends_with(name));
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

/// The key's number, or those of its distribution.
fn quantities(scenario: &Scenario, key: &str) -> Option<Vec<(String, Quantity)>> {
    let all = |keys: Vec<String>| keys.into_iter().map(|key| scenario.quantity(&key).map(|one| (key, one))).collect();
    let distribution = |parts: &[&str]| all(parts.iter().map(|part| format!("{key}.{part}")).collect());
    Option::or_else(all(vec![key.to_owned()]), || DISTRIBUTIONS.into_iter().find_map(distribution))
}

/// The key in each pool or topic, if they differ in it. Setting the key itself would make them alike.
fn in_each(scenario: &Scenario, key: &str) -> Option<Vec<(String, Quantity)>> {
    let pools = |table| scenario.pools.iter().map(|pool| format!("consumers.{}.{table}{key}", pool.name)).collect();
    let topics = scenario.topics.iter().map(|topic| format!("topics.{}.{key}", topic.name)).collect();
    [pools(""), pools("config."), topics].into_iter().find_map(|keys: Vec<String>| {
        keys.get(1)?;
        let each: Vec<_> = keys.iter().map(|key| quantities(scenario, key)).collect::<Option<_>>()?;
        let is_alike = |one: &Vec<(String, Quantity)>| one.iter().map(|it| it.1).eq(each[0].iter().map(|it| it.1));
        (!each.iter().all(is_alike)).then(|| each.concat())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn count(current: f64) -> Dial {
        Dial { key: "count".into(), unit: Unit::Count, current, traffic: None, parts: Vec::new() }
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
