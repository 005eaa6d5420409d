//! Plays the suspects within a budget, checks the winners on other seeds, prices them and ranks them.

use std::collections::VecDeque;

use measure::{Detail, Summary, Verdict};
use scenario::{Draft, Scenario};
use trace::Figure;

use super::concern::{Concern, concerns, is_asleep};
use super::suspects::{Suspect, busiest_pool, follow_up, suspects};
use super::{Cost, Finding, Findings, Played, Stress};
use crate::budget::Budget;
use crate::worse::gives_up_more;
use crate::{Assumptions, Change, Edit, Found, Run};

const MOST_FINDINGS: usize = 3;
/// The budget is the work of this many runs of the scenario, within these bounds. The lower one is a few hundredths
/// of a second.
const RUNS: u64 = 8;
const STEPS: [u64; 2] = [120_000, 1_000_000];
/// The likeliest change may pass the budget, since a group that keeps up can be far costlier to play than one that does
/// not. In a small group it gets this much, which is under a second. In any, it gets half as much again as the run took.
const FIRST_STEPS: u64 = 5_000_000;
const SMALL_GROUP: u32 = 50;
/// After a run of more steps than this, which is seconds, nothing is played.
const TOO_COSTLY: u64 = 20_000_000;
/// Once something helps, one part in this many of the budget is kept for the other seeds and the price.
const KEPT: u64 = 2;
const OTHER_SEEDS: u64 = 2;
const MOST_INCIDENTS: usize = 3;
/// Gains are told apart in this many steps. Within one, the change of least effort is the better.
const GRADES: f64 = 4.0;

pub(super) struct Search<'a> {
    draft: &'a Draft,
    scenario: &'a Scenario,
    run: &'a Run,
    concerns: Vec<Concern>,
    budget: Budget,
    /// The ideas still to play, each with the place of its next value.
    queue: VecDeque<(Suspect, usize)>,
    /// Runs of today's settings on other seeds and under incidents, which several changes are held against.
    played: Vec<(Scenario, u64, Summary)>,
}

/// A change that helped on the run's seed.
struct Winner {
    finding: Finding,
    draft: Draft,
    edits: Vec<Edit>,
    scenario: Scenario,
    summary: Summary,
    steps: u64,
    /// Its place in the concerns.
    concern: usize,
    gain: f64,
    /// Its gain in the next concern, where the verdict was only that the group was catching up at the end.
    next_gain: f64,
}

/// The changes that are no finding, by the list of [`Findings`] that they go in.
#[derive(Default)]
struct Rest {
    no_help: Vec<Vec<Change>>,
    unsteady: Vec<Vec<Change>>,
    harmful: Vec<Vec<Change>>,
    untried: Vec<Vec<Change>>,
}

enum Trial {
    Helps(Box<Winner>),
    NoHelp,
    /// It helps the figure that matters most, at a cost that nobody would pay.
    Harmful,
    /// It was refused, or would change the scenario's events or take their targets away.
    Unfit,
    TooCostly,
}

impl<'a> Search<'a> {
    pub fn new(draft: &'a Draft, scenario: &'a Scenario, run: &'a Run) -> Self {
        let budget = Budget::new((RUNS * Budget::price(run.steps)).clamp(STEPS[0], STEPS[1]));
        let concerns = concerns(scenario, &run.outcome);
        let queue = suspects(scenario, &run.outcome, &concerns).into_iter().map(|suspect| (suspect, 0)).collect();
        Self { draft, scenario, run, concerns, budget, queue, played: Vec::new() }
    }

    pub fn finish(mut self) -> Findings {
        let (mut winners, mut rest) = self.screen();
        let mut chosen: Vec<Winner> = Vec::new();
        rank(&mut winners, &self.concerns);
        for mut winner in winners {
            let settings = |winner: &Winner| winner.finding.changes.iter().map(|it| it.setting()).collect::<Vec<_>>();
            let overlaps = |other: &Winner| settings(other).iter().any(|setting| settings(&winner).contains(setting));
            let has_room = chosen.len() < MOST_FINDINGS && !chosen.iter().any(overlaps);
            let holds_up = !has_room || self.confirm(&mut winner);
            // On one seed alone, a modest gain or one in a lesser figure may be luck. Only the best is told as it is.
            let is_plain =
                winner.finding.figure == Figure::Verdict || winner.concern == 0 && Concern::is_enough(winner.gain);
            let is_unsure = winner.finding.seeds.len() == 1 && !chosen.is_empty() && !is_plain;
            match winner.concern {
                _ if has_room && holds_up && !is_unsure => chosen.push(winner),
                0 if !holds_up => rest.unsteady.push(winner.finding.changes),
                0 if winner.finding.does_harm() => rest.harmful.push(winner.finding.changes),
                _ if has_room && holds_up => rest.untried.push(winner.finding.changes),
                0 => {}
                _ => rest.no_help.push(winner.finding.changes),
            }
        }
        for nth in 0..MOST_INCIDENTS {
            chosen.iter_mut().for_each(|winner| _ = self.price(winner, nth));
        }
        rank(&mut chosen, &self.concerns);
        // Where all cures of a pressing figure do harm, a harmless change to a lesser one would have to head the list.
        let mut harm_seen = false;
        chosen.retain(|winner| {
            harm_seen |= winner.finding.does_harm();
            winner.finding.does_harm() || !harm_seen
        });
        let label = |changes: &Vec<Change>| Change::labels(changes, self.scenario);
        let played = |all: Vec<_>| all.into_iter().map(|changes| Played { label: label(&changes), changes }).collect();
        Findings {
            format_version: measure::FORMAT_VERSION,
            seed: self.run.seed,
            figure: self.concerns.first().map(|concern| concern.figure),
            findings: chosen.into_iter().map(|winner| winner.finding).collect(),
            no_help: played(rest.no_help),
            unsteady: played(rest.unsteady),
            harmful: played(rest.harmful),
            untried: rest.untried.iter().map(label).collect(),
            assumed: Assumptions::of_run(self.draft, self.scenario, self.run),
        }
    }

    /// Each suspect's first value, and then the next value of those that fell short.
    fn screen(&mut self) -> (Vec<Winner>, Rest) {
        let (mut winners, mut rest) = (Vec::<Winner>::new(), Rest::default());
        let (whole, one_run, mut is_first) = (self.budget.left(), Budget::price(self.run.steps), true);
        while let Some((suspect, nth)) = self.queue.pop_front() {
            let Some(changes) = suspect.values.get(nth).cloned() else { continue };
            let has_cure = winners.iter().any(|winner| winner.concern == 0 && !winner.finding.does_harm());
            if suspect.is_long_shot && (has_cure || winners.len() >= MOST_FINDINGS) {
                continue;
            }
            let spare = self.budget.left().saturating_sub(if has_cure { whole / KEPT } else { 0 });
            let first_steps = if self.scenario.members() <= SMALL_GROUP { FIRST_STEPS } else { whole };
            let trial = match is_first {
                true if self.run.steps <= TOO_COSTLY => self.trial(&changes, first_steps.max(one_run * 3 / 2)),
                false if spare >= one_run && has_cure => {
                    self.trial(&changes, spare.min((whole / 8).max(one_run * 3 / 2)))
                }
                false if spare >= one_run => self.trial(&changes, spare.min((whole / 2).max(one_run * 3))),
                // What the client, the broker or their version refuses is not named as untried.
                _ if self.changed(&changes).is_none() => Trial::Unfit,
                _ => Trial::TooCostly,
            };
            is_first &= matches!(trial, Trial::Unfit);
            match trial {
                Trial::Helps(winner) => {
                    if winner.concern > 0 || !Concern::is_enough(winner.gain) || winner.finding.does_harm() {
                        self.queue.push_back((suspect, nth + 1));
                    }
                    winners.push(*winner);
                }
                Trial::NoHelp | Trial::Harmful => {
                    if matches!(trial, Trial::NoHelp) { &mut rest.no_help } else { &mut rest.harmful }.push(changes);
                    self.queue.push_back((suspect, nth + 1));
                }
                Trial::Unfit => self.queue.push_front((suspect, nth + 1)),
                Trial::TooCostly
                    if nth > 0 && winners.iter().any(|it| it.finding.changes == suspect.values[nth - 1]) => {}
                Trial::TooCostly => rest.untried.push(changes),
            }
        }
        (winners, rest)
    }

    /// `None` if the changes are [unfit](Trial::Unfit) whatever a run says.
    fn changed(&self, changes: &[Change]) -> Option<(Draft, Vec<Edit>, Scenario)> {
        let (draft, edits) = Change::apply(changes, self.draft, self.scenario).ok()?;
        let scenario = draft.check().ok()?;
        let is_wise = !changes.iter().any(|change| change.is_unwise(&scenario));
        (is_wise && rolled_out(&scenario) == rolled_out(self.scenario)).then_some((draft, edits, scenario))
    }

    fn trial(&mut self, changes: &[Change], most: u64) -> Trial {
        let Some((draft, edits, scenario)) = self.changed(changes) else { return Trial::Unfit };
        let Some(run) = self.budget.play(&scenario, self.run.seed, Detail::Summary, most) else {
            return Trial::TooCostly;
        };
        if run.hits.are_fewer_than(&self.run.hits) {
            return Trial::Unfit;
        }
        let (before, summary) = (&self.run.outcome.summary, run.outcome.summary);
        if before.verdict == Verdict::FallingBehind
            && let Some(history) = &self.run.outcome.history
        {
            let more = follow_up(changes, &scenario, busiest_pool(self.scenario, before, history), [before, &summary]);
            more.into_iter().for_each(|suspect| self.queue.push_front((suspect, 0)));
        }
        let mut gains = self.concerns.iter().enumerate();
        let Some((concern, gain)) = gains.find_map(|(nth, concern)| Some((nth, concern.gain(before, &summary)?)))
        else {
            return Trial::NoHelp;
        };
        let figure = self.concerns[concern].figure;
        // Nobody trades the group's health, its rollout or its records for a lesser figure.
        let breaks = summary.verdict > before.verdict.max(Verdict::CatchingUp)
            || summary.rollout_ms.is_none() && before.rollout_ms.is_some();
        let drops_records = summary.lost > before.lost || gives_up_more(before, &summary);
        if breaks || drops_records && figure != Figure::Verdict {
            return if concern == 0 { Trial::Harmful } else { Trial::NoHelp };
        }
        let mut worse = Cost::all(before, &summary, self.run.seed, None);
        let is_idle = is_asleep(self.scenario, &self.run.outcome) && summary.longest_stall_ms > summary.max_delay_ms;
        for cost in &mut worse {
            cost.is_idle = is_idle && matches!(cost.figure, Figure::LongestStall | Figure::GroupPause);
        }
        let finding = Finding {
            changes: changes.to_vec(),
            flags: Edit::flags(&edits),
            replaces: edits.iter().flat_map(|edit| self.draft.replaced_by(&edit.key)).collect(),
            figure,
            from: Found::of(before, figure),
            to: Found::of(&summary, figure),
            worse,
            max_load_percent: summary.max_load_percent,
            seeds: vec![self.run.seed],
            incidents: Vec::new(),
        };
        let is_passing = figure == Figure::Verdict && before.verdict == Verdict::CatchingUp;
        let next = self.concerns.get(concern + 1).filter(|_| is_passing);
        let next_gain = next.and_then(|next| next.gain(before, &summary)).unwrap_or_default();
        Trial::Helps(Box::new(Winner {
            finding,
            draft,
            edits,
            scenario,
            summary,
            steps: run.steps,
            concern,
            gain,
            next_gain,
        }))
    }

    /// Whether it helps on the next seeds too, as far as the budget goes.
    fn confirm(&mut self, winner: &mut Winner) -> bool {
        let mut pairs = vec![(self.run.outcome.summary.clone(), winner.summary.clone())];
        for seed in (1..=OTHER_SEEDS).map(|nth| self.run.seed.wrapping_add(nth)) {
            if self.budget.left() < 2 * Budget::price(self.run.steps + winner.steps) {
                break;
            }
            let Some((before, after)) = self.pair(self.scenario, &winner.scenario, seed) else { break };
            let known = &winner.finding.worse;
            let is_news = |cost: &Cost| cost.is_grave() && known.iter().all(|known| known.figure != cost.figure);
            let news: Vec<_> = Cost::all(&before, &after, seed, None).into_iter().filter(is_news).collect();
            winner.finding.worse.extend(news);
            winner.finding.seeds.push(seed);
            pairs.push((before, after));
        }
        self.concerns[winner.concern].holds_up(&pairs.iter().map(|(before, after)| (before, after)).collect::<Vec<_>>())
    }

    /// Plays it under the `nth` of its incidents. `None` if that cannot be staged or afforded.
    fn price(&mut self, winner: &mut Winner, nth: usize) -> Option<()> {
        if self.budget.left() < 2 * Budget::price(self.run.steps.min(STEPS[0] / RUNS)) {
            return None;
        }
        let homes = winner.edits.iter().map(|edit| edit.home);
        let incident = Stress::all(&winner.finding.changes, homes, self.scenario)[nth];
        let [old, new] = incident.briefly([(self.draft, self.scenario), (&winner.draft, &winner.scenario)]).ok()?;
        let (before, after) = self.pair(&old, &new, self.run.seed)?;
        winner.finding.worse.extend(Cost::all(&before, &after, self.run.seed, Some(incident)));
        winner.finding.incidents.push(incident);
        Some(())
    }

    fn pair(&mut self, old: &Scenario, new: &Scenario, seed: u64) -> Option<(Summary, Summary)> {
        let mut play = |scenario| Some(self.budget.afford(scenario, seed, Detail::Summary)?.outcome.summary);
        let before = match self.played.iter().find(|known| known.1 == seed && known.0 == *old) {
            Some((.., summary)) => summary.clone(),
            None => {
                let summary = play(old)?;
                self.played.push((old.clone(), seed, summary.clone()));
                summary
            }
        };
        Some((before, play(new)?))
    }
}

/// By the figure, then the gain, then the effort. Those that do harm come last, unless only they cure what presses.
fn rank(winners: &mut [Winner], concerns: &[Concern]) {
    let harmless = winners.iter().filter(|winner| !winner.finding.does_harm());
    let best_harmless = harmless.map(|winner| winner.concern).min().unwrap_or(usize::MAX);
    winners.sort_by_key(|winner| {
        let effort: u32 = winner.finding.changes.iter().map(|change| change.effort()).sum();
        let is_last =
            winner.finding.does_harm() && (winner.concern >= best_harmless || !concerns[winner.concern].is_pressing());
        let grades = [winner.gain, winner.next_gain].map(|gain| -(gain * GRADES).round() as i64);
        (is_last, winner.concern, grades, effort, winner.finding.worse.len())
    });
}

/// The properties that each rollout changes. `--set` would take one of these out of the rollout, and so the incident.
fn rolled_out(scenario: &Scenario) -> Vec<&'static str> {
    let changed = scenario.rollouts().flat_map(|(pool, _, new)| {
        let old = &scenario.pool(pool).properties;
        new.iter().filter(|new| !old.iter().any(|old| (old.name, &old.value) == (new.name, &new.value)))
    });
    changed.map(|property| property.name).collect()
}
