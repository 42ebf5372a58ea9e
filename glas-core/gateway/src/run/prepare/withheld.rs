//! Which paths a run's rules keep out of its sandbox, and who is told so.

use glas_catalog::Resolved;
use glas_checkpoint::Withheld;
use glas_core::common::CommonTool;
use glas_core::evidence::Enforcement;
use glas_core::journal::WorkspaceWithheld;
use glas_core::{Code, Error, Result};
use glas_enforce::ChangeGuard;
use glas_enforce::files::list;
use glas_policy::UnreadablePaths;

use crate::run::accepted::{AcceptedRun, RunKind};

/// How many paths a record names.
const MAX_RECORDED: usize = 100;

/// What the run's rules, and its ancestors', deny for reading.
pub(super) fn unreadable(run: &AcceptedRun, resolved: &Resolved) -> UnreadablePaths {
    // A proof shows that a denied call is not made, which an absent file could not.
    if matches!(run.kind, RunKind::Proof(_)) {
        return UnreadablePaths::default();
    }
    let own = UnreadablePaths::of([&resolved.toolset.profile], run.recorder.actor());
    match run.parent() {
        Some(parent) => own.and(&unreadable(parent.run(), parent.resolved())),
        None => own,
    }
}

/// Fails for a subagent whose programs could read, in the tree's files, what its rules deny.
pub(super) async fn admit_subagent(
    run: &AcceptedRun,
    resolved: &Resolved,
    changes: &ChangeGuard,
) -> Result<()> {
    let rules = unreadable(run, resolved);
    if rules.is_empty() || !runs_programs(run, resolved) {
        return Ok(());
    }
    let held = changes.files().with(move |files| files.readable_despite(&rules)).await?;
    if held.is_empty() {
        return Ok(());
    }
    let cause = format!(
        "{} may not read {}, but it would share this session's files, where its commands could",
        resolved.reference,
        list(held.into_iter())
    );
    Err(Error::new(Code::PROFILE_INCOMPATIBLE, cause).hint(
        "deny reading those paths in the parent's tool profile too, or give the subagent only file tools",
    ))
}

/// Whether anything could open a file without a rule's being asked. An outside agent is such a
/// program itself, and any tool that is not a common one may start one.
fn runs_programs(run: &AcceptedRun, resolved: &Resolved) -> bool {
    let starts_none = |name: &str| {
        let tool = CommonTool::ALL.iter().find(|tool| tool.name() == name);
        tool.is_some_and(|tool| {
            !matches!(tool, CommonTool::RunTerminalCmd | CommonTool::StartCommand)
                || !run.policies(resolved).lists(name)
        })
    };
    resolved.rein.describe().enforcement != Enforcement::Mediated
        || !resolved.toolset.profile.tools.iter().all(|name| starts_none(name))
}

/// Records what the workspace lacks, and gives what the model is to be told. The caller is told
/// unless it is as it was `before` this run.
pub(super) async fn report(
    run: &AcceptedRun,
    resolved: &Resolved,
    changes: &ChangeGuard,
    before: &Withheld,
) -> Result<Option<String>> {
    let now = changes.files().with(|files| Ok(files.withheld())).await?;
    if now.paths.is_empty() || run.parent().is_some() {
        return Ok(briefing(&now));
    }
    let paths = list(now.paths.iter().cloned());
    if now.rules != unreadable(run, resolved) {
        run.recorder.notice(&format!(
            "still withheld under earlier rules: {paths}; what is allowed now arrives with the next sync, or in a new session"
        ));
    } else if before.paths != now.paths {
        run.recorder.notice(&format!(
            "withheld from the sandbox and its history, since a rule denies reading: {paths}"
        ));
    }
    run.recorder.post_record(WorkspaceWithheld {
        globs: now.rules.globs().iter().cloned().collect(),
        paths: now.paths.iter().take(MAX_RECORDED).cloned().collect(),
        count: now.paths.len() as u64,
    })?;
    Ok(briefing(&now))
}

/// What the model is told. It gets the globs, since the names of files may be private too.
fn briefing(withheld: &Withheld) -> Option<String> {
    (!withheld.paths.is_empty()).then(|| {
        format!(
            "The user's rules deny reading these paths: {}. Files there are withheld: they exist in \
            the user's checkout, but not in this workspace. Git treats them as outside a sparse \
            checkout and shows a one-line stand-in for their content, so `git fsck` reports them. \
            Do not create, restore, move or delete them. A file that you put in the place of one \
            is not delivered, and if you move or delete their folder they stay where they are. \
            If the work needs one, tell the user.",
            list(withheld.rules.globs().iter().cloned())
        )
    })
}
