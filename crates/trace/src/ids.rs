/// Offset 0 is the first record that waits or is produced from t = 0 on. A stable start's past is below 0.
pub type Offset = i64;

macro_rules! dense_id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub struct $name(pub u32);

        impl $name {
            #[inline]
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}

dense_id! {
    /// One life of one consumer, numbered in order of starting. A restart keeps the name and gets a new id.
    ConsumerId
}
dense_id! {
    /// A `[consumers.NAME]` table, in the scenario's order.
    PoolId
}
dense_id! {
    /// A topic, in order of name.
    TopicId
}
dense_id! {
    /// A partition, in order of topic and number. Those that a topic gains later have their ids from the start.
    PartitionId
}
