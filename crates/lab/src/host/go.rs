//! The hosts that are written in Go.

use super::Host;

pub const HOSTS: &[Host] = &[];
