//! A field that nobody thought of is in the account, wherever it is put.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rebalance_sim_import::{Error, Fate, Imported, Options};

use crate::support::{attempt, file, group, import, refusal};

/// The settings and manifests among the samples and the cases.
fn documents() -> Vec<(String, String)> {
    let list = |folder: &str| -> Vec<String> {
        let entries = std::fs::read_dir(format!("{}/tests/{folder}", env!("CARGO_MANIFEST_DIR"))).unwrap();
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
    };
    let mut documents = Vec::new();
    for folder in list("cases").iter().map(|case| format!("cases/{case}")).chain(["samples".to_owned()]) {
        let names = list(&folder).into_iter().filter(|name| !name.ends_with(".log") && !name.ends_with(".txt"));
        documents.extend(names.map(|name| (file(&folder, &name), name)).map(|(text, name)| (name, text)));
    }
    documents.sort();
    documents
}

fn imported(name: &str, text: &str) -> Option<Imported> {
    let files = [(name, text), ("any.properties", "max.poll.records=9")];
    match attempt(&files, &Options::default()) {
        Err(Error::Groups { known, .. }) => attempt(&files, &group(&known[0])).ok(),
        outcome => outcome.ok(),
    }
}

/// The text with the field before a line, in the same map or section, if that line sets a key.
fn with_field(name: &str, text: &str, before: usize, field: &str) -> Option<String> {
    let mut lines: Vec<String> = text.lines().map(str::to_owned).collect();
    let (line, previous) = (&lines[before], before.checked_sub(1).map_or("", |index| &lines[index]));
    let (indent, rest) = line.split_at(line.len() - line.trim_start().len());
    let key = rest.split([':', '=']).next().filter(|key| key.len() < rest.len() && !previous.ends_with('\\'))?;
    // That is an item of a list, or an option in a longer text.
    (!key.starts_with('-')).then_some(())?;
    key.chars().all(|letter| letter.is_alphanumeric() || "._-\"".contains(letter)).then_some(())?;
    let section = key.rfind('.').map_or("", |dot| &key[..=dot]);
    let new = match name.rsplit('.').next()? {
        "json" => format!("{indent}\"{field}\": 7,"),
        "yml" | "yaml" if rest[key.len()..].starts_with('=') => return None,
        "yml" | "yaml" => format!("{indent}{field}: 7"),
        "go" if line.ends_with(',') => format!("{indent}{field}: 7,"),
        "py" if line.ends_with(',') => format!("{indent}{field}=7,"),
        "java" | "go" | "py" => return None,
        _ => format!("{section}{field}=7"),
    };
    lines.insert(before, new);
    Some(lines.join("\n"))
}

/// The keys of the YAML maps that a line is in, and the kind of its object.
fn enclosing(text: &str, line: usize) -> Vec<&str> {
    let lines: Vec<&str> = text.lines().collect();
    let start = lines[..line].iter().rposition(|line| *line == "---").unwrap_or(0);
    let mut keys: Vec<&str> = lines[start..].iter().find_map(|line| line.strip_prefix("kind: ")).into_iter().collect();
    let indent = |line: &str| line.len() - line.trim_start_matches([' ', '-']).len();
    let mut depth = indent(lines[line]);
    for line in lines[start..line].iter().rev().filter(|line| line.contains(':')) {
        if indent(line) < depth {
            depth = indent(line);
            keys.extend(line[depth..].split(':').next());
        }
    }
    keys
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2, max_shrink_iters: 0, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn an_unknown_field_is_in_the_account(field in "zq[a-j]{3,8}") {
        let mut tried = 0;
        for (name, text) in documents() {
            if imported(&name, &text).is_none() {
                continue;
            }
            for before in 0..text.lines().count() {
                let Some(changed) = with_field(&name, &text, before, &field) else { continue };
                let outcome = imported(&name, &changed).expect(&changed);
                tried += 1;
                if let Some(item) = outcome.account.iter().find(|item| item.key.contains(&field)) {
                    prop_assert!(item.fate != Fate::Taken, "{changed}");
                    prop_assert!(outcome.text.contains(&item.key), "{}", outcome.text);
                    continue;
                }
                // Or else it is inside an object or a field that is accounted for as a whole.
                let around = enclosing(&changed, before);
                let is_covered = outcome.account.iter().any(|item| {
                    let last = item.key.rsplit('.').next().unwrap().split(['[', '/']).next().unwrap();
                    let is_whole = item.fate != Fate::Taken || last == "ConfigMap" && !around.contains(&"data");
                    is_whole && around.contains(&last)
                });
                prop_assert!(is_covered, "{name}, before line {}:\n{}", before + 1, outcome.text);
            }
        }
        prop_assert!(tried > 300, "{tried}");
    }
}

#[test]
fn an_unknown_field_that_bears_on_the_consumer_is_not_modelled() {
    let run = import("application.yml", "spring.kafka: {consumer.group-id: g, listener.novel: 1}\nshop.colour: red");
    assert_eq!(run.unmodelled(), ["spring.kafka.listener.novel"]);
    assert!(run.fate("shop.colour").starts_with("NoEffect"));
    let manifest = "apiVersion: apps/v1\nkind: Deployment\nspec:\n  a: 1\n  template:\n    spec:\n      b: 1\n      \
        containers: [{c: 1, readinessProbe: {d: 1}, env: [{name: KAFKA_GROUP_ID, value: g}, {name: KAFKA_E, value: x}]}]";
    let run = import("d.yaml", manifest);
    let fields: Vec<_> = run.unmodelled().iter().filter_map(|key| key.rsplit('.').next()).collect();
    assert_eq!(fields, ["a", "b", "KAFKA_E", "c", "d"]);
}

#[test]
fn an_applications_own_key_is_not_taken_for_kafkas() {
    let text = "spring.kafka.consumer.group-id=g\napp.kafka.session-timeout-ms=9000\napp.consumer.concurrency=8";
    let run = import("application.properties", text);
    assert_eq!((run.limits()[0], run.members()), (45_000, 1));
    assert_eq!(run.unmodelled(), ["app.kafka.session-timeout-ms", "app.consumer.concurrency"]);
}

#[test]
fn a_harmless_word_elsewhere_in_a_key_does_not_excuse_it() {
    let text = "spring.kafka.consumer.group-id=g\nspring.kafka.listener.async-acks=true\n\
        app.kafka.metrics.max-poll-records=1\nspring.kafka.producer.acks=1";
    let run = import("application.properties", text);
    assert_eq!(run.unmodelled(), ["spring.kafka.listener.async-acks", "app.kafka.metrics.max-poll-records"]);
}

#[test]
fn a_charts_values_for_its_pods_are_reported() {
    assert_eq!(import("values.yaml", "replicaCount: 3\nkafka.groupId: g").unmodelled(), ["replicaCount"]);
}

#[test]
fn a_file_with_nothing_that_is_read_is_refused_by_name() {
    let refused = |name, text| refusal(&[(name, text)], &Options::default());
    assert!(refused("r.yaml", "apiVersion: argoproj.io/v1alpha1\nkind: Rollout").starts_with("r.yaml:1: `Rollout` is"));
    assert!(refused("C.java", "var c = new KafkaConsumer<>(p);").starts_with("C.java:1: `KafkaConsumer` is"));
}

#[test]
fn a_key_that_loses_names_the_winner() {
    let text = "spring.kafka.properties.max.poll.records=1\nspring.kafka.consumer.max-poll-records=2";
    let run = import("a.properties", text);
    assert!(run.fate("spring.kafka.properties.max.poll.records").contains("a.properties:2 wins"));
}
