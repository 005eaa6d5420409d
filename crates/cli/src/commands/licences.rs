use library::Result;

use crate::terminal;

/// Print the licences of this program and of the font in its plots
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rebalance-sim licences > NOTICE    To pass on with a copy of the binary")]
pub struct Args {}

pub fn run(_: Args) -> Result {
    let own = include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/LICENSE"));
    terminal::print_data(format!("{own}\nThe plots use the DejaVu fonts.\n\n{}", report::plot::FONT_NOTICE))
}
