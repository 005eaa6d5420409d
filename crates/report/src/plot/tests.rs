use std::collections::BTreeMap;

use measure::{Detail, Verdict};
use plotters_backend::text_anchor::HPos;
use scenario::Scenario;
use study::{Axis, Cell, CellResult, Grid, Spread};
use trace::Figure;

use super::picture::Shape;
use super::*;
use crate::churn::churn;
use crate::layout::Shown;
use crate::layout::palette::{self, PLUM};

/// All of a picture's texts, having checked that each lies within it and touches no other.
fn legible(picture: &Picture) -> Vec<&str> {
    let mut texts: Vec<(&str, Area)> = Vec::new();
    for shape in &picture.shapes {
        let Shape::Text((x, y), text, pen) = shape else { continue };
        let width = pen.width(text);
        let left = match pen.align {
            HPos::Left => *x,
            HPos::Center => x - width / 2.0,
            HPos::Right => x - width,
        };
        let area = Area::new(left, y - pen.size / 2.0, width, pen.size);
        let inside =
            area.left >= 0.0 && area.top >= 0.0 && area.right <= picture.width && area.bottom <= picture.height;
        assert!(inside, "{text:?} is cut off");
        assert_eq!(texts.iter().find(|other| other.1.overlaps(&area)), None, "under {text:?}");
        texts.push((text, area));
    }
    texts.into_iter().map(|(text, _)| text).collect()
}

#[test]
fn labels_stay_apart_from_3_partitions_to_10_000_and_from_20_seconds_to_a_day() {
    let runs = [churn(3, 2, "20s", 1), churn(32, 5, "10m", 40), churn(96, 12, "1h", 5), churn(10_000, 500, "24h", 2)];
    let label = "a label that is far longer than any panel has room for, however wide the panel may be";
    let shown = runs.each_ref().map(|(scenario, outcome)| Shown { label, scenario, outcome, sample: None });
    for run in shown {
        assert!(legible(&stall_windows(&label.repeat(3), &label.repeat(9), &[run])).contains(&"no holder"));
    }
    legible(&stall_windows("Twelve", "", &shown.repeat(3)));
}

#[test]
fn a_stall_of_a_second_in_a_day_is_in_both_formats() {
    let text = "duration = '24h'\ntopics.orders = { partitions = 4, rate = 1 }\nconsumers.worker.count = 2
        events = [{ at = '1h', action = 'block', target = 'worker-1', for = '1s' }]";
    let scenario = Scenario::parse("day.toml", text).unwrap();
    let outcome = study::run(&scenario, 1, Detail::Full).unwrap();
    let picture = stall_windows("", "", &[Shown { label: "", scenario: &scenario, outcome: &outcome, sample: None }]);
    assert!(legible(&picture).contains(&"handler blocked 1 s"));
    assert_eq!(picture.svg().matches(&format!("fill=\"#{:06X}\"", PLUM.light)).count(), 2, "the legend and the stall");

    let png = picture.png();
    let mut reader = png::Decoder::new(png.as_slice()).read_info().unwrap();
    let mut pixels = vec![0; reader.output_buffer_size()];
    let line = reader.next_frame(&mut pixels).unwrap().line_size;
    let plum = <[u8; 3]>::from(palette::channels(PLUM.light));
    let lines = pixels.chunks(line).filter(|line| line.chunks(3).any(|pixel| pixel == plum)).count();
    assert!(lines > 100, "two rows and the legend, in {lines} lines");
}

#[test]
fn hot_keys_are_marked_and_a_topic_that_nobody_reads_has_no_rows() {
    let texts = |partitions: u32| {
        let text = format!(
            "duration = '20s'\nconsumers.w = {{ count = 1, pattern = 'a.*' }}
            topics.other = {{ partitions = 3, rate = 10 }}\ntopics.a = {{ partitions = {partitions}, rate = 10, hot_keys = [0.5] }}
            topics.ab = {{ partitions = 2, rate = 1, exists = false }}
            events = [{{ at = '5s', action = 'create_topic', target = 'ab' }}]"
        );
        let scenario = Scenario::parse("hot.toml", &text).unwrap();
        let outcome = study::run(&scenario, 1, Detail::Full).unwrap();
        let run = Shown { label: "", scenario: &scenario, outcome: &outcome, sample: None };
        legible(&stall_windows("", "", &[run])).join("|")
    };
    let few = texts(2);
    assert!(
        few.contains("4 partitions, 2 of them added later, 1 with a hot key|a-0 (hot key)|a-1|ab-0|ab-1|"),
        "{few}"
    );
    assert!(!few.contains("other") && texts(50).contains("|w-0 (hot key)|"), "{few}");
}

#[test]
fn a_crowd_of_short_stalls_is_pale_and_a_few_are_strong() {
    let opacity = |rebalances| {
        let (scenario, outcome) = churn(3, 2, "24h", rebalances);
        let run = Shown { label: "", scenario: &scenario, outcome: &outcome, sample: None };
        stall_windows("", "", &[run]).shapes.into_iter().find_map(|shape| match shape {
            Shape::Box(area, palette::RED, opacity) if area.height() > 50.0 => Some(opacity),
            _ => None,
        })
    };
    assert_eq!([5, 500].map(opacity), [Some(1.0), Some(0.3)]);
}

#[test]
fn markup_and_control_characters_stay_text() {
    let svg = stall_windows("<script>&\u{7}", "", &[]).svg();
    assert!(svg.contains("&lt;script&gt;&amp; \n"), "{svg}");
}

/// Each cell's longest stall is its number in seconds. The second cell was refused.
fn grid(files: usize, axes: &[&[&str]]) -> Grid {
    let mut places = vec![Vec::new()];
    for values in axes {
        let longer = |place: &Vec<usize>| (0..values.len()).map(|at| [place, &[at][..]].concat()).collect::<Vec<_>>();
        places = places.iter().flat_map(longer).collect();
    }
    let cell = |(number, (file, place))| {
        let median = f64::from(number) * 1e3;
        let spreads = vec![Spread { median: Some(median), min: Some(median * 0.8), max: Some(median * 1.1) }];
        let result = CellResult { verdicts: BTreeMap::from([(Verdict::ALL[number as usize % 5], 3)]), spreads };
        Cell { file, place, standing: None, result: if number == 2 { Err("refused".to_owned()) } else { Ok(result) } }
    };
    let axis =
        |values: &&[&str]| Axis { key: "a.key".to_owned(), values: values.iter().map(|&one| one.into()).collect() };
    Grid {
        files: (0..files).map(|file| format!("file-{file}")).collect(),
        axes: axes.iter().map(axis).collect(),
        seeds: 3,
        figures: vec![Figure::LongestStall],
        cells: (1..)
            .zip((0..files).flat_map(|file| places.iter().map(move |place| (file, place.clone()))))
            .map(cell)
            .collect(),
    }
}

fn sweep(grid: &Grid) -> Picture {
    super::sweep(&Swept { grid, best: grid.cells.first(), ceilings: vec![(Figure::LongestStall, 2_500.0)] })
}

#[test]
fn sweeps_of_any_shape_are_legible() {
    let (few, names) = (["6000", "10000", "45000"], ["range", "roundrobin", "sticky", "cooperative-sticky", "uniform"]);
    let many: Vec<_> = (1..=100).map(|value| format!("{value}ms")).collect();
    let many: Vec<_> = many.iter().map(String::as_str).collect();

    assert!(legible(&sweep(&grid(2, &[&names]))).contains(&"cooperative-"));
    let heat = sweep(&grid(1, &[&names, &few]));
    assert!(["refused", "15 s", "livelock"].iter().all(|cell| legible(&heat).contains(cell)));
    assert!(legible(&sweep(&grid(1, &[&many, &many]))).contains(&"Each cell is the highest of 9."));
    for grid in [grid(1, &[]), grid(3, &[]), grid(1, &[&many]), grid(12, &[&few]), grid(2, &[&few, &names, &few])] {
        assert!(legible(&sweep(&grid)).contains(&"Longest stall"));
    }
}

#[test]
fn a_line_plot_places_numbers_by_their_values() {
    let gaps = |values: &[&str]| {
        let picture = sweep(&grid(1, &[values]));
        let xs: Vec<_> = dots(&picture).into_iter().map(|(x, _)| x).collect();
        ((xs[2] - xs[1]) / (xs[1] - xs[0]) * 100.0).round()
    };
    // The second value is the refused one.
    assert_eq!(gaps(&["5s", "2s", "1s", "2000"]), 300.0);
    assert_eq!(gaps(&["1", "2", "10", "1_000"]), 200.0);
}

fn dots(picture: &Picture) -> Vec<(f64, f64)> {
    let dot = |shape: &Shape| if let Shape::Dot(at, ..) = shape { Some(*at) } else { None };
    picture.shapes.iter().filter_map(dot).collect()
}

#[test]
fn a_scatter_puts_equal_values_on_its_diagonal_zero_included() {
    let picture =
        scatter(&[("Times", vec![("classic", 0.0, 0.0), ("consumer", 300_000.0, 300_000.0)]), ("None", vec![])]);
    assert!(legible(&picture).contains(&"1M"));
    let sums: Vec<_> = dots(&picture).into_iter().map(|(x, y)| (x + y).round()).collect();
    assert_eq!(sums, [sums[0]; 2]);
}

#[test]
fn numbers_read_as_in_the_vectors_that_the_page_is_held_to() {
    let vectors: Vec<(String, Vec<f64>, String)> = serde_json::from_str(include_str!("../formats.json")).unwrap();
    for (format, inputs, wanted) in vectors {
        let found = match (format.as_str(), &inputs[..]) {
            ("count", &[value]) => crate::number::count(value as i64),
            ("brief", &[value]) => axes::brief(trace::Unit::Count, value),
            ("lasting", &[ms]) => crate::number::length(trace::Time::from_micros_f64(ms * 1e3)),
            ("tick", &[at, step, end]) => axes::tick(at as i64, step as i64, end as i64),
            ("roundTop", &[value]) => axes::round_top(value).to_string(),
            _ => panic!("{format} is no format"),
        };
        assert_eq!(found, wanted, "{format} of {inputs:?}");
    }
}
