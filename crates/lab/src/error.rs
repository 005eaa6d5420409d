use std::io;
use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// One machine cannot play this scenario.
    #[error("{why}")]
    Refused { why: String, help: String },
    #[error("{} holds no Kafka: there is no kafka_2.13-*.jar in it or in its libs folder", .0.display())]
    NotKafka(PathBuf),
    #[error("verify needs {what}")]
    Missing { what: String, help: &'static str },
    /// `log` is the end of what the program wrote.
    #[error("{what}\n{log}")]
    Failed { what: String, log: String },
    /// The real consumers never came to be the stable group that the scenario starts from.
    #[error("{0}")]
    NotFormed(String),
    #[error("interrupted; Kafka has been stopped and its folder removed")]
    Interrupted,
    #[error("cannot set up Kafka: {0}")]
    Io(#[from] io::Error),
}

impl Error {
    /// What to do next.
    pub fn help(&self) -> Option<&str> {
        match self {
            Self::Refused { help, .. } => Some(help),
            Self::Missing { help, .. } => Some(help),
            Self::NotKafka(_) => Some("name an unpacked Kafka, or leave out --kafka and KAFKA_HOME to have it fetched"),
            Self::NotFormed(_) => Some("add --set start=cold, which makes the forming part of the run"),
            _ => None,
        }
    }
}
