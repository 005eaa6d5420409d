//! The commands as a shell with no files uses them.

use std::io::Cursor;

use measure::Detail;
use rebalance_sim_library::{Changes, Destination, Format, Input, Reply, Request, Scenarios, compare, run, sweep};
use report::layout::Shown;
use report::page::Page;
use scenario::Draft;
use study::{Merge, Shard, Share, Variant};
use trace::Assignor;

fn crash() -> Input {
    let text = r#"
        duration = "1m"
        topics.orders = { partitions = 4, rate = 100 }
        consumers.worker = { count = 2, process_time = "1ms" }
        events = [{ at = "5s", action = "crash", target = "worker-1" }]
        expect.longest_stall_ms.max = 1000"#;
    let set = [("session.timeout.ms".to_owned(), "10000".to_owned())];
    Changes { set: &set, ..Changes::default() }.apply(Draft::parse("crash.toml", text).unwrap()).unwrap()
}

fn request(page: Option<&str>) -> Request<'static> {
    Request {
        seeds: Some(2),
        format: Format::Styled,
        page: page.map(Destination::new),
        command: "it".into(),
        progress: &(),
    }
}

fn names<T>(reply: &Reply<T>) -> Vec<&str> {
    sorted(reply.files.iter().map(|(name, _)| name.as_str()).collect())
}

fn sorted(mut names: Vec<&str>) -> Vec<&str> {
    names.sort();
    names
}

#[test]
fn a_run_yields_the_files_that_it_announced_even_if_it_misses_an_expectation() {
    let reply = run::run(&crash(), &request(Some("here.html")), |_| {}).unwrap();
    assert_eq!(names(&reply), sorted(run::file_names(Some(2))));
    assert!(reply.text.contains("here.html"), "{}", reply.text);
    assert!(reply.result.runs.iter().all(|run| (7_000..14_000).contains(&run.summary.longest_stall_ms)));
    assert_eq!(reply.status.unwrap_err().status(), 1);
}

#[test]
fn no_files_are_rendered_unless_the_page_has_a_place() {
    let reply =
        compare::compare(&Scenarios::new(&[("crash.toml".into(), crash())]), &[], false, &request(None)).unwrap();
    assert_eq!((reply.result.variants.len(), reply.files.len()), (6, 0));
}

#[test]
fn a_sweep_keeps_its_journal_in_a_buffer() {
    let axes = vec!["heartbeat.interval.ms=1000,3000".parse().unwrap()];
    let plan = sweep::plan(Scenarios::new(&[("crash.toml".into(), crash())]), axes, 2).unwrap();
    let mut journal = Vec::new();
    plan.begin(Shard::WHOLE, "it".into(), &mut journal).unwrap();
    plan.play(Shard::WHOLE, 0, &mut journal, &()).unwrap();
    let merge = Merge::new(Vec::from_iter(Share::read("journal".into(), Cursor::new(journal)).unwrap())).unwrap();

    let mut lines = [0, 0];
    let count = |table: usize, rows: Vec<u8>| {
        lines[table] += rows.iter().filter(|&&byte| byte == b'\n').count();
        Ok(())
    };
    let reply = sweep::conclude(merge, &[], count, &request(Some("here.html"))).unwrap();
    assert_eq!(lines, [1 + 4, 1 + 2]);
    assert_eq!(sorted([names(&reply), sweep::TABLES.into()].concat()), sorted(sweep::file_names()));
}

#[test]
fn a_comparison_keeps_no_trace_and_draws_what_a_run_with_one_would() {
    // The run ends within an assign callback, which the story must still blame.
    let text = r#"
        duration = "9m"
        topics.orders = { partitions = 40, rate = 100 }
        consumers.worker = { count = 3, process_time = "1ms" }
        consumers.late = { count = 0, on_assign = "2m" }
        events = [
            { at = "5s", action = "stop", target = "worker-1", for = "10s", every = "30s", until = "7m" },
            { at = "8m", action = "scale", target = "late", count = 1 },
        ]"#;
    let input = Changes::default().apply(Draft::parse("churn.toml", text).unwrap()).unwrap();
    let scenarios = Scenarios::new(&[("churn.toml".into(), input)]);
    let reply = compare::compare(&scenarios, &[Assignor::Range], false, &request(Some("here.html"))).unwrap();
    let Variant { scenario, outcome, .. } = &reply.result.variants[0];
    let traced = study::run(scenario, scenario.seed, Detail::Full).unwrap();

    let [kept, all] = [outcome, &traced].map(|outcome| outcome.history.as_ref().unwrap().events.len());
    assert!(kept * 10 < all, "{kept} of {all} events");
    let [page, traced_page] = [outcome, &traced].map(|outcome| {
        Page { runs: vec![Shown { label: "", scenario, outcome, sample: None }; 2], ..Page::default() }.html()
    });
    assert!(page.contains("late-0 held orders-39 up in a rebalance callback"));
    assert!(page == traced_page);
}
