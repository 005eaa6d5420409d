use std::collections::BTreeMap;

use measure::Verdict;
use serde::{Deserialize, Serialize};

use crate::Spread;

/// A finished sweep, reduced to what its plots and tables show.
#[derive(Clone, Debug, PartialEq)]
pub struct Grid {
    /// The scenarios' names.
    pub files: Vec<String>,
    /// There may be none, in a sweep over seeds alone.
    pub axes: Vec<Axis>,
    pub seeds: u32,
    /// The summary's keys that are worth showing, the most telling first.
    pub figures: Vec<&'static str>,
    /// File by file, with the last axis changing fastest.
    pub cells: Vec<Cell>,
}

/// One `--vary`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Axis {
    pub key: String,
    /// As the user wrote them: `10000`, `2ms`, `range`.
    pub values: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Cell {
    /// An index into [`Grid::files`].
    pub file: usize,
    /// For each axis, an index into its values.
    pub place: Vec<usize>,
    /// The error says why the client, the broker or the simulator refused these settings.
    pub result: Result<CellResult, String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CellResult {
    /// How many seeds gave each verdict, from best to worst.
    pub verdicts: BTreeMap<Verdict, usize>,
    /// One for each of [`Grid::figures`].
    pub spreads: Vec<Spread>,
}
