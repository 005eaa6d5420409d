use std::path::Path;

use measure::{Detail, Summary};
use rebalance_sim_import::{Error, Fate, Files, Imported, Options, Severity};
use scenario::{Action, Named, Pool, Target};
use trace::{ConsumerConfig, Time};

/// Every secret in a test's input has this in it, plain or in base64.
const SECRETS: [&str; 2] = ["FAKE-SECRET", "RkFLRS1TRUNSRVQ"];

pub fn secs(secs: i64) -> Time {
    Time::from_secs(secs)
}

pub fn file(folder: &str, name: &str) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join(folder).join(name)).unwrap()
}

pub fn group(name: &str) -> Options {
    Options { group: Some(name.into()), ..Options::default() }
}

/// Checks that no secret is in the outcome, whichever it is.
#[track_caller]
pub fn attempt(files: &[(&str, impl AsRef<[u8]>)], options: &Options) -> Result<Imported, Error> {
    let mut reader = Files::new(options);
    let outcome =
        files.iter().try_for_each(|(name, text)| reader.read(name, text.as_ref())).and_then(|()| reader.import());
    let shown = match &outcome {
        Ok(imported) => format!("{}{:?}", imported.text, (&imported.notes, &imported.account)),
        Err(error) => format!("{error}{:?}", error.help()),
    };
    assert!(!SECRETS.iter().any(|secret| shown.to_lowercase().contains(&secret.to_lowercase())), "{shown}");
    outcome
}

#[track_caller]
pub fn refusal(files: &[(&str, &str)], options: &Options) -> String {
    let error = attempt(files, options).map(|imported| imported.text).unwrap_err();
    format!("{error}\n{}", error.help().unwrap_or_default())
}

/// An imported scenario, and what came of running it.
pub struct Run {
    pub imported: Imported,
    pub summary: Summary,
}

#[track_caller]
pub fn import_with(files: &[(&str, &str)], options: &Options) -> Run {
    let imported = attempt(files, options).unwrap();
    let scenario = &imported.scenario;
    Run { summary: study::run(scenario, scenario.seed, Detail::Summary).unwrap().summary, imported }
}

#[track_caller]
pub fn import(name: &str, text: &str) -> Run {
    import_with(&[(name, text)], &Options::default())
}

impl Run {
    pub fn pool(&self) -> &Pool {
        &self.imported.scenario.pools[0]
    }

    pub fn config(&self) -> &ConsumerConfig {
        &self.pool().config
    }

    pub fn group(&self) -> &str {
        self.imported.scenario.description.strip_prefix("Consumer group ").unwrap_or("")
    }

    pub fn members(&self) -> u32 {
        self.imported.scenario.pools.iter().map(Pool::members).sum()
    }

    /// The session timeout, heartbeat interval and poll interval in milliseconds, and the records in a poll.
    pub fn limits(&self) -> [i64; 4] {
        let config = self.config();
        let [session, heartbeat, poll] =
            [config.session_timeout, config.heartbeat_interval, config.max_poll_interval].map(Time::ms);
        [session, heartbeat, poll, config.max_poll_records.into()]
    }

    pub fn assignors(&self) -> String {
        self.config().assignors.iter().map(ToString::to_string).collect::<Vec<_>>().join(",")
    }

    /// Whether the scenario sets the property, rather than leaving it at its default.
    pub fn sets(&self, name: &str) -> bool {
        self.pool().properties.iter().any(|property| property.name == name && property.given)
    }

    pub fn topic_names(&self) -> Vec<&str> {
        self.imported.scenario.topics.iter().map(|topic| topic.name.as_str()).collect()
    }

    /// Names, partitions and backlogs.
    pub fn topics(&self) -> Vec<(&str, u32, i64)> {
        self.imported
            .scenario
            .topics
            .iter()
            .map(|topic| (topic.name.as_str(), topic.partitions, topic.backlog))
            .collect()
    }

    /// The notes of this severity, each with its file and line.
    pub fn notes(&self, severity: Severity) -> Vec<String> {
        self.imported.notes.iter().filter(|note| note.severity == severity).map(ToString::to_string).collect()
    }

    /// Each topic, with the number of members that read it.
    pub fn readers(&self) -> Vec<(&str, u32)> {
        let scenario = &self.imported.scenario;
        let members = |name: &str| {
            let reads = |pool: &&Pool| pool.topics.iter().any(|&topic| scenario.topic(topic).name == name);
            scenario.pools.iter().filter(reads).map(Pool::members).sum()
        };
        self.topic_names().into_iter().map(|name| (name, members(name))).collect()
    }

    pub fn unmodelled(&self) -> Vec<&str> {
        let items = self.imported.account.iter().filter(|item| matches!(item.fate, Fate::NotModelled(_)));
        items.map(|item| item.key.as_str()).collect()
    }

    #[track_caller]
    pub fn fate(&self, key: &str) -> String {
        format!("{:?}", self.imported.account.iter().find(|item| item.key == key).expect(&self.imported.text).fate)
    }

    /// The first line of the scenario that starts so.
    #[track_caller]
    pub fn line(&self, start: &str) -> &str {
        self.imported.text.lines().find(|line| line.starts_with(start)).expect(&self.imported.text)
    }

    #[track_caller]
    pub fn says(&self, words: &str) {
        assert!(self.imported.text.contains(words), "no `{words}` in:\n{}", self.imported.text);
    }

    /// Such as `crash worker-1 at 55 for 10`, in whole seconds.
    pub fn events(&self) -> Vec<String> {
        let describe = |event: &scenario::Event| {
            let object = match (&event.action, event.action.target()) {
                (Action::Scale { count, .. }, _) => format!(" to {count}"),
                (_, Some(Target::Named(names))) if let [Named::Member(_, name)] = &names[..] => format!(" {name}"),
                _ => String::new(),
            };
            let lasting = event.lasting.map_or(String::new(), |time| format!(" for {:.0}", time.mean() / 1e6));
            format!("{}{object} at {:.0}{lasting}", event.action.name(), event.at.secs_f64())
        };
        self.imported.scenario.events.iter().map(describe).collect()
    }
}
