//! A topic's rate from a CSV of times and rates, as Grafana exports it or a spreadsheet saves it.

mod calendar;
mod moments;
mod numbers;
mod sheet;

use std::collections::BTreeMap;
use std::io;

use trace::Time;

use self::calendar::DateOrder;
use self::numbers::{Decimal, is_gap};
use self::sheet::Sheet;
pub use self::sheet::decode_csv;
use crate::document::Node;
use crate::error::{Checked, quote};
use crate::format::{Format, choice, text};
use crate::keys::Shape;
use crate::limits;
use crate::table::table;
use crate::values::snap_to_zero;

table! {
    /// A `rate` that names a file.
    pub struct RateFile {}
    static RATE_FILE: Table<RateFile> {
        /// A file of times and rates, relative to the scenario.
        csv: String = String::new() => text(), required("\"traffic.csv\""), early();
        /// The heading of the rate, if the file has several.
        column: Option<String> = None => text().optional(), early();
        /// The mark that starts a fraction, if the file leaves that open.
        decimal: Option<Decimal> = None => choice(Decimal::WORDS).optional(), early();
        /// The order of day, month and year, if the file leaves that open.
        dates: Option<DateOrder> = None => choice(DateOrder::WORDS).optional(), early();
        /// Multiplies every rate. Default 1.
        scale: f64 = 1.0 => Format::new(Shape::Number, |node| node.number(0.0..=limits::FACTOR), |&scale| scale);
    }
}

/// A topic's rate as steps: when each starts, and its records a second.
pub(crate) type Rates = Vec<(Time, f64)>;

/// The rates that a scenario's files hold, by file and the way it is read. Each has the period of its heading.
#[derive(Debug, Default)]
pub(crate) struct RateFiles(BTreeMap<Series, (Rates, f64)>);

/// The keys of a [`RateFile`] but its scale.
type Series = (String, Option<String>, Option<Decimal>, Option<DateOrder>);

impl RateFiles {
    pub fn load(root: &Node, mut loader: impl FnMut(&str) -> io::Result<String>) -> Checked<Self> {
        let (mut files, mut steps) = (Self::default(), 0);
        let topics = root.get("topics").map(Node::children).unwrap_or_default();
        for table in topics.iter().filter_map(|topic| topic.get("rate")).filter(|rate| rate.is_table()) {
            let mut named = RateFile::default();
            table.only(&RATE_FILE.keys)?;
            RATE_FILE.read_early(&mut named, table, &())?;
            let key = named.series();
            if files.0.contains_key(&key) {
                continue;
            }
            let file = &named.csv;
            let text = loader(file).map_err(|error| {
                let fault = table.fault(format!("cannot be read from {}: {error}", quote(file)));
                let is_content = error.kind() == io::ErrorKind::InvalidData;
                if is_content { fault } else { fault.help("the path starts at the scenario's folder") }
            })?;
            let rates = named.read(&Sheet::read(file, &table.at, &text)?, limits::RATE_STEPS.saturating_sub(steps))?;
            steps += rates.0.len();
            files.0.insert(key, rates);
        }
        Ok(files)
    }

    /// The rates that a table of [`RATE_FILE`] keys stands for.
    pub fn rates(&self, table: &Node) -> Checked<Rates> {
        let named = RATE_FILE.read_whole(RateFile::default(), table, &())?;
        let missing = || {
            table.fault("names a CSV file or column that was not loaded").help("name it in the scenario file itself")
        };
        let (loaded, period) = self.0.get(&named.series()).ok_or_else(missing)?;
        if *period > 1.0 && (named.scale * period - 1.0).abs() < 0.05 {
            let fault = table.fault("would be turned into records a second twice: by its heading and by `scale`");
            return Err(fault.help("remove `scale`"));
        }
        let rates: Rates = loaded.iter().map(|&(at, rate)| (at, snap_to_zero(rate / period * named.scale))).collect();
        if rates.iter().any(|&(_, rate)| rate > limits::RATE) {
            return Err(table.fault(format!("goes above the limit of {} records a second", limits::RATE)));
        }
        Ok(rates)
    }
}

impl RateFile {
    fn series(&self) -> Series {
        (self.csv.clone(), self.column.clone(), self.decimal, self.dates)
    }

    /// The earliest row is t = 0, and each rate holds until the next row's. A gap in the series changes nothing.
    fn read(&self, sheet: &Sheet, most_rows: usize) -> Checked<(Rates, f64)> {
        let (time_columns, column) = self.columns(sheet)?;
        let decimal = self.decimal.map_or_else(|| Decimal::of(sheet, &[column, time_columns[0]]), Ok)?;
        let moments = moments::read(sheet, &time_columns, decimal, self.dates)?;
        let first = moments.iter().copied().fold(f64::INFINITY, f64::min);
        let mut steps = Vec::new();
        for (row, cell) in sheet.cells(column).enumerate().filter(|(_, cell)| !is_gap(cell)) {
            let rate = decimal.rate(cell).ok_or_else(|| {
                sheet.cell_fault(row, column, "is not a rate").help(match numbers::either(cell) {
                    Some(_) if decimal.split(cell).is_none() => "write all numbers with the same decimal mark",
                    _ if numbers::period(cell) > 1.0 => "move the unit to the heading, as in `orders per minute`",
                    None if !cell.is_ascii() => "save the file as UTF-8",
                    _ => {
                        "write records a second, such as 1200, 1200.5 or 1.2K; in Grafana, turn off \"Formatted data\""
                    }
                })
            })?;
            if steps.len() == most_rows {
                let complaint = format!("the rates have more than the limit of {} steps", limits::RATE_STEPS);
                return Err(sheet.place(&sheet.rows[row]).fault(complaint));
            }
            steps.push((Time::from_micros_f64(moments[row] - first), row, rate));
        }
        steps.sort_by_key(|&(at, row, _)| (at, row));
        steps.first_mut().ok_or_else(|| sheet.fault("has no rows of a time and a rate"))?.0 = Time::ZERO;
        match steps.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            _ if steps[steps.len() - 1].0 > limits::TIME => Err(sheet.fault("covers more than the limit of 366 days")),
            Some(pair) => Err(sheet
                .cell_fault(pair[1].1, time_columns[time_columns.len() - 1], "is the time of two rows")
                .help("export one series, in UTC, and with the seconds")),
            None => Ok((
                steps.into_iter().map(|(at, _, rate)| (at, rate)).collect(),
                numbers::period(sheet.heading(column)),
            )),
        }
    }

    /// The columns of the time, and that of the rate.
    fn columns(&self, sheet: &Sheet) -> Checked<(Vec<usize>, usize)> {
        let is_wanted = |&column: &usize| {
            self.column.as_ref().is_some_and(|name| name.trim().to_lowercase() == sheet.heading(column).to_lowercase())
        };
        let (wanted, mut others): (Vec<usize>, Vec<usize>) = sheet.columns().partition(is_wanted);
        let time = moments::columns(sheet, &others)?;
        // A column of labels, such as the topic's name, is no choice of rate.
        let is_label = |cell: &str| cell.starts_with(char::is_alphabetic) && !is_gap(cell);
        others.retain(|column| !time.contains(column) && !sheet.cells(*column).all(is_label));
        // Nor are the row numbers that pandas and R put first, under no heading.
        let counts_from = |first: usize| sheet.cells(0).zip(first..).all(|(cell, row)| cell.parse() == Ok(row));
        if matches!(others[..], [0, _, ..])
            && sheet.header.is_some()
            && sheet.heading(0).is_empty()
            && (0..2).any(counts_from)
        {
            others.remove(0);
        }
        let names = || others.iter().map(|&column| sheet.heading(column)).filter(|name| !name.is_empty());
        match (&self.column, &wanted[..], &others[..]) {
            (Some(_), &[column], _) | (None, _, &[column]) => Ok((time, column)),
            (Some(name), [], _) => Err(sheet.at.unknown("column", name, names())),
            (Some(name), ..) => {
                Err(sheet.fault(&format!("has several columns headed {}", quote(name))).help("rename one"))
            }
            (None, _, []) => Err(sheet.fault("has no column of rates")),
            (None, ..) => {
                let names: Vec<String> = names().take(20).map(quote).collect();
                let help = format!("choose one by its heading with `column`: {}", names.join(", "));
                Err(sheet.fault("has several columns of rates").help(help))
            }
        }
    }
}
