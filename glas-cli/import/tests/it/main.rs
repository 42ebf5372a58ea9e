//! `import`, with set-ups written as the two programs' documentation describes them.
#![cfg(test)]

mod bad_input;
mod hermes;
mod openclaw;
mod support;
