//! The time to assign, in the shapes on which `results/assignors.md` compares Kafka and franz-go.

use std::hint::black_box;
use std::time::Duration;

use assignors::{Assignor, Member, Protocol, TopicPartition};
use criterion::{Criterion, SamplingMode, criterion_group, criterion_main};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

struct Shape {
    name: &'static str,
    members: u32,
    partitions: u32,
    topics: u32,
    /// Each member subscribes to a different half of the topics.
    mixed: bool,
}

const SHAPES: [Shape; 5] = [
    Shape { name: "12x96", members: 12, partitions: 96, topics: 1, mixed: false },
    Shape { name: "1000x10000", members: 1_000, partitions: 10_000, topics: 100, mixed: false },
    Shape { name: "10000x100000", members: 10_000, partitions: 100_000, topics: 100, mixed: false },
    Shape { name: "2000x1000000", members: 2_000, partitions: 1_000_000, topics: 500, mixed: false },
    Shape { name: "mixed", members: 1_000, partitions: 10_000, topics: 100, mixed: true },
];

/// Each is coprime with 100, so a member that strides through the topics meets none twice.
const STRIDES: [u32; 11] = [1, 3, 7, 9, 11, 13, 17, 19, 21, 23, 27];

struct Consumer {
    id: String,
    topics: Vec<u32>,
    owned: Vec<TopicPartition>,
}

impl Shape {
    /// One member of a balanced group, with its share if it `owns`.
    fn consumer(&self, index: u32, owns: bool) -> Consumer {
        let per_topic = self.partitions / self.topics;
        let (mut topics, mut owned): (Vec<_>, Vec<_>);
        if self.mixed {
            let hundred = index / 100;
            topics = (0..50).map(|step| (index + step * STRIDES[hundred as usize]) % self.topics).collect();
            let numbered = topics[..10].iter().zip(10 * hundred..);
            owned = numbered.map(|(&topic, partition)| TopicPartition { topic, partition }).collect();
        } else {
            topics = (0..self.topics).collect();
            let places = (index..self.partitions).step_by(self.members as usize);
            owned =
                places.map(|place| TopicPartition { topic: place / per_topic, partition: place % per_topic }).collect();
        }
        topics.sort_unstable();
        owned.sort_unstable();
        Consumer { id: format!("member-{index:05}"), topics, owned: if owns { owned } else { Vec::new() } }
    }

    /// Shuffled, since members that came sorted would spare the assignors their sorting.
    fn consumers(&self, one_joins: bool) -> Vec<Consumer> {
        let mut consumers: Vec<_> = (0..self.members).map(|index| self.consumer(index, one_joins)).collect();
        consumers.extend(one_joins.then(|| self.consumer(self.members, false)));
        consumers.shuffle(&mut ChaCha8Rng::seed_from_u64(1));
        consumers
    }
}

/// A group's leader has to compare the subscriptions; a broker is told whether they are equal, and shares them.
fn members<'a>(consumers: &'a [Consumer], shape: &Shape, assignor: Assignor) -> Vec<Member<'a>> {
    let shared = !shape.mixed && assignor.protocol() == Protocol::Consumer;
    let member = |consumer: &'a Consumer| Member {
        owned: &consumer.owned,
        generation: if consumer.owned.is_empty() { -1 } else { 1 },
        ..Member::new(&consumer.id, if shared { &consumers[0].topics } else { &consumer.topics })
    };
    consumers.iter().map(member).collect()
}

fn assign(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("assign");
    group.sampling_mode(SamplingMode::Flat);
    for shape in &SHAPES {
        let topics = vec![shape.partitions / shape.topics; shape.topics as usize];
        for (state, one_joins) in [("fresh", false), ("one-joins", true)] {
            let consumers = shape.consumers(one_joins);
            for assignor in Assignor::ALL {
                let members = members(&consumers, shape, assignor);
                group.bench_function(format!("{}/{}/{state}", shape.name, assignor.name()), |bencher| {
                    bencher.iter(|| assignor.assign(black_box(&topics), black_box(&members)));
                });
            }
        }
    }
    group.finish();
}

criterion_group! {
    name = benches;
    config = Criterion::default()
        .sample_size(10)
        .nresamples(2_000)
        .warm_up_time(Duration::from_millis(100))
        .measurement_time(Duration::from_millis(400));
    targets = assign
}
criterion_main!(benches);
