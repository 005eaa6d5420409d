use library::Result;
use report::style::{STRONG, paint};

use crate::{bundled, terminal};

/// List the bundled scenarios, or print one
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rebalance-sim examples                      List them
  rebalance-sim examples crash > mine.toml    Start a scenario of your own from one
  rebalance-sim run crash                     Every command takes one by name")]
pub struct Args {
    /// The scenario to print
    name: Option<String>,
}

pub fn run(args: Args) -> Result {
    if let Some(name) = args.name {
        let example = bundled::find(name.trim_end_matches(".toml"));
        return terminal::print_data(example.ok_or_else(|| bundled::unknown(&name, "bundled scenario"))?.text);
    }
    let examples = bundled::all();
    let width = examples.iter().map(|example| example.name.len()).max().unwrap_or(0);
    let mut list = String::new();
    for example in examples {
        let lead = paint(STRONG, format_args!("{:width$}", example.name));
        list += &format!("{lead}  {}\n", example.draft()?.check()?.description);
    }
    terminal::print(&list)
}
