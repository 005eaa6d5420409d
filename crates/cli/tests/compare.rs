use serde_json::Value;

use crate::support::{CRASH, Sandbox};

pub fn labels(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|variant| variant["label"].as_str().unwrap()).collect()
}

#[test]
fn one_file_gets_six_assignors_with_the_figures_that_run_gives() {
    let sandbox = Sandbox::crash();
    let variants = &sandbox.json("compare crash.toml --json --no-files --seed 7")["variants"];
    assert_eq!(labels(variants), ["range", "roundrobin", "sticky", "cooperative-sticky", "uniform", "server-range"]);
    for variant in variants.as_array().unwrap() {
        let alone = sandbox.json(&format!("run crash.toml --json --no-files --seed 7 --assignor {}", variant["label"]));
        for key in ["verdict", "longest_stall_ms", "duplicates", "members"] {
            assert_eq!(variant[key], alone[key], "{key} of {}", variant["label"]);
        }
    }
}

#[test]
fn the_answer_fits_the_terminal_and_says_what_was_dropped_or_cut_short() {
    let text = Sandbox::crash().ok("compare crash.toml --no-files --seeds 3");
    assert!(text.starts_with("Stalled: uniform, server-range."), "the broker's 45 s session outlasts the run: {text}");
    assert!(text.contains("ends during a stall with uniform and server-range"), "{text}");
    assert!(text.contains("median and range over 3 seeds") && text.contains("session.timeout.ms"), "{text}");
    assert_eq!(text.matches("Dropped").count(), 1, "{text}");
    assert!(text.lines().all(|line| line.chars().count() <= 100), "{text}");
}

#[test]
fn assignors_that_the_client_lacks_are_left_out_and_named() {
    let sandbox = Sandbox::crash();
    let command = "compare crash.toml --no-files --seeds 1 --set client=librdkafka";
    assert_eq!(labels(&sandbox.json(&format!("{command} --json"))["left_out"]), ["sticky"]);
    assert!(sandbox.ok(command).contains("Left out sticky: not offered by the librdkafka client."));
    assert!(sandbox.exits(2, &format!("{command} --assignors sticky")).stderr.contains("nothing could be run"));
}

#[test]
fn static_members_sit_out_a_restart() {
    let sandbox = Sandbox::crash();
    sandbox.write("restart.toml", CRASH.replace("\"crash\"", "\"stop\"\nfor = \"3s\""));
    let variants = &sandbox.json("compare restart.toml --assignors Range --static --json --no-files")["variants"];
    assert_eq!(labels(variants), ["range", "range + static"]);
    assert!(variants[0]["rebalances"].as_i64() > Some(0));
    assert_eq!(variants[1]["rebalances"], 0);
}

#[test]
fn several_files_keep_their_own_settings_and_are_told_apart() {
    let sandbox = Sandbox::crash();
    sandbox.write("new/crash.toml", CRASH.replace("10000", "20000"));
    let variants = &sandbox.json("compare crash.toml new/crash.toml --seeds 3 --json --no-files")["variants"];
    assert_eq!(labels(variants), ["crash.toml", "new/crash.toml"]);
    assert_eq!(variants[1]["runs"].as_array().unwrap().len(), 3);
    let stall = |index: usize| variants[index]["median"]["longest_stall_ms"].as_f64().unwrap();
    assert!(stall(1) > stall(0) + 7_000.0);
}

#[test]
fn each_saved_scenario_repeats_its_run() {
    let sandbox = Sandbox::crash();
    sandbox.ok("compare crash.toml --assignors range,uniform --seed 5 --out out");
    assert!(sandbox.read("out/stall-windows.svg").contains("uniform"));
    assert!(sandbox.read("out/report.html").contains("uniform"));
    assert_eq!(sandbox.read("out/compare.csv").lines().count(), 3);
    let saved: Value = serde_json::from_str(&sandbox.read("out/compare.json")).unwrap();
    let again = sandbox.json("run out/uniform.scenario.toml --json --no-files");
    assert_eq!(again["stalled_partition_ms"], saved["variants"][1]["stalled_partition_ms"]);
}

#[test]
fn markdown_keeps_a_name_as_text() {
    let sandbox = Sandbox::crash();
    sandbox.write("a|<b>.toml", CRASH);
    let text = sandbox.ok("compare crash.toml 'a|<b>.toml' --markdown --no-files --seeds 2");
    assert!(text.contains(r"| a\|\<b\> "), "{text}");
    assert!(text.contains("```\nrebalance-sim compare crash.toml 'a|<b>.toml' --seeds 2\n```"), "{text}");
}

#[test]
fn a_goal_is_held_only_against_the_files_that_have_one() {
    let sandbox = Sandbox::crash();
    sandbox.write("strict.toml", format!("{CRASH}\n[goal]\nlongest_stall_ms = {{ max = 1 }}"));
    let text = sandbox.ok("compare crash.toml strict.toml --markdown --no-files --seeds 2");
    assert!(text.contains("by strict; the rest have no goal") && !text.contains("None meets"), "{text}");
}

#[test]
fn the_first_line_quotes_the_figures_of_those_that_it_names() {
    let sandbox = Sandbox::crash();
    for (name, session) in [("a", "20000"), ("b", "21500"), ("c", "30000"), ("late", "60000")] {
        sandbox.write(&format!("{name}.toml"), CRASH.replace("10000", session).replace("40s", "55s"));
    }
    let flags = "--assignors cooperative-sticky --seeds 1 --no-files";
    let variants = sandbox.json(&format!("compare a.toml b.toml {flags} --json"))["variants"].clone();
    let [a, b] =
        [0, 1].map(|index| (variants[index]["median"]["stalled_partition_ms"].as_f64().unwrap() / 1e3).round());
    let said = |files: &str| sandbox.ok(&format!("compare {files} {flags}")).replace('\n', " ");
    let (text, span) = (said("a.toml b.toml"), format!("{a} to {b} partition-seconds"));
    assert!(a < b && text.contains(&format!("Partitions stall about equally: {span}.")), "{text}");
    let text = said("a.toml b.toml c.toml late.toml");
    assert!(text.contains("Of the 3 that end healthy, partitions stall least") && text.contains(&span), "{text}");
}
