//! Trying a real sandbox, for `doctor`.

use std::time::Duration;

use glas_core::actor::{Actor, ActorType};
use glas_core::check::{Finding, Health};
use glas_core::sandbox::SandboxRequest;
use glas_core::workspace::{Command, Exit, Workspace};
use glas_core::{Code, Error, Result, text};

use crate::limits::{MEMORY, PROCESSES, SCRATCH};
use crate::mounts::MountSource;
use crate::plan::SandboxPlan;
use crate::{Bwrap, Config};

const SUBJECT: &str = "bubblewrap";

pub(crate) async fn check(provider: &Bwrap) -> Vec<Finding> {
    try_sandbox(provider)
        .await
        .unwrap_or_else(|error| vec![Finding::problem(SUBJECT, Health::Failed, error)])
}

async fn try_sandbox(provider: &Bwrap) -> Result<Vec<Finding>> {
    let (files, scratch) = (tempfile::tempdir()?, tempfile::tempdir()?);
    let actor = Actor { kind: ActorType::Atm, id: "doctor".into() };
    let request =
        SandboxRequest::new("doctor", actor, files.path().to_owned(), scratch.path().to_owned());
    let mut plan = SandboxPlan::new(&provider.config, &provider.user, &request)?;
    plan.mounts.put("/tmp/overlay", MountSource::Overlay(fs_err::canonicalize(&scratch)?));
    let (workspace, features) = provider.start(plan).await?;
    first_line(&workspace, ["bash", "--version"]).await?;

    let mut findings = vec![Finding::ok(SUBJECT, "a sandbox starts and runs a command")];
    let mut warn_unless = |holds: bool, detail: &str, fix: &str| {
        if !holds {
            let error = Error::new(Code::SANDBOX_UNAVAILABLE, detail).hint(fix);
            findings.push(Finding::problem(SUBJECT, Health::Warning, error));
        }
    };
    warn_unless(
        features.overlays || provider.config.limits.scratch_mib.is_some(),
        "overlays do not work here, so package caches, node_modules and .venv are read-only",
        "use bubblewrap 0.11 or later, not setuid, on Linux 5.11 or later",
    );
    warn_unless(
        features.no_nested_namespaces,
        "programs in a sandbox can create user namespaces",
        "use bubblewrap 0.8 or later, not setuid",
    );
    for toolchain in &provider.config.toolchains {
        let command @ [program, _] = toolchain.version_command();
        let subject = format!("{program} in the sandbox");
        findings.push(match first_line(&workspace, command).await {
            Ok(version) => Finding::ok(subject, version),
            Err(error) => {
                let fix =
                    "if your projects need it, install it or list its folder under `read_only`";
                Finding::problem(subject, Health::Warning, error.hint(fix))
            }
        });
    }
    workspace.destroy().await?;
    findings.push(try_limits(provider, &request).await?);
    Ok(findings)
}

/// Says which limits a sandbox profile may set here. If the profile sets one that is not enforced,
/// the check has failed before this.
async fn try_limits(provider: &Bwrap, request: &SandboxRequest) -> Result<Finding> {
    let mut config = Config::default();
    config.limits.scratch_mib = Some(1);
    let mut started = provider.start(SandboxPlan::new(&config, &provider.user, request)?).await;
    if started.is_err() {
        started =
            provider.start(SandboxPlan::new(&Config::default(), &provider.user, request)?).await;
    }
    let (workspace, mut said) = (started?.0, Vec::new());
    for probe in [MEMORY, PROCESSES, SCRATCH] {
        let holds = probe.holds(&workspace).await;
        said.push(if holds {
            format!("`limits.{}` can be enforced", probe.field)
        } else {
            probe.shortfall()
        });
    }
    workspace.destroy().await?;
    Ok(Finding::ok("bubblewrap's limits", said.join("; ")))
}

async fn first_line(workspace: &dyn Workspace, argv: [&str; 2]) -> Result<String> {
    let process = workspace.spawn(Command::new(argv)).await?;
    let captured = glas_workspace::capture(process, &[], Duration::from_secs(20), 4096).await?;
    let line = text::visible_line(&text::preview(&captured.stdout, 200)).into_owned();
    if captured.exit.is_some_and(Exit::success) {
        return Ok(line);
    }
    Err(Error::new(Code::SANDBOX_UNAVAILABLE, format!("`{}` failed: {line}", argv.join(" "))))
}
