//! What `compare`, `drill`, `tune`, `headroom` and `sweep` share: their flags, and how an answer is given.

use std::path::PathBuf;

use measure::Detail;
use report::layout::Shown;
use report::number::counted;
use report::page::Page;
use report::studies::{self, Answer};
use report::{escape, plot};
use scenario::Draft;
use serde::Serialize;
use study::{Comparison, Runs, Sample, SeedRun};

use crate::arguments;
use crate::error::{Error, Result};
use crate::input::{Loaded, Settings};
use crate::output::{Folder, OutputArgs};
use crate::terminal::{self, Progress};

/// Each file is held in memory with its runs.
const MAX_FILES: usize = 100;

pub fn seed_count() -> clap::builder::RangedI64ValueParser<u32> {
    clap::value_parser!(u32).range(1..=i64::from(study::MAX_SEEDS))
}

// The flags of the commands whose result is a comparison. A doc comment here would replace their help.
#[derive(clap::Args)]
pub struct Common {
    /// How many seeds to run, all of which then go into the files and the JSON [default: as many as are quick]
    #[arg(long, value_name = "N", value_parser = seed_count())]
    pub seeds: Option<u32>,
    #[command(flatten)]
    pub settings: Settings,
    #[command(flatten)]
    pub format: Format,
    #[command(flatten)]
    pub output: OutputArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub struct Format {
    /// Print the answer as Markdown, for a review or a CI summary
    #[arg(long)]
    pub markdown: bool,

    /// Print JSON instead of the answer
    #[arg(long, conflicts_with = "markdown")]
    pub json: bool,
}

impl Format {
    /// `saved` is the folder that the files went to.
    pub fn print(&self, answer: &Answer, json: &impl Serialize, saved: Option<PathBuf>) -> Result {
        if self.json { terminal::print_data(terminal::json(json)?) } else { print(answer, self.markdown, saved) }
    }
}

fn print(answer: &Answer, markdown: bool, saved: Option<PathBuf>) -> Result {
    if markdown {
        return terminal::print_data(answer.markdown(&arguments::command_line()));
    }
    let page =
        saved.map(|folder| format!("\nReport: {}\n", escape::line(&folder.join("report.html").to_string_lossy())));
    terminal::print(&(answer.text() + &page.unwrap_or_default()))
}

/// The `--set` flags again, for a command line that is printed.
pub fn set_words(settings: &Settings) -> impl Iterator<Item = String> {
    settings.set.iter().map(|(key, value)| studies::set_flag(key, value))
}

/// Several scenarios, each with a name of its own.
pub struct Files {
    pub drafts: Vec<(String, Draft)>,
    pub paths: Vec<PathBuf>,
    /// The first file's. All files run on the same seeds.
    pub seed: u64,
    /// The default folder's name starts with this.
    pub stem: String,
}

impl Files {
    pub fn load(files: &[PathBuf], settings: &Settings) -> Result<Self> {
        if files.len() > MAX_FILES {
            return Err(Error::bad_input(format_args!(
                "that is {}, and the limit is {MAX_FILES}",
                counted(files.len(), "file")
            )));
        }
        if let Some((_, twice)) = files.iter().enumerate().find(|(index, file)| files[..*index].contains(file)) {
            return Err(Error::bad_input(format_args!("{} is named twice", twice.display())));
        }
        let loaded = files.iter().map(|file| settings.load(file)).collect::<Result<Vec<_>>>()?;
        let named = |(file, one): (&PathBuf, &Loaded)| {
            let shared = loaded.iter().filter(|other| other.scenario.name == one.scenario.name).count() > 1;
            (if shared { file.display().to_string() } else { one.scenario.name.clone() }, one.draft.clone())
        };
        Ok(Self {
            drafts: files.iter().zip(&loaded).map(named).collect(),
            paths: loaded.iter().flat_map(|one| one.paths.clone()).collect(),
            seed: loaded[0].scenario.seed,
            stem: loaded[0].scenario.name.clone(),
        })
    }
}

/// The files of a command whose result is a [`Comparison`].
pub struct ComparisonFiles {
    kind: &'static str,
    folder: Option<Folder>,
}

impl ComparisonFiles {
    const PLOT: [&str; 2] = ["stall-windows.svg", "stall-windows.png"];

    /// Call this before the work. `kind` is the command's name.
    pub fn reserve(output: &OutputArgs, kind: &'static str, stem: &str, inputs: &[PathBuf]) -> Result<Self> {
        let names = [&format!("{kind}.json"), &format!("{kind}.csv"), Self::PLOT[0], Self::PLOT[1], "report.html"];
        Ok(Self { kind, folder: output.folder(&format!("{stem}-{kind}"), &names, inputs)? })
    }

    /// Keeps the history that the plots need, if there will be any.
    pub fn runs<'a>(&self, first_seed: u64, seeds: Option<u32>, progress: &'a Progress) -> Runs<'a> {
        let detail = if self.folder.is_some() { Detail::Full } else { Detail::Summary };
        Runs { first_seed, seeds: seeds.into(), detail, progress }
    }

    pub fn add(&mut self, name: &str, contents: String) {
        if let Some(folder) = &mut self.folder {
            folder.add(name, contents);
        }
    }

    /// With `all_seeds` false, the CSV file has the first seed alone.
    pub fn save(
        self,
        answer: &Answer,
        comparison: &Comparison,
        all_seeds: bool,
        json: &impl Serialize,
    ) -> Result<Option<PathBuf>> {
        let Self { kind, folder: Some(mut folder) } = self else { return Ok(None) };
        folder.add(&format!("{kind}.json"), terminal::json(json)?);
        folder.add(&format!("{kind}.csv"), studies::runs_csv(comparison, all_seeds));
        for variant in &comparison.variants {
            let words: Vec<_> =
                variant.label.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
            folder.add(&format!("{}.scenario.toml", words.join("-").to_lowercase()), variant.scenario.to_toml());
        }
        let seed = comparison.variants[0].sample.runs[0].seed;
        let first = &comparison.variants[0].scenario.description;
        let is_shared = comparison.variants.iter().all(|variant| variant.scenario.description == *first);
        let description = if is_shared { first.trim_end_matches('.').to_owned() } else { String::new() };
        let subtitle =
            format!("{description}{}Each panel shows seed {seed}.", if description.is_empty() { "" } else { ". " });
        let page =
            Page { description, runs: Shown::all(comparison), ..answer.page(kind, seed, arguments::command_line()) };
        let figure = plot::stall_windows(answer.title(), &subtitle, &page.runs);
        folder.add(Self::PLOT[0], figure.svg());
        folder.add(Self::PLOT[1], figure.png());
        folder.add("report.html", page.html());
        folder.save().map(Some)
    }
}

/// Fails if no variant could be run.
pub fn require_variants(comparison: &Comparison) -> Result {
    if !comparison.variants.is_empty() {
        return Ok(());
    }
    let reasons: Vec<_> = comparison.left_out.iter().map(|one| format!("{}: {}", one.label, one.reason)).collect();
    Err(Error::bad_input(format_args!("nothing could be run\n{}", reasons.join("\n"))))
}

/// A comparison for `--json`.
#[derive(Serialize)]
pub struct ComparisonJson<'a> {
    format_version: u32,
    variants: Vec<VariantJson<'a>>,
    left_out: &'a [study::LeftOut],
}

#[derive(Serialize)]
struct VariantJson<'a> {
    label: &'a str,
    /// What `run --json` prints for it.
    #[serde(flatten)]
    one: Option<&'a SeedRun>,
    #[serde(flatten)]
    all: Option<&'a Sample>,
}

impl<'a> ComparisonJson<'a> {
    pub fn new(comparison: &'a Comparison, all_seeds: bool) -> Self {
        let variant = |variant: &'a study::Variant| VariantJson {
            label: &variant.label,
            one: (!all_seeds).then(|| &variant.sample.runs[0]),
            all: all_seeds.then_some(&variant.sample),
        };
        let variants = comparison.variants.iter().map(variant).collect();
        Self { format_version: measure::FORMAT_VERSION, variants, left_out: &comparison.left_out }
    }
}
