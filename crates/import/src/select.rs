//! Picks one workload and one group out of all that the files hold. Groups are never merged.

use std::collections::BTreeSet;

use crate::account::Account;
use crate::config::Settings;
use crate::evidence::{Evidence, Key, Severity, short_list};
use crate::manifest::{self, Application, Manifests};
use crate::measured::{Measurements, Wanted};
use crate::{Error, Fate, Options};

const ANOTHER_WORKLOAD: &str = "it concerns another workload";

pub(crate) fn evidence(
    mut loose: Settings,
    manifests: &Manifests,
    mut observed: Vec<Evidence>,
    mut measurements: Measurements,
    options: &Options,
) -> Result<Evidence, Error> {
    let profile = options.profile.as_deref();
    let mut merged = Evidence::default();
    loose.documents.extend(manifest::loose_documents(manifests, &mut merged)?);
    let named = groups(loose.read(profile).unwrap_or_default().iter().chain(&observed));
    let wanted = options.group.as_ref().or(named.first().filter(|_| named.len() == 1));
    let applications = manifest::applications(manifests, &loose, profile, &mut merged)?;
    let application = application(applications, wanted, options, &mut merged)?;

    let (mut settings, mut workload, workload_groups, scaler) = match application {
        Some(Application { settings, evidence, groups, scaler, .. }) => (settings, Some(evidence), groups, scaler),
        None => Default::default(),
    };
    settings.extend(loose);
    if profile.is_some_and(|profile| profile != "default") && !settings.has_profiles() {
        return Err(Error::Profiles { unknown: options.profile.clone(), known: Vec::new() });
    }
    let configured = settings.read(profile)?;
    let in_settings = groups(configured.iter().chain(&workload));
    let plain = groups(configured.iter());
    let is_named = !in_settings.is_empty() || observed.iter().any(|one| one.group.is_some());
    observed.splice(..0, measurements.groups(is_named)?);
    // A server may have any group.
    let chosen = options.group.clone().filter(|_| measurements.server.is_some());
    let group = chosen.map_or_else(|| group(&in_settings, &observed, options), |group| Ok(Some(group)))?;
    // Another file may have changed the workload's group, through a placeholder.
    let is_anothers = workload_groups.iter().any(|own| in_settings.contains(own));
    if is_anothers && group.as_ref().is_some_and(|group| !workload_groups.contains(group)) {
        workload.take().into_iter().for_each(|other| merged.account.set_aside(other.account, ANOTHER_WORKLOAD));
    }
    if let Some((workload, group)) = workload.as_mut().zip(group.as_ref()) {
        check_scaler(workload, scaler, group, &plain);
    }

    let mut others = BTreeSet::new();
    let workload = workload.map(|workload| Evidence {
        group: workload.group.filter(|(name, _)| Some(name) == group.as_ref()),
        ..workload
    });
    let may_be_ours = |one: &&Evidence| one.group_name().is_none_or(|name| Some(name) == group.as_deref());
    let named = configured.iter().chain(&workload).chain(&observed).filter(may_be_ours);
    let wanted = Wanted {
        group: group.as_deref(),
        topics: named.flat_map(|one| one.topics.keys().cloned()).collect(),
        workload: workload.as_ref().and_then(|workload| workload.workload.as_deref()),
    };
    let measured = measurements.evidence(&wanted, &mut observed)?;
    observed.push(measured);
    let is_ours = |evidence: &&Evidence| evidence.group_name() == group.as_deref();
    let consumed: BTreeSet<String> =
        observed.iter().filter(is_ours).flat_map(|one| one.topics.keys().cloned()).collect();
    for evidence in configured.into_iter().chain(workload).chain(observed) {
        match evidence.group_name() {
            Some(name) if Some(name) != group.as_deref() => {
                others.insert(name.to_owned());
                merged.account.set_aside(evidence.account, "it concerns another group");
            }
            _ => merged.merge(evidence),
        }
    }
    merged.refuse_other_kinds(group.as_deref().filter(|&group| options.group.is_some() || plain.contains(group)))?;
    if merged.topics.values().any(|topic| topic.complete) {
        for (name, topic) in merged.topics.extract_if(.., |name, _| !consumed.contains(name)).collect::<Vec<_>>() {
            merged.warn(&topic.origin, format!("conflict: the running group does not read {name}, so it is left out"));
        }
    }
    if !others.is_empty() && (options.group.is_none() || others.iter().any(|other| in_settings.contains(other))) {
        merged.note(Severity::Info, None, format!("left out what concerns other groups: {}", short_list(&others, 5)));
    }
    merged.settle_listeners();
    if merged.is_empty() {
        let unread =
            merged.account.items(|_, _| Fate::Taken).into_iter().find(|item| matches!(item.fate, Fate::NotModelled(_)));
        return Err(unread.map_or(Error::Nothing, |item| Error::OnlyUnread(item.origin, item.key)));
    }
    let is_running = merged.fact(Key::Members).is_some() || !merged.history.is_empty();
    if !merged.is_of_a_consumer() && merged.topics.is_empty() && !is_running {
        merged.note(Severity::Warning, None, "the files show no group and no consumer's setting, so defaults stand in");
    }
    Ok(merged)
}

/// A workload's own group and topics are its autoscaler's. `configured` are the groups in its settings.
fn check_scaler(workload: &mut Evidence, scaler: Account, group: &str, configured: &BTreeSet<String>) {
    let Some((watched, origin)) = workload.group.clone() else { return };
    if watched != group {
        workload.facts.retain(|fact| !matches!(fact.key, Key::Autoscale(_)));
        workload.topics.clear();
        workload.account.withdraw(scaler, "it scales on another group's lag; real scaling brings rebalances");
        workload.warn(&origin, format!("the autoscaler is left out: it watches the group {watched}, not {group}"));
    } else if !configured.is_empty() && !configured.contains(group) {
        let named = short_list(configured, 5);
        workload.warn(&origin, format!("conflict: the autoscaler watches {watched}, but the settings name {named}"));
    }
}

fn groups<'a>(evidence: impl Iterator<Item = &'a Evidence>) -> BTreeSet<String> {
    evidence.filter_map(Evidence::group_name).map(str::to_owned).collect()
}

fn group(configured: &BTreeSet<String>, observed: &[Evidence], options: &Options) -> Result<Option<String>, Error> {
    let observed = groups(observed.iter());
    let known: Vec<String> = configured.union(&observed).cloned().collect();
    match &options.group {
        Some(group) if known.is_empty() || known.contains(group) => Ok(Some(group.clone())),
        None if known.len() <= 1 => Ok(known.into_iter().next()),
        // A broker's log has every group in it, and the application's settings say which is meant.
        None if configured.len() == 1 && configured.is_subset(&observed) => Ok(configured.first().cloned()),
        unknown => Err(Error::Groups { unknown: unknown.clone(), known }),
    }
}

fn application(
    mut all: Vec<Application>,
    group: Option<&String>,
    options: &Options,
    rest: &mut Evidence,
) -> Result<Option<Application>, Error> {
    let names = |all: &[Application]| all.iter().map(|one| one.name.clone()).collect::<Vec<_>>();
    if let Some(wanted) = options.workload.as_ref().filter(|wanted| !names(&all).contains(wanted)) {
        return Err(Error::Workloads { unknown: Some(wanted.clone()), known: names(&all) });
    }
    let tests: [&dyn Fn(&Application) -> bool; 5] = [
        &|one| options.workload.as_ref() == Some(&one.name),
        // Beside a manifest, a Compose file is for development.
        &|one| one.evidence.workload.is_some(),
        &|one| group.is_some_and(|group| one.groups.contains(group) || one.name == *group),
        &|one| one.has_consumer,
        &|one| one.affinity > 0,
    ];
    for test in tests {
        if all.iter().any(test) {
            all.extract_if(.., |one| !test(one)).for_each(|other| other.set_aside(ANOTHER_WORKLOAD, rest));
        }
    }
    if all.len() <= 1 {
        return Ok(all.pop());
    }
    let known: BTreeSet<String> = all.iter().flat_map(|one| one.groups.clone()).collect();
    if known.len() > 1
        && all.iter().all(|one| !one.groups.is_empty())
        && group.is_none_or(|group| !known.contains(group))
    {
        return Err(Error::Groups { unknown: options.group.clone(), known: known.into_iter().collect() });
    }
    Err(Error::Workloads { unknown: None, known: names(&all) })
}
