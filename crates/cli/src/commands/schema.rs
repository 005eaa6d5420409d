use library::Result;

use crate::terminal;

/// Print the JSON Schema of scenario files, for completion and checking in an editor
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rebalance-sim schema > scenario.schema.json

Editors that use Taplo or Tombi find it by this first line in a scenario:
  #:schema ./scenario.schema.json")]
pub struct Args {}

pub fn run(_: Args) -> Result {
    terminal::print_data(library::json(&scenario::json_schema()))
}
