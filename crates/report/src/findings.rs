//! Findings in words. The terminal, Markdown and the page all take them from here.

use itertools::Itertools;
use measure::Verdict;
use scenario::{Given, Scenario};
use serde::Serialize;
use study::{BUSY_PERCENT, Change, Cost, Finding, Findings, Found, Knob, Played, Stress};
use trace::{Figure, Time, Unit};

use crate::escape;
use crate::number::{self, Show, capitalised, counted, length};
use crate::studies::listed;
use crate::style::{FAINT, STRONG, WARNING, paint, wrap};
use crate::table::Table;

/// The terminal names no more changes or costs than this in a row, and counts the rest.
const MOST_NAMED: usize = 3;

/// A change that was played and is advised, for a shell that can make it.
#[derive(Clone, Debug, Serialize)]
pub struct Offer {
    /// Each `KEY=VALUE` to set.
    pub set: Vec<String>,
    pub gain: String,
    pub worse: Option<String>,
}

impl Offer {
    pub(crate) fn new(flags: &[String], gain: String, worse: Option<String>) -> Self {
        Self { set: flags.iter().filter(|&word| word != "--set").cloned().collect(), gain: capitalised(&gain), worse }
    }
}

/// A run's findings beside its scenario.
#[derive(Clone, Copy)]
pub(crate) struct Help<'a> {
    pub scenario: &'a Scenario,
    pub findings: &'a Findings,
}

impl Help<'_> {
    /// For the terminal, with the first `most` findings and up to `costs` costs of each. Empty if nothing went wrong.
    /// `doubt` follows the heading.
    pub fn text(self, most: usize, costs: usize, doubt: &str) -> String {
        let Findings { findings, untried, .. } = self.findings;
        let failure = Some(self.rejections(MOST_NAMED).join(" ")).filter(|it| !it.is_empty() && !self.has_cure());
        if findings.is_empty() {
            let nothing = self.findings.figure.filter(|_| failure.is_none() && untried.is_empty());
            let failure = failure.or(nothing.map(|it| format!("The trace points to no setting for the {}.", name(it))));
            let sentences = failure.into_iter().chain(self.untried(MOST_NAMED)).join(" ");
            return if sentences.is_empty() { sentences } else { wrap("", &escape::line(&sentences)) };
        }
        // The change that proves "governed by" is always shown: in place of the last, but never of the best.
        let (governing, governor) = self.governor().unzip();
        let late = governing.filter(|&index| index >= most);
        let shown = (0..findings.len()).take((most - usize::from(late.is_some())).max(1)).chain(late).collect_vec();
        let asides = [(findings.len() - shown.len(), "not shown"), (untried.len(), "untried")];
        let asides = asides.iter().filter(|it| it.0 > 0).map(|(count, what)| format!("{count} more {what}")).join(", ");
        let asides = if asides.is_empty() { asides } else { paint(FAINT, format_args!(" ({asides})")) };
        let opening = governor.or(failure).map(|text| escape::line(&text) + " ").unwrap_or_default();
        let mut text = wrap("", &format!("{opening}{}{doubt}{asides}:", paint(STRONG, "What would help")));
        for (place, finding) in (1..).zip(shown.into_iter().map(|index| &findings[index])) {
            let mut line = format!(
                "{}{}{}: {}.",
                paint(STRONG, flags(&finding.flags)),
                Change::in_code(&finding.changes, self.scenario),
                in_place_of(&finding.replaces),
                gain(finding)
            );
            if let Some(worse) = self.worse(finding, costs) {
                line += &format!(" {} {worse}.", paint(WARNING, "Worse:"));
            }
            text += &wrap(&format!("  {place}. "), &line);
        }
        text
    }

    pub fn offers(self) -> Vec<Offer> {
        let offer = |finding: &Finding| Offer::new(&finding.flags, gain(finding), self.worse(finding, MOST_NAMED));
        self.findings.findings.iter().map(offer).collect()
    }

    /// A row for each finding.
    pub fn table(self) -> Option<Table> {
        let mut table = Table::new(["Change", "Gain", "What gets worse", "Played on"]);
        for finding in &self.findings.findings {
            let worse = match (self.worse(finding, usize::MAX), finding.incidents.is_empty()) {
                (Some(worse), _) => worse,
                (None, true) => "not known: no incident was played".to_owned(),
                (None, false) => "nothing".to_owned(),
            };
            let played =
                [counted(finding.seeds.len(), "seed")].into_iter().chain(finding.incidents.iter().map(|it| a(*it)));
            table.row([
                flags(&finding.flags)
                    + &Change::in_code(&finding.changes, self.scenario)
                    + &in_place_of(&finding.replaces),
                capitalised(&gain(finding)),
                capitalised(&worse),
                listed(&played.collect_vec()),
            ]);
        }
        Some(table).filter(|table| table.rows().len() > 1)
    }

    /// What goes with the table, in full.
    pub fn notes(self) -> Vec<String> {
        let governor = self.governor().map(|(_, sentence)| sentence);
        governor.into_iter().chain(self.rejections(usize::MAX)).chain(self.untried(usize::MAX)).collect()
    }

    /// The place of the finding that shows it, and the sentence.
    fn governor(self) -> Option<(usize, String)> {
        let findings = self.findings.findings.iter().enumerate();
        let mut cures = findings.filter(|(_, finding)| Some(finding.figure) == self.findings.figure);
        cures.find_map(|(index, finding)| Some((index, self.governs(finding)?)))
    }

    /// Whether some finding helps the figure that matters.
    fn has_cure(self) -> bool {
        self.findings.findings.iter().any(|finding| Some(finding.figure) == self.findings.figure)
    }

    /// Said of a setting only if changing it alone took away a third of the figure or more. A timer that had to be cut
    /// until it evicted somebody did not govern anything before.
    fn governs(self, finding: &Finding) -> Option<String> {
        if finding.worse.iter().any(|cost| cost.is_grave() && cost.incident.is_none())
            && finding.figure != Figure::Verdict
        {
            return None;
        }
        let [Change::Number(knob, _)] = finding.changes[..] else { return None };
        let (pool, value) = knob.today(self.scenario).filter(|&(_, value)| 0 < value && value < Knob::UNLIMITED)?;
        let what = match (finding.from, finding.to) {
            (Found::Verdict(Verdict::Livelock), _) => "loop".to_owned(),
            (Found::Verdict(Verdict::Stalled), _) => "stall".to_owned(),
            (Found::Verdict(Verdict::FallingBehind), _) => "group's pace".to_owned(),
            (Found::Figure(Some(from)), Found::Figure(Some(to))) if to * 3.0 <= from * 2.0 => match finding.figure {
                Figure::LongestStall | Figure::MaxDelay | Figure::LongestRebalance => name(finding.figure),
                _ => return None,
            },
            _ => return None,
        };
        let setting = knob.place(pool).1;
        let value = match knob {
            _ if setting.ends_with("bytes") => Unit::Bytes.show(value as f64),
            _ if knob.is_time() => length(Time::from_ms(value)),
            Knob::BatchSize if value >= i32::MAX.into() => "no limit".to_owned(),
            Knob::BatchSize => number::count(value),
            // More members or workers make up for a limit. They are not what sets it.
            _ => return None,
        };
        Some(format!("The {what} is governed by {setting} ({value})."))
    }

    /// A sentence for each reason why changes that were played are not advised for the figure that matters.
    fn rejections(self, most: usize) -> Vec<String> {
        let Findings { figure, no_help, unsteady, harmful, .. } = self.findings;
        let figure = figure.map(name).unwrap_or_default();
        let useless = match self.has_cure() || !unsteady.is_empty() || !harmful.is_empty() {
            true => format!("Also played, with little or no gain in the {figure}"),
            false => format!("No setting that was tried helps with the {figure}"),
        };
        let lists = [
            (format!("Helps with the {figure} on this seed, but not over the next ones"), unsteady),
            (format!("Helps with the {figure}, but does harm of its own"), harmful),
            (useless, no_help),
        ];
        let sentence = |(why, list): (String, &Vec<Played>)| {
            let labels = list.iter().map(|played| played.label.clone()).collect_vec();
            (!labels.is_empty()).then(|| format!("{why}: {}.", some(&labels, most)))
        };
        lists.into_iter().filter_map(sentence).collect()
    }

    fn untried(self, most: usize) -> Option<String> {
        let untried = &self.findings.untried;
        (!untried.is_empty()).then(|| format!("Left untried, to keep the wait short: {}.", some(untried, most)))
    }

    /// The grave costs come first.
    fn worse(self, finding: &Finding, most: usize) -> Option<String> {
        let cost = |cost: &Cost| {
            let place = match cost.incident {
                Some(incident) => format!(" in {}", a(incident)),
                None if cost.seed != self.findings.seed => format!(" on seed {}", cost.seed),
                None => String::new(),
            };
            let why = match cost {
                Cost { is_idle: true, .. } => ", counting idle time",
                Cost { was_hidden: true, .. } => ", as stuck records get through",
                _ => "",
            };
            movement(cost.figure, cost.from, cost.to) + &place + why
        };
        // An incident that is the scenario's own would repeat its cost.
        let is_repeat = |one: &Cost| {
            let moved = |cost: &Cost| movement(cost.figure, cost.from, cost.to);
            one.incident.is_some() && finding.worse.iter().any(|own| own.incident.is_none() && moved(own) == moved(one))
        };
        let (grave, lesser): (Vec<_>, Vec<_>) = finding
            .worse
            .iter()
            .filter(|cost| !is_repeat(cost))
            .sorted_by_key(|cost| cost.is_idle)
            .partition(|cost| cost.is_grave());
        let growth = finding.changes.iter().filter_map(|&change| self.growth(change));
        let all = grave.into_iter().map(cost).chain(growth).chain(lesser.into_iter().map(cost)).collect_vec();
        let more = (all.len() > most).then(|| format!("and {} more", all.len() - most));
        (!all.is_empty()).then(|| all.into_iter().take(most).chain(more).join("; "))
    }

    /// A larger pool is a price in itself.
    fn growth(self, change: Change) -> Option<String> {
        let Change::Number(knob, new) = change else { return None };
        let (pool, old) = knob.today(self.scenario).filter(|&(_, old)| old < new)?;
        let what = match knob {
            Knob::Replicas(_) if pool.runs_in.is_some() => "members in each process",
            Knob::Replicas(_) if pool.kubernetes.is_none() => "members",
            Knob::Replicas(_) => "pods",
            Knob::MinReplicas => "fewest pods",
            Knob::MaxReplicas => "most pods",
            _ => return None,
        };
        Some(format!("{what} {} → {}", number::count(old), number::count(new)))
    }
}

/// `a, b and 3 more`.
fn some(items: &[String], most: usize) -> String {
    let more = (items.len() > most).then(|| format!("{} more", items.len() - most));
    listed(&items.iter().take(most).cloned().chain(more).collect_vec())
}

fn a(incident: Stress) -> String {
    format!("a {incident}")
}

pub(crate) fn flags(words: &[String]) -> String {
    words.iter().map(|word| escape::shell(word)).join(" ")
}

pub(crate) fn in_place_of(replaced: &[Given]) -> String {
    given(replaced).map(|old| format!(", in place of {old}")).unwrap_or_default()
}

/// `max.poll.records = 500 (application.yml:5)`.
pub(crate) fn given(all: &[Given]) -> Option<String> {
    let one = |Given { key, value, line }: &Given| escape::line(&format!("{key} = {value} ({line})"));
    (!all.is_empty()).then(|| listed(&all.iter().map(one).unique().collect_vec()))
}

/// With what the change gives up that no figure counts.
fn gain(finding: &Finding) -> String {
    let proviso = Change::provisos(&finding.changes).map(|it| format!(", {it}")).unwrap_or_default();
    let is_cramped = finding.to == Found::Verdict(Verdict::Healthy) && finding.max_load_percent >= BUSY_PERCENT;
    let load = if is_cramped { format!(" at {:.0}% load", finding.max_load_percent) } else { String::new() };
    movement(finding.figure, finding.from, finding.to) + &load + &proviso
}

fn name(figure: Figure) -> String {
    if figure == Figure::GroupPause { "group's pause".to_owned() } else { figure.label().to_lowercase() }
}

/// `longest stall 46.6 s → 11.2 s`.
pub(crate) fn movement(figure: Figure, from: Found, to: Found) -> String {
    let show = |found| match found {
        Found::Verdict(verdict) => verdict.to_string(),
        Found::Figure(Some(value)) => figure.unit().show(value),
        Found::Figure(None) => "never".to_owned(),
    };
    let name = if figure == Figure::Verdict { String::new() } else { name(figure) + " " };
    format!("{name}{} → {}", show(from), show(to))
}
