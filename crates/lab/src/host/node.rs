//! The host that runs on Node.js.

use super::Host;

pub const HOSTS: &[Host] = &[];
