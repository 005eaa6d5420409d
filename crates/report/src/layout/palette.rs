//! The colours of the plots and the page.
//!
//! What is normal is pale and what is wrong is strong, so a stall shows by lightness alone. The strong colours stay
//! apart under the three kinds of colour blindness.

use serde::Serialize;

/// `0xRRGGBB` on a light and on a dark page. Static plots are light.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Colour {
    pub light: u32,
    pub dark: u32,
}

const fn colour(light: u32, dark: u32) -> Colour {
    Colour { light, dark }
}

impl Colour {
    /// The same on any page.
    pub const fn fixed(rgb: u32) -> Self {
        colour(rgb, rgb)
    }

    /// Black or white, whichever reads better on this colour.
    pub fn ink(self) -> Self {
        let on = |background: u32| {
            let (red, green, blue) = channels(background);
            let brightness = 299 * u32::from(red) + 587 * u32::from(green) + 114 * u32::from(blue);
            if brightness > 125_000 { 0x101216 } else { 0xfefefe }
        };
        colour(on(self.light), on(self.dark))
    }
}

pub const PAPER: Colour = colour(0xffffff, 0x14171c);
pub const PANEL: Colour = colour(0xf5f6f8, 0x1c2027);
pub const GRID: Colour = colour(0xe2e5ea, 0x2d333d);
pub const FAINT: Colour = colour(0x98a1ae, 0x6b7585);
pub const MUTED: Colour = colour(0x566070, 0xa3adbb);
pub const INK: Colour = colour(0x1c1f26, 0xf2f4f7);

pub const RED: Colour = colour(0xd1420a, 0xf0602a);
pub const AMBER: Colour = colour(0xf0a500, 0xffd04d);
pub const BLUE: Colour = colour(0x1f62d0, 0x3d85ff);
pub const PLUM: Colour = colour(0x7a1a5c, 0xc2408a);
pub const GREEN: Colour = colour(0x00876c, 0x45d6a8);
pub const LILAC: Colour = colour(0x9a8cf0, 0xb9b4ff);
pub const CYAN: Colour = colour(0x22c3dc, 0x0b8a9e);
pub const PINK: Colour = colour(0xf584b8, 0xff9ecb);
pub const BROWN: Colour = colour(0x6e4a12, 0x9c7a3c);
/// For joining, which is no stall in itself: a cooperative member works on meanwhile.
pub const SALMON: Colour = colour(0xf2a683, 0x9c5a3c);

/// Holders take these in turn. They set neighbours apart; the labels say who is who.
pub const TINTS: [Colour; 8] = [
    colour(0xc5d9ec, 0x2b415a),
    colour(0xe3ecd9, 0x2c3a2a),
    colour(0xd9d5ea, 0x3b3656),
    colour(0xbfe0dc, 0x1f4745),
    colour(0xece5d3, 0x403b2d),
    colour(0xd3dae1, 0x363d47),
    colour(0xdcecf8, 0x1f3044),
    colour(0xc9dab9, 0x39492f),
];

/// For the lines of a chart, in turn.
pub const SERIES: [Colour; 8] = [BLUE, RED, GREEN, AMBER, PLUM, LILAC, INK, FAINT];

/// The page's style sheet knows these by name.
pub const NAMED: [(&str, Colour); 12] = [
    ("paper", PAPER),
    ("panel", PANEL),
    ("grid", GRID),
    ("faint", FAINT),
    ("muted", MUTED),
    ("ink", INK),
    ("red", RED),
    ("amber", AMBER),
    ("blue", BLUE),
    ("plum", PLUM),
    ("green", GREEN),
    ("lilac", LILAC),
];

pub fn channels(rgb: u32) -> (u8, u8, u8) {
    let [_, red, green, blue] = rgb.to_be_bytes();
    (red, green, blue)
}
