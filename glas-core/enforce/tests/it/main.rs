//! The tool pipeline on a real store and real files, with no sandbox and no gateway.
#![cfg(test)]

mod approvals;
mod attribution;
mod budget;
mod lost_checkpoints;
mod policies;
mod rollback;
mod support;
