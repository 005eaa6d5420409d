mod fuzz;
mod logs;
mod manifests;
mod real;
mod samples;
mod settings;
mod slips;
mod support;
