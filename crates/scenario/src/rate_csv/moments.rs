//! Which columns of a sheet hold the time, and each row's time.

use jiff::civil::Date;

use super::calendar::{DateOrder, Stamp};
use super::numbers::{self, Decimal};
use super::sheet::Sheet;
use crate::error::{Checked, quote};
use crate::units::parse_micros;

const DAY: f64 = 86_400e6;
/// The serial numbers that spreadsheets give to the days of 1982 to 2091.
const SPREADSHEET_DAYS: std::ops::Range<f64> = 30_000.0..70_000.0;
/// Unix time from 2001 on, which is more than any rate or run.
const UNIX_TIMES: std::ops::RangeFrom<f64> = 1e9..;
const SPELLINGS: &str = "write 2026-05-01 12:00:00, Unix seconds or milliseconds, or a length such as 90s";

pub(super) fn is_time(cell: &str) -> bool {
    is_on_calendar_or_clock(cell) || is_length(cell) || plain_number(cell).is_some()
}

pub(super) fn is_on_calendar_or_clock(cell: &str) -> bool {
    Stamp::parse(cell).is_some()
}

pub(super) fn is_unix(cell: &str) -> bool {
    plain_number(cell).is_some_and(|number| UNIX_TIMES.contains(&number))
}

fn is_length(cell: &str) -> bool {
    plain_number(cell).is_none() && parse_micros(cell).is_ok()
}

fn plain_number(cell: &str) -> Option<f64> {
    numbers::either(cell).filter(|(_, unit)| unit.is_empty()).map(|(number, _)| number)
}

pub(super) fn is_time_heading(heading: &str) -> bool {
    unit_of_heading(heading).is_some()
}

/// The microseconds that 1 stands for under a heading such as `Time`, `minute` or `elapsed (ms)`, if it says.
/// `None` if it is no heading of a time.
fn unit_of_heading(heading: &str) -> Option<Option<f64>> {
    const NAMES: &str = "t ts time timestamp date datetime epoch unixtime elapsed offset zeit datum temps fecha";
    const FILLERS: &str = "in utc gmt local unix stamp since of start end from to at event";
    let (mut unit, mut is_named) = (None, false);
    for word in heading.to_lowercase().split(|sign: char| !sign.is_alphanumeric()).filter(|word| !word.is_empty()) {
        let is_among = |words: &str| words.split(' ').any(|one| one == word);
        if is_among(NAMES) {
            is_named = true;
        } else if !is_among(FILLERS) {
            // `max` and `min` head rates, and a digit would make a length of the word.
            let is_unit = word.chars().all(char::is_alphabetic) && (is_named || word != "min");
            unit = Some(parse_micros(&format!("1{word}")).ok().filter(|_| is_unit)?);
        }
    }
    (is_named || unit.is_some()).then_some(unit)
}

/// The column of the time, or those of the date and of the time of day.
pub(super) fn columns(sheet: &Sheet, candidates: &[usize]) -> Checked<Vec<usize>> {
    let cell = |column: usize| sheet.example().get(column).unwrap_or_default();
    let signs = |&column: &usize| {
        let is_headed = is_time_heading(sheet.heading(column));
        2 * u8::from(is_on_calendar_or_clock(cell(column)))
            + u8::from(is_headed)
            + u8::from(is_unix(cell(column)) || is_length(cell(column)))
    };
    let stamps = candidates.iter().filter_map(|&column| Some((column, Stamp::parse(cell(column))?)));
    let (dated, undated): (Vec<_>, Vec<_>) = stamps.partition(|(_, stamp)| stamp.dates.is_some());
    if let ([(date, Stamp { time: None, .. })], [(time, _)]) = (&dated[..], &undated[..]) {
        return Ok(vec![*date, *time]);
    }
    let most = candidates.iter().map(signs).max().unwrap_or(0);
    let likely: Vec<usize> = candidates.iter().copied().filter(|column| signs(column) == most).collect();
    match likely[..] {
        [_] if most > 0 => Ok(likely),
        [0, ..] if most == 0 && sheet.header.is_none() => Ok(vec![0]),
        _ if most == 0 => {
            Err(sheet.fault("has no column that is sure to be the time").help("give one the heading `time`"))
        }
        _ => {
            let cells: Vec<String> = likely.iter().take(5).map(|&column| quote(cell(column))).collect();
            let fault = sheet.place(sheet.example()).fault(format!("{} could each be the time", cells.join(" and ")));
            Err(fault.help("keep one of these columns, or give only one the heading `time`"))
        }
    }
}

/// Each row's time in microseconds. Only differences between rows matter, so the origin may be any.
pub(super) fn read(sheet: &Sheet, columns: &[usize], decimal: Decimal, order: Option<DateOrder>) -> Checked<Vec<f64>> {
    let column = columns[0];
    if !is_on_calendar_or_clock(sheet.example().get(column).unwrap_or_default()) {
        return counted(sheet, column, decimal);
    }
    let mut stamps: Vec<Stamp> = Vec::new();
    for (row, cells) in sheet.rows.iter().enumerate() {
        let parse = |column: usize| {
            let unknown = || sheet.cell_fault(row, column, "is not a time").help(SPELLINGS);
            cells.get(column).and_then(Stamp::parse).ok_or_else(unknown)
        };
        let stamp = match columns.get(1) {
            Some(&time) => Stamp { dates: parse(column)?.dates, ..parse(time)? },
            None => parse(column)?,
        };
        let first = stamps.first().unwrap_or(&stamp);
        if first.dates.is_some() != stamp.dates.is_some() {
            return Err(sheet
                .cell_fault(row, column, "is not like the first row's time")
                .help("give all a date, or none"));
        }
        if first.zone != stamp.zone {
            return Err(sheet
                .cell_fault(row, column, "is in another time zone than the first row")
                .help("export in UTC"));
        }
        stamps.push(stamp);
    }
    if stamps[0].dates.is_none() {
        let mut clock = Clock::default();
        return Ok(stamps.iter().map(|stamp| clock.follow(stamp.time.unwrap_or(0.0))).collect());
    }
    dated(sheet, column, &stamps, order)
}

/// The order of day and month is that in which every date exists. It need not be known if all give the same steps.
fn dated(sheet: &Sheet, column: usize, stamps: &[Stamp], order: Option<DateOrder>) -> Checked<Vec<f64>> {
    let reading = |order: DateOrder| -> Result<Vec<f64>, usize> {
        let date =
            |row: usize| -> Result<Date, usize> { stamps[row].dates.and_then(|all| all[order as usize]).ok_or(row) };
        let (start, time) = (date(0)?, |row: usize| stamps[row].time.unwrap_or(0.0));
        let since_start = |row| Ok(date(row)?.duration_since(start).as_micros() as f64 + time(row) - time(0));
        (0..stamps.len()).map(since_start).collect()
    };
    let orders = DateOrder::WORDS.iter().map(|&(_, one)| one).filter(|&one| order.is_none_or(|order| order == one));
    let (mut readings, mut furthest) = (Vec::new(), 0);
    for order in orders {
        match reading(order) {
            Ok(times) => readings.push(times),
            Err(row) => furthest = furthest.max(row),
        }
    }
    let Some(times) = readings.pop() else {
        let fault = sheet.cell_fault(furthest, column, "has its day, month and year in another order than expected");
        return Err(fault.help(SPELLINGS));
    };
    match (0..times.len()).find(|&row| readings.iter().any(|other| other[row] != times[row])) {
        Some(row) => Err(sheet
            .cell_fault(row, column, "could have its day, month and year in more than one order")
            .help("beside `csv`, say which: dates = \"dmy\", \"mdy\" or \"ymd\"")),
        None => Ok(times),
    }
}

/// Times that are numbers or lengths.
fn counted(sheet: &Sheet, column: usize, decimal: Decimal) -> Checked<Vec<f64>> {
    let stated = unit_of_heading(sheet.heading(column)).flatten();
    let unit = stated.unwrap_or(1e6);
    let time = |(row, cell): (usize, &str)| match decimal.split(cell).filter(|(_, unit)| unit.is_empty()) {
        Some((number, _)) if row == 0 && unit == 1e6 && SPREADSHEET_DAYS.contains(&number) => Err(sheet
            .cell_fault(row, column, "could be seconds or a spreadsheet's date")
            .help("format the column as a date and time, or write seconds with a unit: 90s")),
        Some((number, _)) if UNIX_TIMES.contains(&number) => {
            if cell.split_once(['E', 'e']).is_some_and(|(digits, _)| digits.len() < 11) {
                let fault = sheet.cell_fault(row, column, "is a Unix time that a spreadsheet has rounded");
                return Err(fault.help("export it again, or format the column as a number before saving"));
            }
            // In each larger unit, the number would be past the year 5000.
            let units = [(1e17, 1e-3), (1e14, 1.0), (1e11, 1e3)];
            Ok(number * units.into_iter().find(|(least, _)| number >= *least).map_or(1e6, |(_, unit)| unit))
        }
        Some((number, _)) => Ok(number * unit),
        None => parse_micros(cell).map_err(|_| sheet.cell_fault(row, column, "is not a time").help(SPELLINGS)),
    };
    let times: Vec<f64> = sheet.cells(column).enumerate().map(time).collect::<Checked<_>>()?;
    let is_bare = stated.is_none() && !sheet.cells(column).any(is_length);
    match times.iter().position(|time| time % 1e6 != 0.0) {
        Some(row) if is_bare && could_be_days(&times) => Err(sheet
            .cell_fault(row, column, "could be seconds or a fraction of a day, as a spreadsheet keeps a time")
            .help("format the column as a time, or head it `days` or `seconds`")),
        _ => Ok(times),
    }
}

/// Read as seconds, the rows are under one apart, and all near 0 or else finer than a millisecond.
fn could_be_days(times: &[f64]) -> bool {
    let (first, last) = times.iter().fold((f64::MAX, f64::MIN), |(least, most), &at| (least.min(at), most.max(at)));
    let is_fine = times.iter().any(|time| time.round() % 1e3 != 0.0);
    last - first < 1e6 * (times.len() - 1) as f64 && (last < 2e6 || is_fine && last < SPREADSHEET_DAYS.end * 1e6)
}

/// Gives times of day their days, so that rows in either order may pass midnight.
#[derive(Default)]
struct Clock {
    last: Option<f64>,
    is_falling: bool,
}

impl Clock {
    fn follow(&mut self, time: f64) -> f64 {
        let Some(last) = self.last else { return *self.last.insert(time) };
        let ahead = (time - last).rem_euclid(DAY);
        // Few rows may lie far apart, so a long step forward stands unless the rows run backwards.
        let is_forward = ahead <= DAY / 2.0 || !self.is_falling && time.rem_euclid(DAY) > last.rem_euclid(DAY);
        self.is_falling = !is_forward;
        *self.last.insert(last + if is_forward { ahead } else { ahead - DAY })
    }
}
