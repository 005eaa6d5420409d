use serde_json::{Value, json};

use crate::support::Sandbox;

const CASE: &str =
    r#"{"assignor":"range","topics":{"t":3},"members":[{"id":"b","topics":["t"]},{"id":"a","topics":["t"]}]}"#;

fn lines(stdout: &str) -> Vec<Value> {
    stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn assignment() -> Value {
    json!({ "a": { "t": [0, 1] }, "b": { "t": [2] } })
}

#[test]
fn a_file_and_standard_input_get_the_same_answer() {
    let sandbox = Sandbox::new();
    let answer = sandbox.write("case.jsonl", CASE).ok("assign case.jsonl");
    assert_eq!(lines(&answer)[0]["assignment"], assignment());
    for arguments in ["assign", "assign -"] {
        sandbox.command(arguments).write_stdin(CASE).assert().success().stdout(answer.clone());
    }
}

#[test]
fn other_keys_pass_through_and_an_earlier_answer_is_replaced() {
    let case = CASE.replacen('{', r#"{"note":[1.50],"assignment":{},"error":"old","#, 1);
    let answer = Sandbox::new().write("case.jsonl", case).ok("assign case.jsonl");
    assert!(answer.contains(r#""note":[1.50]"#) && !answer.contains("error"), "{answer}");
    assert_eq!(answer.matches("assignment").count(), 1);
    assert_eq!(lines(&answer)[0]["assignment"], assignment());
}

#[test]
fn a_file_as_people_save_it_gets_the_same_answer() {
    let typed = CASE.replace("range", " Range").replace(":3", r#": "3.0""#).replace(r#"["t"]"#, r#"["t", "t"]"#);
    let answer = Sandbox::new().write("case.jsonl", format!("\u{feff}{typed} \r\n\r\n")).json("assign case.jsonl");
    assert_eq!(answer["assignment"], assignment());
}

#[test]
fn a_bad_line_is_named_and_the_rest_are_answered() {
    let printed =
        Sandbox::new().write("cases.jsonl", format!("{CASE}\n\n{{\n{CASE}\n7\n")).exits(2, "assign cases.jsonl");
    let answers = lines(&printed.stdout);
    assert_eq!([&answers[0]["assignment"], &answers[2]["assignment"]], [&assignment(); 2]);
    assert_eq!([&answers[1]["line"], &answers[3]["line"]], [3, 5]);
    assert!(printed.stderr.contains("cases.jsonl:3: ") && printed.stderr.contains("2 bad lines"), "{printed:?}");
}

#[test]
fn each_mistake_is_explained() {
    let both_own = CASE.replace("range", "uniform").replace(r#""id""#, r#""owned":{"t":[1]},"id""#);
    let crowd = format!("[{}{{", r#"{"id":"","topics":[]},"#.repeat(99_999));
    for (case, message) in [
        (CASE.replace("range", "rang"), r#"unknown assignor "rang": use one of range, roundrobin"#),
        (CASE.replace(r#""id":"a""#, r#""id":"a","owns":{}"#), "unknown field `owns`"),
        (CASE.replace("members", "consumers"), "missing field `members`"),
        (CASE.replace(r#""b""#, r#""a""#), r#"two members have the id "a""#),
        (CASE.replace(r#""id""#, r#""instance_id":"p","id""#), r#"two members have the instance_id "p""#),
        (CASE.replace(":3", ":-3"), "-3 is out of range at column"),
        (CASE.replace(":3", ":3.5"), "expected a whole number, found 3.5"),
        (CASE.replace(":3", ":2000001"), "2000001 partitions is over the limit of 2000000"),
        (CASE.replace("[{", &crowd), "100001 members is over the limit of 100000"),
        (CASE.replace(":3", r#":3,"t":4"#), r#"the key "t" is repeated"#),
        (format!("[{CASE}]"), "expected an object"),
        (both_own, r#"two members own partition 1 of "t""#),
        (" ".repeat((64 << 20) + 1), "over the limit of 64 MB"),
    ] {
        let stderr = Sandbox::new().write("case.jsonl", case).exits(2, "assign case.jsonl").stderr;
        assert!(stderr.contains("case.jsonl:1: ") && stderr.contains(message), "{message}: {stderr}");
    }
}

#[test]
fn a_missing_file_is_bad_input() {
    assert!(Sandbox::new().exits(2, "assign none.jsonl").stderr.contains("cannot read none.jsonl"));
}
