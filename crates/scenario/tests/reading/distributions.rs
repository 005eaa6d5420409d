use rebalance_sim_scenario::Distribution;
use trace::{Purpose, stream};

fn all() -> [Distribution; 3] {
    [
        Distribution::from_percentiles(60.0, 800.0),
        Distribution::Uniform { min: 10.0, max: 300.0 },
        Distribution::Exponential { mean: 90.0 },
    ]
}

#[track_caller]
fn assert_near(found: f64, expected: f64, share: f64) {
    assert!((found - expected).abs() <= share * expected, "{found} is not near {expected}");
}

#[test]
fn the_quantile_inverts_the_cdf() {
    assert_near(all()[0].quantile(0.99), 800.0, 1e-12);
    // The 99th percentile of the standard normal distribution, from tables.
    assert_near(
        Distribution::LogNormal { mu: 0.0, sigma: 1.0 }.quantile(0.99),
        libm::exp(2.326_347_874_040_841),
        1e-12,
    );
    for distribution in all() {
        for share in [1e-6, 0.1, 0.5, 0.9, 1.0 - 1e-9] {
            assert_near(distribution.cdf(distribution.quantile(share)), share, 1e-9);
        }
    }
}

#[test]
fn the_moments_agree_with_draws() {
    for distribution in all() {
        let mut chance = stream(1, Purpose::Cost, 0);
        let draws: Vec<f64> = (0..100_000).map(|_| distribution.draw(&mut chance)).collect();
        let below: Vec<f64> = draws.iter().copied().filter(|&draw| draw <= 200.0).collect();
        let capped: Vec<f64> = draws.iter().map(|draw| draw.min(200.0)).collect();
        assert_near(draws.iter().sum::<f64>() / 1e5, distribution.mean(), 0.02);
        for (sample, moments) in [(below, distribution.below(200.0)), (capped, distribution.capped(200.0))] {
            let mean = sample.iter().sum::<f64>() / sample.len() as f64;
            let variance = sample.iter().map(|draw| (draw - mean) * (draw - mean)).sum::<f64>() / sample.len() as f64;
            assert_near(mean, moments.mean, 0.01);
            assert_near(variance, moments.variance, 0.02);
        }
    }
}
