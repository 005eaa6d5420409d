//! A topic's rate from a CSV of times and rates, as Grafana exports it.

use std::collections::BTreeMap;
use std::io;
use std::time::UNIX_EPOCH;

use trace::Time;

use crate::document::Node;
use crate::error::{Checked, Origin, quote};
use crate::format::{Format, text};
use crate::keys::Shape;
use crate::limits;
use crate::table::table;
use crate::units::{parse_micros, parse_number, split_unit};
use crate::values::snap_to_zero;

/// The serial numbers that spreadsheets give to the days of 1982 to 2091.
const SPREADSHEET_DAYS: std::ops::Range<f64> = 30_000.0..70_000.0;

table! {
    /// A `rate` that names a file.
    pub struct RateFile {}
    static RATE_FILE: Table<RateFile> {
        /// A file of times and rates, relative to the scenario.
        csv: String = String::new() => text(), required("\"traffic.csv\""), early();
        /// The heading of the rate, if the file has several.
        column: Option<String> = None => text().optional(), early();
        /// Multiplies every rate. Default 1.
        scale: f64 = 1.0 => Format::new(Shape::Number, |node| node.number(0.0..=limits::FACTOR), |&scale| scale);
    }
}

/// A topic's rate as steps: when each starts, and its records a second.
pub(crate) type Rates = Vec<(Time, f64)>;

/// The rates that a scenario's files hold, by file and column.
#[derive(Debug, Default)]
pub(crate) struct RateFiles(BTreeMap<(String, Option<String>), Rates>);

impl RateFiles {
    pub fn load(root: &Node, mut loader: impl FnMut(&str) -> io::Result<String>) -> Checked<Self> {
        let (mut files, mut steps) = (Self::default(), 0);
        let topics = root.get("topics").map(Node::children).unwrap_or_default();
        for table in topics.iter().filter_map(|topic| topic.get("rate")).filter(|rate| rate.is_table()) {
            let mut named = RateFile::default();
            table.only(&RATE_FILE.keys)?;
            RATE_FILE.read_early(&mut named, table, &())?;
            let key = (named.csv, named.column);
            if files.0.contains_key(&key) {
                continue;
            }
            let (file, column) = &key;
            let text = loader(file).map_err(|error| {
                table
                    .fault(format!("cannot be read from {}: {error}", quote(file)))
                    .help("the path starts at the scenario's folder")
            })?;
            let rates = CsvFile { file, at: &table.at }.read(
                &text,
                column.as_deref(),
                limits::RATE_STEPS.saturating_sub(steps),
            )?;
            steps += rates.len();
            files.0.insert(key, rates);
        }
        Ok(files)
    }

    /// The rates that a table of [`RATE_FILE`] keys stands for.
    pub fn rates(&self, table: &Node) -> Checked<Rates> {
        let RateFile { csv, column, scale } = RATE_FILE.read_whole(RateFile::default(), table, &())?;
        let missing = || {
            table.fault("names a CSV file or column that was not loaded").help("name it in the scenario file itself")
        };
        let loaded = self.0.get(&(csv, column)).ok_or_else(missing)?;
        let rates: Rates = loaded.iter().map(|&(at, rate)| (at, snap_to_zero(rate * scale))).collect();
        if rates.iter().any(|&(_, rate)| rate > limits::RATE) {
            return Err(table.fault(format!("goes above the limit of {} records a second", limits::RATE)));
        }
        Ok(rates)
    }
}

struct CsvFile<'a> {
    file: &'a str,
    /// Where the scenario names the file.
    at: &'a Origin,
}

impl CsvFile<'_> {
    /// The earliest row is t = 0, and each rate holds until the next row's. A gap in the series changes nothing.
    fn read(&self, text: &str, column: Option<&str>, most_rows: usize) -> Checked<Rates> {
        let fault = |complaint: &str| self.at.fault(format!("{} {complaint}", quote(self.file)));
        if text.len() > limits::FILE_BYTES {
            return Err(fault(&format!("is larger than the limit of {} MiB", limits::FILE_BYTES >> 20)));
        }
        let text = text.trim_start_matches('\u{feff}');
        let last_line = text.lines().rfind(|line| line.contains(|letter: char| letter.is_ascii_digit())).unwrap_or("");
        let delimiter = [b'\t', b';'].into_iter().find(|&mark| last_line.contains(char::from(mark))).unwrap_or(b',');
        let mut reader = csv::ReaderBuilder::new();
        reader.delimiter(delimiter).has_headers(false).flexible(true).trim(csv::Trim::All);

        let (mut header, mut index, mut rows) = (csv::StringRecord::new(), None, Vec::new());
        let (mut first, mut clock) = (f64::INFINITY, Clock::default());
        for row in reader.from_reader(text.as_bytes()).into_records() {
            let row = row.map_err(|error| fault(&format!("is not CSV: {error}")))?;
            let end = row.position().map_or(0, |position| position.byte() as usize);
            let fault = |complaint: &str| {
                // A row's position lies before the line breaks that lead up to it.
                let start = text.len() - text[end..].trim_start_matches(['\r', '\n']).len();
                let line = text[..start].matches('\n').count() + 1;
                Origin::Outside(format!("{}:{line}", self.file).into()).fault(complaint)
            };
            let moment = match moment(&row[0]) {
                Some(moment) => moment,
                None if row.iter().all(str::is_empty) => continue,
                // Titles and Excel's `sep=` line come before the header.
                None if index.is_none() && !row[0].starts_with(|letter: char| letter.is_ascii_digit()) => {
                    header = row;
                    continue;
                }
                None => {
                    let help = "the first column takes 2026-05-01 12:00:00, Unix seconds or milliseconds, or a length \
                 such as 90s";
                    return Err(fault(&format!("{} is not a time", quote(&row[0]))).help(help));
                }
            };
            if index.is_none() && parse_number(&row[0]).is_some_and(|number| SPREADSHEET_DAYS.contains(&number)) {
                let help = "format the column as a date and time, or write seconds with a unit: 90s";
                return Err(fault(&format!("{} could be seconds or a spreadsheet's date", quote(&row[0]))).help(help));
            }
            let moment = if is_time_of_day(&row[0]) { clock.follow(moment) } else { moment };
            first = first.min(moment);
            let chosen = match index {
                Some(index) => index,
                None => *index.insert(self.column(&header, &row, column)?),
            };
            if !header.is_empty() && row.iter().skip(header.len().max(2)).any(|cell| !cell.is_empty()) {
                return Err(fault("the row has more cells than the header").help("write rates without commas"));
            }
            let cell = row.get(chosen).unwrap_or_default();
            if !["", "null", "nan", "undefined", "n/a", "-"].contains(&cell.to_lowercase().as_str()) {
                let help =
                    "write records a second, such as 1200, 1200.5 or 1.2K; in Grafana, turn off \"Formatted data\"";
                rows.push((
                    moment,
                    rate(cell).ok_or_else(|| fault(&format!("{} is not a rate", quote(cell))).help(help))?,
                ));
            }
            if rows.len() > most_rows {
                return Err(fault(&format!("the rates have more than the limit of {} steps", limits::RATE_STEPS)));
            }
        }
        rows.sort_by(|one, other| one.0.total_cmp(&other.0));
        rows.first_mut().ok_or_else(|| fault("has no rows of a time and a rate"))?.0 = first;
        let rates: Rates = rows.iter().map(|&(moment, rate)| (Time::from_micros_f64(moment - first), rate)).collect();
        match rates.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            Some(pair) => Err(fault(&format!("has two rows for the time {} after its first", pair[0].0))
                .help("export one series, in UTC")),
            None if rates[rates.len() - 1].0 > limits::TIME => Err(fault("covers more than the limit of 366 days")),
            None => Ok(rates),
        }
    }

    fn column(&self, header: &csv::StringRecord, row: &csv::StringRecord, wanted: Option<&str>) -> Checked<usize> {
        let named = || header.iter().enumerate().skip(1).filter(|(_, name)| !name.is_empty());
        let several = named().count() > 1 || header.is_empty() && row.iter().skip(2).any(|cell| !cell.is_empty());
        match wanted {
            Some(wanted) => named()
                .find(|(_, name)| name.eq_ignore_ascii_case(wanted))
                .map(|(index, _)| index)
                .ok_or_else(|| self.at.unknown("column", wanted, named().map(|(_, name)| name))),
            None if several => {
                let names: Vec<String> = named().take(20).map(|(_, name)| quote(name)).collect();
                let fault = self.at.fault(format!("{} has several columns of rates", quote(self.file)));
                Err(fault.help(format!("choose one by its heading with `column`: {}", names.join(", "))))
            }
            None => Ok(1),
        }
    }
}

fn is_time_of_day(cell: &str) -> bool {
    matches!(cell.find(':'), Some(1 | 2))
}

/// Gives times of day their days, so that rows in either order may pass midnight.
#[derive(Default)]
struct Clock {
    last: Option<f64>,
    is_falling: bool,
}

impl Clock {
    fn follow(&mut self, time: f64) -> f64 {
        const DAY: f64 = 86_400e6;
        let Some(last) = self.last else { return *self.last.insert(time) };
        let ahead = (time - last).rem_euclid(DAY);
        // Few rows may lie far apart, so a long step forward stands unless the rows run backwards.
        let is_forward = ahead <= DAY / 2.0 || !self.is_falling && time.rem_euclid(DAY) > last.rem_euclid(DAY);
        self.is_falling = !is_forward;
        *self.last.insert(last + if is_forward { ahead } else { ahead - DAY })
    }
}

/// The time in a cell, in microseconds. Only differences between rows matter, so the origin may be any.
fn moment(cell: &str) -> Option<f64> {
    if let Some(number) = parse_number(cell) {
        // As seconds, this would be past the year 5000.
        return Some(if number >= 1e11 { number * 1e3 } else { number * 1e6 });
    }
    let (local, ahead) = match cell.rfind(['+', '-']).filter(|&sign| sign > 15) {
        Some(sign) => {
            let digits = format!("{:0<4}", cell[sign + 1..].replace(':', "")).parse::<u16>().ok()?;
            let micros = f64::from(digits / 100 * 60 + digits % 100) * 60e6;
            (cell[..sign].trim_end(), if cell[sign..].starts_with('-') { -micros } else { micros })
        }
        None => (cell, 0.0),
    };
    let dated = match local.len() {
        5 => format!("2000-01-01 {local}:00"),
        8 => format!("2000-01-01 {local}"),
        16 => format!("{local}:00"),
        _ => local.to_owned(),
    };
    match humantime::parse_rfc3339_weak(&dated) {
        Ok(moment) => Some(moment.duration_since(UNIX_EPOCH).ok()?.as_micros() as f64 - ahead),
        Err(_) => parse_micros(cell).ok(),
    }
}

/// A number, perhaps as Grafana formats it: `1.2 K`, `35 ops/s`, `1.2K msg/s`.
fn rate(cell: &str) -> Option<f64> {
    let (number, unit) = split_unit(cell)?;
    let prefixes = [("Mil", 1e6), ("K", 1e3), ("k", 1e3), ("M", 1e6)];
    let scaled = prefixes.into_iter().find_map(|(prefix, factor)| Some((unit.strip_prefix(prefix)?.trim(), factor)));
    let (unit, factor) = scaled.unwrap_or((unit, 1.0));
    let per_second =
        ["", "c/s", "ops/s", "req/s", "msg/s", "evt/s", "rec/s", "records/s", "rd/s", "wr/s", "ops", "rps", "mps"];
    (per_second.contains(&unit) && number >= 0.0).then_some(number * factor)
}
