//! Governing an agent that executes its own tools: each call goes through the pipeline under its
//! common name, and stays open until the agent tells how it ended.

mod calls;
mod endings;
mod gated;
mod observed;
mod remarks;
mod reports;
mod skipped;
mod subagents;
mod typed_turn;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use glas_core::common::CommonTool;
use glas_core::evidence::Enforcement;
use glas_core::id::new_id;
use glas_core::journal::RelayAmended;
use glas_core::outside::{
    BareOutput, CallEnding, INPUT_TO, MappedCall, OutputSource, RUNNING_COMMAND, Relay,
};
use glas_core::plan::{Effect, Part};
use glas_core::tool::{ToolCall, ToolOutput, ToolResult, ToolSpec};
use glas_core::workspace::Listener;
use glas_core::{Result, SecretString, text};
use glas_enforce::rules::OUTSIDE_WORKSPACE;
use glas_enforce::{Authorization, EndedCall, FinishedCall, JudgedCall, ToolPipeline};
use glas_journal::{as_recordable, lock};
use glas_model::ModelEndpoint;
use glas_model::relay::Amendment;
use serde_json::Value;

use self::calls::{Calls, OutsideCallState};
use self::endings::Endings;
pub(super) use self::gated::serve_relay;
use self::skipped::SkippedResults;
use self::subagents::Subagents;
pub(super) use self::typed_turn::serve_turn;
use super::toolbox::Toolbox;
use crate::run::scope::RunScope;
use crate::run::workdir;

const WORKDIR_LOST: &str = "Your working folder was moved or removed, so where your paths lead can no longer be \
    told. Give your last message now; the next run starts in that folder again.";

pub(super) struct OutsideAgent {
    scope: Arc<RunScope>,
    pipeline: Arc<ToolPipeline>,
    toolbox: Arc<Toolbox>,
    /// Only a gated agent has one.
    relay: Option<Relay>,
    state_folder: PathBuf,
    handed_over: Vec<(String, SecretString)>,
    /// The tools that the agent does not have, which Glas performs for it.
    added_tools: Vec<ToolSpec>,
    calls: Calls,
    endings: Endings,
    skipped: Mutex<SkippedResults>,
    /// The lines of the commands that outlasted their calls, by the agent's ids for them.
    running_commands: Mutex<HashMap<u64, String>>,
    subagents: Subagents,
    output_source: Mutex<Option<Arc<dyn OutputSource>>>,
    /// Takes calls through the pipeline one at a time.
    turn: tokio::sync::Mutex<()>,
    /// The end of the agent's text, for as long as that could be the start of a secret.
    held_text: Mutex<String>,
    /// What an observed agent has said that is not yet recorded.
    said: Mutex<String>,
    /// Whether the folder in which the agent started has been gone in this run.
    lost_workdir: AtomicBool,
}

impl OutsideAgent {
    /// `None` for a mediated rein. A gated agent comes with the port on which its relay must
    /// listen, unless a launch listens there already.
    pub(super) async fn open(
        scope: &Arc<RunScope>,
        pipeline: &Arc<ToolPipeline>,
        toolbox: &Arc<Toolbox>,
        endpoint: &ModelEndpoint,
    ) -> Result<Option<(Self, Option<Box<dyn Listener>>)>> {
        let (resolved, profile) = (scope.resolved(), &scope.resolved().profile);
        let Some(state_folder) = scope.run().agent_state(resolved) else { return Ok(None) };
        let (mut relay, mut listener, mut calls) = (None, None, Calls::default());
        if resolved.rein.describe().enforcement == Enforcement::Gated {
            relay = Some(match scope.run().launched().and_then(|launched| launched.agent()) {
                Some(agent) => agent.relay.clone(),
                None => Relay {
                    origin: format!(
                        "http://127.0.0.1:{}",
                        listener.insert(scope.workspace().sandbox.listen().await?).port()
                    ),
                    key: new_id("glas_placeholder")?,
                    subscription: endpoint.subscription,
                    protocol: endpoint.protocol,
                    model: endpoint.model.clone(),
                    context_window: profile.model.context_window,
                    max_output_tokens: profile.model.max_output_tokens,
                },
            });
            let id = scope.recorder().session_id().to_owned();
            calls = scope
                .run()
                .storage()
                .store()
                .read(move |store| Calls::of_session(store, &id))
                .await?;
        }
        let secret = |(name, id): (&String, &String)| {
            Ok((name.clone(), scope.selection().secrets.get(id, &profile.credential_routes)?))
        };
        let agent = Self {
            scope: scope.clone(),
            pipeline: pipeline.clone(),
            toolbox: toolbox.clone(),
            relay,
            state_folder,
            handed_over: profile.rein.credentials.iter().map(secret).collect::<Result<_>>()?,
            added_tools: toolbox
                .specs()
                .iter()
                .filter(|spec| resolved.lends(&spec.name))
                .cloned()
                .collect(),
            calls,
            endings: Endings::default(),
            skipped: Mutex::default(),
            running_commands: Mutex::default(),
            subagents: Subagents::default(),
            output_source: Mutex::default(),
            turn: tokio::sync::Mutex::default(),
            held_text: Mutex::default(),
            said: Mutex::default(),
            lost_workdir: AtomicBool::new(false),
        };
        Ok(Some((agent, listener)))
    }

    /// A tool that the rein does not know is `external`, under its own name. If that is also a
    /// common tool's, it gets another, so that a rule for the common tool does not allow it.
    fn map(&self, call: &ToolCall) -> MappedCall {
        let start = self.scope.workspace().sandbox.start_folder();
        let Some(mapped) = self.scope.resolved().rein.map_call(call, &start) else {
            let is_taken =
                self.pipeline.offers(&call.name) || CommonTool::from_name(&call.name).is_some();
            let name = format!("{}{}", if is_taken { "unmapped_" } else { "" }, call.name);
            return MappedCall::new(
                name,
                call.arguments.clone(),
                vec![Part::new(Effect::External)],
            );
        };
        let process = mapped.arguments.get(INPUT_TO).and_then(Value::as_u64);
        let running = process.and_then(|id| lock(&self.running_commands).get(&id).cloned());
        mapped.with_argument(RUNNING_COMMAND, running)
    }

    async fn judge(&self, call: &ToolCall, mapped: MappedCall) -> JudgedCall {
        let route = &self.scope.resolved().profile.rein.id;
        let judged = self.pipeline.judge_mapped(call, mapped, route).await;
        // An agent may follow its folder to a new place, and stay there when the old one is made again.
        if !workdir::is_in_place(&*self.scope.workspace().sandbox).await {
            self.lost_workdir.store(true, Ordering::Relaxed);
        }
        if self.lost_workdir.load(Ordering::Relaxed) {
            return judged.denied(OUTSIDE_WORKSPACE, WORKDIR_LOST.into());
        }
        judged
    }

    /// Lets the agent run a call, or gives the denial. The caller holds `turn`.
    async fn release(&self, call: &ToolCall, mapped: MappedCall) -> Result<Option<ToolResult>> {
        let (state, denial) = match self.pipeline.authorize(self.judge(call, mapped).await).await? {
            Authorization::Authorized(call) => (OutsideCallState::Running(call), None),
            Authorization::Denied(denial) => (OutsideCallState::Denied, Some(denial)),
        };
        if denial.is_none() {
            self.subagents.add_allowed(&call.id);
        }
        self.calls.set(&call.id, state);
        Ok(denial)
    }

    /// Closes the calls that these results answer.
    async fn report(&self, results: Vec<ToolResult>) -> Result<()> {
        let mut reports = Vec::new();
        for result in results {
            let told = self.endings.wait_for(&result.call_id).await;
            let whole = self.whole_output(&result).await;
            reports.push((result, told, whole));
        }
        let _turn = self.turn.lock().await;
        let end = |(result, told, whole): (ToolResult, CallEnding, Option<String>)| {
            self.endings.forget(&result.call_id);
            lock(&self.skipped).forget(&result.call_id);
            let call = self.calls.begin_finishing(&result.call_id)?;
            let rein = &self.scope.resolved().rein;
            let read = rein.ending(call.call(), &result);
            let bare =
                whole.map(BareOutput::new).or_else(|| rein.bare_output(call.call(), &result));
            let is_command = call.call().name == CommonTool::RunTerminalCmd.name();
            let status = told.exit_status.or(read.exit_status).filter(|_| is_command);
            let mut output = ToolOutput::ok(result.text).with_exit_status(status);
            output.is_error = result.is_error || told.failed || read.failed;
            output.timed_out = is_command && (told.timed_out || read.timed_out);
            if let Some(process) = told.running_as.or(read.running_as).filter(|_| is_command) {
                output.still_running = true;
                self.remember_running(process, call.call());
            }
            Some(EndedCall { call, output, reported: true, bare })
        };
        let ended: Vec<_> = reports.into_iter().filter_map(end).collect();
        if ended.is_empty() {
            return Ok(());
        }
        for FinishedCall { result, notes: text, has_instructions } in
            self.pipeline.finish(ended).await?
        {
            if text.is_empty() {
                self.calls.take(&result.call_id);
            } else {
                let is_error = result.is_error;
                self.amend(
                    &result.call_id,
                    Amendment { original: None, text, is_error },
                    has_instructions,
                )?;
            }
        }
        Ok(())
    }

    /// Closes the calls whose results the agent has left out of its requests.
    async fn close_skipped(&self, offers_tools: bool) -> Result<()> {
        if !offers_tools {
            let open = self.calls.open_ids();
            lock(&self.skipped).skip(open);
        }
        let due = lock(&self.skipped).due();
        if due.is_empty() { Ok(()) } else { self.report(due).await }
    }

    fn remember_running(&self, process: u64, call: &ToolCall) {
        let line = call.arguments.get("command").and_then(Value::as_str);
        if let Some(line) = line.filter(|_| call.arguments.get(INPUT_TO).is_none()) {
            // A secret that the cut went through could not be masked afterwards.
            let masked = self.scope.recorder().masker().text(line);
            lock(&self.running_commands).insert(process, text::preview(&masked, 200));
        }
    }

    /// All that a command printed, where its result has less and the rein can get it.
    async fn whole_output(&self, result: &ToolResult) -> Option<String> {
        let source = lock(&self.output_source).clone()?;
        let mut others = self.calls.open_commands();
        let call = others.swap_remove(others.iter().position(|call| call.id == result.call_id)?);
        source.output(&call, result, &others).await
    }

    /// It is recorded, so that the model's view holds in the session's later runs too. What a tool
    /// gave back goes to the session's log instead, since no record holds that.
    fn amend(&self, call_id: &str, amendment: Amendment, is_tool_output: bool) -> Result<()> {
        let Amendment { original, text, is_error } = amendment.clone();
        self.calls.set(call_id, OutsideCallState::Amended(Arc::new(amendment)));
        let mut amended =
            RelayAmended { call_id: call_id.into(), original, text: Some(text), is_error };
        self.scope.recorder().post(move |writer| {
            if is_tool_output {
                let entry = as_recordable(&amended, writer.recorder().masker())?;
                writer.store().append_relayed(writer.recorder().session_id(), &entry.into())?;
                amended.text = None;
            }
            writer.record(&amended)
        })
    }
}
