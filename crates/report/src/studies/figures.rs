//! The table that every study prints: a row for each variant or cell, a column for each figure.

use std::collections::BTreeMap;

use measure::Verdict;
use study::{Sample, Spread};
use textwrap::core::display_width;
use trace::{Figure, Unit};

use crate::number::{self, Show, counted};
use crate::page::Block;
use crate::style::{BAD, FAINT, GOOD, STRONG, Style, WARNING, WIDTH};
use crate::table::Table;

/// Medians within this factor of each other are called equal.
pub(super) const ALIKE: f64 = 1.1;
/// Between the columns of a [`Table`].
const GAP: usize = 2;

pub(super) struct FigureTable {
    /// The headers of the columns that say what a row is.
    pub labels: Vec<String>,
    /// The most telling first: the terminal leaves out what does not fit.
    pub figures: Vec<Figure>,
    pub rows: Vec<Row>,
    pub seeds: usize,
    /// Whether the rows are alternatives, so that the lowest of a column is worth marking.
    pub marks_lowest: bool,
}

pub(super) struct Row {
    pub labels: Vec<String>,
    /// The verdicts and the spreads are empty for a row that was refused.
    pub verdicts: BTreeMap<Verdict, usize>,
    pub spreads: Vec<Spread>,
    pub worst_seed: Option<u64>,
}

impl Row {
    pub fn of(labels: Vec<String>, sample: &Sample, figures: &[Figure]) -> Self {
        let spreads = figures.iter().map(|&figure| sample.spread(figure)).collect();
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
    pub fn part(&self, caption: &str) -> Block {
        let is_empty = |index: usize| self.spreads(index).all(|spread| spread.max == Some(0.0));
        let figures: Vec<_> = (0..self.figures.len()).filter(|&index| index == 0 || !is_empty(index)).collect();
        let seeds = match self.seeds {
            1 => "one seed".to_owned(),
            seeds => format!("median and range over {}", counted(seeds, "seed")),
        };
        Block::Table(format!("{caption}: {seeds}"), self.wide(&figures), Some(self.fitted(&figures)))
    }

    fn spreads(&self, index: usize) -> impl Iterator<Item = &Spread> {
        self.rows.iter().filter_map(move |row| row.spreads.get(index))
    }

    fn column(&self, header: &str, cell: impl Fn(&Row) -> Cell) -> Column {
        Column { header: header.to_owned(), cells: self.rows.iter().map(cell).collect() }
    }

    fn label_columns(&self) -> Vec<Column> {
        let column = |(index, header): (usize, &String)| self.column(header, |row| Cell::plain(&row.labels[index]));
        self.labels.iter().enumerate().map(column).collect()
    }

    /// The verdict, and then these figures.
    fn result_columns(&self, figures: &[usize], compact: bool) -> Vec<Column> {
        let mut columns = vec![self.column("Verdict", |row| verdict(&row.verdicts))];
        for &index in figures {
            let medians = || self.spreads(index).map(|spread| spread.median.unwrap_or(f64::INFINITY));
            let near_lowest = medians().fold(f64::INFINITY, f64::min) * ALIKE;
            let marks = self.marks_lowest && medians().any(|median| median > near_lowest);
            let header = self.figures[index].label();
            let cell = |spread: &Spread| {
                let is_lowest = marks && spread.median.is_some_and(|median| median <= near_lowest);
                Cell {
                    style: if is_lowest { GOOD } else { Style::new() },
                    ..figure_cell(self.figures[index], spread, compact)
                }
            };
            columns.push(self.column(header, |row| row.spreads.get(index).map(cell).unwrap_or_default()));
        }
        columns
    }

    /// Everything, at one line a row.
    fn wide(&self, figures: &[usize]) -> Table {
        let mut columns = self.label_columns();
        columns.extend(self.result_columns(figures, false));
        if self.rows.iter().any(|row| row.worst_seed.is_some()) {
            columns.push(self.column("Worst seed", |row| row.worst_seed.map(Cell::plain).unwrap_or_default()));
        }
        let mut table = Table::new(columns.iter().map(|column| &column.header)).right_from(self.labels.len() + 1);
        for row in 0..self.rows.len() {
            table.styled_row(columns.iter().map(|column| match &column.cells[row] {
                Cell { value, spread: Some(spread), style } => (format!("{value} ({spread})"), *style),
                Cell { value, style, .. } => (value.clone(), *style),
            }));
        }
        table
    }

    /// What fits the terminal. Columns that tell the rows apart get their room before those that do not.
    fn fitted(&self, figures: &[usize]) -> Table {
        let mut labels = self.label_columns();
        for (cell, row) in labels[0].cells.iter_mut().zip(&self.rows) {
            let varies = row.spreads.iter().any(|spread| spread.min != spread.max);
            cell.spread = row.worst_seed.filter(|_| varies).map(|seed| format!("  worst: seed {seed}"));
        }
        let mut results: Vec<_> = self.result_columns(figures, true).into_iter().enumerate().collect();
        let is_even = |column: &Column| column.cells.iter().all(|cell| cell.value == column.cells[0].value);
        results.sort_by_key(|(place, column)| *place != 1 && is_even(column));
        let mut width: usize = labels.iter().map(Column::width).sum();
        results.retain(|(place, column)| {
            let fits = width + column.width() <= WIDTH + GAP || *place == 1 || *place == 0 && !is_even(column);
            width += if fits { column.width() } else { 0 };
            fits
        });
        results.sort_by_key(|(place, _)| *place);
        let words = labels.len() + usize::from(results[0].0 == 0);
        let columns: Vec<_> = labels.into_iter().chain(results.into_iter().map(|(_, column)| column)).collect();

        // Headers take two lines, and ranges go under their medians.
        let headers = || columns.iter().map(|column| halves(&column.header));
        let mut table = Table::new(headers().map(|[top, _]| top)).right_from(words);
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

impl Cell {
    fn plain(value: impl ToString) -> Self {
        Self { value: value.to_string(), ..Self::default() }
    }
}

impl Column {
    /// In the terminal, with the gap after it.
    fn width(&self) -> usize {
        let cells = self.cells.iter().flat_map(|cell| [&cell.value[..], cell.spread.as_deref().unwrap_or("")]);
        cells.chain(halves(&self.header)).map(display_width).max().unwrap_or(0) + GAP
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
pub(super) fn median(figure: Figure, spread: &Spread) -> String {
    figure_cell(figure, spread, false).value
}

/// The median, and the range where seeds differ: `44 s (42 to 45 s)`.
pub(super) fn with_range(figure: Figure, spread: &Spread) -> String {
    let Cell { value, spread, .. } = figure_cell(figure, spread, false);
    spread.map_or(value.clone(), |range| format!("{value} ({range})"))
}

/// A compact cell writes `310–420k` for `310,000 to 420,000`, and `partition-s` for `partition-seconds`.
fn figure_cell(figure: Figure, spread: &Spread, compact: bool) -> Cell {
    let unit = figure.unit();
    let (value, spread) = match *spread {
        Spread { median: Some(median), min: Some(min), max: Some(max) } => {
            let [min, max] = if max - min < median / 200.0 { [median; 2] } else { [min, max] };
            let is_long = compact && unit == Unit::Count && (min >= 1e3 && max - min >= 100.0 || max >= 1e4);
            let scales = [(1e9, "G"), (1e6, "M"), (1e3, "k")];
            let (scale, suffix) = scales.into_iter().find(|&(scale, _)| is_long && max >= scale).unwrap_or((1.0, ""));
            let scaled = number::Spread { unit, median: median / scale, min: min / scale, max: max / scale };
            let value = if median == 0.0 { unit.show(0.0) } else { scaled.median() + suffix };
            (value, scaled.range().map(|range| range + suffix))
        }
        Spread { median, min, .. } => {
            let show = |value: Option<f64>| value.map_or("never".to_owned(), |value| unit.rounded(value, 0.0));
            (show(median), min.map(|_| format!("{} to never", show(min))))
        }
    };
    if !compact {
        return Cell { value, spread, style: Style::new() };
    }
    let short = |text: &str| text.replace("-seconds", "-s").replace("-minutes", "-min").replace("-hours", "-h");
    // So long a unit is not repeated under its median.
    let repeated = value.find(" partition-").map_or("", |at| &value[at..]);
    let spread = spread.map(|range| match range.matches(" partition-").count() {
        1 => short(range.strip_suffix(repeated).unwrap_or(&range)),
        _ => short(&range),
    });
    Cell { value: short(&value), spread: spread.map(|range| range.replace(" to ", "–")), style: Style::new() }
}
