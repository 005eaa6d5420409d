use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::terminal;

/// Enough for a million partitions, with their owners and an earlier answer.
const MAX_LINE_MB: u64 = 64;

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
        answer_all(io::stdin().lock(), Path::new("standard input"))
    } else {
        answer_all(BufReader::new(File::open(&file).map_err(|error| Error::reading(&file, error))?), &file)
    }
}

/// Answers each line as it arrives, so that another program can hold a conversation through pipes.
fn answer_all(mut input: impl BufRead, source: &Path) -> Result {
    let mut refusal = None;
    let mut refused = 0;
    for number in 1_u64.. {
        let place = format_args!("{}:{number}", source.display());
        let mut line = Vec::new();
        let mut limited = input.by_ref().take((MAX_LINE_MB << 20) + 1);
        if limited.read_until(b'\n', &mut line).map_err(|error| Error::reading(source, error))? == 0 {
            break;
        }
        if limited.limit() == 0 {
            return Err(Error::bad_input(format_args!("{place}: the line is over the limit of {MAX_LINE_MB} MB")));
        }
        if line.trim_ascii().is_empty() {
            continue;
        }
        let answer = answer(line).unwrap_or_else(|problem| {
            refused += 1;
            refusal.get_or_insert_with(|| format!("{place}: {problem}"));
            serde_json::json!({ "line": number, "error": problem }).to_string()
        });
        terminal::print_data(answer + "\n")?;
    }

    let Some(refusal) = refusal else { return Ok(()) };
    let count = if refused > 1 { format!(" (the first of {refused} bad lines)") } else { String::new() };
    Err(Error::bad_input(refusal + &count)
        .help("write each case as one line of JSON; `rebalance-sim assign --help` lists the keys"))
}

fn answer(line: Vec<u8>) -> Result<String, String> {
    let line = String::from_utf8(line).map_err(|_| "the text is not UTF-8")?;
    assignors::json::answer(line.trim_start_matches('\u{feff}').trim_end()).map_err(|error| error.to_string())
}
