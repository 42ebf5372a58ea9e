//! Reading runs with the texts that were kept beside their journals.

use std::collections::{BTreeSet, HashSet};

use glas_bundle::BundledTranscript;
use glas_core::actor::Caller;
use glas_core::evidence::ExecutionEvidence;
use glas_core::harness::Journal;
use glas_core::transcript::{RunTranscript, Subagents, TextKind, Transcript, TranscriptOptions};
use glas_core::{Code, Error, Result, text};
use glas_store::{StoredRun, Transaction};

use super::RunHistory;
use crate::{access, waiting};

/// The most kept text in one answer. It leaves a bundle room for its records.
const MAX_TRANSCRIPT_BYTES: usize = 128 << 20;

impl RunHistory {
    pub(crate) async fn transcript(
        &self,
        caller: &Caller,
        run: &str,
        options: &TranscriptOptions,
    ) -> Result<Transcript> {
        let named = self.sessions.names().run_to_read(caller, run).await?;
        let (named_id, all) =
            (&named.evidence.run_id, self.storage.runs_of(&named.session_id).await?);
        let sees_all = self.sessions.is_owned_by(caller, &named.session_id).await?;
        let is_wanted = |StoredRun { evidence, .. }: &&StoredRun| {
            if options.session {
                evidence.parent_run_id.is_none()
                    && (sees_all || access::may_see(caller, &evidence.actor))
            } else {
                evidence.run_id == *named_id
            }
        };
        let mut runs = Vec::new();
        for run in all.iter().filter(is_wanted) {
            waiting::expire_overdue(&self.storage, run).await?;
            let (evidence, journal) = self.with_journal(run).await?;
            runs.push(RunTranscript::new(evidence, &journal, &mut self.below(run, &all).await?)?);
        }
        if let Some(call_id) = &options.call_id {
            let id = whole_call_id(&runs, call_id.trim())?;
            let found = runs.iter().rev().find_map(|run| run.only_call(id));
            runs = vec![found.ok_or_else(|| no_call(named_id, call_id))?];
        }
        let full = options.full || options.call_id.is_some();
        Ok(Transcript { runs: self.filled(runs, full).await? })
    }

    /// What a bundle of an ended run needs beside that run's own records.
    pub(super) async fn to_bundle(
        &self,
        run: &StoredRun,
        journal: &Journal,
    ) -> Result<BundledTranscript> {
        let subagents = self.below(run, &self.storage.runs_of(&run.session_id).await?).await?;
        let laid_out = RunTranscript::new(run.evidence.clone(), journal, &mut subagents.clone())?;
        BundledTranscript::new(&self.filled(vec![laid_out], true).await?, &subagents)
    }

    async fn with_journal(&self, run: &StoredRun) -> Result<(ExecutionEvidence, Journal)> {
        Ok((self.evidence(run.clone()).await?, self.storage.checked_journal(run).await?))
    }

    /// The subagents of `top` at any depth. In `all`, each run comes after its parent.
    async fn below(&self, top: &StoredRun, all: &[StoredRun]) -> Result<Subagents> {
        let (mut tree, mut subagents) = (HashSet::from([&top.evidence.run_id]), Subagents::new());
        for run in all {
            if run.evidence.parent_run_id.as_ref().is_some_and(|parent| tree.contains(parent)) {
                tree.insert(&run.evidence.run_id);
                subagents.insert(run.evidence.run_id.clone(), self.with_journal(run).await?);
            }
        }
        Ok(subagents)
    }

    async fn filled(&self, mut runs: Vec<RunTranscript>, full: bool) -> Result<Vec<RunTranscript>> {
        let (retention, mut bytes) = (self.storage.store().retention(), 0);
        let read = move |store: &Transaction<'_>| {
            for run in &mut runs {
                run.fill(&mut |run_id, digest, kind| {
                    let is_wanted = match kind {
                        TextKind::Result | TextKind::Diff => true,
                        TextKind::Output => full,
                        TextKind::OutputWithItsEnd => full || bytes < MAX_TRANSCRIPT_BYTES / 4,
                    };
                    let text =
                        if is_wanted { store.result(run_id, digest, retention)? } else { None };
                    bytes += text.as_ref().map_or(0, String::len);
                    if bytes > MAX_TRANSCRIPT_BYTES { Err(too_large()) } else { Ok(text) }
                })?;
            }
            Ok(runs)
        };
        self.storage.store().read(read).await
    }
}

/// The one id that starts with `given`, or else `given` itself. A whole id always names its call.
fn whole_call_id<'a>(runs: &'a [RunTranscript], given: &'a str) -> Result<&'a str> {
    let (mut ids, mut unread) = (BTreeSet::new(), Vec::from_iter(runs));
    while let Some(run) = unread.pop() {
        unread.extend(run.calls().flat_map(|made| &made.subagent_runs));
        ids.extend(run.calls().map(|made| &*made.call.call_id).filter(|id| id.starts_with(given)));
    }
    if given.is_empty() || ids.contains(given) {
        return Ok(given);
    }
    let mut ids = ids.into_iter();
    match (ids.next(), ids.next()) {
        (Some(one), Some(other)) => {
            let [given, one, other] = [given, one, other].map(|id| text::preview(id, 80));
            let cause = format!("several calls start with `{given}`, such as {one} and {other}");
            Err(Error::new(Code::BAD_REQUEST, cause).hint("give more of the id"))
        }
        (only, _) => Ok(only.unwrap_or(given)),
    }
}

fn no_call(run_id: &str, call_id: &str) -> Error {
    Error::new(Code::NOT_FOUND, format!("{run_id} has no call `{}`", text::preview(call_id, 80)))
        .hint(format!("`glas-harness transcript {run_id}` shows each call's id"))
}

fn too_large() -> Error {
    Error::new(Code::LIMIT_EXCEEDED, "the transcript holds more than 128 MiB of text")
        .hint("ask for one run or one call at a time, or leave the fuller outputs out")
}
