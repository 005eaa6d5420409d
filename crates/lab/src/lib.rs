//! Plays a scenario on a real local Kafka, and gives its trace and the state that it started in.
//!
//! One Java process is the cluster and its producers. Consumers are threads in further processes, the hosts, and reach
//! the brokers through a proxy in this one. The driver passes the scenario's events on to them as they fall due.

mod broker_log;
mod child;
mod clock;
mod cluster;
mod driver;
mod error;
mod fit;
mod group;
mod host;
mod java;
mod load;
mod message;
mod name;
mod plan;
mod proxy;
mod real_trace;
mod refusals;
mod release;
mod run;
mod testbed;
mod tools;
mod traffic;
mod watcher;

use std::path::PathBuf;

use scenario::Scenario;
use trace::Time;

pub use driver::{Played, Versions};
pub use error::Error;
pub use fit::{Fitted, fit};
pub use real_trace::RealTrace;
pub use watcher::Watcher;

/// Threads that wake later than this can move a figure by as much as its slack.
pub const DISTURBING_DELAY: Time = Time::from_ms(250);

#[derive(Clone, Debug)]
pub struct Options {
    /// A Kafka distribution, or a folder of its jars. Maven fetches any other release into the user's cache.
    pub kafka: Option<PathBuf>,
    /// How often to play each scenario, on successive seeds. By default, as many as can play at once, up to five.
    pub runs: Option<u32>,
    pub keep_logs: bool,
}

/// Plays scenarios that [`fit`] has passed. Those that can share a cluster play at once, each run as its own group.
pub fn play(scenarios: &[&Scenario], options: &Options, watcher: &dyn Watcher) -> Result<Played, Error> {
    let clusters = plan::by_cluster(scenarios, options.runs)?;
    let tools = tools::Tools::new(options.keep_logs)?;
    let jdk = java::Jdk::find(options.kafka.as_deref(), &tools, watcher)?;
    let hosts = host::runtime::Installed::new(scenarios, &tools, &jdk, watcher)?;
    let mut played = Played {
        versions: vec![Versions::default(); scenarios.len()],
        runs: scenarios.iter().map(|_| Vec::new()).collect(),
        logs: Vec::new(),
    };
    for (number, runs) in clusters.iter().enumerate() {
        let of = if clusters.len() > 1 { format!(" ({} of {})", number + 1, clusters.len()) } else { String::new() };
        watcher.step(&format!("starting Kafka{of}"));
        driver::play(runs, &hosts, watcher, &mut played)?;
    }
    played.runs.iter_mut().for_each(|runs| runs.sort_by_key(|run| run.seed));
    if options.keep_logs {
        played.logs = tools.logs(host::Host::all().map(|host| host.client))?;
    }
    Ok(played)
}
