//! `assign`: what an assignor does with a group, as JSON lines in and out.

use std::io::{BufRead, Read};
use std::path::Path;

use crate::{Error, Result};

/// Enough for a million partitions, with their owners and an earlier answer.
const MAX_LINE_MB: u64 = 64;

/// Answers each line as it arrives, so that another program can hold a conversation through pipes.
pub fn assign(mut input: impl BufRead, source: &Path, mut print: impl FnMut(String) -> Result) -> Result {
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
        print(answer + "\n")?;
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
