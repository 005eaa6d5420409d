//! From a file's bytes to a header and rows of cells.

use std::io::{self, Read};

use csv::StringRecord;
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::moments::{self, is_time_heading};
use super::numbers::{is_gap, is_number};
use crate::error::{Checked, Fault, Origin, quote};
use crate::limits;
use crate::steps::Measure;

/// On a tie the first is taken, since a comma may also be part of a number.
const DELIMITERS: [u8; 4] = *b"\t;|,";
/// How many rows are looked at to find the delimiter.
const SAMPLE: usize = 200;
/// Rows with no rate are no steps, but take memory.
const MOST_ROWS: usize = 5 * limits::RATE_STEPS;

/// The text of a CSV in UTF-8, in UTF-16 with a byte order mark, or else in Latin-1, as Excel saves it in the West.
/// It stops at the first sign of a binary or endless file.
pub fn decode_csv(source: impl Read) -> io::Result<String> {
    let mut decoded = DecodeReaderBytesBuilder::new().build(source);
    let (mut bytes, mut chunk) = (Vec::new(), [0; 8 << 10]);
    loop {
        match decoded.read(&mut chunk)? {
            0 => {
                return Ok(String::from_utf8(bytes)
                    .unwrap_or_else(|error| error.into_bytes().into_iter().map(char::from).collect()));
            }
            length if chunk[..length].contains(&0) => {
                return Err(io::Error::new(
                    io::ErrorKind::InvalidData,
                    "it is not text; save a workbook as CSV, in UTF-8",
                ));
            }
            length => bytes.extend(&chunk[..length]),
        }
        if bytes.len() > limits::FILE_BYTES {
            return Err(io::Error::new(io::ErrorKind::InvalidData, format!("it {}", too_large())));
        }
    }
}

fn too_large() -> String {
    format!("is larger than the limit of {} MiB", limits::FILE_BYTES >> 20)
}

pub struct Sheet<'a> {
    file: &'a str,
    /// Where the scenario names the file.
    pub at: &'a Origin,
    text: &'a str,
    pub measure: Measure,
    pub delimiter: u8,
    pub header: Option<StringRecord>,
    pub rows: Vec<StringRecord>,
    /// The index of a row that has both a time and a rate.
    full: usize,
}

impl<'a> Sheet<'a> {
    pub fn read(file: &'a str, at: &'a Origin, text: &'a str, measure: Measure) -> Checked<Self> {
        let text = text.trim_start_matches('\u{feff}');
        let mut sheet = Self { file, at, text, measure, delimiter: b',', header: None, rows: Vec::new(), full: 0 };
        if text.len() > limits::FILE_BYTES {
            return Err(sheet.fault(&too_large()));
        }
        sheet.delimiter = delimiter(text);
        let rows: csv::Result<Vec<_>> = rows(text, sheet.delimiter).take(MOST_ROWS + 1).collect();
        let mut rows = rows.map_err(|error| sheet.fault(&format!("is not CSV: {error}")))?;
        if rows.len() > MOST_ROWS {
            return Err(sheet.fault(&format!("has more than the limit of {MOST_ROWS} rows")));
        }
        let full = rows
            .iter()
            .position(is_full)
            .ok_or_else(|| sheet.no_rows().help("put commas, semicolons or tabs between the two"))?;
        // A series may start with rows that have no rate. Above them is the header, and above that any titles.
        let has_time = |row: &StringRecord| !is_header(row) && row.iter().any(moments::is_time);
        let header = rows[..full].iter().rposition(|row| !has_time(row));
        let start = header.map_or(0, |index| index + 1);
        (sheet.rows, sheet.full) = (rows.split_off(start), full - start);
        sheet.header = rows.pop().filter(|row| row.len() > 1);
        if let Some((above, header)) = rows.last().zip(sheet.header.as_ref())
            && is_header(above)
            && !is_header(header)
            && above.len() == header.len()
        {
            let fault =
                sheet.place(header).fault(format!("the row is neither the header nor a time and a {}", measure.noun()));
            return Err(fault.help(match measure {
                Measure::Rate => "remove it; if it gives a unit other than records a second, convert with `scale`",
                Measure::Count => "remove it",
            }));
        }
        let width = sheet.header.as_ref().unwrap_or(sheet.example()).len();
        match sheet.rows.iter().find(|row| row.iter().skip(width).any(|cell| !cell.is_empty())) {
            Some(row) => {
                let other = if sheet.header.is_some() { "header" } else { "first" };
                let fault = sheet.place(row).fault(format!("the row has more cells than the {other}"));
                Err(fault.help(format!("put quotes around a {} with a comma in it", measure.noun())))
            }
            None => Ok(sheet),
        }
    }

    pub fn example(&self) -> &StringRecord {
        &self.rows[self.full]
    }

    pub fn heading(&self, column: usize) -> &str {
        self.header.as_ref().and_then(|header| header.get(column)).unwrap_or_default()
    }

    pub fn cells(&self, column: usize) -> impl Iterator<Item = &str> + Clone {
        self.rows.iter().map(move |row| row.get(column).unwrap_or_default())
    }

    /// The columns with a heading, or with anything in them.
    pub fn columns(&self) -> impl Iterator<Item = usize> {
        let width = self.header.as_ref().unwrap_or(self.example()).len();
        let is_used = |&column: &usize| {
            !self.heading(column).is_empty() || self.example().get(column).is_some_and(|cell| !is_gap(cell))
        };
        (0..width).filter(is_used)
    }

    pub fn fault(&self, complaint: &str) -> Fault {
        self.at.fault(format!("{} {complaint}", quote(self.file)))
    }

    pub fn no_rows(&self) -> Fault {
        self.fault(&format!("has no rows of a time and a {}", self.measure.noun()))
    }

    pub fn cell_fault(&self, row: usize, column: usize, complaint: &str) -> Fault {
        let row = &self.rows[row];
        self.place(row).fault(format!("{} {complaint}", quote(row.get(column).unwrap_or_default())))
    }

    pub fn place(&self, row: &StringRecord) -> Origin {
        // A row's position lies before the line breaks that lead up to it.
        let rest = &self.text[row.position().map_or(0, |position| position.byte() as usize)..];
        let before = &self.text[..self.text.len() - rest.trim_start_matches(['\r', '\n']).len()];
        let line = before.replace("\r\n", "\n").matches(['\r', '\n']).count() + 1;
        Origin::Outside(format!("{}:{line}", self.file).into())
    }
}

/// The rows with anything in them, but for Excel's `sep=` line.
fn rows(text: &str, delimiter: u8) -> impl Iterator<Item = csv::Result<StringRecord>> {
    let mut reader = csv::ReaderBuilder::new();
    reader.delimiter(delimiter).has_headers(false).flexible(true).trim(csv::Trim::All);
    let is_blank = |row: &StringRecord| row.iter().all(str::is_empty) || row[0].starts_with("sep=");
    reader.from_reader(text.as_bytes()).into_records().filter(move |row| !row.as_ref().is_ok_and(is_blank))
}

/// What a `sep=` line names, or else the mark that cuts the most rows into values.
fn delimiter(text: &str) -> u8 {
    let named = text.trim_start_matches('"').strip_prefix("sep=").and_then(|rest| rest.bytes().next());
    named.filter(|mark| mark.is_ascii() && !b"\r\n\"".contains(mark)).unwrap_or_else(|| {
        let is_cut = |row: &StringRecord| row.iter().filter(|cell| is_value(cell) || is_gap(cell)).count() > 1;
        let cut = |&mark: &u8| rows(text, mark).take(SAMPLE).flatten().filter(is_cut).count();
        DELIMITERS.into_iter().rev().max_by_key(cut).filter(|mark| cut(mark) > 0).unwrap_or(b',')
    })
}

fn is_value(cell: &str) -> bool {
    is_number(cell) || moments::is_time(cell)
}

/// Whether the row is meant as a time and a rate, be they well written or not.
fn is_full(row: &StringRecord) -> bool {
    let meant =
        |cell: &&str| cell.trim_start_matches(['-', '+', '.']).starts_with(|first: char| first.is_ascii_digit());
    let values = || row.iter().filter(|cell| meant(cell) || moments::is_time(cell));
    values().count() > 1 && !values().all(moments::is_on_calendar_or_clock) && !is_header(row)
}

/// Other headings may be numbers, such as those of partitions.
fn is_header(row: &StringRecord) -> bool {
    let is_moment = |cell| moments::is_on_calendar_or_clock(cell) || moments::is_unix(cell);
    row.iter().any(is_time_heading) && !row.iter().any(is_moment)
}
