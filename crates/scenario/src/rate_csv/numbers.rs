//! Numbers as spreadsheets in any country, and Grafana, write them.

use std::sync::LazyLock;

use regex::Regex;

use super::moments::is_on_calendar_or_clock;
use super::sheet::Sheet;
use crate::error::Checked;
use crate::keys::Words;
use crate::steps::Measure;
use crate::units::parse_number;

/// The decimal mark. The other one separates thousands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Decimal {
    Point,
    Comma,
}

impl Decimal {
    pub const WORDS: Words<'static, Self> = &[("point", Self::Point), ("comma", Self::Comma)];

    /// The one mark under which the numbers in `columns` make sense, or else the whole sheet's. The rates come first.
    pub fn of(sheet: &Sheet, columns: &[usize]) -> Checked<Self> {
        let only = |cell: &str| match (Self::Point.split(cell), Self::Comma.split(cell)) {
            (Some(_), None) => Some(Self::Point),
            (None, Some(_)) => Some(Self::Comma),
            _ => None,
        };
        let own = columns.iter().flat_map(|&column| sheet.cells(column));
        let others = sheet.rows.iter().flatten().filter(|cell| is_number(cell));
        if let Some(mark) = own.chain(others).find_map(only) {
            return Ok(mark);
        }
        // A program that puts commas between cells writes a bare 1.234 for a fraction. Dates with points tell of
        // another country's habits, and so does 1.200 beside 950.
        let has_dotted_date =
            sheet.example().iter().any(|cell| cell.matches('.').count() > 1 && is_on_calendar_or_clock(cell));
        let rates = sheet.cells(columns[0]);
        let is_padded = rates.clone().any(|cell| cell.contains('.') && cell.ends_with('0'));
        let is_mixed = is_padded && rates.clone().any(|cell| cell.parse::<u32>().is_ok_and(|whole| whole > 0));
        let may_group = sheet.delimiter != b',' || has_dotted_date || is_mixed;
        let is_unclear =
            |cell: &str| (may_group || cell.contains(',')) && Self::Point.split(cell) != Self::Comma.split(cell);
        match columns.iter().find_map(|&column| Some((sheet.cells(column).position(is_unclear)?, column))) {
            Some((row, column)) => Err(sheet
                .cell_fault(row, column, "could have a decimal mark or a thousands separator")
                .help("beside `csv`, say which mark starts a fraction: decimal = \"point\" or decimal = \"comma\"")),
            None => Ok(Self::Point),
        }
    }

    /// A number, and the unit after it.
    pub fn split(self, cell: &str) -> Option<(f64, &str)> {
        static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
            [(r"\.", ","), (",", r"\.")].map(|(mark, other)| {
                // India groups in twos above the first thousand.
                let grouped =
                    format!(r"[1-9][0-9]{{0,2}}(?:(?:[{other}'’\s][0-9]{{3}})+|(?:,[0-9]{{2}})+{other}[0-9]{{3}})");
                let number = format!(r"^[+-]?(?:{grouped}|[0-9_]*)(?:{mark}[0-9]*)?(?:[eE][+-]?[0-9]+)?");
                Regex::new(&number).expect("the pattern is valid")
            })
        });
        let (number, unit) = cell.split_at(PATTERNS[self as usize].find(cell)?.end());
        let mark = if self == Self::Point { '.' } else { ',' };
        let kept = number.chars().filter(|&sign| sign == mark || sign.is_ascii_alphanumeric() || "+-".contains(sign));
        let number = parse_number(&kept.map(|sign| if sign == mark { '.' } else { sign }).collect::<String>())?;
        let unit = unit.trim_start();
        unit.chars().all(|sign| sign.is_alphabetic() || " /".contains(sign)).then_some((number, unit))
    }

    /// Records a second or a count, perhaps as Grafana formats them: `1.2 K`, `35 ops/s`, `1.2K msg/s`.
    pub fn value(self, cell: &str, measure: Measure) -> Option<f64> {
        let (number, unit) = self.split(cell)?;
        let prefixes = [("Mil", 1e6), ("K", 1e3), ("k", 1e3), ("M", 1e6)];
        let scaled =
            prefixes.into_iter().find_map(|(prefix, factor)| Some((unit.strip_prefix(prefix)?.trim(), factor)));
        let (unit, factor) = scaled.unwrap_or((unit, 1.0));
        let per_second =
            ["", "c/s", "ops/s", "req/s", "msg/s", "evt/s", "rec/s", "records/s", "rd/s", "wr/s", "ops", "rps", "mps"];
        let fits = if measure == Measure::Rate { per_second.contains(&unit) } else { unit.is_empty() };
        (fits && number >= 0.0).then_some(number * factor)
    }
}

/// The seconds in which a column's records are counted: 60 under `messages per minute` or `msg/min`, and else 1.
pub(super) fn period(heading: &str) -> f64 {
    static PER: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?xi) (?: (?: ^ | [^a-z] ) (?: per | pro | par | por ) | (?-i: Per ) | / ) [\s_-]* ([1-9][0-9]{0,3})? [\s_-]*
            (?: (s | secs? | seconds?) | (m | mins? | minut[eo][ns]?) | (h | hrs? | hours? | std | stunden? | heures? | horas?)
              | (d | days? | (?-i: Tag ) | jour | d[ií]a) ) \.? (?: $ | [\s)\],_] )";
        Regex::new(pattern).expect("the pattern is valid")
    });
    let Some(found) = PER.captures(heading) else {
        return if heading.eq_ignore_ascii_case("rpm") { 60.0 } else { 1.0 };
    };
    let unit = (2..).zip([1.0, 60.0, 3_600.0, 86_400.0]).find_map(|(group, unit)| found.get(group).map(|_| unit));
    unit.unwrap_or(1.0) * found.get(1).and_then(|count| count.as_str().parse().ok()).unwrap_or(1.0)
}

/// The number in a cell under either mark, with its unit.
pub(super) fn either(cell: &str) -> Option<(f64, &str)> {
    Decimal::Point.split(cell).or_else(|| Decimal::Comma.split(cell))
}

pub(super) fn is_number(cell: &str) -> bool {
    either(cell).is_some()
}

/// Whether the cell stands for a missing sample.
pub(super) fn is_gap(cell: &str) -> bool {
    ["", "null", "none", "nan", "undefined", "na", "n/a", "#n/a", "-"].iter().any(|gap| cell.eq_ignore_ascii_case(gap))
}
