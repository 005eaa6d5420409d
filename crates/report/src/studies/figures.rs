//! The table that every study prints: a row for each variant or cell, a column for each figure.

use std::collections::BTreeMap;

use measure::Verdict;
use study::{Sample, Spread};
use textwrap::core::display_width;

use super::answer::Part;
use crate::number::{self, Unit, counted};
use crate::style::{BAD, FAINT, GOOD, STRONG, Style, WARNING, WIDTH};
use crate::table::Table;

pub(super) struct FigureTable {
    /// The headers of the columns that say what a row is.
    pub labels: Vec<String>,
    /// The most telling first: the terminal leaves out from the end what does not fit.
    pub keys: Vec<&'static str>,
    pub rows: Vec<Row>,
    pub seeds: usize,
    /// Whether the rows are alternatives, so that the lowest of a column is worth marking.
    pub marks_lowest: bool,
}

pub(super) struct Row {
    pub labels: Vec<String>,
    /// Both are empty for a row that was refused.
    pub verdicts: BTreeMap<Verdict, usize>,
    pub spreads: Vec<Spread>,
    pub worst_seed: Option<u64>,
}

impl Row {
    pub fn of(labels: Vec<String>, sample: &Sample, keys: &[&str]) -> Self {
        let spreads = keys.iter().map(|key| sample.spread(key)).collect();
        let worst_seed = (sample.runs.len() > 1).then(|| sample.worst().seed);
        Self { labels, verdicts: sample.verdicts(), spreads, worst_seed }
    }
}

/// A value and, where seeds differ, how.
#[derive(Clone, Default)]
struct Cell {
    value: String,
    spread: Option<String>,
    style: Style,
}

struct Column {
    header: String,
    cells: Vec<Cell>,
}

impl FigureTable {
    /// Figures after the first that are zero throughout are left out.
    pub fn part(&self, caption: &str) -> Part {
        let is_empty = |index: usize| self.spreads(index).all(|spread| spread.max == Some(0.0));
        let mut shown: Vec<_> = (0..self.keys.len()).filter(|&index| index == 0 || !is_empty(index)).collect();
        let wide = self.wide(&shown);
        let mut narrow = self.narrow(&shown);
        while shown.len() > 2 && narrow.text().lines().any(|line| display_width(line) > WIDTH) {
            shown.pop();
            narrow = self.narrow(&shown);
        }
        let seeds = match self.seeds {
            1 => "one seed".to_owned(),
            seeds => format!("median and range over {}", counted(seeds, "seed")),
        };
        Part::Table(format!("{caption}: {seeds}"), wide, Some(narrow))
    }

    fn spreads(&self, index: usize) -> impl Iterator<Item = &Spread> {
        self.rows.iter().filter_map(move |row| row.spreads.get(index))
    }

    fn columns(&self, shown: &[usize], compact: bool) -> Vec<Column> {
        let column = |header: &str, cell: &dyn Fn(&Row) -> Cell| Column {
            header: header.to_owned(),
            cells: self.rows.iter().map(cell).collect(),
        };
        let plain = |value| Cell { value, ..Cell::default() };
        let mut columns: Vec<_> = (self.labels.iter().enumerate())
            .map(|(index, header)| column(header, &|row| plain(row.labels[index].clone())))
            .collect();
        columns.push(column("Verdict", &|row| verdict(&row.verdicts)));
        for &index in shown {
            let medians = || self.spreads(index).map(|spread| spread.median.unwrap_or(f64::INFINITY));
            let near_lowest = medians().fold(f64::INFINITY, f64::min) * 1.05;
            let marks = self.marks_lowest && medians().any(|median| median > near_lowest);
            let cell = |spread: &Spread| {
                let is_lowest = marks && spread.median.is_some_and(|median| median <= near_lowest);
                Cell { style: if is_lowest { GOOD } else { Style::new() }, ..figure(self.keys[index], spread, compact) }
            };
            let header = number::name(self.keys[index]);
            columns.push(column(&header, &|row| row.spreads.get(index).map(cell).unwrap_or_default()));
        }
        if self.rows.iter().any(|row| row.worst_seed.is_some()) {
            columns.push(column("Worst seed", &|row| {
                plain(row.worst_seed.map(|seed| seed.to_string()).unwrap_or_default())
            }));
        }
        columns
    }

    /// One line a row.
    fn wide(&self, shown: &[usize]) -> Table {
        let columns = self.columns(shown, false);
        let mut table = Table::new(columns.iter().map(|column| &column.header)).right_from(self.labels.len() + 1);
        for row in 0..self.rows.len() {
            table.styled_row(columns.iter().map(|column| match &column.cells[row] {
                Cell { value, spread: Some(spread), style } => (format!("{value} ({spread})"), *style),
                Cell { value, style, .. } => (value.clone(), *style),
            }));
        }
        table
    }

    /// Headers take two lines, and ranges go under their medians.
    fn narrow(&self, shown: &[usize]) -> Table {
        let columns = self.columns(shown, true);
        let headers = || columns.iter().map(|column| halves(&column.header));
        let mut table = Table::new(headers().map(|[top, _]| top)).right_from(self.labels.len() + 1);
        table.styled_row(headers().map(|[_, bottom]| (bottom.to_owned(), STRONG)));
        for row in 0..self.rows.len() {
            let cells = || columns.iter().map(|column| &column.cells[row]);
            table.styled_row(cells().map(|cell| (cell.value.clone(), cell.style)));
            if cells().any(|cell| cell.spread.is_some()) {
                table.styled_row(cells().map(|cell| (cell.spread.clone().unwrap_or_default(), FAINT)));
            }
        }
        table
    }
}

/// Splits at the space that leaves the narrowest column.
fn halves(header: &str) -> [&str; 2] {
    let splits = header.match_indices(' ').map(|(at, _)| [&header[..at], &header[at + 1..]]);
    splits.min_by_key(|[top, bottom]| top.len().max(bottom.len())).unwrap_or(["", header])
}

pub(super) fn verdict_style(verdict: Verdict) -> Style {
    match verdict {
        Verdict::Healthy => Style::new(),
        Verdict::CatchingUp => WARNING,
        _ => BAD,
    }
}

/// The worst verdict, and on how many seeds unless on all.
fn verdict(verdicts: &BTreeMap<Verdict, usize>) -> Cell {
    let Some((&worst, seeds)) = verdicts.last_key_value() else {
        return Cell { value: "refused".into(), spread: None, style: FAINT };
    };
    let spread = (verdicts.len() > 1).then(|| format!("on {seeds} of {}", verdicts.values().sum::<usize>()));
    Cell { value: worst.to_string(), spread, style: verdict_style(worst) }
}

/// The median alone: `44 s`.
pub(super) fn median(key: &str, spread: &Spread) -> String {
    figure(key, spread, false).value
}

/// A compact cell writes `310–420k` for `310,000 to 420,000`.
fn figure(key: &str, spread: &Spread, compact: bool) -> Cell {
    let unit = Unit::of(key);
    let (value, spread) = match *spread {
        Spread { median: Some(median), min: Some(min), max: Some(max) } => {
            let scales = [(1e9, 1e9, "G"), (1e6, 1e6, "M"), (1e4, 1e3, "k")];
            let scale = scales.into_iter().find(|(from, ..)| compact && unit == Unit::Count && max >= *from);
            let (_, scale, suffix) = scale.unwrap_or((0.0, 1.0, ""));
            let scaled = number::Spread { unit, median: median / scale, min: min / scale, max: max / scale };
            let value = if median == 0.0 { unit.show(0.0) } else { scaled.median() + suffix };
            (value, scaled.range().map(|range| range + suffix))
        }
        Spread { median, min, .. } => {
            let show = |value: Option<f64>| value.map_or("never".to_owned(), |value| unit.rounded(value, 0.0));
            (show(median), min.map(|_| format!("{} to never", show(min))))
        }
    };
    let spread = spread.map(|range| if compact { range.replace(" to ", "–") } else { range });
    Cell { value, spread, style: Style::new() }
}

/// A figure in a CSV file, where `null` is an empty cell.
pub(super) fn csv_number(value: Option<f64>) -> String {
    value.map(|value| ((value * 1e3).round() / 1e3).to_string()).unwrap_or_default()
}
