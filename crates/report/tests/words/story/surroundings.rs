//! The lines on what is around the consumers: brokers, drains, new topics, the downstream, and the totals of failures.

use itertools::Itertools;
use scenario::{Action, Retry};
use trace::{Callback, ConsumerId, Event, PodCause, Time};

use super::books::Books;
use super::reading::{Claim, ROUNDING, find, lengths, moment, numbers, times};

/// Whether the trace bears the line out, if it is one of these.
pub fn check(text: &str, books: &Books) -> Option<bool> {
    (brokers(text, books))
        .or_else(|| drains(text, books))
        .or_else(|| new_topic(text, books))
        .or_else(|| downstream(text, books))
        .or_else(|| failing_record(text, books))
        .or_else(|| totals(text, books))
        .or_else(|| too_few(text, books))
        .or_else(|| never_woken(text, books))
}

pub fn manner(retry: Retry) -> &'static str {
    match retry {
        Retry::Seek => "by seeking back",
        Retry::InPlace => "in place",
        Retry::Pause => "while paused",
    }
}

fn is_near(one: Time, other: Time) -> bool {
    (one - other).0.abs() <= ROUNDING.0
}

/// The firings of the `wanted` actions within the claim's moments, each with whom it hit. Empty unless they are as
/// many as it says, and some lie at both ends.
fn firings<'a>(books: &'a Books, claim: &Claim, wanted: impl Fn(&Action) -> bool) -> Vec<(Time, &'a [ConsumerId])> {
    let firing = |(at, event): &'a (Time, Event)| match event {
        Event::Action { event, hit, .. } if wanted(&books.scenario.events[*event].action) => Some((*at, &hit[..])),
        _ => None,
    };
    let within = books.events.iter().filter_map(firing).filter(|it| claim.spans(it.0)).collect_vec();
    let hits: usize = within.iter().map(|it| it.1.len().max(1)).sum();
    let has_ends = [claim.first, claim.last].iter().all(|&end| within.iter().any(|it| is_near(it.0, end)));
    if has_ends && hits >= claim.times { within } else { Vec::new() }
}

fn brokers(text: &str, books: &Books) -> Option<bool> {
    let found = find(
        r"^(?:Brokers? (\d+(?: and \d+)?)|(\d+) brokers) (died|shut down cleanly)( in turn)? WHEN(?:,? for (up to )?LENGTH(?: each)?)?(, and .* back by the end)?; (?:no partition stalled|partitions stalled for up to LENGTH) for lack of a broker(?:, but a move of leaders held new records for up to LENGTH)?\.$",
        text,
    )?;
    let [_, named, counted, verb, in_turn, when, at_most, length, still, stall, held] = &found[..] else { return None };
    let (claim, end) = (Claim::new("", when), books.scenario.duration);
    let plan = books.scenario.leadership(books.scenario.seed);
    let absences = plan.absences.iter().filter(|it| it.unclean == (verb == "died") && it.from < end).collect_vec();
    let brokers = absences.iter().map(|it| f64::from(it.broker)).unique_by(|it| it.to_bits()).collect_vec();
    let is_traced =
        |it: &&scenario::Absence| books.events.contains(&(it.from, Event::Broker { broker: it.broker, away: true }));
    let lasts = |it: &&scenario::Absence| match it.until.min(end) - it.from {
        _ if length.is_empty() => it.until >= end,
        away if at_most.is_empty() => lengths(length).contains(&away),
        away => away <= *lengths(length).end(),
    };
    let waits = books.unavailable().into_iter().cartesian_product(&absences);
    let longest = waits.map(|(wait, it)| wait.end.min(it.until) - wait.start.max(it.from)).fold(Time::ZERO, Time::max);
    let moves = plan.handovers.iter().filter(|it| it.from == it.until);
    let longest_hold = moves.map(|it| it.replicated.min(end) - it.until).fold(Time::ZERO, Time::max);
    // Only the partitions of a topic that somebody subscribes to can stall.
    let all_count = books.scenario.topics.iter().all(|topic| topic.exists)
        && books.scenario.pools.iter().all(|pool| pool.topics.len() == books.scenario.topics.len())
        && books
            .scenario
            .events
            .iter()
            .all(|event| !matches!(event.action, Action::Subscribe { .. } | Action::AddPartitions { .. }))
        && books.scenario.start == scenario::Start::Stable
        && books.scenario.members() > 0;
    let told = if stall.is_empty() { Time::ZERO..=Time::ZERO } else { lengths(stall) };
    Some(
        times(counted).map_or_else(|| numbers(named) == brokers, |count| count == brokers.len())
            && absences.iter().all(is_traced)
            && absences.iter().all(lasts)
            && absences.len() >= claim.times
            && is_near(absences.first()?.from, claim.first)
            && is_near(absences.last()?.from, claim.last)
            && (in_turn.is_empty() || absences.windows(2).all(|pair| pair[0].until <= pair[1].from))
            && still.is_empty() == absences.iter().all(|it| it.until < end)
            && (held.is_empty() || lengths(held).contains(&longest_hold))
            && *told.start() <= longest
            && (!all_count || longest <= *told.end()),
    )
}

fn drains(text: &str, books: &Books) -> Option<bool> {
    let found = find(
        r"^(?:A drain|Drains) WHEN stopped (no|[\d,]+) pods?(?:, the last after LENGTH because of the disruption budget|; (?:the disruption budget held back )?([\d,]+) pods?(?:, which)? still ran at the end)?\.$",
        text,
    )?;
    let drains = firings(books, &Claim::new("", &found[1]), |action| matches!(action, Action::Drain(_)));
    let stops = books.events.iter().filter_map(|it| match it.1 {
        Event::PodStopping { consumer, cause: PodCause::Drain } => Some((it.0, books.process(consumer))),
        _ => None,
    });
    let stops = stops.unique().collect_vec();
    let hit = || drains.iter().flat_map(|it| it.1).copied();
    let is_stopping =
        |one| books.events.iter().any(|it| matches!(it.1, Event::PodStopping { consumer, .. } if consumer == one));
    let left = hit().filter(|&one| books.exit(one).is_none() && !is_stopping(one)).map(|one| books.process(one));
    let has_budget = |one| books.pool(one).kubernetes.as_ref().is_some_and(|pods| pods.disruption_budget.is_some());
    let took_so_long = || {
        let most = *lengths(&found[3]).end();
        let least = *lengths(found[3].rsplit(" to ").next().unwrap_or_default()).start();
        drains.iter().cartesian_product(&stops).any(|(drain, stop)| (least..=most).contains(&(stop.0 - drain.0)))
    };
    Some(
        !drains.is_empty()
            && stops.len() == times(&found[2]).unwrap_or(0)
            && left.unique().count() == times(&found[4]).unwrap_or(0)
            && (found[3].is_empty() || took_so_long())
            && (!text.contains("budget") || hit().any(has_budget)),
    )
}

fn new_topic(text: &str, books: &Books) -> Option<bool> {
    let found = find(
        r"^The topic (\S+) was created with (\d+) partitions? at (MOMENT), and the group (?:took it up LENGTH later|had not taken it up by the end)\.$",
        text,
    )?;
    let logs = &books.setup.logs;
    let topic = logs.topics().find(|&topic| logs.plan(topic).name == found[1])?;
    let &(created, width) = logs.plan(topic).widths.iter().find(|it| it.1 > 0)?;
    let taken = books.events.iter().find(|it| match &it.1 {
        Event::CallbackEnded { callback: Callback::Assign, partitions, .. } => {
            partitions.iter().any(|&one| logs.topic_of(one) == topic)
        }
        _ => false,
    });
    let is_noticed = match taken.filter(|it| it.0 < books.scenario.duration) {
        Some(&(at, _)) => !found[4].is_empty() && lengths(&found[4]).contains(&(at - created)),
        None => found[4].is_empty(),
    };
    Some(is_near(created, moment(&found[3])) && times(&found[2]) == Some(width as usize) && is_noticed)
}

fn downstream(text: &str, books: &Books) -> Option<bool> {
    let found = find(
        r"^A downstream outage failed (?:all|([\d.]+)% of) attempts by (?:every member of (\S+)|several consumers|WHO) WHEN",
        text,
    )?;
    let (claim, told) = (Claim::new(&found[3], &found[4]), numbers(&found[1]).first().map_or(1.0, |it| it / 100.0));
    let outages = firings(books, &claim, |action| match action {
        Action::Fail { target, share } => {
            let is_pool = found[2].is_empty() || target.pools().any(|pool| books.scenario.pool(pool).name == found[2]);
            is_pool && (share - told).abs() < 1e-5
        }
        _ => false,
    });
    let hit = outages.iter().flat_map(|it| it.1).map(|&one| books.name(one)).unique().collect_vec();
    Some(!outages.is_empty() && hit.len() >= claim.subjects && claim.names.iter().all(|name| hit.contains(&&**name)))
}

fn failing_record(text: &str, books: &Books) -> Option<bool> {
    let found = find(r"^A record that always fails came to (\S+) WHEN\.$", text)?;
    let is_it = |action: &Action| match *action {
        Action::Poison { topic, partition, cost: None } => {
            format!("{}-{partition}", books.scenario.topic(topic).name) == found[1]
        }
        _ => false,
    };
    Some(!firings(books, &Claim::new("", &found[2]), is_it).is_empty())
}

fn too_few(text: &str, books: &Books) -> Option<bool> {
    let found = find(r"^From (MOMENT) to (MOMENT) only (\d+) of (\d+) consumers ran; .* got ([\d.]+)% ", text)?;
    let middle = (moment(&found[1]) + moment(&found[2])) / 2;
    let steps = books.events.iter().take_while(|it| it.0 <= middle).map(|it| match it.1 {
        Event::Started { .. } => 1.0,
        Event::Exited { .. } => -1.0,
        _ => 0.0,
    });
    let [left, all, load] = [3, 4, 5].map(|group| numbers(&found[group])[0]);
    Some(left == steps.sum::<f64>() && left < all && all == f64::from(books.scenario.members()) && load >= 100.0)
}

fn never_woken(text: &str, books: &Books) -> Option<bool> {
    let found = find(r"^KEDA left (\S+) at no pods: .* it saw ([\d,]+), .* activation_lag \(([\d,]+)\)\.$", text)?;
    let sizes = books.events.iter().filter_map(|it| match it.1 {
        Event::Replicas { pool, desired, .. } if books.scenario.pool(pool).name == found[1] => Some(desired),
        _ => None,
    });
    Some(sizes.is_sorted_by(|one, next| one >= next) && times(&found[2]) <= times(&found[3]))
}

fn totals(text: &str, books: &Books) -> Option<bool> {
    let retried = find(r"^([\d,]+) failed attempts? w\w+ retried ?([a-z ]*), and ", text);
    let given_up = find(r"(?i)(no|[\d,]+) records? w\w+ given up|a record was given up ([\d,]+) times", text)?;
    let count = |text: &str| times(text).unwrap_or(0) as u64;
    let (retries, how) = retried.map_or((0, String::new()), |found| (count(&found[1]), found[2].clone()));
    let is_so = |&(one, retries, _): &(_, u64, _)| retries == 0 || how == manner(books.pool(one).errors.retry);
    let sums = books.failures.iter().fold((0, 0), |sums, it| (sums.0 + it.1, sums.1 + it.2));
    Some(sums == (retries, count(&given_up[0])) && (how.is_empty() || books.failures.iter().all(is_so)))
}
