//! From files to a [`Measured`]. `cli` has the tests with a server.

mod describes;
mod exporters;
mod files;
mod upsets;

use serde_json::{Value, json};

use super::Measured;
use crate::evidence::Evidence;
use crate::{Files, Options};

/// 2027-01-02T10:00:00Z.
const START: i64 = 1_798_884_000;
const COMMITTED: &str = "kafka_consumergroup_current_offset";
const END: &str = "kafka_topic_partition_current_offset";
const DESCRIBES: &str = include_str!("../../../tests/real/billing/describe.txt");
const ANSWER: &str = include_str!("../../../tests/real/billing/query_range.json");

/// `labels` are such as `topic=a partition=0`, and `samples` are seconds from [`START`] with values.
fn series_at<V: ToString>(name: &str, labels: &str, samples: impl IntoIterator<Item = (i64, V)>) -> Value {
    let labels = labels.split_whitespace().filter_map(|label| label.split_once('=')).chain([("__name__", name)]);
    let values = samples.into_iter().map(|(at, value)| json!([START + at, value.to_string()]));
    json!({ "metric": Value::from_iter(labels), "values": Value::from_iter(values) })
}

/// With a value every 10 s.
fn series<V: ToString>(name: &str, labels: &str, values: impl IntoIterator<Item = V>) -> Value {
    series_at(name, labels, (0..).step_by(10).zip(values))
}

/// kafka_exporter's two series for partition 0 of the topic `a`, in the group `g`.
fn log<V: ToString + Copy>(labels: &str, ends: &[V], commits: &[V]) -> Vec<Value> {
    let labels = format!("topic=a partition=0 {labels}");
    let committed = series(COMMITTED, &format!("consumergroup=g {labels}"), commits.iter().copied());
    vec![series(END, &labels, ends.iter().copied()), committed]
}

fn answer(result: &[Value]) -> String {
    format!(r#"{{"status":"success","data":{{"resultType":"matrix","result":{}}}}}"#, Value::from(result))
}

fn attempt(texts: &[impl AsRef<[u8]>], options: &Options) -> Result<Evidence, String> {
    let mut files = Files::new(options);
    let read = |(text, number): (&_, u32)| files.read(&format!("file{number}"), AsRef::<[u8]>::as_ref(text));
    let outcome = texts.iter().zip(1..).try_for_each(read).and_then(|()| files.evidence());
    outcome.map_err(|error| format!("{error}\n{}", error.help().unwrap_or_default()))
}

#[track_caller]
fn evidence(text: &str) -> Evidence {
    attempt(&[text], &Options::default()).unwrap()
}

#[track_caller]
fn refusal(text: &str, options: &Options) -> String {
    attempt(&[text], options).map(drop).unwrap_err()
}

fn selecting(selector: &str) -> Options {
    Options { selectors: vec![selector.parse().unwrap()], ..Options::default() }
}

impl Evidence {
    #[track_caller]
    fn series(&self) -> &Measured {
        self.measured.as_ref().expect("there is a series")
    }

    fn seconds(&self) -> Vec<i64> {
        self.series().times.iter().map(|at| at.ms() / 1_000).collect()
    }

    /// The ends and the lags of each log of each topic, with -1 for an unknown lag.
    fn logs(&self) -> Vec<(Vec<i64>, Vec<i64>)> {
        let logs = self.series().topics.values().flat_map(|topic| &topic.value.logs);
        logs.map(|log| log.readings().map(|it| (it.end, it.committed.map_or(-1, |at| it.end - at))).unzip()).collect()
    }

    fn sizes(&self) -> Vec<Option<u32>> {
        self.series().members.clone().map(|members| members.value).unwrap_or_default()
    }

    #[track_caller]
    fn says(&self, words: &str) {
        assert!(self.notes.iter().any(|note| note.to_string().contains(words)), "no `{words}` in {:#?}", self.notes);
    }
}
