//! What `doctor` looks at. Each check reports a failure; `everything` softens the optional ones.

use std::collections::BTreeSet;
use std::path::Path;

use glas_catalog::{Catalog, Credential, CredentialSource, Resolved, RouteProtocol};
use glas_core::check::{Finding, Health};
use glas_core::evidence::Enforcement;
use glas_core::rein::Rein;
use glas_core::sandbox::SandboxProvider;
use glas_core::text::path_label;
use glas_core::{Code, Error, Result};
use glas_gateway::Gateway;

use crate::commands::profiles::overview::{Choice, choices};
use crate::setup::Setup;

/// What every run needs.
pub(super) async fn basics(setup: &Setup) -> Vec<Finding> {
    let store = setup.with_gateway(async |gateway| Ok(gateway.store_name().to_owned())).await;
    vec![
        Finding::ok("config folder", path_label(&setup.folders.config)),
        finding("data folder and store", store),
        finding("git", git().await),
    ]
}

/// What one profile needs.
pub(super) async fn profile(setup: &Setup, catalog: &Catalog, reference: &str) -> Vec<Finding> {
    let resolved = match catalog.resolve(reference) {
        Ok(resolved) => resolved,
        Err(refusal) => return vec![finding(reference, Err(refusal.error))],
    };
    let state = resolved.profile.readiness.state;
    let mut findings = vec![Finding::ok(&resolved.reference, format!("resolves, and is {state}"))];
    findings.push(rein(&resolved.profile.rein.id, &*resolved.rein).await);
    findings.extend(sandbox(&resolved.sandbox.id, &*resolved.provider).await);
    for entry in resolved.credentials.values() {
        let read = read(entry).await;
        let read = read.map_err(|error| catalog.suggest_subscription(&resolved, entry, error));
        findings.push(finding(&entry.id, read));
    }
    findings.push(route(setup, &resolved));
    findings
}

/// What `repo` needs of the sandbox of one profile, or else of each sandbox that a profile uses.
pub(super) async fn repo(
    setup: &Setup,
    catalog: &Catalog,
    reference: Option<&str>,
    repo: &Path,
) -> Vec<Finding> {
    let all = || catalog.profiles().into_iter().map(|profile| profile.reference).collect();
    let references: Vec<String> = reference.map_or_else(all, |reference| vec![reference.into()]);
    let mut resolved: Vec<_> =
        references.iter().filter_map(|it| catalog.resolve(it).ok()).collect();
    resolved.sort_by(|a, b| a.sandbox.id.cmp(&b.sandbox.id));
    resolved.dedup_by(|a, b| a.sandbox.id == b.sandbox.id);
    // Only a sandbox on this machine is lent anything.
    resolved.retain(|profile| {
        let traits = profile.provider.describe();
        reference.is_some() || traits.isolated && !traits.open_network
    });
    let mut findings = Vec::new();
    for profile in &resolved {
        match glas_gateway::check_repo(profile, repo, &setup.folders).await {
            Ok(found) if resolved.len() == 1 => findings.extend(found),
            Ok(found) => {
                findings.extend(found.into_iter().map(|it| label(&profile.sandbox.id, it)));
            }
            Err(error) => return vec![finding("repo", Err(error))],
        }
    }
    findings
}

/// What the user would use: their own entries and channels, and the built-in profiles that they
/// have the means for.
pub(super) async fn everything(setup: &Setup, catalog: &Catalog) -> Vec<Finding> {
    let profiles = catalog.profiles();
    let resolving = profiles.iter().filter(|profile| profile.refusal.is_none()).count();
    let count = format!("{resolving} of {} profiles resolve", profiles.len());
    let mut findings = vec![Finding::ok("catalog", count)];
    findings.extend(catalog.warnings().into_iter().map(|warning| {
        Finding::problem("catalog", Health::Warning, Error::new(Code::CATALOG_INVALID, warning))
    }));
    let choices = choices(setup, catalog).await;
    let own: Vec<_> =
        choices.iter().filter(|it| it.is_own).filter_map(|it| it.resolved.as_ref()).collect();
    let mut used: BTreeSet<_> =
        choices.iter().map(|choice| choice.summary.sandbox.as_str()).collect();
    for Resolved { profile, credentials, .. } in &own {
        used.extend(credentials.keys().chain([&profile.rein.id]).map(String::as_str));
    }
    let is_used = |id: &str| used.contains(id) || catalog.is_own_entry(id);
    findings.extend(sandboxes(catalog, is_used).await);
    for (entry, built) in catalog.reins().filter(|(entry, _)| is_used(&entry.id)) {
        if let Ok(built) = built {
            findings.push(optional(rein(&entry.id, &*built).await));
        }
    }
    for entry in catalog.credentials().filter(|entry| is_used(&entry.id)) {
        // A command may ask for a passphrase or a touch.
        findings.push(if let CredentialSource::Command(_) = entry.source {
            Finding::ok(&entry.id, "comes from a command, which only `doctor -p` runs")
        } else {
            optional(finding(&entry.id, read(entry).await))
        });
    }
    for local in own.iter().filter(|profile| profile.route.protocol == RouteProtocol::LlamaServer) {
        findings
            .push(optional(Finding { subject: local.reference.clone(), ..route(setup, local) }));
    }
    findings.extend(built_in_profiles(catalog, &choices).await);
    // `basics` reports a store that does not open.
    findings.extend(
        setup
            .with_gateway(async |gateway| channels(setup, gateway).await)
            .await
            .unwrap_or_default(),
    );
    findings
}

/// Those that can run, and those whose agent is installed while no profile can run it.
async fn built_in_profiles(catalog: &Catalog, choices: &[Choice]) -> Vec<Finding> {
    let ready = || choices.iter().filter(|choice| choice.can_run());
    let mut covered: BTreeSet<_> = ready().map(|choice| &choice.summary.rein).collect();
    let mut findings = Vec::new();
    for choice in choices.iter().filter(|choice| !choice.is_own) {
        let name = catalog.short_name(&choice.summary.reference);
        if choice.can_run() {
            findings.push(Finding::ok(name, "has all that it needs"));
        } else if let (Some(resolved), Some(obstacle)) = (&choice.resolved, &choice.obstacle)
            && resolved.rein.describe().enforcement != Enforcement::Mediated
            && covered.insert(&choice.summary.rein)
            && resolved.rein.check().await.is_ok()
        {
            findings.push(Finding::problem(name, Health::Warning, obstacle.clone()));
        }
    }
    if findings.is_empty() && ready().next().is_none() {
        let error = Error::new(Code::PROFILE_INCOMPATIBLE, "none has both its agent and its model")
            .hint("`glas-harness profiles` says what each needs");
        findings.push(Finding::problem("profiles", Health::Warning, error));
    }
    findings
}

async fn channels(setup: &Setup, gateway: &Gateway) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    // A channel that needs a table and has none is not in use.
    for (id, channel) in setup.channels(|channel| setup.settings.channel(channel).is_ok())? {
        findings.extend(channel.check(gateway.channel_context(id)).await);
    }
    Ok(findings)
}

/// No one sandbox is required, as long as some isolating one works. No other is required at all.
async fn sandboxes(catalog: &Catalog, is_used: impl Fn(&str) -> bool) -> Vec<Finding> {
    let (mut findings, mut can_isolate) = (Vec::new(), false);
    for (entry, provider) in catalog.sandboxes().filter(|(entry, _)| is_used(&entry.id)) {
        let Ok(provider) = provider else { continue };
        let found = sandbox(&entry.id, &*provider).await;
        if provider.describe().isolated {
            can_isolate |= found.iter().all(|f| f.status != Health::Failed);
            findings.extend(found);
        } else {
            findings.extend(found.into_iter().map(optional));
        }
    }
    if can_isolate { findings.into_iter().map(optional).collect() } else { findings }
}

async fn sandbox(id: &str, provider: &dyn SandboxProvider) -> Vec<Finding> {
    provider.check().await.into_iter().map(|found| label(id, found)).collect()
}

fn label(id: &str, found: Finding) -> Finding {
    Finding { subject: format!("{id}: {}", found.subject), ..found }
}

async fn rein(id: &str, rein: &dyn Rein) -> Finding {
    let version = rein.check().await.map(|installation| installation.version);
    finding(
        id,
        version.map(|version| version.map_or("found".to_owned(), |v| format!("version {v}"))),
    )
}

async fn read(credential: &Credential) -> Result<String> {
    glas_gateway::read_credential(credential).await.map(|_| "available".to_owned())
}

fn route(setup: &Setup, resolved: &Resolved) -> Finding {
    let detail = match &resolved.route.base_url {
        Some(url) => format!("{url} (not contacted)"),
        None => "llama-server and the model's file are here".to_owned(),
    };
    finding(
        &resolved.route.id,
        glas_gateway::check_route(resolved, &setup.folders.data).map(|()| detail),
    )
}

async fn git() -> Result<String> {
    let output =
        tokio::process::Command::new("git").arg("--version").current_dir("/").output().await;
    let cause = match output {
        Ok(output) if output.status.success() => {
            return Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned());
        }
        Ok(output) => format!("`git --version` failed ({})", output.status),
        Err(error) => format!("git cannot be started: {error}"),
    };
    Err(Error::new(Code::IO, cause)
        .hint("install git with your package manager, and put it on PATH"))
}

fn finding(subject: &str, outcome: Result<String>) -> Finding {
    match outcome {
        Ok(detail) => Finding::ok(subject, detail),
        Err(error) => Finding::problem(subject, Health::Failed, error),
    }
}

fn optional(finding: Finding) -> Finding {
    Finding { status: finding.status.min(Health::Warning), ..finding }
}
