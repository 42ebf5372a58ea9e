//! The tools with which an agent plans, asks and delegates, in runs of the real binary.
#![cfg(test)]

mod planning;
mod subagents;
mod withheld;
