//! Users' text stays text, wherever it is written.

use std::borrow::Cow;

/// One line with no control characters, so that it cannot move a terminal's cursor or change its colours.
pub fn line(text: &str) -> String {
    text.split(char::is_control).filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" ")
}

/// One line that Markdown shows as it is, in a paragraph, a heading or a table's cell.
pub fn markdown(text: &str) -> String {
    let mut escaped = String::new();
    for character in line(text).chars() {
        if "\\`*_[]<>|&~#!$@".contains(character) || escaped.is_empty() && "-+=".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}

/// A CSV cell that no spreadsheet takes for a formula. Numbers stay numbers, negative ones too.
pub fn cell(text: &str) -> Cow<'_, str> {
    let formula = text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    if formula && !text.parse::<f64>().is_ok_and(f64::is_finite) { format!("'{text}").into() } else { text.into() }
}

/// One word of a POSIX shell's command line.
pub fn shell(word: &str) -> String {
    let plain = |character: char| character.is_ascii_alphanumeric() || "-_./=:,+@%".contains(character);
    if !word.is_empty() && word.chars().all(plain) {
        word.to_owned()
    } else {
        format!("'{}'", line(word).replace('\'', r"'\''"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formulas_are_disarmed_and_numbers_are_not() {
        assert_eq!(
            ["=1+1", " @SUM(A1)", "-2+3", "-12.5", "a=b"].map(cell),
            ["'=1+1", "' @SUM(A1)", "'-2+3", "-12.5", "a=b"]
        );
    }

    #[test]
    fn markup_and_control_characters_stay_text() {
        assert_eq!(markdown("a|b\n<i>[x](y)"), r"a\|b \<i\>\[x\](y)");
        assert_eq!(line("red\x1b[31m\r\nnext"), "red [31m next");
        assert_eq!(shell("it's $HOME"), r"'it'\''s $HOME'");
    }
}
