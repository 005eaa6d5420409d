//! The partition rows of a stall-window plot: holders, stalls, and their labels.

use trace::Unit;

use super::SMALL;
use super::picture::{Area, Picture};
use crate::layout::palette::{INK, PANEL, PAPER, TINTS};
use crate::layout::{DRAWING, Layout, Mark, Track};
use crate::number::Show;

const LINE_HEIGHT: f64 = 12.0;

/// Places a run's times and rows in an area.
#[derive(Clone, Copy)]
pub struct Grid {
    pub area: Area,
    pub axis: i64,
    pub rows: usize,
}

impl Grid {
    pub fn x(&self, at: i64) -> f64 {
        self.area.left + self.area.width() * at as f64 / self.axis as f64
    }

    /// Lines across the area at the events' moments, unless so many would read as a pattern of their own.
    pub fn guides(&self, picture: &mut Picture, layout: &Layout) -> Vec<Area> {
        let events = layout.events.iter().filter(|_| layout.events.len() <= DRAWING.few_events);
        let line = |x: f64| Area::new(x - 0.5, self.area.top, 1.0, self.area.height());
        let guides: Vec<_> = events.map(|event| line(self.x(event.from))).collect();
        guides.iter().for_each(|&guide| picture.wash(guide, INK, DRAWING.guide));
        guides
    }

    /// The middle of a row near the middle of a span, so that text does not lie on the rule between two rows.
    fn baseline(&self, span: Area) -> f64 {
        let height = self.area.height() / self.rows as f64;
        let between = height >= LINE_HEIGHT && (span.height() / height).round() % 2.0 == 0.0;
        span.centre().1 - if between { height / 2.0 } else { 0.0 }
    }

    /// A mark of many short spans is as pale as they are sparse, but never too pale to see. A thin mark stays strong,
    /// unless it is one of a crowd.
    pub fn opacity(&self, track: &Track, mark: &Mark) -> f64 {
        let width = self.x(mark.to) - self.x(mark.from);
        let strength = match track.crowded {
            true => mark.density() * (width / DRAWING.thinnest).min(1.0),
            false => mark.density() + 2.0 * DRAWING.thinnest / width.max(DRAWING.thinnest),
        };
        (strength.clamp(DRAWING.palest, 1.0) * 10.0).round() / 10.0
    }

    /// The area ends on the half pixels that a picture is drawn on, so that spans that look alike are equal.
    pub fn span(&self, row: u32, rows: u32, from: i64, to: i64) -> Area {
        let snapped = |value: f64| (value * 2.0).round() / 2.0;
        let y = |row: u32| snapped(self.area.top + self.area.height() * f64::from(row) / self.rows as f64);
        let left = snapped(self.x(from).min(self.area.right - DRAWING.thinnest));
        Area { left, top: y(row), right: snapped(self.x(to)).max(left + DRAWING.thinnest), bottom: y(row + rows) }
    }
}

pub fn draw(picture: &mut Picture, layout: &Layout, area: Area, gutter: f64) {
    let (track, bands) = (&layout.stalls, &layout.holders.bands);
    let grid = Grid { area, axis: layout.axis, rows: track.rows.names.len() };
    picture.fill(Area { right: grid.x(layout.duration), ..area }, PANEL);
    let held: Vec<_> = bands.iter().map(|band| grid.span(band.row, band.rows, band.from, band.to)).collect();
    for (band, &area) in bands.iter().zip(&held) {
        picture.fill(area, TINTS[band.member as usize % TINTS.len()]);
    }
    if track.rows.per_row > 1 {
        picture.wash(area, PAPER, DRAWING.veil);
    }
    let stalls = blocks(track, grid);
    for (area, mark) in &stalls {
        picture.wash(*area, track.key_of(mark).colour, grid.opacity(track, mark));
    }

    let row_height = area.height() / grid.rows as f64;
    let mut rule = |row: u32, thickness: f64, opacity: f64| {
        let y = grid.span(row, 0, 0, 0).top;
        picture.wash(Area::new(area.left, y, area.width(), thickness), PAPER, opacity);
    };
    if row_height >= 3.5 {
        (1..grid.rows as u32).for_each(|row| rule(row, 0.5, 0.45));
    }
    for label in track.rows.labels.iter().skip(1).filter(|it| f64::from(it.rows) * row_height >= DRAWING.ruled_height) {
        rule(label.row, 1.0, 1.0);
    }
    let mut free = area.top - 4.0;
    for label in &track.rows.labels {
        let y = grid.span(label.row, label.rows, 0, 0).centre().1;
        if y - LINE_HEIGHT / 2.0 >= free && y <= area.bottom - 2.0 {
            picture.text((area.left - 6.0, y), &SMALL.clip_start(&label.text, gutter - 6.0), SMALL.right());
            // Rows that are too thin for a label each get a sparse scale rather than a wall of names.
            free = y + LINE_HEIGHT / 2.0 + if f64::from(label.rows) * row_height < LINE_HEIGHT { 12.0 } else { 0.0 };
        }
    }

    let mut taken: Vec<Area> = stalls.iter().map(|(area, _)| *area).collect();
    let guides = grid.guides(picture, layout);
    label_stalls(picture, layout, &stalls, grid, &mut taken);
    taken.extend(guides);
    for (index, band) in bands.iter().enumerate().rev() {
        let named_by_axis = layout.holders.by_holder && band.from == 0;
        if !named_by_axis && held[index].height() >= LINE_HEIGHT - 1.0 {
            label_holder(picture, &layout.names[&band.member], held[index], grid.baseline(held[index]), &taken);
        }
        // A band covers the bands that started before it.
        taken.push(held[index]);
    }
}

/// Joins the marks that lie one above another and look alike. Each block comes with its longest mark.
fn blocks(track: &Track, grid: Grid) -> Vec<(Area, &Mark)> {
    let mut blocks: Vec<_> =
        track.marks.iter().map(|mark| (grid.span(mark.row, mark.rows, mark.from, mark.to), mark)).collect();
    let look = |(area, mark): &(Area, &Mark)| {
        (-(area.width() * 2.0) as i64, (area.left * 2.0) as i64, mark.key, grid.opacity(track, mark).to_bits())
    };
    blocks.sort_by_key(|block| (look(block), block.1.row));
    blocks.dedup_by(|next, kept| {
        let below = look(next) == look(kept) && next.0.top <= kept.0.bottom;
        if below {
            kept.0.bottom = kept.0.bottom.max(next.0.bottom);
            kept.1 = std::cmp::max_by_key(kept.1, next.1, |mark| mark.to - mark.from);
        }
        below
    });
    blocks
}

/// Names the longest stall of each cause, inside it or else beside it, so that colour is not the only sign.
fn label_stalls(picture: &mut Picture, layout: &Layout, stalls: &[(Area, &Mark)], grid: Grid, taken: &mut Vec<Area>) {
    let (pen, within) = (SMALL.bold(), grid.area);
    for (index, key) in layout.stalls.keys.iter().enumerate() {
        let own = stalls.iter().enumerate().filter(|(_, (_, mark))| usize::from(mark.key) == index);
        // A mark that stands for several may be longer than any of them.
        let length = |mark: &Mark| (mark.to - mark.from).min(mark.length);
        let Some((place, &(area, mark))) = own.rev().max_by_key(|(_, (_, mark))| length(mark)) else { continue };
        if length(mark) < 100 {
            continue;
        }
        let text = format!("{} {}", key.name, Unit::Millis.show(length(mark) as f64));
        let (width, x, y) = (pen.width(&text), area.centre().0, grid.baseline(area));
        let y = y.min(within.bottom - LINE_HEIGHT / 2.0).max(within.top + LINE_HEIGHT / 2.0);
        let from = |left: f64| Area::new(left, y - LINE_HEIGHT / 2.0, width, LINE_HEIGHT);
        let inside = from(x - width / 2.0);
        let covered = stalls[place + 1..].iter().any(|(other, above)| above.key != mark.key && other.overlaps(&inside));
        let labelled = taken[stalls.len()..].iter().any(|other| other.overlaps(&inside));
        let solid = grid.opacity(&layout.stalls, mark) == 1.0;
        if solid && width + 6.0 <= area.width() && area.height() >= LINE_HEIGHT - 1.0 && !covered && !labelled {
            picture.fill(
                Area { top: inside.top.max(area.top), bottom: inside.bottom.min(area.bottom), ..inside },
                key.colour,
            );
            picture.text((inside.left, y), &text, pen.coloured(key.ink));
            taken.push(inside);
            continue;
        }
        let mut beside = [from(area.right + 6.0), from(area.left - 6.0 - width)].into_iter();
        let fits = |spot: &Area| spot.left >= within.left && spot.right <= within.right;
        if let Some(spot) = beside.find(|spot| fits(spot) && !taken.iter().any(|other| other.overlaps(spot))) {
            picture.wash(Area { left: spot.left - 3.0, right: spot.right + 3.0, ..spot }, PAPER, 0.85);
            picture.text((spot.left, y), &text, pen.coloured(INK));
            taken.push(Area { right: spot.right + 16.0, ..spot });
        }
    }
}

/// Writes the name in the first part of the band that nothing covers.
fn label_holder(picture: &mut Picture, name: &str, band: Area, y: f64, taken: &[Area]) {
    let mut spot = Area::new(band.left, y - 4.0, SMALL.width(name) + 8.0, 8.0);
    while spot.right <= band.right {
        match taken.iter().find(|other| other.overlaps(&spot)) {
            Some(other) => spot = Area::new(other.right, spot.top, spot.width(), spot.height()),
            None => return picture.text((spot.left + 4.0, y), name, SMALL),
        }
    }
}
