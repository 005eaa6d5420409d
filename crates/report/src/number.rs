//! Numbers for people: few digits, a unit, and never more precision than the spread over seeds supports.

use trace::{Figure, Time, Unit};

/// Writes values in a [`Unit`].
pub trait Show {
    /// One run's value: `8.2 s`, `1.5 GB`, `12%`, `41,250`.
    fn show(self, value: f64) -> String;
    /// A value to the digit at which a range of this `width` varies, with two to four significant digits.
    fn rounded(self, value: f64, width: f64) -> String;
}

impl Show for Unit {
    fn show(self, value: f64) -> String {
        match self {
            Self::Millis => length(Time((value * 1e3).round() as i64)),
            Self::Count if value.fract() == 0.0 || value.abs() >= 100.0 => count(value.round() as i64),
            Self::Count => significant(value, 3),
            Self::PartitionMillis | Self::Bytes | Self::Percent => self.rounded(value, 0.0),
        }
    }

    fn rounded(self, value: f64, width: f64) -> String {
        if self == Self::Millis && value.abs() > Time::MOST_IN_SECONDS.ms() as f64 {
            let step = if width > 0.0 && width < 120e3 { 1 } else { 60 };
            return Time((value * 1e3).round() as i64).on_the_clock(Time::from_secs(step));
        }
        let (scale, suffix) = scale(self, value);
        format!("{}{suffix}", significant(value / scale, digits(value / scale, width / scale)))
    }
}

/// The divisor and the name of the unit that suits a value.
fn scale(unit: Unit, value: f64) -> (f64, &'static str) {
    let steps: &[(f64, f64, &str)] = match unit {
        Unit::Millis if value == 0.0 => return (1e3, " s"),
        Unit::Millis => &[(995.0, 1e3, " s"), (0.0, 1.0, " ms")],
        Unit::PartitionMillis => {
            &[(72e5, 36e5, " partition-hours"), (995e3, 6e4, " partition-minutes"), (0.0, 1e3, " partition-seconds")]
        }
        Unit::Bytes => {
            &[(995e9, 1e12, " TB"), (995e6, 1e9, " GB"), (995e3, 1e6, " MB"), (995.0, 1e3, " KB"), (0.0, 1.0, " B")]
        }
        Unit::Percent => &[(0.0, 1.0, "%")],
        Unit::Count => &[],
    };
    steps.iter().find(|(from, ..)| value.abs() >= *from).map_or((1.0, ""), |&(_, scale, name)| (scale, name))
}

/// The value in the unit that suits `other`, if that is not its own, so that a reader can compare the two.
pub(crate) fn rescaled(unit: Unit, value: f64, other: f64) -> Option<String> {
    let (divisor, suffix) = scale(unit, other);
    (scale(unit, value).1 != suffix).then(|| significant(value / divisor, 3) + suffix)
}

/// For a plot, where a long unit goes into the title: the title, and the unit and the divisor of the numbers under it.
pub(crate) fn headed(figure: Figure) -> (String, Unit, f64) {
    match figure.unit() {
        Unit::PartitionMillis => (format!("{}, in partition-seconds", figure.label()), Unit::Count, 1e3),
        unit => (figure.label().to_owned(), unit, 1.0),
    }
}

pub(crate) fn capitalised(text: &str) -> String {
    let mut characters = text.chars();
    characters.next().map(|first| first.to_uppercase().chain(characters).collect()).unwrap_or_default()
}

/// A figure over several seeds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spread {
    pub unit: Unit,
    pub median: f64,
    pub min: f64,
    pub max: f64,
}

impl Spread {
    /// `44 s`.
    pub fn median(&self) -> String {
        self.show(self.median)
    }

    /// `42 to 45 s`, or nothing if both ends read the same.
    pub fn range(&self) -> Option<String> {
        let (low, high) = (self.show(self.min), self.show(self.max));
        let [from, to] = [&low, &high].map(|end| end.replace(".0 ", " "));
        (from != to).then(|| span(if self.min == 0.0 { "0" } else { &low }, &high))
    }

    fn show(&self, value: f64) -> String {
        let width = self.max - self.min;
        let fine = self.unit != Unit::Count && width < value.abs() / 100.0;
        if width == 0.0 || fine { self.unit.show(value) } else { self.unit.rounded(value, width) }
    }
}

/// `44 s (42 to 45 s)`.
impl std::fmt::Display for Spread {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&self.range().map_or_else(|| self.median(), |range| format!("{} ({range})", self.median())))
    }
}

/// A figure over seeds, where `null` reads as "never".
pub(crate) fn over_seeds(unit: Unit, spread: study::Spread) -> String {
    let show = |value: Option<f64>| value.map_or("never".to_owned(), |value| unit.show(value));
    match (spread.median, spread.min, spread.max) {
        (Some(median), Some(min), Some(max)) => Spread { unit, median, min, max }.to_string(),
        (median, min @ Some(_), _) => format!("{} ({} to never)", show(median), show(min)),
        _ => show(None),
    }
}

/// Two values as they are shown, with a unit that they share said once: `42 to 45 s`, `12 ms to 3 s`.
pub(crate) fn span(low: &str, high: &str) -> String {
    let unit = |text: &str| text.trim_start_matches(|letter| "0123456789.,-".contains(letter)).to_owned();
    // `12 min 3 s to 14 min 3 s` shares no unit that could go.
    let short = low.strip_suffix(&unit(high)).filter(|_| low.matches(' ').count() < 2 && unit(low) == unit(high));
    format!("{} to {high}", short.unwrap_or(low))
}

/// `1,250,000`.
pub fn count(value: i64) -> String {
    let digits = value.unsigned_abs().to_string();
    let mut text = String::from(if value < 0 { "-" } else { "" });
    for (index, digit) in digits.chars().enumerate() {
        if index > 0 && (digits.len() - index).is_multiple_of(3) {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

/// `1 partition`, `12 partitions`. The noun's plural must end in a plain `s`.
pub fn counted(number: impl TryInto<i64>, noun: &str) -> String {
    let number = number.try_into().unwrap_or(i64::MAX);
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

/// `once`, `12 times`.
pub(crate) fn times(number: impl Into<i64>) -> String {
    match number.into() {
        1 => "once".to_owned(),
        number => counted(number, "time"),
    }
}

/// A length of time: `12 ms`, `8.2 s`, `300 s`, `12 min 30 s`, `1 h 49 min`.
pub fn length(time: Time) -> String {
    time.to_string()
}

/// A moment of a run, exact enough for `--at` and `--from`, which take it: `10.0 s`, `30 min`, `1 h 49 min 13 s`.
pub fn moment(time: Time) -> String {
    if time > Time::MOST_IN_SECONDS {
        time.on_the_clock(Time::from_secs(1))
    } else {
        format!("{:.1} s", time.secs_f64())
    }
}

/// Rounded to that many significant digits, with no trailing zeros after the point: `8.2`, `41,000`.
pub fn significant(value: f64, digits: i32) -> String {
    let precision = digits.max(1) as usize - 1;
    let rounded: f64 = format!("{value:.precision$e}").parse().unwrap_or(value);
    if rounded.abs() >= 1_000.0 { count(rounded.round() as i64) } else { (rounded + 0.0).to_string() }
}

fn digits(value: f64, width: f64) -> i32 {
    (if width > 0.0 { magnitude(value) - magnitude(width) + 1 } else { 0 }).clamp(2, 4)
}

/// The power of ten of the first digit. Formatting gives it exactly, where a logarithm depends on the platform.
fn magnitude(value: f64) -> i32 {
    format!("{value:e}").rsplit('e').next().and_then(|exponent| exponent.parse().ok()).unwrap_or(0)
}

/// 100.3% is an overload, and must not read as 100%.
pub(crate) fn load(percent: f64) -> String {
    format!("{percent:.*}%", usize::from(percent < 102.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spread(figure: Figure, median: f64, min: f64, max: f64) -> String {
        Spread { unit: figure.unit(), median, min, max }.to_string()
    }

    #[test]
    fn a_wide_spread_gets_few_digits() {
        assert_eq!(spread(Figure::LongestStall, 44_213.0, 42_108.0, 45_020.0), "44 s (42 to 45 s)");
        assert_eq!(spread(Figure::LongestStall, 44_213.0, 44_008.0, 44_720.0), "44.2 s (44 to 44.7 s)");
        assert_eq!(spread(Figure::Duplicates, 12_345.0, 310.0, 24_871.0), "12,000 (310 to 25,000)");
        assert_eq!(spread(Figure::GroupPause, 23.0, 0.0, 2_960.0), "23 ms (0 to 3 s)");
        assert_eq!(spread(Figure::GroupPause, 230.0, 12.0, 2_960.0), "230 ms (12 ms to 3 s)");
    }

    #[test]
    fn a_spread_too_small_to_read_is_left_out() {
        assert_eq!(spread(Figure::LongestStall, 300_008.0, 300_004.0, 300_012.0), "300 s");
        assert_eq!(spread(Figure::LongestStall, 10_000.0, 9_998.0, 10_000.0), "10 s");
        assert_eq!(spread(Figure::Duplicates, 12_345.0, 12_345.0, 12_345.0), "12,345");
    }

    #[test]
    fn long_times_read_as_hours_and_minutes() {
        let lengths = [300, 600, 750, 1_800, 3_599, 6_553, 7_195, 86_400].map(|secs| length(Time::from_secs(secs)));
        assert_eq!(lengths, ["300 s", "600 s", "12 min 30 s", "30 min", "59 min 59 s", "1 h 49 min", "2 h", "24 h"]);
        let moments = [10, 1_800, 3_645, 6_553].map(Time::from_secs);
        assert_eq!(moments.map(moment), ["10.0 s", "30 min", "1 h 0 min 45 s", "1 h 49 min 13 s"]);
        assert_eq!(moments.map(|at| scenario::parse_time(&moment(at)).unwrap()), moments);
        assert_eq!(spread(Figure::MaxDelay, 1_510e3, 1_310e3, 1_790e3), "25 min (22 to 30 min)");
        assert_eq!(spread(Figure::MaxDelay, 6_553e3, 400e3, 7_400e3), "1 h 49 min (400 s to 2 h 3 min)");
        assert_eq!(spread(Figure::MaxDelay, 750e3, 723e3, 783e3), "12 min 30 s (12 min 3 s to 13 min 3 s)");
    }

    #[test]
    fn time_added_up_over_partitions_has_a_unit_of_its_own() {
        let shown = [0.0, 36.0, 96e3, 1_500e3, 9e6].map(|value| Figure::StalledPartitionTime.unit().show(value));
        let seconds = ["0 partition-seconds", "0.036 partition-seconds", "96 partition-seconds"];
        assert_eq!(shown[..], [&seconds[..], &["25 partition-minutes", "2.5 partition-hours"]].concat());
        assert_eq!(
            spread(Figure::StalledPartitionTime, 96e3, 90e3, 99e3),
            "96 partition-seconds (90 to 99 partition-seconds)"
        );
    }

    #[test]
    fn each_unit_has_its_scale() {
        assert_eq!(Figure::PeakLagBytes.unit().show(1.512e9), "1.5 GB");
        assert_eq!(Figure::ThroughputDip.unit().show(12.4), "12%");
        assert_eq!(Unit::Millis.show(1_800_000.0), "30 min");
        assert_eq!(count(-1_234_567), "-1,234,567");
    }
}
