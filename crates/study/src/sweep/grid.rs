use std::collections::BTreeMap;

use measure::Verdict;
use trace::Figure;

use super::{Axis, Plan, Record, Standing};
use crate::Spread;
use crate::sample::tally;

/// A finished sweep, reduced to what its plots and tables show.
#[derive(Clone, Debug, PartialEq)]
pub struct Grid {
    /// The scenarios' names.
    pub files: Vec<String>,
    /// There may be none, in a sweep over seeds alone.
    pub axes: Vec<Axis>,
    pub seeds: u32,
    /// The figures that are worth showing, the most telling first.
    pub figures: Vec<Figure>,
    /// File by file, with the last axis changing fastest.
    pub cells: Vec<Cell>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Cell {
    /// An index into [`Grid::files`].
    pub file: usize,
    /// For each axis, an index into its values.
    pub place: Vec<usize>,
    /// The error says why the client, the broker or the simulator refused these settings.
    pub result: Result<CellResult, String>,
    /// `None` if it has no goal or was refused.
    pub standing: Option<Standing>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CellResult {
    /// How many seeds gave each verdict, from best to worst.
    pub verdicts: BTreeMap<Verdict, usize>,
    /// One for each of [`Grid::figures`].
    pub spreads: Vec<Spread>,
}

/// One cell with the result of each seed.
#[derive(Clone, Debug, PartialEq)]
pub struct CellRuns {
    pub file: usize,
    pub place: Vec<usize>,
    pub runs: Vec<(u64, Record)>,
}

impl Grid {
    /// A grid with no cells yet.
    pub fn new(plan: &Plan, figures: Vec<Figure>) -> Self {
        let files = plan.files.iter().map(|file| file.name.clone()).collect();
        Self { files, axes: plan.axes.clone(), seeds: plan.seeds, figures, cells: Vec::new() }
    }

    pub fn add(&mut self, cell: CellRuns, standing: Option<Standing>) {
        let result = cell.result(&self.figures);
        self.cells.push(Cell { file: cell.file, place: cell.place, result, standing });
    }

    /// Leaves out the figures after the first that are zero in every run.
    pub fn drop_empty_figures(&mut self) {
        for index in (1..self.figures.len()).rev() {
            let mut results: Vec<_> = self.cells.iter_mut().filter_map(|cell| cell.result.as_mut().ok()).collect();
            if results.iter().all(|result| result.spreads[index].max == Some(0.0)) {
                self.figures.remove(index);
                for result in &mut results {
                    result.spreads.remove(index);
                }
            }
        }
    }
}

impl Cell {
    /// The worst verdict of any seed. `None` if the cell was refused.
    pub fn worst_verdict(&self) -> Option<Verdict> {
        self.result.as_ref().ok()?.verdicts.keys().last().copied()
    }
}

impl CellRuns {
    /// The spread of these figures. A cell with a refused run has none, since the rest would flatter it.
    pub fn result(&self, figures: &[Figure]) -> Result<CellResult, String> {
        let ran = self.runs.iter().map(|(_, record)| match record {
            Record::Ran(verdict, values) => Ok((*verdict, values)),
            Record::Refused(reason) => Err(reason.clone()),
        });
        let ran = ran.collect::<Result<Vec<_>, _>>()?;
        let spread = |&figure: &Figure| Spread::of(ran.iter().map(|(_, values)| values[figure as usize]));
        Ok(CellResult { verdicts: tally(ran.iter().map(|run| run.0)), spreads: figures.iter().map(spread).collect() })
    }
}
