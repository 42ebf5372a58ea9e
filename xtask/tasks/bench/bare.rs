//! Runs another agent with nothing around it but namespaces that leave it only loopback.

use std::io::{BufRead as _, BufReader, Read as _};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Instant;

use anyhow::{Context as _, Result, bail, ensure};
use glas_testkit::{Reply, Request, ScriptedModel};
use serde_json::json;
use xtask::provision::Tools;
use xtask::scratch::Scratch;

use crate::agents::{AGENTS, Agent, AgentSetup, HOME};
use crate::harness::{self, Gauge};
use crate::{memory, milliseconds};

/// The first argument when the benchmark starts itself inside the namespaces.
pub(crate) const INSIDE: &str = "--bare";

/// The agent sees nothing of the user's, and all its processes end with the measurement.
const NAMESPACE: &str = "--unshare-all --die-with-parent --new-session --clearenv \
    --ro-bind /usr /usr --symlink usr/bin /bin --symlink usr/lib /lib --symlink usr/lib64 /lib64 \
    --ro-bind-try /etc/passwd /etc/passwd --ro-bind-try /etc/alternatives /etc/alternatives \
    --ro-bind-try /etc/hosts /etc/hosts --proc /proc --dev /dev --tmpfs /tmp --chdir /ws";

/// One figure of a run with that many shell calls. The agent's home lasts as long as `scratch`.
/// With `tools`, it fails unless just those were offered to the model.
pub(crate) fn measure(
    scratch: &Scratch,
    agent: &Agent,
    (gauge, calls): (Gauge, u32),
    tools: &str,
) -> Result<f64> {
    let (home, installed) = (scratch.path(agent.name), Tools::locate()?);
    fs_err::create_dir_all(&home)?;
    let mut again = Command::new(which::which("bwrap")?);
    again.args(NAMESPACE.split(' ')).stdin(Stdio::null());
    again.arg("--bind").arg(scratch.path("repo")).arg("/ws").arg("--bind").arg(home).arg(HOME);
    // An interpreter may be a link to one that is installed elsewhere.
    let interpreters = ["hermes/bin/python", "node/bin/node"].map(|file| {
        let program = installed.folder().join(file).canonicalize().ok()?;
        Some(program.ancestors().nth(2)?.to_owned())
    });
    for folder in interpreters.into_iter().flatten().chain([installed.folder().to_owned()]) {
        again.arg("--ro-bind").args([&folder, &folder]);
    }
    // With no install script, OpenClaw finishes its own install when it first starts.
    let own = installed.folder().join("openclaw");
    if agent.name == "OpenClaw" {
        again.arg("--bind").args([&own, &own]);
    }
    again.arg("--ro-bind").arg(std::env::current_exe()?).args(["/bench", "/bench", INSIDE]);
    again.args([agent.name, &calls.to_string(), &format!("{gauge:?}"), tools]);
    let figure = xtask::output(again.arg(installed.folder())).context(agent.name)?;
    Ok(figure.trim().parse()?)
}

/// Serves the model, runs the agent, and prints the figure. Making the namespaces is not counted.
pub(crate) fn inside(arguments: &[String]) -> Result<()> {
    let [name, calls, gauge, tools, installed] = arguments else {
        bail!("start this through `cargo xtask`")
    };
    let agent = AGENTS.iter().find(|agent| agent.name == name).context("no such agent")?;
    let (calls, is_timed) = (calls.parse()?, *gauge == format!("{:?}", Gauge::Time));
    let model = script(agent, calls, if is_timed { "" } else { harness::LINGER });
    let (installed, base_url) = (Path::new(installed), &model.base_url());
    let mut command = (agent.command)(&AgentSetup { installed, base_url, tools })?;
    command.envs([("PATH", "/usr/bin"), ("SHELL", "/bin/bash"), ("HOME", HOME)]);
    let mut errors = tempfile::tempfile()?;
    command.stdout(Stdio::piped()).stderr(errors.try_clone()?);
    let started = Instant::now();
    let mut child = command.spawn()?;
    let figure = if is_timed {
        answer(&mut child).map(|()| milliseconds(started.elapsed()))
    } else {
        memory::watch(child.id(), || answer(&mut child)).and_then(|(end, peak)| end.map(|()| peak))
    };
    // An end of its own leaves the home fit for the next round.
    child.wait_with_output()?;
    let mut said = String::new();
    std::io::Seek::rewind(&mut errors)?;
    errors.read_to_string(&mut said)?;
    let figure = figure.and_then(|figure| harness::check_results(&model, calls).map(|()| figure));
    let offered = offered(&model);
    ensure!(tools.is_empty() || offered == *tools, "the bare run had {offered}, not {tools}");
    println!("{}", figure.with_context(|| format!("it printed: {said}"))?);
    Ok(())
}

/// Returns when the agent has printed the model's last words. Its exit is not waited for.
fn answer(agent: &mut Child) -> Result<()> {
    let mut printed = String::new();
    for line in BufReader::new(agent.stdout.as_mut().context("the agent has no output")?).lines() {
        printed = line?;
        if printed.contains(harness::LAST_WORDS) {
            return Ok(());
        }
    }
    bail!("the agent ended without its answer, after: {printed}")
}

/// Requests without tools are the agent's own errands, and use up no call.
pub(crate) fn script(agent: &Agent, calls: u32, after_last: &'static str) -> ScriptedModel {
    let (mut script, (tool, field)) = (1..=calls, agent.shell);
    ScriptedModel::answering(move |request| {
        if request.tool_names().is_empty() {
            return Reply::text("An errand.");
        }
        script.next().map_or(Reply::text(harness::LAST_WORDS), |call| {
            let command = harness::sum(call) + if call == calls { after_last } else { "" };
            Reply::call(tool, json!({ field: command }))
        })
    })
}

pub(crate) fn offered(model: &ScriptedModel) -> String {
    let requests = model.requests();
    let names = requests.iter().map(Request::tool_names).find(|names| !names.is_empty());
    names.unwrap_or_default().join(",")
}
