//! Finds the JDK, finds or fetches Kafka, and runs programs in a temporary folder.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use etcetera::BaseStrategy;
use scenario::Client;
use tempfile::TempDir;

use crate::child::Child;
use crate::{Error, Watcher};

const KAFKA: &str = "4.4.0";

const CLUSTER_FILES: [(&str, &str); 4] = [
    ("Host.java", include_str!("../hosts/Host.java")),
    ("Cluster.java", include_str!("../hosts/Cluster.java")),
    ("log4j2.properties", include_str!("../hosts/log4j2.properties")),
    ("pom.xml", include_str!("../hosts/pom.xml")),
];
const BROKER_LOG: &str = "broker.log";

const GET_JDK: &str = "install one, such as Debian's default-jdk-headless or Homebrew's openjdk, or set JAVA_HOME";
const GET_MAVEN: &str = "install Maven, or name an unpacked Kafka 4.4 with --kafka DIR or KAFKA_HOME";

/// The temporary folder in which every program runs, and the Kafka that they use.
pub struct Tools {
    folder: TempDir,
    classpath: OsString,
    jars: PathBuf,
    pub keep_logs: bool,
}

impl Tools {
    pub fn find(kafka: Option<&Path>, keep_logs: bool, watcher: &dyn Watcher) -> Result<Self, Error> {
        let given = kafka.map(jars_in).transpose()?;
        let folder = tempfile::Builder::new().prefix("rebalance-sim-").tempdir()?;
        let mut tools = Self { folder, classpath: OsString::new(), jars: PathBuf::new(), keep_logs };
        tools.write(&CLUSTER_FILES)?;
        tools.check_jdk(watcher)?;
        tools.jars = given.map_or_else(|| tools.fetch_jars(watcher), Ok)?;
        tools.classpath = std::env::join_paths([tools.path("."), tools.jars.join("*")]).map_err(io::Error::other)?;
        Ok(tools)
    }

    pub fn write(&self, files: &[(&str, &str)]) -> io::Result<()> {
        files.iter().try_for_each(|(name, text)| fs::write(self.path(name), text))
    }

    /// Compiles the cluster's program, and the Java among the hosts' `files`.
    pub fn compile_java(&self, files: &[(&str, &str)], watcher: &dyn Watcher) -> Result<(), Error> {
        watcher.step("compiling the consumers");
        let mut javac = jdk_tool("javac");
        javac.args(["-J-XX:TieredStopAtLevel=1", "-J-XX:-UsePerfData", "-proc:none", "-cp"]).arg(&self.classpath);
        javac.args(CLUSTER_FILES.iter().chain(files).map(|(name, _)| name).filter(|name| name.ends_with(".java")));
        self.run(&mut javac, &format!("compile against {} (is it Kafka 4.4?)", self.jars.display()), watcher).map(drop)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// The quick compiler and the serial collector leave the most of a small machine to the scenario.
    pub fn java(&self, class: &str, client_log_level: &str) -> Command {
        let mut java = jdk_tool("java");
        java.current_dir(self.folder.path()).arg("-cp").arg(&self.classpath).args([
            "-XX:TieredStopAtLevel=1",
            "-XX:+UseSerialGC",
            "-XX:-UsePerfData",
            "-XX:MetaspaceSize=256m",
            "-Xms512m",
            "-Xmn96m",
            "-Djava.io.tmpdir=.",
            "-Duser.timezone=UTC",
            "-Dlog4j2.configurationFile=log4j2.properties",
            "-Dorg.slf4j.simpleLogger.showDateTime=true",
            "-Dorg.slf4j.simpleLogger.dateTimeFormat=[yyyy-MM-dd HH:mm:ss,SSS]",
            "-Dorg.slf4j.simpleLogger.log.org.apache.kafka.coordinator.group.GroupMetadataManager=debug",
        ]);
        java.arg(format!("-Dlab.clients={client_log_level}"));
        java.arg(format!("-Dorg.slf4j.simpleLogger.log.org.apache.kafka.clients={client_log_level}")).arg(class);
        java
    }

    pub fn broker_log(&self) -> PathBuf {
        self.path(BROKER_LOG)
    }

    pub fn client_log(&self, client: Client) -> PathBuf {
        self.path(&format!("{client}.log"))
    }

    pub fn logs(&self, clients: impl IntoIterator<Item = Client>) -> io::Result<Vec<(String, Vec<u8>)>> {
        let logs = [self.broker_log()].into_iter().chain(clients.into_iter().map(|client| self.client_log(client)));
        let named = |log: PathBuf| Ok((log.file_name().unwrap_or_default().to_string_lossy().into(), fs::read(&log)?));
        logs.filter(|log| log.exists()).map(named).collect()
    }

    pub fn run(&self, command: &mut Command, what: &str, watcher: &dyn Watcher) -> Result<String, Error> {
        Child::run(command.current_dir(self.folder.path()), what, &self.path("tool.log"), watcher)
    }

    fn check_jdk(&self, watcher: &dyn Watcher) -> Result<(), Error> {
        let needed = "a JDK, version 17 or later";
        let said = self.run(jdk_tool("javac").args(["-J-XX:-UsePerfData", "-version"]), "run javac", watcher);
        let said = said.map_err(|error| absent(error, needed, GET_JDK))?;
        let version = said.lines().find_map(|line| line.strip_prefix("javac ")).unwrap_or("unknown");
        match version.split(['.', '-']).next().and_then(|major| major.parse::<u32>().ok()) {
            Some(17..) => Ok(()),
            _ => Err(Error::Missing { what: format!("{needed}, and this one is {version}"), help: GET_JDK }),
        }
    }

    fn fetch_jars(&self, watcher: &dyn Watcher) -> Result<PathBuf, Error> {
        cached(&format!("kafka-{KAFKA}"), |into| {
            watcher.step(&format!("fetching Kafka {KAFKA} with Maven, once"));
            let mut maven = Command::new(if cfg!(windows) { "mvn.cmd" } else { "mvn" });
            maven.args(["--batch-mode", "--quiet", "dependency:copy-dependencies"]);
            maven.args([format!("-Dkafka.version={KAFKA}"), format!("-DoutputDirectory={}", into.display())]);
            let fetched = self.run(&mut maven, "fetch Kafka with Maven", watcher);
            fetched.map_err(|error| absent(error, "Kafka's jars, or Maven to fetch them", GET_MAVEN))
        })
    }
}

pub fn append(log: &Path) -> io::Result<File> {
    File::options().create(true).append(true).open(log)
}

fn jdk_tool(name: &str) -> Command {
    match std::env::var_os("JAVA_HOME").filter(|home| !home.is_empty()) {
        Some(home) => Command::new(Path::new(&home).join("bin").join(name)),
        None => Command::new(name),
    }
}

fn absent(error: Error, what: &str, help: &'static str) -> Error {
    match error {
        Error::Io(error) if error.kind() == io::ErrorKind::NotFound => Error::Missing { what: what.to_owned(), help },
        other => other,
    }
}

fn jars_in(home: &Path) -> Result<PathBuf, Error> {
    let is_broker = |entry: fs::DirEntry| entry.file_name().to_string_lossy().starts_with("kafka_2.13-");
    let has_broker = |folder: &PathBuf| fs::read_dir(folder).is_ok_and(|entries| entries.flatten().any(is_broker));
    let jars = [home.join("libs"), home.to_owned()].into_iter().find(has_broker);
    Ok(std::path::absolute(jars.ok_or_else(|| Error::NotKafka(home.to_owned()))?)?)
}

/// A folder of the user's cache, which is there whole or not at all.
pub fn cached(name: &str, fill: impl FnOnce(&Path) -> Result<String, Error>) -> Result<PathBuf, Error> {
    let missing = |_| Error::Missing { what: "a folder for its cache".to_owned(), help: "set HOME" };
    let cache = etcetera::choose_base_strategy().map_err(missing)?.cache_dir().join("rebalance-sim");
    let folder = cache.join(name);
    if !folder.exists() {
        fs::create_dir_all(&cache)?;
        let partial = tempfile::tempdir_in(&cache)?;
        fill(partial.path())?;
        // Another `verify` may have been quicker.
        fs::rename(partial.path(), &folder).or_else(|error| if folder.exists() { Ok(()) } else { Err(error) })?;
    }
    Ok(folder)
}
