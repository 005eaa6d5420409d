//! `import --prometheus`, against a small server on loopback.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use percent_encoding::percent_decode_str;
use serde_json::json;

use crate::support::{Printed, Sandbox};

const SECRET: &str = "FAKE-SECRET";
const COMMITTED: &str = "kafka_consumergroup_current_offset";
const EMPTY: &str = r#"{"status":"success","data":{"resultType":"matrix","result":[]}}"#;

#[derive(Clone, Debug)]
struct Request {
    /// The request line and the headers.
    head: String,
    path: String,
    parameters: BTreeMap<String, String>,
}

impl Request {
    fn number(&self, name: &str) -> i64 {
        self.parameters[name].parse().unwrap()
    }

    fn query(&self) -> &str {
        &self.parameters["query"]
    }
}

struct Mock {
    host: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Mock {
    /// `answer` gives the whole response.
    fn new(answer: impl Fn(&Request) -> Vec<u8> + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mock = Self { host: listener.local_addr().unwrap().to_string(), requests: Arc::default() };
        let requests = mock.requests.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let mut reader = BufReader::new(&stream);
                if !reader.fill_buf().is_ok_and(|start| start.starts_with(b"GET ")) {
                    let _ = stream.write_all(&response("400 Bad Request", "", "this is no TLS"));
                    continue;
                }
                let lines = reader.lines().map_while(Result::ok).take_while(|line| !line.is_empty());
                let head = Vec::from_iter(lines).join("\n");
                let (path, parameters) = head.split(' ').nth(1).unwrap().split_once('?').unwrap();
                let parameters = parameters.split('&').filter_map(|parameter| parameter.split_once('='));
                let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
                let parameters = parameters.map(|(name, value)| (name.to_owned(), decoded(value))).collect();
                let request = Request { path: path.to_owned(), parameters, head: head.clone() };
                requests.lock().unwrap().push(request.clone());
                let _ = stream.write_all(&answer(&request));
            }
        });
        mock
    }

    fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    /// `HOST` in the arguments stands for this server. No secret may be printed.
    #[track_caller]
    fn import(&self, status: i32, arguments: &str, variables: &[(&str, &str)]) -> Printed {
        let sandbox = Sandbox::holding("app.properties", "group.id=orders\n");
        let mut command = sandbox.command(&format!("import {}", arguments.replace("HOST", &self.host)));
        let output = command.env_remove("PROMETHEUS_TOKEN").envs(variables.iter().copied()).output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(output.status.code(), Some(status), "{arguments}\n{stdout}{stderr}");
        for secret in [SECRET, "bWU6RkFLRS1TRUNSRVQ"] {
            assert!(!stdout.contains(secret) && !stderr.contains(secret), "{arguments}\n{stdout}{stderr}");
        }
        Printed { stdout, stderr }
    }
}

fn response(status: &str, headers: &str, body: impl AsRef<[u8]>) -> Vec<u8> {
    let (body, length) = (body.as_ref(), body.as_ref().len());
    [format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {length}\r\n{headers}\r\n").as_bytes(), body]
        .concat()
}

/// kafka_exporter's metrics for these groups, which keep up with three partitions of 10 records a second each.
fn exporter(groups: &[&str], request: &Request) -> String {
    let name = request.query().split('{').next().unwrap();
    let times = (request.number("start")..=request.number("end")).step_by(request.number("step") as usize);
    let series = |group: &str, partition: &str, value: fn(i64) -> i64| {
        let topic = if partition.is_empty() { "" } else { "sales" };
        let labels = json!({ "__name__": name, "consumergroup": group, "topic": topic, "partition": partition });
        json!({ "metric": labels, "values": Vec::from_iter(times.clone().map(|at| (at, value(at).to_string()))) })
    };
    let is_asked = |group: &&&str| !request.query().contains("consumergroup=") || request.query().contains(**group);
    let (groups, partitions) = (groups.iter().filter(is_asked), ["0", "1", "2"]);
    let result = match name {
        COMMITTED => groups.flat_map(|group| partitions.map(|it| series(group, it, |at| at * 10 - 20))).collect(),
        "kafka_topic_partition_current_offset" => partitions.map(|it| series("", it, |at| at * 10)).into(),
        "kafka_consumergroup_members" => groups.map(|group| series(group, "", |_| 2)).collect(),
        _ => Vec::new(),
    };
    json!({ "status": "success", "data": { "resultType": "matrix", "result": result } }).to_string()
}

fn prometheus(groups: &'static [&str]) -> Mock {
    Mock::new(|request| response("200 OK", "", exporter(groups, request)))
}

#[test]
fn the_only_group_is_read_for_the_last_hour() {
    let mock = prometheus(&["orders"]);
    let scenario = mock.import(0, "--prometheus http://HOST", &[]).stdout;
    assert!(scenario.contains("Consumer group orders") && scenario.contains("partitions = 3"), "{scenario}");
    let of_group = format!("{COMMITTED}{{consumergroup=\"orders\"}}");
    let pages = Vec::from_iter(mock.requests().into_iter().filter(|request| request.query() == of_group));
    assert_eq!((pages[pages.len() - 1].number("end") - pages[0].number("start"), pages[0].number("step")), (3_600, 5));
    assert!(mock.requests().iter().all(|it| it.path == "/api/v1/query_range" && !it.query().starts_with('{')));
}

#[test]
fn a_long_range_comes_in_pages_that_have_each_point_once() {
    let mock = prometheus(&["orders"]);
    mock.import(0, "--prometheus HOST --group orders --since 2025-01-01 --until 2025-01-08T01:00+01:00", &[]);
    let mut next = 1_735_689_600;
    for page in mock.requests().iter().filter(|request| request.query().starts_with(COMMITTED)) {
        assert_eq!((page.number("start"), page.number("step")), (next, 30));
        assert!((page.number("end") - next) / 30 < 11_000);
        next = page.number("end") + 30;
    }
    assert_eq!(next, 1_735_689_600 + 7 * 86_400 + 30);
}

#[test]
fn times_may_count_back_from_now() {
    let mock = prometheus(&["orders"]);
    mock.import(0, "--prometheus HOST --group orders --since 4m --until now-2m", &[]);
    let (first, now) = (&mock.requests()[0], std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() as i64);
    assert!((120..=121).contains(&(first.number("end") - first.number("start"))) && first.number("step") == 1);
    assert!((240..400).contains(&(now - first.number("start"))));
    assert!(mock.import(2, "--prometheus HOST --since 1h --until 2h", &[]).stderr.contains("there is no time from"));
}

#[test]
fn the_group_comes_from_the_files_or_is_asked_for() {
    let mock = prometheus(&["orders", "audit"]);
    assert!(mock.import(0, "app.properties --prometheus HOST", &[]).stdout.contains("Consumer group orders"));
    assert!(mock.import(2, "--prometheus HOST", &[]).stderr.contains("several groups: audit, orders"));
    let unknown = mock.import(2, r#"--prometheus HOST --group 'a"} or b\'"#, &[]).stderr;
    assert!(
        unknown.contains(r#"kafka_consumergroup_current_offset{consumergroup="a\"} or b\\"} is empty"#),
        "{unknown}"
    );
    assert!(unknown.contains("choose with --group from audit, orders"), "{unknown}");
}

#[test]
fn prefixes_logins_headers_and_selectors_reach_the_server() {
    let cases = [
        ("http://HOST/prometheus/", "/prometheus", "authorization: Bearer FAKE-SECRET"),
        ("http://me:FAKE%2DSECRET@HOST/api/v1", "", "authorization: Basic bWU6RkFLRS1TRUNSRVQ="),
        ("'http://HOST/thanos/graph?g0.expr=up&key=FAKE-SECRET'", "/thanos", "&step=1&key=FAKE-SECRET HTTP"),
        ("HOST --header 'X-Scope-OrgID: FAKE-SECRET' --header=X-Other:1", "", "x-scope-orgid: FAKE-SECRET\nx-other: 1"),
        ("HOST --selector 'topic=\"sales\"' --header 'Authorization: Key FAKE-SECRET'", "", "authorization: Key"),
    ];
    for (arguments, prefix, sent) in cases {
        let mock = prometheus(&["orders"]);
        mock.import(0, &format!("--group orders --since 2m --prometheus {arguments}"), &[("PROMETHEUS_TOKEN", SECRET)]);
        for request in mock.requests() {
            assert!(
                request.path == format!("{prefix}/api/v1/query_range") && request.head.contains(sent),
                "{request:?}"
            );
        }
    }
    let mock = Mock::new(|_| response("200 OK", "", EMPTY));
    mock.import(2, "--prometheus HOST --group orders --selector cluster=eu --selector 'env!~\"t.*\"'", &[]);
    assert_eq!(mock.requests()[0].query(), format!(r#"{COMMITTED}{{consumergroup="orders",cluster="eu",env!~"t.*"}}"#));
}

#[test]
fn an_answer_may_be_compressed_or_partial() {
    let mock = Mock::new(|request| {
        let warning =
            json!([format!("a store is away for {}", request.head.lines().find(|it| it.contains("Bearer")).unwrap())]);
        let body = exporter(&["orders"], request).replacen('{', &format!("{{\"warnings\":{warning},"), 1);
        let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        packed.write_all(body.as_bytes()).unwrap();
        response("200 OK", "Content-Encoding: gzip\r\n", packed.finish().unwrap())
    });
    let printed = mock.import(0, "--prometheus HOST --group orders --since 2m", &[("PROMETHEUS_TOKEN", SECRET)]);
    assert_eq!(printed.stderr.matches("the server warned: a store is away").count(), 1, "{printed:?}");
    assert!(mock.requests()[0].head.contains("accept-encoding: gzip"));
}

#[test]
fn a_refusal_of_the_applications_metrics_leaves_the_offsets() {
    let mock = Mock::new(|request| match request.query().starts_with("spring") {
        true => response("422 No", "", r#"{"status":"error","error":"too many samples"}"#),
        false => response("200 OK", "", exporter(&["orders"], request)),
    });
    let Printed { stdout, stderr } = mock.import(0, "--prometheus HOST --since 2m", &[]);
    assert!(
        stdout.contains("partitions = 3") && stderr.contains("left out: http") && stderr.contains("too many samples"),
        "{stderr}"
    );
}

#[test]
fn each_failure_names_the_query_and_no_secret() {
    type Answer = fn(&Request) -> Vec<u8>;
    let cases: [(Answer, &str); 9] = [
        (
            |it| response("401 Unauthorized", "", format!("me:{SECRET} {}", it.head.replace("query=", ""))),
            "PROMETHEUS_TOKEN",
        ),
        (
            |_| {
                response("422 No", "", json!({ "status": "error", "error": format!("too much, {SECRET}") }).to_string())
            },
            "too much",
        ),
        (
            |_| response("200 OK", "", json!({ "status": "error", "error": format!("late, {SECRET}") }).to_string()),
            "late",
        ),
        (|_| response("404 Not Found", "", "404 page not found"), "any prefix"),
        (|_| response("302 Found", &format!("Location: /login?back={SECRET}\r\n"), ""), "redirects to /login,"),
        (|_| response("200 OK", "Content-Type: text/html\r\n", format!("<p>{SECRET}")), "a web page"),
        (|_| response("200 OK", "", SECRET), "not valid JSON"),
        (|_| response("200 OK", "", json!({ "data": [SECRET] }).to_string()), "does not have the form"),
        (|_| response("200 OK", "", &EMPTY[..40]), "breaks off"),
    ];
    for (answer, words) in cases {
        let arguments =
            "--prometheus 'http://me:FAKE-SECRET@HOST?key=FAKE-SECRET-2' --header 'X-Key: a FAKE-SECRET-3' --group g";
        let message = Mock::new(answer).import(2, arguments, &[]).stderr;
        assert!(
            message.contains(words) && message.contains(&format!("{COMMITTED}{{consumergroup=\"g\"}}")),
            "{message}"
        );
    }
}

#[test]
fn a_slow_server_or_one_without_tls_is_given_up() {
    let mock = Mock::new(|_| {
        std::thread::sleep(std::time::Duration::from_secs(60));
        Vec::new()
    });
    let plain = mock.import(2, "--prometheus https://HOST --group g", &[("PROMETHEUS_TOKEN", SECRET)]).stderr;
    assert!(mock.requests().is_empty() && plain.contains("help:"), "{plain}");
    let slow = mock.import(2, "--prometheus HOST --group g", &[("PROMETHEUS_TIMEOUT", "300ms")]).stderr;
    assert!(slow.contains("timed out after 300 ms") && slow.contains(COMMITTED), "{slow}");
}

#[test]
fn a_redirect_is_followed_only_on_the_same_site() {
    let other = prometheus(&["orders"]);
    let location = format!("Location: http://{}/api/v1/query_range?query=up\r\n", other.host);
    Mock::new(move |_| response("307 Moved", &location, "")).import(
        2,
        "--prometheus HOST",
        &[("PROMETHEUS_TOKEN", SECRET)],
    );
    assert!(other.requests().is_empty());
    let moved = Mock::new(|request| match request.path.starts_with("/new") {
        true => response("200 OK", "", exporter(&["orders"], request)),
        false => response("308 Moved", "Location: /new/api/v1/query_range\r\n", ""),
    });
    moved.import(0, "--prometheus HOST --group orders --since 2m", &[]);
}

#[test]
fn a_mistyped_command_repeats_no_secret() {
    let mock = prometheus(&["orders"]);
    let slips = [
        "http://me:FAKE-SECRET@HOST",
        "--prometheus HOST 'Authorization: Bearer FAKE-SECRET'",
        "--prometheus HOST --header Authorization: Bearer FAKE-SECRET",
        "--prometheus HOST --header FAKE-SECRET",
        "--prometheus HOST --header 'X Key: FAKE-SECRET'",
        "--prometheus HOST --headers 'X-Key: FAKE-SECRET'",
        "--prometheus HOST --since 'http://HOST?key=FAKE-SECRET'",
        "--prometheus http://me:1/FAKE-SECRET@HOST",
        "--prometheus ftp://me:FAKE-SECRET@HOST",
        "--prometheus=http://me:FAKE-SECRET@HOST --prometheus=http://me:FAKE-SECRET@HOST",
        "app.properties --header 'X-Key: FAKE-SECRET'",
    ];
    slips.into_iter().for_each(|arguments| drop(mock.import(2, arguments, &[])));
    assert!(mock.requests().is_empty());
}

#[test]
fn check_and_a_scenarios_import_take_measurements_too() {
    let answer = include_str!("../../import/tests/real/billing/query_range.json");
    let of = |cluster: &str| answer.replace("\"metric\":{", &format!("\"metric\":{{\"cluster\":\"{cluster}\","));
    let sandbox = Sandbox::holding("both.json", of("eu") + &of("us"));
    assert!(sandbox.exits(2, "check both.json").stderr.contains("--selector 'cluster=\"eu\"'"));
    sandbox.ok("check both.json --selector 'cluster=\"eu\"'");
    sandbox.write("mine.toml", "[import]\nfiles = [\"both.json\"]\n");
    assert!(sandbox.exits(2, "describe mine.toml --at 5s").stderr.contains("choose with selector = "));
    sandbox.write("mine.toml", "[import]\nfiles = [\"both.json\"]\nselector = 'cluster=\"eu\"'\n");
    assert!(sandbox.ok("describe mine.toml --at 5s").contains("invoices"));
}
