//! Numbers, times and sizes as people type them. An error is the advice on how to write one.

use std::time::Duration;

use trace::Time;

use crate::limits;

pub(crate) fn parse_number(text: &str) -> Option<f64> {
    // Adding zero turns -0 into 0.
    text.trim().replace('_', "").parse::<f64>().ok().filter(|number| number.is_finite()).map(|number| number + 0.0)
}

/// A time with a unit, such as `1.5s`, `2m30s` or `30 s`, in microseconds.
pub fn parse_micros(text: &str) -> Result<f64, String> {
    let text = text.trim();
    match parse_number(text) {
        Some(0.0) => return Ok(0.0),
        Some(number) if (0.0..1e15).contains(&number) => {
            return Err(format!("add a unit: \"{number}s\" or \"{number}ms\""));
        }
        _ if text.starts_with('-') => return Err("a time cannot be negative".to_owned()),
        _ if text.split(|letter: char| !letter.is_alphabetic()).any(|unit| unit == "M") => {
            return Err("`M` could be minutes or months: write `m` for minutes".to_owned());
        }
        _ => {}
    }
    let too_long = || format!("the limit is {}", format_micros(limits::TIME.micros_f64()));
    let plain = text.to_lowercase().replace(['µ', 'μ'], "u").replace('_', "");
    match humantime::parse_duration(&plain) {
        Ok(length) if length > Duration::from_micros(limits::TIME.0 as u64) => Err(too_long()),
        Ok(length) => Ok(length.as_nanos() as f64 / 1e3),
        Err(humantime::DurationError::NumberOverflow) => Err(format!("{}, in whole nanoseconds", too_long())),
        Err(_) => Err("write a number and a unit (ns, us, ms, s, m, h or d), as in \"1.5s\" or \"2m30s\"".to_owned()),
    }
}

/// [`parse_micros`], to the nearest microsecond.
pub fn parse_time(text: &str) -> Result<Time, String> {
    parse_micros(text).map(Time::from_micros_f64)
}

/// The text that [`parse_micros`] reads back as this length, in the largest unit that keeps it whole.
pub fn format_micros(micros: f64) -> String {
    const SECOND: i64 = 1_000_000_000;
    const UNITS: [(&str, i64); 6] = [
        ("d", 86_400 * SECOND),
        ("h", 3_600 * SECOND),
        ("m", 60 * SECOND),
        ("s", SECOND),
        ("ms", 1_000_000),
        ("us", 1_000),
    ];
    let nanos = (micros * 1e3).round() as i64;
    match UNITS.into_iter().find(|&(_, size)| nanos % size == 0) {
        _ if nanos == 0 => "0s".to_owned(),
        Some((unit, size)) => format!("{}{unit}", nanos / size),
        None => format!("{nanos}ns"),
    }
}

/// A number, and the unit after it.
pub(crate) fn split_unit(text: &str) -> Option<(f64, &str)> {
    if let Some(number) = parse_number(text) {
        return Some((number, ""));
    }
    let (number, unit) = text.split_at(text.find(char::is_alphabetic)?);
    Some((parse_number(number)?, unit.trim()))
}

/// A size such as `1.5KB`, in bytes.
pub(crate) fn parse_size(text: &str) -> Result<f64, String> {
    let bytes = split_unit(text).and_then(|(number, unit)| {
        let unit = unit.to_lowercase();
        let (prefix, base) = match unit.as_str() {
            "" | "b" | "byte" | "bytes" => return Some(number),
            _ => unit.strip_suffix("ib").map(|prefix| (prefix, 1024u64)).or(unit.strip_suffix('b').zip(Some(1000)))?,
        };
        let power = ["k", "m", "g", "t"].iter().position(|&known| known == prefix)?;
        Some(number * base.pow(power as u32 + 1) as f64)
    });
    let advice = || "write a number and a unit (B, KB, KiB, MB, MiB, GB or GiB), as in \"1.5KB\"".to_owned();
    bytes.filter(|bytes| *bytes >= 0.0).map(f64::round).ok_or_else(advice)
}

/// Lower-case letters and digits alone, so that `GcPause`, `gc-pause` and `GC_PAUSE` are one word.
pub(crate) fn bare(word: &str) -> String {
    word.chars()
        .filter(|letter| !matches!(letter, '_' | '-') && !letter.is_whitespace())
        .flat_map(char::to_lowercase)
        .collect()
}
