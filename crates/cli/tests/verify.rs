//! All of `verify` that needs no Java. `.ci/lab` plays real Kafka.

use std::fs;
use std::path::{Path, PathBuf};

use scenario::Client;
use study::accuracy::bundled_files;

use crate::support::{CRASH, Sandbox};

/// Copies a bundled recording into `folder`.
fn copy(sandbox: &Sandbox, name: &str, folder: &str) {
    for file in ["toml", "json"].map(|ending| format!("{name}.{ending}")) {
        sandbox.write(&format!("{folder}/{file}"), &bundled_files()[&PathBuf::from(&file)]);
    }
}

#[test]
fn the_published_accuracy_is_current() {
    let (sandbox, checkout) = (Sandbox::new(), Path::new(env!("CARGO_MANIFEST_DIR")));
    for (file, text) in bundled_files() {
        sandbox.write(&format!("crates/study/recordings/{}", file.display()), text);
    }
    let published = ["README.md", "docs/accuracy.md", "docs/accuracy.svg", "crates/study/src/accuracy/headline.json"];
    let before = published.map(|file| fs::read_to_string(checkout.join(file)).unwrap());
    for (file, text) in published.iter().zip(&before) {
        sandbox.write(file, if *file == "README.md" { text } else { "" });
    }
    sandbox.ok("verify --recordings --publish");
    for (file, text) in published.iter().zip(&before) {
        assert!(sandbox.read(file) == *text, "{file} is stale: run `cargo run -- verify --recordings --publish`");
    }
}

#[test]
fn scoring_needs_no_java_and_no_files() {
    let sandbox = Sandbox::new();
    sandbox.write("empty/.keep", "");
    let mut scoring = sandbox.command("verify --recordings --only join-* --skip *uniform --json");
    let output = scoring.env("PATH", sandbox.path("empty")).env_remove("JAVA_HOME").assert().success();
    let score: serde_json::Value = serde_json::from_slice(&output.get_output().stdout).unwrap();
    let names = score["by_recording"].as_object().unwrap();
    assert!(
        names.contains_key("join-range") && !names.contains_key("join-uniform") && !names.contains_key("leave-range")
    );
}

#[test]
fn a_recording_that_disagrees_is_listed_and_fails_a_need() {
    let sandbox = Sandbox::new();
    copy(&sandbox, "join-range", "mine");
    let altered = sandbox.read("mine/join-range.json").replace("\"generations\": 1", "\"generations\": 7");
    sandbox.write("mine/join-range.json", format!("\u{feff}{}", altered.replace('\n', "\r\n")));
    assert!(sandbox.ok("verify --recordings mine --misses").contains("join-range generations (real/simulated): 7/1"));
    assert!(sandbox.exits(1, "verify --recordings mine --need 99").stderr.contains("--need asks for 99%"));
}

#[test]
fn a_recording_with_a_trace_is_measured_again() {
    let sandbox = Sandbox::new();
    copy(&sandbox, "spring-join-range", "mine");
    let (score, runs) = (sandbox.ok("verify --recordings mine --json"), sandbox.read("mine/spring-join-range.json"));
    assert!(runs.contains("\"generations\":1,"));
    sandbox.write("mine/spring-join-range.json", runs.replace("\"generations\":1,", "\"generations\":7,"));
    assert_eq!(sandbox.ok("verify --recordings mine --json"), score);

    let narrower = sandbox.read("mine/spring-join-range.toml").replace("partitions = 8", "partitions = 4");
    let printed = sandbox.write("mine/spring-join-range.toml", narrower).exits(2, "verify --recordings mine");
    assert!(printed.stderr.contains("the trace of run 1 in spring-join-range.json"), "{printed:?}");
}

#[test]
fn a_recording_from_a_busy_machine_is_reported_as_such() {
    let sandbox = Sandbox::new();
    copy(&sandbox, "join-cooperative", "mine");
    assert_eq!(sandbox.exits(0, "verify --recordings mine").stderr, "");
    let busy = sandbox.read("mine/join-cooperative.json").replacen("delay_ms\": 17,", "delay_ms\": 900,", 1);
    let printed = sandbox.write("mine/join-cooperative.json", busy).exits(0, "verify --recordings mine");
    assert!(printed.stderr.contains("threads ran up to 900 ms late"), "{printed:?}");
}

#[test]
fn saved_recordings_are_scored_with_the_bundled_ones() {
    let sandbox = Sandbox::new();
    copy(&sandbox, "leave-range", "recordings");
    assert!(sandbox.ok("verify --recordings --only leave-range").contains("On 2 scenarios"));
}

#[test]
fn a_broken_recording_is_named() {
    let sandbox = Sandbox::new();
    copy(&sandbox, "rollout-range", "mine");
    let good = sandbox.read("mine/rollout-range.json");
    let cases = [
        (good.replace("\"format_version\":1", "\"format_version\":3"), "rollout-range.json has format version 3"),
        (good[..good.len() / 2].to_owned(), "rollout-range.json is not a recording"),
        (r#"{"kafka": "4.4.0", "worst_wakeup_delay_ms": 0, "runs": []}"#.to_owned(), "has no runs"),
    ];
    for (text, complaint) in cases {
        let printed = sandbox.write("mine/rollout-range.json", text).exits(2, "verify --recordings mine");
        assert!(printed.stderr.contains(complaint), "{printed:?}");
    }
    assert!(sandbox.exits(2, "verify --recordings --only nothing").stderr.contains("no recording to score"));
}

#[test]
fn what_is_missing_is_named_and_nothing_is_left() {
    let sandbox = Sandbox::new();
    sandbox.write("crash.toml", CRASH).write("tmp/.keep", "");
    let mut verify = sandbox.command("verify crash.toml");
    verify.env("PATH", sandbox.path("tmp")).env("TMPDIR", sandbox.path("tmp"));
    let failed = verify.env_remove("JAVA_HOME").env_remove("KAFKA_HOME").assert().code(3);
    assert!(String::from_utf8_lossy(&failed.get_output().stderr).contains("needs a JDK, version 17 or later"));
    assert_eq!(fs::read_dir(sandbox.path("tmp")).unwrap().count(), 1);
    assert!(sandbox.exits(2, "verify crash.toml --kafka tmp").stderr.contains("tmp holds no Kafka"));
}

#[test]
fn what_one_machine_cannot_play_is_refused_or_scaled_down() {
    let sandbox = Sandbox::new();
    // Naming a folder with no Kafka stops the command once the scenario has been fitted.
    let said = |set: &str| {
        sandbox.write("crash.toml", CRASH).exits(2, &format!("verify crash.toml --kafka . --set {set}")).stderr
    };
    assert!(said("consumers.worker.count=1000").contains("one machine plays up to 250 members"));
    for client in Client::ALL {
        assert!(said(&format!("consumers.worker.client={client}")).contains("holds no Kafka"), "{client}");
    }
    let old = "consumers.worker.client=sarama --set consumers.worker.client_version=1.43";
    assert!(said(old).contains("--set consumers.worker.client_version=1.60"));
    assert!(said("broker.version=3.6").contains("plays Kafka 3.9, 4.0 and 4.4, and the brokers have 3.6"));
    assert!(said("consumers.worker.client_version=4.2").contains("--set consumers.worker.client_version=4.4"));
    let seeks = "consumers.worker.client=librdkafka --set consumers.worker.errors.retry=seek";
    assert!(said(seeks).contains("`worker` seeks or pauses"));
    assert!(said("topics.orders.rate=80000").contains("scaled down by 10"));
    assert!(!said("topics.orders.rate=5000").contains("scaled down"));
}

#[test]
fn a_recording_is_never_replaced() {
    let sandbox = Sandbox::new();
    sandbox.write("crash.toml", CRASH).write("recordings/crash.json", "mine");
    assert!(sandbox.exits(2, "verify crash.toml --record").stderr.contains("crash.json is there already"));
    assert_eq!(sandbox.read("recordings/crash.json"), "mine");
}
