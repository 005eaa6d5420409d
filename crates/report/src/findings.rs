//! Findings in words. The terminal, Markdown and the page all take them from here.

use itertools::Itertools;
use measure::Verdict;
use scenario::Scenario;
use study::{BUSY_PERCENT, Change, Cost, Finding, Findings, Found, Incident, Knob};
use trace::{Figure, Time, Unit};

use crate::escape;
use crate::number::{self, Show, capitalised, counted, length};
use crate::studies::listed;
use crate::style::{FAINT, STRONG, WARNING, paint, wrap};
use crate::table::Table;

/// The terminal names no more changes or costs than this in a row, and counts the rest.
const MOST_NAMED: usize = 3;

/// A run's findings beside its scenario.
#[derive(Clone, Copy)]
pub(crate) struct Help<'a> {
    pub scenario: &'a Scenario,
    pub findings: &'a Findings,
}

impl Help<'_> {
    /// For the terminal, with the first `most` findings and up to `costs` costs of each. Empty if nothing went wrong.
    pub fn text(self, most: usize, costs: usize) -> String {
        let Findings { findings, untried, .. } = self.findings;
        let failure = self.failure(MOST_NAMED);
        if findings.is_empty() {
            let nothing = self.findings.figure.filter(|_| failure.is_none() && untried.is_empty());
            let failure = failure.or(nothing.map(|it| format!("The trace points to no setting for the {}.", name(it))));
            let sentences = failure.into_iter().chain(self.untried(MOST_NAMED)).join(" ");
            return if sentences.is_empty() { sentences } else { wrap("", &escape::line(&sentences)) };
        }
        let unshown = findings.len().saturating_sub(most);
        let asides = [(unshown, "not shown"), (untried.len(), "untried")].into_iter().filter(|&(count, _)| count > 0);
        let asides = asides.map(|(count, what)| format!("{count} more {what}")).join(", ");
        let asides = if asides.is_empty() { asides } else { paint(FAINT, format_args!(" ({asides})")) };
        let opening = self.governor().or(failure).map(|text| escape::line(&text) + " ").unwrap_or_default();
        let mut text = wrap("", &format!("{opening}{}{asides}:", paint(STRONG, "What would help")));
        for (place, finding) in (1..).zip(findings).take(most) {
            let mut line = format!("{}: {}.", paint(STRONG, flags(finding)), gain(finding));
            if !finding.worse.is_empty() {
                line += &format!(" {} {}.", paint(WARNING, "Worse:"), self.worse(finding, costs));
            }
            text += &wrap(&format!("  {place}. "), &line);
        }
        text
    }

    /// A row for each finding.
    pub fn table(self) -> Option<Table> {
        let mut table = Table::new(["Change", "Gain", "What gets worse", "Played on"]);
        for finding in &self.findings.findings {
            let worse = if finding.worse.is_empty() { "nothing".to_owned() } else { self.worse(finding, usize::MAX) };
            let played =
                [counted(finding.seeds.len(), "seed")].into_iter().chain(finding.incidents.iter().map(|it| a(*it)));
            table.row([
                flags(finding),
                capitalised(&gain(finding)),
                capitalised(&worse),
                listed(&played.collect_vec()),
            ]);
        }
        Some(table).filter(|table| table.rows().len() > 1)
    }

    /// What goes with the table, in full.
    pub fn notes(self) -> Vec<String> {
        let no_help = &self.findings.no_help;
        let tried = (!no_help.is_empty()).then(|| {
            format!(
                "Also played, with no gain in the {}: {}.",
                self.findings.figure.map(name).unwrap_or_default(),
                listed(no_help)
            )
        });
        [self.governor(), self.failure(usize::MAX).or(tried), self.untried(usize::MAX)].into_iter().flatten().collect()
    }

    fn governor(self) -> Option<String> {
        let mut findings = self.findings.findings.iter();
        findings.find_map(|finding| self.governs(finding).filter(|_| Some(finding.figure) == self.findings.figure))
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
            Knob::BatchSize => number::count(value),
            // More members or workers make up for a limit. They are not what sets it.
            _ => return None,
        };
        Some(format!("The {what} is governed by {setting} ({value})."))
    }

    /// Set if changes were played and none helped the figure that matters.
    fn failure(self, most: usize) -> Option<String> {
        let Findings { figure, findings, no_help, .. } = self.findings;
        let figure = figure.filter(|&figure| !no_help.is_empty() && findings.iter().all(|it| it.figure != figure))?;

        Some(format!("No setting that was tried helps with the {}: {}.", name(figure), some(no_help, most)))
    }

    fn untried(self, most: usize) -> Option<String> {
        let untried = &self.findings.untried;
        (!untried.is_empty()).then(|| format!("Left untried, to keep the wait short: {}.", some(untried, most)))
    }

    /// The grave costs come first.
    fn worse(self, finding: &Finding, most: usize) -> String {
        let cost = |cost: &Cost| {
            let place = match cost.incident {
                Some(incident) => format!(" in {}", a(incident)),
                None if cost.seed != self.findings.seed => format!(" on seed {}", cost.seed),
                None => String::new(),
            };
            movement(cost.figure, cost.from, cost.to) + &place
        };
        let more = (finding.worse.len() > most).then(|| format!("and {} more", finding.worse.len() - most));
        finding.worse.iter().sorted_by_key(|cost| !cost.is_grave()).take(most).map(cost).chain(more).join("; ")
    }
}

/// `a, b and 3 more`.
fn some(items: &[String], most: usize) -> String {
    let more = (items.len() > most).then(|| format!("{} more", items.len() - most));
    listed(&items.iter().take(most).cloned().chain(more).collect_vec())
}

fn a(incident: Incident) -> String {
    format!("a {incident}")
}

fn flags(finding: &Finding) -> String {
    finding.flags.iter().map(|word| escape::shell(word)).join(" ")
}

/// With what the change gives up that no figure counts.
fn gain(finding: &Finding) -> String {
    let given_up = finding.changes.iter().find_map(|change| match change {
        Change::Number(Knob::CallTimeout, _) => Some(", by giving up on slow records"),
        Change::Number(Knob::Workers, _) => Some(", if records may be handled out of order"),
        _ => None,
    });
    let is_cramped = finding.to == Found::Verdict(Verdict::Healthy) && finding.max_load_percent >= BUSY_PERCENT;
    let load = if is_cramped { format!(" at {:.0}% load", finding.max_load_percent) } else { String::new() };
    movement(finding.figure, finding.from, finding.to) + &load + given_up.unwrap_or_default()
}

fn name(figure: Figure) -> String {
    if figure == Figure::GroupPause { "group's pause".to_owned() } else { figure.label().to_lowercase() }
}

/// `longest stall 46.6 s → 11.2 s`.
fn movement(figure: Figure, from: Found, to: Found) -> String {
    let show = |found| match found {
        Found::Verdict(verdict) => verdict.to_string(),
        Found::Figure(Some(value)) => figure.unit().show(value),
        Found::Figure(None) => "never".to_owned(),
    };
    let name = if figure == Figure::Verdict { String::new() } else { name(figure) + " " };
    format!("{name}{} → {}", show(from), show(to))
}
