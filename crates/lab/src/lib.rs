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

use std::collections::BTreeMap;
use std::path::PathBuf;

use scenario::{Client, Scenario};
use trace::Time;

pub use error::Error;
pub use fit::{Fitted, fit};
pub use real_trace::PlayedRun;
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

#[derive(Debug)]
pub struct Played {
    /// For each scenario. One that fails takes no other with it, unless what failed is a process that they share.
    pub scenarios: Vec<Result<Runs, Error>>,
    /// The brokers' and the clients' logs at INFO, by file name, if they were to be kept.
    pub logs: Vec<(String, Vec<u8>)>,
}

/// A scenario's real runs, and the versions that really ran.
#[derive(Debug, Default)]
pub struct Runs {
    pub kafka: String,
    pub clients: BTreeMap<Client, String>,
    pub runs: Vec<PlayedRun>,
}

/// Plays scenarios that [`fit`] has passed. Those that can share a cluster play at once, each run as its own group.
pub fn play(scenarios: &[&Scenario], options: &Options, watcher: &dyn Watcher) -> Result<Played, Error> {
    let clusters = plan::by_cluster(scenarios, options.runs)?;
    let tools = tools::Tools::new(options.keep_logs)?;
    let jdk = java::Jdk::find(options.kafka.as_deref(), &tools, watcher)?;
    let hosts = host::runtime::Installed::new(scenarios, &tools, &jdk, watcher)?;
    let mut played = Vec::from_iter(scenarios.iter().map(|_| Ok(Runs::default())));
    let count = clusters.len();
    for (number, mut runs) in (1..).zip(clusters) {
        runs.retain(|run| played[run.index].is_ok());
        if runs.is_empty() {
            continue;
        }
        watcher.step(&if count > 1 {
            format!("starting Kafka ({number} of {count})")
        } else {
            "starting Kafka".into()
        });
        match driver::play(&runs, &hosts, watcher, &mut played) {
            Ok(()) => {}
            Err(Error::Interrupted) => return Err(Error::Interrupted),
            Err(error) => runs.iter().for_each(|run| {
                played[run.index] = Err(Error::Failed { what: error.to_string(), log: String::new() });
            }),
        }
    }
    played.iter_mut().flatten().for_each(|one| one.runs.sort_by_key(|run| run.seed));
    let logs = if options.keep_logs { tools.logs(Client::ALL)? } else { Vec::new() };
    Ok(Played { scenarios: played, logs })
}
