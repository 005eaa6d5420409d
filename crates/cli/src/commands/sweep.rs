use std::fs::{self, File};
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use library::{Command, Error, Result, sweep};
use report::escape;
use report::number::{count, counted};
use study::{Axis, Merge, Shard, Share, Sweep};
use trace::Figure;

use crate::arguments;
use crate::delivery::{self, Format};
use crate::input::{self, Settings};
use crate::output::{Folder, OutputArgs};
use crate::terminal::{self, Progress};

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
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = delivery::seed_count())]
    seeds: u32,

    /// The keys of the summary to print and plot; the CSV files have all
    #[arg(long, value_name = "KEY,KEY", value_delimiter = ',', value_parser = sweep::parse_figure)]
    figure: Vec<Figure>,

    /// Do only share I of N, counting from 0, and leave it for --merge
    #[arg(long, value_name = "I/N", conflicts_with_all = ["no_files", "open", "markdown", "json", "figure"])]
    shard: Option<Shard>,

    /// Join the shards in these folders
    #[arg(long, value_name = "DIR", num_args = 1..,
        conflicts_with_all = ["files", "vary", "seeds", "shard", "restart", "set", "seed"])]
    merge: Vec<PathBuf>,

    /// Throw away what an interrupted sweep left in the folder
    #[arg(long, conflicts_with = "no_files")]
    restart: bool,

    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    output: OutputArgs,
}

pub fn run(args: Args) -> Result {
    if !args.merge.is_empty() {
        let (merge, paths) = gather(&args.merge)?;
        let folder =
            args.output.folder(&format!("{}-sweep", merge.plan().files[0].name), &sweep::file_names(), &paths)?;
        return finish(merge, folder, &args);
    }
    let (scenarios, paths) = input::load_all(&args.files, Command::Sweep, args.settings.changes(None))?;
    sweep::check_axes(&scenarios, &args.vary, args.settings.changes(None))?;
    let name = format!("{}-sweep", scenarios.name);
    let sweep = sweep::plan(scenarios, args.vary.clone(), args.seeds)?;
    let (journal, names) = match args.shard {
        Some(Shard { index, of }) => (format!("shard-{index}-of-{of}.jsonl"), Vec::new()),
        None => ("unfinished-sweep.jsonl".to_owned(), sweep::file_names()),
    };
    let folder = args.output.folder(&name, &names, &paths)?;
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
        let files = args.files.iter().map(|file| file.to_string_lossy().into_owned());
        let command = sweep::command(files, &args.vary, args.seeds, args.settings.changes(None));
        sweep.begin(shard, command, file).map_err(writing)?;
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

/// The CSV files may be too large for memory, so they gather in temporary files.
fn finish(merge: Merge<File>, mut folder: Option<Folder>, args: &Args) -> Result {
    let (tables, spooling) = ([spool()?, spool()?], |error| Error::writing(&std::env::temp_dir(), error));
    if let Some(folder) = &mut folder {
        for (name, table) in sweep::TABLES.into_iter().zip(&tables) {
            folder.add_file(name, table.try_clone().map_err(spooling)?);
        }
    }
    let append = |table: usize, rows: Vec<u8>| (&tables[table]).write_all(&rows).map_err(spooling);
    args.format.answer(None, folder, |request| sweep::conclude(merge, &args.figure, append, request))
}
