//! The stall-window plot: one run, or several side by side.

use std::collections::BTreeMap;

use measure::{Diagnosis, Verdict};
use trace::{Figure, Time, Unit};

use super::axes::{brief, round_top, time_ticks};
use super::font::Pen;
use super::picture::{Area, Picture};
use super::rows::{self, Grid};
use super::{HEADING, MARGIN, SMALL};
use crate::layout::palette::*;
use crate::layout::{Chart, DRAWING, Episode, Key, Layout, Line, Shown, headline};
use crate::number::{Show, count, moment};

/// About as many marks as a picture has room to show.
const BUDGET: usize = 96_000;
const MOST_LANES: usize = 4;
const LANE: f64 = 15.0;
const COORDINATOR: &str = "coordinator";
const STRIP: f64 = 11.0;
/// From the top of one strip to that of the next.
const STRIP_PITCH: f64 = 14.0;
/// Between panels that stand side by side.
const GAP: f64 = 28.0;

/// The sizes and scales that all panels share.
struct Frame {
    gutter: f64,
    /// The width of the time axis.
    width: f64,
    lanes: usize,
    rows_height: f64,
    /// For the coordinator and the brokers, if some run has a broker that goes away.
    server_strips: usize,
    chart_height: f64,
    tops: BTreeMap<&'static str, f64>,
}

/// A row for each partition, coloured by holder and marked where it stalls, above throughput and lag.
///
/// # Panics
/// If a run has no history.
pub fn stall_windows(title: &str, subtitle: &str, runs: &[Shown]) -> Picture {
    let layouts = Layout::all(runs, BUDGET / runs.len().clamp(1, 4));
    let (columns, panel_width) = match layouts.len() {
        0 | 1 => (1, 1_060.0),
        2 | 4 => (2, 566.0),
        _ => (3, 520.0),
    };
    let frame = Frame::new(&layouts, panel_width, layouts.len() > columns);
    let mut picture = Picture::new(2.0 * MARGIN + columns as f64 * (panel_width + GAP) - GAP + 6.0);
    let mut y = picture.head(title, subtitle);
    let mut entries = legend(&layouts);
    if runs.len() > layouts.len() {
        entries.push((format!("The first {} of {} runs are drawn.", layouts.len(), runs.len()), Vec::new()));
    }
    y = picture.legend((MARGIN, y + 6.0), picture.width - MARGIN, &entries);
    let figures = headline(runs);
    for (runs, layouts) in runs.chunks(columns).zip(layouts.chunks(columns)) {
        let top = y + 14.0;
        for (column, (run, layout)) in runs.iter().zip(layouts).enumerate() {
            let left = MARGIN + column as f64 * (panel_width + GAP);
            let below = heading(&mut picture, run, &figures, Area::new(left, top, panel_width, 0.0));
            y = y.max(panel(&mut picture, layout, &frame, (left, below)));
        }
    }
    picture.height = y + 12.0;
    picture
}

impl Frame {
    fn new(layouts: &[Layout], panel_width: f64, stacked: bool) -> Self {
        let labels = layouts.iter().flat_map(|layout| &layout.stalls.rows.labels);
        let server_strips = layouts.iter().map(server_strips).max().unwrap_or(0);
        let labels = labels.map(|label| label.text.as_str()).chain((server_strips > 0).then_some(COORDINATOR));
        let gutter = (labels.map(|label| SMALL.width(label)).fold(0.0, f64::max) + 8.0).ceil().clamp(62.0, 136.0);
        let width = panel_width - gutter;
        let lanes = layouts.iter().flat_map(|layout| event_labels(layout, width)).map(|label| label.lane + 1).max();
        let rows = layouts.iter().map(|layout| layout.stalls.rows.names.len()).max().unwrap_or(1).max(1) as f64;
        let room = if stacked && rows > 32.0 { 200.0 } else { 400.0 };
        let mut tops = BTreeMap::new();
        for chart in layouts.iter().flat_map(|layout| &layout.charts) {
            let top: &mut f64 = tops.entry(chart.title).or_default();
            *top = top.max(round_top(chart.ceiling));
        }
        Self {
            gutter,
            width,
            lanes: lanes.unwrap_or(0),
            rows_height: rows * ((room / rows * 2.0).floor() / 2.0).clamp(1.0, if stacked { 14.0 } else { 26.0 }),
            server_strips,
            chart_height: if stacked { 48.0 } else { 72.0 },
            tops,
        }
    }
}

fn legend(layouts: &[Layout]) -> Vec<(String, Vec<Colour>)> {
    let marks = layouts.iter().flat_map(|layout| layout.stalls.marks.iter().map(|mark| (mark, &layout.stalls)));
    let causes: BTreeMap<u8, &Key> = marks.map(|(mark, track)| (mark.key, track.key_of(mark))).collect();
    let mut entries = vec![("served (a tint for each holder)".to_owned(), TINTS[..4].to_vec())];
    entries.push((if causes.is_empty() { "No partition stalls." } else { "Stalled:" }.to_owned(), Vec::new()));
    let apart = layouts.iter().any(|layout| layout.axis != layouts[0].axis);
    entries.extend(causes.values().map(|key| (key.name.clone(), vec![key.colour])));
    let sparse = |layout: &Layout| {
        layout.stalls.marks.iter().any(|mark| mark.density() < 0.7 && mark.to - mark.from > layout.axis / 50)
    };
    entries.extend(
        layouts
            .iter()
            .any(|layout| layout.stalls.crowded || sparse(layout))
            .then(|| ("Paler: many short stalls.".to_owned(), Vec::new())),
    );
    entries.extend(apart.then(|| ("Each panel has its own time axis.".to_owned(), Vec::new())));
    entries
}

/// Writes the run's name, verdict and figures, and returns where they end.
fn heading(picture: &mut Picture, run: &Shown, figures: &[Figure], area: Area) -> f64 {
    let (summary, name, value) = (&run.outcome.summary, Pen::new(15.0, INK).bold(), Pen::new(17.0, INK));
    picture.fill(Area { bottom: area.top + 1.0, ..area }, GRID);
    let (verdict, well) = match summary.verdict {
        Verdict::Livelock => ("ends in livelock".to_owned(), false),
        // The other workers go on, so the picture has no stall to show for it.
        _ if matches!(run.outcome.diagnosis, Diagnosis::Stuck { .. }) => ("ends with a worker stuck".to_owned(), false),
        verdict if summary.rollout_ms.is_none() => (format!("ends {verdict}, rollout unfinished"), false),
        verdict => (format!("ends {verdict}"), verdict == Verdict::Healthy),
    };
    let cut = run.outcome.history.as_ref().filter(|history| history.is_cut);
    let verdict = cut.map_or(verdict.clone(), |cut| format!("{verdict}; drawn up to {}", cut.setup.duration));
    let pen = if well { SMALL } else { SMALL.bold().coloured(RED) };
    let label = name.clip(run.label, area.width() - pen.width(&verdict) - 12.0);
    picture.text((area.left, area.top + 18.0), &label, name);
    picture.text((area.right, area.top + 19.0), &verdict, pen.right());

    let mut x = area.left;
    for &figure in figures {
        let words = &figure.label().to_lowercase();
        let number = summary.number(figure).unwrap_or(0.0);
        let text = if number < 1e5 { figure.unit().show(number) } else { brief(figure.unit(), number) };
        let width = value.width(&text).max(SMALL.width(words)).max(value.width("00,000"));
        if x + width > area.right {
            break;
        }
        picture.text(
            (x, area.top + 44.0),
            &text,
            if matches!(figure, Figure::Lost | Figure::GivenUp) && number > 0.0 { value.coloured(RED) } else { value },
        );
        picture.text((x, area.top + 61.0), words, SMALL);
        x += width + (area.width() / 32.0).floor();
    }
    area.top + 80.0
}

/// Draws everything on a run's time axis, and returns where it ends.
fn panel(picture: &mut Picture, layout: &Layout, frame: &Frame, (left, top): (f64, f64)) -> f64 {
    let across = |top: f64, height: f64| Area::new(left + frame.gutter, top, frame.width, height);
    picture.text((left, top + 8.0), &layout.stalls.rows.title, HEADING);
    let lanes = across(top + 20.0, frame.lanes as f64 * LANE);
    let rows = across(lanes.bottom + 2.0, frame.rows_height);
    rows::draw(picture, layout, rows, frame.gutter);

    let strip = Grid { area: across(rows.bottom + 7.0, STRIP), axis: layout.axis, rows: 1 };
    picture.text((strip.area.left - 6.0, strip.area.centre().1), "rebalance", SMALL.right());
    picture.fill(strip.span(0, 1, 0, layout.duration), PANEL);
    if layout.rebalance_count == 0 {
        picture.text((strip.area.left + 4.0, strip.area.centre().1), "none", SMALL);
    }
    for mark in layout.rebalancing() {
        picture.wash(strip.span(0, 1, mark.from, mark.to), MUTED, strip.opacity(&layout.coordinator, mark));
    }

    let below = |strips: usize| across(strip.area.top + strips as f64 * STRIP_PITCH, STRIP);
    for row in 0..server_strips(layout) {
        server(picture, layout, row, Grid { area: below(row + 1), ..strip });
    }

    let mut last = below(frame.server_strips);
    for chart in &layout.charts {
        let is_tall = chart.has_readings() && layout.episode.is_none();
        let area = across(last.bottom + 38.0, frame.chart_height * if is_tall { 2.0 } else { 1.0 });
        Grid { area, ..strip }.guides(picture, layout);
        lines(picture, chart.title, chart, Grid { area, ..strip }, frame.tops[chart.title], left);
        last = area;
    }
    let ticks = time_ticks(layout.axis, frame.width / 60.0);
    picture.bottom_axis(last, ticks.into_iter().map(|(at, label)| (at as f64 / layout.axis as f64, label)));
    events(picture, layout, Grid { area: lanes, ..strip });
    close_up(picture, layout, frame, (left, across(last.bottom + 62.0, 2.0 * frame.chart_height)))
        .unwrap_or(last)
        .bottom
        + 24.0
}

/// The observed episode of a long run, on an axis that counts from its start. Returns the area if it drew one.
fn close_up(picture: &mut Picture, layout: &Layout, frame: &Frame, (left, area): (f64, Area)) -> Option<Area> {
    let Episode { start, from, to } = layout.episode?;
    let chart = layout.charts.iter().find(|chart| chart.has_readings())?.during(from, to);
    let title = format!("{} from {} on", chart.title, moment(Time::from_ms(start)));
    lines(picture, &title, &chart, Grid { area, axis: to - from, rows: 1 }, frame.tops[chart.title], left);
    let share = |at: i64| (start + at - from) as f64 / (to - from) as f64;
    let ticks = time_ticks(to - start, frame.width / 70.0);
    picture.bottom_axis(area, ticks.into_iter().map(|(at, label)| (share(at), format!("+{label}"))));
    Some(area)
}

fn server_strips(layout: &Layout) -> usize {
    Some(layout.coordinator.rows.names.len()).filter(|&rows| rows > 1).unwrap_or(0)
}

/// When the coordinator, which has the first row, or a broker was away.
fn server(picture: &mut Picture, layout: &Layout, row: usize, strip: Grid) {
    let track = &layout.coordinator;
    let name = if row == 0 { COORDINATOR } else { &track.rows.names[row] };
    picture.text((strip.area.left - 6.0, strip.area.centre().1), name, SMALL.right());
    picture.fill(strip.span(0, 1, 0, layout.duration), PANEL);
    for mark in layout.away().filter(|mark| (mark.row..mark.row + mark.rows).contains(&(row as u32))) {
        let (area, key) = (strip.span(0, 1, mark.from, mark.to), track.key_of(mark));
        picture.wash(area, key.colour, strip.opacity(track, mark));
        if mark.count == 1 && area.width() > SMALL.width("away") + 8.0 {
            picture.text((area.left + 4.0, area.centre().1), "away", SMALL.coloured(key.ink));
        }
    }
}

fn lines(picture: &mut Picture, title: &str, chart: &Chart, grid: Grid, top: f64, left: f64) {
    let area = grid.area;
    picture.text((left, area.top - 16.0), title, HEADING);
    let entry = |line: &Line| match line.peak() {
        peak if peak > top => (format!("{} (peak {})", line.name, count(peak.round() as i64)), vec![line.colour]),
        _ => (line.name.to_string(), vec![line.colour]),
    };
    let named = |line: &&Line| chart.lines.len() > 1 || line.filled;
    let entries: Vec<_> = chart.lines.iter().rev().filter(named).map(entry).collect();
    picture.legend((left + HEADING.width(title) + 14.0, area.top - 24.0), area.right, &entries);
    picture.value_axis(area, top, Unit::Count);
    for line in &chart.lines {
        let points = line.points.iter().map(|&(at, value)| (grid.x(at), area.at(0.0, value / top).1));
        let points = cut_off(points, area.top);
        if line.filled {
            picture.shade(points.clone(), area.bottom, line.colour);
        }
        // A gap, since a line along the top would read as a plateau.
        let fits = line.peak() <= top;
        let parts = points.chunk_by(|one, next| fits || one.1.max(next.1) > area.top);
        parts.filter(|part| part.len() > 1).for_each(|part| picture.line(part.to_vec(), line.colour));
        if line.dotted && points.len() as f64 * DRAWING.dot_room <= area.width() {
            points.iter().for_each(|&point| picture.dot(point, line.colour, 1.0));
        }
    }
}

/// The line, running along `ceiling` wherever it would rise above it.
fn cut_off(points: impl Iterator<Item = (f64, f64)>, ceiling: f64) -> Vec<(f64, f64)> {
    let (mut kept, mut before) = (Vec::new(), None);
    for (x, y) in points {
        if let Some((x0, y0)) = before.replace((x, y))
            && (y0 < ceiling) != (y < ceiling)
        {
            kept.push((x0 + (x - x0) * (ceiling - y0) / (y - y0), ceiling));
        }
        kept.push((x, y.max(ceiling)));
    }
    kept
}

struct EventLabel {
    text: String,
    /// The label's distance from the start of the time axis.
    left: f64,
    at: i64,
    lane: usize,
}

/// Each label goes in the highest lane that has room. Among many, an event that repeats is labelled once.
fn event_labels(layout: &Layout, width: f64) -> Vec<EventLabel> {
    let mut times: BTreeMap<&str, u32> = BTreeMap::new();
    layout.events.iter().for_each(|event| *times.entry(&event.label).or_default() += event.count);
    let (mut labels, mut free) = (Vec::new(), [f64::MIN; MOST_LANES]);
    for event in &layout.events {
        let times =
            if layout.events.len() <= DRAWING.few_events { Some(1) } else { times.remove(event.label.as_str()) };
        let Some(times) = times else { continue };
        let text =
            SMALL.clip(&event.label, width * 0.6) + &if times > 1 { format!(" ×{times}") } else { String::new() };
        let (x, length) = (width * event.from as f64 / layout.axis as f64, SMALL.width(&text));
        let left = if x + 4.0 + length <= width { x + 4.0 } else { (x - 4.0 - length).max(0.0) };
        if let Some(lane) = free.iter().position(|&free| free <= left) {
            free[lane] = left + length + 12.0;
            labels.push(EventLabel { text, left, at: event.from, lane });
        }
    }
    labels
}

fn events(picture: &mut Picture, layout: &Layout, grid: Grid) {
    let (lanes, labels) = (grid.area, event_labels(layout, grid.area.width()));
    for event in &layout.events {
        let x = grid.x(event.from);
        picture.fill(Area::new(x - 0.5, lanes.bottom - 3.0, 1.0, 5.0), INK);
    }
    // The lanes that this run uses lie next to its rows.
    let used = labels.iter().map(|label| label.lane + 1).max().unwrap_or(0);
    let middle = |label: &EventLabel| lanes.bottom - LANE * (used - label.lane) as f64 + 5.5;
    for label in &labels {
        let x = grid.x(label.at);
        picture.fill(Area { left: x - 0.5, right: x + 0.5, top: middle(label) - 5.0, bottom: lanes.bottom }, INK);
    }
    for label in &labels {
        let left = lanes.left + label.left;
        picture.fill(Area::new(left - 1.0, middle(label) - 6.0, SMALL.width(&label.text) + 2.0, 12.0), PAPER);
        picture.text((left, middle(label)), &label.text, SMALL.coloured(INK));
    }
}
