//! Turns what users already have into a scenario: properties, Spring and .NET settings, Kubernetes manifests, the
//! output of `kafka-consumer-groups.sh`, and logs.
//!
//! Each reader gives evidence: values of known keys, with their files and lines. Nothing else is kept, so no secret
//! reaches a scenario, a note or an error. The evidence about one group is then merged and written out.
//!
//! ```
//! # use rebalance_sim_import::{Files, Options};
//! let options = Options { consumers: Some(4), ..Options::default() };
//! let mut files = Files::new(&options);
//! files.read("consumer.properties", "group.id=orders\nsession.timeout.ms=20000".as_bytes())?;
//! let imported = files.import()?;
//! assert_eq!(imported.scenario.pools[0].config.session_timeout.ms(), 20_000);
//! assert!(imported.text.contains("consumer.properties:2"));
//! # Ok::<(), rebalance_sim_import::Error>(())
//! ```

mod account;
mod config;
mod describe;
mod error;
mod evidence;
mod files;
mod fit;
mod history;
mod listener;
mod log;
mod lookahead;
mod manifest;
mod measured;
mod moment;
mod origin;
mod replay;
mod select;
mod source;
mod topic_list;
mod tree;
mod unmodelled;
mod write;

use scenario::{Client, Scenario};

pub use account::{Fate, Item, Source, Written};
pub use error::Error;
pub use evidence::{Note, Severity};
pub use files::Files;
pub use measured::{Query, Refusal, Selector, Server};
pub use moment::Moment;
pub use origin::Origin;

/// How many groups are read from one file.
const MOST_GROUPS: usize = 10_000;

/// The user's choices, and what the files cannot tell. These win over the files.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub group: Option<String>,
    pub workload: Option<String>,
    /// Spring profiles, with commas between.
    pub profile: Option<String>,
    pub client: Option<Client>,
    /// Members, or on Kubernetes pods.
    pub consumers: Option<u32>,
    /// Each rate or partition count is for the named topic, or else for every topic.
    pub rates: Vec<(Option<String>, f64)>,
    pub partitions: Vec<(Option<String>, u32)>,
    /// The time to process a record, in microseconds.
    pub process_time: Option<f64>,
    /// From the start of a process to its first poll, and from its last batch to `close()`, in microseconds.
    pub startup_time: Option<f64>,
    pub shutdown_time: Option<f64>,
    /// Which series of the measurements count.
    pub selectors: Vec<Selector>,
    /// The part of the logs and the measurements to replay.
    pub since: Option<Moment>,
    pub until: Option<Moment>,
    /// Leave a log's events out, and describe the group at its full size.
    pub no_replay: bool,
    /// The command and not the user set `no_replay`, so it is no mistake that there is no log.
    pub never_replays: bool,
}

impl Options {
    pub fn sets_load(&self) -> bool {
        let has_time = self.process_time.or(self.startup_time).or(self.shutdown_time).is_some();
        !self.rates.is_empty() || !self.partitions.is_empty() || has_time || self.consumers.is_some()
    }
}

#[derive(Clone, Debug)]
pub struct Imported {
    /// Commented TOML.
    pub text: String,
    /// What `text` reads as.
    pub scenario: Scenario,
    /// The notes, most severe first. `text` has them as comments.
    pub notes: Vec<Note>,
    /// The flags that would replace an assumed value.
    pub assumed: Vec<&'static str>,
    /// What became of each key and field, by file and line. `text` has it as comments.
    pub account: Vec<Item>,
    /// Where the values of `text` are from.
    pub values: Vec<Written>,
}

/// A regular expression, compiled on first use.
macro_rules! pattern {
    ($text:expr) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($text).expect("the pattern is valid"));
        &*PATTERN
    }};
}
use pattern;
