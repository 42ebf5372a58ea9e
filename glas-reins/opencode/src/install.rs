//! OpenCode and ripgrep, as they are installed on the host.

use std::path::Path;

use glas_core::Result;
use glas_core::rein::{Installation, ReinContext};
use glas_core::workspace::Command;
use glas_workspace::agent::Program;

/// Runs a command with the folder `$0` at the end of the `PATH`.
const WITH_PATH: &str = r#"PATH=$PATH:$0 exec "$@""#;

pub(crate) struct Install {
    pub opencode: Program,
    /// OpenCode searches with it, and cannot download it in the sandbox.
    pub ripgrep: Option<Program>,
}

impl Install {
    pub(crate) fn find(configured: Option<&Path>) -> Result<Self> {
        let found =
            Program::find("opencode", configured, "install it with `npm install -g opencode-ai`")?;
        let native = builds()
            .iter()
            .find_map(|build| found.in_package(&format!("opencode-linux-{build}"), "bin/opencode"));
        Ok(Self { opencode: native.unwrap_or(found), ripgrep: Program::find("rg", None, "").ok() })
    }

    /// `opencode` with these arguments, where it finds ripgrep.
    pub(crate) fn command(&self, arguments: &[&str]) -> Command {
        let ripgrep = self.ripgrep.as_ref().and_then(|program| program.path.parent());
        let mut argv = ripgrep.map_or_else(Vec::new, |folder| {
            ["sh", "-c", WITH_PATH, &folder.to_string_lossy()].map(String::from).into()
        });
        argv.extend(self.opencode.argv());
        argv.extend(arguments.iter().map(ToString::to_string));
        Command::new(argv)
    }

    pub(crate) fn tell_what_is_missing(&self, context: &dyn ReinContext) {
        if self.ripgrep.is_none() {
            context.notice("OpenCode's grep and glob tools are off; install ripgrep to have them");
        }
    }

    pub(crate) fn describe(&self) -> Installation {
        let programs = self.ripgrep.iter().chain([&self.opencode]);
        Installation::new(
            self.opencode.package_version(),
            programs.flat_map(Program::read_only).collect(),
        )
    }
}

/// The builds on npm that this processor can run, the best first.
fn builds() -> &'static [&'static str] {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        &["x64", "x64-musl", "x64-baseline", "x64-baseline-musl"]
    } else {
        &["x64-baseline", "x64-baseline-musl"]
    }
    #[cfg(not(target_arch = "x86_64"))]
    &["arm64", "arm64-musl"]
}
