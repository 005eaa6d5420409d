//! The forms in which answers and scrapes are saved.

use std::fmt::Write;

use super::*;
use crate::evidence::Key;

fn three_readings() -> Vec<Value> {
    log("", &[100, 200, 300], &[90, 190, 250])
}

fn expected() -> [(Vec<i64>, Vec<i64>); 1] {
    [(vec![100, 200, 300], vec![10, 10, 50])]
}

/// `form` gives each scrape's heading and each sample's ending, from the Unix time.
fn scrapes(form: impl Fn(i64) -> (String, String)) -> String {
    let mut text = String::new();
    for (at, end, committed) in [(START, "100", 90), (START + 10, "2.0e+02", 190), (START + 20, "300.0", 250)] {
        let (heading, ending) = form(at);
        writeln!(text, "{heading}\n# HELP go_goroutines How many.\n# TYPE go_goroutines gauge\ngo_goroutines 7")
            .unwrap();
        writeln!(text, r#"{END}{{partition="0",topic="a",note="a \"}}\" b",}} {end}{ending}"#).unwrap();
        writeln!(text, r#"{COMMITTED}{{consumergroup="g", partition="0", topic="a"}} {committed}{ending}"#).unwrap();
        writeln!(text, "kafka_consumergroup_members{{consumergroup=\"g\"}} 3{ending}\n# EOF").unwrap();
    }
    text
}

#[test]
fn a_real_groups_describes_and_answer_show_the_same() {
    let (described, answered) = (evidence(DESCRIBES), evidence(ANSWER));
    assert_eq!(described.series().start.to_string(), "2027-01-02T10:18:48Z");
    assert_eq!(described.seconds(), Vec::from_iter((0..46).map(|index| index * 5)));
    assert_eq!(described.seconds(), answered.seconds());
    assert_eq!(described.sizes(), answered.sizes());
    assert_eq!(described.logs().len(), 12);
    for ((ends, lags), (their_ends, their_lags)) in described.logs().into_iter().zip(answered.logs()) {
        assert_eq!((ends, &lags[1..]), (their_ends, &their_lags[1..]));
    }
}

#[test]
fn answers_are_read_however_they_were_saved() {
    let all = three_readings();
    let (whole, parts) = (answer(&all), [answer(&all[..1]), answer(&all[1..])]);
    let pretty = |text: &str| format!("{:#}", text.parse::<Value>().unwrap());
    let values_first = |it: &Value| format!(r#"{{"values":{},"metric":{}}}"#, it["values"], it["metric"]);
    let forms = [
        pretty(&whole).replace('\n', "\r\n"),
        parts.concat(),
        format!("\u{feff}{}\n\n{}\n", pretty(&parts[0]), parts[1]),
        pretty(&format!("[{}]", parts.join(","))),
        format!("HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n\r\n{whole}"),
        whole.replace(END, &END.to_uppercase()),
        whole.repeat(2),
        format!(r#"{{"data":{{"result":[{}]}}}}"#, all.iter().map(values_first).collect::<Vec<_>>().join(",")),
        format!("\u{feff}{}\u{feff}{}", parts[0], parts[1]),
    ];
    for form in forms {
        assert_eq!(evidence(&form).logs(), expected(), "{form}");
    }
    let wide = Vec::from_iter(format!("\u{feff}{whole}").encode_utf16().flat_map(u16::to_le_bytes));
    assert_eq!(attempt(&[wide], &Options::default()).unwrap().logs(), expected());
    assert_eq!(attempt(&parts, &Options::default()).unwrap().logs(), expected());
}

#[test]
fn instant_answers_in_any_order_make_a_series_and_one_is_a_snapshot() {
    let instant = |index: usize| {
        let vector =
            three_readings().into_iter().map(|it| json!({ "metric": it["metric"], "value": it["values"][index] }));
        answer(&Vec::from_iter(vector)).replace("matrix", "vector")
    };
    assert_eq!(attempt(&[instant(2), instant(0), instant(1)], &Options::default()).unwrap().logs(), expected());
    let snapshot = evidence(&instant(2));
    assert!(snapshot.measured.is_none());
    assert_eq!((snapshot.topics["a"].partitions, snapshot.topics["a"].lag.as_ref().unwrap().0.total), (1, 50));
}

#[test]
fn scrapes_take_their_times_from_samples_or_dates() {
    let forms: [fn(i64) -> (String, String); 4] = [
        |at| (String::new(), format!(" {at}000")),
        |at| (String::new(), format!(" {at}.000 # {{trace_id=\"x\"}} 1")),
        |at| (at.to_string(), String::new()),
        |at| (format!("Sat Jan  2 11:00:{:02} CET 2027", at - START), String::new()),
    ];
    for form in forms {
        let read = evidence(&scrapes(form));
        assert_eq!((read.series().start.as_second(), read.seconds()), (START, vec![0, 10, 20]));
        assert_eq!((read.logs(), read.sizes()), (expected().into(), vec![Some(3); 3]));
    }
}

#[test]
fn of_undated_scrapes_the_last_counts() {
    let read = evidence(&scrapes(|_| Default::default()));
    assert_eq!((read.topics["a"].lag.as_ref().unwrap().0.total, read.number(Key::Members)), (50, Some(3)));
    read.says("a line from `date` before each");
}

#[test]
fn a_broken_sample_is_told_of() {
    let text = scrapes(|at| (at.to_string(), String::new())) + COMMITTED + "{consumergroup=\"g\", part";
    evidence(&text).says("file1:25: this sample cannot be read");
}

#[test]
fn a_useless_answer_says_why_and_names_the_queries_to_save() {
    let cases = [
        (
            r#"{"status":"error","errorType":"bad_data","error":"too many points"}"#.to_owned(),
            "is an error: too many points",
        ),
        (answer(&[]), "this answer is empty"),
        (answer(&[json!({ "metric": { "topic": "a" }, "values": [[START, "1"]] })]), "rate() or sum()"),
        (r#"{"status":"success","data":{"resultType":"scalar","result":[1798884000.5,"1"]}}"#.to_owned(), "rate()"),
        (answer(&[series("node_load1", "", [1, 2])]), "no metric that is read"),
        ("# TYPE node_load1 gauge\nnode_load1 0.5\n".to_owned(), "no metric that is read"),
        (answer(&[series("kafka_consumergroup_members", "consumergroup=g", [1, 2])]), "no offsets"),
        (
            answer(&[series("kafka_consumergroup_lag", "consumergroup=g topic=a partition=0", [1, 2])]),
            "no offsets to tell",
        ),
    ];
    for (text, why) in cases {
        let message = refusal(&text, &Options::default());
        assert!(message.starts_with("file1") && message.contains(why) && message.contains(END), "{message}");
    }
    attempt(&[answer(&three_readings()), answer(&[])], &Options::default())
        .unwrap()
        .says("file2:1: this answer is empty");
}

#[test]
fn a_damaged_answer_is_refused_with_its_line() {
    let whole = format!("{:#}", answer(&three_readings()).parse::<Value>().unwrap());
    let cut = Vec::from_iter(whole.lines().take(12)).join("\n");
    assert!(refusal(&cut, &Options::default()).starts_with("file1:12: the answer breaks off"));
    assert!(refusal(&whole.replace("1798884010", "17"), &Options::default()).contains("no Unix time"));
    assert!(refusal(&whole.replace("\"200\"", "\"lots\""), &Options::default()).contains("does not have the form"));
}

#[test]
fn a_warning_in_an_answer_is_passed_on() {
    let text = answer(&three_readings()).replacen('{', r#"{"warnings":["a store\nis away"],"#, 1);
    evidence(&text).says("the server warned: a store is away");
}

#[test]
fn flags_choose_the_group_and_the_time_and_must_have_an_effect() {
    let other = series(COMMITTED, "consumergroup=h topic=a partition=0", [1, 2, 3]);
    let text = answer(&[three_readings(), vec![other]].concat());
    let of = |group: &str| Options { group: Some(group.into()), ..Options::default() };
    assert!(refusal(&text, &Options::default()).contains("several groups: g, h"));
    assert!(refusal(&text, &of("i")).contains("no group `i`, only g, h"));
    assert_eq!(attempt(&[&text], &of("g")).unwrap().logs(), expected());

    let since = |time: &str| Options { since: Some(time.parse().unwrap()), ..of("g") };
    for time in ["2027-01-02 10:00:05", "10:00:10", "2027-01-02T12:00:10+02:00", "1798884010"] {
        assert_eq!(attempt(&[&text], &since(time)).unwrap().logs()[0].0, [200, 300], "{time}");
    }
    let until = Options { until: Some("10:00:10".parse().unwrap()), ..since("2027-01-01 23:00") };
    assert_eq!(attempt(&[&text], &until).unwrap().logs()[0].0, [100, 200]);
    assert!(refusal(&text, &since("2027-01-03")).contains("from 2027-01-02T10:00:00Z to 2027-01-02T10:00:20Z"));
    assert!(refusal(&scrapes(|_| Default::default()), &since("10:00")).contains("--since would have no effect"));
    assert!(refusal(DESCRIBES, &selecting("a=b")).contains("--selector would have no effect"));
    assert!(refusal(ANSWER, &selecting("a!=b")).contains("would have no effect: no metric"));
    assert!(refusal(ANSWER, &selecting("a=b")).contains("no offsets in file1 match --selector a=\"b\""));
}

#[test]
fn the_account_has_a_line_for_each_metric() {
    let items = evidence(&scrapes(|at| (at.to_string(), String::new()))).account.items(|_, _| crate::Fate::Taken);
    let fates =
        Vec::from_iter(items.iter().map(|item| (item.origin.line, &*item.key, item.fate == crate::Fate::Taken)));
    assert_eq!(
        fates,
        [(4, "go_goroutines", false), (5, END, true), (6, COMMITTED, true), (7, "kafka_consumergroup_members", true)]
    );
}

#[test]
fn too_many_samples_are_thinned_and_too_many_series_refused() {
    use crate::measured::store::{MOST_SAMPLES_EACH, MOST_SERIES, Store};
    let (mut store, origin) = (Store::default(), crate::Origin::default());
    let id = store.open(END, Default::default(), &origin).unwrap();
    (0..=MOST_SAMPLES_EACH as i64).for_each(|at| store.push(id, trace::Time::from_secs(START + at), at as f64));
    assert_eq!(store.spacing, Some(trace::Time::from_secs(2)));
    assert!(
        store.series(END).flat_map(|it| it.samples()).map(|it| it.1 as usize).eq((0..=MOST_SAMPLES_EACH).step_by(2))
    );
    let refused =
        (1..).find(|number: &usize| store.open(END, [("n".into(), number.to_string())].into(), &origin).is_err());
    assert_eq!(refused, Some(MOST_SERIES));
}

#[test]
fn what_came_in_place_of_an_answer_is_told_of() {
    evidence(&(answer(&three_readings()) + "\n<html>502</html>\n")).says("file1:2: this is no answer or scrape");
}

#[test]
fn a_label_stays_text_in_the_scenario() {
    let odd = series(COMMITTED, "consumergroup=ODD topic=a partition=0", [1, 2, 3]);
    let text = answer(&[three_readings(), vec![odd]].concat()).replace("ODD", r#"h\"\nseed = 7\n\u001b[1m"#);
    for group in ["g", "h\"\nseed = 7\n\u{1b}[1m"] {
        let options = Options { group: Some(group.into()).filter(|_| group != "g"), ..Options::default() };
        let mut files = Files::new(&options);
        files.read("answer", text.as_bytes()).and_then(|()| files.read("settings", &b"group.id=g"[..])).unwrap();
        let imported = files.import().unwrap();
        assert!(!imported.text.contains("\nseed = 7\n") && !imported.text.contains('\u{1b}'), "{}", imported.text);
    }
}
