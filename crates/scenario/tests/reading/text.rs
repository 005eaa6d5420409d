//! A changed draft as text.

use trace::Assignor;

use super::*;

const WRITTEN: &str = r#"# Our group.
duration = "2m"

[topics.orders]
partitions = 12
rate = 1_000    # at noon

[consumers.worker]
count = 4
config = { max.poll.records = 50 }

[config]
session.timeout.ms = 20000
"sasl.password" = "hunter2"    # hunter3

# The first.
[[events]]
at = "5s"
action = "crash"
target = "worker-1"

# The second.
[[events]]
at = "9s"
action = "stop"
target = "worker-2"
"#;

fn changed(text: &str, change: impl FnOnce(&mut Draft)) -> String {
    let mut draft = Draft::parse("test.toml", text).unwrap();
    change(&mut draft);
    let text = draft.text();
    let [written, wanted] = [Scenario::parse("test.toml", &text), draft.check()].map(|it| it.unwrap().to_toml());
    assert_eq!(written, wanted, "{text}");
    text
}

#[test]
fn a_change_touches_its_own_line_and_no_other() {
    assert_eq!(changed(WRITTEN, |_| {}), WRITTEN);
    let text = changed(WRITTEN, |draft| draft.set("session.timeout.ms", "9000").unwrap());
    assert_eq!(text, WRITTEN.replace("20000", "9000"));
}

#[test]
fn a_comment_says_which_value_it_was_about() {
    let text = changed(WRITTEN, |draft| draft.set("rate", "7").unwrap());
    let text = changed(&text, |draft| draft.set("rate", "8").unwrap());
    assert_eq!(text, WRITTEN.replace("1_000    # at noon", "8    # was 1000: at noon"));
}

#[test]
fn an_event_goes_with_its_comment_and_a_new_one_comes_last() {
    let text = changed(WRITTEN, |draft| draft.remove_event(0).unwrap());
    assert!(!text.contains("The first") && text.contains("# The second.\n[[events]]\nat = \"9s\""), "{text}");
    let outage = [("at", "1m".to_owned()), ("action", "coordinator_outage".to_owned())];
    for before in [&text, SMALL, "duration = '2m'\ntopics.t.partitions = 1\nconsumers.c.count = 1\nevents = []"] {
        assert!(changed(before, |draft| draft.add_event(&outage)).contains("coordinator_outage"));
    }
}

#[test]
fn any_change_to_any_spelling_reads_back_as_the_same_scenario() {
    let inline = "duration = '2m'\ntopics = { orders = { partitions = 2 } }\nconsumers.worker.count = 3\n\
                  config.session.timeout.ms = 9000\nevents = [{ at = '1s', action = 'crash', target = 'worker-1' }]";
    for text in [WRITTEN, &WRITTEN.replace('\n', "\r\n"), inline] {
        changed(text, |draft| draft.set_assignor(Assignor::Uniform));
        changed(text, Draft::make_static);
        for (key, value) in [
            ("max.poll.records", "7"),
            ("session.timeout.ms", "null"),
            ("group.consumer.session.timeout.ms", "50000"),
            ("goal.longest_stall_ms.max", "5s"),
            ("kubernetes.min_ready", "5s"),
            ("rate", r#"[["0s", 1.5], ["5s", 2]]"#),
            ("events.0.for", "5s"),
        ] {
            changed(text, |draft| draft.set(key, value).unwrap());
        }
    }
}

#[test]
fn what_is_shared_is_the_same_scenario_with_no_secret() {
    for text in [WRITTEN, EVERYTHING] {
        let shared = Draft::parse("test.toml", text).unwrap().text_to_share();
        assert!(!shared.contains("hunter"), "{shared}");
        let [one, other] = [&shared, text].map(|text| Scenario::parse("test.toml", text).unwrap().to_toml());
        assert_eq!(one, other);
    }
}
