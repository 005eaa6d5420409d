use clap::CommandFactory;
use clap_complete::Shell;
use library::Result;

use crate::terminal;

/// Print the script that completes commands and flags in a shell
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rebalance-sim completions bash > ~/.local/share/bash-completion/completions/rebalance-sim
  rebalance-sim completions zsh > ~/.zfunc/_rebalance-sim
  rebalance-sim completions fish > ~/.config/fish/completions/rebalance-sim.fish")]
pub struct Args {
    #[arg(ignore_case = true)]
    shell: Shell,
}

pub fn run(args: Args) -> Result {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut super::Cli::command(), "rebalance-sim", &mut script);
    terminal::print_data(script)
}
