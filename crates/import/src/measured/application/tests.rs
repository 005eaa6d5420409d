use trace::Time;

use super::metrics::*;
use super::{ROUNDS, Store, Subject, queries, read};
use crate::Origin;
use crate::evidence::Evidence;
use crate::measured::{Application, Cost, Life};

const EPOCH: i64 = 1_800_000_000;
const END: i64 = 1_200;
const STEP: usize = 10;
/// Of the group `orders`, each second.
const RATE: f64 = 100.0;

const POD: &str = "namespace=shop pod=orders-7d9f8c6b5-x2x4z";
const OTHER_POD: &str = "namespace=shop pod=audit-5c6d7f8b9-q2w4r";

#[derive(Default)]
struct Scraped {
    store: Store,
    workload: Option<&'static str>,
}

struct Read {
    application: Application,
    lives: Vec<Life>,
    notes: String,
}

fn at(seconds: i64) -> Time {
    Time::from_secs(seconds)
}

fn epoch(seconds: i64) -> f64 {
    (EPOCH + seconds) as f64
}

impl Scraped {
    /// `value` is of the seconds since the start, and NaN where there is no sample.
    fn add(&mut self, metric: &str, labels: &str, value: impl Fn(f64) -> f64) -> &mut Self {
        assert!(is_read(metric));
        let labels = labels.split(' ').filter_map(|one| one.split_once('='));
        let labels = labels.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        let id = self.store.open(metric, labels, &Origin { file: "scrape.txt".into(), line: 1 }).unwrap();
        for second in (0..=END).step_by(STEP) {
            self.store.push(id, at(EPOCH + second), value(second as f64));
        }
        self
    }

    fn timer(&mut self, labels: &str, calls: impl Fn(f64) -> f64, seconds_each: f64) -> &mut Self {
        self.add(CALLS, labels, &calls).add(SECONDS, labels, |t| calls(t) * seconds_each)
    }

    fn client(&mut self, labels: &str, records: impl Fn(f64) -> f64) -> &mut Self {
        self.add(CONSUMED[0], labels, records)
    }

    /// One process with the group's only consumer.
    fn with_a_client() -> Self {
        let mut scraped = Self::default();
        scraped.client(&format!("{POD} client_id=consumer-orders-1"), steady);
        scraped
    }

    fn subject(&self) -> Subject<'static> {
        let (start, end, records) = (at(EPOCH), at(EPOCH + END), RATE as i64 * END);
        Subject { group: "orders", topics: vec!["shop.orders"], workload: self.workload, start, end, records }
    }

    fn read(&mut self) -> Read {
        self.store.settle();
        let mut remarks = Evidence::default();
        let (application, lives) = read(&self.store, &self.subject(), &mut remarks);
        let notes = Vec::from_iter(remarks.notes.iter().map(|note| note.text.as_str())).join("\n");
        Read { application, lives: lives.map(|told| told.value).unwrap_or_default(), notes }
    }
}

impl Read {
    fn cost(&self) -> Cost {
        self.application.cost.as_ref().unwrap_or_else(|| panic!("no cost: {}", self.notes)).value
    }

    #[track_caller]
    fn costs(&self, ms: f64) -> &Self {
        assert!((self.cost().mean / 1e3 / ms - 1.0).abs() < 0.01, "{:?}\n{}", self.cost(), self.notes);
        self
    }

    #[track_caller]
    fn says(&self, words: &str) -> &Self {
        assert!(self.notes.contains(words), "{}", self.notes);
        self
    }

    fn spans(&self) -> Vec<(i64, i64)> {
        self.lives.iter().map(|life| (life.first_seen.ms() / 1_000, life.last_seen.ms() / 1_000)).collect()
    }

    fn startups(&self) -> &[Time] {
        &self.application.startups.as_ref().unwrap().value
    }
}

fn steady(t: f64) -> f64 {
    5_000.0 + RATE * t
}

fn within(from: f64, to: f64, value: impl Fn(f64) -> f64) -> impl Fn(f64) -> f64 {
    move |t| if (from..=to).contains(&t) { value(t) } else { f64::NAN }
}

/// The process is killed after 500 s, starts again at 520 s, and is scraped from 530 s.
fn restarted(before: impl Fn(f64) -> f64, after: impl Fn(f64) -> f64) -> impl Fn(f64) -> f64 {
    move |t| if t <= 500.0 { before(t) } else { within(530.0, 1e9, &after)(t) }
}

#[test]
fn an_observation_names_its_group() {
    let mut scraped = Scraped::default();
    scraped.timer(&format!("{POD} {}=orders error=none", super::threads::GROUP_LABEL), steady, 0.004);
    scraped.timer(&format!("{POD} {}=audit spring_kafka_listener_id=b-0", super::threads::GROUP_LABEL), steady, 0.009);
    let read = scraped.read();
    assert!(read.costs(4.0).application.is_spring);
    assert_eq!((read.cost().records, read.notes.as_str()), (120_000, ""));
}

#[test]
fn a_plain_timer_goes_with_the_groups_clients() {
    let mut scraped = Scraped::with_a_client();
    scraped.client(&format!("{OTHER_POD} client_id=consumer-orders-retry-1 topic=retries"), steady);
    scraped.timer(&format!("{POD} name=c-0"), steady, 0.004).timer(&format!("{OTHER_POD} name=c-0"), steady, 0.009);
    scraped.read().costs(4.0);
}

#[test]
fn another_group_on_the_same_topic_is_not_taken_for_its_count() {
    let mut scraped = Scraped::default();
    scraped.client(&format!("{OTHER_POD} client_id=consumer-audit-1 topic=shop_orders"), steady);
    let read = scraped.timer(&format!("{OTHER_POD} name=c-0"), steady, 0.009).read();
    assert!(read.says("left out").application.cost.is_none() && read.lives.is_empty());
}

#[test]
fn of_two_listeners_in_a_process_the_count_picks_one() {
    let mut scraped = Scraped::with_a_client();
    scraped.client(&format!("{POD} client_id=consumer-audit-2"), |t| 7.0 * t);
    for thread in 0..2 {
        scraped.timer(&format!("{POD} name=container#0-{thread}"), |t| 3.5 * t, 0.09);
        scraped.timer(&format!("{POD} name=container#1-{thread}"), |t| steady(t) / 2.0, 0.004);
    }
    scraped.read().costs(4.0).says("count as many records");
}

#[test]
fn two_services_that_both_fit_give_nothing_until_one_is_named() {
    let mut scraped = Scraped::default();
    scraped.timer(&format!("{POD} name=c-0"), steady, 0.004).timer(&format!("{OTHER_POD} name=c-0"), steady, 0.009);
    assert!(scraped.read().says("unclear which in shop/audit, shop/orders").application.cost.is_none());
    scraped.workload = Some("audit");
    scraped.read().costs(9.0);
    scraped.workload = Some("billing");
    assert!(scraped.read().application.cost.is_none());
}

#[test]
fn a_test_environment_with_the_same_group_is_told_by_its_count() {
    let mut scraped = Scraped::with_a_client();
    let staging = "namespace=staging pod=orders-0";
    scraped.client(&format!("{staging} client_id=consumer-orders-1"), |t| t);
    scraped.timer(&format!("{POD} name=c-0"), steady, 0.004).timer(&format!("{staging} name=c-0"), |t| t, 0.5);
    assert_eq!(scraped.read().costs(4.0).lives.len(), 1);
}

#[test]
fn clients_with_ids_of_their_own_are_found_by_topic_in_the_jmx_exporters_spellings() {
    for (spelling, label) in [(0, "clientId"), (1, "client_id"), (2, "clientId"), (3, "client_id")] {
        let mut scraped = Scraped::default();
        for host in ["a", "b"] {
            let client = format!("job=jmx instance={host}:9404 {label}=reader-{host}1f3");
            scraped.add(CONSUMED[spelling], &client, |t| steady(t) / 2.0);
            for topic in ["shop_orders", "shop.orders"] {
                scraped.add(CONSUMED[spelling], &format!("{client} topic={topic}"), |t| steady(t) / 2.0);
            }
            // Half of the time in `poll()`.
            scraped.add(POLL_IDLE[spelling % 2], &client, |_| 1.0 / 3.0);
        }
        let read = scraped.read();
        assert!(read.costs(10.0).cost().is_rough && !read.application.is_spring);
        assert_eq!(read.spans(), [(0, END); 2]);
    }
}

#[test]
fn the_time_not_spent_waiting_gives_a_cost_unless_another_thread_waits() {
    let (client, mut scraped) = (format!("{POD} client_id=consumer-orders-1"), Scraped::with_a_client());
    let hung_for_100_s = |t: f64| t.min(500.0) + (t - 600.0).max(0.0);
    scraped.add(IO_WAIT[0], &client, |t| 0.7e9 * hung_for_100_s(t)).add(POLL_IDLE[0], &client, |_| 1.0 / 3.0);
    assert!(scraped.read().costs(3.0).cost().is_rough);
    scraped.add(NETWORK_THREAD[0], &client, |_| 50.0).read().costs(5.0);
}

#[test]
fn two_replicas_of_prometheus_count_once_and_fill_each_others_gaps() {
    let mut scraped = Scraped::default();
    scraped.timer(&format!("{POD} name=c-0 prometheus_replica=0"), within(0.0, 800.0, steady), 0.004);
    scraped.timer(&format!("{POD} name=c-0 prometheus_replica=1"), within(500.0, 1e9, |t| steady(t - 7.0)), 0.004);
    let read = scraped.read();
    assert_eq!((read.costs(4.0).cost().records, read.spans()), (120_000, vec![(0, END)]));
}

#[test]
fn a_batch_listeners_time_is_shared_among_its_records() {
    for mut scraped in [Scraped::with_a_client(), Scraped::default()] {
        let read = scraped.timer(&format!("{POD} name=orders-0"), |t| steady(t) / 20.0, 0.06).read();
        assert_eq!(read.costs(3.0).says("one call for 20.0 records").cost().quantiles, None);
    }
}

#[test]
fn failed_calls_are_told_and_are_no_part_of_the_cost() {
    let mut scraped = Scraped::with_a_client();
    scraped.timer(&format!("{POD} name=c-0 result=success"), steady, 0.004);
    scraped.timer(&format!("{POD} name=c-0 result=failure"), |t| steady(t) / 4.0, 0.02);
    scraped.read().costs(4.0).says("20% of the listener's calls failed");
}

#[test]
fn one_hung_call_is_left_out_and_a_regular_slow_one_is_not() {
    let (labels, mut scraped) = (format!("{POD} name=c-0"), Scraped::with_a_client());
    scraped
        .add(CALLS, &labels, steady)
        .add(SECONDS, &labels, |t| steady(t) * 0.004 + if t > 600.0 { 90.0 } else { 0.0 });
    scraped.read().costs(4.0).says("90 s in which a call of the listener hung");
    scraped.add(SECONDS, &labels, |t| steady(t) * 0.004 + 6.0 * (t / 60.0).floor());
    scraped.read().costs(5.0);
}

#[test]
fn a_restart_begins_a_life_and_its_warm_up_is_not_the_cost() {
    let (client, listener) = (format!("{POD} client_id=consumer-orders-1"), format!("{POD} name=c-0"));
    let calls = || restarted(steady, |t| RATE * (t - 526.0));
    let slow_start = |t: f64| 0.004 * RATE * (t - 526.0) + 0.4 * (t - 526.0).min(40.0);
    let mut scraped = Scraped::default();
    scraped.client(&client, calls()).add(CALLS, &listener, calls());
    scraped.add(SECONDS, &listener, restarted(|t| 0.004 * steady(t), slow_start));
    assert_eq!(scraped.read().spans(), [(0, 500), (530, END)]);

    scraped.add(PROCESS_START, POD, restarted(|_| epoch(-900), |_| epoch(520)));
    scraped.add(BOOT_TIMES[0], POD, restarted(|_| 9.0, |_| 5.0));
    let read = scraped.read();
    assert_eq!(read.costs(4.0).spans(), [(0, 500), (530, END)]);
    assert_eq!(Vec::from_iter(read.lives.iter().map(|life| life.started)), [Some(at(-900)), Some(at(520))]);
    assert_eq!(read.startups(), [at(5)]);

    scraped.add(CLIENT_STARTS[0].0, &client, restarted(|_| 1e3 * epoch(-890), |_| 1e3 * epoch(526)));
    scraped.add(CLIENT_STARTS[0].0, &format!("{POD} client_id=producer-1"), within(530.0, 1e9, |_| 1e3 * epoch(522)));
    assert_eq!(scraped.read().startups(), [at(6)]);
}

#[test]
fn a_gap_ends_no_life_and_the_lookback_prolongs_none() {
    let mut scraped = Scraped::default();
    let gap = |t| if (200.0..300.0).contains(&t) { f64::NAN } else { steady(t) };
    scraped.client("instance=a client_id=consumer-orders-1", gap).client("instance=a client_id=consumer-orders-2", gap);
    scraped.client("instance=b client_id=consumer-orders-1", within(0.0, 690.0, |t| steady(t.min(400.0))));
    // One hangs for a while and is then killed; the other dies, and is soon marked as stale.
    for (instance, dies) in [("c", 700.0), ("d", 620.0)] {
        scraped
            .client(&format!("instance={instance} client_id=consumer-orders-1"), within(0.0, 700.0, |t| t.min(100.0)));
        scraped.add(PULSES[0], &format!("instance={instance}"), within(0.0, 700.0, |t| t.min(dies)));
    }
    let read = scraped.read();
    assert_eq!(read.spans(), [(0, END), (0, 400), (0, 700), (0, 620)]);
    assert_eq!(Vec::from_iter(read.lives.iter().map(|life| life.consumers)), [2, 1, 1, 1]);
}

#[test]
fn quantiles_come_from_buckets_or_else_as_published() {
    let (labels, mut scraped) = (format!("{POD} name=c-0"), Scraped::with_a_client());
    assert_eq!(scraped.timer(&labels, steady, 0.004).read().cost().quantiles, None);
    scraped.add(QUANTILES, &format!("{labels} quantile=0.5"), |t| if t < 900.0 { 0.0 } else { 0.002 });
    scraped.add(QUANTILES, &format!("{labels} quantile=0.99"), |t| if t == 600.0 { 9.0 } else { 0.05 });
    assert_eq!(scraped.read().cost().quantiles, Some((2_000.0, 50_000.0)));
    for (bound, share) in [("0.002", 0.25), ("0.004", 0.75), ("0.02", 0.98), ("0.04", 1.0), ("+Inf", 1.0)] {
        scraped.add(BUCKETS, &format!("{labels} le={bound}"), |t| share * steady(t));
    }
    let (median, p99) = scraped.read().cost().quantiles.unwrap();
    assert_eq!((median.round(), p99.round()), (3_000.0, 30_000.0));
}

#[test]
fn one_page_of_a_process_gives_its_totals() {
    let mut scraped = Scraped::default();
    let read = scraped.timer("instance=scrape.txt name=c-0", within(0.0, 0.0, steady), 0.004).read();
    assert!(read.costs(4.0).says("each call is taken for one record").lives.is_empty());
}

#[test]
fn a_deployment_shows_its_scaling_rollouts_and_restarts() {
    let mut scraped = Scraped::with_a_client();
    let state = "namespace=monitoring pod=kube-state-metrics-0 exported_namespace=shop";
    scraped.add(DEPLOYMENT_REPLICAS, &format!("{state} deployment=orders"), |t| if t < 100.0 { 3.0 } else { 4.0 });
    scraped.add(DEPLOYMENT_REPLICAS, "namespace=staging deployment=orders", |_| 1.0);
    // The new template is rolled back.
    let set = |name: &str| format!("{state} replicaset={name}");
    scraped.add(
        REPLICA_SET_REPLICAS,
        &set("orders-7d9f8c6b5"),
        |t| if (340.0..900.0).contains(&t) { 0.0 } else { 4.0 },
    );
    scraped.add(
        REPLICA_SET_REPLICAS,
        &set("orders-66b7c8d9f"),
        within(300.0, 1e9, |t| if t < 940.0 { 4.0 } else { 0.0 }),
    );
    scraped.add(REPLICA_SET_CREATED, &set("orders-66b7c8d9f"), within(300.0, 1e9, |_| epoch(294)));
    scraped.add(REPLICA_SET_REPLICAS, &set("orders-api-55b7c8d9f"), within(700.0, 1e9, |_| 1.0));
    let pod = format!("{state} exported_pod=orders-7d9f8c6b5-x2x4z");
    for (container, restart) in [("orders", 1_100.0), ("proxy", 1_000.0)] {
        let labels = format!("{pod} exported_container={container}");
        scraped.add(CONTAINER_RESTARTS, &labels, |t| f64::from(t >= restart));
        scraped.add(CONTAINER_STARTED, &labels, |t| epoch(if t < restart { -50 } else { restart as i64 }));
    }
    scraped.add(POD_READY, &pod, |t| epoch(if t < 1_120.0 { -30 } else { 1_112 }));

    let read = scraped.read();
    let workload = &read.application.workload.as_ref().unwrap().value;
    assert_eq!((workload.name.as_str(), workload.is_stateful), ("orders", false));
    assert_eq!(workload.replicas, [(at(0), 3), (at(100), 4)]);
    assert_eq!((&workload.rollouts, &workload.restarts), (&vec![at(294), at(900)], &vec![at(1_100)]));
    assert_eq!(read.startups(), [at(12)]);
}

#[test]
fn a_stateful_set_without_metrics_of_its_own_needs_its_name_and_one_namespace() {
    let mut scraped = Scraped::default();
    scraped.add(STATEFUL_SET_REPLICAS, "namespace=shop statefulset=reader", |_| 3.0);
    scraped.add(STATEFUL_SET_REVISION, "namespace=shop statefulset=reader revision=a", within(0.0, 700.0, |_| 1.0));
    scraped.add(STATEFUL_SET_REVISION, "namespace=shop statefulset=reader revision=b", within(410.0, 1e9, |_| 1.0));
    assert!(scraped.read().application.workload.is_none());
    scraped.workload = Some("reader");
    let workload = scraped.read().application.workload.unwrap().value;
    assert_eq!((workload.is_stateful, workload.rollouts), (true, vec![at(410)]));
    scraped.add(STATEFUL_SET_REPLICAS, "namespace=staging statefulset=reader", |_| 1.0);
    assert!(scraped.read().says("shop/reader, staging/reader").application.workload.is_none());
}

#[test]
fn a_server_is_asked_at_every_step_only_for_the_groups_own_service() {
    let mut scraped = Scraped::with_a_client();
    scraped.client(&format!("{OTHER_POD} client_id=consumer-audit-1 topic=shop_orders"), steady);
    let all = Vec::from_iter((0..ROUNDS).flat_map(|round| queries(round, &scraped.store, &scraped.subject())));
    assert!(all.iter().all(|query| !query.matchers.is_empty() && query.metrics.iter().all(|name| is_read(name))));
    let fine = || all.iter().filter(|query| !query.is_coarse);
    assert!(fine().all(|query| query.matchers[0].1.starts_with("orders")));
    assert!([SECONDS, CONTAINER_RESTARTS].iter().all(|name| fine().any(|query| query.metrics.contains(name))));
}
