//! Reversing one call: in the session's files by its checkpoint, or outside by its backend.

use std::collections::HashSet;

use glas_core::evidence::FileChange;
use glas_core::harness::{Journal, Undone};
use glas_core::journal::{
    Act, ActFinished, CallStatus, ProfileResolved, ToolDecided, ToolFinished, bodies,
};
use glas_core::plan::Effect;
use glas_core::tool::{ToolCall, UndoContext};
use glas_core::{Code, Error, Result, SecretString};
use glas_enforce::PolicyStack;
use glas_enforce::files::{SharedFiles, labels};
use glas_store::StoredSession;
use serde_json::Value;

use super::OwnedRun;
use crate::credentials::Secrets;

const RESTORE: &str = "put its catalog entry back, or name its folder with --catalog";

impl OwnedRun {
    pub(super) async fn undo_call(self, call_id: &str) -> Result<Undone> {
        let (decided, finished) = find_call(&self.journal, call_id)?;
        let run_id = self.run.evidence.run_id.clone();
        let act = Act::UndoCall { call_id: call_id.to_owned() };
        let undone_before =
            |finished: ActFinished| finished.act == act && finished.status == CallStatus::Ok;
        if bodies(&self.journal.later)?.into_iter().any(undone_before) {
            return Err(Error::new(
                Code::CONFLICT,
                format!("the call {call_id} has already been undone"),
            ));
        }
        let news = format!("A person has undone your call {call_id} ({}).", decided.tool);
        let mut undone =
            Undone { run_id, call_ids: vec![call_id.to_owned()], files: Vec::new(), output: None };
        match (finished.undo, finished.checkpoint) {
            (Some(undo), _) => {
                undone.output = Some(self.undo_outside(act, decided, &undo, news).await?);
            }
            (None, Some(checkpoint)) if !decided.elevated => {
                let (files, checked) = self.files().await?;
                refuse_partial(&files, checkpoint, &finished.files).await?;
                let cache = self.storage.cache(&self.session.stored.session);
                files.with(move |files| files.occupy(cache.as_ref())).await?;
                let plan = files.with(move |files| files.plan_revert(checkpoint)).await?;
                self.refuse_unchecked(&files, checked).await?;
                undone.files = labels(&plan.files());
                let calls = bodies::<ToolFinished>(&self.journal.records)?.into_iter();
                undone.call_ids = calls
                    .filter(|call| call.checkpoint == Some(checkpoint))
                    .map(|call| call.call_id)
                    .collect();
                let news = match undone.call_ids.as_slice() {
                    [_] => news + " The files that it changed are as they were before it.",
                    all => format!(
                        "{news} That took back the file changes of all these calls, which ran together: {}.",
                        all.join(", ")
                    ),
                };
                let work = async {
                    let reverted = plan.files().into_iter().map(|change| change.path).collect();
                    let at = files.with(|files| files.revert(plan)).await?;
                    let restored = (checkpoint.saturating_sub(1), reverted);
                    let checked = self.checked_after_undo(&files, (checked, at), restored).await?;
                    Ok((None, move |stored: &mut StoredSession| {
                        (stored.checked, stored.undone_at) = (Some(checked), Some(at));
                        stored.handover.news.push(news);
                    }))
                };
                self.perform(act, (Some(&files), undone.files.clone()), work).await?;
            }
            _ => return Err(no_undo(&decided, finished.status)),
        }
        Ok(undone)
    }

    /// An undo marks the whole workspace as checked, so nothing that a rule names may ride along.
    async fn refuse_unchecked(&self, files: &SharedFiles, checked: u64) -> Result<()> {
        let changes = files.with(move |files| files.changes(checked, files.latest())).await?;
        if changes.is_empty() {
            return Ok(());
        }
        let policy = PolicyStack::frozen(&self.run)?;
        let actor = &self.run.evidence.actor;
        let mut paths = labels(&changes).into_iter().map(|change| change.path);
        match paths.find(|path| policy.decide_change(path, actor, None).is_some()) {
            None => Ok(()),
            Some(path) => Err(Error::new(
                Code::CONFLICT,
                format!("the workspace has a change to {path} that policy has not checked"),
            )
            .hint("continue the session first, which checks it")),
        }
    }

    /// The backend comes from today's catalog, under the tool profile that the run used.
    async fn undo_outside(
        &self,
        act: Act,
        decided: ToolDecided,
        undo: &Value,
        news: String,
    ) -> Result<String> {
        let catalog = self.storage.catalog()?;
        let resolved = bodies::<ProfileResolved>(&self.journal.records)?.pop();
        let reference =
            resolved.map(|resolved| resolved.tool_profile.reference).unwrap_or_default();
        let toolset = catalog.tool_profile(&reference).map_err(|error| error.hint(RESTORE))?;
        let same = |tool: &&glas_catalog::OfferedTool| {
            tool.spec.name == decided.tool && Some(&tool.route) == decided.route.as_ref()
        };
        let tool = toolset.tools.iter().find(same).ok_or_else(|| {
            Error::new(
                Code::CONFLICT,
                format!("{reference} no longer offers `{}` from the same backend", decided.tool),
            )
            .hint(RESTORE)
        })?;
        let mut context =
            UndoCredentials { secrets: Secrets::default(), routes: &tool.credential_routes };
        for credential in
            catalog.credentials().filter(|credential| context.routes.contains(&credential.id))
        {
            context.secrets.read(credential).await?;
        }
        self.recorder.replace_masker(self.storage.masker(&context.secrets)?)?;

        let call =
            ToolCall { id: decided.call_id, name: decided.tool, arguments: decided.arguments };
        let mut output = String::new();
        let work = async {
            output = self
                .recorder
                .masker()
                .text(&tool.backend.undo(&call, undo, &context).await?)
                .into_owned();
            Ok((Some(output.clone()), |stored: &mut StoredSession| stored.handover.news.push(news)))
        };
        self.perform(act, (None, Vec::new()), work).await?;
        Ok(output)
    }
}

/// A call that ran while others ended has its changes in several checkpoints, and names the first.
async fn refuse_partial(
    files: &SharedFiles,
    checkpoint: u64,
    changed: &[FileChange],
) -> Result<()> {
    let held =
        files.with(move |files| files.changes(checkpoint.saturating_sub(1), checkpoint)).await?;
    let held: HashSet<_> = labels(&held).into_iter().map(|file| file.path).collect();
    match changed.iter().find(|file| !held.contains(&file.path)) {
        None => Ok(()),
        Some(file) => Err(Error::new(
            Code::CONFLICT,
            format!(
                "its change to {} is in a later checkpoint, since the call overlapped others or its own was lost",
                file.path
            ),
        )
        .hint("continue the session, and have the agent take the change back")),
    }
}

fn find_call(journal: &Journal, call_id: &str) -> Result<(ToolDecided, ToolFinished)> {
    let decided =
        bodies::<ToolDecided>(&journal.records)?.into_iter().find(|call| call.call_id == call_id);
    let finished =
        bodies::<ToolFinished>(&journal.records)?.into_iter().find(|call| call.call_id == call_id);
    decided.zip(finished).ok_or_else(|| {
        Error::new(Code::NOT_FOUND, format!("the run has no call `{call_id}`"))
            .hint("`glas-harness audit RUN` lists its calls")
    })
}

fn no_undo(decided: &ToolDecided, status: CallStatus) -> Error {
    let outside = decided.parts.iter().any(|part| part.effect == Effect::External);
    let why = match status {
        CallStatus::Denied => "it did not run",
        _ if decided.elevated => "it ran outside the sandbox",
        CallStatus::Ok if outside => "its tool has no undo program",
        _ if outside => {
            "it left no result to undo it from, so check by hand whether it took effect"
        }
        _ if decided.parts.iter().all(|part| part.effect == Effect::Session) => {
            "it changed no file itself; a subagent's calls are undone in the subagent's own run"
        }
        _ => "it changed no file that checkpoints track",
    };
    Error::new(Code::CONFLICT, format!("the call {} cannot be undone: {why}", decided.call_id))
}

struct UndoCredentials<'a> {
    secrets: Secrets,
    routes: &'a [String],
}

impl UndoContext for UndoCredentials<'_> {
    fn credential(&self, route: &str) -> Result<SecretString> {
        self.secrets.get(route, self.routes)
    }
}
