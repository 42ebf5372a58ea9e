//! What a run was asked, said and did, with what each call gave back.
//!
//! Records hold only the digests of those texts. [`RunTranscript::new`] lays a run out from its
//! journal, and [`RunTranscript::fill`] puts in the texts that were kept beside it.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::calls::{self, RunCall};
use crate::digest::Digest;
use crate::evidence::{ExecutionEvidence, FileChange};
use crate::harness::Journal;
use crate::journal::{AgentSaid, ModelReplied, RecordBody, RolledBack};
use crate::{Code, Error, Result, Timestamp};

/// The most that is kept of what one command printed: its start and its end.
pub const MAX_KEPT_OUTPUT_BYTES: usize = 1 << 20;
/// The most that is kept of one call's diff. Files that do not fit are named or counted.
pub const MAX_KEPT_DIFF_BYTES: usize = 256 << 10;

/// How much [`Harness::transcript`](crate::harness::Harness::transcript) gives.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct TranscriptOptions {
    /// Every run of the run's session, and not that run alone.
    pub session: bool,
    /// Only the call with this id, or whose id alone starts so. It may be a subagent's, and comes
    /// with its fuller output.
    pub call_id: Option<String>,
    /// The fuller output of every command too.
    pub full: bool,
}

/// One run or several.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Transcript {
    /// Oldest first. Where one call was asked for, it is the only step of the run that made it.
    pub runs: Vec<RunTranscript>,
}

/// One run, as far as it has come.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct RunTranscript {
    /// Who ran what, how it ended, and what it changed and cost.
    pub evidence: ExecutionEvidence,
    /// The request's description.
    pub task: String,
    /// In the order in which they began.
    pub steps: Vec<Step>,
}

/// One thing that happened in a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Step {
    /// The agent said something.
    Text {
        /// When it had finished.
        #[schemars(with = "String")]
        time: Timestamp,
        /// What it said.
        text: String,
        /// If an outside agent's own subagent said it, the call that started that subagent.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        parent_call_id: Option<String>,
    },
    /// The person typed a message while the agent worked.
    Message {
        /// When the agent was given it.
        #[schemars(with = "String")]
        time: Timestamp,
        /// What they wrote.
        text: String,
    },
    /// The agent made a call.
    Call(Box<TranscriptCall>),
    /// Files changed outside any call, as by a background command.
    Changed {
        /// The changes that stayed.
        files: Vec<FileChange>,
    },
    /// A rule took back changes that belong to no call.
    RolledBack(RolledBack),
}

/// A call with what it gave back. All of that is untrusted text, which may hold control characters.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct TranscriptCall {
    /// Its decision, and how it stands.
    #[serde(flatten)]
    pub call: RunCall,
    /// What the model was given; null until the call ends, and if its run ended first.
    pub result: Option<KeptText>,
    /// What the tool itself gave, where `result` has less, or an outside agent's words around it.
    pub output: Option<KeptText>,
    /// Its changes that stayed, as a unified diff.
    pub diff: Option<KeptText>,
    /// The subagents that it started.
    pub subagent_runs: Vec<RunTranscript>,
}

/// A text that a record names by its digest.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct KeptText {
    /// As the record has it.
    pub digest: Digest,
    /// The text, with secrets masked, after a check against the digest. It is null if it was not
    /// kept or is kept no longer, and for an `output` that was not asked for.
    pub text: Option<String>,
}

/// Which of a call's texts [`RunTranscript::fill`] asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TextKind {
    /// Its result.
    Result,
    /// Its diff.
    Diff,
    /// Its fuller output, whose last lines the result has too.
    Output,
    /// Its fuller output, whose last lines the result may lack.
    OutputWithItsEnd,
}

/// The evidence and the journal of each run below one run, by run id.
pub type Subagents = HashMap<String, (ExecutionEvidence, Journal)>;

impl RunTranscript {
    /// Lays a run out, with no kept text yet. Its subagents are taken out of `subagents`, and one
    /// that is not there has not begun. It fails if a record is damaged.
    pub fn new(
        evidence: ExecutionEvidence,
        journal: &Journal,
        subagents: &mut Subagents,
    ) -> Result<Self> {
        Self::below(None, evidence, journal, subagents)
    }

    fn below(
        parent: Option<&RunCall>,
        evidence: ExecutionEvidence,
        journal: &Journal,
        subagents: &mut Subagents,
    ) -> Result<Self> {
        let mut calls = calls::of_run(journal)?.into_iter().map(|call| call.below(parent));
        let (mut task, mut steps) = (String::new(), Vec::new());
        for record in &journal.records {
            match record.parse()? {
                RecordBody::RunStarted(started) => task = started.request.description,
                RecordBody::RequestMasked(masked) => task = masked.request.description,
                RecordBody::ModelReplied(ModelReplied { text, parent_call_id, .. })
                    if !text.trim().is_empty() =>
                {
                    steps.push(Step::Text { time: record.time, text, parent_call_id });
                }
                RecordBody::AgentSaid(AgentSaid { text }) if !text.trim().is_empty() => {
                    steps.push(Step::Text { time: record.time, text, parent_call_id: None });
                }
                RecordBody::PersonSaid(said) => {
                    steps.push(Step::Message { time: record.time, text: said.text });
                }
                RecordBody::ToolDecided(_) => {
                    steps.extend(calls.next().map(|call| step(call, None, subagents)).transpose()?);
                }
                RecordBody::ToolUnasked(unasked) => {
                    let call =
                        calls.next().map(|call| step(call, unasked.result_digest, subagents));
                    steps.extend(call.transpose()?);
                }
                RecordBody::WorkspaceCheckpointed(found) if !found.files.is_empty() => {
                    steps.push(Step::Changed { files: found.files });
                }
                RecordBody::RolledBack(rolled_back) if rolled_back.call_id.is_none() => {
                    steps.push(Step::RolledBack(rolled_back));
                }
                _ => {}
            }
        }
        Ok(Self { evidence, task, steps })
    }

    /// Its own calls, in order.
    pub fn calls(&self) -> impl Iterator<Item = &TranscriptCall> {
        self.steps.iter().filter_map(|step| match step {
            Step::Call(call) => Some(&**call),
            _ => None,
        })
    }

    /// The run that made the call `call_id`, here or below, with that call as its only step.
    pub fn only_call(&self, call_id: &str) -> Option<Self> {
        // An outside agent may ask about one id twice, and then the later call is the one that ran.
        let Some(found) = self.calls().filter(|made| made.call.call_id == call_id).last() else {
            let mut below = self.calls().flat_map(|made| &made.subagent_runs);
            return below.find_map(|run| run.only_call(call_id));
        };
        let steps = vec![Step::Call(Box::new(found.clone()))];
        Some(Self { evidence: self.evidence.clone(), task: self.task.clone(), steps })
    }

    /// Puts in each text that `find` has for a run's id and a digest, here and in the subagents. It
    /// fails if a text does not have its digest.
    pub fn fill(
        &mut self,
        find: &mut impl FnMut(&str, &Digest, TextKind) -> Result<Option<String>>,
    ) -> Result<()> {
        for step in &mut self.steps {
            let Step::Call(made) = step else { continue };
            let TranscriptCall { call, result, output, diff, subagent_runs } = &mut **made;
            let is_reported = call.finished.as_ref().is_some_and(|end| end.reported_by_agent);
            let output_kind = if is_reported || result.is_none() {
                TextKind::OutputWithItsEnd
            } else {
                TextKind::Output
            };
            for (name, kind, kept) in [
                ("result", TextKind::Result, result),
                ("output", output_kind, output),
                ("diff", TextKind::Diff, diff),
            ] {
                let Some(kept) = kept else { continue };
                kept.text = find(&call.run_id, &kept.digest, kind)?;
                if kept.text.as_ref().is_some_and(|text| Digest::of(text) != kept.digest) {
                    let RunCall { call_id, run_id, .. } = call;
                    let cause =
                        format!("the {name} of the call `{call_id}` in {run_id} was changed");
                    return Err(Error::new(Code::VERIFICATION_FAILED, cause)
                        .hint("restore the store from a backup"));
                }
            }
            subagent_runs.iter_mut().try_for_each(|run| run.fill(find))?;
        }
        Ok(())
    }
}

fn step(call: RunCall, unasked_result: Option<Digest>, subagents: &mut Subagents) -> Result<Step> {
    let mut subagent_runs = Vec::new();
    for run_id in &call.subagents {
        if let Some((evidence, journal)) = subagents.remove(run_id) {
            subagent_runs.push(RunTranscript::below(Some(&call), evidence, &journal, subagents)?);
        }
    }
    let digests = call.finished.as_ref().map_or([unasked_result, None, None], |end| {
        [&end.result_digest, &end.output_digest, &end.diff_digest].map(Clone::clone)
    });
    let [result, output, diff] =
        digests.map(|digest| digest.map(|digest| KeptText { digest, text: None }));
    Ok(Step::Call(Box::new(TranscriptCall { call, result, output, diff, subagent_runs })))
}
