use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use library::{Command, Error, Result};
use report::transcript::Filter;
use trace::{Assignor, Time};

use crate::delivery::Format;
use crate::input::{self, Settings};
use crate::output::OutputArgs;
use crate::terminal::{self, Progress};

/// Play a scenario: what stalls, how far lag grows, what repeats, why, and what would help
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rebalance-sim run crash                                   A bundled scenario; files go to results/crash
  rebalance-sim run crash --set session.timeout.ms=10000    The same with one setting changed
  rebalance-sim run crash --assignor uniform --open         Under KIP-848, and open the report
  rebalance-sim run mine.toml --seeds 100 --no-files        Hold [expect] against 100 seeds
  rebalance-sim run crash --json --no-files                 The summary alone
  rebalance-sim run crash --trace --member worker-0 --from 50s --until 60s")]
pub struct Args {
    /// A scenario file, - for standard input, or the name of a bundled scenario
    file: PathBuf,

    /// Run this many seeds, counting up from --seed; all must meet [expect]
    #[arg(long, value_name = "N", value_parser = crate::delivery::seed_count())]
    seeds: Option<u32>,

    /// Print summary.json in place of the answer
    #[arg(long)]
    json: bool,

    /// Print the answer as Markdown, for a review or a CI summary
    #[arg(long, conflicts_with = "json")]
    markdown: bool,

    #[command(flatten)]
    settings: Settings,

    /// range, roundrobin, sticky, cooperative-sticky, or for KIP-848 uniform or server-range
    #[arg(long, value_name = "NAME", value_parser = scenario::parse_assignor)]
    assignor: Option<Assignor>,

    #[command(flatten)]
    output: OutputArgs,

    #[command(flatten)]
    tracing: Tracing,
}

#[derive(clap::Args)]
#[command(next_help_heading = "The protocol's messages")]
struct Tracing {
    /// Print every message and event, one a line, in place of the answer
    #[arg(long, conflicts_with_all = ["json", "markdown", "seeds"])]
    trace: bool,

    /// Only this member's or this pool's lines (repeatable)
    #[arg(long, value_name = "NAME", requires = "trace", value_delimiter = ',')]
    member: Vec<String>,

    /// Only from this time on, such as 30s
    #[arg(long, value_name = "TIME", requires = "trace", value_parser = scenario::parse_time)]
    from: Option<Time>,

    /// Only up to this time
    #[arg(long, alias = "to", value_name = "TIME", requires = "trace", value_parser = scenario::parse_time)]
    until: Option<Time>,
}

pub fn run(args: Args) -> Result {
    let changes = args.settings.changes(args.assignor);
    let (mut input, paths) = input::load(&args.file, Command::Run, changes)?;
    if paths.is_empty() {
        library::run::forget_expectations(&mut input.scenario, changes);
    }
    let scenario = &input.scenario;
    let folder = args.output.folder(&scenario.name, &library::run::file_names(args.seeds), &paths)?;
    let Tracing { trace, member: members, from, until } = args.tracing;
    if args.json || trace {
        scenario.notes.iter().for_each(terminal::note);
    }
    if trace {
        let mut out = BufWriter::new(io::stdout().lock());
        let filter = Filter { members, from: from.unwrap_or_default(), until: until.unwrap_or(Time::NEVER) };
        let traced = library::run::trace(scenario, filter, |line| out.write_all(line.as_bytes()));
        out.flush().map_err(Error::printing).and(traced)?;
        if folder.is_none() && scenario.expect.is_empty() {
            return Ok(());
        }
    }

    // A trace stands in for the answer, so what follows it asks for the cheapest format and prints nothing.
    let format = Format { markdown: args.markdown, json: args.json || trace };
    let progress = Progress::simulating(scenario.duration);
    let reply =
        format.work(args.seeds, folder, |request| library::run::run(&input, request, move |at| progress.reach(at)))?;
    let printed = if trace { Ok(()) } else { format.print(&reply.text) };
    // A missed expectation outranks a closed pipe.
    reply.status.and(printed)
}
