//! Finds the JDK, finds or fetches jars, and compiles the lab's Java programs against them.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use trace::Version;

use crate::release::Release;
use crate::tools::{Files, Tools, cached};
use crate::{Error, Watcher};

const SHARED_FILES: Files = &[
    ("Host.java", include_str!("../hosts/Host.java")),
    ("log4j2.properties", include_str!("../hosts/log4j2.properties")),
    ("pom.xml", include_str!("../hosts/pom.xml")),
];
const BROKER_JAR: &str = "kafka_2.13-";

const GET_JDK: &str = "install one, such as Debian's default-jdk-headless or Homebrew's openjdk, or set JAVA_HOME";
const GET_MAVEN: &str = "install Maven. For Kafka alone, --kafka DIR or KAFKA_HOME can name an unpacked one";

pub struct Jdk<'a> {
    tools: &'a Tools,
    /// The user's own Kafka, which serves for its release.
    given: Option<Distribution>,
}

struct Distribution {
    jars: PathBuf,
    /// As in the name of its broker's jar: `4.4.0.jar`.
    release: String,
}

/// A compiled class with a `main`.
pub struct Program {
    class: &'static str,
    classpath: OsString,
}

impl<'a> Jdk<'a> {
    pub fn find(kafka: Option<&Path>, tools: &'a Tools, watcher: &dyn Watcher) -> Result<Self, Error> {
        let given = kafka.map(Distribution::at).transpose()?;
        tools.write(SHARED_FILES)?;
        let needed = "a JDK, version 17 or later";
        let said = tools.run(jdk_tool("javac").args(["-J-XX:-UsePerfData", "-version"]), "run javac", watcher);
        let said = said.map_err(|error| absent(error, needed, GET_JDK))?;
        let version = said.lines().find_map(|line| line.strip_prefix("javac ")).unwrap_or("unknown");
        match version.split(['.', '-']).next().and_then(|major| major.parse::<u32>().ok()) {
            Some(17..) => Ok(Self { tools, given }),
            _ => Err(Error::Missing { what: format!("{needed}, and this one is {version}"), help: GET_JDK }),
        }
    }

    /// Compiles a class, and the written files that it needs, against one release of Kafka and perhaps Spring.
    pub fn compile(
        &self,
        class: &'static str,
        version: Version,
        with_spring: bool,
        watcher: &dyn Watcher,
    ) -> Result<Program, Error> {
        let release = Release::of(version);
        let kafka = match self.given.as_ref().filter(|given| given.release.starts_with(&format!("{version}."))) {
            Some(given) => given.jars.clone(),
            None => self.fetch("kafka", release.kafka, watcher)?,
        };
        let spring = with_spring.then(|| self.fetch("spring-kafka", release.spring, watcher)).transpose()?;
        let classes = self.tools.path(&format!("{class}-{version}"));
        let folders = [classes.clone(), kafka.join("*")].into_iter().chain(spring.map(|jars| jars.join("*")));
        let classpath = std::env::join_paths(folders).map_err(io::Error::other)?;

        watcher.step(&format!("compiling {class}.java for Kafka {version}"));
        let mut javac = jdk_tool("javac");
        javac.args(["-J-XX:TieredStopAtLevel=1", "-J-XX:-UsePerfData", "-proc:none", "-sourcepath", ".", "-d"]);
        javac.arg(classes).arg("-cp").arg(&classpath).arg(format!("{class}.java"));
        self.tools.run(&mut javac, &format!("compile against {}", kafka.display()), watcher)?;
        Ok(Program { class, classpath })
    }

    /// `pom.xml` has a profile for each library.
    fn fetch(&self, library: &str, version: &str, watcher: &dyn Watcher) -> Result<PathBuf, Error> {
        cached(&format!("{library}-{version}"), |into| {
            watcher.step(&format!("fetching {library} {version} with Maven, once"));
            let mut maven = Command::new(if cfg!(windows) { "mvn.cmd" } else { "mvn" });
            maven.args(["--batch-mode", "--quiet", "--activate-profiles", library, "dependency:copy-dependencies"]);
            maven.args([format!("-Dwanted={version}"), format!("-DoutputDirectory={}", into.display())]);
            let fetched = self.tools.run(&mut maven, &format!("fetch {library} with Maven"), watcher);
            fetched.map_err(|error| absent(error, &format!("Maven to fetch {library} {version}"), GET_MAVEN))
        })
    }
}

impl Distribution {
    fn at(home: &Path) -> Result<Self, Error> {
        let release = |entry: fs::DirEntry| Some(entry.file_name().to_str()?.strip_prefix(BROKER_JAR)?.to_owned());
        let look = |folder: PathBuf| Some((fs::read_dir(&folder).ok()?.flatten().find_map(release)?, folder));
        let found = [home.join("libs"), home.to_owned()].into_iter().find_map(look);
        let (release, jars) = found.ok_or_else(|| Error::NotKafka(home.to_owned()))?;
        Ok(Self { jars: std::path::absolute(jars)?, release })
    }
}

impl Program {
    /// The quick compiler and the serial collector leave the most of a small machine to the scenario.
    pub fn command(&self, tools: &Tools, client_log_level: &str) -> Command {
        let mut java = jdk_tool("java");
        java.current_dir(tools.path("")).arg("-cp").arg(&self.classpath).args([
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
        java.arg(format!("-Dorg.slf4j.simpleLogger.log.org.apache.kafka.clients={client_log_level}")).arg(self.class);
        java
    }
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
