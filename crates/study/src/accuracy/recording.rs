use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};
use measure::{Detail, FORMAT_VERSION, Outcome, Summary};
use scenario::{Client, Draft, Pin, Scenario};
use serde::{Deserialize, Serialize};
use serde_json::Number;
use trace::{CommitMode, ConsumerConfig, Figure, Protocol, Time};

/// The figures that a real run measures as well as a simulated one does.
const OBSERVED: [Figure; 20] = [
    Figure::Generations,
    Figure::LongestRebalance,
    Figure::LongestHandover,
    Figure::PartitionsMoved,
    Figure::SettledAt,
    Figure::LongestStall,
    Figure::StalledPartitionTime,
    Figure::GroupPause,
    Figure::ThroughputDip,
    Figure::PeakLag,
    Figure::MaxDelay,
    Figure::P99Delay,
    Figure::Processed,
    Figure::Duplicates,
    Figure::Lost,
    Figure::LateRecords,
    Figure::Evictions,
    Figure::FailedCommits,
    Figure::Retries,
    Figure::GivenUp,
];

pub type Figures = BTreeMap<String, Number>;

/// A scenario, `NAME.toml`, with its real runs, `NAME.json`, and perhaps a second playing of them, `repeat/NAME.json`.
#[derive(Clone)]
pub struct Recording {
    pub draft: Draft,
    pub scenario: Scenario,
    pub recorded: Recorded,
    pub repeat: Option<Recorded>,
}

/// `NAME.json`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Recorded {
    #[serde(default = "first_version")]
    pub format_version: u32,
    pub kafka: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub librdkafka: Option<String>,
    /// The Java client's version, where it is not the brokers'.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub java: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spring: Option<String>,
    /// How busy the machine was.
    pub worst_wakeup_delay_ms: i64,
    pub runs: Vec<RealRun>,
}

fn first_version() -> u32 {
    1
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RealRun {
    /// The seed that drew its timetable. Without one, runs count from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seed: Option<u64>,
    /// The group's state at t = 0, as `[members]` tables.
    pub members: BTreeMap<String, Member>,
    pub summary: Figures,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Member {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    first_heartbeat: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    first_commit: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    holds: Option<BTreeMap<String, Vec<u32>>>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    leader: bool,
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
    #[error("{} has format version {found}, and this program reads version {FORMAT_VERSION}", .file.display())]
    Version { file: PathBuf, found: u32 },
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
        let runs = |file: &Path| files.get(file).map(|text| Recorded::parse(file, text)).transpose();
        let scenarios = files.iter().filter(|(file, _)| file.extension().is_some_and(|ending| ending == "toml"));
        scenarios
            .map(|(file, text)| {
                let json = file.with_extension("json");
                let recorded = runs(&json)?.ok_or_else(|| RecordingError::Unrecorded(file.clone()))?;
                let draft = Draft::parse(&file.to_string_lossy(), text)?;
                Ok(Self { scenario: draft.check()?, draft, recorded, repeat: runs(&Path::new("repeat").join(json))? })
            })
            .collect()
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
    pub fn new(kafka: String, clients: &BTreeMap<Client, String>, worst_delay: Time, runs: Vec<RealRun>) -> Self {
        let version = |client| clients.get(&client).cloned();
        Self {
            format_version: FORMAT_VERSION,
            librdkafka: version(Client::Librdkafka),
            java: version(Client::Java).filter(|java| *java != kafka),
            spring: version(Client::Spring),
            kafka,
            worst_wakeup_delay_ms: worst_delay.ms(),
            runs,
        }
    }

    /// The real client, in words: "Spring for Apache Kafka 4.1.0".
    pub fn client_name(&self) -> String {
        match (&self.librdkafka, &self.spring, &self.java) {
            (Some(version), ..) => format!("librdkafka {version}"),
            (_, Some(version), _) => format!("Spring for Apache Kafka {version}"),
            (.., Some(version)) => format!("the Java client {version}"),
            _ => "the Java client".to_owned(),
        }
    }

    /// A line for each run.
    pub fn to_json(&self) -> String {
        let json = serde_json::to_string(self).expect("a recording is plain data");
        json.replace(r#"{"seed":"#, "\n{\"seed\":") + "\n"
    }

    fn parse(file: &Path, text: &str) -> Result<Self, RecordingError> {
        let file = file.to_owned();
        match serde_json::from_str::<Self>(text.trim_start_matches('\u{feff}')) {
            Err(source) => Err(RecordingError::Malformed { file, source }),
            Ok(Self { format_version: found, .. }) if found != FORMAT_VERSION => {
                Err(RecordingError::Version { file, found })
            }
            Ok(recorded) if recorded.runs.is_empty() => Err(RecordingError::Empty(file)),
            Ok(recorded) => Ok(recorded),
        }
    }
}

impl RealRun {
    /// Keeps what the lab can observe of this scenario.
    pub fn new(scenario: &Scenario, seed: u64, pins: &[Pin], summary: &Summary) -> Self {
        let all = |test: fn(&ConsumerConfig) -> bool| scenario.settings().all(|(_, config, _)| test(config));
        let classic = all(|config| config.protocol == Protocol::Classic);
        let observed = |figure: Figure| match figure {
            // Nothing shows when a KIP-848 member starts to reconcile.
            Figure::LongestRebalance => classic,
            Figure::Generations => classic || all(|config| config.protocol == Protocol::Consumer),
            // The application does not hear of an automatic commit that failed.
            Figure::FailedCommits => all(|config| config.commit != CommitMode::Auto),
            Figure::RolloutTime | Figure::Restarts => scenario.pools.iter().any(|pool| pool.kubernetes.is_some()),
            _ => OBSERVED.contains(&figure),
        };
        let (json, figures) = (serde_json::json!(summary), Figure::NUMBERS.iter().filter(|&&figure| observed(figure)));
        Self {
            seed: Some(seed),
            members: pins.iter().map(|pin| (pin.name.clone(), Member::new(scenario, pin))).collect(),
            summary: figures
                .filter_map(|figure| Some((figure.to_string(), json[figure.key()].as_number()?.clone())))
                .collect(),
        }
    }
}

impl Member {
    fn new(scenario: &Scenario, pin: &Pin) -> Self {
        let written = |time: Time| format!("{}ms", time.ms());
        let by_topic = |partitions: &Vec<_>| {
            let mut topics = BTreeMap::<String, Vec<u32>>::new();
            for &(topic, number) in partitions {
                topics.entry(scenario.topic(topic).name.clone()).or_default().push(number);
            }
            topics
        };
        Self {
            first_heartbeat: pin.first_heartbeat.map(written),
            first_commit: pin.first_commit.map(written),
            holds: pin.holds.as_ref().map(by_topic),
            leader: pin.leader,
        }
    }
}
