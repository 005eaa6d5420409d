use std::path::PathBuf;

use report::studies::Snippet;
use serde::Serialize;
use study::{Change, Edit, TuneError, Tuning};
use trace::Figure;

use crate::error::{Error, Result};
use crate::studies::{self, Common, ComparisonFiles, ComparisonJson, Files};
use crate::terminal::Progress;

const SEEDS_HELP: &str = "How many fresh seeds confirm the answer [default: 8 to 100, as many as are quick]";

/// Find the fewest changes of settings that meet [goal] in every file, and what they cost
///
/// It searches the consumer's timeouts, batch and fetch sizes, assignor, protocol and static membership, and replicas,
/// readiness, rollout, grace period and autoscaler settings. A cure that adds evictions or pauses of the whole group
/// ranks below one that does not. If nothing meets the goal, it shows what came closest and exits with 1.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rebalance-sim tune livelock
  rebalance-sim tune crash --set goal.longest_stall_ms.max=15000
  rebalance-sim tune crash.toml gc-pause.toml --markdown      One answer for both")]
#[command(mut_arg("seeds", |seeds| seeds.help(SEEDS_HELP)))]
pub struct Args {
    /// Scenario files with a [goal], or names of bundled scenarios
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,

    #[command(flatten)]
    common: Common,
}

pub fn run(args: Args) -> Result {
    let Common { seeds, settings, format, output } = &args.common;
    let Files { drafts, paths, seed, stem } = Files::load(&args.files, settings)?;
    let mut files = ComparisonFiles::reserve(output, "tune", &stem, &paths)?;
    let tuning = Tuning::run(drafts, files.runs(seed, *seeds, &Progress::new(0, "runs")));
    let tuning = tuning.map_err(|error| match error {
        TuneError::NoGoal => Error::bad_input(error).help(
            "add one to the file, such as\n[goal]\nlongest_stall_ms = { max = 15_000 }\n\
             or give it here: --set goal.longest_stall_ms.max=15000",
        ),
        TuneError::Scenario(error) => error.into(),
        TuneError::Simulation(error) => error.into(),
    })?;
    studies::require_variants(&tuning.comparison)?;

    let answer = report::studies::tune(&tuning);
    let json = TuningJson::new(&tuning);
    if json.met && !json.properties.is_empty() {
        files.add("tuned.properties", json.properties.join("\n") + "\n");
    }
    let saved = files.save(&answer, &tuning.comparison, false, &json)?;
    format.print(&answer, &json, saved)?;
    if json.met { Ok(()) } else { Err(Error::missed("no settings meet the goal")) }
}

#[derive(Serialize)]
struct TuningJson<'a> {
    met: bool,
    has_margin: bool,
    properties: Vec<String>,
    snippets: Vec<Snippet>,
    /// What makes the same changes in `run`.
    arguments: Vec<String>,
    alternatives: Vec<Vec<String>>,
    first_fresh_seed: Option<u64>,
    fresh_seeds: u32,
    #[serde(flatten)]
    comparison: ComparisonJson<'a>,
    price: Vec<PriceJson<'a>>,
}

#[derive(Serialize)]
struct PriceJson<'a> {
    /// Or the file's name.
    incident: &'a str,
    is_own_scenario: bool,
    /// The figures that get worse.
    worse: Vec<Figure>,
    now: study::Figures,
    tuned: study::Figures,
    description: &'a str,
}

impl<'a> TuningJson<'a> {
    fn new(tuning: &'a Tuning) -> Self {
        let arguments = |changes: &[Change]| {
            changes.iter().flat_map(|change| Edit::flags(&change.edits(&tuning.files[0].before))).collect()
        };
        let price = |price: &'a study::Price| PriceJson {
            incident: &price.name,
            is_own_scenario: price.incident.is_none(),
            worse: price.movements().filter(|(_, movement)| movement.is_gt()).map(|(key, _)| key).collect(),
            now: price.before.median(),
            tuned: price.after.median(),
            description: &price.description,
        };
        let best = tuning.cures.first();
        Self {
            met: best.is_some(),
            has_margin: best.is_some_and(|cure| cure.has_margin),
            properties: report::studies::properties(tuning),
            snippets: report::studies::snippets(tuning),
            arguments: arguments(&tuning.changes),
            alternatives: tuning.cures.iter().skip(1).map(|cure| arguments(&cure.changes)).collect(),
            first_fresh_seed: best.map(|cure| cure.confirmed_from),
            fresh_seeds: best.map_or(0, |_| tuning.fresh_seeds),
            comparison: ComparisonJson::new(&tuning.comparison, false),
            price: tuning.price.iter().map(price).collect(),
        }
    }
}
