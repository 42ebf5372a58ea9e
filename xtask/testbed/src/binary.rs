//! Finds a `glas-harness` that has the current code.

use std::sync::LazyLock;

use xtask::cargo::{self, Build};

/// The path of the binary under test.
///
/// Cargo builds a binary only for the tests of its own crate, so the first call has cargo bring it
/// up to date. `cargo xtask test` has just built it and names it in a variable instead, because
/// cargo cannot run when the tests run as another user.
pub fn binary() -> &'static str {
    static BINARY: LazyLock<Result<String, String>> = LazyLock::new(|| {
        std::env::var(cargo::BINARY_VARIABLE).or_else(|_| {
            let path = cargo::build_binary(build()).map_err(|error| format!("{error:#}"))?;
            Ok(path.display().to_string())
        })
    });
    BINARY.as_deref().unwrap_or_else(|error| panic!("cannot build glas-harness: {error}"))
}

/// The quick build, unless that lacks the crate under test.
fn build() -> Build {
    let package = std::env::var("CARGO_PKG_NAME").unwrap_or_default();
    if package.strip_prefix("glas-") == Some(cargo::SLOW_FEATURE) {
        Build::Complete
    } else {
        Build::Quick
    }
}
