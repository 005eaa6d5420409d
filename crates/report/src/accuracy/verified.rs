use measure::Outcome;
use scenario::Scenario;
use study::accuracy::{Comparison, Recording, Tally};

use super::show;
use crate::layout::Shown;
use crate::number::{Show, counted};
use crate::page::{Block, Files, Page};
use crate::style::{FAINT, STRONG, Style, WARNING, paint, wrap};
use crate::table::Table;
use crate::{escape, records};

/// One scenario's real runs, and their replays in the simulator.
pub struct Verified<'a> {
    pub recording: &'a Recording,
    pub comparisons: &'a [Comparison],
    /// The first run, on both sides, and the scenario with that run's starting state.
    pub real: &'a Outcome,
    pub simulated: &'a Outcome,
    pub pinned: &'a Scenario,
    /// How the scenario was changed to fit one machine, and whether that was busy.
    pub cautions: &'a [String],
}

impl Verified<'_> {
    pub fn text(&self) -> String {
        let mut text = paint(STRONG, wrap("", &self.verdict()));
        text += &paint(FAINT, wrap("", &self.method()));
        self.cautions.iter().for_each(|caution| text += &paint(WARNING, wrap("", caution)));
        text + "\n" + &self.table().text()
    }

    /// The page, the plots, the traces and the scenario.
    pub fn files(&self, command: String) -> Files {
        let (scenario, kafka) = (&self.recording.scenario, self.kafka());
        let side = |label, outcome| Shown { label, scenario: self.pinned, outcome, sample: None };
        let page = Page {
            kind: "verify",
            title: scenario.name.clone(),
            description: scenario.description.clone(),
            verdict: self.verdict(),
            story: [&[self.method() + " The timelines show the first run."], self.cautions].concat(),
            blocks: vec![Block::Table("Real and simulated".to_owned(), self.table(), None)],
            runs: vec![side(&kafka, self.real), side("Simulator", self.simulated)],
            seed: scenario.seed,
            command,
            ..Page::default()
        };
        let mut files = page.files(&[std::slice::from_ref(&scenario.description), self.cautions].concat().join(" "));
        files.push(("scenario.toml".into(), self.pinned.to_toml().into()));
        for (name, outcome) in [("real-trace.csv", self.real), ("simulated-trace.csv", self.simulated)] {
            files.push((name.into(), outcome.history.as_ref().map(records::trace).unwrap_or_default()));
        }
        files
    }

    fn kafka(&self) -> String {
        format!("Kafka {}", self.recording.recorded.kafka)
    }

    fn verdict(&self) -> String {
        let Tally { within, figures, .. } = Tally::of(self.comparisons);
        let name = escape::line(&self.recording.scenario.name);
        format!("{name}: the simulator agrees with {} on {within} of {}.", self.kafka(), counted(figures, "figure"))
    }

    fn method(&self) -> String {
        let Recording { scenario, recorded, .. } = self.recording;
        let client = recorded.client_names();
        let runs = match recorded.runs.len() {
            1 => "One real run, replayed".to_owned(),
            runs => format!("The medians of {runs} real runs, each replayed"),
        };
        let paired = if self.recording.is_paired_by_rank() { " Runs are compared by rank." } else { "" };
        format!(
            "{runs} with its timer phases and member ids; {} and {client}.{paired}",
            counted(scenario.broker.count, "broker")
        )
    }

    fn table(&self) -> Table {
        let header = ["".to_owned(), self.kafka(), "Simulator".into(), "Difference".into(), "Runs that agree".into()];
        let mut table = Table::new(header).right_from(1);
        for comparison in self.comparisons {
            let real = median(comparison.pairs.iter().map(|&(real, _)| real));
            let ours = median(comparison.pairs.iter().filter_map(|&(_, ours)| ours));
            let difference = match real.zip(ours).map(|(real, ours)| ours - real) {
                None | Some(0.0) => String::new(),
                Some(by) => format!("{}{}", if by > 0.0 { '+' } else { '-' }, comparison.figure.unit().show(by.abs())),
            };
            let runs = comparison.pairs.len();
            let agree = format!("{} of {runs}", runs - comparison.misses());
            let style = match comparison.misses() {
                0 if comparison.counted().next().is_none() => FAINT,
                0 => Style::new(),
                _ => WARNING,
            };
            let cells = [
                comparison.figure.label().to_owned(),
                show(comparison, real),
                show(comparison, ours),
                difference,
                agree,
            ];
            table.styled_row(cells.map(|cell| (cell, style)));
        }
        table
    }
}

/// The lower one, so that it is a value that occurred.
fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    values.get(values.len().checked_sub(1)? / 2).copied()
}
