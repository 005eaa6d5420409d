use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;
use measure::Verdict;
use scenario::{Expectation, Wanted};
use study::{Cell, CellRuns, Goals, Grid, Plan, Record, Standing};
use trace::{Figure, Worse};

use super::answer::{Answer, listed};
use super::figures::{FigureTable, Row, median, verdict_style};
use crate::layout;
use crate::number::{count, counted};
use crate::page::{Files, GRID_FILES, MOST_TABLE_ROWS};
use crate::plot::{self, Swept};
use crate::records::{csv_number, run_header};
use crate::style::BAD;
use crate::table::Csv;

/// A larger sweep shows only its best and worst cells.
const MOST_ROWS: usize = 24;
const MOST_REFUSALS: usize = 3;

pub fn sweep(grid: &Grid, plan: &Plan, goals: &Goals) -> Answer {
    let goal = goals.lines();
    let ranked = ranked(grid, &goal);
    let sentences = [goal_tally(grid), Some(endings(grid)), best(grid, &ranked)];
    let names = grid.files.join(", ");
    let style = match ranked.first() {
        Some(best) if best.standing.is_none_or(Standing::is_met) => best.worst_verdict().map_or(BAD, verdict_style),
        _ => BAD,
    };
    let mut answer = Answer::new(format!("Sweep: {names}"), sentences.into_iter().flatten().join(" "), style.bold());

    let (caption, shown): (_, Vec<_>) = if grid.cells.len() > MOST_ROWS && ranked.len() > MOST_ROWS / 2 {
        let end = MOST_ROWS / 4;
        (format!("The best {end} and the worst {end} cells"), [&ranked[..end], &ranked[ranked.len() - end..]].concat())
    } else if grid.cells.len() > MOST_ROWS || !goal.is_empty() {
        let refused = grid.cells.iter().filter(|cell| cell.result.is_err());
        (format!("{names}, the best first"), ranked.iter().copied().chain(refused).take(MOST_ROWS).collect())
    } else {
        (names, grid.cells.iter().collect())
    };
    answer.parts.push(table(grid, &goal, shown).part(&caption));

    answer.notes("Refused", refusals(grid));
    let lines: Vec<_> = goal.iter().map(ToString::to_string).unique().collect();
    let wanted =
        if goals.is_shared() { format!("Goal: {}", listed(&lines)) } else { "Each cell has its own goal".into() };
    let wanted = goal.first().map(|_| format!("{wanted}. A cell meets it if every seed does."));
    answer.notes("", wanted.into_iter().chain(plan.notes.iter().cloned()));
    answer
}

/// The page and the plots. The page has room for more cells than the terminal.
pub fn sweep_files(answer: &Answer, grid: &Grid, plan: &Plan, goals: &Goals, command: &str) -> Files {
    let (goal, protocols) = (goals.lines(), goals.under_each_assignor());
    let (ranked, mut page) = (ranked(grid, &goal), answer.page("sweep", plan.first_seed, command));
    if grid.cells.len() > MOST_ROWS && !ranked.is_empty() {
        let shown = &ranked[..ranked.len().min(MOST_TABLE_ROWS)];
        let caption = match ranked.len() - shown.len() {
            0 => "The cells that ran, the best first".to_owned(),
            _ => format!("The best {} cells (cells.csv has all)", count(shown.len() as i64)),
        };
        page.blocks[0] = table(grid, &goal, shown.to_vec()).part(&caption);
    }
    let first = goals.scenarios().next().filter(|_| goals.is_shared());
    let ceiling = |&figure: &Figure| Some((figure, layout::goals::ceiling(first?, figure)?));
    let ceilings = grid.figures.iter().filter_map(ceiling).collect();
    let swept = Swept { grid, best: best(grid, &ranked).map(|_| ranked[0]), ceilings };
    page.panels = plot::sweep_panels(&swept).into_iter().map(|(title, picture)| (title, picture.svg())).collect();
    page.varied = &grid.axes;
    page.scenarios = goals.scenarios().collect();
    page.variants = protocols.iter().map(|(label, scenario)| (label.as_str(), scenario)).collect();
    page.files_with(GRID_FILES, &plot::sweep(&swept))
}

fn table(grid: &Grid, goal: &[Expectation], shown: Vec<&Cell>) -> FigureTable {
    let row = |cell: &Cell| {
        let (verdicts, spreads) =
            cell.result.clone().map(|result| (result.verdicts, result.spreads)).unwrap_or_default();
        let standing = (!goal.is_empty()).then(|| match cell.standing.map(|standing| standing.missed_seeds) {
            None => String::new(),
            Some(0) => "met".to_owned(),
            Some(seeds) if seeds == grid.seeds as usize => "missed".to_owned(),
            Some(seeds) => format!("missed on {seeds}"),
        });
        let labels = cell_labels(grid, cell).into_iter().map(|(_, value)| value.to_owned()).chain(standing).collect();
        Row { labels, verdicts, spreads, worst_seed: None }
    };
    let headers = cell_labels(grid, &grid.cells[0]).into_iter().map(|(header, _)| header);
    FigureTable {
        labels: headers.chain(goal.first().map(|_| "Goal")).map(str::to_owned).collect(),
        figures: grid.figures.clone(),
        rows: shown.into_iter().map(row).collect(),
        seeds: grid.seeds as usize,
        marks_lowest: false,
    }
}

/// The cells that ran: those that meet the goal, those nearest to it, and then by verdict and the first figure.
fn ranked<'a>(grid: &'a Grid, goal: &[Expectation]) -> Vec<&'a Cell> {
    let figure = grid.figures[0];
    let has_floor =
        |line: &Expectation| line.figure == figure && matches!(line.wanted, Wanted::Between { max: None, .. });
    let sign = if figure.worse() == Worse::Lower || goal.iter().any(has_floor) { -1.0 } else { 1.0 };
    let rank = |cell: &Cell| {
        let median = cell.result.as_ref().ok()?.spreads[0].median.unwrap_or(f64::INFINITY);
        let shortfall = cell.standing.map_or(f64::INFINITY, |standing| standing.shortfall);
        Some((shortfall, cell.worst_verdict(), sign * median))
    };
    let mut ranked: Vec<_> = grid.cells.iter().filter_map(|cell| Some((rank(cell)?, cell))).collect();
    ranked.sort_by(|a, b| a.0.partial_cmp(&b.0).expect("figures are numbers"));
    ranked.into_iter().map(|(_, cell)| cell).collect()
}

fn goal_tally(grid: &Grid) -> Option<String> {
    let standings: Vec<_> = grid.cells.iter().filter_map(|cell| cell.standing).collect();
    let refused = grid.cells.iter().filter(|cell| cell.result.is_err()).count();
    let judged = counted(standings.len() + refused, "cell");
    Some(match standings.iter().filter(|standing| standing.is_met()).count() {
        _ if standings.is_empty() => return None,
        0 => "No cell meets the goal.".to_owned(),
        1 => format!("1 of {judged} meets the goal."),
        met => format!("{} of {judged} meet the goal.", count(met as i64)),
    })
}

/// By each cell's worst seed.
fn endings(grid: &Grid) -> String {
    let tally = |verdict: Option<Verdict>| {
        let cells = grid.cells.iter().filter(|cell| cell.worst_verdict() == verdict).count() as i64;
        (cells > 0).then(|| format!("{} {}", count(cells), verdict.map_or("refused".into(), |one| one.to_string())))
    };
    let endings = Verdict::ALL.map(Some).into_iter().chain([None]).filter_map(tally).join(", ");
    format!("{} of {}: {endings}.", counted(grid.cells.len(), "cell"), counted(grid.seeds, "seed"))
}

/// The first of the ranked cells, and how many read the same in the table. Nothing if all do.
fn best(grid: &Grid, ranked: &[&Cell]) -> Option<String> {
    let figure = grid.figures[0];
    let value = |cell: &Cell| cell.result.as_ref().ok().map(|result| median(figure, &result.spreads[0]));
    let is_met = |cell: &Cell| cell.standing.map(Standing::is_met);
    let looks = |cell: &Cell| (is_met(cell), cell.worst_verdict(), value(cell));
    let &first = ranked.first()?;
    let (name, value, cell) = (figure.label().to_lowercase(), value(first)?, describe(grid, first));
    let others = match ranked.iter().take_while(|other| looks(other) == looks(first)).count() {
        alike if alike == ranked.len() => return None,
        1 => String::new(),
        alike => format!(" and {}", counted(alike - 1, "other cell")),
    };
    Some(match is_met(first) {
        None => format!("Best by verdict and {name} ({value}): {cell}{others}."),
        Some(true) => format!("Best by goal, verdict and {name} ({value}): {cell}{others}."),
        Some(false) => format!("Nearest to the goal on its worst seed: {cell} (median {name}: {value})."),
    })
}

/// The commonest reasons, each with its first cell.
fn refusals(grid: &Grid) -> Vec<String> {
    let mut reasons = BTreeMap::new();
    for (index, cell) in grid.cells.iter().enumerate() {
        if let Err(reason) = &cell.result {
            reasons.entry(reason).or_insert((index, 0)).1 += 1;
        }
    }
    let mut reasons = Vec::from_iter(reasons);
    reasons.sort_by_key(|&(_, (first, cells))| (Reverse(cells), first));
    let line = |&(reason, (first, cells)): &(&String, (usize, usize))| {
        let others = if cells > 1 { format!(" and {}", counted(cells - 1, "other cell")) } else { String::new() };
        format!("{}{others}: {reason}", describe(grid, &grid.cells[first]))
    };
    let more = reasons.len().saturating_sub(MOST_REFUSALS);
    let rest = (more > 0).then(|| format!("cells.csv has {}", counted(more, "more reason")));
    reasons.iter().take(MOST_REFUSALS).map(line).chain(rest).collect()
}

/// What sets a cell apart, as headers and values.
pub(crate) fn cell_labels<'a>(grid: &'a Grid, cell: &Cell) -> Vec<(&'a str, &'a str)> {
    let file = (grid.files.len() > 1 || grid.axes.is_empty()).then(|| ("file", grid.files[cell.file].as_str()));
    let axes = grid.axes.iter().zip(&cell.place).map(|(axis, &index)| (axis.key.as_str(), axis.values[index].as_str()));
    file.into_iter().chain(axes).collect()
}

fn describe(grid: &Grid, cell: &Cell) -> String {
    cell_labels(grid, cell).iter().map(|(figure, value)| format!("{figure}={value}")).collect::<Vec<_>>().join(", ")
}

/// `sweep.csv`, with a row for each run, and `cells.csv`, with one for each cell. They come piece by piece, in that
/// order, since a large sweep's do not fit in memory.
pub struct SweepCsv<'a> {
    pub plan: &'a Plan,
    /// `cells.csv` then says how many seeds meet it.
    pub has_goal: bool,
}

impl SweepCsv<'_> {
    pub fn headers(&self) -> [Vec<u8>; 2] {
        let lead = || ["file"].into_iter().chain(self.plan.axes.iter().map(|axis| axis.key.as_str())).map(String::from);
        let runs = run_header().chain(["refusal"]).map(String::from);
        let spreads =
            Figure::KEYS.iter().flat_map(|figure| ["median", "min", "max"].map(|part| format!("{figure}_{part}")));
        let cells = ["seeds", "worst_verdict", "healthy_seeds"].map(String::from).into_iter().chain(spreads);
        let cells = cells.chain(self.has_goal.then(|| "goal_seeds".to_owned()));
        [Csv::new(lead().chain(runs)).finish(), Csv::new(lead().chain(cells).chain(["refusal".into()])).finish()]
    }

    pub fn rows(&self, cell: &CellRuns, standing: Option<Standing>) -> [Vec<u8>; 2] {
        let values = self.plan.axes.iter().zip(&cell.place).map(|(axis, &index)| &axis.values[index]);
        let lead: Vec<_> = [&self.plan.files[cell.file].name].into_iter().chain(values).cloned().collect();
        let refused = |blanks: usize, reason: &str| {
            [vec!["refused".to_owned()], vec![String::new(); blanks], vec![reason.to_owned()]].concat()
        };
        let ran = |verdict: Verdict, numbers: &mut dyn Iterator<Item = Option<f64>>| -> Vec<_> {
            [verdict.key().to_owned()].into_iter().chain(numbers.map(csv_number)).chain([String::new()]).collect()
        };

        let mut runs = Csv::default();
        for (seed, record) in &cell.runs {
            let rest = match record {
                Record::Ran(verdict, figures) => ran(*verdict, &mut figures.iter().copied()),
                Record::Refused(reason) => refused(Figure::KEYS.len(), reason),
            };
            runs.row(lead.iter().chain(&[seed.to_string()]).chain(&rest));
        }
        let rest = match cell.result(Figure::NUMBERS) {
            Ok(result) => {
                let healthy = result.verdicts.get(&Verdict::Healthy).map_or(0.0, |&seeds| seeds as f64);
                let spreads = result.spreads.iter().flat_map(|spread| [spread.median, spread.min, spread.max]);
                let worst = result.verdicts.keys().last().expect("a cell has a run");
                let met = self.has_goal.then(|| Some((cell.runs.len() - standing?.missed_seeds) as f64));
                ran(*worst, &mut [Some(healthy)].into_iter().chain(spreads).chain(met))
            }
            Err(reason) => refused(1 + 3 * Figure::KEYS.len() + usize::from(self.has_goal), &reason),
        };
        [runs.finish(), Csv::new(lead.iter().chain(&[cell.runs.len().to_string()]).chain(&rest)).finish()]
    }
}
