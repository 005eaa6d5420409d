//! No text panics, and whatever is accepted can be used and written back. `PROPTEST_CASES` makes the search longer.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use rebalance_sim_scenario::{Draft, Error};

use crate::{EVERYTHING, SMALL, assert_repeats};

const VALUES: &[&str] = &[
    "0",
    "1",
    "-1",
    "2",
    "0.5",
    "1e-300",
    "1e300",
    "nan",
    "inf",
    "99999",
    "2147483647",
    "9223372036854775807",
    "0xff",
    "true",
    "''",
    "' '",
    "'0s'",
    "'1ns'",
    "'1ms'",
    "'366d'",
    "'1e400s'",
    "'99999999999999999999h'",
    "'18446744073709551615s1s'",
    "'0.0000000001s'",
    "'never'",
    "'100%'",
    "'1GiB'",
    "'é,ü'",
    "\"\\u001b\\n\"",
    "'worker'",
    "'worker-0-1'",
    "'audit-0'",
    "'random'",
    "'refunds'",
    "'cold'",
    "'kafkajs'",
    "'sarama'",
    "'statefulset'",
    "'rollout'",
    "'stop'",
    "'consumer'",
    "[]",
    "[[]]",
    "[0, 0]",
    "[{}]",
    "['a', 1]",
    "{}",
    "{ mean = '1ns' }",
    "{ min = '0s', max = '366d' }",
    "{ p50 = '1ns', p99 = '1ms' }",
    "{ p50 = '0s', p99 = '0s' }",
    "{ csv = 'x' }",
    "1979-05-27T07:32:00Z",
];

fn exercise(draft: Result<Draft, Error>) {
    match draft.and_then(|draft| draft.check()) {
        Ok(scenario) => {
            assert_repeats(&scenario);
            scenario.setup(1);
            scenario.timetable(1).iter().take(20).for_each(|occurrence| _ = scenario.label(occurrence, &[]));
        }
        Err(error) => miette::NarratableReportHandler::new().render_report(&mut String::new(), &error).unwrap(),
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_value_under_any_key(edits in prop::collection::vec((any::<Index>(), select(VALUES)), 1..3)) {
        let mut lines: Vec<String> = EVERYTHING.lines().filter(|line| !line.is_empty()).map(str::to_owned).collect();
        for (index, value) in edits {
            let line = index.get_mut(&mut lines);
            *line = line.split_once('=').map_or(String::new(), |(key, _)| format!("{key}= {value}"));
        }
        exercise(Draft::parse("fuzz.toml", &lines.join("\n")));
    }

    #[test]
    fn any_damage_to_the_text(index: Index, cut in 0..30usize, noise in "[\\[\\]{}'\"=.,#\\\\\r\n a1é\u{feff}]{0,6}") {
        let start = index.index(EVERYTHING.len());
        let (before, after) = (&EVERYTHING[..start], EVERYTHING.get(start + cut..).unwrap_or(""));
        exercise(Draft::parse("fuzz.toml", &format!("{before}{noise}{after}")));
    }

    #[test]
    fn any_change(
        key in "((topics|consumers|worker|events|config|broker|members|rate|orders.eu|0|1|for|min|count|é|)\\.){0,4}\
                (rate|count|0|é|)",
        value in select(VALUES),
    ) {
        let mut draft = Draft::parse("fuzz.toml", EVERYTHING).unwrap();
        exercise(draft.set(&key, value).map(|()| draft));
    }

    #[test]
    fn any_csv(
        csv in "((Time|-?[0-9]{1,14}|1e30[0-9]|2026-0[0-3]-[0-3]1[ T]12:00(:00)?\
                ([+-][0-9:é]{0,5})?|[0-9]s|\"|é{0,8})[,;]\
                       ([0-9.]{0,5}( K)?|null|-1|1e308K)(,1)?\r?\n){0,4}",
    ) {
        exercise(Draft::parse_with("fuzz.toml", &SMALL.replace("100", "{ csv = 'x' }"), |_| Ok(csv.clone())));
    }
}
