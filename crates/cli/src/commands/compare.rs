use std::path::PathBuf;

use library::{Command, Result};
use trace::Assignor;

use crate::delivery::Common;
use crate::input;

/// Play the same faults under several assignors, or set several scenarios side by side
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rebalance-sim compare crash                           All six assignors
  rebalance-sim compare crash --assignors range,uniform --static
  rebalance-sim compare before.toml after.toml --markdown")]
pub struct Args {
    /// Scenario files, or names of bundled scenarios
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,

    /// From range, roundrobin, sticky, cooperative-sticky, uniform and server-range [default: all for one file; for
    /// several, each file's own]
    #[arg(long, alias = "assignor", value_name = "A,B", value_delimiter = ',', value_parser = scenario::parse_assignor)]
    assignors: Vec<Assignor>,

    /// Run each both without and with instance ids
    #[arg(long = "static")]
    with_static: bool,

    #[command(flatten)]
    common: Common,
}

pub fn run(args: Args) -> Result {
    let sets_assignor = !library::compare::chosen(args.files.len(), &args.assignors).is_empty();
    let (scenarios, paths) =
        input::load_all(&args.files, Command::Compare { sets_assignor }, args.common.settings.changes(None))?;
    args.common.answer("compare", &scenarios.name, &paths, |request| {
        library::compare::compare(&scenarios, &args.assignors, args.with_static, request)
    })
}
