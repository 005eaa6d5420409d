//! The same scenario and seed give the same bytes on every machine and in every build.

use crate::support::Sandbox;

#[test]
fn summaries_are_the_pinned_bytes() {
    for (scenario, pinned) in [
        (include_str!("golden/chance.toml"), include_str!("golden/chance.json")),
        (include_str!("golden/pods.toml"), include_str!("golden/pods.json")),
    ] {
        let printed = Sandbox::new().write("golden.toml", scenario).ok("run golden.toml --json --no-files");
        assert_eq!(printed, pinned, "if the model was meant to change, CONTRIBUTING.md says how to pin it again");
    }
}
