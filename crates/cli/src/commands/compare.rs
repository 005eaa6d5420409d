use std::path::PathBuf;

use itertools::Itertools;
use study::Comparison;
use trace::Assignor;

use crate::error::Result;
use crate::studies::{self, Common, ComparisonFiles, ComparisonJson, Files};
use crate::terminal::Progress;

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
    let Common { seeds, settings, format, output } = &args.common;
    let Files { drafts, paths, seed, stem } = Files::load(&args.files, settings)?;
    let files = ComparisonFiles::reserve(output, "compare", &stem, &paths)?;
    let chosen = if args.assignors.is_empty() && drafts.len() == 1 { &Assignor::ALL[..] } else { &args.assignors };
    let assignors: Vec<_> = chosen.iter().copied().unique().collect();
    let candidates = study::lineup(&drafts, &assignors, args.with_static);
    let comparison = Comparison::run(candidates, files.runs(seed, *seeds, &Progress::new(0, "runs")));
    studies::require_variants(&comparison)?;

    let names: Vec<_> = drafts.iter().map(|(name, _)| name.as_str()).collect();
    let answer = report::studies::compare(&names.join(", "), &comparison);
    let json = ComparisonJson::new(&comparison, seeds.is_some());
    let saved = files.save(&answer, &comparison, seeds.is_some(), &json)?;
    format.print(&answer, &json, saved)
}
