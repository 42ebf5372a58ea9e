//! The profiles that a user chooses from, by whether they can run on this machine.

use glas_catalog::{Catalog, Resolved, plain_name};
use glas_core::profile::ProfileSummary;
use glas_core::{Error, Result, text};
use glas_gateway::{ProofState, check_profile, proof_state};

use crate::output::{self, BOLD, DOUBTFUL, Table, cell, styled};
use crate::setup::Setup;

const DESCRIPTION_BYTES: usize = 120;

/// One of the user's own profiles, or a built-in one with a plain name.
pub(crate) struct Choice {
    pub summary: ProfileSummary,
    pub is_own: bool,
    pub resolved: Option<Resolved>,
    /// The first thing that would refuse a run.
    pub obstacle: Option<Error>,
}

impl Choice {
    /// The server of a built-in profile that needs no key. Nothing shows that the user has one.
    fn unchecked_server(&self) -> Option<&str> {
        let route = &self.resolved.as_ref()?.route;
        route.base_url.as_deref().filter(|_| !self.is_own && route.credential.is_none())
    }

    pub(crate) fn can_run(&self) -> bool {
        self.obstacle.is_none() && self.unchecked_server().is_none()
    }
}

/// The user's own come first.
pub(crate) async fn choices(setup: &Setup, catalog: &Catalog) -> Vec<Choice> {
    let (data, needs_proof) = (&setup.folders.data, setup.settings.require_proof);
    let mut choices = Vec::new();
    for summary in catalog.profiles() {
        let reference = &summary.reference;
        let is_own = catalog.is_own_profile(reference);
        if is_own || plain_name(reference).is_some() {
            let obstacle = check_profile(catalog, data, needs_proof, reference).await.err();
            let resolved = catalog.resolve(reference).ok();
            choices.push(Choice { summary, is_own, resolved, obstacle });
        }
    }
    choices.sort_by_key(|choice| !choice.is_own);
    choices
}

pub(super) async fn print(setup: &Setup, catalog: &Catalog) -> Result<()> {
    let choices = choices(setup, catalog).await;
    let (ready, others): (Vec<_>, Vec<_>) = choices.iter().partition(|choice| choice.can_run());
    let mut table = Table::default();
    let first = if ready.is_empty() { "Nothing can run here yet." } else { "Can run here:" };
    for (heading, listed) in [(first, &ready), ("These need something first:", &others)] {
        table.row([styled(BOLD, heading)]);
        for choice in listed {
            let ProfileSummary { reference, description, .. } = &choice.summary;
            let name = format!("  {}", catalog.short_name(reference));
            table.row([cell(name), cell(text::preview(description, DESCRIPTION_BYTES))]);
            for remark in remarks(setup, catalog, choice).await {
                table.row([cell(""), remark]);
            }
        }
        table.row([cell("")]);
    }
    table.print()?;
    let more = catalog.profiles().len() - choices.len();
    let all = format!("`glas-harness profiles --all` has the details, and {more} more profiles");
    match ready.first() {
        Some(choice) => output::hint(format_args!("try `{}`\n{all}", start(catalog, choice))),
        None => output::hint(all),
    }
    Ok(())
}

async fn remarks(setup: &Setup, catalog: &Catalog, choice: &Choice) -> Vec<String> {
    let ProfileSummary { reference, refusal, .. } = &choice.summary;
    let mut remarks = Vec::new();
    if let Some(Error { code, message, hint }) = &choice.obstacle {
        // A fault of the catalog has the code that a run's evidence would have.
        let code = refusal.as_ref().map(|_| format!("{code}: ")).unwrap_or_default();
        remarks.push(styled(DOUBTFUL, format_args!("{code}{message}")));
        remarks.extend(hint.iter().map(|hint| cell(format_args!("fix: {hint}"))));
    } else if let Some(url) = choice.unchecked_server() {
        remarks.push(styled(DOUBTFUL, format_args!("it runs if a server answers at {url}")));
    } else if let ProofState::Stale(why) =
        proof_state(&setup.folders.data, catalog, reference).await
    {
        remarks.push(styled(DOUBTFUL, format_args!("stale proof: {why}")));
    }
    remarks
}

fn start(catalog: &Catalog, choice: &Choice) -> String {
    let has_interface = choice.resolved.as_ref().is_some_and(|it| it.rein.describe().has_interface);
    let command = if has_interface { "launch" } else { "chat -p" };
    format!("glas-harness {command} {}", catalog.short_name(&choice.summary.reference))
}
