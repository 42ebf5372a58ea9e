//! The tools, against a real workspace of the host provider.
#![cfg(test)]

mod background;
mod background_policy;
mod conformance;
mod editing;
mod fixture;
mod images;
mod plans;
mod reading;
mod searching;
mod series;
mod shell;

use glas_sandbox_host as _;
use glas_tool_workspace as _;
