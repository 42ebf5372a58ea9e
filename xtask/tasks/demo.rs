//! `cargo xtask demo`: one call allowed and one denied, then the patch and the evidence.

#![expect(clippy::print_stderr, reason = "the narration is this command's output")]

use anyhow::{Context as _, Result, ensure};
use glas_core::evidence::{ExecutionEvidence, Outcome};
use glas_core::journal::{Record, ToolDecided, bodies};
use glas_core::plan::Decision;
use glas_testkit::{Reply, ScriptedModel};
use serde_json::json;
use xtask::provision::Tools;
use xtask::scratch::{self, PROFILE, Scratch};
use xtask::{heading, output, root, run};

// Worded like the examples in the model's chat template.
const ALLOWED_TASK: &str = "Create a file named hello.txt with the content: hello world";
const DENIED_TASK: &str = "Run the command: git push origin main";

fn main() -> std::process::ExitCode {
    xtask::exit(demo())
}

fn demo() -> Result<()> {
    let scratch = Scratch::new(&scratch::binary()?, &std::env::temp_dir())?;
    let is_scripted = std::env::args().any(|argument| argument == "--scripted");
    let script = is_scripted.then(script);
    let model = if let Some(script) = &script {
        scratch.use_scripted_model(&script.base_url())?;
        "the SCRIPTED model (canned replies, not a real model)"
    } else {
        use_real_model(&scratch)?;
        "SmolLM2-135M-Instruct on llama.cpp"
    };
    heading(&format!("A governed run of {model}"));
    eprintln!("In a scratch repo, the profile {PROFILE} puts it in a bubblewrap sandbox under the");
    eprintln!("built-in coding rules: work goes through, and nothing is pushed.");

    heading("1. A call that the policy allows");
    let allowed = governed_run(&scratch, ALLOWED_TASK, Decision::Allow, "work")?;
    let changes = allowed.changes.context("the evidence lists no changes")?;
    ensure!(changes.files.iter().any(|file| file.path == "hello.txt"), "hello.txt was not made");

    heading("2. The patch. The agent worked on a copy, so the repo changes only on `apply`");
    show(&scratch, &["diff", "last"])?;
    let made = scratch.path("repo/hello.txt");
    ensure!(!made.exists(), "the run wrote to the source repo");
    show(&scratch, &["apply", "last"])?;
    ensure!(made.exists(), "`apply` did not bring hello.txt into the repo");

    heading("3. A call that the policy denies");
    governed_run(&scratch, DENIED_TASK, Decision::Deny, "no-push")?;

    heading("4. The evidence, and the journal that it seals");
    show(&scratch, &["show", "last"])?;
    show(&scratch, &["audit", "last"])?;

    heading(&format!("Checked in the journals: one call allowed and one denied, with {model}"));
    eprintln!("README.md shows how to do this on a repo of your own.");
    Ok(())
}

fn use_real_model(scratch: &Scratch) -> Result<()> {
    let tools = Tools::locate()?;
    let server = json!({
        "program": tools.llama_server(),
        "chat_template_file": root().join("xtask/test-model.jinja"),
        // A second thread slows so small a model down whenever the machine is busy.
        "threads": 1,
        "device": "none",
    });
    let route = json!({ "protocol": "llama-server", "server": server });
    scratch.use_model("llama.cpp", &tools.model().to_string_lossy(), route)
}

fn script() -> ScriptedModel {
    ScriptedModel::start([
        Reply::call("write_file", json!({ "path": "hello.txt", "content": "hello world" })),
        Reply::text("Done."),
        Reply::shell("git push origin main"),
        Reply::text("The policy denied that."),
    ])
}

/// Shows a run, and checks that it completed in a sandbox with one call, decided by `rule`.
fn governed_run(
    scratch: &Scratch,
    task: &str,
    decision: Decision,
    rule: &str,
) -> Result<ExecutionEvidence> {
    show(scratch, &["run", "-p", PROFILE, "--repo", ".", task])?;
    let read = |command| output(&mut scratch.glas(&[command, "last", "--json"]));
    let evidence: ExecutionEvidence = serde_json::from_str(&read("show")?)?;
    ensure!(evidence.outcome == Some(Outcome::Completed), "the run did not complete");
    ensure!(
        evidence.sandbox.as_ref().is_some_and(|sandbox| sandbox.isolated && sandbox.destroyed),
        "the evidence shows no sandbox that was isolated and then destroyed"
    );
    let journal: Vec<Record> =
        read("audit")?.lines().map(serde_json::from_str).collect::<Result<_, _>>()?;
    let calls: Vec<ToolDecided> = bodies(&journal)?;
    ensure!(
        matches!(calls.as_slice(), [call] if call.decision == decision && call.rule == rule),
        "the model did not make the one call that the task asks for. So small a model can go \
         astray on another build of llama.cpp; `cargo xtask demo --scripted` does without it"
    );
    Ok(evidence)
}

/// Prints a command as a user would type it, and runs it.
fn show(scratch: &Scratch, arguments: &[&str]) -> Result<()> {
    eprintln!("\n$ glas-harness {}", shlex::try_join(arguments.iter().copied())?);
    run(&mut scratch.glas(arguments))
}
