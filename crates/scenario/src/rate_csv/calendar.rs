//! A date or a time of day in one cell, in the spellings of spreadsheets and dashboards.

use std::sync::LazyLock;

use jiff::civil::{self, Date};
use regex::Regex;

use crate::keys::Words;

/// What comes first in a date such as 01/05/26.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum DateOrder {
    Day,
    Month,
    Year,
}

impl DateOrder {
    pub const WORDS: Words<'static, Self> = &[("dmy", Self::Day), ("mdy", Self::Month), ("ymd", Self::Year)];
}

pub(super) struct Stamp<'a> {
    /// The date under each [`DateOrder`]. A time of day has none.
    pub dates: Option<[Option<Date>; 3]>,
    /// Microseconds from midnight, in UTC if the cell has an offset.
    pub time: Option<f64>,
    /// A name such as CEST, which does not tell the offset: several zones share each.
    pub zone: &'a str,
}

impl<'a> Stamp<'a> {
    pub fn parse(cell: &'a str) -> Option<Self> {
        static CLOCK: LazyLock<Regex> = LazyLock::new(|| {
            let pattern = r"(?x) (?: ^ | [T_\s] ) ([0-9]{1,2}) : ([0-9]{2}) (?: : ([0-9]{2}) ([.,][0-9]{1,9})? )?
                (?: \s* (?i: ([ap]) \.? m \.? ) )?
                \s* (?: Z | UTC | GMT | ([A-Z]{2,5}) )? \s* (?: ([+-]) ([0-9]{1,2}) :? ([0-9]{2})? )? $";
            Regex::new(pattern).expect("the pattern is valid")
        });
        // 20260501T080000, with or without the `T`, the seconds or the time.
        static COMPACT: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"^(20[0-9]{2})([0-9]{2})([0-9]{2})(?:[T_ -]?([0-9]{2})([0-9]{2})([0-9]{2})?Z?)?$")
                .expect("the pattern is valid")
        });
        if let Some(found) = COMPACT.captures(cell) {
            let part = |index| found.get(index).map_or("0", |digits| digits.as_str());
            let date = Date::new(part(1).parse().ok()?, part(2).parse().ok()?, part(3).parse().ok()?).ok()?;
            let time = since_midnight(part(4).parse().ok()?, part(5), part(6))?;
            return Some(Self { dates: Some([Some(date); 3]), time: found.get(4).map(|_| time), zone: "" });
        }
        let Some(found) = CLOCK.captures(cell) else {
            return Some(Self { dates: Some(dates(cell)?), time: None, zone: "" });
        };
        let part = |index| found.get(index).map_or("0", |digits| digits.as_str());
        let hour = match (part(1).parse::<i8>().ok()?, part(5)) {
            (hour, "0") => hour,
            (hour @ 1..=12, "a" | "A") => hour % 12,
            (hour @ 1..=12, _) => hour % 12 + 12,
            _ => return None,
        };
        let fraction = part(4).replace(',', ".").parse::<f64>().ok()? * 1e6;
        let ahead = since_midnight(part(8).parse().ok()?, part(9), "0")? * if part(7) == "-" { -1.0 } else { 1.0 };
        let time = Some(since_midnight(hour, part(2), part(3))? + fraction - ahead);
        let zone = found.get(6).filter(|_| found.get(7).is_none()).map_or("", |name| name.as_str());
        match &cell[..found.get_match().start()] {
            "" => Some(Self { dates: None, time, zone }),
            date => Some(Self { dates: Some(dates(date)?), time, zone }),
        }
    }
}

fn since_midnight(hour: i8, minute: &str, second: &str) -> Option<f64> {
    let time = civil::Time::new(hour, minute.parse().ok()?, second.parse().ok()?, 0).ok()?;
    Some(time.duration_since(civil::Time::MIN).as_micros() as f64)
}

fn dates(text: &str) -> Option<[Option<Date>; 3]> {
    let is_weekday = |word: &str| {
        let days = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
        days.iter().any(|day| word.eq_ignore_ascii_case(day) || word.eq_ignore_ascii_case(&day[..3]))
    };
    let words =
        text.split([' ', '-', '/', '.', ',', '@']).filter(|word| !matches!(*word, "" | "at") && !is_weekday(word));
    let [first, second, third] = <[&str; 3]>::try_from(words.take(4).collect::<Vec<_>>()).ok()?;
    let is_name = |word: &str| word.starts_with(char::is_alphabetic);
    let date = |year: &str, month: &str, day: &str| {
        let year_format = [(2, "%y"), (4, "%Y")].into_iter().find(|(digits, _)| year.len() == *digits)?.1;
        let day = day.trim_end_matches(['s', 't', 'n', 'd', 'r', 'h']);
        let parse = |format| Date::strptime(format!("{year_format}|{format}|%d"), format!("{year}|{month}|{day}")).ok();
        if is_name(month) { parse("%b").or_else(|| parse("%B")) } else { parse("%m") }
    };
    let all = match () {
        // 1,234.56 is a number.
        () if text.contains(',')
            && !is_name(first)
            && !is_name(second)
            && !text.contains(", ")
            && !text.ends_with(',') =>
        {
            return None;
        }
        () if first.len() == 4 && !is_name(first) => [date(first, second, third); 3],
        () if is_name(first) => [date(third, first, second); 3],
        () if is_name(second) => [date(third, second, first); 3],
        // Those who write dots put the day first.
        () if text.contains('.') => [date(third, second, first); 3],
        () => [date(third, second, first), date(third, first, second), date(first, second, third)],
    };
    all.iter().any(Option::is_some).then_some(all)
}
