//! A virtual environment with pinned Python packages.

use std::process::Command;

use anyhow::{Result, ensure};

use super::{Install, Tools};
use crate::{root, run, succeeds};

pub(super) const CONVERTER: &str = "convert-requirements.txt";
pub(super) const QUICK_CHECKS: &str = "quick-requirements.txt";
pub(super) const LARGE_TESTS: &str = "large-requirements.txt";
pub(super) const HERMES: &str = "hermes-requirements.txt";

/// A copy of each requirements file goes into the environment once all of it is installed.
pub(super) fn plan(tools: &Tools, name: &str, files: &[&str]) -> Result<Option<Install<'static>>> {
    let venv = tools.folder().join(name);
    let python = venv.join("bin/python");
    let usable = !files.is_empty() && succeeds(Command::new(&python).args(["-c", "import pip"]));
    let (mut pins, mut copies) = (Vec::new(), Vec::new());
    for file in files {
        let wanted = fs_err::read_to_string(root().join("xtask/python").join(file))?;
        let copy = venv.join(file);
        if !usable || fs_err::read_to_string(&copy).ok().as_ref() != Some(&wanted) {
            pins.extend(wanted.split_whitespace().map(str::to_owned));
            copies.push((copy, wanted));
        }
    }
    if pins.is_empty() {
        return Ok(None);
    }
    let what = format!("{}, with `pip` in a virtual environment", pins.join(", "));
    Ok(Some(Install::new(what, move || {
        if !usable {
            let recent = ["-c", "import sys; sys.exit(sys.version_info < (3, 11))"];
            ensure!(
                succeeds(Command::new("python3").args(recent)),
                "`python3` must be 3.11 or later"
            );
            run(Command::new("python3").args(["-m", "venv", "--clear"]).arg(venv))?;
        }
        // Building from source would run the package's own code.
        run(Command::new(python).args(["-m", "pip", "install", "--only-binary=:all:"]).args(pins))?;
        copies.into_iter().try_for_each(|(copy, wanted)| Ok(fs_err::write(copy, wanted)?))
    })))
}
