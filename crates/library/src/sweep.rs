//! `sweep`: a grid of settings over many seeds.
//!
//! The shell has the [`plan`] play its runs into a journal, a file or a buffer, and hands that back to [`conclude`].

use std::io::{Read, Seek};

use itertools::{Itertools, chain};
use report::escape;
use report::page::GRID_FILES;
use report::studies::SweepCsv;
use serde_json::{Map, Value, json};
use study::{Axis, Cell, Goals, Grid, Merge, PlanError, Sweep};
use trace::Figure;

use crate::{Changes, Command, Error, Format, Reply, Request, Result, Scenarios, ignored};

/// The CSV files: a row for each run, and a row for each cell.
pub const TABLES: [&str; 2] = ["sweep.csv", "cells.csv"];
/// What is shown without `--figure`, unless it is zero throughout.
const FIGURES: [Figure; 9] = [
    Figure::LongestStall,
    Figure::PeakLag,
    Figure::Duplicates,
    Figure::Lost,
    Figure::GivenUp,
    Figure::Retries,
    Figure::Evictions,
    Figure::GroupPause,
    Figure::Rebalances,
];

pub fn file_names() -> Vec<&'static str> {
    chain(TABLES, GRID_FILES).collect()
}

pub fn parse_figure(key: &str) -> Result<Figure, String> {
    let number = Figure::from_key(key.trim()).filter(|&figure| figure != Figure::Verdict);
    number.ok_or_else(|| match scenario::suggest(key, Figure::KEYS.iter().copied()) {
        Some(near) => format!("did you mean `{near}`?"),
        None => format!("choose from {}", Figure::KEYS.join(", ")),
    })
}

/// Refuses an axis that would change nothing, or would undo a `--set`.
pub fn check_axes(scenarios: &Scenarios, axes: &[Axis], changes: Changes) -> Result {
    let scenario = scenarios.drafts[0].1.check()?;
    for axis in axes {
        Command::Sweep.takes_key("--vary", &axis.key, &scenario)?;
        if let Some((key, _)) = changes.set.iter().find(|(key, _)| scenario::is_read(key) && axis.undoes(key)) {
            return Err(ignored(&format!("--set {key}")).help(format_args!("--vary {} takes its place", axis.key)));
        }
    }
    Ok(())
}

pub fn plan(scenarios: Scenarios, axes: Vec<Axis>, seeds: u32) -> Result<Sweep> {
    Sweep::new(scenarios.drafts, axes, scenarios.seed, seeds).map_err(|error| match error {
        PlanError::Scenario(error) => error.into(),
        other => Error::bad_input(other),
    })
}

/// The whole sweep's command line, the same from every shard.
pub fn command(files: impl Iterator<Item = String>, axes: &[Axis], seeds: u32, changes: Changes) -> String {
    let vary = |axis: &Axis| format!("--vary {}", escape::shell(&format!("{}={}", axis.key, axis.values.join(","))));
    let words = chain!(files.map(|file| escape::shell(&file)), axes.iter().map(vary), changes.flags()).join(" ");
    format!("rebalance-sim sweep {words} --seeds {seeds}")
}

/// Turns the finished shards into the answer. Rows go to `append` as they come, with their file's place in [`TABLES`].
pub fn conclude(
    merge: Merge<impl Read + Seek>,
    figures: &[Figure],
    mut append: impl FnMut(usize, Vec<u8>) -> Result,
    request: &Request,
) -> Result<Reply<Grid>> {
    let (plan, mut command) = (merge.plan().clone(), merge.command().to_owned());
    let goals = Goals::new(&plan)?;
    let goal = goals.lines();
    let of_goal = goal.iter().map(|line| line.figure).filter(|&figure| figure != Figure::Verdict);
    let others = FIGURES.into_iter().filter(|_| figures.is_empty());
    let mut grid = Grid::new(&plan, chain!(figures.iter().copied(), of_goal, others).unique().collect());
    let csv = SweepCsv { plan: &plan, has_goal: !goal.is_empty() };
    let mut append = |[runs, cells]: [Vec<u8>; 2]| append(0, runs).and_then(|()| append(1, cells));
    append(csv.headers())?;
    for cell in merge {
        let cell = cell.map_err(Error::failed)?;
        let standing = goals.standing(&cell);
        append(csv.rows(&cell, standing))?;
        grid.add(cell, standing);
    }
    // A script gets the same keys whatever the values.
    let data = (request.format == Format::Json).then(|| to_json(&grid));
    if figures.is_empty() {
        grid.drop_empty_figures();
    } else {
        command += &format!(" --figure {}", figures.iter().join(","));
    }
    let answer = report::studies::sweep(&grid, &plan, &goals);
    let files = request.page.as_ref().map(|_| report::studies::sweep_files(&answer, &grid, &plan, &goals, &command));
    Ok(Reply { files: files.unwrap_or_default(), ..Reply::new(grid, request.text(&answer, &data)) })
}

fn to_json(grid: &Grid) -> Value {
    let cell = |cell: &Cell| {
        let axes = grid.axes.iter().zip(&cell.place);
        let values: Map<_, _> = axes.map(|(axis, &index)| (axis.key.clone(), json!(axis.values[index]))).collect();
        let mut json =
            json!({ "file": grid.files[cell.file], "values": values, "refused": cell.result.as_ref().err() });
        if let Some(standing) = cell.standing {
            json["meets_goal"] = json!(standing.is_met());
            json["seeds_missing_goal"] = json!(standing.missed_seeds);
        }
        if let Ok(result) = &cell.result {
            json["verdicts"] = json!(result.verdicts);
            for (figure, spread) in grid.figures.iter().zip(&result.spreads) {
                json[figure.key()] = json!({ "median": spread.median, "min": spread.min, "max": spread.max });
            }
        }
        json
    };
    let cells: Vec<_> = grid.cells.iter().map(cell).collect();
    json!({ "format_version": measure::FORMAT_VERSION, "seeds": grid.seeds, "cells": cells })
}
