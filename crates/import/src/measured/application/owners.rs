//! Picks the group's own clients and listeners. Another service's figures would be worse than none.

use std::collections::{BTreeMap, BTreeSet};

use super::target::{Service, Target};
use super::threads::{self, Claim, Thread};
use super::{Store, Subject, counter, metrics, percentile};
use crate::Severity;
use crate::evidence::{Evidence, short_list};

pub struct Owners<'a> {
    pub clients: Vec<Thread<'a>>,
    pub listeners: Vec<Thread<'a>>,
}

/// The threads of one service that have one kind of name.
type Family<'a> = (Service<'a>, String);

enum Choice<'a> {
    Sure(BTreeSet<Family<'a>>),
    /// Only their count speaks for them.
    ByCount(BTreeSet<Family<'a>>),
    /// These may be the group's, or with none, nothing suggests that any is.
    Open(BTreeSet<Family<'a>>),
}

impl<'a> Owners<'a> {
    pub fn find(store: &'a Store, subject: &Subject, remarks: &mut Evidence) -> Self {
        let is_in_range = |one: &Thread| {
            !one.done.is_empty() || one.series.iter().any(|(_, series)| subject.samples(series).next().is_some())
        };
        let mut clients = threads::clients(store, subject);
        let mut listeners = threads::listeners(store, subject);
        clients.retain(is_in_range);
        listeners.retain(is_in_range);

        let has_clients = services(&clients);
        let (clients, others) = take(clients, subject, &BTreeSet::new(), "consumers", remarks);
        let (ours, shared) = (services(&clients), services(&others));
        let undecided = services(others.iter().filter(|one| one.claim != Claim::OfAnother));
        listeners.retain(|one| match &one.target.service {
            service if ours.is_empty() => !has_clients.contains(service) || undecided.contains(service),
            // The JMX exporter and Micrometer may be scraped as two jobs.
            service => ours.contains(service) || (one.claim == Claim::NamesIt && !has_clients.contains(service)),
        });
        Self { clients, listeners: take(listeners, subject, &(&ours - &shared), "listeners", remarks).0 }
    }

    /// One thread for each consumer of the group.
    pub fn members(&self) -> &[Thread<'a>] {
        if self.clients.is_empty() { &self.listeners } else { &self.clients }
    }

    pub fn mark_as_taken(&self, store: &Store, remarks: &mut Evidence) {
        let targets: BTreeSet<_> = self.clients.iter().chain(&self.listeners).map(|one| one.target).collect();
        for metric in metrics::of_processes().chain(metrics::OF_DISTRIBUTIONS.iter().copied()) {
            for series in store.series(metric).filter(|one| targets.contains(&Target::of(one))) {
                remarks.account.take(&(&series.origin, metric));
            }
        }
    }

    pub fn is_spring(&self) -> bool {
        let mut series = self.clients.iter().flat_map(|client| &client.series);
        !self.listeners.is_empty() || series.any(|(_, one)| one.label("spring_id").is_some())
    }
}

pub fn services<'a: 'b, 'b>(threads: impl IntoIterator<Item = &'b Thread<'a>>) -> BTreeSet<Service<'a>> {
    threads.into_iter().map(|one| one.target.service).collect()
}

fn family<'a>(thread: &Thread<'a>) -> Family<'a> {
    (thread.target.service, thread.family.clone())
}

/// The group's threads, and the others. Every consumer in the `exclusive` services is known to be the group's.
fn take<'a>(
    threads: Vec<Thread<'a>>,
    subject: &Subject,
    exclusive: &BTreeSet<Service>,
    what: &str,
    remarks: &mut Evidence,
) -> (Vec<Thread<'a>>, Vec<Thread<'a>>) {
    let Some(origin) = threads.first().map(|one| one.series[0].1.origin.clone()) else { return Default::default() };
    let names = |families: &BTreeSet<Family>| short_list(BTreeSet::from_iter(families.iter().map(|one| one.0)), 5);
    let group = subject.group;
    let chosen = match choose(&threads, subject, exclusive) {
        Choice::Sure(families) => families,
        Choice::ByCount(families) => {
            let names = names(&families);
            let text =
                format!("the {what} of {names} are taken for {group}'s: they count as many records as it committed");
            remarks.note(Severity::Info, Some(&origin), text);
            families
        }
        Choice::Open(families) if families.is_empty() => {
            let text = format!(
                "the metrics of {what} are left out: none names {group} or counts as many records as it committed. \
                 --workload names its Deployment, StatefulSet or job"
            );
            remarks.note(Severity::Info, Some(&origin), text);
            families
        }
        Choice::Open(families) => {
            let is_one_service = families.first().map(|one| one.0) == families.last().map(|one| one.0);
            let help =
                if is_one_service { "A tag `group` on them would tell" } else { "--workload or --selector picks one" };
            let names = names(&families);
            let text =
                format!("the metrics of {what} are left out: it is unclear which in {names} are {group}'s. {help}");
            remarks.warn(&origin, text);
            BTreeSet::new()
        }
    };
    threads.into_iter().partition(|one| one.claim != Claim::OfAnother && chosen.contains(&family(one)))
}

fn choose<'a>(threads: &[Thread<'a>], subject: &Subject, exclusive: &BTreeSet<Service>) -> Choice<'a> {
    let is_wanted = |one: &Thread| subject.workload.is_some_and(|name| one.target.service.is_called(name));
    let has_wanted = threads.iter().any(is_wanted);
    let possible = threads.iter().filter(|one| one.claim != Claim::OfAnother && (!has_wanted || is_wanted(one)));
    let possible = Vec::from_iter(possible);
    let those = |test: &dyn Fn(&Thread) -> bool| Vec::from_iter(possible.iter().copied().filter(|one| test(one)));
    let families = |threads: &[&Thread<'a>]| BTreeSet::from_iter(threads.iter().map(|one| family(one)));

    let named = those(&|one| one.claim == Claim::NamesIt || exclusive.contains(&one.target.service));
    if !named.is_empty() {
        // A test environment often has a group of the same name.
        return match agreeing(&named, subject, |one| one.target.service).as_slice() {
            [only] => Choice::Sure(families(only)),
            [] if services(named.iter().copied()).len() == 1 || agrees(&named, subject) => {
                Choice::Sure(families(&named))
            }
            _ => Choice::Open(families(&named)),
        };
    }
    let pointed_at = families(&those(&|one| is_wanted(one) || one.target.is_given));
    if pointed_at.len() == 1 {
        return Choice::Sure(pointed_at);
    }
    // A workload that the user named is no other, even if its own metrics are missing.
    let unnamed = those(&|one| subject.workload.is_none() || is_wanted(one) || one.target.service.pod_label.is_none());
    let mut agreed = agreeing(&unnamed, subject, family);
    if agreed.is_empty() {
        agreed = agreeing(&unnamed, subject, |one| one.target.service);
    }
    match agreed.as_slice() {
        [only] => Choice::ByCount(families(only)),
        [] => Choice::Open(&pointed_at | &families(&those(&|one| one.claim == Claim::ReadsItsTopics))),
        _ => Choice::Open(families(&agreed.concat())),
    }
}

/// The sets of threads with one key whose count is the group's.
fn agreeing<'a, 'b, K: Ord>(
    threads: &[&'b Thread<'a>],
    subject: &Subject,
    key: impl Fn(&Thread<'a>) -> K,
) -> Vec<Vec<&'b Thread<'a>>> {
    let mut sets: BTreeMap<K, Vec<&Thread>> = BTreeMap::new();
    for &thread in threads {
        sets.entry(key(thread)).or_default().push(thread);
    }
    sets.into_values().filter(|set| agrees(set, subject)).collect()
}

fn agrees(threads: &[&Thread], subject: &Subject) -> bool {
    /// Fewer agree by chance too easily.
    const FEWEST_RECORDS: f64 = 100.0;
    let Some((records, slack)) = committed_meanwhile(threads, subject) else { return false };
    let done = counter::total(threads.iter().flat_map(|one| &one.done));
    let failed = counter::total(threads.iter().flat_map(|one| &one.failed));
    records >= FEWEST_RECORDS && (done * (1.0 - slack)..=(done + failed) * (1.0 + slack)).contains(&records)
}

/// What the group committed while these were scraped, and by what share their count may differ from that.
pub fn committed_meanwhile(threads: &[&Thread], subject: &Subject) -> Option<(f64, f64)> {
    let steps = || threads.iter().flat_map(|one| &one.done);
    let span = (steps().map(|step| step.to).max()? - steps().map(|step| step.from).min()?).secs_f64();
    let step = percentile(steps().map(|step| step.length()), 0.5)?;
    let records = subject.records as f64 * span / (subject.end - subject.start).secs_f64();
    // Records are done twice in incidents, and the scrapes at the two ends are not those of the offsets.
    (span > 0.0).then(|| (records, (0.05 + step / span).min(0.2)))
}
