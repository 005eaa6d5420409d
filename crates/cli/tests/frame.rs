//! What all commands share: help, exit statuses, colour and pipes.

use std::process::{Command, Stdio};

use crate::support::{CRASH, Sandbox};

#[test]
fn an_unknown_command_is_bad_input() {
    assert!(Sandbox::new().exits(2, "completion5").stderr.contains("completions"));
}

#[test]
fn every_command_has_examples_in_its_help() {
    let sandbox = Sandbox::new();
    let help = sandbox.ok("--help");
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let commands: Vec<&str> =
        listed.filter_map(|line| line.split_whitespace().next()).filter(|it| *it != "help").collect();
    assert!(commands.contains(&"run") && commands.contains(&"describe"), "{help}");
    for command in commands {
        let help = sandbox.ok(&format!("{command} --help"));
        let examples = help.split_once("Example").unwrap_or_else(|| panic!("{help}")).1;
        assert!(examples.contains(&format!("rebalance-sim {command}")), "{help}");
    }
}

#[test]
fn completions_know_the_flags() {
    for shell in ["bash", "zsh", "fish"] {
        assert!(Sandbox::new().ok(&format!("completions {shell}")).contains("no-files"), "{shell}");
    }
}

#[test]
fn the_schema_describes_a_scenario() {
    let schema = Sandbox::new().json("schema");
    assert!(schema["$schema"].is_string() && schema["properties"]["duration"].is_object());
}

#[test]
fn colour_stays_out_of_pipes_and_obeys_no_color() {
    let sandbox = Sandbox::new();
    sandbox.write("crash.toml", CRASH);
    let is_coloured = |arguments: &str, variables: &[&str]| {
        let mut command = sandbox.command(arguments);
        let output = command.env_remove("NO_COLOR").envs(variables.iter().map(|name| (name, "1"))).output().unwrap();
        output.stdout.contains(&0x1b) || output.stderr.contains(&0x1b)
    };
    for arguments in ["run crash.toml --no-files --seeds 1", "run crash.toml --set duration=x"] {
        assert!(!is_coloured(arguments, &[]));
        assert!(is_coloured(arguments, &["CLICOLOR_FORCE"]));
        assert!(!is_coloured(arguments, &["CLICOLOR_FORCE", "NO_COLOR"]));
    }
}

#[test]
fn a_closed_pipe_ends_a_command_quietly() {
    let sandbox = Sandbox::new();
    sandbox.write("crash.toml", CRASH);
    let run = "run crash.toml --no-files";
    for arguments in
        ["examples", "schema", "completions bash", run, &format!("{run} --json"), &format!("{run} --trace")]
    {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = Command::new(crate::support::binary());
        command.args(arguments.split(' ')).current_dir(sandbox.path("")).stdout(writer).stderr(Stdio::piped());
        let output = command.output().unwrap();
        assert_eq!((output.status.code(), &*output.stderr), (Some(0), &b""[..]), "{arguments}");
    }
}
