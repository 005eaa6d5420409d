//! A shard's file: a line of JSON that says which sweep it belongs to, then a line for each finished run.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::sync::{Arc, Mutex, OnceLock};

use measure::{Detail, FORMAT_VERSION, Verdict};
use rayon::prelude::*;
use scenario::Scenario;
use serde::{Deserialize, Serialize};
use trace::Figure;

use super::{MAX_CELLS, MAX_RUNS, Plan, Shard, Sweep};
use crate::Progress;

/// Longer than any line that we write, and short enough that a stray file cannot fill the memory.
const LONGEST_LINE: u64 = 256 << 20;

/// One run's result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Record {
    /// The figures are in the order of [`Figure::NUMBERS`].
    Ran(Verdict, Vec<Option<f64>>),
    /// Why the client, the broker or the simulator would not have it.
    Refused(String),
}

impl Record {
    /// With today's figures. `None` if no version wrote so many.
    fn up_to_date(mut self) -> Option<Self> {
        let Self::Ran(_, figures) = &mut self else { return Some(self) };
        // Before `retries` and `given_up` were counted, no attempt could fail.
        if Figure::NUMBERS.get(figures.len()) == Some(&Figure::Retries) {
            figures.extend([Some(0.0); 2]);
        }
        (figures.len() == Figure::NUMBERS.len()).then_some(self)
    }
}

#[derive(Serialize, Deserialize)]
struct Header {
    format_version: u32,
    shard: Shard,
    plan: Plan,
    command: String,
}

/// A shard's file, read as far as it is whole.
pub struct Share<F> {
    /// For messages: its path.
    pub name: String,
    pub shard: Shard,
    pub plan: Plan,
    /// The command line of the whole sweep.
    pub command: String,
    /// The runs that it holds, and the bytes up to the end of the last.
    pub finished: u64,
    pub length: u64,
    lines: BufReader<F>,
}

#[derive(Debug, thiserror::Error)]
pub enum ShareError {
    #[error("it is not a shard of a sweep")]
    Foreign,
    #[error("it has format {0}, and this version reads format {FORMAT_VERSION}")]
    Format(u32),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl<F: Read + Seek> Share<F> {
    /// `None` if the file ends within its first line, as it does when nothing has been written yet.
    pub fn read(name: String, mut file: F) -> Result<Option<Self>, ShareError> {
        file.rewind()?;
        let mut lines = BufReader::new(file);
        let Some(line) = whole_line(&mut lines)? else { return Ok(None) };
        let Header { format_version, shard, plan, command } =
            serde_json::from_slice(&line).map_err(|_| ShareError::Foreign)?;
        if format_version != FORMAT_VERSION {
            return Err(ShareError::Format(format_version));
        }
        if plan.cells() > MAX_CELLS || !(1..=MAX_RUNS).contains(&plan.runs()) {
            return Err(ShareError::Foreign);
        }
        let start = line.len() as u64;
        let mut share = Self { name, shard, plan, command, finished: 0, length: start, lines };
        while !share.is_complete() {
            let Some((_, length)) = share.next(shard.run(share.finished))? else { break };
            share.finished += 1;
            share.length += length;
        }
        share.lines.seek(SeekFrom::Start(start))?;
        Ok(Some(share))
    }

    pub fn is_complete(&self) -> bool {
        self.finished == self.shard.runs(&self.plan)
    }

    /// The next line and its length, if it is whole and tells of this run.
    pub(super) fn next(&mut self, run: u64) -> io::Result<Option<(Record, u64)>> {
        let Some(line) = whole_line(&mut self.lines)? else { return Ok(None) };
        Ok(match serde_json::from_slice::<(u64, Record)>(&line) {
            Ok((number, record)) if number == run => record.up_to_date().map(|record| (record, line.len() as u64)),
            _ => None,
        })
    }
}

fn whole_line(lines: &mut impl BufRead) -> io::Result<Option<Vec<u8>>> {
    let mut line = Vec::new();
    lines.take(LONGEST_LINE).read_until(b'\n', &mut line)?;
    Ok(line.ends_with(b"\n").then_some(line))
}

fn json_line(value: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(value)?;
    line.push(b'\n');
    Ok(line)
}

/// A cell's scenario, made by the first of its runs to need it.
type Prepared = Arc<OnceLock<Result<Scenario, String>>>;

impl Sweep {
    /// Writes the first line of a new shard's file.
    pub fn begin(&self, shard: Shard, command: String, mut file: impl Write) -> io::Result<()> {
        file.write_all(&json_line(&Header { format_version: FORMAT_VERSION, shard, plan: self.plan.clone(), command })?)
    }

    /// Plays the shard's runs that follow the `finished` ones, on all cores, and appends each as soon as all before it
    /// are in the file.
    pub fn play(
        &self,
        shard: Shard,
        finished: u64,
        file: impl Write + Send,
        progress: &dyn Progress,
    ) -> io::Result<()> {
        let remaining = finished..shard.runs(&self.plan);
        progress.planned(remaining.end - remaining.start);
        let writer = Mutex::new(InOrder { file, next: finished, early: BTreeMap::new() });
        let mut current = (u64::MAX, Prepared::default());
        let jobs = remaining.map(|nth| {
            let cell = shard.run(nth) / u64::from(self.plan.seeds);
            if cell != current.0 {
                current = (cell, Prepared::default());
            }
            (nth, current.clone())
        });
        jobs.par_bridge().try_for_each(|(nth, (cell, prepared))| {
            let run = shard.run(nth);
            let scenario = prepared.get_or_init(|| self.scenario(cell).map_err(|error| crate::reason(&error)));
            let outcome = scenario.as_ref().map_err(String::clone).and_then(|scenario| {
                crate::run(scenario, self.plan.seed(run), Detail::Summary).map_err(|error| error.to_string())
            });
            let record = outcome.map_or_else(Record::Refused, |outcome| {
                Record::Ran(outcome.summary.verdict, outcome.summary.numbers().collect())
            });
            let line = json_line(&(run, record))?;
            progress.finished(1);
            writer.lock().expect("writing does not panic").write(nth, line)
        })
    }
}

struct InOrder<W> {
    file: W,
    next: u64,
    /// Runs that finished while an earlier one was still going.
    early: BTreeMap<u64, Vec<u8>>,
}

impl<W: Write> InOrder<W> {
    fn write(&mut self, nth: u64, line: Vec<u8>) -> io::Result<()> {
        self.early.insert(nth, line);
        while let Some(line) = self.early.remove(&self.next) {
            self.file.write_all(&line)?;
            self.next += 1;
        }
        Ok(())
    }
}
