use std::cmp::Reverse;
use std::collections::BTreeMap;

use measure::{Summary, Verdict};
use study::{Cell, CellRuns, Grid, Plan, Record};

use super::answer::Answer;
use super::figures::{FigureTable, Row, median};
use crate::number::{self, count, counted};
use crate::records::{csv_number, run_header};
use crate::style::STRONG;
use crate::table::Csv;

/// A larger sweep shows only its best and worst cells.
const MOST_ROWS: usize = 24;
const MOST_REFUSALS: usize = 3;

pub fn sweep(grid: &Grid, plan: &Plan) -> Answer {
    let worst = Cell::worst_verdict;
    let tally = |verdict: Option<Verdict>| {
        let cells = grid.cells.iter().filter(|cell| worst(cell) == verdict).count() as i64;
        (cells > 0).then(|| format!("{} {}", count(cells), verdict.map_or("refused".into(), |one| one.to_string())))
    };
    let endings: Vec<_> = Verdict::ALL.map(Some).into_iter().chain([None]).filter_map(tally).collect();
    let size = format!("{} of {}", counted(grid.cells.len(), "cell"), counted(grid.seeds, "seed"));
    let mut verdict = format!("{size}: {}.", endings.join(", "));

    let mut ranked: Vec<_> =
        grid.cells.iter().filter_map(|cell| Some((cell, cell.result.as_ref().ok()?.spreads[0]))).collect();
    let rank = |(cell, spread): &(&Cell, study::Spread)| (worst(cell), spread.median.unwrap_or(f64::INFINITY));
    ranked.sort_by(|a, b| rank(a).partial_cmp(&rank(b)).expect("figures are numbers"));
    let (key, name) = (grid.figures[0], number::name(grid.figures[0]).to_lowercase());
    if let [best, .., last] = &ranked[..]
        && (rank(best).0, median(key, &best.1)) != (rank(last).0, median(key, &last.1))
    {
        let is_alike = |other: &&(&Cell, study::Spread)| {
            (worst(other.0), median(key, &other.1)) == (worst(best.0), median(key, &best.1))
        };
        let others = match ranked.iter().take_while(is_alike).count() - 1 {
            0 => String::new(),
            others => format!(" and {}", counted(others, "other cell")),
        };
        verdict +=
            &format!(" Best by verdict and {name} ({}): {}{others}.", median(key, &best.1), describe(grid, best.0));
    }
    let names = grid.files.join(", ");
    let mut answer = Answer::new(format!("Sweep: {names}"), verdict, STRONG);

    let (caption, shown): (_, Vec<_>) = if grid.cells.len() <= MOST_ROWS {
        (names, grid.cells.iter().collect())
    } else {
        let end = (MOST_ROWS / 4).min(ranked.len() / 2).max(1);
        let ends = ranked.iter().enumerate().filter(|(place, _)| *place < end || place + end >= ranked.len());
        (format!("The best {end} and the worst {end} cells"), ends.map(|(_, (cell, _))| *cell).collect())
    };
    let row = |cell: &Cell| {
        let (verdicts, spreads) =
            cell.result.clone().map(|result| (result.verdicts, result.spreads)).unwrap_or_default();
        Row {
            labels: labels(grid, cell).into_iter().map(|(_, value)| value.to_owned()).collect(),
            verdicts,
            spreads,
            worst_seed: None,
        }
    };
    let table = FigureTable {
        labels: labels(grid, &grid.cells[0]).into_iter().map(|(header, _)| header.to_owned()).collect(),
        keys: grid.figures.clone(),
        rows: shown.into_iter().map(row).collect(),
        seeds: grid.seeds as usize,
        marks_lowest: false,
    };
    answer.parts.push(table.part(&caption));

    answer.notes("Refused", refusals(grid));
    answer.notes("", plan.notes.iter().cloned());
    answer
}

/// The commonest reasons, each with its first cell.
fn refusals(grid: &Grid) -> Vec<String> {
    let mut reasons = BTreeMap::new();
    for (index, cell) in grid.cells.iter().enumerate() {
        if let Err(reason) = &cell.result {
            reasons.entry(reason).or_insert((index, 0)).1 += 1;
        }
    }
    let mut reasons = Vec::from_iter(reasons);
    reasons.sort_by_key(|&(_, (first, cells))| (Reverse(cells), first));
    let line = |&(reason, (first, cells)): &(&String, (usize, usize))| {
        let others = if cells > 1 { format!(" and {}", counted(cells - 1, "other cell")) } else { String::new() };
        format!("{}{others}: {reason}", describe(grid, &grid.cells[first]))
    };
    let more = reasons.len().saturating_sub(MOST_REFUSALS);
    let rest = (more > 0).then(|| format!("cells.csv has {}", counted(more, "more reason")));
    reasons.iter().take(MOST_REFUSALS).map(line).chain(rest).collect()
}

/// What sets a cell apart, as headers and values.
fn labels<'a>(grid: &'a Grid, cell: &Cell) -> Vec<(&'a str, &'a str)> {
    let file = (grid.files.len() > 1 || grid.axes.is_empty()).then(|| ("file", grid.files[cell.file].as_str()));
    let axes = grid.axes.iter().zip(&cell.place).map(|(axis, &index)| (axis.key.as_str(), axis.values[index].as_str()));
    file.into_iter().chain(axes).collect()
}

fn describe(grid: &Grid, cell: &Cell) -> String {
    labels(grid, cell).iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(", ")
}

/// `sweep.csv`, with a row for each run, and `cells.csv`, with one for each cell. They come piece by piece, in that
/// order, since a large sweep's do not fit in memory.
pub struct SweepCsv<'a>(pub &'a Plan);

impl SweepCsv<'_> {
    pub fn headers(&self) -> [Vec<u8>; 2] {
        let lead = || ["file"].into_iter().chain(self.0.axes.iter().map(|axis| axis.key.as_str())).map(String::from);
        let runs = run_header().chain(["refusal"]).map(String::from);
        let spreads = Summary::KEYS.iter().flat_map(|key| ["median", "min", "max"].map(|part| format!("{key}_{part}")));
        let cells = ["seeds", "worst_verdict", "healthy_seeds"].map(String::from).into_iter().chain(spreads);
        [Csv::new(lead().chain(runs)).finish(), Csv::new(lead().chain(cells).chain(["refusal".into()])).finish()]
    }

    pub fn rows(&self, cell: &CellRuns) -> [Vec<u8>; 2] {
        let values = self.0.axes.iter().zip(&cell.place).map(|(axis, &index)| &axis.values[index]);
        let lead: Vec<_> = [&self.0.files[cell.file].name].into_iter().chain(values).cloned().collect();
        let refused = |blanks: usize, reason: &str| {
            [vec!["refused".to_owned()], vec![String::new(); blanks], vec![reason.to_owned()]].concat()
        };
        let ran = |verdict: Verdict, numbers: &mut dyn Iterator<Item = Option<f64>>| -> Vec<_> {
            [verdict.key().to_owned()].into_iter().chain(numbers.map(csv_number)).chain([String::new()]).collect()
        };

        let mut runs = Csv::default();
        for (seed, record) in &cell.runs {
            let rest = match record {
                Record::Ran(verdict, figures) => ran(*verdict, &mut figures.iter().copied()),
                Record::Refused(reason) => refused(Summary::KEYS.len(), reason),
            };
            runs.row(lead.iter().chain(&[seed.to_string()]).chain(&rest));
        }
        let rest = match cell.result(Summary::KEYS) {
            Ok(result) => {
                let healthy = result.verdicts.get(&Verdict::Healthy).map_or(0.0, |&seeds| seeds as f64);
                let spreads = result.spreads.iter().flat_map(|spread| [spread.median, spread.min, spread.max]);
                let worst = result.verdicts.keys().last().expect("a cell has a run");
                ran(*worst, &mut [Some(healthy)].into_iter().chain(spreads))
            }
            Err(reason) => refused(1 + 3 * Summary::KEYS.len(), &reason),
        };
        [runs.finish(), Csv::new(lead.iter().chain(&[cell.runs.len().to_string()]).chain(&rest)).finish()]
    }
}
