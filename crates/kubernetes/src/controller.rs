use scenario::Amount;

use crate::PodId;
use crate::pod::Template;

/// The desired state that a controller works towards.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Desired {
    pub replicas: u32,
    pub template: Template,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum PodChange {
    Create { ordinal: u32, template: Template },
    Delete(PodId),
}

pub(crate) fn pods_rounded_up(amount: Amount, replicas: u32) -> u32 {
    pods(amount, replicas, 99)
}

pub(crate) fn pods_rounded_down(amount: Amount, replicas: u32) -> u32 {
    pods(amount, replicas, 0)
}

fn pods(amount: Amount, replicas: u32, rounding: u64) -> u32 {
    match amount {
        Amount::Pods(pods) => pods.min(replicas),
        Amount::Percent(percent) => ((u64::from(replicas) * u64::from(percent.min(100)) + rounding) / 100) as u32,
    }
}
