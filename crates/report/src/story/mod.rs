//! One run in plain words: how it ended, and what happened.

mod capacity;
mod ending;
mod failures;
mod incident;
mod run;
mod telling;
mod worst;

use itertools::Itertools;
use measure::{LossCause, Outcome, Summary, Verdict};
use scenario::Scenario;
use study::SeedRun;
use trace::Time;

use self::run::{Run, Setting};
pub(crate) use self::worst::hot_partition;
use crate::number::{capitalised, count, counted, moment};

/// A shorter wait is a few round trips, which is not worth telling.
const NOTICEABLE: Time = Time::from_ms(100);
/// What has happened this often is a loop.
const LOOP_TURNS: usize = 3;
/// The weight of a line whose number is among the figures too.
const TOTAL: Time = Time(Time::NEVER.0 / 4);
/// Added to the weight of what the rest follows from.
const CAUSE: Time = Time(Time::NEVER.0 / 2);
/// How long a new member's first join may wait.
const FIRST_JOIN_LIMIT: &str = "Kafka's fixed limit for a new member (300 s)";

/// Plain text throughout, with users' names in it as they wrote them.
#[derive(Clone, Debug, PartialEq)]
pub struct Story {
    /// The worst that happened, then the verdict: "Partitions stalled for up to 45 s. Catching up".
    pub title: String,
    /// The evidence, to follow the title and a colon.
    pub reason: String,
    /// Healthy, with no loop, rollout, loss, record given up or miss that the reader must not overlook.
    pub all_clear: bool,
    /// In order of time, then what became of the records. Incidents of one kind share a line, so there are few.
    pub lines: Vec<Line>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Line {
    pub text: String,
    /// A second sentence, which can go if space is short. It may be empty.
    pub detail: String,
    /// Lines with less go first if space is short.
    pub weight: Time,
}

impl Story {
    /// An outcome with no history gives the verdict and the records' fate alone.
    pub fn new(scenario: &Scenario, outcome: &Outcome) -> Self {
        Self::judged(scenario, outcome, &[])
    }

    /// The same, and the title says what these runs miss of the scenario's `[expect]` and `[goal]`.
    pub fn judged(scenario: &Scenario, outcome: &Outcome, runs: &[SeedRun]) -> Self {
        let run = outcome.history.as_ref().map(|history| Run { scenario, history });
        let series = run.map(incident::series).unwrap_or_default();
        let told = run.iter().flat_map(|&run| {
            series.iter().map(move |one| (one[0].at, telling::line(run, one))).chain(capacity::lines(run))
        });
        let mut lines: Vec<Line> = told.sorted_by_key(|&(at, _)| at).map(|(_, line)| line).collect();
        let cut = run.filter(|run| run.history.is_cut).map(|run| {
            let text = format!(
                "The run has too many stalls to keep, so the story, the plots and the CSV files end at {}. \
                 The figures cover all of it.",
                moment(run.end())
            );
            Line { text, detail: String::new(), weight: Time::NEVER }
        });
        lines.splice(..0, cut);
        lines.extend(failures::line(scenario, &outcome.summary));
        lines.extend(records(&outcome.summary));
        let loose_ends =
            run.filter(|run| !run.history.is_cut).map(|run| ending::loose_ends(run, &series)).unwrap_or_default();
        // What still goes wrong comes before "Healthy", and after any other verdict.
        let hidden = if outcome.summary.verdict == Verdict::Healthy { &loose_ends[..] } else { &[] };
        let (harm, missed) = (listed(worst::harm(scenario, outcome, run, hidden)), worst::missed(scenario, runs));
        // A member's name keeps its own case.
        let starts_with_name = outcome.summary.members.iter().any(|member| harm.starts_with(&member.name));
        let opening = [if starts_with_name { harm } else { capitalised(&harm) }, missed.join("; ")];
        let opening: String = opening.iter().filter(|part| !part.is_empty()).map(|part| format!("{part}. ")).collect();
        Self {
            title: opening + &ending::title(scenario, outcome, &loose_ends),
            reason: ending::reason(outcome, run.and_then(Run::pool_at_zero), &loose_ends),
            all_clear: outcome.summary.verdict == Verdict::Healthy
                && loose_ends.is_empty()
                && run.is_none_or(|run| worst::gone_for_good(run.history).is_none())
                && missed.is_empty()
                && outcome.summary.lost == 0
                && outcome.summary.given_up == 0,
            lines,
        }
    }

    /// "Stalled: 3 partitions have had no service since 10.0 s ..."
    pub fn verdict(&self) -> String {
        format!("{}: {}", self.title, self.reason)
    }

    /// Every line in full.
    pub fn sentences(&self) -> Vec<String> {
        self.lines.iter().map(Line::full).collect()
    }
}

impl Line {
    pub fn full(&self) -> String {
        format!("{} {}", self.text, self.detail).trim_end().to_owned()
    }
}

/// Clauses as one sentence: "a", "a, and b" or "a, b, and c".
fn listed(mut clauses: Vec<String>) -> String {
    if let [_, .., last] = &mut clauses[..] {
        last.insert_str(0, "and ");
    }
    clauses.join(", ")
}

/// What was lost or repeated, and the commonest reason.
fn records(summary: &Summary) -> Vec<Line> {
    fn line<Cause: std::fmt::Display>(
        total: i64,
        fate: &str,
        causes: &std::collections::BTreeMap<Cause, i64>,
        detail: String,
        weight: Time,
    ) -> Option<Line> {
        let mut causes: Vec<(&Cause, i64)> = causes.iter().map(|(cause, &records)| (cause, records)).collect();
        causes.sort_by_key(|&(_, records)| -records);
        let why = match causes[..] {
            _ if total == 0 => return None,
            [(first, most), (second, some), ..] if most * 10 < total * 9 => {
                format!(": {} because {first}, and {} because {second}", count(most), count(some))
            }
            [(cause, _), _, ..] => format!(", nearly all because {cause}"),
            [(cause, _)] => format!(" because {cause}"),
            [] => String::new(),
        };
        let text = match total {
            1 => format!("1 record was {fate}{}.", why.replace("they were", "it was").replace("them", "it")),
            _ => format!("{} records were {fate}{why}.", count(total)),
        };
        Some(Line { text, detail, weight })
    }
    let late = match summary.late_records {
        0 | 1 => String::new(),
        late => format!("Old holders finished {} after the new ones had begun.", counted(late, "record")),
    };
    let mut lost = line(summary.lost, "lost", &summary.lost_by_cause, String::new(), Time::NEVER);
    let [deleted, skipped] = [LossCause::Retention, LossCause::OffsetReset].map(|it| summary.lost_by_cause.get(&it));
    if let (Some(lost), Some(&deleted), Some(_)) = (&mut lost, deleted, skipped) {
        lost.text += &format!(" Retention deleted {} unread, and a deleted offset forces a reset.", count(deleted));
    }
    let repeated = line(summary.duplicates, "processed again", &summary.duplicates_by_cause, late, TOTAL);
    lost.into_iter().chain(repeated).collect()
}
