//! Tests of the real binary, one module a command.

mod support;

mod assign;
mod compare;
mod drill;
mod frame;
mod headroom;
mod sweep;
mod tune;
