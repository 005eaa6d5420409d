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
