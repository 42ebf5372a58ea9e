//! Workers on Temporal's development server.
#![cfg(test)]

mod faults;
mod worker;
