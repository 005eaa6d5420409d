//! Each sentence of the story is read as a user would read it, and held against the raw trace.

mod books;
mod reading;
mod surroundings;

use std::collections::BTreeSet;

use itertools::Itertools;
use measure::{Detail, LossCause};
use rebalance_sim_report::story::{Line, Story};
use scenario::{Action, Kind, OnCommitFailure};
use trace::{Event, Exit, Matcher, PartitionId, PodCause, Time, Timeout, Trigger};

use self::books::{Books, Firing, Happening};
use self::reading::{Claim, ROUNDING, find, find_all, lengths, moment, numbers, times};

/// Faults and deaths, none of which a story may leave out.
const ALWAYS_TOLD: [&str; 11] = [
    "crashed",
    "froze",
    "hung",
    "cut off",
    "got stuck on a poison record",
    "had a handler stuck",
    "went away",
    "died of",
    "hit a failing record",
    "exited on a record",
    "lost with a node",
];

/// Something that a line says of a happening, and of how many if not of all.
type Clause<'a> = (Holds<'a>, Option<usize>);
type Holds<'a> = Box<dyn Fn(&Happening) -> bool + 'a>;

#[test]
fn the_story_tells_the_trace() {
    crate::on_scenarios(60, |draft| {
        let scenario = draft.check().map_err(|error| error.to_string())?;
        let (Ok(books), Ok(outcome)) = (Books::new(&scenario), study::run(&scenario, scenario.seed, Detail::Full))
        else {
            return Err("the run was refused".to_owned());
        };
        let story = Story::new(&scenario, &outcome);
        let mut told = Vec::new();
        for line in story
            .lines
            .iter()
            .filter(|line| find(r"^[\d,]+ records? (was|were) (lost|processed)", &line.text).is_none())
        {
            told.push((line, check(line, &books).map_err(|why| format!("{why}: {}", line.full()))?));
        }
        let all_told: BTreeSet<_> = told.iter().flat_map(|it| &it.1).map(|&it| std::ptr::from_ref(it)).collect();
        let is_told = |one: &Happening| all_told.contains(&std::ptr::from_ref(one));
        let must_be_told = |one: &&Happening| ALWAYS_TOLD.iter().any(|verb| one.verb.starts_with(verb));
        if let Some(missed) = books.happenings.iter().filter(must_be_told).find(|one| !is_told(one)) {
            return Err(format!("{missed:?} is not in {:?}", story.sentences()));
        }
        check_mentions(&story, &books)?;
        let is_lost = |cause| outcome.summary.lost_by_cause.contains_key(&cause);
        if is_lost(LossCause::Retention)
            && is_lost(LossCause::OffsetReset)
            && !story.sentences().concat().contains("Retention deleted")
        {
            return Err(format!("retention is not in {:?}", story.sentences()));
        }
        let stalls = outcome.history.iter().flat_map(|history| history.stalls.iter());
        let longest = stalls
            .max_by_key(|stall| (stall.end - stall.start, stall.start, stall.partition))
            .filter(|stall| stall.end - stall.start >= Time::from_ms(100));
        let Some(stall) = longest else { return Ok(()) };
        told.retain(|(line, _)| line.weight > Time::NEVER);
        if let Some(words) = longest_wait(&books, stall.partition, stall.start, stall.end)
            && !told.iter().any(|(line, _)| line.text.replace("wait for fetches", "rebalance callback").contains(words))
        {
            return Err(format!(
                "most of {stall:?} is a wait that no line tells: `{words}` in {:?}",
                story.sentences()
            ));
        }
        match explains(&told, &books, stall.partition, stall.start, stall.end) {
            true => Ok(()),
            false => {
                Err(format!("nothing explains {stall:?} in {:?}", told.iter().map(|it| it.0.full()).collect_vec()))
            }
        }
    });
}

/// What is no member's happening must have its line too, and records given up must be in the title.
fn check_mentions(story: &Story, books: &Books) -> Result<(), String> {
    let words = books.events.iter().filter(|it| it.0 < books.scenario.duration).filter_map(|it| match it.1 {
        Event::Broker { .. } => Some("for lack of a broker"),
        Event::Action { event, ref hit, .. } => match books.scenario.events[event].action {
            Action::Drain(_) => Some("rain"),
            Action::CreateTopic(_) => Some("was created"),
            Action::Fail { .. } if !hit.is_empty() => Some("A downstream outage"),
            Action::Poison { cost: None, .. } => Some("always fails"),
            _ => None,
        },
        _ => None,
    });
    let (text, gave_up) = (story.sentences().concat(), books.failures.iter().any(|it| it.2 > 0));
    match words.chain(books.failures.first().map(|_| "given up")).find(|words| !text.contains(words)) {
        Some(words) => Err(format!("`{words}` is not in {:?}", story.sentences())),
        None if gave_up != story.title.contains("given up") || gave_up && story.all_clear => {
            Err(format!("the title is untrue to the records given up: {}", story.title))
        }
        None => Ok(()),
    }
}

/// The happenings that bear the line out.
fn check<'a>(line: &Line, books: &'a Books) -> Result<Vec<&'a Happening>, String> {
    check_rebalances(&line.detail, books)?;
    if let Some(holds) = surroundings::check(&line.text, books).or_else(|| check_numbers(&line.text, books)) {
        return if holds { Ok(Vec::new()) } else { Err("the numbers differ".to_owned()) };
    }
    let sharing = find(r"^WHO( in (one|[\d,]+) process(?:es)?) ", &line.text);
    let text = sharing.as_ref().map_or(line.text.clone(), |found| line.text.replacen(&found[2], "", 1));
    let (claim, verb, rest, mut clauses) = read_opening(&text, books).ok_or("no such sentence is known")?;
    read_clauses(&rest, books, &mut clauses)?;
    if line.detail == "No rebalance followed." {
        let rebalances = books.happenings.iter().filter(|it| it.verb == "joined again");
        let is_quiet = move |it: &Happening| {
            !rebalances.clone().any(|next| it.at < next.at && next.at < it.over.unwrap_or(Time::NEVER))
        };
        clauses.push((Box::new(is_quiet), None));
    }
    let fits = |it: &&Happening| {
        it.verb == verb
            && claim.spans(it.at)
            && (claim.names.is_empty()
                || it.who.is_some_and(|who| claim.names.iter().any(|name| name == books.name(who))))
            && clauses.iter().all(|(holds, times)| times.is_some() || holds(it))
    };
    let found: Vec<&Happening> = books.happenings.iter().filter(fits).collect();
    let is_at = |at: Time| found.iter().any(|it| (it.at - at).0.abs() <= ROUNDING.0);
    let subjects = found.iter().filter_map(|it| Some(books.name(it.who?))).unique().count();
    let often_enough =
        |(holds, times): &Clause| times.is_none_or(|times| found.iter().filter(|it| holds(it)).count() >= times);
    let listeners = || found.iter().filter_map(|it| it.who).map(|who| (books.process(who), &books.pool(who).name));
    let is_shared = sharing.is_none_or(|told| {
        let processes = listeners().map(|it| it.0).unique().count();
        (times(&told[3]).unwrap_or(1)..listeners().unique().count()).contains(&processes)
    });
    let holds = is_shared
        && is_at(claim.first)
        && is_at(claim.last)
        && found.len() >= claim.times
        && subjects >= claim.subjects;
    if holds && clauses.iter().all(often_enough) { Ok(found) } else { Err(format!("the trace has only {found:?}")) }
}

/// The subject, the verb and the moments; what is left of the text; and what the verb itself says.
fn read_opening<'a>(text: &str, books: &'a Books) -> Option<(Claim, String, String, Vec<Clause<'a>>)> {
    let pods = |it: &Happening| it.who.and_then(|who| books.pool(who).kubernetes.as_ref());
    let with = |found: &[String], who: &str, verb: &str, clause: Option<Holds<'a>>| {
        let [.., when, rest] = found else { return None };
        Some((Claim::new(who, when), verb.to_owned(), rest.clone(), clause.into_iter().map(|it| (it, None)).collect()))
    };
    if let Some(found) = find(r"^The coordinator went away WHEN(.*)\.$", text) {
        with(&found, "", "went away", None)
    } else if let Some(found) =
        find(r"^The coordinator (?:went away with its broker|moved between brokers, and was away) WHEN(.*)\.$", text)
    {
        let handovers = books.scenario.leadership(books.scenario.seed).handovers;
        let is_handover = move |it: &Happening| handovers.iter().any(|one| (one.preferred, one.from) == (0, it.at));
        with(&found, "", "went away", Some(Box::new(is_handover)))
    } else if let Some(found) = find(r"^WHO outlasted shutdown_phase \(LENGTH\) and \w+ halted WHEN(.*)\.$", text) {
        let phase = lengths(&found[2]);
        let is_phase = move |it: &Happening| it.who.is_some_and(|who| phase.contains(&books.pool(who).shutdown_phase));
        with(&found, &found[1], "halted", Some(Box::new(is_phase)))
    } else if let Some(found) =
        find(r"^WHO started WHEN to make up for a lost node(?:, once node_toleration \(LENGTH\) had run out)?\.$", text)
    {
        let toleration = (!found[3].is_empty()).then(|| lengths(&found[3]));
        let replaces = move |it: &Happening| {
            let own = pods(it).map_or(Time::NEVER, |pods| pods.node_toleration);
            let is_long_ago = |loss: &Happening| loss.verb == "lost with a node" && loss.at + own <= it.at;
            let is_its = |event: &Event| matches!(*event, Event::PodStarted { consumer, cause: PodCause::NodeLoss, .. } if Some(consumer) == it.who);
            books.events.iter().any(|(_, event)| is_its(event))
                && toleration
                    .as_ref()
                    .is_none_or(|told| told.contains(&own) && books.happenings.iter().any(is_long_ago))
        };
        with(&[found[2].clone(), String::new()], &found[1], "started", Some(Box::new(replaces)))
    } else if let Some(found) = find(
        r"^(?:The rollout|Rollouts) of (\S+) (?:began|recreated all pods|replaced all pods at once) WHEN(.*)\.$",
        text,
    ) {
        with(&found, "", &format!("rollout of {}", found[1]), None)
    } else if let Some(found) = find(r"^WHO outlasted grace_period \(LENGTH\) and \w+ killed WHEN(.*)\.$", text) {
        let grace = lengths(&found[2]);
        with(
            &found,
            &found[1],
            "killed",
            Some(Box::new(move |it| pods(it).is_some_and(|pods| grace.contains(&pods.grace_period)))),
        )
    } else if let Some(found) = find(r"^WHO failed liveness \(LENGTH\) WHEN(.*)\.$", text) {
        let limit = lengths(&found[2]);
        let is_limit =
            move |it: &Happening| pods(it).and_then(|pods| pods.liveness).is_some_and(|own| limit.contains(&own));
        with(&found, &found[1], "failed liveness", Some(Box::new(is_limit)))
    } else {
        let found = find(
            r"^WHO (?:was |were )?(started|joined again|froze|hung(?: in one handler)?|timed out in a join|got \w+ from the client|got stuck on a poison record|cut off|crashed|evicted|dropped out|(?:began to )?shut down|stopped reading to wait for the coordinator|died of \w+|died for lack of a committed offset|subscribed to \S+(?: and \S+)?|had a handler stuck|hit a failing record|exited on a record that ran out of attempts|lost with a node)(?: on a poison record)?(?: of \S+)? WHEN(.*)\.$",
            text,
        )?;
        with(&found, &found[1], &found[2], None)
    }
}

fn read_clauses<'a>(mut rest: &str, books: &'a Books, clauses: &mut Vec<Clause<'a>>) -> Result<(), String> {
    while !rest.is_empty() {
        let (found, clause): (_, Clause) = if let Some(found) =
            find(r"^(?:,? for LENGTH(?: each)?| and took LENGTH|, and CASESrestarted LENGTH later)", rest)
        {
            let length = lengths(&[&found[1], &found[2], &found[4]].map(|it| &**it).concat());
            let times = times(&found[3]);
            (found, (Box::new(move |it| it.over.is_some_and(|over| length.contains(&(over - it.at)))), times))
        } else if let Some(found) = find(r"^, for up to LENGTH", rest) {
            let most = *lengths(&found[1]).end();
            (found, (Box::new(move |it| it.over.is_none_or(|over| over - it.at <= most)), None))
        } else if let Some(found) = find(r"^ and w\w+ (killed|stopped|halted)", rest) {
            let exit = match &*found[1] {
                "killed" => Exit::Killed,
                "halted" => Exit::ShutdownPhase,
                _ => Exit::Closed,
            };
            (found, (Box::new(move |it| it.who.and_then(|who| books.exit(who)) == Some(exit)), None))
        } else if let Some(found) = find(
            r"^ and (?:retried|w\w+ still retrying) it (by seeking back|in place|while paused|in a worker)( at the end)?",
            rest,
        ) {
            let (how, goes_on) = (found[1].clone(), !found[2].is_empty());
            let is_so = move |it: &Happening| {
                let (who, pool) = (it.who.unwrap(), books.pool(it.who.unwrap()));
                how == if pool.workers > 0 { "in a worker" } else { surroundings::manner(pool.errors.retry) }
                    && (!goes_on
                        || it.over.is_none_or(|over| over >= books.scenario.duration) && books.exit(who).is_none())
            };
            (found, (Box::new(is_so), None))
        } else if let Some(found) =
            find(r"^ and (?:not replaced by the end|never replaced, (as a StatefulSet) [a-z' ]*)", rest)
        {
            let is_stateful = !found[1].is_empty();
            let stays_gone = move |it: &Happening| {
                let pool = books.pool(it.who.unwrap());
                let is_new = |new: &Happening| {
                    new.verb == "started" && new.at >= it.at && books.pool(new.who.unwrap()).name == pool.name
                };
                match is_stateful {
                    true => {
                        it.over.is_none() && pool.kubernetes.as_ref().is_some_and(|pods| pods.kind == Kind::StatefulSet)
                    }
                    false => !books.happenings.iter().any(is_new),
                }
            };
            (found, (Box::new(stays_gone), None))
        } else if let Some(found) = find(r"^, after (?:sarama's Net.ReadTimeout, )?request.timeout.ms \(LENGTH\)", rest)
        {
            let limit = lengths(&found[1]);
            (found, (Box::new(move |it| limit.contains(&books.pool(it.who.unwrap()).config.request_timeout)), None))
        } else if let Some(found) = find(r"^, and went on", rest) {
            let is_fatal = |it: &Happening| matches!(books.exit(it.who.unwrap()), Some(Exit::Fatal(_)));
            let exits = |it: &Happening| books.pool(it.who.unwrap()).on_client_error == OnCommitFailure::Exit;
            (found, (Box::new(move |it| !(exits(it) && is_fatal(it))), None))
        } else if let Some(found) = find(
            r"^, as (?:a join outlasted sarama's Net.ReadTimeout, request.timeout.ms \(LENGTH\), and )?the application exits on a client error",
            rest,
        ) {
            let limit = (!found[1].is_empty()).then(|| lengths(&found[1]));
            let is_so = move |it: &Happening| {
                let had = |verb: &str| books.happenings.iter().any(|one| one.who == it.who && one.verb.contains(verb));
                let own = books.pool(it.who.unwrap()).config.request_timeout;
                had(&it.verb.replace("died of", "got"))
                    && limit.as_ref().is_none_or(|limit| limit.contains(&own) && had("timed out in a join"))
            };
            (found, (Box::new(is_so), None))
        } else if let Some(found) = find(r"^, with no eviction", rest) {
            let during =
                |it: &Happening, firing: &Firing| (it.at..=it.over.unwrap_or(Time::NEVER)).contains(&firing.at);
            (found, (Box::new(move |it| !books.firings(it.who).iter().any(|firing| during(it, firing))), None))
        } else if let Some(found) = find(
            r"^(?:,? and had not finished by the end|, and was not back by the end| and is stuck at the end: .*|; not all finished)",
            rest,
        ) {
            (found, (Box::new(|it| it.over.is_none()), Some(1)))
        } else if let Some(found) = find(r"^, as each was ready on starting", rest) {
            (found, (Box::new(|it| it.over.is_some_and(|over| over - it.at < Time::from_secs(1))), None))
        } else if let Some(found) = find(r"^[;:] CASES(.*)", rest) {
            let (fate, times) = (found[2].clone(), times(&found[1]));
            (found, (Box::new(move |it| timers_agree(&fate, it, books)), times))
        } else {
            return Err(format!("`{rest}` is not understood"));
        };
        clauses.push(clause);
        rest = &rest[found[0].len()..];
    }
    Ok(())
}

/// Every timer that the text names has fired for that member with that length, and its removal came when the text says.
fn timers_agree(text: &str, it: &Happening, books: &Books) -> bool {
    let is_overrun = ["evicted", "dropped out"].contains(&&*it.verb);
    let mut firings = books.firings(it.who);
    firings.retain(|firing| if is_overrun { firing.at <= it.at } else { firing.at >= it.at });
    let named = find_all(
        r"(rebalance timeout, )?(session\.timeout\.ms|max\.poll\.interval\.ms|rebalance\.timeout\.ms|a new member) \(LENGTH\)",
        text,
    );
    let mut named: Vec<_> = (named.iter())
        .map(|found| match (found[1].is_empty(), &*found[2]) {
            (false, _) => (Timeout::Rebalance, Some(lengths(&found[3]))),
            (_, "max.poll.interval.ms") => (Timeout::Poll, Some(lengths(&found[3]))),
            (_, "a new member") => (Timeout::FirstJoin, Some(lengths(&found[3]))),
            _ => (Timeout::Session, Some(lengths(&found[3]))),
        })
        .collect();
    named.extend(text.contains("group's rebalance timeout").then_some((Timeout::Rebalance, None)));
    named.extend(text.contains("the session ran out").then_some((Timeout::Session, None)));
    let is = |firing: &Firing, (timer, length): &(Timeout, Option<std::ops::RangeInclusive<Time>>)| {
        firing.timer == *timer && length.as_ref().is_none_or(|length| length.contains(&firing.length))
    };
    let Some(last) = named.last() else { return false };
    let is_removal = it.verb == "evicted" || ["evicted", "kept", "left"].iter().any(|word| text.contains(word));
    let later = find(r"kept for LENGTH,|LENGTH later", text).map(|found| lengths(&format!("{}{}", found[1], found[2])));
    let takes_a_session = find(r"(kept for|evicted after) \S*session", text).is_some();
    let removes = |firing: &Firing| {
        // A place is kept from the moment that its member is gone.
        let exit = it.who.and_then(|who| books.exited_at(who)).filter(|_| text.contains("kept for"));
        let (Some(since), took) = (firing.since, firing.at - exit.unwrap_or(it.at)) else { return false };
        // A session runs from the last heartbeat.
        let beat = it.who.map_or(Time::ZERO, |who| books.pool(who).config.heartbeat(&books.scenario.broker));
        let about = firing.length - beat - Time::from_secs(1)..=firing.length + Time::from_secs(1);
        let comes_before = |timer| firings.iter().any(|other| is(other, timer) && other.at <= firing.at);
        named.iter().all(comes_before)
            && (!is_overrun || took == Time::ZERO)
            && later.as_ref().is_none_or(|later| later.contains(&took))
            && (!takes_a_session || about.contains(&took))
            && (!text.contains("afresh")
                || books.events.contains(&(since, Event::CoordinatorOutage { ongoing: false })))
    };
    named.iter().all(|named| firings.iter().any(|firing| is(firing, named)))
        && (!is_removal || firings.iter().any(|firing| is(firing, last) && removes(firing)))
}

/// For a line on pods, traffic, partitions, pace or a wait: whether the run had those values at those moments.
fn check_numbers(text: &str, books: &Books) -> Option<bool> {
    let (logs, steps) = (
        &books.setup.logs,
        find_all(r"(?:to|as) ([\d,.]+) (?:records a second |partitions )?(?:at|by) (MOMENT)", text),
    );
    let all_steps = |value: &dyn Fn(Time) -> f64| {
        let agrees = |step: &Vec<String>| {
            let (told, at) = (numbers(&step[1])[0], moment(&step[2]));
            (-51..=51).any(|shift| (value(at + Time::from_ms(shift)) - told).abs() <= told / 200.0)
        };
        !steps.is_empty() && steps.iter().all(agrees)
    };
    let topics =
        |name: &str| logs.topics().filter(|&topic| name == "all" || logs.plan(topic).name == name).collect_vec();
    if let Some(found) = find(r"autoscaler took (\S+) ", text) {
        let desired = |at: Time| {
            let size = |it: &(Time, Event)| match it.1 {
                Event::Replicas { pool, desired, .. } if it.0 <= at && books.scenario.pool(pool).name == found[1] => {
                    Some(desired)
                }
                _ => None,
            };
            books.events.iter().rev().find_map(size).map_or(f64::NAN, f64::from)
        };
        Some(all_steps(&desired))
    } else if let Some(found) = find(r"^Traffic on (\S+) ", text) {
        Some(all_steps(&|at| topics(&found[1]).iter().map(|&topic| logs.topic_rate(topic, at)).sum()))
    } else if let Some(found) = find(r"^(\S+) grew to ", text) {
        Some(all_steps(&|at| logs.width(topics(&found[1])[0], at).into()))
    } else if let Some(found) = find(r"^(Every )?(.*) took [\d.]+ times as long over each record WHEN", text) {
        let claim = Claim::new(&found[2], &found[3]);
        let is_slowed = |name: &String| {
            let then = |it: &&Happening| it.verb == "slowed" && (it.at - claim.first).0.abs() <= ROUNDING.0;
            books.happenings.iter().filter(then).any(|it| it.who.is_some_and(|who| books.name(who) == name))
        };
        let is_scripted =
            |it: &(Time, Event)| matches!(it.1, Event::Action { .. }) && (it.0 - claim.first).0.abs() <= ROUNDING.0;
        Some(if found[1].is_empty() { claim.names.iter().all(is_slowed) } else { books.events.iter().any(is_scripted) })
    } else if let Some(found) = find(
        r"^(?:The new partition (\S+)|([\d,]+) new partitions of (\S+)) waited for a (metadata refresh|restart) from (MOMENT)(?: for LENGTH)?",
        text,
    ) {
        let (start, end) = span(&found[5], &found[6]);
        let waited = logs.partitions().filter(|&it| {
            (logs.name_of(it) == found[1] || logs.plan(logs.topic_of(it)).name == found[3])
                && (start - ROUNDING * 2 + Time(1)..=start + ROUNDING).contains(&logs.created_at(it))
                && books.holder(it, end - ROUNDING).is_none()
        });
        let is_blind = books.scenario.pools.iter().any(|pool| pool.config.pattern == Some(Matcher::ClientAtStart));
        Some(waited.count() >= times(&found[2]).unwrap_or(1) && (found[4] != "restart" || is_blind))
    } else if let Some(found) = find(r"^(\S+) kept \S+ waiting in its startup_time at (MOMENT)(?: for LENGTH)?", text) {
        let (start, end) = span(&found[2], &found[3]);
        let mut startups = books.startups().filter(|(who, _)| books.name(*who) == found[1]);
        Some(startups.any(|(_, it)| it.start <= start + ROUNDING && end - ROUNDING <= it.end))
    } else {
        let found = find(r"^WHO held \S+ up in a (?:rebalance callback|wait for fetches) WHEN(?: for LENGTH)?", text)?;
        let claim = Claim::new(&found[1], &found[2]);
        let (start, end) = span(&found[2], &found[3]);
        let is_in_callback = |at: Time| {
            let callbacks = books.happenings.iter().filter(|it| {
                it.verb == "in a callback"
                    && it.who.is_some_and(|who| claim.names.iter().any(|name| name == books.name(who)))
            });
            callbacks.into_iter().any(|it| it.at <= at + ROUNDING && it.over.is_none_or(|over| at - ROUNDING <= over))
        };
        Some([start, end, claim.last].into_iter().all(is_in_callback))
    }
}

/// From that moment for the least that the length may stand for, if there is one.
fn span(start: &str, length: &str) -> (Time, Time) {
    (moment(start), moment(start) + if length.is_empty() { Time::ZERO } else { *lengths(length).start() })
}

/// The words for a wait that is no fault and no timer, if one takes up most of that stall.
fn longest_wait(books: &Books, partition: PartitionId, start: Time, end: Time) -> Option<&'static str> {
    let heir = books.holder(partition, end).filter(|it| it.1).map(|it| it.0);
    let first = books.events.iter().find(|it| it.0 >= start && matches!(it.1, Event::RebalanceStarted { .. }));
    let refreshed =
        first.filter(|it| matches!(it.1, Event::RebalanceStarted { trigger: Trigger::Metadata, consumer: Some(_) }));
    let wait = |at: Time| {
        let holder = books.holder(partition, at);
        if books.is_unavailable(partition, at) {
            Some("for lack of a broker")
        } else if holder.is_some_and(|(holder, holds)| holds && books.exited_at(holder).is_none_or(|exit| at < exit)) {
            None
        } else if books.is_in_callback(partition, at) {
            Some("rebalance callback")
        } else if holder.is_none() && refreshed.is_some_and(|it| at < it.0) {
            Some("metadata refresh")
        } else {
            let is_starting = books.startups().any(|(who, it)| Some(who) == heir && it.contains(&at));
            (is_starting && books.is_empty(at) && holder.is_none_or(|it| !it.1)).then_some("startup_time")
        }
    };
    let waits = moments(start, end).filter_map(wait).sorted().dedup_with_count();
    waits.filter(|&(count, _)| count > 11).map(|(_, words)| words).next()
}

/// Twenty, evenly spread.
fn moments(start: Time, end: Time) -> impl Iterator<Item = Time> {
    (0..20).map(move |step| start + (end - start) * (2 * step + 1) / 40)
}

/// A member that a rebalance is said to have waited for was in that state at some time.
fn check_rebalances(detail: &str, books: &Books) -> Result<(), String> {
    let rebalances = books.happenings.iter().filter(|it| it.verb == "joined again").count();
    let told = find(r"^(?:([\d,]+) rebalances|The rebalance)", detail).map_or(0, |found| times(&found[1]).unwrap_or(1));
    let was_so = find(r"waiting for the (frozen|hung|dead) (\S+?)\.$", detail).is_none_or(|found| {
        let mut own = books.happenings.iter().filter(|it| it.who.is_some_and(|who| books.name(who) == found[2]));
        own.any(|it| match &*found[1] {
            "frozen" => it.verb == "froze",
            "hung" => it.verb == "hung",
            _ => it.who.and_then(|who| books.exit(who)).is_some(),
        })
    });
    let was_at_work = find(r"waiting for (\S+) to finish its batch", detail).is_none_or(|found| {
        books.events.iter().any(|&(at, ref event)| match *event {
            Event::Rejoining { consumer } if books.name(consumer) == found[1] => books.worked_on(consumer, at),
            _ => false,
        })
    });
    let was_retrying = find(r"waiting for (\S+) to finish its retries", detail).is_none_or(|found| {
        let mut retries = books.happenings.iter().filter(|it| it.verb == "hit a failing record");
        retries.any(|it| it.who.is_some_and(|who| books.name(who) == found[1]))
    });
    if told <= rebalances && was_retrying && was_so && was_at_work {
        Ok(())
    } else {
        Err("the rebalances differ".to_owned())
    }
}

/// Whether these lines tell what kept the partition from being read for at least a good part of that stall.
fn explains(lines: &[(&Line, Vec<&Happening>)], books: &Books, partition: PartitionId, start: Time, end: Time) -> bool {
    let says = |words: &[&str]| lines.iter().any(|(line, _)| words.iter().any(|word| line.text.contains(word)));
    let told = || lines.iter().flat_map(|it| &it.1);
    let is_explained = |at: Time| match books.holder(partition, at) {
        _ if books.is_unavailable(partition, at) => says(&["for lack of a broker"]),
        Some((holder, true)) => {
            let is_its_trouble = |it: &&&Happening| {
                let lasts = it.over.is_none_or(|over| at <= over) || books.exit(holder).is_some();
                it.who == Some(holder)
                    && it.at <= at
                    && lasts
                    && !["started", "joined again", "evicted"].contains(&&*it.verb)
            };
            let was_replaced = books.exit(holder) == Some(Exit::Closed) && says(&["ollout", "autoscaler", "rain"]);
            told().any(|it| is_its_trouble(&it)) || was_replaced || says(&[&format!("{} held ", books.name(holder))])
        }
        // What started a rebalance in that time, or befell the last holder or the member that a rebalance waited for.
        last => {
            let rebalances = books.happenings.iter().filter(|it| it.verb == "joined again" && it.at <= end);
            let triggers =
                rebalances.filter_map(|it| it.who).chain(last.map(|it| it.0)).map(|who| books.name(who)).collect_vec();
            let is_involved = |it: &&Happening| {
                it.at <= end && (it.over > Some(at) || it.who.is_none_or(|who| triggers.contains(&books.name(who))))
            };
            told().any(is_involved) || says(&["grew to", "was created", "autoscaler", "rain"])
        }
    };
    moments(start, end).filter(|&at| is_explained(at)).count() >= 10
}
