//! What the development commands are made of.

#![expect(clippy::print_stderr, reason = "progress is these commands' output")]

pub mod cargo;
pub mod features;
pub mod fuzz;
mod kit;
pub mod new;
mod ordinary_user;
pub mod provision;
mod release;
pub mod scratch;
mod scripts;
mod suite;
pub mod test;
pub mod tidy;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

use anyhow::{Context as _, Result, ensure};

/// The crates that the user docs tell programs to depend on.
const PUBLIC_CRATES: [&str; 8] = [
    "glas-cli",
    "glas-conversation",
    "glas-core",
    "glas-http",
    "glas-print",
    "glas-report",
    "glas-testkit",
    "glas-workspace",
];

/// The one extension that builds on another.
const BUILDS_ON: (&str, &str) = ("glas-sandbox-sand-boxer", "glas-sandbox-ssh");

/// The checkout.
pub fn root() -> &'static Path {
    let xtask = Path::new(env!("CARGO_MANIFEST_DIR"));
    xtask.parent().unwrap_or(xtask)
}

/// Ends a command: an error is printed with its causes, and without a backtrace.
pub fn exit(result: Result<()>) -> ExitCode {
    let Err(error) = result else { return ExitCode::SUCCESS };
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}

/// Announces a step.
pub fn heading(text: &str) {
    eprintln!("\n== {text}");
}

/// Runs a program that must succeed, and lets it print.
pub fn run(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| format!("cannot start {}", name(command)))?;
    ensure!(status.success(), "{} failed ({status})", name(command));
    Ok(())
}

/// The standard output of a program that must succeed.
pub fn output(command: &mut Command) -> Result<String> {
    let ended = command.stderr(Stdio::inherit()).output();
    let ended = ended.with_context(|| format!("cannot start {}", name(command)))?;
    ensure!(ended.status.success(), "{} failed ({})", name(command), ended.status);
    Ok(String::from_utf8(ended.stdout)?)
}

/// Every file below `folder`, in order.
pub fn files_below(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs_err::read_dir(folder)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            files.extend(files_below(&entry.path())?);
        } else {
            files.push(entry.path());
        }
    }
    files.sort();
    Ok(files)
}

/// The checkout's files that fit a pattern such as `*.md`, leaving out what git ignores.
pub fn project_files(pattern: &str) -> Result<Vec<PathBuf>> {
    let mut git = Command::new("git");
    git.current_dir(root()).args(["ls-files", "-z", "--cached", "--others", "--exclude-standard"]);
    let listed = output(git.arg(pattern))?;
    let files = listed.split_terminator('\0').map(|file| root().join(file));
    Ok(files.filter(|file| file.exists()).collect())
}

/// Whether a file of the checkout is below a folder named `tests`.
fn is_test_file(file: &Path) -> bool {
    file.strip_prefix(root()).unwrap_or(file).iter().any(|name| name == "tests")
}

/// Removes a folder that may not be there.
pub fn clear(folder: &Path) -> Result<()> {
    if folder.exists() {
        fs_err::remove_dir_all(folder)?;
    }
    Ok(())
}

/// Whether a program starts and succeeds. It prints nothing.
fn succeeds(command: &mut Command) -> bool {
    command.output().is_ok_and(|ended| ended.status.success())
}

pub fn is_root() -> Result<bool> {
    Ok(output(Command::new("id").arg("-u"))?.trim() == "0")
}

fn name(command: &Command) -> String {
    let program = Path::new(command.get_program()).file_name().into_iter();
    let words = program.chain(command.get_args().take(1)).map(|word| word.to_string_lossy());
    format!("`{}`", words.collect::<Vec<_>>().join(" "))
}
