//! Reads numbers, times and subjects out of a story's text.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Mutex;

use regex::Regex;
use trace::Time;

/// A moment is shown to a tenth of a second.
pub const ROUNDING: Time = Time::from_ms(51);

const PARTS: [(&str, &str); 5] = [
    ("WHO", r"((?:[\d,]+ (?:new )?consumers)|\S+ and \S+|\S+)"),
    ("WHEN", r"((?:at|from) MOMENT(?: and MOMENT)?|(?:[\d,]+ times )?between MOMENT and MOMENT)"),
    ("CASES", r"(?:in ([\d,]+) cases? )?"),
    ("LENGTH", r"((?:[\d.]+ (?:[µm]?s )?to )?[\d.]+ [µm]?s)"),
    ("MOMENT", r"[\d.]+ s"),
];

/// The groups of the first match. The pattern may use the names in [`PARTS`].
pub fn find(pattern: &'static str, text: &str) -> Option<Vec<String>> {
    find_all(pattern, text).into_iter().next()
}

pub fn find_all(pattern: &'static str, text: &str) -> Vec<Vec<String>> {
    static COMPILED: Mutex<BTreeMap<&str, Regex>> = Mutex::new(BTreeMap::new());
    let compile =
        || Regex::new(&PARTS.iter().fold(pattern.to_owned(), |whole, (name, part)| whole.replace(name, part))).unwrap();
    let mut compiled = COMPILED.lock().unwrap();
    let groups = |found: regex::Captures| found.iter().map(|it| it.map_or("", |it| it.as_str()).to_owned()).collect();
    compiled.entry(pattern).or_insert_with(compile).captures_iter(text).map(groups).collect()
}

pub fn numbers(text: &str) -> Vec<f64> {
    find_all(r"\d[\d,]*(?:\.\d+)?", text).iter().map(|it| it[0].replace(',', "").parse().unwrap()).collect()
}

pub fn moment(text: &str) -> Time {
    Time::from_micros_f64(numbers(text)[0] * 1e6)
}

/// All that "45 s" or "0.9 to 1.2 s" may stand for: a unit of the last digit either way.
pub fn lengths(text: &str) -> RangeInclusive<Time> {
    let ends = find_all(r"([\d.]+)(?: ([µm]?s))?", text);
    let end = |end: &[String], sign: f64| {
        let unit = match if end[2].is_empty() { &*ends[ends.len() - 1][2] } else { &*end[2] } {
            "µs" => 1.0,
            "ms" => 1e3,
            _ => 1e6,
        };
        let value: f64 = end[1].parse().unwrap();
        // The ends of a wide range have two digits.
        let step = if ends.len() > 1 { value * 0.05 } else { 0.0 };
        let digit = end[1].split_once('.').map_or(1.0, |(_, decimals)| libm::pow(0.1, decimals.len() as f64));
        Time(((value + sign * step.max(digit / 2.0)) * unit + sign) as i64)
    };
    end(&ends[0], -1.0)..=end(&ends[ends.len() - 1], 1.0)
}

/// The first number, if there is one.
pub fn times(text: &str) -> Option<usize> {
    numbers(text).first().map(|&times| times as usize)
}

/// Who, when and how often a line says that something happened.
#[derive(Debug)]
pub struct Claim {
    /// Empty if it only counts its subjects.
    pub names: Vec<String>,
    pub subjects: usize,
    pub first: Time,
    pub last: Time,
    pub times: usize,
}

impl Claim {
    pub fn new(who: &str, when: &str) -> Self {
        let is_counted = who.ends_with(" consumers");
        let names: Vec<String> =
            who.split(" and ").filter(|name| !is_counted && !name.is_empty()).map(str::to_owned).collect();
        let subjects = if is_counted { numbers(who)[0] as usize } else { names.len() };
        let moments: Vec<Time> = find_all("MOMENT", when).iter().map(|it| moment(&it[0])).collect();
        let times = find(r"[\d,]+ times", when).and_then(|it| times(&it[0])).unwrap_or(moments.len());
        Self { names, subjects, first: moments[0], last: moments[moments.len() - 1], times }
    }

    pub fn spans(&self, at: Time) -> bool {
        (self.first - ROUNDING..=self.last + ROUNDING).contains(&at)
    }
}
