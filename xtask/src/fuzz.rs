//! `cargo xtask fuzz`: libFuzzer on the parsers, with the stable compiler.

use std::process::Command;

use anyhow::{Context as _, Result, ensure};

use crate::cargo::{cargo, executables};
use crate::{heading, output, run};

const COVERAGE: &str = "--cfg fuzzing -Cpasses=sancov-module \
    -Cllvm-args=-sanitizer-coverage-level=4 -Cllvm-args=-sanitizer-coverage-inline-8bit-counters \
    -Cllvm-args=-sanitizer-coverage-pc-table -Cllvm-args=-sanitizer-coverage-trace-compares";
/// An input that needs more seconds or memory than this is a finding.
const LIMITS: [&str; 3] = ["-timeout=5", "-rss_limit_mb=1024", "-max_len=16384"];
/// Inputs name files and hosts, so the fuzzer gets none of this machine's.
const NAMESPACE: &str = "--unshare-all --die-with-parent --clearenv --ro-bind /usr /usr \
    --symlink usr/lib /lib --symlink usr/lib64 /lib64 --proc /proc --dev /dev --tmpfs /tmp \
    --setenv HOME /tmp --chdir /work";

/// Fuzzes each of `targets`, or all, for that many seconds. Each keeps its corpus for the next time.
pub fn run_for(seconds: u32, targets: &[&str]) -> Result<()> {
    heading("Building the fuzzer");
    let mut cargo = cargo("build");
    // With a target named, build scripts are not instrumented.
    cargo.args(["--locked", "--package=xtask", "--example=fuzz", "--target=host-tuple"]);
    cargo.env("RUSTFLAGS", COVERAGE).env("CARGO_PROFILE_DEV_OPT_LEVEL", "1");
    let built = executables(cargo.env("CARGO_INCREMENTAL", "0"))?;
    let fuzzer = built.iter().map(|built| &built.path).find(|path| path.ends_with("fuzz"));
    let fuzzer = fuzzer.context("cargo did not build the fuzzer")?;
    let known = output(&mut Command::new(fuzzer))?;
    let targets = if targets.is_empty() { known.lines().collect() } else { targets.to_vec() };
    let mut findings = Vec::new();
    for target in targets {
        let is_known = known.lines().any(|name| name == target);
        ensure!(is_known, "there is no target `{target}`; choose from\n{known}");
        heading(&format!("Fuzzing {target}"));
        let folder = fuzzer.with_file_name("fuzzing").join(target);
        fs_err::create_dir_all(folder.join("corpus"))?;
        let mut fuzz = Command::new("bwrap");
        fuzz.args(NAMESPACE.split(' ')).arg("--bind").arg(&folder).arg("/work");
        fuzz.arg("--ro-bind").arg(fuzzer).args(["/fuzz", "--setenv", "TARGET", target, "/fuzz"]);
        fuzz.args(LIMITS).arg(format!("-max_total_time={seconds}"));
        let ended = run(fuzz.args(["-verbosity=0", "-print_final_stats=1", "corpus"]));
        findings.extend(ended.err().map(|_| folder.display().to_string()));
    }
    ensure!(findings.is_empty(), "the inputs that failed are in {}", findings.join(", "));
    Ok(())
}
