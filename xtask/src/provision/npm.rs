//! Third-party programs at the versions that the tests pin. No install script of theirs runs.

use std::process::Command;

use super::{Install, Tools};
use crate::run;

/// A folder of the tools, and the packages that go into it.
pub(super) type PackageSet = (&'static str, &'static [&'static str]);

pub(super) const AGENTS: PackageSet = (
    "agents",
    &["@anthropic-ai/claude-code@2.1.358", "@openai/codex@0.177.3", "opencode-ai@1.19.5"],
);
pub(super) const CHECKERS: PackageSet = (
    "checkers",
    &[
        "@eslint/js@9.39.5",
        "@types/node@20.19.43",
        "eslint@9.39.5",
        "globals@17.15.1",
        "typescript@5.9.3",
    ],
);
pub(super) const CONFORMANCE: PackageSet =
    ("conformance", &["@modelcontextprotocol/conformance@0.1.16"]);
pub(super) const BROWSER: PackageSet = ("browser", &["playwright-core@1.64.1"]);
pub(super) const MCP: PackageSet = ("mcp", &["@modelcontextprotocol/server-everything@2026.8.31"]);
pub(super) const OPENCLAW: PackageSet = ("openclaw", &["openclaw@2026.9.6"]);
pub(super) const PACKAGE_MANAGERS: PackageSet = (
    "package-managers",
    &["@yarnpkg/cli-dist@4.19.0", "pnpm-10@npm:pnpm@10.34.10", "pnpm@12.31.0", "yarn@1.22.22"],
);
pub(super) const SLACK: PackageSet = ("slack", &["emulate@0.12.2"]);
pub(super) const TELEGRAM: PackageSet = ("telegram", &["telegram-test-api@4.2.1"]);

/// The list of packages goes into the folder once all of them are installed.
pub(super) fn plan(tools: &Tools, (name, packages): PackageSet) -> Option<Install<'_>> {
    let folder = tools.folder().join(name);
    let (record, wanted) = (folder.join("installed.txt"), packages.join("\n"));
    if fs_err::read_to_string(&record).is_ok_and(|installed| installed == wanted) {
        return None;
    }
    Some(Install::new(format!("{}, with `npm`", packages.join(", ")), move || {
        fs_err::create_dir_all(&folder)?;
        fs_err::write(folder.join("package.json"), "{ \"private\": true }\n")?;
        let flags = ["install", "--ignore-scripts", "--no-audit", "--no-fund", "--save-exact"];
        run(Command::new("npm").args(flags).args(packages).current_dir(&folder))?;
        Ok(fs_err::write(record, wanted)?)
    }))
}
