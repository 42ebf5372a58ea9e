//! `import`, with set-ups written as the other programs' documentation describes them.
#![cfg(test)]

mod bad_input;
mod claude;
mod codex;
mod coding;
mod hermes;
mod openclaw;
mod support;
