//! Each finding, replayed from its flags alone.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use measure::{Detail, Summary};
use scenario::{Draft, Scenario};
use serde_json::{Value, json};
use study::{Change, Finding, Findings, Played, Review, Run, Stress};

use crate::on_scenarios;

const VERDICTS: [&str; 5] = ["healthy", "catching_up", "falling_behind", "stalled", "livelock"];
/// No rise in one of these may go unsaid: for the records given up, no clear rise in their share.
const GRAVE: [&str; 5] = ["verdict", "lost", "given_up", "evictions", "restarts"];

fn play(scenario: &Scenario, seed: u64) -> Result<Summary, String> {
    study::run(scenario, seed, Detail::Summary).map(|outcome| outcome.summary).map_err(|error| error.to_string())
}

/// Higher is worse.
fn badness(value: &Value) -> f64 {
    let verdict = VERDICTS.iter().position(|verdict| value == verdict).map(|place| place as f64);
    verdict.or(value.as_f64()).unwrap_or(f64::INFINITY)
}

fn with_flags(draft: &Draft, flags: &[String]) -> Result<(Draft, Scenario), String> {
    let mut draft = draft.clone();
    for pair in flags.chunks(2) {
        let (key, value) = pair[1].split_once('=').filter(|_| pair[0] == "--set").ok_or("not a --set flag")?;
        draft.set(key, value).map_err(|error| error.to_string())?;
    }
    draft.check().map(|scenario| (draft, scenario)).map_err(|error| error.to_string())
}

fn replay(draft: &Draft, scenario: &Scenario, finding: &Finding) -> Result<(), String> {
    let (new_draft, new) = with_flags(draft, &finding.flags)?;
    let summaries =
        |[old, new]: [&Scenario; 2], seed| Ok::<_, String>([json!(play(old, seed)?), json!(play(new, seed)?)]);
    let agrees = |claim: Value, [before, after]: &[Value; 2]| {
        let figure = claim["figure"].as_str().unwrap();
        let found = [&before[figure], &after[figure]].map(badness);
        match found == [&claim["from"], &claim["to"]].map(badness) {
            true => Ok(found[1] - found[0]),
            false => Err(format!("{claim} replays as {found:?}")),
        }
    };
    let own = summaries([scenario, &new], scenario.seed)?;
    if agrees(json!(finding), &own)? >= 0.0 {
        return Err("it is no gain".into());
    }
    for cost in &finding.worse {
        let staged = cost.incident.map(|it| it.briefly([(draft, scenario), (&new_draft, &new)])).transpose()?;
        let pair = staged.as_ref().map_or([scenario, &new], |pair| pair.each_ref());
        if agrees(json!(cost), &summaries(pair, cost.seed)?)? <= 0.0 {
            return Err(format!("{cost:?} is no worse"));
        }
    }
    let rise = |figure: &str| [&own[0][figure], &own[1][figure]].map(badness);
    let grave = GRAVE.into_iter().filter(|figure| rise(figure)[1] > rise(figure)[0]);
    // A group that gets further meets more of the records that always fail, so those count by their share.
    let [before, after] = [0, 1].map(|run| rise("given_up")[run] / rise("processed")[run].max(1.0));
    let grave = grave.filter(|&figure| figure != "given_up" || after > before * 1.2);
    let doubled = ["longest_stall_ms", "group_pause_ms", "max_delay_ms", "duplicates", "rollout_ms"];
    let doubled = doubled.into_iter().filter(|figure| rise(figure)[1] > 2.0 * rise(figure)[0] + 5_000.0);
    let is_said =
        |figure: &str| finding.worse.iter().any(|cost| cost.figure.key() == figure && cost.incident.is_none());
    grave.chain(doubled).find(|figure| !is_said(figure)).map_or(Ok(()), |figure| Err(format!("{figure} rises unsaid")))
}

/// Each change that is not advised is in the list that its replay puts it in.
fn replay_the_rest(draft: &Draft, scenario: &Scenario, findings: &Findings) -> Result<(), String> {
    let Some(figure) = findings.figure.map(|figure| figure.key()) else { return Ok(()) };
    let before = json!(play(scenario, scenario.seed)?);
    let lists = [(&findings.no_help, false), (&findings.unsteady, true), (&findings.harmful, true)];
    for (Played { label, changes }, is_said_to_help) in lists.iter().flat_map(|it| it.0.iter().map(|one| (one, it.1))) {
        let (_, edits) = Change::apply(changes, draft, scenario).map_err(|error| error.to_string())?;
        let after = json!(play(&with_flags(draft, &study::Edit::flags(&edits))?.1, scenario.seed)?);
        let [from, to] = [&before, &after].map(|summary| badness(&summary[figure]));
        // Records that are left waiting have no delay yet.
        let waiting = if figure == "max_delay_ms" { badness(&after["oldest_waiting_ms"]) } else { 0.0 };
        let helps = match figure {
            "verdict" => to < from && to <= badness(&json!("catching_up")),
            _ => to < from && to.max(waiting) <= 0.8 * from - if figure.ends_with("_ms") { 250.0 } else { 0.0 },
        };
        if is_said_to_help && to >= from || !is_said_to_help && helps {
            return Err(format!("{label} is in the wrong list: {figure} goes from {from} to {to}"));
        }
    }
    Ok(())
}

#[test]
fn each_finding_replays_and_says_what_gets_worse() {
    let [played, helped] = [0, 0].map(AtomicUsize::new);
    on_scenarios(24, |draft| {
        let scenario = draft.check().map_err(|error| error.to_string())?;
        let run = Run::new(&scenario, scenario.seed, Detail::Full).map_err(|error| error.to_string())?;
        let findings = Findings::of(draft, &scenario, &run);
        replay_the_rest(draft, &scenario, &findings)?;
        let findings = findings.findings;
        played.fetch_add(1, Relaxed);
        helped.fetch_add(usize::from(!findings.is_empty()), Relaxed);
        for finding in &findings {
            replay(draft, &scenario, finding).map_err(|failure| format!("{:?}: {failure}", finding.flags))?;
        }
        // A short incident is cut to trip the shorter timer.
        let is_tripped = |cost: &&study::Cost| {
            matches!(cost.incident, Some(Stress::Short(..))) && ["evictions", "restarts"].contains(&cost.figure.key())
        };
        let does_harm = |finding: &Finding| {
            finding.worse.iter().filter(|cost| !is_tripped(cost)).any(|cost| GRAVE.contains(&cost.figure.key()))
        };
        let mut keys: Vec<_> = findings.iter().filter_map(|finding| finding.flags[1].split('=').next()).collect();
        keys.sort();
        keys.dedup();
        match () {
            () if findings.len() > 3 || keys.len() < findings.len() => Err(format!("too many or alike: {keys:?}")),
            () if !findings.is_sorted_by_key(does_harm) => Err(format!("a harmful cure comes first: {findings:?}")),
            () => Ok(()),
        }
    });
    let [played, helped] = [played, helped].map(AtomicUsize::into_inner);
    println!("{helped} of {played} scenarios have a finding");
    assert!(played < 24 || helped * 2 >= played, "at least half of the scenarios should have a finding");
}

#[test]
fn each_cure_that_advice_names_silences_that_point() {
    on_scenarios(60, |draft| {
        let review = |draft: &Draft, scenario: &Scenario| Review::of(draft, scenario).advice;
        for advice in review(draft, &draft.check().map_err(|error| error.to_string())?) {
            for cure in &advice.cures {
                let (draft, scenario) = with_flags(draft, &study::Edit::flags(cure))?;
                // Another pool may still draw a point of that kind.
                let is_same =
                    |again: &study::Advice| again.id == advice.id && (scenario.pools.len() == 1 || *again == advice);
                if let Some(again) = review(&draft, &scenario).into_iter().find(is_same) {
                    return Err(format!("after {}: {}", advice.change, again.problem));
                }
            }
        }
        Ok(())
    });
}
