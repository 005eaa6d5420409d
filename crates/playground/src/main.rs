//! Builds the playground: `cargo run -p rebalance-sim-playground [FILE]`.

use std::process::ExitCode;

fn main() -> ExitCode {
    match rebalance_sim_playground::assemble::build(std::env::args_os().nth(1).map(Into::into)) {
        Ok(path) => {
            println!("The playground is {}", path.display());
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
