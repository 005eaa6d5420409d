use std::fmt::Write;

use measure::FORMAT_VERSION;
use serde_json::{Value, json};
use study::accuracy::{Comparison, Headline, Score};

use super::tallies;
use crate::escape;
use crate::style::{STRONG, paint, wrap};

/// For the terminal. `misses` lists each figure that is out of tolerance in some run.
pub fn score(headline: &Headline, score: &Score, misses: bool) -> String {
    let mut text = String::new();
    for comparison in score.comparisons.iter().filter(|comparison| misses && comparison.misses() > 0) {
        let (name, key) = (escape::line(&comparison.recording), comparison.figure);
        let _ = writeln!(text, "{name} {key} (real/simulated): {}", pairs(comparison));
    }
    text += if text.is_empty() { "" } else { "\n" };
    text += &paint(STRONG, wrap("", &headline.to_string()));
    let groups = score.by(|one| (one.client, one.family));
    let groups = groups.into_iter().map(|((client, family), tally)| (format!("{client}, {family}"), tally));
    let by_group = tallies("Client and protocol", groups.chain([("all".to_owned(), score.total())]));
    let _ = write!(text, "\n{}\n{}", by_group.text(), tallies("Figure", score.by_figure()).text());
    text
}

fn pairs(comparison: &Comparison) -> String {
    let pair = |&(real, ours): &(f64, Option<f64>)| match ours {
        Some(ours) => format!("{real}/{ours}"),
        None => format!("{real}/none"),
    };
    comparison.pairs.iter().map(pair).collect::<Vec<_>>().join("  ")
}

pub fn score_json(score: &Score) -> Value {
    let misses = score.comparisons.iter().filter(|comparison| comparison.misses() > 0);
    let misses = misses.map(|one| json!({ "recording": one.recording, "figure": one.figure, "pairs": one.pairs }));
    json!({
        "format_version": FORMAT_VERSION,
        "within_percent": score.total().percent(),
        "total": score.total(),
        "by_figure": score.by(|one| one.figure.key()),
        "by_protocol": score.by(|one| one.family.to_string()),
        "by_client": score.by(|one| one.client),
        "by_recording": score.by(|one| &one.recording),
        "misses": misses.collect::<Vec<_>>(),
    })
}
