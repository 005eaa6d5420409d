use trace::Version;

/// What the lab fetches to play one of Kafka's releases.
pub struct Release {
    pub version: Version,
    pub kafka: &'static str,
    /// A Spring for Apache Kafka that runs on this client.
    pub spring: &'static str,
}

/// Each words its coordinator's log and lays out its private fields in its own way, so only these are known to work.
pub const RELEASES: [Release; 3] = [
    Release { version: Version(3, 9), kafka: "3.9.2", spring: "3.3.10" },
    Release { version: Version(4, 0), kafka: "4.0.2", spring: "3.3.10" },
    Release { version: Version(4, 4), kafka: "4.4.0", spring: "4.1.0" },
];

impl Release {
    pub fn find(version: Version) -> Option<&'static Self> {
        RELEASES.iter().find(|release| release.version == version)
    }

    pub fn of(version: Version) -> &'static Self {
        Self::find(version).expect("`fit` refuses other releases")
    }
}
