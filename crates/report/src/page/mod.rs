//! `report.html`: one file that works offline.
//!
//! The words, figures and tables are plain HTML. The scripts beside this file draw the timelines from a [`Layout`].

mod figures;
mod settings;

use std::collections::BTreeMap;

use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior, Value, context};
use scenario::Scenario;
use serde::Serialize;
use study::Axis;

use crate::layout::palette::{self, Colour};
use crate::layout::{DRAWING, Drawing, Layout, MOST_RUNS, Shown};
use crate::observed::Check;
use crate::plot;
use crate::story::Story;
use crate::style::{self, Style};
use crate::table::Table;

/// Bytes of layout. With the rest of the page, that is under 5 MB.
const MOST_DATA: usize = 4_000_000;
/// About the bytes of one mark, holding, point or message.
const ITEM: usize = 30;
pub(crate) const MOST_TABLE_ROWS: usize = 500;

/// In the order of their imports. They are joined into one script, so their top-level names must differ.
const SCRIPTS: [&str; 18] = [
    include_str!("data.js"),
    include_str!("dom.js"),
    include_str!("format.js"),
    include_str!("view.js"),
    include_str!("tip.js"),
    include_str!("tables.js"),
    include_str!("surface.js"),
    include_str!("rows.js"),
    include_str!("lines.js"),
    include_str!("ruler.js"),
    include_str!("diagram.js"),
    include_str!("rebalances.js"),
    include_str!("holdings.js"),
    include_str!("timeline.js"),
    include_str!("address.js"),
    include_str!("toolbar.js"),
    include_str!("print.js"),
    include_str!("report.js"),
];

/// Rendered files, each with its name.
pub type Files = Vec<(String, Vec<u8>)>;

/// [`Page::files`], as a value. A program that names it nowhere is built without the fonts.
pub type Render = fn(&Page, &str) -> Files;

/// The names of the files that show runs, and of those that show a sweep's grid.
pub const RUN_FILES: [&str; 3] = ["stall-windows.svg", "stall-windows.png", PAGE];
pub const GRID_FILES: [&str; 3] = ["sweep.svg", "sweep.png", PAGE];
pub const PAGE: &str = "report.html";

/// What a command has to say. All text is plain.
#[derive(Default)]
pub struct Page<'a> {
    /// The command's name: `run`, `compare`.
    pub kind: &'a str,
    pub title: String,
    pub description: String,
    /// The answer, in one line.
    pub verdict: String,
    /// Its style in the terminal.
    pub tone: Style,
    pub check: Check,
    pub story: Vec<String>,
    pub blocks: Vec<Block>,
    pub runs: Vec<Shown<'a>>,
    /// A sweep's plots, each a title and its SVG, and what it varied.
    pub panels: Vec<(String, String)>,
    pub varied: &'a [Axis],
    /// For the settings at the foot, besides those of the runs.
    pub scenarios: Vec<&'a Scenario>,
    /// If there are any, the settings are of these, each with its label.
    pub variants: Vec<(&'a str, &'a Scenario)>,
    pub seed: u64,
    /// The command line that repeats it.
    pub command: String,
}

/// A section of an answer. Each has a caption, which may be empty.
#[derive(Clone)]
pub enum Block {
    /// The second table stands in for the first where the terminal is too narrow for it.
    Table(String, Table, Option<Table>),
    Code(String, String),
    Notes(String, Vec<String>),
}

impl Page<'_> {
    /// The page, and the plot of its runs as SVG and PNG.
    pub fn files(&self, subtitle: &str) -> Files {
        self.files_with(RUN_FILES, &plot::stall_windows(&self.title, &self.check.before(subtitle), &self.runs))
    }

    pub(crate) fn files_with(&self, names: [&str; 3], picture: &plot::Picture) -> Files {
        let (html, png) = rayon::join(|| self.html(), || picture.png());
        names.map(String::from).into_iter().zip([picture.svg().into(), png, html.into()]).collect()
    }

    /// # Panics
    /// If a run has no history.
    pub fn html(&self) -> String {
        let stories: Vec<_> =
            self.runs.iter().take(MOST_RUNS).map(|run| Story::new(run.scenario, run.outcome)).collect();
        let tone = |story: &Story| if story.all_clear { "good" } else { "bad" };
        let run = |(run, story): (&Shown, &Story)| {
            context! { label => run.label, verdict => story.verdict(), story => story.sentences(), tone => tone(story) }
        };
        let alone = (self.runs.len() == 1).then(|| &self.runs[0]);
        let scenarios: Vec<_> = (self.runs.iter().take(MOST_RUNS).map(|run| (run.label, run.scenario)))
            .chain(self.scenarios.iter().map(|scenario| (scenario.name.as_str(), *scenario)))
            .collect();
        let set = if self.variants.is_empty() { &scenarios } else { &self.variants };

        let page = context! {
            kind => self.kind,
            title => self.title.as_str(),
            description => self.description.as_str(),
            verdict => self.verdict.as_str(),
            warnings => Serde(&self.check.warnings),
            fit => self.check.remark.as_deref(),
            tone => look(self.tone),
            story => Serde(&self.story),
            tiles => Serde(alone.map(figures::tiles).unwrap_or_default()),
            spreads => Serde(figures::spreads(&self.runs)),
            seeds => self.runs.iter().filter_map(|run| run.sample).map(|sample| sample.runs.len()).min().unwrap_or(1),
            blocks => self.blocks.iter().map(Block::context).collect::<Vec<_>>(),
            runs => self.runs.iter().zip(&stories).map(run).collect::<Vec<_>>(),
            undrawn => self.runs.len() - stories.len(),
            panels => Serde(&self.panels),
            settings => Serde(settings::sections(set, self.varied)),
            files => Serde(settings::files(&scenarios)),
            accuracy => settings::accuracy(&scenarios),
            seed => self.seed,
            command => self.command.as_str(),
            version => env!("CARGO_PKG_VERSION"),
            style => style(),
            data => data(&self.runs),
            script => script(&["showReport();"]),
        };
        let mut environment = Environment::new();
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        // The name's ending turns escaping on.
        environment.render_named_str("page.html", include_str!("page.html"), page).expect("the template fits its data")
    }
}

impl Block {
    fn context(&self) -> Value {
        match self {
            Self::Code(caption, code) => context! { caption => caption.as_str(), code => code.as_str() },
            Self::Notes(caption, notes) => context! { caption => caption.as_str(), notes => Serde(notes) },
            Self::Table(caption, table, _) => {
                let cell = |(column, (text, style)): (usize, &(String, Style))| {
                    let side = if table.aligns_right(column) { "right" } else { "left" };
                    // A figure's range goes under it, which keeps the table narrow.
                    let range = text.find(" (").filter(|_| table.aligns_right(column)).unwrap_or(text.len());
                    (text[..range].to_owned(), text[range..].to_owned(), format!("{side} {}", look(*style)))
                };
                let shown = table.rows().iter().take(1 + MOST_TABLE_ROWS);
                let rows: Vec<Vec<_>> = shown.map(|row| row.iter().enumerate().map(cell).collect()).collect();
                context! { caption => caption.as_str(), more => table.rows().len() - rows.len(), rows => Serde(rows) }
            }
        }
    }
}

/// The class that stands for a terminal's style.
fn look(style: Style) -> &'static str {
    let tones = [(style::GOOD, "good"), (style::WARNING, "warning"), (style::BAD, "bad")];
    let weights = [(style::STRONG, "strong"), (style::FAINT, "faint")];
    tones.iter().chain(&weights).find(|look| look.0 == style).map_or("", |look| look.1)
}

/// The runs' layouts as JSON, in as much detail as fits.
fn data(runs: &[Shown]) -> String {
    #[derive(Serialize)]
    struct Data {
        runs: Vec<Layout>,
        colours: BTreeMap<&'static str, Colour>,
        tints: &'static [Colour],
        drawing: Drawing,
    }
    let mut budget = MOST_DATA / ITEM / runs.len().clamp(1, MOST_RUNS);
    loop {
        let runs = Layout::for_page(runs, budget);
        let data = Data { runs, colours: palette::NAMED.into(), tints: &palette::TINTS, drawing: DRAWING };
        // Only a `<` could end the element that holds it.
        let json = serde_json::to_string(&data).expect("a layout is plain data").replace('<', "\\u003c");
        if json.len() <= MOST_DATA || budget < 1_000 {
            return json;
        }
        budget /= 2;
    }
}

/// The page's modules and then `more`, as one. That needs no bundler as long as each import is one line.
pub fn script(more: &[&str]) -> String {
    let lines =
        SCRIPTS.iter().chain(more).flat_map(|script| script.lines()).filter(|line| !line.starts_with("import "));
    lines.flat_map(|line| [line.strip_prefix("export ").unwrap_or(line), "\n"]).collect()
}

pub fn style() -> String {
    // An embedded plot's colours are found by their text, as plotters writes it.
    let colour = |(name, Colour { light, dark })| {
        format!(
            ":root {{ --{name}: light-dark(#{light:06X}, #{dark:06X}); }}\n\
             .plot [fill=\"#{light:06X}\"] {{ fill: var(--{name}); }}\n\
             .plot [stroke=\"#{light:06X}\"] {{ stroke: var(--{name}); }}\n"
        )
    };
    palette::NAMED.map(colour).concat()
        + concat!(include_str!("timeline.css"), include_str!("page.css"), include_str!("print.css"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::churn::churn;

    #[test]
    fn a_page_with_hundreds_of_thousands_of_stalls_is_under_5_mb_and_counts_them_all() {
        for (partitions, members, rebalances, copies) in [(10_000, 1_000, 20, 1), (48, 12, 1_000, 6)] {
            let (scenario, outcome) = churn(partitions, members, "24h", rebalances);
            let runs = vec![Shown { label: "churn", scenario: &scenario, outcome: &outcome, sample: None }; copies];
            let html = Page { runs, ..Page::default() }.html();
            assert!(html.len() < 5_000_000, "{} bytes", html.len());

            let json = html.split("application/json\">").nth(1).and_then(|rest| rest.lines().next()).unwrap();
            let data: serde_json::Value = serde_json::from_str(json.trim_end_matches("</script>")).unwrap();
            let marks = data["runs"][copies - 1]["stalls"]["marks"].as_array().unwrap();
            let stalls: u64 = marks.iter().map(|mark| mark[4].as_u64().unwrap()).sum();
            assert_eq!(stalls, u64::from(partitions * rebalances));
        }
    }
}
