//! `cargo xtask test`: the quick check, and with `--all` everything that a change must pass.

use std::process::Command;
use std::time::Instant;

use anyhow::{Result, bail, ensure};

use crate::cargo::{self, Build, cargo, on_workspace};
use crate::provision::{self, Purpose, Tools};
use crate::suite::Suite;
use crate::{
    PUBLIC_CRATES, features, heading, kit, ordinary_user, project_files, release, root, scripts,
    tidy,
};

type Step = (&'static str, fn(&Tools) -> Result<()>);

/// These need only small programs, and all that they compile has one set of features.
const QUICK_STEPS: [Step; 8] = [
    ("format", |_| {
        let templates = project_files("xtask/templates/*.rs")?;
        crate::run(cargo("fmt").args(["--all", "--check", "--"]).args(templates))
    }),
    ("python", python),
    ("scripts", scripts::check),
    ("tidy", |_| tidy::run()),
    // `--lib` would select the slow crate. The others are linted because these targets need them.
    ("clippy", |_| clippy(Build::Quick, &["--bins", "--tests", "--examples"])),
    ("codegen", |_| cargo::run_task("codegen", Build::Quick, &["--check-linked"])),
    ("tests", quick_tests),
    ("fuzz-seeds", |_| cargo::run_task("fuzz", Build::Quick, &[])),
];

/// What `--all` adds.
const FURTHER_STEPS: [Step; 8] = [
    ("clippy-all", |_| clippy(Build::Complete, &["--lib", "--test", "large"])),
    ("rustdoc", |_| {
        let mut doc = cargo("doc");
        doc.args(["--locked", "--no-deps", "--lib"])
            .args(PUBLIC_CRATES.map(|name| format!("--package={name}")));
        crate::run(doc.env("RUSTDOCFLAGS", "-D warnings"))
    }),
    ("features", |_| features::check()),
    ("codegen-all", |_| cargo::run_task("codegen", Build::Complete, &["--check"])),
    ("large-tests", large_tests),
    ("ordinary-user", ordinary_user::run_tests),
    ("release", release::check),
    ("kit", |_| kit::test()),
];

/// Runs the steps that `arguments` choose. One that fails does not stop the others.
pub fn run(arguments: &[&str]) -> Result<()> {
    let (mut failed, mut installed, tools) = (Vec::new(), None, Tools::locate()?);
    for (name, step) in choose(arguments)? {
        // The large programs come only after the quick steps, so that CI shows those to need none.
        if installed.replace(purpose(name)) != Some(purpose(name)) {
            provision::install(purpose(name))?;
        }
        heading(name);
        let started = Instant::now();
        match step(&tools) {
            Ok(()) => eprintln!("{name}: done in {:.0} s", started.elapsed().as_secs_f64()),
            Err(error) => {
                eprintln!("{name}: {error:#}");
                failed.push(name);
            }
        }
    }
    ensure!(
        failed.is_empty(),
        "some steps failed; repeat them with `cargo xtask test {}`",
        failed.join(" ")
    );
    heading("Every step passed");
    if arguments.is_empty() {
        eprintln!("`cargo xtask test --all` adds the checks that need large programs.");
    }
    Ok(())
}

/// What must be installed for a step.
fn purpose(step: &str) -> Purpose {
    let is_quick = QUICK_STEPS.iter().any(|(name, _)| *name == step);
    if is_quick { Purpose::QuickChecks } else { Purpose::AllChecks }
}

fn choose(arguments: &[&str]) -> Result<Vec<Step>> {
    let mut steps = [QUICK_STEPS.as_slice(), &FURTHER_STEPS].concat();
    let names: Vec<_> = steps.iter().map(|(name, _)| *name).collect();
    if let Some(unknown) = arguments.iter().find(|word| **word != "--all" && !names.contains(word))
    {
        bail!("there is no step `{unknown}`; give `--all`, or some of {}", names.join(", "));
    }
    steps.retain(|(name, _)| match arguments {
        [] => purpose(name) == Purpose::QuickChecks,
        _ => arguments.contains(&"--all") || arguments.contains(name),
    });
    Ok(steps)
}

fn clippy(build: Build, targets: &[&str]) -> Result<()> {
    crate::run(on_workspace("clippy", build)?.args(targets).args(["--", "-D", "warnings"]))
}

fn quick_tests(tools: &Tools) -> Result<()> {
    let programs = Suite::quick()?.run(tools, |program| Command::new(program));
    // Only a documentation test has a file's name in its own. `--doc` would compile the slow crate.
    let mut documentation = on_workspace("test", Build::Quick)?;
    let report = documentation.args(["--quiet", "--no-fail-fast", "--", ".rs"]).output()?;
    let (stdout, stderr) =
        (String::from_utf8_lossy(&report.stdout), String::from_utf8_lossy(&report.stderr));
    let results = stdout.lines().filter_map(|line| line.strip_prefix("test result: ok. "));
    let passed: usize =
        results.filter_map(|line| line.split(' ').next()?.parse::<usize>().ok()).sum();
    ensure!(report.status.success() && passed > 0, "documentation tests failed:\n{stdout}{stderr}");
    eprintln!("documentation: ok. {passed} passed");
    programs
}

fn large_tests(tools: &Tools) -> Result<()> {
    let mut suite = Suite::large()?;
    if crate::is_root()? {
        // `ordinary-user` runs them all. These have programs that behave otherwise for root.
        suite.keep_only(&["glas-reins/claude-code", "glas-reins/codex", "glas-sandbox/ssh"]);
    }
    suite.run(tools, |program| Command::new(program))
}

fn python(tools: &Tools) -> Result<()> {
    let files = project_files("*.py")?;
    // Tests need no annotations.
    let mut source = files.clone();
    source.retain(|file| !crate::is_test_file(file));
    for (arguments, files) in [
        (&["ruff", "format", "--check"][..], &files),
        (&["ruff", "check"], &files),
        (&["mypy"], &source),
    ] {
        let mut python = Command::new(tools.python());
        crate::run(python.current_dir(root()).arg("-m").args(arguments).args(files))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn large_programs_are_installed_only_for_a_step_that_all_adds() {
        let chosen = |arguments: &[&str]| {
            let steps = choose(arguments).unwrap();
            (steps.len(), steps.iter().any(|(name, _)| purpose(name) == Purpose::AllChecks))
        };
        assert_eq!(chosen(&[]), (QUICK_STEPS.len(), false));
        assert_eq!(chosen(&["tests", "format"]), (2, false));
        assert_eq!(chosen(&["tests", "large-tests"]), (2, true));
        assert_eq!(chosen(&["--all"]), (QUICK_STEPS.len() + FURTHER_STEPS.len(), true));
        assert!(choose(&["--all", "test"]).is_err());
    }
}
