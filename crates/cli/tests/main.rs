//! Tests of the real binary, one module a command.

mod check;
mod import;
mod support;

mod answer;
mod assign;
mod compare;
mod describe;
mod docs;
mod drill;
mod examples;
mod files;
mod frame;
mod headroom;
mod run;
mod scenarios;
mod sweep;
mod tune;
mod verify;
