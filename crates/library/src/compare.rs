//! `compare`, and the JSON and files of any [`Comparison`].

use itertools::Itertools;
use measure::Detail;
use report::page::RUN_FILES;
use report::studies::{self, Answer};
use serde::Serialize;
use study::{Comparison, Runs, Sample, SeedRun};
use trace::Assignor;

use crate::{Error, Format, Reply, Request, Result, Scenarios, json, warning};

/// With none `named`, one scenario is played under all assignors, and several each under its own.
pub fn chosen(scenarios: usize, named: &[Assignor]) -> Vec<Assignor> {
    if named.is_empty() && scenarios == 1 { Assignor::ALL.into() } else { named.iter().copied().unique().collect() }
}

/// Each scenario under each of the [`chosen`] assignors.
pub fn compare(
    scenarios: &Scenarios,
    assignors: &[Assignor],
    with_static: bool,
    request: &Request,
) -> Result<Reply<Comparison>> {
    let drafts = &scenarios.drafts;
    let candidates = study::lineup(drafts, &chosen(drafts.len(), assignors), with_static);
    let comparison = Comparison::run(candidates, request.runs(scenarios.seed));
    let data = ComparisonJson::new(&comparison, request.seeds.is_some())?;
    let answer =
        studies::compare(&drafts.iter().map(|(name, _)| name).join(", "), &comparison).checked(scenarios.check());
    Ok(data.reply("compare", &answer, &data, request).with(comparison))
}

/// The files that `compare`, `drill` or `tune` always yields. `kind` is the command's name.
pub fn file_names(kind: &str) -> Vec<String> {
    [format!("{kind}.json"), format!("{kind}.csv")].into_iter().chain(RUN_FILES.map(String::from)).collect()
}

impl Request<'_> {
    /// Keeps the history that the plots need, if there will be any.
    pub(crate) fn runs(&self, first_seed: u64) -> Runs<'_> {
        let detail = if self.page.is_some() || self.format == Format::Page { Detail::Plots } else { Detail::Summary };
        Runs { first_seed, seeds: self.seeds.into(), detail, progress: self.progress }
    }
}

/// A comparison for `--json`.
#[derive(Serialize)]
pub(crate) struct ComparisonJson<'a> {
    format_version: u32,
    variants: Vec<VariantJson<'a>>,
    left_out: &'a [study::LeftOut],
    #[serde(skip)]
    source: (&'a Comparison, bool),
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
    /// Fails if no variant could be run. With `all_seeds` false, the JSON and the CSV file have the first seed alone.
    pub fn new(comparison: &'a Comparison, all_seeds: bool) -> Result<Self> {
        let Comparison { variants, left_out } = comparison;
        if variants.is_empty() {
            let reasons = left_out.iter().map(|one| format!("{}: {}", one.label, one.reason)).join("\n");
            return Err(Error::bad_input(format_args!("nothing could be run\n{reasons}")));
        }
        let variant = |variant: &'a study::Variant| VariantJson {
            label: &variant.label,
            one: (!all_seeds).then(|| &variant.sample.runs[0]),
            all: all_seeds.then_some(&variant.sample),
        };
        let variants = variants.iter().map(variant).collect();
        Ok(Self { format_version: measure::FORMAT_VERSION, variants, left_out, source: (comparison, all_seeds) })
    }

    /// `data` is the command's whole JSON, which has this comparison in it.
    pub fn reply(&self, kind: &'static str, answer: &Answer, data: &impl Serialize, request: &Request) -> Reply<()> {
        let ((comparison, all_seeds), mut reply) = (self.source, Reply::new((), request.text(answer, data)));
        match request.format {
            Format::Json => reply.remarks = answer.warnings().iter().map(warning).collect(),
            Format::Page => reply.text = answer.comparison_page(kind, comparison, &request.command).html(),
            Format::Styled | Format::Markdown => {}
        }
        reply.offers = answer.offers.clone();
        if let Some(page) = &request.page {
            reply.files = answer.comparison_files(kind, comparison, &request.command, page.render);
            reply.files.extend(
                file_names(kind).into_iter().zip([json(data).into(), studies::runs_csv(comparison, all_seeds)]),
            );
            for variant in &comparison.variants {
                let words = variant.label.split(|letter: char| !letter.is_alphanumeric());
                let stem = words.filter(|word| !word.is_empty()).join("-").to_lowercase();
                reply.files.push((format!("{stem}.scenario.toml"), variant.scenario.to_toml().into()));
            }
        }
        reply
    }
}
