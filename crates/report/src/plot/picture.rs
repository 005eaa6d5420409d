//! A finished drawing, and its two formats.

use itertools::Itertools;
use plotters::prelude::{BitMapBackend, Color, DrawingBackend, RGBAColor, RGBColor, SVGBackend};
use plotters_backend::DrawingErrorKind;

use super::font::Pen;
use crate::layout::palette::{self, Colour};

/// Plotters draws on whole pixels. Twice as many keep thin stalls and small text sharp.
const SCALE: f64 = 2.0;

/// A plot, ready to be written as SVG or PNG.
pub struct Picture {
    pub(super) width: f64,
    pub(super) height: f64,
    pub(super) shapes: Vec<Shape>,
}

pub(super) type Point = (f64, f64);

pub(super) enum Shape {
    Box(Area, Colour, f64),
    Line(Vec<Point>, Colour),
    /// The area between a line and a level below it.
    Shade(Vec<Point>, f64, Colour),
    Dot(Point, Colour, f64),
    Text(Point, String, Pen),
    /// What pointing at an area says. Only an SVG has it.
    Tip(Area, String),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Area {
    pub left: f64,
    pub top: f64,
    pub right: f64,
    pub bottom: f64,
}

impl Area {
    pub fn new(left: f64, top: f64, width: f64, height: f64) -> Self {
        Self { left, top, right: left + width, bottom: top + height }
    }

    pub fn width(&self) -> f64 {
        self.right - self.left
    }

    pub fn height(&self) -> f64 {
        self.bottom - self.top
    }

    pub fn centre(&self) -> Point {
        (self.left.midpoint(self.right), self.top.midpoint(self.bottom))
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.left < other.right && other.left < self.right && self.top < other.bottom && other.top < self.bottom
    }

    /// The point that far across from the left and up from the bottom, both from 0 to 1.
    pub fn at(&self, across: f64, up: f64) -> Point {
        (self.left + across * self.width(), self.bottom - up * self.height())
    }
}

impl Picture {
    /// Whoever draws on it sets its height at the end.
    pub(super) fn new(width: f64) -> Self {
        Self { width, height: 0.0, shapes: Vec::new() }
    }

    pub(super) fn fill(&mut self, area: Area, colour: Colour) {
        self.wash(area, colour, 1.0);
    }

    pub(super) fn wash(&mut self, area: Area, colour: Colour, opacity: f64) {
        self.shapes.push(Shape::Box(area, colour, opacity));
    }

    pub(super) fn line(&mut self, points: Vec<Point>, colour: Colour) {
        self.shapes.push(Shape::Line(points, colour));
    }

    pub(super) fn shade(&mut self, points: Vec<Point>, floor: f64, colour: Colour) {
        self.shapes.push(Shape::Shade(points, floor, colour));
    }

    pub(super) fn dot(&mut self, at: Point, colour: Colour, opacity: f64) {
        self.shapes.push(Shape::Dot(at, colour, opacity));
    }

    pub(super) fn text(&mut self, at: Point, text: &str, pen: Pen) {
        self.shapes.push(Shape::Text(at, writable(text), pen));
    }

    pub(super) fn tip(&mut self, area: Area, lines: &[String]) {
        self.shapes.push(Shape::Tip(area, lines.iter().map(|line| writable(line)).join("\n")));
    }

    /// It is lined with white, to show on any colour.
    pub(super) fn frame(&mut self, area: Area, colour: Colour) {
        for (inset, colour) in [(1.0, palette::PAPER), (-0.5, colour)] {
            let (left, top, right, bottom) =
                (area.left + inset, area.top + inset, area.right - inset, area.bottom - inset);
            self.line(vec![(left, top), (right, top), (right, bottom), (left, bottom), (left, top)], colour);
        }
    }

    /// Adds another picture's drawing, with its top left corner at that point.
    pub(super) fn place(&mut self, other: Self, (right, down): Point) {
        let moved = |(x, y): Point| (x + right, y + down);
        let shifted = |area: Area| Area::new(area.left + right, area.top + down, area.width(), area.height());
        let all = |points: Vec<Point>| points.into_iter().map(moved).collect();
        self.shapes.extend(other.shapes.into_iter().map(|shape| match shape {
            Shape::Box(area, colour, opacity) => Shape::Box(shifted(area), colour, opacity),
            Shape::Line(points, colour) => Shape::Line(all(points), colour),
            Shape::Shade(points, floor, colour) => Shape::Shade(all(points), floor + down, colour),
            Shape::Dot(at, colour, opacity) => Shape::Dot(moved(at), colour, opacity),
            Shape::Text(at, text, pen) => Shape::Text(moved(at), text, pen),
            Shape::Tip(area, text) => Shape::Tip(shifted(area), text),
        }));
    }

    pub fn svg(&self) -> String {
        let (mut svg, (width, height)) = (String::new(), self.pixels());
        let backend = SVGBackend::with_string(&mut svg, (width, height));
        self.draw(backend, 3, &[(0, 0)]).expect("a string takes any drawing");
        let natural =
            format!(r#"width="{}" height="{}" stroke-linejoin="round""#, self.width.round(), self.height.round());
        let tips = self.shapes.iter().filter_map(|shape| {
            let Shape::Tip(area, text) = shape else { return None };
            let [x, y, across, down] =
                [area.left, area.top, area.width(), area.height()].map(|it| (it * SCALE).round());
            let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
            Some(format!("<path d=\"M{x} {y}h{across}v{down}H{x}z\"><title>{text}</title></path>"))
        });
        if let tips @ [_, ..] = &tips.collect_vec()[..] {
            let end = svg.rfind("</svg>").expect("the drawing was finished");
            svg.insert_str(end, &format!("<g class=\"tips\" fill-opacity=\"0\">{}</g>\n", tips.concat()));
        }
        svg.replacen(&format!(r#"width="{width}" height="{height}""#), &natural, 1)
    }

    pub fn png(&self) -> Vec<u8> {
        let (width, height) = self.pixels();
        let mut pixels = vec![0; 3 * width as usize * height as usize];
        let backend = BitMapBackend::with_buffer(&mut pixels, (width, height));
        // In a bitmap, plotters' wide lines are jagged and grow spikes at sharp turns. Its thin ones are smooth.
        self.draw(backend, 1, &[(0, 0), (1, 0), (0, 1), (-1, 0), (0, -1)]).expect("a buffer takes any drawing");

        let mut png = Vec::new();
        let mut encoder = png::Encoder::new(&mut png, width, height);
        encoder.set_color(png::ColorType::Rgb);
        encoder.set_compression(png::Compression::Fast);
        // This filter leaves zeros along both kinds of edge, and the fast compressor does well on nothing else.
        encoder.set_filter(png::FilterType::Paeth);
        encoder.write_header().and_then(|mut writer| writer.write_image_data(&pixels)).expect("the sizes agree");
        png
    }

    fn pixels(&self) -> (u32, u32) {
        ((self.width.round() * SCALE) as u32, (self.height.round() * SCALE) as u32)
    }

    /// A line is drawn `stroke` pixels wide at each of the `offsets`.
    fn draw<B: DrawingBackend>(
        &self,
        mut backend: B,
        stroke: u32,
        offsets: &[(i32, i32)],
    ) -> Result<(), DrawingErrorKind<B::ErrorType>> {
        let pixel = |(x, y): Point| ((x * SCALE).round() as i32, (y * SCALE).round() as i32);
        backend.draw_rect((0, 0), pixel((self.width + 1.0, self.height + 1.0)), &paint(palette::PAPER, 1.0), true)?;
        for shape in &self.shapes {
            match *shape {
                Shape::Box(area, colour, opacity) => {
                    let corners = (pixel((area.left, area.top)), pixel((area.right, area.bottom)));
                    backend.draw_rect(corners.0, corners.1, &paint(colour, opacity), true)?;
                }
                Shape::Line(ref points, colour) => {
                    let mut points: Vec<_> = points.iter().copied().map(pixel).collect();
                    points.dedup();
                    let style = paint(colour, 1.0).stroke_width(stroke);
                    for (right, down) in offsets {
                        backend.draw_path(points.iter().map(|&(x, y)| (x + right, y + down)), &style)?;
                    }
                }
                Shape::Shade(ref points, floor, colour) => {
                    let corners = [points.last(), points.first()].into_iter().flatten().map(|&(x, _)| (x, floor));
                    let mut outline: Vec<_> = points.iter().copied().chain(corners).map(pixel).collect();
                    outline.dedup();
                    backend.fill_polygon(outline, &paint(colour, 0.12))?;
                }
                Shape::Dot(at, colour, opacity) => backend.draw_circle(pixel(at), 6, &paint(colour, opacity), true)?,
                Shape::Text(at, ref text, pen) => {
                    backend.draw_text(text, &Pen { size: pen.size * SCALE, ..pen }, pixel(at))?;
                }
                Shape::Tip(..) => {}
            }
        }
        backend.present()
    }
}

/// XML has no way to write most control characters.
fn writable(text: &str) -> String {
    text.replace(|letter: char| letter.is_control() || matches!(letter, '\u{fffe}' | '\u{ffff}'), " ")
}

fn paint(colour: Colour, opacity: f64) -> RGBAColor {
    let (red, green, blue) = palette::channels(colour.light);
    RGBColor(red, green, blue).mix(opacity)
}
