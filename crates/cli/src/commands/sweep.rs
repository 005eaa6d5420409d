use std::fs::{self, File};
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use itertools::Itertools;
use report::number::{count, counted};
use report::page::Page;
use report::studies::SweepCsv;
use report::{escape, plot};
use serde_json::{Map, Value, json};
use study::{Axis, Cell, Goals, Grid, Merge, PlanError, Shard, Share, Sweep};
use trace::Figure;

use crate::arguments;
use crate::error::{Error, Result};
use crate::input::Settings;
use crate::output::{Folder, OutputArgs};
use crate::studies::{self, Files, Format};
use crate::terminal::{self, Progress};

const TABLES: [&str; 2] = ["sweep.csv", "cells.csv"];
const FILES: [&str; 5] = [TABLES[0], TABLES[1], "sweep.svg", "sweep.png", "report.html"];
/// What is shown without `--figure`, unless it is zero throughout.
const FIGURES: [Figure; 7] = [
    Figure::LongestStall,
    Figure::PeakLag,
    Figure::Duplicates,
    Figure::Lost,
    Figure::Evictions,
    Figure::GroupPause,
    Figure::Rebalances,
];

/// Run a grid of settings over many seeds, on all cores
///
/// It ranks the cells by the scenario's [goal], if there is one. It writes sweep.csv with a row for each run, cells.csv
/// with one for each cell, and plots. If it is interrupted, the same command goes on where it stopped.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rebalance-sim sweep crash --vary session.timeout.ms=10000,20000,45000 --vary assignor=range,uniform
  rebalance-sim sweep mine.toml --vary consumers.worker.count=4..24:4 --figure peak_lag
  rebalance-sim sweep mine.toml --vary process_time=1ms,2ms --seeds 1000 --shard 0/4 --out parts
  rebalance-sim sweep --merge parts --out whole")]
pub struct Args {
    /// Scenario files, or names of bundled scenarios
    #[arg(required_unless_present = "merge", value_name = "FILE")]
    files: Vec<PathBuf>,

    /// A key as for --set, or `assignor`, and its values. A range such as 10s..60s:10s stands for several (repeatable)
    #[arg(long, value_name = "KEY=A,B,C")]
    vary: Vec<Axis>,

    /// How many seeds each cell gets
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = studies::seed_count())]
    seeds: u32,

    /// The keys of the summary to print and plot; the CSV files have all
    #[arg(long, value_name = "KEY,KEY", value_delimiter = ',', value_parser = figure)]
    figure: Vec<Figure>,

    /// Do only share I of N, counting from 0, and leave it for --merge
    #[arg(long, value_name = "I/N", conflicts_with_all = ["no_files", "open", "markdown", "json"])]
    shard: Option<Shard>,

    /// Join the shards in these folders
    #[arg(long, value_name = "DIR", num_args = 1..,
        conflicts_with_all = ["files", "vary", "seeds", "shard", "restart", "set", "seed"])]
    merge: Vec<PathBuf>,

    /// Throw away what an interrupted sweep left in the folder
    #[arg(long)]
    restart: bool,

    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    output: OutputArgs,
}

fn figure(key: &str) -> Result<Figure, String> {
    let number = Figure::from_key(key.trim()).filter(|&figure| figure != Figure::Verdict);
    number.ok_or_else(|| match scenario::suggest(key, Figure::KEYS.iter().copied()) {
        Some(near) => format!("did you mean `{near}`?"),
        None => format!("choose from {}", Figure::KEYS.join(", ")),
    })
}

pub fn run(args: Args) -> Result {
    if !args.merge.is_empty() {
        let (merge, paths) = gather(&args.merge)?;
        let folder = args.output.folder(&format!("{}-sweep", merge.plan().files[0].name), &FILES, &paths)?;
        return finish(merge, folder, &args);
    }
    let Files { drafts, paths, seed, stem } = Files::load(&args.files, &args.settings)?;
    let sweep = Sweep::new(drafts, args.vary.clone(), seed, args.seeds).map_err(|error| match error {
        PlanError::Scenario(error) => error.into(),
        other => Error::bad_input(other),
    })?;
    let (journal, names) = match args.shard {
        Some(Shard { index, of }) => (format!("shard-{index}-of-{of}.jsonl"), &[][..]),
        None => ("unfinished-sweep.jsonl".to_owned(), &FILES[..]),
    };
    let folder = args.output.folder(&format!("{stem}-sweep"), names, &paths)?;
    let (path, file) = match &folder {
        Some(folder) => (folder.path().join(&journal), folder.journal(&journal)?),
        None => (std::env::temp_dir(), spool()?),
    };
    play(&sweep, &args, &path, &file)?;
    match args.shard {
        Some(shard) => {
            let (runs, path) = (counted(shard.runs(&sweep.plan), "run"), escape::line(&path.to_string_lossy()));
            terminal::print(&format!("Shard {shard} is done: {runs} in {path}\n"))
        }
        None => finish(Merge::new(Vec::from_iter(read(&path, file)?)).map_err(Error::failed)?, folder, &args),
    }
}

/// Brings the shard's file to its end, keeping the runs that it has of this same sweep.
fn play(sweep: &Sweep, args: &Args, path: &Path, file: &File) -> Result {
    let writing = |error: io::Error| Error::writing(path, error);
    let shard = args.shard.unwrap_or(Shard::WHOLE);
    let (mut finished, mut length) = (0, 0);
    if let Some(kept) = if args.restart { None } else { read(path, file)? } {
        match kept.plan.difference(&sweep.plan) {
            None => (finished, length) = (kept.finished, kept.length),
            Some(_) if kept.is_complete() || kept.finished == 0 => {}
            Some(difference) => {
                let problem = format!("{} holds an unfinished sweep that has {difference}", path.display());
                let help =
                    format!("add --restart to throw it away, choose another --out, or finish it:\n{}", kept.command);
                return Err(Error::bad_input(problem).help(help));
            }
        }
    }
    file.set_len(length).map_err(writing)?;
    if length == 0 {
        sweep.begin(shard, command(args), file).map_err(writing)?;
    } else {
        let all = counted(shard.runs(&sweep.plan), "run");
        terminal::note(format_args!("resuming: {} of {all} are already done", count(finished as i64)));
    }
    sweep.play(shard, finished, file, &SweepProgress::new(shard.runs(&sweep.plan), finished)).map_err(writing)
}

/// A bar in a terminal. A job's log gets a line at each tenth instead, once the sweep has proved long.
struct SweepProgress {
    bar: Progress,
    runs: u64,
    done: AtomicU64,
    log_from: Option<Instant>,
}

impl SweepProgress {
    fn new(runs: u64, done: u64) -> Self {
        let log_from = (!io::stderr().is_terminal()).then(|| Instant::now() + Duration::from_secs(1));
        Self { bar: Progress::new(runs - done, "runs"), runs, done: done.into(), log_from }
    }
}

impl study::Progress for SweepProgress {
    fn finished(&self, runs: u64) {
        self.bar.advance(runs);
        let before = self.done.fetch_add(runs, Ordering::Relaxed);
        let done = before + runs;
        if done * 10 / self.runs > before * 10 / self.runs && self.log_from.is_some_and(|from| Instant::now() > from) {
            terminal::tell(format_args!("{} of {} done\n", count(done as i64), counted(self.runs, "run")));
        }
    }
}

/// The whole sweep's command line, the same from every shard.
fn command(args: &Args) -> String {
    let mut words = vec!["rebalance-sim sweep".to_owned()];
    words.extend(args.files.iter().map(|file| escape::shell(&file.to_string_lossy())));
    let vary = |axis: &Axis| format!("--vary {}", escape::shell(&format!("{}={}", axis.key, axis.values.join(","))));
    words.extend(args.vary.iter().map(vary).chain(studies::set_words(&args.settings)));
    words.extend(args.settings.seed.map(|seed| format!("--seed {seed}")));
    format!("{} --seeds {}", words.join(" "), args.seeds)
}

fn read<F: io::Read + io::Seek>(path: &Path, file: F) -> Result<Option<Share<F>>> {
    let mut share = Share::read(path.display().to_string(), file).map_err(|error| Error::reading(path, error))?;
    share.iter_mut().for_each(|share| arguments::mask_stored(&mut share.command, &mut share.plan.axes));
    Ok(share)
}

fn spool() -> Result<File> {
    tempfile::tempfile().map_err(|error| Error::writing(&std::env::temp_dir(), error))
}

/// The shards in these folders, and their paths. A shard's file may be named instead of its folder.
fn gather(places: &[PathBuf]) -> Result<(Merge<File>, Vec<PathBuf>)> {
    let mut paths = Vec::new();
    for place in places {
        if place.is_file() {
            paths.push(place.clone());
            continue;
        }
        let entries = fs::read_dir(place).and_then(Iterator::collect::<io::Result<Vec<_>>>);
        let mut found: Vec<_> =
            entries.map_err(|error| Error::reading(place, error))?.iter().map(fs::DirEntry::path).collect();
        let is_shard = |name: &str| name.starts_with("shard-") && name.ends_with(".jsonl");
        found.retain(|path| path.file_name().and_then(|name| name.to_str()).is_some_and(is_shard));
        if found.is_empty() {
            terminal::warn(format_args!("{} holds no shard", place.display()));
        }
        found.sort();
        paths.extend(found);
    }
    let mut shares = Vec::new();
    for path in &paths {
        shares.extend(read(path, File::open(path).map_err(|error| Error::reading(path, error))?)?);
    }
    let merge = Merge::new(shares).map_err(|problems| {
        Error::bad_input(problems)
            .help("run each shard to its end with the same files and flags, changing only --shard")
    })?;
    Ok((merge, paths))
}

/// Turns the finished shards into the answer and the files.
fn finish(merge: Merge<File>, folder: Option<Folder>, args: &Args) -> Result {
    let (plan, mut command) = (merge.plan().clone(), merge.command().to_owned());
    let goals = Goals::new(&plan)?;
    let goal = goals.lines();
    let of_goal = goal.iter().map(|line| line.figure()).filter(|&figure| figure != Figure::Verdict);
    let others = FIGURES.into_iter().filter(|_| args.figure.is_empty());
    let mut grid = Grid::new(&plan, args.figure.iter().copied().chain(of_goal).chain(others).unique().collect());
    let csv = SweepCsv { plan: &plan, has_goal: !goal.is_empty() };
    let spooling = |error| Error::writing(&std::env::temp_dir(), error);
    let mut tables = [BufWriter::new(spool()?), BufWriter::new(spool()?)];
    let mut append =
        |pieces: [Vec<u8>; 2]| tables.iter_mut().zip(pieces).try_for_each(|(to, piece)| to.write_all(&piece));
    append(csv.headers()).map_err(spooling)?;
    for cell in merge {
        let cell = cell.map_err(Error::failed)?;
        let standing = goals.standing(&cell);
        append(csv.rows(&cell, standing)).map_err(spooling)?;
        grid.add(cell, standing);
    }
    // A script gets the same keys whatever the values.
    let json = if args.format.json { json(&grid) } else { Value::Null };
    if args.figure.is_empty() {
        grid.drop_empty_figures();
    } else {
        command += &format!(" --figure {}", args.figure.iter().join(","));
    }

    let answer = report::studies::sweep(&grid, &plan, &goals);
    let Some(mut folder) = folder else { return args.format.print(&answer, &json, None) };
    for (name, table) in TABLES.into_iter().zip(tables) {
        folder.add_file(name, table.into_inner().map_err(|error| spooling(error.into_error()))?);
    }
    let figure = plot::sweep(&grid);
    folder.add("sweep.svg", figure.svg());
    folder.add("sweep.png", figure.png());
    let page = answer.page("sweep", plan.first_seed, command);
    folder.add("report.html", Page { grid: Some(&grid), scenarios: goals.scenarios().collect(), ..page }.html());
    args.format.print(&answer, &json, Some(folder.save()?))
}

fn json(grid: &Grid) -> Value {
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
