//! Static pictures, as SVG and PNG.

mod axes;
mod font;
mod picture;
mod rows;
mod scatter;
mod sweep;
#[cfg(test)]
mod tests;
mod windows;

pub use font::FONT_NOTICE;
pub use picture::Picture;
pub use scatter::scatter;
pub(crate) use sweep::sweep_panels;
pub use sweep::{Swept, sweep};
pub use windows::stall_windows;

use self::font::Pen;
use self::picture::Area;
use crate::layout::palette::{Colour, INK, MUTED};

const MARGIN: f64 = 20.0;
const TITLE: Pen = Pen::new(18.0, INK).bold();
const HEADING: Pen = Pen::new(11.5, INK).bold();
const BODY: Pen = Pen::new(12.0, MUTED);
const SMALL: Pen = Pen::new(10.5, MUTED);

impl Picture {
    /// Writes the title and the lines under it, and returns where they end.
    fn head(&mut self, title: &str, subtitle: &str) -> f64 {
        let width = self.width - 2.0 * MARGIN;
        self.text((MARGIN, MARGIN + 8.0), &TITLE.clip(title, width), TITLE);
        let mut y = MARGIN + 24.0;
        for line in BODY.wrap(subtitle, width, 3) {
            self.text((MARGIN, y + 8.0), &line, BODY);
            y += 17.0;
        }
        y
    }

    /// Writes swatches with their names from `left` to `right`, on more lines if need be, and returns where they end.
    fn legend(&mut self, (left, top): (f64, f64), right: f64, entries: &[(String, Vec<Colour>)]) -> f64 {
        let (mut x, mut y) = (left, top);
        for (name, colours) in entries {
            let swatch = 11.0 * colours.len() as f64 + if colours.is_empty() { 0.0 } else { 5.0 };
            let name = SMALL.clip(name, right - left - swatch);
            if x + swatch + SMALL.width(&name) > right {
                (x, y) = (left, y + 16.0);
            }
            for (index, &colour) in colours.iter().enumerate() {
                self.fill(Area::new(x + 11.0 * index as f64, y + 2.5, 11.0, 11.0), colour);
            }
            self.text((x + swatch, y + 8.0), &name, SMALL);
            x += swatch + SMALL.width(&name) + 14.0;
        }
        y + 16.0
    }
}
