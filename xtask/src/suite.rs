//! Builds the test programs of all crates, and runs several of them at a time.
//!
//! `cargo test` runs one program after another, which leaves the cores idle while the last tests
//! of each wait for other processes.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::time::Instant;

use anyhow::{Result, ensure};

use crate::cargo::{self, Build, Executable, on_workspace};
use crate::provision::Tools;
use crate::{files_below, root};

const PROGRAMS_AT_ONCE: usize = 2;

/// Test programs that have been built, and the `glas-harness` that they drive.
pub(crate) struct Suite {
    tests: Vec<Executable>,
    binary: PathBuf,
}

impl Suite {
    /// The unit tests and each crate's `tests/it`.
    pub(crate) fn quick() -> Result<Self> {
        Self::build(&mut on_workspace("test", Build::Quick)?)
    }

    /// Each crate's `tests/large`.
    pub(crate) fn large() -> Result<Self> {
        Self::build(on_workspace("test", Build::Complete)?.args(["--test", "large"]))
    }

    fn build(cargo_test: &mut Command) -> Result<Self> {
        let mut tests = cargo::executables(cargo_test.arg("--no-run"))?;
        let binary = cargo::find(&tests, "glas-harness")?;
        tests.retain(|built| built.is_test);
        // The longest should start first, and the number of files is a fair guess at that.
        tests.sort_by_cached_key(|test| {
            let sources = files_below(&test.package.join("tests").join(&test.target));
            (Reverse(sources.map_or(0, |files| files.len())), test.package.clone())
        });
        Ok(Self { tests, binary })
    }

    /// Drops all programs but those of the crates in `folders`.
    pub(crate) fn keep_only(&mut self, folders: &[&str]) {
        self.tests.retain(|test| folders.iter().any(|folder| test.package.ends_with(folder)));
    }

    pub(crate) fn programs(&self) -> impl Iterator<Item = &Path> {
        self.tests.iter().map(|test| &*test.path).chain([&*self.binary])
    }

    /// Runs every test program by the command that `launch` makes of its path.
    pub(crate) fn run(
        &self,
        tools: &Tools,
        launch: impl Fn(&Path) -> Command + Sync,
    ) -> Result<()> {
        let next = AtomicUsize::new(0);
        let (report, failures) = mpsc::channel();
        std::thread::scope(|scope| {
            for _ in 0..PROGRAMS_AT_ONCE {
                scope.spawn(|| {
                    while let Some(test) = self.tests.get(next.fetch_add(1, Ordering::Relaxed)) {
                        if let Err(error) = self.run_one(test, launch(&test.path), tools) {
                            let _ = report.send(format!("{}: {error:#}", label(test)));
                        }
                    }
                });
            }
        });
        let failures: Vec<_> = failures.try_iter().collect();
        ensure!(failures.is_empty(), "tests failed in\n  {}", failures.join("\n  "));
        Ok(())
    }

    /// Prints the program's summary, or all of its output if it fails.
    fn run_one(&self, test: &Executable, mut command: Command, tools: &Tools) -> Result<()> {
        // A file, since a process that a failed test leaves behind would keep a pipe open.
        let log = tempfile::NamedTempFile::new()?;
        command
            .arg("--quiet")
            .current_dir(&test.package)
            .env("CARGO_MANIFEST_DIR", &test.package)
            .env("INSTA_WORKSPACE_ROOT", root())
            .env(Tools::VARIABLE, tools.folder())
            .env(cargo::BINARY_VARIABLE, &self.binary)
            .envs(std::env::var_os("RUST_TEST_THREADS").map(|count| ("RUST_TEST_THREADS", count)))
            .stdin(Stdio::null())
            .stdout(log.as_file().try_clone()?)
            .stderr(log.as_file().try_clone()?);
        let started = Instant::now();
        let status = command.status()?;
        let output = String::from_utf8_lossy(&fs_err::read(log.path())?).into_owned();
        let summary = output.lines().rfind(|line| line.starts_with("test result: "));
        let shown = match summary.and_then(|line| line.split(';').next()) {
            Some(passed) if status.success() => passed.trim_start_matches("test result: "),
            _ => &output,
        };
        eprintln!("{} ({:.0} s): {shown}", label(test), started.elapsed().as_secs_f64());
        ensure!(status.success(), "{status}");
        Ok(())
    }
}

fn label(test: &Executable) -> String {
    let package = test.package.strip_prefix(root()).unwrap_or(&test.package);
    format!("{}, {}", package.display(), test.target)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_program_runs_with_the_binary_and_each_failure_is_named() {
        let folder = tempfile::tempdir().unwrap();
        let test = |name: &str, code: u8| {
            let path = folder.path().join(name);
            let script = format!("echo \"${}\" > {name}.ran; exit {code}", cargo::BINARY_VARIABLE);
            fs_err::write(&path, script).unwrap();
            Executable { path, package: folder.path().into(), target: name.into(), is_test: true }
        };
        let tests = vec![test("a", 1), test("b", 0), test("c", 0), test("d", 101)];
        let suite = Suite { tests, binary: "/built/glas-harness".into() };
        let ended = suite.run(&Tools::locate().unwrap(), |script| {
            let mut shell = Command::new("sh");
            shell.arg(script);
            shell
        });
        let error = ended.unwrap_err().to_string();
        for (name, has_failed) in [("a", true), ("b", false), ("c", false), ("d", true)] {
            assert_eq!(error.contains(&format!(", {name}: exit")), has_failed, "{error}");
            let seen = fs_err::read_to_string(folder.path().join(format!("{name}.ran"))).unwrap();
            assert_eq!(seen, "/built/glas-harness\n");
        }
    }
}
