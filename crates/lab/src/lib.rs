//! Plays a scenario on a real local Kafka, and gives its trace and the state that it started in.
//!
//! One Java process is the cluster and its producers. Consumers are threads in further processes, Java's or Python's,
//! and reach the brokers through a proxy in this one. The driver tells them what the scenario says, as it falls due.

mod broker_log;
mod child;
mod cluster;
mod error;
mod fit;
mod group;
mod host;
mod plan;
mod proxy;
mod real_trace;
mod tools;
mod traffic;
mod wave;

use std::path::PathBuf;
use std::time::{SystemTime, UNIX_EPOCH};

use scenario::Scenario;
use trace::Time;

pub use error::Error;
pub use fit::{Fitted, fit};
pub use real_trace::RealTrace;

/// Threads that wake later than this can move a figure by as much as its slack.
pub const DISTURBING_DELAY: Time = Time::from_ms(250);

#[derive(Clone, Debug)]
pub struct Options {
    /// A Kafka distribution, or a folder of its jars. Without one, Maven fetches them into the user's cache.
    pub kafka: Option<PathBuf>,
    /// Of each scenario, on its seed and the following ones. By default, as many as can play at once, up to five.
    pub runs: Option<u32>,
    pub keep_logs: bool,
}

/// Whoever waits for the lab.
pub trait Watcher {
    /// A step of unknown length has begun.
    fn step(&self, what: &str);
    fn playing(&self, elapsed: Time, total: Time);
    /// Asked many times a second. Once it is true, the lab clears up and returns [`Error::Interrupted`].
    fn interrupted(&self) -> bool;
}

#[derive(Debug, Default)]
pub struct Played {
    /// The versions that really ran.
    pub kafka: String,
    pub librdkafka: Option<String>,
    /// The runs of each scenario.
    pub runs: Vec<Vec<RealTrace>>,
    /// The brokers' and the clients' logs at INFO, by file name, if they were to be kept.
    pub logs: Vec<(String, Vec<u8>)>,
}

/// Plays scenarios that [`fit`] has passed. Those that can share a cluster play at once, each run as its own group.
pub fn play(scenarios: &[&Scenario], options: &Options, watcher: &dyn Watcher) -> Result<Played, Error> {
    let waves = plan::waves(scenarios, options.runs)?;
    let tools = tools::Tools::find(scenarios, options, watcher)?;
    let mut played = Played { runs: scenarios.iter().map(|_| Vec::new()).collect(), ..Played::default() };
    for (number, runs) in waves.iter().enumerate() {
        let of = if waves.len() > 1 { format!(" ({} of {})", number + 1, waves.len()) } else { String::new() };
        watcher.step(&format!("starting Kafka{of}"));
        wave::play(runs, &tools, watcher, &mut played)?;
    }
    played.runs.iter_mut().for_each(|runs| runs.sort_by_key(|run| run.seed));
    if options.keep_logs {
        played.logs = tools.logs()?;
    }
    Ok(played)
}

/// The clock that all the processes share.
fn wall_clock() -> Time {
    Time(SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_micros() as i64)
}

/// Keeps to the characters that Kafka allows in every kind of name, which also never break a line of a report.
fn plain(name: &str) -> String {
    name.replace(|letter: char| !letter.is_ascii_alphanumeric() && !"._-".contains(letter), "_")
}
