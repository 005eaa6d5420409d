use std::path::PathBuf;

use library::{Command, Result};

use crate::delivery::Common;
use crate::input;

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
    let (scenarios, paths) = input::load_all(&args.files, Command::Tune, args.common.settings.changes(None))?;
    args.common.answer("tune", &scenarios.name, &paths, |request| library::tune::tune(&scenarios, request))
}
