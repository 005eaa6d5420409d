//! Whole numbers that mostly go on as they went, such as offsets and the times of scrapes.

use integer_encoding::VarInt;

/// Each change of slope is a varint, and a straight stretch is a zero and its length.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Packed {
    bytes: Vec<u8>,
    last: i64,
    slope: i64,
    /// The straight stretch at the end, which is not yet in `bytes`.
    straight: i64,
}

impl Packed {
    pub fn push(&mut self, number: i64) {
        let slope = number.wrapping_sub(self.last);
        let bend = slope.wrapping_sub(self.slope);
        (self.last, self.slope) = (number, slope);
        if bend == 0 {
            self.straight += 1;
            return;
        }
        if let length @ 1.. = std::mem::take(&mut self.straight) {
            self.write(0);
            self.write(length);
        }
        self.write(bend);
    }

    pub fn last(&self) -> i64 {
        self.last
    }

    pub fn bytes(&self) -> usize {
        self.bytes.capacity()
    }

    pub fn iter(&self) -> impl Iterator<Item = i64> {
        let (mut bytes, mut tail) = (&self.bytes[..], self.straight);
        let mut read = move || {
            let (number, length) = i64::decode_var(bytes)?;
            bytes = &bytes[length..];
            Some(number)
        };
        let (mut number, mut slope, mut straight) = (0i64, 0i64, 0);
        std::iter::from_fn(move || {
            if straight == 0 {
                match read() {
                    Some(0) => straight = read()?,
                    Some(bend) => (slope, straight) = (slope.wrapping_add(bend), 1),
                    None => straight = Some(std::mem::take(&mut tail)).filter(|&length| length > 0)?,
                }
            }
            (number, straight) = (number.wrapping_add(slope), straight - 1);
            Some(number)
        })
    }

    fn write(&mut self, number: i64) {
        let mut buffer = [0; 10];
        let length = number.encode_var(&mut buffer);
        // Doubling would leave a quarter of all memory unused.
        if self.bytes.capacity() - self.bytes.len() < length {
            self.bytes.reserve_exact(16 + self.bytes.len() / 8);
        }
        self.bytes.extend_from_slice(&buffer[..length]);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::Packed;

    fn packed(numbers: impl IntoIterator<Item = i64>) -> Packed {
        let mut packed = Packed::default();
        numbers.into_iter().for_each(|number| packed.push(number));
        packed
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn numbers_come_back(numbers in prop::collection::vec(prop_oneof![8 => 0..2i64, 1 => any::<i64>()], 0..60)) {
            prop_assert_eq!(Vec::from_iter(packed(numbers.clone()).iter()), numbers);
        }
    }

    #[test]
    fn a_grid_takes_no_room_and_an_offset_little() {
        assert!(packed((0..20_000).map(|index| 1_800_000_000_000 + index * 30_000)).bytes() < 64);
        assert!(packed((0..20_000).map(|index| index * 1_500 + index * index % 31)).bytes() < 30_000);
    }
}
