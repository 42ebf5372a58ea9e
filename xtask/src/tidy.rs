//! `cargo xtask tidy`: the rules of the layout that no compiler checks.

mod examples;
mod gateway;
mod layers;
mod links;
mod tokens;
mod unit_tests;

use anyhow::{Result, ensure};

/// Reports every fault at once.
pub fn run() -> Result<()> {
    let faults = [
        examples::faults()?,
        gateway::faults()?,
        layers::faults()?,
        links::faults()?,
        unit_tests::faults()?,
    ]
    .concat();
    ensure!(faults.is_empty(), "the tree is not tidy:\n  {}", faults.join("\n  "));
    Ok(())
}
