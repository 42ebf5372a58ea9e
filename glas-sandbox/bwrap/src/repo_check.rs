//! What would not work in the sandbox for one repo, for `doctor --repo`.

use std::path::Path;

use glas_core::check::{Finding, Health};
use glas_core::sandbox::SandboxRequest;
use glas_core::workspace::Workspace;
use glas_core::{Code, Error, Result, text};

use crate::check::first_line;
use crate::ecosystem::{Content, Ecosystem, Toolchain, UNKNOWN};
use crate::lending::{Lent, NotLent};
use crate::{Bwrap, Started, report};

/// More ignored paths than this are only counted.
const MAX_NAMED: usize = 10;

pub(crate) async fn check(provider: &Bwrap, request: SandboxRequest) -> Result<Vec<Finding>> {
    let Started { workspace, lent, outcomes, .. } =
        provider.start(provider.plan(request).await?).await?;
    let (mut findings, names) = (Vec::new(), workspace.lending().lent);
    if lent.used.is_empty() {
        findings
            .push(Finding::ok("repo", "it has no file of a known package manager or build tool"));
    } else if !names.is_empty() {
        findings.push(Finding::ok("lent", names.join(", ")));
    }
    for ecosystem in &lent.used {
        for check in ecosystem.checks {
            let folder = ecosystem
                .markers
                .iter()
                .filter_map(|it| lent.survey.folders_with(it).first())
                .min();
            let fix = "install it, and put it on the PATH that glas-harness is started with";
            findings
                .push(tried(&workspace, ecosystem.name, check, folder.map(|it| &**it), fix).await);
        }
    }
    findings.extend(not_installed(&lent));
    for address in lent.local_registries.iter().map(|port| format!("127.0.0.1:{port}")) {
        if !provider.config.network.contains(&address) {
            let fix = format!("list `{address}` under `network` in the sandbox profile");
            findings.push(warning(
                &address,
                "the sandbox cannot reach this registry of yours",
                &fix,
            ));
        }
    }
    for (marker, program) in UNKNOWN.iter().filter(|(marker, _)| lent.survey.has_any(&[marker])) {
        let fix = "in the sandbox profile, list its installation and its packages under `read_only`, and set `PATH` under `env`";
        let found = first_line(&workspace, &["sh", "-c", "command -v \"$0\"", program], None).await;
        findings.push(match found {
            Ok(path) => warning(
                marker,
                &format!("{path} is there, but no packages in the home are lent to it"),
                fix,
            ),
            Err(_) => {
                problem(marker, Health::Failed, &format!("the sandbox has no `{program}`"), fix)
            }
        });
    }
    let (plain, explained): (Vec<_>, Vec<_>) =
        report::not_lent(&lent, &outcomes).into_iter().partition(|it| it.why.is_empty());
    for NotLent { what, why, fix } in explained {
        findings.push(warning(&what, &format!("not lent: {why}"), &fix));
    }
    if let Some(first) = plain.first() {
        let shown: Vec<_> = plain.iter().take(MAX_NAMED).map(|it| &*it.what).collect();
        let more = plain.len() - shown.len();
        let more = if more > 0 { format!(" and {more} more") } else { String::new() };
        findings.push(warning(
            "ignored files",
            &format!("not in the sandbox: {}{more}", shown.join(", ")),
            &first.fix,
        ));
    }
    workspace.destroy().await?;
    Ok(findings)
}

/// Runs a `check` in the project's own folder, whose files may choose the tool's version.
async fn tried(
    workspace: &dyn Workspace,
    name: &str,
    check: &str,
    folder: Option<&Path>,
    fix: &str,
) -> Finding {
    match first_line(workspace, &check.split(' ').collect::<Vec<_>>(), folder).await {
        Ok(version) => Finding::ok(name, format!("`{check}` gives {version}")),
        Err(error) => Finding::problem(name, Health::Failed, error.hint(fix)),
    }
}

/// For each toolchain, the last of the project's package managers is the most particular one.
fn not_installed(lent: &Lent) -> impl Iterator<Item = Finding> {
    let has = |toolchain| match toolchain {
        Toolchain::Python => lent.environment.is_some(),
        _ => lent.folders.iter().any(|it| {
            it.content != Content::Cache
                && (it.place.ends_with("node_modules") || it.place.ends_with(".pnp.cjs"))
        }),
    };
    [Toolchain::Node, Toolchain::Python].into_iter().filter(move |it| !has(*it)).filter_map(
        |toolchain| {
            let is_it = |it: &&&Ecosystem| it.toolchain == toolchain && it.install.is_some();
            let Ecosystem { name, install, .. } = lent.used.iter().rfind(is_it)?;
            let fix = format!(
                "run `{}` in the checkout, or let the agent, which will ask for the registry",
                (*install)?
            );
            Some(warning(name, "no installed dependencies were found to lend", &fix))
        },
    )
}

fn warning(subject: &str, detail: &str, fix: &str) -> Finding {
    problem(subject, Health::Warning, detail, fix)
}

fn problem(subject: &str, health: Health, detail: &str, fix: &str) -> Finding {
    let error = Error::new(Code::SANDBOX_UNAVAILABLE, text::visible_line(detail)).hint(fix);
    Finding::problem(subject, health, error)
}
