//! Lints and type-checks the JavaScript and shell files that are not exempt.

use std::io::Read as _;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context as _, Result, ensure};

use crate::provision::{self, Tools};
use crate::{is_test_file, project_files, root, run};

const EXEMPT_LIST: &str = "xtask/unchecked-scripts.txt";

/// It is written beside the packages that it imports, which are outside the checkout.
const ESLINT_CONFIG: &str = r#"import js from "@eslint/js";
import globals from "globals";
export default [
  js.configs.recommended,
  { languageOptions: { globals: { ...globals.browser, ...globals.node } } },
];
"#;

const TSC_FLAGS: &str = "--allowJs --checkJs --strict --noEmit --skipLibCheck --pretty false \
    --target es2023 --module preserve --moduleDetection force --types node";

#[derive(Debug, PartialEq)]
enum Language {
    JavaScript,
    Shell,
}

/// A checker is installed only once there is a file for it.
pub(crate) fn check(tools: &Tools) -> Result<()> {
    let list = fs_err::read_to_string(root().join(EXEMPT_LIST))?;
    let exempt: Vec<_> = list.lines().filter(|line| !line.starts_with('#')).collect();
    let gone: Vec<_> = exempt.iter().copied().filter(|file| !root().join(file).exists()).collect();
    ensure!(gone.is_empty(), "{EXEMPT_LIST} names files that are gone: {}", gone.join(", "));

    let (mut javascript, mut shell) = (Vec::new(), Vec::new());
    for file in project_files("*")?.iter().filter(|file| file.is_file()) {
        let name = file.strip_prefix(root())?;
        let mut start = Vec::new();
        fs_err::File::open(file)?.take(100).read_to_end(&mut start)?;
        match language(name, &String::from_utf8_lossy(&start)) {
            _ if exempt.iter().any(|exempt| name == Path::new(exempt)) => {}
            Some(Language::JavaScript) => javascript.push(name.to_owned()),
            Some(Language::Shell) => shell.push(name.to_owned()),
            None => {}
        }
    }
    let mut source = javascript.clone();
    source.retain(|file| !is_test_file(file));
    eprintln!("Checking {} JavaScript and {} shell files", javascript.len(), shell.len());
    let results =
        [eslint(tools, &javascript), types(tools, &source, &exempt), shellcheck(tools, &shell)];
    let faults: Vec<_> =
        results.into_iter().filter_map(Result::err).map(|error| format!("{error:#}")).collect();
    ensure!(faults.is_empty(), "{}", faults.join("; "));
    Ok(())
}

/// Tells by the name's extension, or by the interpreter that the file's `start` names.
fn language(name: &Path, start: &str) -> Option<Language> {
    let interpreter = start.strip_prefix("#!").and_then(|rest| rest.lines().next());
    let mut words = interpreter.unwrap_or_default().split([' ', '/']);
    match name.extension().and_then(|extension| extension.to_str()) {
        Some("js" | "mjs" | "cjs") => Some(Language::JavaScript),
        Some("sh" | "bash") => Some(Language::Shell),
        _ => words.any(|word| ["sh", "bash", "dash"].contains(&word)).then_some(Language::Shell),
    }
}

fn eslint(tools: &Tools, files: &[PathBuf]) -> Result<()> {
    if files.is_empty() {
        return Ok(());
    }
    let modules = provision::javascript_checkers(tools)?;
    let config = modules.with_file_name("eslint.config.mjs");
    fs_err::write(&config, ESLINT_CONFIG)?;
    let mut eslint = Command::new(modules.join(".bin/eslint"));
    run(eslint.current_dir(root()).args(["--max-warnings=0", "--config"]).arg(config).args(files))
}

fn types(tools: &Tools, files: &[PathBuf], exempt: &[&str]) -> Result<()> {
    if files.is_empty() {
        return Ok(());
    }
    let modules = provision::javascript_checkers(tools)?;
    let mut tsc = Command::new(modules.join(".bin/tsc"));
    tsc.current_dir(root())
        .args(TSC_FLAGS.split(' '))
        .arg("--typeRoots")
        .arg(modules.join("@types"));
    let ended = tsc.args(files).output().context("cannot start `tsc`")?;
    let report = String::from_utf8_lossy(&ended.stdout);
    ensure!(
        ended.status.success() || !report.trim().is_empty(),
        "`tsc` failed: {}",
        String::from_utf8_lossy(&ended.stderr)
    );
    let errors = without_exempt(&report, exempt);
    eprint!("{errors}");
    ensure!(errors.is_empty(), "`tsc` found errors");
    Ok(())
}

/// `tsc` also reports on the exempt files that a checked one imports. An error begins with its
/// file's name, and goes on in indented lines.
fn without_exempt(report: &str, exempt: &[&str]) -> String {
    let mut counts = true;
    let lines = report.split_inclusive('\n').filter(|line| {
        if !line.starts_with(' ') {
            counts = !line.split_once('(').is_some_and(|(file, _)| exempt.contains(&file));
        }
        counts
    });
    lines.collect()
}

fn shellcheck(tools: &Tools, files: &[PathBuf]) -> Result<()> {
    if files.is_empty() {
        return Ok(());
    }
    provision::shellcheck(tools)?;
    run(Command::new("shellcheck").current_dir(root()).args(files))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_is_known_by_its_name_or_its_first_line() {
        for (name, start, expected) in [
            ("a/page.mjs", "", Some(Language::JavaScript)),
            ("a/files.sh", "", Some(Language::Shell)),
            ("hook", "#!/usr/bin/env bash\n", Some(Language::Shell)),
            ("hook", "#!/bin/sh -e\n", Some(Language::Shell)),
            ("hook", "#!/usr/bin/env python3\n# not sh\n", None),
            ("notes.md", "Run /bin/sh\n", None),
        ] {
            assert_eq!(language(Path::new(name), start), expected, "{name}: {start}");
        }
    }

    #[test]
    fn only_errors_in_exempt_files_are_dropped() {
        let kept = "new.js(2,1): error TS2345: Wrong.\n  Why.\nerror TS2688: No types.\n";
        let report = format!("old.js(1,9): error TS7006: Untyped.\n  Why not.\n{kept}");
        assert_eq!(without_exempt(&report, &["old.js"]), kept);
    }
}
