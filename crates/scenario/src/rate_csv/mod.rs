//! A topic's rate, or an observed count, from a CSV of times and values, as Grafana exports it or a spreadsheet saves it.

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
use crate::steps::{Measure, Steps};
use crate::table::table;
use crate::values::snap_to_zero;
use crate::{limits, observed};

table! {
    /// A `rate`, or a key of `[observed]`, that names a file.
    pub struct RateFile {}
    static RATE_FILE: Table<RateFile> {
        /// A file of times and values, relative to the scenario.
        csv: String = String::new() => text(), required("\"traffic.csv\""), early();
        /// The heading of the values, if the file has several.
        column: Option<String> = None => text().optional(), early();
        /// The mark that starts a fraction, if the file leaves that open.
        decimal: Option<Decimal> = None => choice(Decimal::WORDS).optional(), early();
        /// The order of day, month and year, if the file leaves that open.
        dates: Option<DateOrder> = None => choice(DateOrder::WORDS).optional(), early();
        /// Multiplies every value. Default 1.
        scale: f64 = 1.0 => Format::new(Shape::Number, |node| node.number(0.0..=limits::FACTOR), |&scale| scale);
    }
}

/// The steps that a scenario's files hold, by file and the way it is read. Each has the period of its heading.
#[derive(Debug, Default)]
pub(crate) struct RateFiles(BTreeMap<Series, (Steps, f64)>);

/// What is read, and the keys of a [`RateFile`] but its scale.
type Series = (Measure, String, Option<String>, Option<Decimal>, Option<DateOrder>);

impl RateFiles {
    pub fn load(root: &Node, mut loader: impl FnMut(&str) -> io::Result<String>) -> Checked<Self> {
        let (mut files, mut rate_steps) = (Self::default(), 0);
        let topics = root.get("topics").map(Node::children).unwrap_or_default();
        let rates = topics.iter().filter_map(|topic| Some((topic.get("rate")?, Measure::Rate)));
        let counts = ["committed_lag", "members"].map(|key| Some((root.get(observed::KEY)?.get(key)?, Measure::Count)));
        for (table, measure) in rates.chain(counts.into_iter().flatten()).filter(|(node, _)| node.is_table()) {
            let mut named = RateFile::default();
            table.only(&RATE_FILE.keys)?;
            RATE_FILE.read_early(&mut named, table, &())?;
            let key = named.series(measure);
            if files.0.contains_key(&key) {
                continue;
            }
            let file = &named.csv;
            let text = loader(file).map_err(|error| {
                let fault = table.fault(format!("cannot be read from {}: {error}", quote(file)));
                let is_content = error.kind() == io::ErrorKind::InvalidData;
                if is_content { fault } else { fault.help("the path starts at the scenario's folder") }
            })?;
            let room = limits::RATE_STEPS - if measure == Measure::Rate { rate_steps } else { 0 };
            let read = named.read(&Sheet::read(file, &table.at, &text, measure)?, room)?;
            rate_steps += if measure == Measure::Rate { read.0.len() } else { 0 };
            files.0.insert(key, read);
        }
        Ok(files)
    }

    /// The steps that a table of [`RATE_FILE`] keys stands for.
    pub fn steps(&self, table: &Node, measure: Measure) -> Checked<Steps> {
        let named = RATE_FILE.read_whole(RateFile::default(), table, &())?;
        let missing = || {
            table.fault("names a CSV file or column that was not loaded").help("name it in the scenario file itself")
        };
        let (loaded, period) = self.0.get(&named.series(measure)).ok_or_else(missing)?;
        if *period > 1.0 && (named.scale * period - 1.0).abs() < 0.05 {
            let fault = table.fault("would be turned into records a second twice: by its heading and by `scale`");
            return Err(fault.help("remove `scale`"));
        }
        let steps: Steps = loaded.iter().map(|&(at, value)| (at, snap_to_zero(value / period * named.scale))).collect();
        if steps.iter().any(|&(_, value)| value > measure.most()) {
            let unit = if measure == Measure::Rate { " records a second" } else { "" };
            return Err(table.fault(format!("goes above the limit of {}{unit}", measure.most())));
        }
        Ok(steps)
    }
}

impl RateFile {
    fn series(&self, measure: Measure) -> Series {
        (measure, self.csv.clone(), self.column.clone(), self.decimal, self.dates)
    }

    /// The earliest row is t = 0. A gap in the series is no step, and the first rate also holds before its row.
    fn read(&self, sheet: &Sheet, most_rows: usize) -> Checked<(Steps, f64)> {
        let (time_columns, column) = self.columns(sheet)?;
        let decimal = self.decimal.map_or_else(|| Decimal::of(sheet, &[column, time_columns[0]]), Ok)?;
        let moments = moments::read(sheet, &time_columns, decimal, self.dates)?;
        let first = moments.iter().copied().fold(f64::INFINITY, f64::min);
        let (mut steps, is_rate, noun) = (Vec::new(), sheet.measure == Measure::Rate, sheet.measure.noun());
        for (row, cell) in sheet.cells(column).enumerate().filter(|(_, cell)| !is_gap(cell)) {
            let value = decimal.value(cell, sheet.measure).ok_or_else(|| {
                sheet.cell_fault(row, column, &format!("is not a {noun}")).help(match numbers::either(cell) {
                    Some(_) if decimal.split(cell).is_none() => "write all numbers with the same decimal mark",
                    _ if !is_rate => {
                        "write a number with no unit and no sign, such as 1200 or 1.2K, or leave the cell empty"
                    }
                    _ if numbers::period(cell) > 1.0 => "move the unit to the heading, as in `orders per minute`",
                    None if !cell.is_ascii() => "save the file as UTF-8",
                    _ => {
                        "write records a second, such as 1200, 1200.5 or 1.2K; in Grafana, turn off \"Formatted data\""
                    }
                })
            })?;
            if steps.len() == most_rows {
                let complaint = format!("the {noun}s have more than the limit of {} steps", limits::RATE_STEPS);
                return Err(sheet.place(&sheet.rows[row]).fault(complaint));
            }
            steps.push((Time::from_micros_f64(moments[row] - first), row, value));
        }
        steps.sort_by_key(|&(at, row, _)| (at, row));
        let first = steps.first_mut().ok_or_else(|| sheet.no_rows())?;
        if is_rate {
            first.0 = Time::ZERO;
        }
        match steps.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            _ if steps[steps.len() - 1].0 > limits::TIME => Err(sheet.fault("covers more than the limit of 366 days")),
            Some(pair) => Err(sheet
                .cell_fault(pair[1].1, time_columns[time_columns.len() - 1], "is the time of two rows")
                .help("export one series, in UTC, and with the seconds")),
            None => Ok((
                steps.into_iter().map(|(at, _, value)| (at, value)).collect(),
                if is_rate { numbers::period(sheet.heading(column)) } else { 1.0 },
            )),
        }
    }

    /// The columns of the time, and that of the values.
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
            (None, _, []) => Err(sheet.fault(&format!("has no column of {}s", sheet.measure.noun()))),
            (None, ..) => {
                let names: Vec<String> = names().take(20).map(quote).collect();
                let help = format!("choose one by its heading with `column`: {}", names.join(", "));
                Err(sheet.fault(&format!("has several columns of {}s", sheet.measure.noun())).help(help))
            }
        }
    }
}
