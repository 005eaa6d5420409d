use std::path::PathBuf;

use library::{Command, Result};
use trace::Assignor;

use crate::delivery::Common;
use crate::input;

/// Put a group through the standard incidents
///
/// They are a join, a leave, a crash, a GC pause, a hang, a rollout, a node drain, a downstream outage, a coordinator
/// outage and a broker restart.
///
/// The scenario needs no events. Each incident is timed from the group's own settings, so that it plays out. It exits
/// with 1 if one misses the limits of [drill], and says which line of your files is behind that and what would help.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rebalance-sim drill mine.toml
  rebalance-sim drill mine.toml --assignor uniform --markdown
  rebalance-sim drill mine.toml --set drill.verdict=healthy --set drill.rollout.evictions=0
  rebalance-sim import consumer.properties deployment.yaml | rebalance-sim drill -")]
pub struct Args {
    /// A scenario file, the name of a bundled scenario, or - for standard input
    file: PathBuf,

    /// The pool that the incidents hit [default: the largest; for the outage, the one whose retries wait longest]
    #[arg(long, value_name = "NAME")]
    pool: Option<String>,

    /// Use this assignor, and the protocol that it belongs to
    #[arg(long, value_name = "NAME", value_parser = scenario::parse_assignor)]
    assignor: Option<Assignor>,

    #[command(flatten)]
    common: Common,
}

pub fn run(args: Args) -> Result {
    let loaded = input::load(&args.file, Command::Drill, args.common.settings.changes(args.assignor));
    if let (Err(error), true) = (&loaded, args.common.format.markdown) {
        // The error decides the status, whether or not this can be printed.
        _ = args.common.format.print(&error.markdown());
    }
    let (input, paths) = loaded?;
    let pool = args.pool.map(|name| input.pool(&name)).transpose()?;
    args.common.answer("drill", &input.scenario.name, &paths, |request| library::drill::drill(&input, pool, request))
}
