use std::fs::File;
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};

use library::assign::assign;
use library::{Error, Result};

use crate::terminal::print_data;

/// Show what an assignor does with a group: JSON lines in and out
///
/// Each line is one case, and comes back with "assignment" added. A bad line comes back as its "line" number and an
/// "error"; the rest are still answered, and the exit status is 2.
#[derive(clap::Args)]
#[command(after_help = r#"A case:
  assignor       range, roundrobin, sticky, cooperative-sticky, uniform or server-range
  topics         Partition counts by name: {"orders": 6}
  members        A list, each with:
    id           The member id
    topics       Its subscription: ["orders"]
    instance_id  Optional: its group.instance.id
    owned        Optional: what it had before, as {"orders": [0, 1, 2]}
    generation   Optional: when it had that; the sticky assignors prefer the newer claim

Examples:
  rebalance-sim assign cases.jsonl
  echo '{"assignor":"range","topics":{"t":3},"members":[{"id":"a","topics":["t"]}]}' | rebalance-sim assign"#)]
pub struct Args {
    /// The cases, one a line; `-` is standard input
    #[arg(default_value = "-")]
    file: PathBuf,
}

pub fn run(Args { file }: Args) -> Result {
    if file == Path::new("-") {
        assign(io::stdin().lock(), Path::new("standard input"), print_data)
    } else {
        assign(BufReader::new(File::open(&file).map_err(|error| Error::reading(&file, error))?), &file, print_data)
    }
}
