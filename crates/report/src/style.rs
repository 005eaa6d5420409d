//! The terminal's few styles. Text always carries them; the command line strips them from pipes and under `NO_COLOR`.

use std::fmt::Display;

use anstyle::AnsiColor;
pub use anstyle::Style;

pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const WARNING: Style = AnsiColor::Yellow.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();

/// The columns that terminal text keeps within.
pub const WIDTH: usize = 100;

pub fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{text}{style:#}")
}

/// `text` after `lead`, wrapped to [`WIDTH`] with a hanging indent. Each line ends in a newline.
pub fn wrap(lead: &str, text: &str) -> String {
    let indent = " ".repeat(textwrap::core::display_width(lead));
    let options = textwrap::Options::new(WIDTH)
        .initial_indent(lead)
        .subsequent_indent(&indent)
        .word_separator(textwrap::WordSeparator::AsciiSpace)
        .word_splitter(textwrap::WordSplitter::NoHyphenation)
        .wrap_algorithm(textwrap::WrapAlgorithm::FirstFit);
    // A number stays on one line with its unit.
    let units = [" s", " ms", " µs", " min", " h"];
    let glued = text.char_indices().map(|(index, character)| {
        let is_unit =
            |unit| text[index..].strip_prefix(unit).is_some_and(|rest: &str| !rest.starts_with(char::is_alphanumeric));
        if text[..index].ends_with(|before: char| before.is_ascii_digit()) && units.into_iter().any(is_unit) {
            '\u{a0}'
        } else {
            character
        }
    });
    textwrap::fill(&glued.collect::<String>(), options).replace('\u{a0}', " ") + "\n"
}
