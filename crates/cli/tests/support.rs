//! An empty folder to run the binary in.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use assert_cmd::Command;

/// One of four members dies, and a 10 s session finds it out.
pub const CRASH: &str = r#"duration = "40s"

[topics.orders]
partitions = 12
rate = 1200

[consumers.worker]
count = 4
process_time = "1ms"

[config]
"session.timeout.ms" = 10000

[[events]]
at = "4s"
action = "crash"
target = "worker-3"
"#;

pub struct Sandbox(tempfile::TempDir);

/// What a finished command printed.
#[derive(Debug)]
pub struct Printed {
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn holding(name: &str, contents: impl AsRef<[u8]>) -> Self {
        let sandbox = Self::new();
        sandbox.write(name, contents);
        sandbox
    }

    /// With [`CRASH`] as `crash.toml`.
    pub fn crash() -> Self {
        Self::holding("crash.toml", CRASH)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> &Self {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// The names and contents of all that is in a folder.
    pub fn files(&self, folder: &str) -> BTreeMap<String, Vec<u8>> {
        let entries = fs::read_dir(self.path(folder)).unwrap().map(Result::unwrap);
        entries.map(|entry| (entry.file_name().into_string().unwrap(), fs::read(entry.path()).unwrap())).collect()
    }

    /// The binary with these arguments, split as a shell would.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(binary());
        command.current_dir(self.0.path()).env_remove("CLICOLOR_FORCE").args(shlex::split(arguments).unwrap());
        command
    }

    /// Runs the binary and checks its exit status.
    #[track_caller]
    pub fn exits(&self, status: i32, arguments: &str) -> Printed {
        let output = self.command(arguments).output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(output.status.code(), Some(status), "rebalance-sim {arguments}\n{stdout}{stderr}");
        Printed { stdout, stderr }
    }

    /// The standard output of a command that must succeed.
    #[track_caller]
    pub fn ok(&self, arguments: &str) -> String {
        self.exits(0, arguments).stdout
    }

    #[track_caller]
    pub fn json(&self, arguments: &str) -> serde_json::Value {
        serde_json::from_str(&self.ok(arguments)).unwrap()
    }
}

/// The tests' own, unless `REBALANCE_SIM` names a faster build, as it does in CI.
pub fn binary() -> &'static str {
    static NAMED: std::sync::LazyLock<Option<String>> =
        std::sync::LazyLock::new(|| std::env::var("REBALANCE_SIM").ok());
    NAMED.as_deref().unwrap_or(env!("CARGO_BIN_EXE_rebalance-sim"))
}
