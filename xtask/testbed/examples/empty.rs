//! Does nothing. `xtask/src/cargo.rs` says why it is built with the binary.

fn main() {}
