//! Tests of the real binary, one module a command.

mod support;

mod answer;
mod assign;
mod check;
mod clients;
mod compare;
mod describe;
mod docs;
mod drill;
mod examples;
mod field_cases;
mod files;
mod findings;
mod frame;
mod gate;
mod golden;
mod headroom;
mod import;
mod incidents;
mod observed;
mod run;
mod scenarios;
mod secrets;
mod server;
mod story;
mod sweep;
mod tune;
mod verdict;
mod verify;
