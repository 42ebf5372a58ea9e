//! Programs that the tests find at one known path: a link to one on `PATH`, or else conda-forge's.

use std::path::Path;
use std::process::Command;

use anyhow::Context as _;

use super::{Install, Tools, conda, link};
use crate::succeeds;

/// Recent enough for the MCP conformance suite and for `openclaw`.
pub(super) const NODE: CondaProgram = CondaProgram {
    name: "node",
    probe: &[
        "-e",
        "const [a, b] = process.versions.node.split('.'); process.exit(a == 24 && b > 15 || a > 25 ? 0 : 1)",
    ],
    wanted: "Node.js 24.16, or 26",
    package: "nodejs=24.16",
    download: "Node.js 24 from conda-forge (about 200 MB)",
};

/// The SMTP server of the e-mail tests.
pub(super) const MAILPIT: CondaProgram = CondaProgram {
    name: "mailpit",
    probe: &["--help"],
    wanted: "mailpit",
    package: "mailpit=1.30.1",
    download: "Mailpit from conda-forge",
};

/// It is Temporal's development server too.
pub(super) const TEMPORAL: CondaProgram = CondaProgram {
    name: "temporal",
    probe: &["server", "start-dev", "--help"],
    wanted: "Temporal's `temporal` command",
    package: "temporalio-cli=1.7.0",
    download: "Temporal's command from conda-forge (about 600 MB)",
};

pub(super) const CARGO_DENY: CondaProgram = CondaProgram {
    name: "cargo-deny",
    probe: &["--version"],
    wanted: "cargo-deny",
    package: "cargo-deny=0.19.0",
    download: "cargo-deny from conda-forge",
};

pub(super) struct CondaProgram {
    name: &'static str,
    /// Arguments with which the program succeeds only if its version will do.
    probe: &'static [&'static str],
    wanted: &'static str,
    package: &'static str,
    download: &'static str,
}

pub(super) fn plan<'a>(tools: &Tools, program: &'a CondaProgram) -> Option<Install<'a>> {
    let will_do = |path: &Path| succeeds(Command::new(path).args(program.probe));
    let prefix = tools.folder().join(program.name);
    if will_do(&prefix.join("bin").join(program.name)) {
        return None;
    }
    if let Some(found) = which::which(program.name).ok().filter(|found| will_do(found)) {
        let what = format!("a link to {}", found.display());
        return Some(Install::new(what, move || link(&found, &prefix, program.name)));
    }
    Some(Install::new(program.download, move || {
        let fix = || format!("put {} on PATH, or install micromamba", program.wanted);
        conda::create(conda::manager().with_context(fix)?, &prefix, program.package)
    }))
}
