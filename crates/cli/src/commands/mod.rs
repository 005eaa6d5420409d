//! The commands. Each has a file with its `Args` and its `run`.

mod assign;
mod check;
mod compare;
mod completions;
mod describe;
mod drill;
mod examples;
mod headroom;
mod import;
mod licences;
mod run;
mod schema;
mod sweep;
mod tune;
mod verify;

use std::process::ExitCode;

use clap::Parser;
use library::Result;

use crate::{arguments, terminal};

/// Simulates a Kafka consumer group: how long partitions stall, how far lag grows, which records repeat, and why.
#[derive(Parser)]
#[command(
    name = "rebalance-sim",
    version,
    after_help = "\
Examples:
  rebalance-sim examples                      List the bundled scenarios
  rebalance-sim examples crash > mine.toml    Start a scenario of your own from one
  rebalance-sim run mine.toml --open          Run it, and open the report
  rebalance-sim compare mine.toml             The same faults under every assignor

Exit status: 0 done, 1 an expectation missed, 2 bad input, 3 anything else."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

/// A command's help is the comment on its `Args`.
#[derive(clap::Subcommand)]
enum Command {
    Run(run::Args),
    Describe(describe::Args),
    Compare(compare::Args),
    Drill(drill::Args),
    Sweep(sweep::Args),
    Headroom(headroom::Args),
    Tune(tune::Args),
    Import(import::Args),
    Check(check::Args),
    Assign(assign::Args),
    Verify(verify::Args),
    Examples(examples::Args),
    Schema(schema::Args),
    Completions(completions::Args),
    #[command(alias = "licenses")]
    Licences(licences::Args),
}

impl Command {
    fn run(self) -> Result {
        match self {
            Self::Run(args) => run::run(args),
            Self::Describe(args) => describe::run(args),
            Self::Compare(args) => compare::run(args),
            Self::Drill(args) => drill::run(args),
            Self::Sweep(args) => sweep::run(args),
            Self::Headroom(args) => headroom::run(args),
            Self::Tune(args) => tune::run(args),
            Self::Import(args) => import::run(args),
            Self::Check(args) => check::run(args),
            Self::Assign(args) => assign::run(args),
            Self::Verify(args) => verify::run(args),
            Self::Examples(args) => examples::run(args),
            Self::Schema(args) => schema::run(args),
            Self::Licences(args) => licences::run(args),
            Self::Completions(args) => completions::run(args),
        }
    }
}

pub fn main() -> ExitCode {
    let command = Cli::parse_from(arguments::words()).command;
    // A panic has printed its message by the time it gets here; only its exit status is ours to set.
    match std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| command.run())) {
        Ok(Ok(())) => ExitCode::SUCCESS,
        Ok(Err(error)) => {
            terminal::tell(error.styled());
            ExitCode::from(error.status())
        }
        Err(_) => ExitCode::from(3),
    }
}
