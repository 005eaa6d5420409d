use std::path::PathBuf;

use scenario::Scenario;
use study::Drill;
use trace::{Assignor, PoolId};

use crate::error::{Error, Result};
use crate::input::Loaded;
use crate::studies::{self, Common, ComparisonFiles, ComparisonJson};
use crate::terminal::Progress;

/// Put a group through a join, a leave, a crash, a GC pause, a hang, a rollout and a coordinator outage
///
/// The scenario needs no events. Each incident is timed from the group's own settings, so that it plays out.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rebalance-sim drill mine.toml
  rebalance-sim drill mine.toml --assignor uniform --markdown
  rebalance-sim import consumer.properties deployment.yaml | rebalance-sim drill -")]
pub struct Args {
    /// A scenario file, the name of a bundled scenario, or - for standard input
    file: PathBuf,

    /// The pool that the incidents hit [default: the largest]
    #[arg(long, value_name = "NAME")]
    pool: Option<String>,

    /// Use this assignor, and the protocol that it belongs to
    #[arg(long, value_name = "NAME", value_parser = scenario::parse_assignor)]
    assignor: Option<Assignor>,

    #[command(flatten)]
    common: Common,
}

pub fn run(args: Args) -> Result {
    let Common { seeds, settings, format, output } = &args.common;
    let Loaded { scenario, draft, paths } = settings.load_with(&args.file, args.assignor)?;
    let pool = args.pool.map(|name| find_pool(&scenario, &name)).transpose()?;
    let files = ComparisonFiles::reserve(output, "drill", &scenario.name, &paths)?;
    let drill = Drill::run(&draft, &scenario, pool, files.runs(scenario.seed, *seeds, &Progress::new(0, "runs")));
    studies::require_variants(&drill.comparison)?;

    let answer = report::studies::drill(&scenario.name, &drill);
    let json = ComparisonJson::new(&drill.comparison, seeds.is_some());
    let saved = files.save(&answer, &drill.comparison, seeds.is_some(), &json)?;
    format.print(&answer, &json, saved)
}

fn find_pool(scenario: &Scenario, name: &str) -> Result<PoolId> {
    let names: Vec<_> = scenario.pools.iter().map(|pool| pool.name.as_str()).collect();
    let index = names.iter().position(|known| *known == name).ok_or_else(|| {
        Error::bad_input(format_args!("unknown pool `{name}`")).help(format_args!("choose from {}", names.join(", ")))
    })?;
    Ok(PoolId(index as u32))
}
