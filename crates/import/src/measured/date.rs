//! A line from `date`, which tells when the output after it was taken.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use trace::Time;

use crate::pattern;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Date {
    /// Since the Unix epoch.
    pub at: Time,
    /// What was assumed of the time zone.
    pub doubt: Option<String>,
}

/// Minutes east of UTC. A name that several zones share, such as IST, is left out.
const ZONES: [(i32, &str); 22] = [
    (-600, "HST"),
    (-540, "AKST"),
    (-480, "PST AKDT"),
    (-420, "MST PDT"),
    (-360, "CST MDT"),
    (-300, "EST CDT"),
    (-240, "AST EDT"),
    (-180, "ADT"),
    (0, "Z UT UTC GMT WET"),
    (60, "CET MET BST WEST WAT"),
    (120, "CEST MEST EET SAST CAT"),
    (180, "EEST MSK EAT IDT"),
    (300, "PKT"),
    (420, "WIB"),
    (480, "HKT AWST"),
    (540, "JST KST"),
    (570, "ACST"),
    (600, "AEST"),
    (630, "ACDT"),
    (660, "AEDT"),
    (720, "NZST"),
    (780, "NZDT"),
];

/// What GNU and BSD print in the C and English locales, less the weekday and the zone.
const FORMS: [&str; 6] = [
    "%b %d %H:%M:%S %Y",
    "%b %d %I:%M:%S %p %Y",
    "%d %b %Y %H:%M:%S",
    "%d %b %Y %I:%M:%S %p",
    "%d %b %H:%M:%S %Y",
    "%d %b %I:%M:%S %p %Y",
];

impl Date {
    /// It may stand in a comment or a ruled line.
    pub fn parse(line: &str) -> Option<Self> {
        if line.len() > 100 {
            return None;
        }
        let text = line.trim_matches(|c: char| c.is_whitespace() || "#=-*[]".contains(c));
        if let Some(at) = text.parse().ok().filter(|_| text.len() >= 10).and_then(epoch) {
            return Some(Self { at, doubt: None });
        }
        let iso = pattern!(r"^([0-9]{4}-[0-9]{2}-[0-9]{2}[T _][0-9:.,]{8,}) ?([A-Z]{1,5}|[+-][0-9:]{2,5})?$");
        let words = pattern!(
            r"(?x) ^[A-Za-z]{3},?\ + ([A-Za-z0-9.\ ]+ [0-9]{2}:[0-9]{2}:[0-9]{2} (?:\ (?i:[AP]M))?)
            (?:\ ([A-Za-z]{1,5}|[+-][0-9:]{2,5}))? (\ [0-9]{4})?$"
        );
        let (local, zone) = if let Some(found) = iso.captures(text) {
            (found[1].replace('_', " ").parse::<DateTime>().ok()?, found.get(2))
        } else {
            let found = words.captures(text)?;
            let rest = format!("{}{}", found[1].replace('.', ""), found.get(3).map_or("", |year| year.as_str()));
            (FORMS.iter().find_map(|form| DateTime::strptime(form, &rest).ok())?, found.get(2))
        };
        let zone = zone.map_or("UTC", |zone| zone.as_str());
        let (minutes, doubt) = match offset(zone) {
            Some(minutes) => (minutes, (zone == "CST").then(|| "CST is read as US Central time".to_owned())),
            None => (0, Some(format!("{zone} names no one time zone that is known, and is read as UTC"))),
        };
        let at = Offset::from_seconds(minutes * 60).ok()?.to_timestamp(local).ok()?;
        Some(Self { at: epoch(at.as_millisecond() as f64)?, doubt })
    }
}

/// In minutes, from a name or from `+03`, `-0330` or `+05:30`.
pub(crate) fn offset(zone: &str) -> Option<i32> {
    let Some(found) = pattern!(r"^([+-])([0-9]{2}):?([0-9]{2})?$").captures(zone) else {
        let has = |names: &str| names.split(' ').any(|name| name.eq_ignore_ascii_case(zone));
        return ZONES.iter().find(|(_, names)| has(names)).map(|&(minutes, _)| minutes);
    };
    let number = |index| found.get(index).and_then(|digits| digits.as_str().parse().ok()).unwrap_or(0);
    Some((number(2) * 60 + number(3)) * if &found[1] == "-" { -1 } else { 1 })
}

/// Seconds since 1970, or their thousandths, millionths or billionths, for a time from 2001 to 2286.
pub(crate) fn epoch(number: f64) -> Option<Time> {
    let unit = [1.0, 1e3, 1e6, 1e9].into_iter().find(|unit| (1e9 * unit..1e10 * unit).contains(&number))?;
    Some(Time::from_ms((number * (1e3 / unit) + 0.5) as i64))
}

pub(super) fn timestamp(at: Time) -> Timestamp {
    Timestamp::from_millisecond(at.ms()).unwrap_or_default()
}

/// As `--since` takes it.
pub(super) fn shown(at: Time) -> String {
    format!("{:.0}", timestamp(at))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_one_moment_gives_that_moment() {
        let forms = [
            "Sat Jan  2 22:18:48 UTC 2027",
            "Sat Jan 2 23:18:48 CET 2027",
            "Sat Jan  2 02:18:48 PM PST 2027",
            "Sat 02 Jan 2027 05:18:48 PM EST",
            "Sun 03 Jan 2027 12:18:48 AM EET",
            "Sat  2 Jan 22:18:48 GMT 2027",
            "Sun  3 Jan 2027 09:18:48 AEDT",
            "Sat Jan  2 19:18:48 -03 2027",
            "Sat, 02 Jan 2027 18:48:48 -0330",
            "2027-01-03T03:48:48+05:30",
            "2027-01-02T22:18:48,000123456+00:00",
            "2027-01-02 22:18:48+00:00",
            "2027-01-02T22:18:48Z",
            "2027-01-02 22:18:48",
            "=== 2027-01-02 22:18:48 UTC ===",
            "# 1798928328",
            "1798928328.000100000",
            "1798928328000",
        ];
        for form in forms {
            assert_eq!(Date::parse(form), Some(Date { at: Time::from_secs(1_798_928_328), doubt: None }), "{form}");
        }
    }

    #[test]
    fn a_shared_name_of_a_zone_is_doubted_and_other_lines_are_no_dates() {
        assert!(Date::parse("Sat Jan  2 22:18:48 IST 2027").unwrap().doubt.unwrap().contains("read as UTC"));
        for line in ["", "1234", "2027-01-02 22:18:48 INFO started", "Sat Jan 32 22:18:48 UTC 2027", "22:18:48"] {
            assert_eq!(Date::parse(line), None, "{line}");
        }
    }
}
