use crate::import::{DEPLOYMENT, PROPERTIES};
use crate::support::{CRASH, Sandbox};

fn ids(findings: &serde_json::Value) -> Vec<&str> {
    findings["advice"].as_array().unwrap().iter().map(|advice| advice["id"].as_str().unwrap()).collect()
}

#[test]
fn a_users_files_get_advice_with_its_arithmetic_and_a_change() {
    let sandbox = Sandbox::new();
    sandbox.write("c.properties", format!("{PROPERTIES}group.instance.id=${{HOSTNAME}}")).write("app.yaml", DEPLOYMENT);
    let arguments = "check c.properties app.yaml --process-time 1s --rate 5 --partitions 2";
    let expected = ["slow_batch", "spare_capacity", "short_grace", "instance_ids", "idle_members", "eager_list"];
    assert_eq!(ids(&sandbox.json(&format!("{arguments} --json"))[0]), expected);
    let text = sandbox.ok(arguments);
    assert!(text.contains("(400 × 1 s)") && text.matches("change:").count() == expected.len(), "{text}");
    assert!(!text.contains("hunter2"));
}

#[test]
fn nothing_is_advised_on_the_strength_of_an_assumption() {
    let sandbox = Sandbox::new();
    sandbox.write("c.properties", PROPERTIES).write("app.yaml", DEPLOYMENT);
    let text = sandbox.ok("check c.properties app.yaml --set partition.assignment.strategy=cooperative-sticky");
    assert!(text.contains("nothing looks likely to hurt") && text.contains("up to 750 ms each"), "{text}");
}

#[test]
fn every_refusal_is_listed_and_the_status_is_2() {
    let sandbox = Sandbox::new();
    sandbox.write("c.properties", "group.protocol=consumer\nsession.timeout.ms=9000\nmax.poll.records=many");
    let printed = sandbox.exits(2, "check c.properties");
    assert!(printed.stdout.contains("c.properties:2") && printed.stdout.contains("c.properties:3"), "{printed:?}");
}

#[test]
fn scenarios_are_checked_one_by_one_from_files_names_and_standard_input() {
    let sandbox = Sandbox::new();
    let findings = sandbox.write("mine.toml", CRASH).json("check mine.toml crash --json");
    assert_eq!((findings.as_array().unwrap().len(), ids(&findings[0])), (2, vec!["eager_list"]));
    sandbox.command("check -").write_stdin(CRASH).assert().success();
    let printed = sandbox.write("bad.toml", CRASH.replace("partitions", "partitons")).exits(2, "check bad.toml");
    assert!(printed.stderr.contains("did you mean `partitions`"), "{printed:?}");
}

#[test]
fn a_refused_scenario_has_its_entry_in_the_json() {
    let printed = Sandbox::new().exits(2, "check crash join --set max.poll.records=0 --json");
    let findings: serde_json::Value = serde_json::from_str(&printed.stdout).unwrap();
    assert!(findings[1]["refused"][0].as_str().unwrap().contains("max.poll.records"), "{printed:?}");
}

#[test]
fn an_applications_toml_is_told_from_a_scenario_with_a_mistake() {
    let sandbox = Sandbox::holding("app.toml", "[kafka]\ngroup_id = \"g\"\nmax_poll_records = 100");
    assert!(sandbox.ok("check app.toml").contains("100 records a poll"));
    sandbox.write("bad.toml", CRASH.replace("duration", "duraton"));
    assert!(sandbox.exits(2, "check bad.toml").stderr.contains("duraton"));
}

#[test]
fn a_file_that_does_not_parse_has_its_entry_in_the_json() {
    let sandbox = Sandbox::holding("bad.toml", CRASH.replace("\"40s\"", "40s"));
    let printed = sandbox.write("bad.yml", "kafka: [").exits(2, "check bad.toml bad.yml crash --json");
    let findings: serde_json::Value = serde_json::from_str(&printed.stdout).unwrap();
    for (index, words) in ["not valid TOML", "not valid YAML"].into_iter().enumerate() {
        assert!(findings[index]["refused"][0].as_str().unwrap().contains(words), "{printed:?}");
    }
    assert_eq!(findings[2]["name"], "crash");
}
