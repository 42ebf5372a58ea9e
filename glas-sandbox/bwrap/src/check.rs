//! Trying a real sandbox, for `doctor`.

use std::path::Path;
use std::time::Duration;

use glas_core::actor::{Actor, ActorType};
use glas_core::check::{Finding, Health};
use glas_core::sandbox::SandboxRequest;
use glas_core::workspace::{Command, Exit, Workspace};
use glas_core::{Code, Error, Result, text};

use crate::ecosystem::{self, Content};
use crate::launch::Overlays;
use crate::overlay::{LentFolder, MAX_COPY_MIB};
use crate::{Bwrap, Started, report};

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
    let mut plan = provider.plan(request).await?;
    let lent = tempfile::tempdir()?;
    let original = Some(fs_err::canonicalize(&lent)?);
    plan.lent.folders.push(LentFolder::new(
        "lent".into(),
        original,
        String::new(),
        Content::Packages,
    ));
    plan.arrange()?;
    let Started { workspace, features, limits, enforced, .. } = provider.start(plan).await?;
    first_line(&workspace, &["bash", "--version"], None).await?;

    let mut findings = vec![Finding::ok(SUBJECT, "a sandbox starts and runs a command")];
    let mut warn_unless = |holds: bool, detail: &str, fix: &str| {
        if !holds {
            let error = Error::new(Code::SANDBOX_UNAVAILABLE, detail).hint(fix);
            findings.push(Finding::problem(SUBJECT, Health::Warning, error));
        }
    };
    warn_unless(
        features.overlays != Overlays::Unavailable,
        &format!(
            "overlays do not work here, so dependencies and caches are copied, up to {MAX_COPY_MIB} MiB each"
        ),
        report::OVERLAY_FIX,
    );
    warn_unless(
        features.no_nested_namespaces || enforced.filter,
        "programs in a sandbox can create user namespaces",
        "use bubblewrap 0.8 or later, not setuid",
    );
    for toolchain in &provider.config.toolchains {
        let mut checks =
            ecosystem::ALL.iter().filter(|it| it.toolchain == *toolchain).flat_map(|it| it.checks);
        let command: Vec<_> = checks.next().into_iter().flat_map(|it| it.split(' ')).collect();
        let program = command.first().unwrap_or(&"");
        let subject = format!("{program} in the sandbox");
        findings.push(match first_line(&workspace, &command, None).await {
            Ok(version) => Finding::ok(subject, version),
            // Who has not installed it does not miss it.
            Err(_) if provider.user.programs(program).next().is_none() => continue,
            Err(error) => {
                let fix = "if your projects need it, list its folder under `read_only`";
                Finding::problem(subject, Health::Warning, error.hint(fix))
            }
        });
    }
    let score = first_line(&workspace, &["cat", "/proc/self/oom_score_adj"], None).await;
    findings.extend(limits.findings(features, enforced, score.is_ok_and(|score| score == "1000")));
    workspace.destroy().await?;
    Ok(findings)
}

pub(crate) async fn first_line(
    workspace: &dyn Workspace,
    argv: &[&str],
    folder: Option<&Path>,
) -> Result<String> {
    let command = Command { cwd: folder.map(Path::to_owned), ..Command::new(argv.iter().copied()) };
    let process = workspace.spawn(command).await?;
    let captured = glas_workspace::capture(process, &[], Duration::from_secs(20), 4096).await?;
    let line = text::visible_line(&text::preview(&captured.stdout, 200)).into_owned();
    if captured.exit.is_some_and(Exit::success) {
        return Ok(line);
    }
    Err(Error::new(Code::SANDBOX_UNAVAILABLE, format!("`{}` failed: {line}", argv.join(" "))))
}
