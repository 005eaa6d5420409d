//! Answers go to standard output; warnings and progress to standard error.

use std::fmt::Display;
use std::io::{self, Read, Write};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use library::{Error, Result};
use trace::Time;

/// Prints text for people. Its styles are dropped in a pipe and under `NO_COLOR`.
pub fn print(text: &str) -> Result {
    let mut out = anstream::stdout().lock();
    out.write_all(text.as_bytes()).and_then(|()| out.flush()).map_err(Error::printing)
}

/// Prints bytes as they are: TOML, CSV, Markdown, a line of JSON.
pub fn print_data(data: impl AsRef<[u8]>) -> Result {
    let mut out = io::stdout().lock();
    out.write_all(data.as_ref()).and_then(|()| out.flush()).map_err(Error::printing)
}

pub fn warn(message: impl Display) {
    tell(library::warning(message));
}

pub fn note(message: impl Display) {
    tell(library::note(message));
}

/// Writes to standard error, where a failure has nobody to be told to.
pub fn tell(text: impl Display) {
    let _ = write!(anstream::stderr(), "{text}");
}

/// A bar on standard error, if that is a terminal, once the work has proved long. Dropping it clears it.
pub struct Progress {
    bar: ProgressBar,
    shown: std::sync::Once,
}

impl Progress {
    const PATIENCE: Duration = Duration::from_millis(400);

    /// `unit` names what `total` counts: "runs".
    pub fn new(total: u64, unit: &str) -> Self {
        let style = ProgressStyle::with_template("{bar:30} {human_pos}/{human_len} {prefix}, {eta}  left")
            .expect("the template is valid");
        let bar = ProgressBar::with_draw_target(Some(total), ProgressDrawTarget::hidden());
        Self { bar: bar.with_style(style).with_prefix(unit.to_owned()), shown: std::sync::Once::new() }
    }

    /// For one run, up to this simulated time.
    pub fn simulating(until: Time) -> Self {
        Self::new(until.ms().unsigned_abs() / 1_000, "simulated seconds")
    }

    pub fn reach(&self, at: Time) {
        self.show_if_long();
        self.bar.set_position(at.ms().unsigned_abs() / 1_000);
    }

    pub fn advance(&self, by: u64) {
        self.show_if_long();
        self.bar.inc(by);
    }

    pub fn set(&self, done: u64, total: u64) {
        self.show_if_long();
        self.bar.set_length(total);
        self.bar.set_position(done);
    }

    fn show_if_long(&self) {
        if self.bar.elapsed() > Self::PATIENCE {
            self.shown.call_once(|| self.bar.set_draw_target(ProgressDrawTarget::stderr()));
        }
    }
}

impl study::Progress for Progress {
    fn planned(&self, runs: u64) {
        // The wait starts with the first runs that are planned.
        if self.bar.length() == Some(0) {
            self.bar.reset_elapsed();
        }
        self.bar.inc_length(runs);
    }

    fn finished(&self, runs: u64) {
        self.advance(runs);
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

/// A file that shows how much of it has been read.
pub struct Reading<R> {
    source: R,
    bytes: u64,
    progress: Progress,
}

impl<R> Reading<R> {
    pub fn new(source: R, length: u64) -> Self {
        Self { source, bytes: 0, progress: Progress::new(length.div_ceil(1 << 20), "MiB") }
    }
}

impl<R: Read> Read for Reading<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (before, count) = (self.bytes >> 20, self.source.read(buffer)?);
        self.bytes += count as u64;
        self.progress.advance((self.bytes >> 20) - before);
        Ok(count)
    }
}
