//! Holds what an answer says against the simulator, on random scenarios. Each check keeps its own books.

#[path = "../../../sim/tests/model/generator.rs"]
mod generator;
mod story;
mod verdict;

mod findings;

use scenario::Draft;

use crate::generator::Style;

/// Runs `check` on the scenarios that `SCENARIOS=FROM..TO` names, or else on the first `quick`. Each has its number as
/// its seed.
fn on_scenarios(quick: u64, check: impl Fn(&Draft) -> Result<(), String> + Sync) {
    generator::on_seeds(quick, |seed| {
        let style = [Style::Strained, Style::Strained, Style::Wild, Style::Plain][seed as usize % 4];
        let text = format!("seed = {seed}\n{}", generator::scenario(seed, style));
        let draft = Draft::parse("drawn.toml", &text).map_err(|error| error.to_string());
        draft.and_then(|draft| check(&draft)).map_err(|failure| format!("{failure}\n{text}"))
    });
}

#[test]
fn every_drawn_scenario_is_accepted() {
    on_scenarios(2_000, |draft| draft.check().map(drop).map_err(|error| error.to_string()));
}
