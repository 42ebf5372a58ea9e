//! End-to-end tests of the real binary that need PostgreSQL, sshd or a real model.
#![cfg(test)]

mod company;
mod moving;
mod outages;
mod real_model;
mod released;
mod replicas;
mod scopes;
