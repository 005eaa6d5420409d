//! Every sample, damaged at random: no panic, no secret, and whatever is imported is a valid scenario.

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use rebalance_sim_import::{Error, Options};

use crate::support::{attempt, group};

const ODD: [&str; 24] = [
    "",
    "-1",
    "0",
    "99999999999999999999",
    "4294967295",
    "1e400",
    "é",
    "\u{2028}",
    "\t",
    "\n",
    "\r",
    "\\",
    "\"",
    "#",
    ": ",
    "=",
    "[",
    "{",
    "${",
    "$(",
    "{member}",
    "*a",
    "---\n",
    "٣",
];

fn samples() -> Vec<(String, String)> {
    let mut samples = Vec::new();
    for folder in [
        "samples",
        "real",
        "measurements",
        "cases/listeners",
        "cases/compose",
        "cases/quarkus",
        "cases/connector",
        "cases/rpk",
        "cases/cloud-stream",
        "cases/kafka-go",
        "cases/sarama",
        "cases/franz-go",
        "cases/aiokafka",
    ] {
        for entry in std::fs::read_dir(format!("{}/tests/{folder}", env!("CARGO_MANIFEST_DIR"))).unwrap() {
            let entry = entry.unwrap();
            let name = entry.file_name().into_string().unwrap();
            if entry.path().is_file() {
                samples.push((name.clone(), crate::support::file(folder, &name)));
            }
        }
    }
    samples.sort();
    samples
}

fn damage(text: &str, edits: &[(u8, Index, Index, Index)]) -> String {
    let mut lines: Vec<String> = text.lines().map(str::to_owned).collect();
    for (kind, line, place, odd) in edits {
        let (at, other) = (line.index(lines.len()), place.index(lines.len()));
        let line = &mut lines[at];
        let cut = line.floor_char_boundary(place.index(line.len() + 1));
        match kind {
            0 => line.truncate(cut),
            1 => line.insert_str(cut, odd.get::<&str>(&ODD)),
            2 => {
                let start = line[cut..].find(|c: char| c.is_ascii_digit()).map_or(cut, |offset| cut + offset);
                let length = line[start..].find(|c: char| !c.is_ascii_digit()).unwrap_or(line.len() - start);
                line.replace_range(start..start + length, odd.get::<&str>(&ODD));
            }
            3 => line.push_str(" \\"),
            4 => lines.swap(at, other),
            5 => lines[at] = format!("{} {}", lines[at], lines[other]),
            _ => lines.insert(at, lines[other].clone()),
        }
    }
    lines.join("\n")
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn damaged_files_are_imported_or_refused(
        edits in prop::collection::vec((0..7u8, any::<Index>(), any::<Index>(), any::<Index>()), 1..5),
        (first, second) in any::<(Index, Index)>(),
    ) {
        let samples = samples();
        let damaged = |index: Index| (index.get(&samples).0.as_str(), damage(&index.get(&samples).1, &edits));
        let files = [damaged(first), damaged(second)];
        for files in [&files[..1], &files[1..], &files] {
            let mut outcome = attempt(files, &Options::default());
            if let Err(Error::Groups { known, .. }) = &outcome {
                outcome = attempt(files, &group(&known[0]));
            }
            if let Err(Error::Unusable(problem)) = outcome {
                prop_assert!(problem.help.as_ref().is_some_and(|help| help.contains("limit") || help.contains("give")), "{problem:?}");
            }
        }
    }
}
