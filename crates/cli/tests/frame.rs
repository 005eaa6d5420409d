//! What all commands share: help, exit statuses, colour and pipes.

use crate::support::Sandbox;

#[test]
fn an_unknown_command_is_bad_input() {
    assert!(Sandbox::new().exits(2, "completion5").stderr.contains("completions"));
}
