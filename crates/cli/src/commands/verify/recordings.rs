//! `verify --recordings`: the simulator against saved runs of real Kafka.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use library::{Error, Result};
use report::accuracy;
use study::accuracy::{Headline, Recording, RecordingError, Score, Tally, UNSEEN, bundled_files};
use trace::Time;
use wildmatch::WildMatch;

use super::{RECORDINGS, disturbance};
use crate::input::read_text;
use crate::terminal;

const FILE_BYTES: u64 = 64 << 20;
/// In a checkout of this project.
const OWN_RECORDINGS: &str = "crates/study/recordings";
const HEADLINE: &str = "crates/study/src/accuracy/headline.json";
/// The README has the score between these.
const README_MARKS: [&str; 2] = ["<!-- accuracy -->", "<!-- /accuracy -->"];

#[derive(clap::Args)]
#[group(id = "scoring")]
#[command(next_help_heading = "Scoring, with no Java")]
pub struct Args {
    /// Score the simulator against the recordings in DIR [default: the bundled ones, and those in recordings/]
    #[arg(long, value_name = "DIR", conflicts_with_all = ["files", "kafka", "runs", "record", "logs", "set", "seed", "out", "open"])]
    recordings: Option<Option<PathBuf>>,

    /// Only the recordings whose names match, such as 'join-*' (repeatable)
    #[arg(long, value_name = "PATTERN", conflicts_with = "files")]
    only: Vec<String>,

    /// Leave out the recordings whose names match (repeatable)
    #[arg(long, value_name = "PATTERN", conflicts_with = "files")]
    skip: Vec<String>,

    /// List each figure that is out of tolerance in some run
    #[arg(long, conflicts_with = "files")]
    misses: bool,

    /// In a checkout of this project, write docs/accuracy.md and the headline figure again
    #[arg(long, conflicts_with_all = ["files", "only", "skip"])]
    publish: bool,
}

pub fn score(args: &Args, json: bool) -> Result<Tally> {
    let mut recordings = match args.recordings.as_ref().and_then(Option::as_deref) {
        Some(_) if args.publish => {
            return Err(Error::bad_input(format_args!("--publish always scores {OWN_RECORDINGS}")));
        }
        Some(folder) => read(folder)?,
        None if args.publish => {
            read(Path::new(OWN_RECORDINGS)).map_err(|error| error.help("run it at the checkout's root"))?
        }
        None if Path::new(RECORDINGS).is_dir() => [parse(&bundled_files())?, read(Path::new(RECORDINGS))?].concat(),
        None => parse(&bundled_files())?,
    };
    recordings.retain(|recording| {
        let among =
            |patterns: &[String]| patterns.iter().any(|one| WildMatch::new(one).matches(&recording.scenario.name));
        (args.only.is_empty() || among(&args.only)) && !among(&args.skip)
    });
    if recordings.is_empty() {
        let help = "a recording is a NAME.toml with its NAME.json, as `verify FILE --record` saves them";
        return Err(Error::bad_input("there is no recording to score").help(help));
    }
    for Recording { scenario, recorded, .. } in &recordings {
        let busy = disturbance(Time::from_micros_f64(recorded.worst_wakeup_delay_ms as f64 * 1e3));
        busy.into_iter().for_each(|busy| terminal::warn(format_args!("{}: {busy}", scenario.name)));
    }
    let score = Score::of_simulator(&recordings);
    score.failures.iter().for_each(terminal::warn);
    let headline = Headline::new(&recordings, &score);
    if args.publish {
        publish(&recordings)?;
    }
    if json {
        terminal::print_data(library::json(&accuracy::score_json(&score)))?;
    } else {
        terminal::print(&accuracy::score(&headline, &score, args.misses))?;
    }
    Ok(score.total())
}

fn read(folder: &Path) -> Result<Vec<Recording>> {
    let mut files = BTreeMap::new();
    for inner in
        ["", "repeat", UNSEEN].map(Path::new).into_iter().filter(|&inner| inner == "" || folder.join(inner).is_dir())
    {
        for entry in fs::read_dir(folder.join(inner)).map_err(|error| Error::reading(folder, error))? {
            let name = inner.join(entry.map_err(|error| Error::reading(folder, error))?.file_name());
            if name.extension().is_some_and(|ending| ending == "toml" || ending == "json") {
                files.insert(name.clone(), read_text(&folder.join(name), FILE_BYTES)?);
            }
        }
    }
    parse(&files)
}

fn parse(files: &BTreeMap<PathBuf, String>) -> Result<Vec<Recording>> {
    Recording::all(files).map_err(|error| match error {
        RecordingError::Scenario(error) => error.into(),
        other => Error::bad_input(other),
    })
}

fn publish(recordings: &[Recording]) -> Result {
    let accuracy::Published { headline, summary, page, plot } = accuracy::publish(recordings);
    let readme = read_text(Path::new("README.md"), FILE_BYTES)?;
    let [opening, closing] = README_MARKS;
    let around = readme.split_once(opening).and_then(|(before, rest)| Some((before, rest.split_once(closing)?.1)));
    let (before, after) =
        around.ok_or_else(|| Error::bad_input(format_args!("README.md lacks {opening} or {closing}")))?;
    let files = [
        ("README.md", format!("{before}{opening}\n{summary}\n{closing}{after}")),
        ("docs/accuracy.md", page),
        ("docs/accuracy.svg", plot.svg()),
        (HEADLINE, library::json(&headline)),
    ];
    files
        .iter()
        .try_for_each(|(file, text)| fs::write(file, text).map_err(|error| Error::writing(Path::new(file), error)))
}
