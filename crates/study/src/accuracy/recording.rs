use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};
use itertools::Itertools;
use measure::{Detail, Outcome};
use rayon::prelude::*;
use scenario::{Client, Draft, Scenario};
use serde::{Deserialize, Serialize};
use trace::{ConsumerConfig, Protocol, Time};

use super::RealRun;

/// Version 1 has no traces, and pins no member ids or start-up times.
const VERSION: u32 = 2;
/// The folder for recordings that the model was never changed for.
pub const UNSEEN: &str = "unseen";

/// A scenario, `NAME.toml`, with its real runs, `NAME.json`, and perhaps a second playing of them, `repeat/NAME.json`.
#[derive(Clone)]
pub struct Recording {
    pub draft: Draft,
    pub scenario: Scenario,
    pub recorded: Recorded,
    pub repeat: Option<Recorded>,
    /// It is in the folder [`UNSEEN`].
    pub is_unseen: bool,
}

/// `NAME.json`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Recorded {
    #[serde(default = "first_version")]
    pub format_version: u32,
    pub kafka: String,
    /// Each real client's version. Java's is left out where it is the brokers', and the only one.
    #[serde(flatten)]
    pub clients: BTreeMap<Client, String>,
    /// How busy the machine was.
    pub worst_wakeup_delay_ms: i64,
    pub runs: Vec<RealRun>,
}

fn first_version() -> u32 {
    1
}

/// Which group protocol a scenario's members speak.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Family {
    Eager,
    Cooperative,
    Consumer,
    Migration,
}

impl fmt::Display for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Eager => "classic, eager",
            Self::Cooperative => "classic, cooperative",
            Self::Consumer => "KIP-848",
            Self::Migration => "migration",
        })
    }
}

#[derive(Debug, thiserror::Error)]
pub enum RecordingError {
    #[error(transparent)]
    Scenario(#[from] scenario::Error),
    #[error("{} is not a recording: {source}", .file.display())]
    Malformed { file: PathBuf, source: serde_json::Error },
    #[error("{} has format version {found}, and this program reads up to version {VERSION}", .file.display())]
    Version { file: PathBuf, found: u32 },
    #[error("the trace of run {run} in {} cannot be used: {why}", .file.display())]
    Trace { file: PathBuf, run: usize, why: String },
    #[error("{} has no runs", .0.display())]
    Empty(PathBuf),
    #[error("{} has no {} beside it", .0.display(), .0.with_extension("json").display())]
    Unrecorded(PathBuf),
}

/// The text of the recordings that ship in the program, by path.
pub fn bundled_files() -> BTreeMap<PathBuf, String> {
    static FOLDER: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/recordings");
    let files = FOLDER.files().chain(FOLDER.dirs().flat_map(Dir::files));
    files.map(|file| (file.path().to_owned(), String::from_utf8_lossy(file.contents()).into_owned())).collect()
}

impl Recording {
    /// Every recording among a folder's files, which are given by their paths inside it.
    pub fn all(files: &BTreeMap<PathBuf, String>) -> Result<Vec<Self>, RecordingError> {
        let scenarios = files.par_iter().filter(|(file, _)| file.extension().is_some_and(|ending| ending == "toml"));
        let all = scenarios.map(|(file, text)| {
            let draft = Draft::parse(&file.to_string_lossy(), text)?;
            let (json, scenario) = (file.with_extension("json"), draft.check()?);
            let runs = |file: &Path| files.get(file).map(|text| Recorded::parse(file, text, &scenario)).transpose();
            let recorded = runs(&json)?.ok_or_else(|| RecordingError::Unrecorded(file.clone()))?;
            let repeat = runs(&Path::new("repeat").join(json))?;
            Ok(Self { scenario, draft, recorded, repeat, is_unseen: file.starts_with(UNSEEN) })
        });
        // Collected twice, so that the error is the first file's.
        all.collect::<Vec<_>>().into_iter().collect()
    }

    /// Simulates one of the real runs from the state that it started in, and gives the scenario that does so.
    pub fn replay(&self, index: usize, detail: Detail) -> Result<(Scenario, Outcome), String> {
        let run = &self.recorded.runs[index];
        let pins = toml::to_string(&BTreeMap::from([("members", &run.members)])).map_err(|error| error.to_string())?;
        let mut draft = self.draft.clone();
        draft.merge(&pins).map_err(|error| error.to_string())?;
        let seed = run.seed.unwrap_or(index as u64 + 1);
        let scenario = Scenario { seed, ..draft.check().map_err(|error| error.to_string())? };
        let outcome = crate::run(&scenario, seed, detail).map_err(|error| error.to_string())?;
        Ok((scenario, outcome))
    }

    /// librdkafka acts on ticks of its own whose phase nothing shows, so its runs are compared as distributions.
    pub fn is_paired_by_rank(&self) -> bool {
        self.client() == Client::Librdkafka
    }

    pub fn family(&self) -> Family {
        let family = |config: &ConsumerConfig| match config.protocol {
            Protocol::Consumer => Family::Consumer,
            Protocol::Classic if config.is_eager() => Family::Eager,
            Protocol::Classic => Family::Cooperative,
        };
        let mixed = |one, other| if one == other { one } else { Family::Migration };
        self.scenario.settings().map(|(_, config, _)| family(config)).reduce(mixed).unwrap_or(Family::Eager)
    }

    /// In a group of Java members and others, the other client.
    pub fn client(&self) -> Client {
        self.scenario.pools.iter().map(|pool| pool.client).max().unwrap_or(Client::Java)
    }
}

impl Recorded {
    pub fn new(kafka: String, mut clients: BTreeMap<Client, String>, worst_delay: Time, runs: Vec<RealRun>) -> Self {
        if clients.iter().eq([(&Client::Java, &kafka)]) {
            clients.clear();
        }
        Self { format_version: VERSION, kafka, clients, worst_wakeup_delay_ms: worst_delay.ms(), runs }
    }

    /// The real clients, in words: "Spring for Apache Kafka 4.1.0".
    pub fn client_names(&self) -> String {
        let mut names = self.clients.iter().map(|(client, version)| match client {
            Client::Java => format!("the Java client {version}"),
            Client::Spring => format!("Spring for Apache Kafka {version}"),
            Client::Kafkajs => format!("KafkaJS {version}"),
            other => format!("{other} {version}"),
        });
        if self.clients.is_empty() { "the Java client".to_owned() } else { names.join(", ") }
    }

    /// A line for each run.
    pub fn to_json(&self) -> String {
        let json = serde_json::to_string(self).expect("a recording is plain data");
        json.replace(r#"{"seed":"#, "\n{\"seed\":") + "\n"
    }

    fn parse(file: &Path, text: &str, scenario: &Scenario) -> Result<Self, RecordingError> {
        #[derive(Deserialize)]
        struct Versioned {
            format_version: Option<u32>,
        }
        let text = text.trim_start_matches('\u{feff}');
        let malformed = |source| RecordingError::Malformed { file: file.to_owned(), source };
        let Versioned { format_version } = serde_json::from_str(text).map_err(malformed)?;
        if let Some(found) = format_version.filter(|found| !(1..=VERSION).contains(found)) {
            return Err(RecordingError::Version { file: file.to_owned(), found });
        }
        let mut recorded: Self = serde_json::from_str(text).map_err(malformed)?;
        for (run, real) in (1..).zip(&mut recorded.runs) {
            real.measure_again(scenario).map_err(|why| RecordingError::Trace { file: file.to_owned(), run, why })?;
        }
        if recorded.runs.is_empty() { Err(RecordingError::Empty(file.to_owned())) } else { Ok(recorded) }
    }
}
