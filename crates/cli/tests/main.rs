//! Tests of the real binary, one module a command.

mod support;

mod assign;
mod frame;
