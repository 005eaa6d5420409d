//! The time of a log line, in the forms that logging libraries print.

use std::str::FromStr;

use jiff::Timestamp;
use jiff::civil::{self, Date};
use trace::Time;

use crate::measured::date;
use crate::{Options, pattern};

const DAY: Time = Time::from_secs(86_400);

/// A time as a log prints it, such as `2026-03-24 08:30:01` or `08:30`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Moment {
    date: Option<Date>,
    time: civil::Time,
    /// The time zone's offset, east of UTC.
    offset: Time,
}

impl FromStr for Moment {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        if let Some(moment) = text.parse().ok().and_then(date::epoch).and_then(|at| Self::from_epoch_ms(at.ms())) {
            return Ok(moment);
        }
        let zoned = pattern!(r"^(.*:[0-9.,]+) ?(Z|UTC|[+-][0-9:]{2,5})$").captures(text);
        let (text, minutes) = zoned.as_ref().map_or((text, Some(0)), |found| (&found[1], date::offset(&found[2])));
        let help = "write it as the log does, such as \"2026-03-24 08:30\" or 08:30:15, or in RFC 3339 or Unix seconds";
        let (date, time) = match text.parse::<civil::DateTime>() {
            Ok(both) => (Some(both.date()), both.time()),
            Err(_) => (None, text.parse().or(Err(help))?),
        };
        Ok(Self { date, time, offset: Time::from_secs(i64::from(minutes.ok_or(help)?) * 60) })
    }
}

/// `--since` and `--until` as times since the Unix epoch. One with no date is put on the day that goes with the other,
/// or else on the day that brings it nearest to `near`.
pub(crate) fn window(options: &Options, near: Time) -> (Time, Time) {
    let epoch = Moment::from_epoch_ms(0).map_or(Time::ZERO, |epoch| epoch.absolute(None));
    let place = |moment: Moment, near: Time| moment.absolute(Some(near + epoch)) - epoch;
    let dated_end = options.until.filter(|until| until.date.is_some()).map(|until| place(until, near));
    let since = options.since.map(|since| place(since, dated_end.map_or(near, |end| end - DAY / 2)));
    let until = options.until.map(|until| place(until, since.map_or(near, |since| since + DAY / 2)));
    (since.unwrap_or(-Time::NEVER), until.unwrap_or(Time::NEVER))
}

impl std::fmt::Display for Moment {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.date.map_or(Ok(()), |date| write!(f, "{date} "))?;
        write!(f, "{:.3}", self.time)
    }
}

impl Moment {
    /// The first time in `text`.
    pub(crate) fn find(text: &str) -> Option<Self> {
        let found = pattern!(
            r"(?x-u)
            (?: \b (\d{4}|\d\d) [-/.] (\d\d) [-/.] (\d\d) [T\ _] | \b )
            (\d\d) : (\d\d) : (\d\d) (?: [.,:] (\d{1,9}) )? (?: \ ? ([+-]\d\d) :? (\d\d) \b )?
            | (?: ^|\s ) (?: %\d\| )? (\d{10}) \. (\d{3})"
        )
        .captures(text)?;
        let number = |index: usize| found.get(index).and_then(|digits| digits.as_str().parse::<i64>().ok());
        if let Some(secs) = number(10) {
            return Self::from_epoch_ms(secs * 1_000 + number(11)?);
        }
        let nanos = found.get(7).map_or(Some(0), |digits| format!("{:0<9}", digits.as_str()).parse().ok())?;
        let time = civil::Time::new(number(4)? as i8, number(5)? as i8, number(6)? as i8, nanos).ok()?;
        let year = number(1).map(|year| if year < 100 { year + 2_000 } else { year });
        let date = year.and_then(|year| Date::new(year as i16, number(2)? as i8, number(3)? as i8).ok());
        let sign = if found.get(8).is_some_and(|hours| hours.as_str().starts_with('-')) { -1 } else { 1 };
        let offset = Time::from_secs(number(8).unwrap_or(0) * 3_600 + sign * number(9).unwrap_or(0) * 60);
        Some(Self { date, time, offset })
    }

    pub fn from_epoch_ms(ms: i64) -> Option<Self> {
        let utc = jiff::tz::Offset::UTC.to_datetime(Timestamp::from_millisecond(ms).ok()?);
        Some(Self { date: Some(utc.date()), time: utc.time(), offset: Time::ZERO })
    }

    /// Compares local times, and only the time of day if either has no date.
    pub(crate) fn is_before(&self, other: &Self) -> bool {
        match self.date.zip(other.date) {
            Some((ours, theirs)) => (ours, self.time) < (theirs, other.time),
            None => self.time < other.time,
        }
    }

    /// The time on one scale for all lines. A time with no date is put on the day that brings it nearest to `previous`.
    pub(crate) fn absolute(&self, previous: Option<Time>) -> Time {
        let date = self.date.unwrap_or(Date::ZERO);
        let since = date.to_datetime(self.time).duration_since(Date::ZERO.into());
        let at = Time(since.as_micros() as i64) - self.offset;
        match previous.filter(|_| self.date.is_none()) {
            Some(previous) => at + DAY * (previous - at + DAY / 2).0.div_euclid(DAY.0),
            None => at,
        }
    }
}
