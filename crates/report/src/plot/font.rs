//! Text, in a font that is part of the program, so that plots need no fonts on the machine and are the same on all.
//!
//! Plotters' own text style drops each glyph's side bearing and rounds its position, which spaces small letters
//! unevenly and makes a PNG's text wider than an SVG's. Its backends take any style, so this is ours.

use std::convert::Infallible;
use std::sync::LazyLock;

use ab_glyph::{Font, FontRef, Glyph, ScaleFont, point};
use plotters_backend::text_anchor::{HPos, Pos, VPos};
use plotters_backend::{BackendColor, BackendCoord, BackendTextStyle, FontFamily, FontStyle};

use crate::layout::palette::{self, Colour};

/// The licence of DejaVu Sans, which has to go wherever the font does.
pub const FONT_NOTICE: &str = include_str!("../../FONT-LICENSE");

static REGULAR: LazyLock<FontRef> = LazyLock::new(|| load(dejavu::sans::regular()));
static BOLD: LazyLock<FontRef> = LazyLock::new(|| load(dejavu::sans::bold()));

fn load(bytes: &'static [u8]) -> FontRef<'static> {
    FontRef::try_from_slice(bytes).expect("the embedded font is a font")
}

/// How a text is written. Its anchor is at the middle of its height.
#[derive(Clone, Copy)]
pub struct Pen {
    /// Pixels to the em.
    pub size: f64,
    pub bold: bool,
    pub colour: Colour,
    pub align: HPos,
}

impl Pen {
    pub const fn new(size: f64, colour: Colour) -> Self {
        Self { size, bold: false, colour, align: HPos::Left }
    }

    pub const fn bold(self) -> Self {
        Self { bold: true, ..self }
    }

    pub const fn centred(self) -> Self {
        Self { align: HPos::Center, ..self }
    }

    pub const fn right(self) -> Self {
        Self { align: HPos::Right, ..self }
    }

    pub const fn coloured(self, colour: Colour) -> Self {
        Self { colour, ..self }
    }

    pub fn width(&self, text: &str) -> f64 {
        self.glyphs(text).last().map_or(0.0, |(_, end)| f64::from(end))
    }

    /// As much of the text as fits, with an ellipsis for the rest.
    pub fn clip(&self, text: &str, width: f64) -> String {
        let fitting = |width: f64| self.glyphs(text).take_while(|&(_, end)| f64::from(end) <= width).count();
        if fitting(width) == text.chars().count() {
            return text.to_owned();
        }
        text.chars().take(fitting(width - self.width("…"))).chain(['…']).collect()
    }

    /// As much of the end of a name as fits. Members and partitions differ in their endings.
    pub fn clip_start(&self, name: &str, width: f64) -> String {
        self.clip(&name.chars().rev().collect::<String>(), width).chars().rev().collect()
    }

    /// The text broken at spaces into at most `most` lines.
    pub fn wrap(&self, text: &str, width: f64, most: usize) -> Vec<String> {
        let mut lines: Vec<String> = Vec::new();
        for word in text.split_whitespace() {
            let full = lines.len() == most;
            match lines.last_mut() {
                Some(line) if full || self.width(&format!("{line} {word}")) <= width => line.extend([" ", word]),
                _ => lines.push(word.to_owned()),
            }
        }
        lines.iter().map(|line| self.clip(line, width)).collect()
    }

    fn font(&self) -> &'static FontRef<'static> {
        if self.bold { &BOLD } else { &REGULAR }
    }

    /// Each glyph in its place, and where the text ends after it.
    fn glyphs(&self, text: &str) -> impl Iterator<Item = (Glyph, f32)> {
        // A point is 4/3 of a pixel.
        let scale = self.font().pt_to_px_scale(self.size as f32 * 0.75).expect("the embedded font has an em");
        let (font, baseline) = (self.font().as_scaled(scale), (self.size as f32 * 0.35).round());
        text.chars().scan((0.0, None), move |(x, before), letter| {
            let id = font.glyph_id(letter);
            *x += before.replace(id).map_or(0.0, |before| font.kern(before, id));
            let glyph = id.with_scale_and_position(scale, point(*x, baseline));
            *x += font.h_advance(id);
            Some((glyph, *x))
        })
    }
}

impl BackendTextStyle for Pen {
    type FontError = Infallible;

    fn color(&self) -> BackendColor {
        BackendColor { alpha: 1.0, rgb: palette::channels(self.colour.light) }
    }

    /// The SVG backend divides by this factor to get the em.
    fn size(&self) -> f64 {
        self.size * 1.24
    }

    fn style(&self) -> FontStyle {
        if self.bold { FontStyle::Bold } else { FontStyle::Normal }
    }

    fn anchor(&self) -> Pos {
        Pos::new(self.align, VPos::Center)
    }

    /// Verdana has nearly the same widths, for readers of an SVG who lack DejaVu.
    fn family(&self) -> FontFamily<'_> {
        FontFamily::Name("DejaVu Sans, Verdana, sans-serif")
    }

    /// It has no height, since the glyphs already stand around the anchor.
    fn layout_box(&self, text: &str) -> Result<(BackendCoord, BackendCoord), Infallible> {
        Ok(((0, 0), (self.width(text).round() as i32, 0)))
    }

    fn draw<E, Draw: FnMut(i32, i32, BackendColor) -> Result<(), E>>(
        &self,
        text: &str,
        (left, middle): BackendCoord,
        mut draw: Draw,
    ) -> Result<Result<(), E>, Infallible> {
        let mut drawn = Ok(());
        for outline in self.glyphs(text).filter_map(|(glyph, _)| self.font().outline_glyph(glyph)) {
            let corner = outline.px_bounds().min;
            outline.draw(|x, y, cover| {
                if cover > 0.004 && drawn.is_ok() {
                    let colour = BackendColor { alpha: f64::from(cover.min(1.0)), ..self.color() };
                    drawn = draw(left + corner.x as i32 + x as i32, middle + corner.y as i32 + y as i32, colour);
                }
            });
        }
        Ok(drawn)
    }
}
