use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

pub type Stream = ChaCha8Rng;

/// What a stream of chance is used for. The order is part of every result: add at the end.
#[derive(Clone, Copy, Debug)]
pub enum Purpose {
    /// When an event with `every` repeats; one for each event.
    Repeat,
    /// Whom `target = "random"` picks; one for each event.
    Target,
    /// Timer phases of a stable start; one for each member.
    Phase,
    /// The random part of member ids.
    MemberId,
    /// Costs of records and batches; one for each consumer.
    Cost,
    /// Start-up, callback and shutdown times; one for each consumer.
    Lifecycle,
    /// Backoff jitter and thread races; one for each consumer.
    Client,
    Network,
    /// Pod names and order; one for each pool.
    Kubernetes,
    /// When the controller fences a broker and elects leaders.
    Brokers,
    /// Which attempts fail in a `fail` event; one for each consumer.
    Failure,
}

/// Two protocols on one seed compare fairly only if both meet the same faults. With a shared generator, one extra
/// heartbeat would shift every later draw.
pub fn stream(seed: u64, purpose: Purpose, entity: u32) -> Stream {
    let mut stream = Stream::seed_from_u64(seed);
    stream.set_stream(((purpose as u64) << 32) | u64::from(entity));
    stream
}

/// A draw that depends on these numbers alone, for what has to come out the same in whatever order it is asked for.
pub fn scramble<const N: usize>(numbers: [u64; N]) -> u64 {
    let mix = |state: u64, number| rand::rngs::Xoshiro256PlusPlus::seed_from_u64(state ^ number).next_u64();
    numbers.into_iter().fold(0, mix)
}
