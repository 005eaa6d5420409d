use itertools::Itertools;
use scenario::Scenario;
use study::{Comparison, Miss, Variant};

use crate::layout::Shown;
use crate::observed::Check;
use crate::page::{Block, Files, Page, Render};
use crate::style::{FAINT, STRONG, Style, paint, wrap};
use crate::{Offer, escape};

/// A study's answer, to be written for the terminal, as Markdown or into a page. It holds plain text.
pub struct Answer {
    pub(crate) title: String,
    pub(crate) verdict: (String, Style),
    pub(crate) parts: Vec<Block>,
    pub offers: Vec<Offer>,
    check: Check,
}

impl Answer {
    pub(crate) fn new(title: String, verdict: String, style: Style) -> Self {
        Self { title, verdict: (verdict, style), parts: Vec::new(), offers: Vec::new(), check: Check::default() }
    }

    /// Adds how the model compares with what was observed.
    pub fn checked(self, check: Check) -> Self {
        Self { check, ..self }
    }

    /// Those of a poor fit.
    pub fn warnings(&self) -> &[String] {
        &self.check.warnings
    }

    pub(crate) fn notes(&mut self, caption: &str, notes: impl IntoIterator<Item = String>) {
        let unique: Vec<_> = notes.into_iter().unique().collect();
        if !unique.is_empty() {
            self.parts.push(Block::Notes(caption.to_owned(), unique));
        }
    }

    /// Adds what the user should know about how these scenarios were read.
    pub fn with_notes_of<'a>(mut self, scenarios: impl IntoIterator<Item = &'a Scenario>) -> Self {
        self.notes("", scenarios.into_iter().flat_map(|scenario| scenario.notes.clone()));
        self
    }

    /// `report` is where the page was written.
    pub fn text(&self, report: Option<&str>) -> String {
        let mut text = self.check.styled_warnings() + &wrap("", &paint(self.verdict.1, escape::line(&self.verdict.0)));
        for part in &self.parts {
            let (caption, style, body) = match part {
                Block::Table(caption, wide, narrow) => (caption, FAINT, narrow.as_ref().unwrap_or(wide).text()),
                Block::Code(caption, code) => (caption, STRONG, code_lines(code, "  ")),
                Block::Notes(caption, notes) => {
                    let lead = if caption.is_empty() { "" } else { "  - " };
                    (caption, STRONG, notes.iter().map(|note| wrap(lead, &escape::line(note))).collect())
                }
            };
            text.push('\n');
            if !caption.is_empty() {
                text += &wrap("", &paint(style, escape::line(caption)));
            }
            text += &body;
        }
        text + &report.map(|page| format!("\nReport: {}\n", escape::line(page))).unwrap_or_default()
    }

    /// `command` repeats the study.
    pub fn markdown(&self, command: &str) -> String {
        let mut text = format!("### {}\n", escape::markdown(&self.title));
        text.extend(self.check.warnings.iter().map(|warning| format!("\n**{}**\n", escape::markdown(warning))));
        text.extend(
            [&self.verdict.0].into_iter().chain(&self.check.remark).map(|it| format!("\n{}\n", escape::markdown(it))),
        );
        let repeat = Block::Code(format!("Simulated by rebalance-sim {}", env!("CARGO_PKG_VERSION")), command.into());
        for part in self.parts.iter().chain([&repeat]) {
            let (caption, body) = match part {
                Block::Table(caption, table, _) => (caption, table.markdown()),
                Block::Code(caption, code) => {
                    // A fence ends only at as many backticks as opened it.
                    let fence = "`".repeat(3 + code.matches('`').count());
                    (caption, format!("{fence}\n{}{fence}\n", code_lines(code, "")))
                }
                Block::Notes(caption, notes) => {
                    (caption, notes.iter().map(|note| format!("- {}\n", escape::markdown(note))).collect())
                }
            };
            if !caption.is_empty() {
                text += &format!("\n{}:\n", escape::markdown(caption));
            }
            text += &format!("\n{body}");
        }
        text
    }

    /// The page and the plots of a comparison. `kind` is the command's name.
    pub fn comparison_files(
        &self,
        kind: &'static str,
        comparison: &Comparison,
        command: &str,
        render: Render,
    ) -> Files {
        let page = self.comparison_page(kind, comparison, command);
        let stop = if page.description.is_empty() { "" } else { ". " };
        render(&page, &format!("{}{stop}Each panel shows seed {}.", page.description, page.seed))
    }

    pub fn comparison_page<'a>(&self, kind: &'static str, comparison: &'a Comparison, command: &str) -> Page<'a> {
        let Variant { scenario: first, sample, .. } = &comparison.variants[0];
        let is_shared = comparison.variants.iter().all(|variant| variant.scenario.description == first.description);
        let description = if is_shared { first.description.trim_end_matches('.') } else { "" }.to_owned();
        Page { description, runs: Shown::all(comparison), ..self.page(kind, sample.runs[0].seed, command) }
    }

    /// A page with this answer on top, for the caller to add runs or a grid to.
    pub(crate) fn page<'a>(&self, kind: &'static str, seed: u64, command: &str) -> Page<'a> {
        let (title, (verdict, tone), command) = (self.title.clone(), self.verdict.clone(), command.to_owned());
        let (check, blocks) = (self.check.clone(), self.parts.clone());
        Page { kind, title, verdict, tone, check, blocks, seed, command, ..Page::default() }
    }
}

fn code_lines(code: &str, indent: &str) -> String {
    code.lines().map(|line| format!("{indent}{}\n", escape::line(line))).collect()
}

/// `seed 1 gives verdict = livelock and evictions = 30`.
pub(crate) fn found(misses: &[Miss]) -> String {
    let seed = |misses: &[Miss]| {
        let figures: Vec<_> = misses.iter().map(|miss| format!("{} = {}", miss.figure.key(), miss.found)).collect();
        format!("seed {} gives {}", misses[0].seed, listed(&figures))
    };
    misses.chunk_by(|a, b| a.seed == b.seed).map(seed).collect::<Vec<_>>().join("; ")
}

/// `a, b and c`.
pub(crate) fn listed(items: &[impl AsRef<str>]) -> String {
    let items: Vec<_> = items.iter().map(AsRef::as_ref).collect();
    match items.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => items.concat(),
    }
}
