//! A sweep: a line plot of each figure over one key, or a heat map of each over several.

use itertools::Itertools;
use measure::Verdict;
use study::{Cell, Grid, Spread};
use trace::{Figure, Unit};

use super::axes::{brief, round_top};
use super::picture::{Area, Picture};
use super::{HEADING, MARGIN, SMALL};
use crate::layout::palette::*;
use crate::number::{self, Show, counted, over_seeds};

const WIDTH: f64 = 540.0;
const FRAMED: &str = "Framed: the best cell.";
const MOST_PANELS: usize = 8;
/// A heat map with more rows or columns than this shows the worst of neighbouring cells.
const MOST_CELLS: usize = 48;
/// With more cells than this, a cell's tip leaves out the keys' names, which would fill the page.
const MOST_KEYED_TIPS: usize = 600;

/// A finished sweep, and what to mark on it.
#[derive(Clone)]
pub struct Swept<'a> {
    pub grid: &'a Grid,
    /// The cell that the answer names.
    pub best: Option<&'a Cell>,
    /// The limits that hold for all cells.
    pub ceilings: Vec<(Figure, f64)>,
}

/// All of a sweep's panels on one picture.
pub fn sweep(swept: &Swept) -> Picture {
    let grid = swept.grid;
    let mut picture = Picture::new(2.0 * (MARGIN + WIDTH) + 24.0);
    let keys: Vec<_> = grid.axes.iter().map(|axis| axis.key.as_str()).collect();
    let varied = if keys.is_empty() { String::new() } else { format!(" over {}", keys.join(" and ")) };
    let subtitle = format!("The median of {} for each setting.", counted(grid.seeds, "seed"));
    let mut y = picture.head(&format!("{}{varied}", grid.files.join(", ")), &subtitle);
    let mut top = y;
    for (index, (_, panel)) in sweep_panels(swept).into_iter().enumerate() {
        if index % 2 == 0 {
            top = y + 14.0;
        }
        y = y.max(top + panel.height);
        picture.place(panel, (MARGIN + (index % 2) as f64 * (WIDTH + 24.0), top));
    }
    picture.height = y + MARGIN;
    picture
}

/// Each panel with its title. A figure that is zero in every cell gets none.
pub(crate) fn sweep_panels(swept: &Swept) -> Vec<(String, Picture)> {
    let (grid, table) = (swept.grid, Table::new(swept));
    let results = || grid.cells.iter().filter_map(|cell| cell.result.as_ref().ok());
    let telling = |&index: &usize| results().any(|result| result.spreads[index].max.is_some_and(|max| max > 0.0));
    let mut panels = Vec::new();
    let mut add = |title: String, draw: &dyn Fn(&mut Picture)| {
        let mut picture = Picture::new(WIDTH);
        picture.text((0.0, 10.0), &title, HEADING);
        draw(&mut picture);
        panels.push((title, picture));
    };
    let has_goal = grid.cells.iter().any(|cell| cell.standing.is_some());
    if has_goal {
        add("The goal, on every seed".to_owned(), &|picture| table.standings(picture));
    }
    let mut figures = (0..grid.figures.len()).filter(telling).peekable();
    let eventful = grid.cells.iter().any(|cell| cell.worst_verdict() != Some(Verdict::Healthy));
    if eventful || figures.peek().is_none() {
        add("Verdict of the worst seed".to_owned(), &|picture| table.verdicts(picture));
    }
    for index in figures.take(MOST_PANELS - usize::from(eventful) - usize::from(has_goal)) {
        let (title, unit, per) = number::headed(grid.figures[index]);
        let spread = |cell: &Cell| cell.result.as_ref().ok().map(|result| result.spreads[index].over(per));
        if grid.axes.len() <= 1 && table.rows.len() <= SERIES.len() {
            let goal = swept.ceilings.iter().find(|ceiling| ceiling.0 == grid.figures[index]).map(|it| it.1 / per);
            add(title, &|picture| table.lines(picture, spread, unit, goal));
        } else {
            add(title, &|picture| table.heat(picture, spread, unit));
        }
    }
    panels
}

/// The cells with the last key across, and the files and the other keys down.
struct Table<'a> {
    across: &'a str,
    down: String,
    columns: &'a [String],
    rows: Vec<&'a [Cell]>,
    grid: &'a Grid,
    best: Option<&'a Cell>,
}

impl<'a> Table<'a> {
    fn new(&Swept { grid, best, .. }: &Swept<'a>) -> Self {
        let (across, columns, others) = match grid.axes.split_last() {
            Some((last, others)) => (last.key.as_str(), last.values.as_slice(), others),
            None => ("scenario", grid.files.as_slice(), [].as_slice()),
        };
        let file = (grid.files.len() > 1 && !grid.axes.is_empty()).then_some("scenario");
        let down: Vec<_> = file.into_iter().chain(others.iter().map(|axis| axis.key.as_str())).collect();
        Self {
            across,
            down: down.join(", "),
            columns,
            rows: grid.cells.chunks(columns.len().max(1)).collect(),
            grid,
            best,
        }
    }

    fn is_best(&self, cell: &Cell) -> bool {
        self.best.is_some_and(|best| std::ptr::eq(best, cell))
    }

    /// A cell's value, and then its settings.
    fn tip(&self, cell: &Cell, value: String) -> Vec<String> {
        let settings = crate::studies::cell_labels(self.grid, cell).into_iter();
        let settings = settings.map(|(key, value)| (key, SMALL.clip(value, 160.0)));
        let value = value + if self.is_best(cell) { ", the best cell" } else { "" };
        match self.grid.cells.len() {
            ..=MOST_KEYED_TIPS => {
                [value].into_iter().chain(settings.map(|(key, it)| format!("{key} = {it}"))).collect()
            }
            _ => vec![value, settings.map(|(_, value)| value).join(", ")],
        }
    }

    fn row_name(&self, row: usize) -> String {
        let (grid, cell) = (self.grid, &self.rows[row][0]);
        let file = (grid.files.len() > 1 && !grid.axes.is_empty()).then(|| grid.files[cell.file].as_str());
        let others = grid.axes.iter().zip(&cell.place).take(grid.axes.len().saturating_sub(1));
        let values = others.map(|(axis, &place)| axis.values[place].as_str());
        file.into_iter().chain(values).collect::<Vec<_>>().join(", ")
    }

    /// Labels every `each`-th column at its share of the way across `area`, and ends the picture there.
    fn foot(&self, picture: &mut Picture, area: Area, each: usize, shares: &[f64], name: &str) {
        let cells = shares.len() as f64;
        let pitch = area.width() / cells;
        // Names are all needed, where numbers can be thinned.
        let room = if self.numbers().is_some() || cells > 12.0 { 90.0 } else { pitch - 7.0 };
        let mut lines = 1.0;
        let mut ticks = Vec::new();
        let mut columns: Vec<_> = shares.iter().copied().zip(self.columns.iter().step_by(each)).collect();
        columns.sort_by(|one, other| one.0.total_cmp(&other.0));
        for (share, value) in columns {
            let (first, rest) = match value.rsplit_once('-') {
                Some((first, rest)) if SMALL.width(value) > room && room < 90.0 => (format!("{first}-"), rest),
                _ => (value.clone(), ""),
            };
            if !rest.is_empty() {
                lines = 2.0;
                picture.text((area.at(share, 0.0).0, area.bottom + 26.0), &SMALL.clip(rest, room), SMALL.centred());
            }
            ticks.push((share, SMALL.clip(&first, room)));
        }
        picture.bottom_axis(area, ticks);
        let y = area.bottom + 13.0 * lines + 18.0;
        picture.text((area.centre().0, y), &SMALL.clip(name, area.width()), SMALL.centred().coloured(INK));
        picture.height = y + 10.0;
    }

    /// The columns' values, if all are numbers or times.
    fn numbers(&self) -> Option<Vec<f64>> {
        let number = |value: &String| {
            let plain = value.replace('_', "").parse().ok().filter(|number: &f64| number.is_finite());
            plain.or_else(|| scenario::parse_time(value).ok().map(|time| time.secs_f64() * 1e3))
        };
        self.columns.iter().map(number).collect::<Option<_>>().filter(|_| !self.grid.axes.is_empty())
    }

    /// How far across a line plot each column stands, and the name of that axis.
    fn scale(&self) -> (Vec<f64>, String) {
        let ends =
            |all: &[f64]| all.iter().fold((f64::MAX, f64::MIN), |(low, high), &one| (one.min(low), one.max(high)));
        let Some(mut numbers) = self.numbers().filter(|numbers| ends(numbers).0 < ends(numbers).1) else {
            return (evenly(self.columns.len()), self.across.to_owned());
        };
        let (low, high) = ends(&numbers);
        // Values that crowd the low end of a wide range were meant as ratios.
        let crowded = numbers.iter().filter(|&&number| number < high / 10.0).count() * 3 > numbers.len();
        let logarithmic = low > 0.0 && high > 20.0 * low && crowded;
        if logarithmic {
            numbers.iter_mut().for_each(|number| *number = libm::log10(*number));
        }
        let (low, high) = ends(&numbers);
        let shares = numbers.iter().map(|number| 0.04 + 0.92 * (number - low) / (high - low));
        (shares.collect(), format!("{}{}", self.across, if logarithmic { " (logarithmic)" } else { "" }))
    }

    fn lines(
        &self,
        picture: &mut Picture,
        spread: impl Fn(&Cell) -> Option<Spread> + Copy,
        unit: Unit,
        goal: Option<f64>,
    ) {
        let mut entries: Vec<_> = (0..self.rows.len()).map(|row| (self.row_name(row), vec![SERIES[row]])).collect();
        entries.retain(|(name, _)| !name.is_empty());
        if self.grid.seeds > 1 {
            entries.push(("Bars span the seeds.".to_owned(), Vec::new()));
        }
        let spreads = || self.grid.cells.iter().filter_map(spread);
        if spreads().any(|spread| spread.median.is_none()) {
            entries.push(("No point: it never happened.".to_owned(), Vec::new()));
        }
        entries.extend(goal.map(|goal| (format!("Dashed: the goal, {}.", unit.show(goal)), Vec::new())));
        entries.extend(self.best.map(|_| (FRAMED.to_owned(), Vec::new())));
        let area = Area::new(58.0, picture.legend((0.0, 18.0), WIDTH, &entries) + 12.0, WIDTH - 76.0, 170.0);
        let highest =
            spreads().flat_map(|spread| [spread.min, spread.median, spread.max]).flatten().fold(0.0, f64::max);
        // A goal far above all cells would flatten them.
        let highest = goal.filter(|&goal| goal <= 4.0 * highest).map_or(highest, |goal| goal.max(highest));
        // A long time is round in whole minutes or hours, which also keeps its label short.
        let clock = [(36e5, 36e5), (6e5, 6e4)].into_iter().find(|&(from, _)| unit == Unit::Millis && highest > from);
        let top = clock.map_or_else(|| round_top(highest), |(_, step)| round_top(highest / step) * step);
        picture.value_axis(area, top, unit);
        for (goal, dash) in goal.filter(|&goal| goal <= top).into_iter().cartesian_product(0..40) {
            picture.line([0.0, 0.6].map(|end| area.at((f64::from(dash) + end) / 40.0, goal / top)).into(), INK);
        }
        let (sparse, numeric) = (self.columns.len() <= MOST_CELLS, self.numbers().is_some());
        let (shares, name) = self.scale();
        let mut order: Vec<_> = (0..shares.len()).collect();
        order.sort_by(|&one, &other| shares[one].total_cmp(&shares[other]));
        for (row, cells) in self.rows.iter().enumerate() {
            // Series stand a little apart, so that equal values do not hide each other.
            let nudge = 3.0 * (row as f64 - (self.rows.len() - 1) as f64 / 2.0);
            let at = |column: usize, value: f64| {
                let (x, y) = area.at(shares[column], value / top);
                (x + nudge, y)
            };
            let mut points = Vec::new();
            for &column in &order {
                let spread = spread(&cells[column]);
                if let Some(Spread { min: Some(min), max, .. }) = spread {
                    let ((x, bottom), (_, top)) = (at(column, min), at(column, max.unwrap_or(top)));
                    picture.wash(Area { left: x - 1.5, right: x + 1.5, top, bottom }, SERIES[row], 0.35);
                }
                let point = spread.and_then(|spread| spread.median).map(|median| at(column, median));
                if let Some(((x, y), spread)) = point.zip(spread) {
                    let around = Area::new(x - 7.0, y - 7.0, 14.0, 14.0);
                    if self.is_best(&cells[column]) {
                        picture.frame(around, BLUE);
                    }
                    if self.grid.cells.len() <= MOST_CELLS * MOST_CELLS {
                        picture.tip(around, &self.tip(&cells[column], over_seeds(unit, spread)));
                    }
                }
                points.push(point);
            }
            for unbroken in points.split(Option::is_none) {
                let points: Vec<_> = unbroken.iter().flatten().copied().collect();
                if sparse || !numeric || points.len() == 1 {
                    points.iter().for_each(|&point| picture.dot(point, SERIES[row], 1.0));
                }
                if numeric && points.len() > 1 {
                    picture.line(points, SERIES[row]);
                }
            }
        }
        self.foot(picture, area, 1, &shares, &name);
    }

    fn heat(&self, picture: &mut Picture, spread: impl Fn(&Cell) -> Option<Spread> + Copy, unit: Unit) {
        let median = |cell: &Cell| spread(cell).map(|spread| spread.median.unwrap_or(f64::INFINITY));
        let finite = || self.grid.cells.iter().filter_map(median).filter(|value| value.is_finite());
        let top = finite().fold(0.0, f64::max);
        let look = |value: f64| match value {
            f64::INFINITY => ("never".to_owned(), MUTED),
            _ => (brief(unit, value), heat(if top > 0.0 { value / top } else { 0.0 })),
        };
        let mut entries: Vec<_> = [0.0, 0.25, 0.5, 0.75, 1.0].map(|share| look((top * share).round())).into();
        entries.dedup();
        entries.extend(self.grid.cells.iter().filter_map(median).find(|value| value.is_infinite()).map(look));
        self.map(picture, entries, median, look, |cell| Some(over_seeds(unit, spread(cell)?)));
    }

    fn verdicts(&self, picture: &mut Picture) {
        let rank = |cell: &Cell| cell.worst_verdict().map(Verdict::rank);
        let colours = [Colour::fixed(TINTS[0].light), heat(0.25), heat(0.5), heat(0.75), heat(1.0)];
        let looks: Vec<_> = Verdict::ALL.iter().map(Verdict::to_string).zip(colours).collect();
        self.kinds(picture, &looks, rank);
    }

    fn standings(&self, picture: &mut Picture) {
        let looks = [
            ("no goal", MUTED),
            ("met", Colour::fixed(TINTS[0].light)),
            ("missed on some", heat(0.25)),
            ("missed", heat(0.75)),
        ];
        let rank = |cell: &Cell| match cell.standing.map(|standing| standing.missed_seeds) {
            None => cell.result.is_ok().then_some(0.0),
            Some(0) => Some(1.0),
            Some(seeds) => Some(if seeds < self.grid.seeds as usize { 2.0 } else { 3.0 }),
        };
        self.kinds(picture, &looks.map(|(name, colour)| (name.to_owned(), colour)), rank);
    }

    /// A map of a few kinds, of which `rank` gives a cell's. The legend has those that occur.
    fn kinds(&self, picture: &mut Picture, looks: &[(String, Colour)], rank: impl Fn(&Cell) -> Option<f64>) {
        let look = |rank: f64| looks[rank as usize].clone();
        let seen = |&one: &f64| self.grid.cells.iter().any(|cell| rank(cell) == Some(one));
        let legend = (0..looks.len()).map(|rank| rank as f64).filter(seen).map(look).collect();
        self.map(picture, legend, &rank, look, |cell| Some(look(rank(cell)?).0));
    }

    /// Colours each cell by the `look` of its `value`. Settings that were refused have none.
    fn map(
        &self,
        picture: &mut Picture,
        legend: Vec<(String, Colour)>,
        value: impl Fn(&Cell) -> Option<f64>,
        look: impl Fn(f64) -> (String, Colour),
        in_full: impl Fn(&Cell) -> Option<String>,
    ) {
        let (down, across) = (self.rows.len().div_ceil(MOST_CELLS), self.columns.len().div_ceil(MOST_CELLS));
        let (down, across) = (down.max(1), across.max(1));
        let mut entries: Vec<_> = legend.into_iter().map(|(name, colour)| (name, vec![colour])).collect();
        if self.grid.cells.iter().any(|cell| cell.result.is_err()) {
            entries.push(("refused".to_owned(), vec![GRID]));
        }
        if down * across > 1 {
            entries.push((format!("Each cell is the highest of {}.", down * across), Vec::new()));
        }
        entries.extend(self.best.map(|_| (FRAMED.to_owned(), Vec::new())));
        let (mut top, mut framed) = (picture.legend((0.0, 18.0), WIDTH, &entries) + 4.0, None);
        if !self.down.is_empty() {
            picture.text((0.0, top + 8.0), &SMALL.clip(&self.down, WIDTH), SMALL.coloured(INK));
            top += 18.0;
        }
        let names: Vec<_> = (0..self.rows.len()).step_by(down).map(|row| self.row_name(row)).collect();
        let gutter = (names.iter().map(|name| SMALL.width(name)).fold(0.0, f64::max) + 8.0).ceil().clamp(58.0, 220.0);
        let height = (200.0 / names.len().max(1) as f64).floor().clamp(if names.len() > 32 { 9.0 } else { 14.0 }, 34.0);
        let area = Area::new(gutter, top, WIDTH - gutter - 18.0, height * names.len() as f64);
        let width = area.width() / self.columns.len().div_ceil(across) as f64;
        for (row, (rows, name)) in self.rows.chunks(down).zip(&names).enumerate() {
            let top = area.top + row as f64 * height;
            if height >= 14.0 || row % 2 == 0 {
                picture.text((gutter - 6.0, top + height / 2.0), &SMALL.clip(name, gutter - 6.0), SMALL.right());
            }
            for (column, first) in (0..self.columns.len()).step_by(across).enumerate() {
                let cells = rows.iter().flat_map(|cells| cells.iter().skip(first).take(across));
                let worst = cells.clone().max_by(|one, other| value(one).partial_cmp(&value(other)).expect("no NaN"));
                let worst = worst.expect("each square has a cell");
                let (text, colour) = value(worst).map_or_else(|| ("refused".to_owned(), GRID), &look);
                let cell = Area::new(area.left + column as f64 * width, top, width - 1.0, height - 1.0);
                picture.fill(cell, colour);
                picture.tip(cell, &self.tip(worst, in_full(worst).unwrap_or_else(|| text.clone())));
                framed = framed.or(cells.clone().any(|one| self.is_best(one)).then_some(cell));
                // In narrow cells only a stray value would fit.
                if (SMALL.width(&text) + 3.0).max(30.0) <= cell.width() && height >= 14.0 {
                    let ink = match colour {
                        GRID => MUTED,
                        MUTED => PAPER,
                        _ => colour.ink(),
                    };
                    picture.text(cell.centre(), &text, SMALL.centred().coloured(ink));
                }
            }
        }
        framed.into_iter().for_each(|cell| picture.frame(cell, BLUE));
        self.foot(picture, area, across, &evenly(self.columns.len().div_ceil(across)), self.across);
    }
}

/// The middles of that many equal parts.
fn evenly(parts: usize) -> Vec<f64> {
    (0..parts).map(|part| (part as f64 + 0.5) / parts as f64).collect()
}

/// From pale at 0 to dark at 1, so that the order shows without colour too.
fn heat(share: f64) -> Colour {
    let stops = [0xfaf3dd, 0xf7c156, 0xe4702a, 0xb02a3c, 0x54124a].map(|rgb: u32| rgb.to_be_bytes());
    let place = share.clamp(0.0, 1.0) * (stops.len() - 1) as f64;
    let low = (place as usize).min(stops.len() - 2);
    let mix = |channel: usize| {
        let (from, to) = (f64::from(stops[low][channel]), f64::from(stops[low + 1][channel]));
        (from + (to - from) * (place - low as f64)).round() as u8
    };
    Colour::fixed(u32::from_be_bytes([0, mix(1), mix(2), mix(3)]))
}
