//! Runs of the real binary against the scripted model, each checked for having done its work.

use std::process::{Command, Output, Stdio};

use anyhow::{Context as _, Result, ensure};
use glas_core::evidence::ExecutionEvidence;
use glas_testkit::{Reply, ScriptedModel};
use serde_json::{Value, json};
use xtask::scratch::{PROFILE, Scratch};

use crate::{memory, milliseconds, timed};

const PROFILE_FILE: &str = "glas/catalog/profiles/demo.yaml";
pub(crate) const TASK: &str = "Count in sevens";
pub(crate) const LAST_WORDS: &str = "That is all seven.";
/// Ends the last call when memory is measured, so that the fullest moment is certain to be sampled.
pub(crate) const LINGER: &str = "; sleep 0.1; true";

#[derive(Clone, Copy, Debug)]
pub(crate) enum Gauge {
    /// Milliseconds from a new process's start to its exit.
    Time,
    /// The most that its processes hold, in MiB.
    Memory,
    /// The most that it holds itself, without the processes that it starts.
    OwnMemory,
}

impl Gauge {
    pub(crate) fn of(self, command: &mut Command) -> Result<(Output, f64)> {
        if let Self::Time = self {
            let (ended, time) = timed(|| Ok(command.output()?))?;
            return Ok((ended, milliseconds(time)));
        }
        let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let watch = if let Self::OwnMemory = self { memory::watch_alone } else { memory::watch };
        let (ended, peak) = watch(child.id(), || child.wait_with_output())?;
        Ok((ended?, peak))
    }
}

/// One figure of a new session with that many shell calls.
pub(crate) fn measure(scratch: &Scratch, run: (Gauge, u32)) -> Result<f64> {
    Ok(checked_run(scratch, &mut command(scratch), run, "")?.0)
}

/// Sets the data folder aside for a new one, which has a store and has seen only the usual repo.
pub(crate) fn renew_data_folder(scratch: &Scratch) -> Result<()> {
    // Nothing is removed: ext4 is slow to hand out inodes that it has just freed.
    fs_err::create_dir_all(scratch.path("glas"))?;
    fs_err::rename(scratch.path("glas"), tempfile::tempdir_in(scratch.path(""))?.keep())?;
    measure(scratch, (Gauge::Time, 1)).map(drop)
}

/// The milliseconds that each call after the first adds to what `run` measures.
pub(crate) fn further_call(calls: u32, run: impl Fn((Gauge, u32)) -> Result<f64>) -> Result<f64> {
    let (one, many) = (run((Gauge::Time, 1))?, run((Gauge::Time, 1 + calls))?);
    Ok((many - one) / f64::from(calls))
}

/// A command for call number `call`. Only a shell that ran turns the product into its value.
pub(crate) fn sum(call: u32) -> String {
    format!("echo ran-$((7*{call}))")
}

/// The native rein's script: that many shell calls, each after `before`, and then an answer.
pub(crate) fn script(calls: u32, before: &str, after_last: &str) -> ScriptedModel {
    let end = |call| if call == calls { after_last } else { "" };
    let call = |call| Reply::shell(format!("{before}{}{}", sum(call), end(call)));
    ScriptedModel::start((1..=calls).map(call).chain([Reply::text(LAST_WORDS)]))
}

pub(crate) fn command(scratch: &Scratch) -> Command {
    scratch.glas(&["run", "-p", PROFILE, "--repo", ".", "--json", TASK])
}

/// The same task for a server.
pub(crate) fn request(scratch: &Scratch) -> Result<Value> {
    Ok(json!({
        "contract_version": "1.0",
        "harness_profile_ref": PROFILE,
        "repo": scratch.path("repo").canonicalize()?,
        "title": TASK,
        "description": TASK,
    }))
}

/// Replaces or adds fields of the profile, each named by a JSON pointer.
pub(crate) fn edit_profile<const N: usize>(
    scratch: &Scratch,
    fields: [(&str, Value); N],
) -> Result<()> {
    let file = scratch.path(PROFILE_FILE);
    let mut profile: Value = serde_json::from_slice(&fs_err::read(&file)?)?;
    for (pointer, value) in fields {
        let (parent, name) = pointer.rsplit_once('/').context("a pointer starts with a slash")?;
        let parent = profile.pointer_mut(parent).and_then(Value::as_object_mut);
        parent.context("the profile has no such object")?.insert(name.into(), value);
    }
    Ok(fs_err::write(file, profile.to_string())?)
}

/// Lets a run make that many calls, in a window so large that nothing is compacted.
pub(crate) fn make_room(scratch: &Scratch, calls: u32) -> Result<()> {
    let turns = ("/limits/max_turns", json!(calls + 1));
    edit_profile(scratch, [turns, ("/model/context_window", json!(10_000_000))])
}

/// Fails unless the run made that many calls in a sandbox, and `model` got their output.
pub(crate) fn check(
    ended: &Output,
    model: &ScriptedModel,
    calls: u32,
) -> Result<ExecutionEvidence> {
    ensure!(ended.status.success(), "a run failed:\n{}", String::from_utf8_lossy(&ended.stderr));
    let evidence: ExecutionEvidence = serde_json::from_slice(&ended.stdout)?;
    ensure!(
        evidence.sandbox.as_ref().is_some_and(|sandbox| sandbox.isolated),
        "a run was not isolated"
    );
    ensure!(
        evidence
            .tool_calls
            .as_ref()
            .is_some_and(|made| made.allowed == u64::from(calls) && made.failed == 0),
        "the evidence does not show {calls} calls that succeeded"
    );
    check_results(model, calls).map(|()| evidence)
}

pub(crate) fn check_results(model: &ScriptedModel, calls: u32) -> Result<()> {
    let last = model.requests().into_iter().rfind(|request| !request.tool_names().is_empty());
    let results = last.context("the model was never asked")?.tool_results();
    // A session's earlier runs come first.
    let results = results.iter().skip(results.len().saturating_sub(calls as usize));
    let (mut results, is_gap) = (results, |c: char| !c.is_alphanumeric() && c != '-');
    for call in 1..=calls {
        let wanted = format!("ran-{}", 7 * call);
        ensure!(
            results.next().is_some_and(|result| result.split(is_gap).any(|word| word == wanted)),
            "the model did not get the output of call {call}"
        );
    }
    Ok(())
}

/// The figure of `glas`, whose calls each start with `before`, and its evidence.
pub(crate) fn checked_run(
    scratch: &Scratch,
    glas: &mut Command,
    (gauge, calls): (Gauge, u32),
    before: &str,
) -> Result<(f64, ExecutionEvidence)> {
    let model = script(calls, before, if let Gauge::Memory = gauge { LINGER } else { "" });
    let route = json!({
        "contract_version": "1.0", "id": "route.demo", "protocol": "openai-chat",
        "base_url": model.base_url(),
    });
    if scratch.path(PROFILE_FILE).exists() {
        scratch.write("glas/catalog/routes/demo.yaml", &route.to_string())?;
    } else {
        scratch.use_scripted_model(&model.base_url())?;
    }
    let (ended, figure) = gauge.of(glas)?;
    Ok((figure, check(&ended, &model, calls)?))
}
