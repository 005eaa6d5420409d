use std::fmt;

/// A release of Kafka, or of a client. Patch releases fix bugs, which are not modelled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u8, pub u8);

impl Version {
    pub const OLDEST: Self = Self(3, 0);
    pub const NEWEST: Self = Self(4, 4);
    /// KIP-848 came as a preview.
    pub const KIP_848_PREVIEW: Self = Self(3, 7);
    pub const KIP_848: Self = Self(4, 0);
    /// KIP-814: a static leader that restarts is told that it still leads. Broker and client both need it.
    pub const KIP_814: Self = Self(3, 2);
    /// KIP-951: a broker that has ceased to lead a partition names the new leader. Broker and client both need it.
    pub const KIP_951: Self = Self(3, 7);

    /// sarama's first release from its present home, its first that rebalances cooperatively, and its newest.
    pub const SARAMA_OLDEST: Self = Self(1, 40);
    pub const SARAMA_COOPERATIVE: Self = Self(1, 61);
    pub const SARAMA_NEWEST: Self = Self(1, 62);

    /// Whether there was such a release of Kafka, between the oldest and the newest.
    pub fn is_known(self) -> bool {
        (Self::OLDEST..=Self(3, 9)).contains(&self) || (Self(4, 0)..=Self::NEWEST).contains(&self)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}
