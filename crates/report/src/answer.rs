//! What `run` prints: the verdict, the story, what would help, the figures and the advice, on one screen.

use itertools::Itertools;
use measure::{Outcome, Verdict};
use scenario::{Client, Pool, Scenario};
use study::{FalseAlert, Findings, Miss, Review, Sample, SeedRun};
use textwrap::core::display_width;
use trace::{Figure, Protocol, Unit, Version};

use crate::findings::Help;
use crate::layout::Shown;
use crate::number::{self, Show, counted, length, over_seeds};
use crate::observed::Check;
use crate::page::{Block, Files, Page, Render};
use crate::story::{Line, Story};
use crate::studies;
use crate::style::{BAD, FAINT, GOOD, STRONG, Style, WARNING, WIDTH, paint, wrap};
use crate::table::Table;
use crate::{Offer, assumptions, escape};

/// A screen of 24 lines, less one for the prompt.
const HEIGHT: usize = 23;

/// The figures in the order shown, each with its rank: 0 is never cut for room, and the others are shown if they are
/// not zero and there is room.
const FIGURES: [(Figure, u8); 22] = [
    (Figure::LongestStall, 0),
    (Figure::GroupPause, 0),
    (Figure::Rebalances, 0),
    (Figure::LongestRebalance, 2),
    (Figure::LongestHandover, 3),
    (Figure::PartitionsMoved, 13),
    (Figure::ThroughputDip, 4),
    (Figure::Evictions, 0),
    (Figure::RolloutTime, 1),
    (Figure::Restarts, 9),
    (Figure::PeakReplicas, 11),
    (Figure::PodSeconds, 0),
    (Figure::PeakLag, 0),
    (Figure::PeakLagBytes, 10),
    (Figure::MaxDelay, 6),
    (Figure::OldestWaiting, 0),
    (Figure::AlertAt, 5),
    (Figure::DrainTime, 7),
    (Figure::Duplicates, 0),
    (Figure::Lost, 0),
    (Figure::Retries, 1),
    (Figure::GivenUp, 0),
];

pub struct Answer<'a> {
    pub scenario: &'a Scenario,
    /// The sample's first run, with its history.
    pub outcome: &'a Outcome,
    pub sample: &'a Sample,
    /// The runs that `[expect]` and `[goal]` are held against.
    pub judged: &'a [SeedRun],
    /// The missed expectations are printed apart from the answer, which leaves a line for each.
    pub misses: &'a [Miss],
    pub findings: &'a Findings,
    pub review: &'a Review,
    pub false_alert: Option<FalseAlert>,
    pub check: &'a Check,
}

/// What is shown, while it is cut down to fit.
struct Contents {
    story: Story,
    /// Incidents that were left out.
    untold: usize,
    /// How many findings, costs of each, assumed values and figures.
    findings: usize,
    costs: usize,
    assumed: usize,
    figures: usize,
    /// Each with its label, from the most to the least needed.
    remarks: Vec<(&'static str, String)>,
    unshown: usize,
}

impl<'a> Answer<'a> {
    /// Styled, and at most 24 lines of 100 columns together with the misses. `report` is where the page was written.
    pub fn text(&self, report: Option<&str>) -> String {
        let (story, remarks) = (self.story(), remarks(self.scenario, self.review));
        let mut contents =
            Contents { story, untold: 0, findings: 3, costs: 2, assumed: 4, figures: 14, remarks, unshown: 0 };
        let figures = self.figures();
        loop {
            let text = self.lay_out(&contents, &figures, report);
            if text.lines().count() + self.misses.len() <= HEIGHT || !contents.shrink() {
                return text;
            }
        }
    }

    /// All of it, with nothing left out for room. `command` repeats the run.
    pub fn markdown(&self, command: &str) -> String {
        let story = self.story();
        let mut answer = self.opening(subject(self.scenario), &story);
        answer.notes("", story.sentences());
        self.add_findings(&mut answer);
        let mut table = Table::new(["Figure", "Value"]);
        self.figures().into_iter().for_each(|(_, name, value)| table.row([name, value]));
        answer.parts.push(Block::Table(self.caption().trim_end_matches('.').to_owned(), table, None));
        self.add_remarks(&mut answer);
        answer.markdown(command)
    }

    /// The page and the plots.
    pub fn page_files(&self, command: &str, render: Render) -> Files {
        self.with_page(command, |page| render(&page, &self.scenario.description))
    }

    pub fn html(&self, command: &str) -> String {
        self.with_page(command, |page| page.html())
    }

    pub fn offers(&self) -> Vec<Offer> {
        self.help().offers()
    }

    fn with_page<T>(&self, command: &str, render: impl FnOnce(Page) -> T) -> T {
        let (story, label) = (self.story(), format!("{}, seed {}", protocols(self.scenario), self.scenario.seed));
        let run = Shown { label: &label, scenario: self.scenario, outcome: self.outcome, sample: Some(self.sample) };
        let mut answer = self.opening(self.scenario.name.clone(), &story);
        self.add_findings(&mut answer);
        self.add_remarks(&mut answer);
        let (description, page) = (self.scenario.description.clone(), answer.page("run", self.scenario.seed, command));
        render(Page { description, story: story.sentences(), runs: vec![run], ..page })
    }

    /// A page or Markdown is read apart from the exit status, so it says itself what was missed.
    fn opening(&self, title: String, story: &Story) -> studies::Answer {
        let (failure, style) = if self.misses.is_empty() { ("", self.style(story)) } else { ("Failed. ", BAD) };
        let dissent = self.dissent(Style::new());
        let style = if style == GOOD && !dissent.is_empty() { WARNING } else { style };
        let mut answer = studies::Answer::new(title, format!("{failure}{}{dissent}", story.verdict()), style);
        let missed = |miss: &Miss| number::capitalised(&miss.expected(self.judged.len())) + ".";
        answer.notes("Missed", self.misses.iter().map(missed));
        answer.checked(self.check.clone())
    }

    fn style(&self, story: &Story) -> Style {
        match self.outcome.summary.verdict {
            _ if story.all_clear => GOOD,
            Verdict::Healthy | Verdict::CatchingUp => WARNING,
            _ => BAD,
        }
    }

    fn story(&self) -> Story {
        Story::judged(self.scenario, self.outcome, self.judged)
    }

    fn help(&self) -> Help<'a> {
        Help { scenario: self.scenario, findings: self.findings }
    }

    fn add_findings(&self, answer: &mut studies::Answer) {
        let caption = format!("What would help, on seed {}{}", self.findings.seed, self.check.doubt());
        let table = self.help().table();
        let notes_caption = if table.is_some() { "" } else { &caption };
        answer.parts.extend(table.map(|table| Block::Table(caption.clone(), table, None)));
        answer.notes(notes_caption, self.help().notes());
        answer.notes(assumptions::CAPTION, assumptions::sentences(&self.findings.assumed));
    }

    fn add_remarks(&self, answer: &mut studies::Answer) {
        let remarks = remarks(self.scenario, self.review).into_iter().map(|(_, remark)| remark);
        answer.notes(&format!("Notes and advice{}", self.check.doubt()), self.alert().into_iter().chain(remarks));
    }

    /// A false alert's note takes the place of the alert's time, which would read as the incident's.
    fn alert(&self) -> Option<String> {
        let FalseAlert { threshold, ordinary_lag } = self.false_alert?;
        let [threshold, ordinary] = [threshold, ordinary_lag].map(number::count);
        Some(format!(
            "The lag alert at {threshold} is too low: it fires with no fault, as committed lag reaches {ordinary}."
        ))
    }

    fn lay_out(&self, contents: &Contents, figures: &[(u8, String, String)], report: Option<&str>) -> String {
        let Contents { story, untold, remarks, unshown, .. } = contents;
        let title = paint(self.style(story), format_args!("{}:", story.title));
        let mut text = self.check.styled_warnings();
        text += &wrap("", &format!("{title} {}{}", escape::line(&story.reason), self.dissent(WARNING)));
        text += &format!("{}\n", paint(FAINT, clipped(&escape::line(&subject(self.scenario)), WIDTH)));
        text.extend(self.check.remark.iter().map(|remark| wrap("", remark)));
        text.push('\n');

        let mut told: String = story.lines.iter().map(|line| wrap("- ", &escape::line(&line.full()))).collect();
        if *untold > 0 {
            told += &format!("- And {} of less weight, in report.html.\n", counted(*untold, "more incident"));
        }
        told += &self.help().text(contents.findings, contents.costs, self.check.doubt());
        if !told.is_empty() {
            text += &(told + "\n");
        }

        text += &self.table(figures, contents.figures);
        let alert = self.alert().map(|text| ("note:", text));
        let assumed = assumptions::briefly(&self.findings.assumed, contents.assumed);
        let assumed = assumed.into_iter().map(|text| ("assumed:", text)).collect_vec();
        let mut foot: String = (assumed.iter().chain(&alert).chain(remarks))
            .map(|(label, remark)| {
                let label =
                    if *label == "advice:" && !self.check.warnings.is_empty() { "advice (poor fit):" } else { label };
                wrap(&format!("{} ", paint(WARNING, label)), &escape::line(remark))
            })
            .collect();
        foot += &self.footer(*unshown, report);
        if foot.is_empty() { text } else { format!("{text}\n{foot}") }
    }

    /// Says so if other seeds end otherwise.
    fn dissent(&self, style: Style) -> String {
        let others =
            self.sample.verdicts().into_iter().rev().filter(|&(verdict, _)| verdict != self.outcome.summary.verdict);
        let total = self.sample.runs.len();
        let others: Vec<String> = others
            .map(|(verdict, seeds)| {
                format!("{seeds} of {total} seeds {} {}", if seeds == 1 { "ends" } else { "end" }, ending(verdict))
            })
            .collect();
        if others.is_empty() {
            String::new()
        } else {
            format!(" {}", paint(style, format_args!("But {}.", others.join(" and "))))
        }
    }

    /// The rank, name and value of each figure that says something.
    fn figures(&self) -> Vec<(u8, String, String)> {
        let autoscales = self.scenario.pools.iter().any(|pool| pool.autoscale.is_some());
        let figures = FIGURES.iter().filter_map(|&(figure, rank)| {
            let spread = self.sample.spread(figure);
            let silent = match figure {
                Figure::AlertAt | Figure::DrainTime if spread.min.is_none() => true,
                Figure::AlertAt => self.false_alert.is_some(),
                Figure::PeakReplicas | Figure::PodSeconds => !autoscales,
                Figure::Evictions | Figure::GivenUp => spread.max == Some(0.0),
                Figure::OldestWaiting => {
                    self.sample.runs.iter().all(|run| run.summary.oldest_waiting_ms <= run.summary.max_delay_ms)
                }
                _ => rank > 0 && spread.max == Some(0.0),
            };
            let (name, spread) =
                if figure == Figure::PodSeconds { ("Pod-hours", in_hours(spread)) } else { (figure.label(), spread) };
            (!silent).then(|| (rank, name.to_owned(), over_seeds(figure.unit(), spread)))
        });
        figures.collect()
    }

    /// The best-ranked figures in two columns. If those would be too wide, the long ones get a row each.
    fn table(&self, figures: &[(u8, String, String)], most: usize) -> String {
        let mut ranks: Vec<u8> = figures.iter().map(|&(rank, ..)| rank).collect();
        ranks.sort();
        let cutoff = ranks.get(most).copied().unwrap_or(u8::MAX).max(1);
        let shown: Vec<_> = figures.iter().filter(|&&(rank, ..)| rank < cutoff).collect();
        let mut rows = in_columns(&shown, 2, 0);
        if rows.lines().any(|row| display_width(row) > WIDTH) {
            let names = shown.iter().map(|(_, name, _)| display_width(name)).max().unwrap_or_default();
            // Each name and each value has two spaces before it.
            let (short, long): (Vec<_>, Vec<_>) =
                shown.iter().partition(|(.., value)| names + display_width(value) + 5 <= WIDTH / 2);
            rows = in_columns(&long, 1, names) + &in_columns(&short, 2, names);
        }
        format!("{}\n{rows}", paint(FAINT, self.caption()))
    }

    fn caption(&self) -> String {
        let runs = &self.sample.runs;
        match runs.len() {
            1 => format!("Seed {} alone; --seeds N shows how much timer phases matter.", runs[0].seed),
            seeds => format!(
                "That was seed {}. Below, the median (and range) of {seeds} seeds; replay the worst with --seed {}.",
                runs[0].seed,
                self.sample.worst().seed
            ),
        }
    }

    fn footer(&self, unshown: usize, report: Option<&str>) -> String {
        let parts = [
            (unshown > 0).then(|| format!("`rebalance-sim check` has {}.", counted(unshown, "more remark"))),
            (!self.scenario.expect.is_empty() && self.misses.is_empty())
                .then(|| format!("[expect] {}.", paint(GOOD, "holds"))),
            report.map(|path| format!("Report: {}", escape::line(path))),
        ];
        let parts: Vec<String> = parts.into_iter().flatten().collect();
        if parts.is_empty() { String::new() } else { wrap("", &parts.join(" ")) }
    }
}

impl Contents {
    /// Gives up the least needed thing. False if nothing more can go.
    fn shrink(&mut self) -> bool {
        self.fewer_figures(12)
            || self.fewer_remarks(3)
            || self.fewer_details(3)
            || self.fewer_figures(10)
            || fewer(&mut self.costs, 1)
            || self.fewer_remarks(2)
            || self.fewer_details(1)
            || fewer(&mut self.assumed, 2)
            || self.fewer_lines(6)
            || self.fewer_figures(6)
            || self.fewer_remarks(1)
            || fewer(&mut self.findings, 2)
            || self.fewer_details(0)
            || fewer(&mut self.assumed, 1)
            || self.fewer_lines(4)
            || fewer(&mut self.findings, 1)
            || self.fewer_remarks(0)
            || self.fewer_lines(1)
    }

    fn fewer_figures(&mut self, keep: usize) -> bool {
        let spare = self.figures > keep;
        self.figures -= if spare { 2 } else { 0 };
        spare
    }

    fn fewer_remarks(&mut self, keep: usize) -> bool {
        let spare = self.remarks.len().saturating_sub(keep);
        self.unshown += spare;
        self.remarks.truncate(keep);
        spare > 0
    }

    fn fewer_details(&mut self, keep: usize) -> bool {
        let mut detailed: Vec<&mut Line> = self.story.lines.iter_mut().filter(|line| !line.detail.is_empty()).collect();
        let spare = detailed.len() > keep;
        if let Some(least) = detailed.iter_mut().min_by_key(|line| line.weight).filter(|_| spare) {
            least.detail.clear();
        }
        spare
    }

    fn fewer_lines(&mut self, keep: usize) -> bool {
        let lines = &mut self.story.lines;
        let least = (0..lines.len()).min_by_key(|&index| lines[index].weight).filter(|_| lines.len() > keep);
        self.untold += usize::from(least.is_some());
        least.map(|index| lines.remove(index)).is_some()
    }
}

/// Names are padded to at least `name_width`.
fn in_columns(figures: &[&(u8, String, String)], columns: usize, name_width: usize) -> String {
    let (mut table, height) = (Table::new([""; 0]), figures.len().div_ceil(columns));
    for row in 0..height {
        table.styled_row(
            figures[row..].iter().step_by(height).flat_map(|(_, name, value)| {
                [(format!("  {name:name_width$}"), Style::new()), (value.clone(), STRONG)]
            }),
        );
    }
    table.text().trim_start_matches('\n').to_owned()
}

fn fewer(count: &mut usize, keep: usize) -> bool {
    std::mem::replace(count, keep.min(*count)) > keep
}

/// The scenario's notes and advice, each with its label.
pub(crate) fn remarks(scenario: &Scenario, review: &Review) -> Vec<(&'static str, String)> {
    let notes = scenario.notes.iter().map(|note| ("note:", note.clone()));
    let advice = review.advice.iter();
    notes.chain(advice.map(|it| ("advice:", format!("{} {}.", it.problem, number::capitalised(&it.change))))).collect()
}

/// A verdict, worded to follow "ends".
pub(crate) fn ending(verdict: Verdict) -> String {
    if verdict == Verdict::Livelock { "in livelock".to_owned() } else { verdict.to_string() }
}

fn in_hours(seconds: study::Spread) -> study::Spread {
    let [median, min, max] = [seconds.median, seconds.min, seconds.max].map(|value| Some(value? / 3_600.0));
    study::Spread { median, min, max }
}

/// The group and what it reads at t = 0: "crash: 4 consumers, 12 partitions, 1,000 records/s, range (eager), for 70 s".
pub fn subject(scenario: &Scenario) -> String {
    let subscribed = scenario.pools.iter().flat_map(|pool| &pool.topics).sorted().dedup();
    let topics = subscribed.map(|&topic| scenario.topic(topic)).filter(|topic| topic.exists);
    let rate: f64 = topics.clone().filter_map(|topic| Some(topic.rates.first()?.1)).sum();
    format!(
        "{}: {}, {}, {} records/s, {}, for {}",
        scenario.name,
        counted(scenario.members(), "consumer"),
        counted(topics.map(|topic| topic.partitions).sum::<u32>(), "partition"),
        Unit::Count.show(rate),
        protocols(scenario),
        length(scenario.duration)
    )
}

/// The pools' assignors, with what sets each apart: "range (eager, static)". Versions are named unless the newest.
fn protocols(scenario: &Scenario) -> String {
    let pools = scenario.pools.iter().map(|pool| protocol(scenario, pool)).unique().join(" and ");
    match scenario.broker.version {
        Version::NEWEST => pools,
        version => format!("{pools} on Kafka {version}"),
    }
}

fn protocol(scenario: &Scenario, &Pool { ref config, client, usage, .. }: &Pool) -> String {
    let assignor = config.assignors.first().or(scenario.broker.consumer_assignors.first());
    let traits = [
        (config.protocol == Protocol::Consumer).then(|| "KIP-848".to_owned()),
        config.is_eager().then(|| "eager".to_owned()),
        config.instance_id.is_some().then(|| "static".to_owned()),
        (client != Client::Java).then(|| client.to_string()),
        (usage.version != Version::NEWEST).then(|| format!("client {}", usage.version)),
        (usage.sarama != Version::SARAMA_NEWEST).then(|| format!("client {}", usage.sarama)),
    ];
    let traits: Vec<String> = traits.into_iter().flatten().collect();
    let name = assignor.map(ToString::to_string).unwrap_or_default();
    if traits.is_empty() { name } else { format!("{name} ({})", traits.join(", ")) }
}

fn clipped(text: &str, width: usize) -> String {
    let mut lines = textwrap::wrap(text, width).into_iter();
    let first = lines.next().unwrap_or_default();
    if lines.next().is_some() { textwrap::wrap(text, width - 4)[0].to_string() + " ..." } else { first.into_owned() }
}
