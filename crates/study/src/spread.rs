use trace::Figure;

/// One figure over several seeds. `None` is the summary's `null`: it never happened, which sorts after every time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spread {
    pub median: Option<f64>,
    pub min: Option<f64>,
    pub max: Option<f64>,
}

impl Spread {
    /// # Panics
    /// If there are no values.
    pub fn of(values: impl IntoIterator<Item = Option<f64>>) -> Self {
        let mut values: Vec<f64> = values.into_iter().map(|value| value.unwrap_or(f64::INFINITY)).collect();
        values.sort_by(f64::total_cmp);
        let last = values.len() - 1;
        let finite = |value: f64| value.is_finite().then_some(value);
        Self {
            median: finite(values[last / 2].midpoint(values[last.div_ceil(2)])),
            min: finite(values[0]),
            max: finite(values[last]),
        }
    }

    /// In a unit that is `divisor` times as large.
    pub fn over(&self, divisor: f64) -> Self {
        let [median, min, max] = [self.median, self.min, self.max].map(|value| Some(value? / divisor));
        Self { median, min, max }
    }

    /// The highest value, except for the lag alert, which is worst when it fires first.
    pub fn worst(&self, figure: Figure) -> Option<f64> {
        if figure == Figure::AlertAt { self.min } else { self.max }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_median_of_an_even_count_lies_between_the_middle_two() {
        let spread = Spread::of([9.0, 1.0, 2.0, 4.0].map(Some));
        assert_eq!(spread, Spread { median: Some(3.0), min: Some(1.0), max: Some(9.0) });
    }

    #[test]
    fn never_is_later_than_any_time() {
        let spread = Spread::of([Some(5.0), None, Some(7.0)]);
        assert_eq!(spread, Spread { median: Some(7.0), min: Some(5.0), max: None });
        assert_eq!(spread.worst(Figure::CaughtUpAt), None);
        assert_eq!(spread.worst(Figure::AlertAt), Some(5.0));
    }
}
