//! The builder, as custom binaries and embedding programs use it.

use std::process::ExitCode;

use glas_cli::Cli;
use glas_core::actor::Caller;
use glas_core::calls::CallState;
use glas_core::channel::{Channel, Invocation, Status};
use glas_core::evidence::Outcome;
use glas_core::harness::{Page, RunFilter, RunOptions};
use glas_core::plan::Plan;
use glas_core::registry::{Extension, NoConfig};
use glas_core::request::ExecutionRequest;
use glas_core::subcommand::Subcommand;
use glas_core::tool::{ToolBackend, ToolCall, ToolContext, ToolOutput, ToolSpec};
use glas_testbed::reporting::configure;
use glas_testbed::reporting::receiver::Receiver;
use glas_testbed::{PROFILE, World};
use glas_testkit::Reply;
use serde_json::{Map, json};

/// Writes the user and the number of runs to the file that its config names.
#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Counter {
    file: String,
}

#[glas_core::async_trait]
impl Channel for Counter {
    async fn command(&self, invocation: Invocation) -> glas_core::Result<Status> {
        let caller = Caller::operator(invocation.user, "counter");
        let runs = invocation.harness.runs(&caller, RunFilter::default(), Page::default()).await?;
        let command = invocation.arguments.subcommand_name().unwrap();
        std::fs::write(&self.file, format!("{command}: {}", runs.len()))?;
        Ok(Status::Denied)
    }
}

fn counter(commands: fn() -> Vec<clap::Command>) -> Extension {
    Extension::channel("counter", "Counts runs", |counter: Counter| Ok(counter)).commands(commands)
}

#[test]
fn a_channel_gets_its_command_its_table_and_the_gateway() {
    let world = World::new([]);
    world.write("glas/config.toml", format!("[channels.counter]\nfile = '{}'", world.arg("count")));
    let cli = Cli::new()
        .home(world.path("glas"))
        .extension(counter(|| vec![clap::Command::new("count")]));
    assert_eq!(cli.main_with(["custom", "count"]), ExitCode::from(4));
    assert_eq!(world.read("count"), "count: 0");
}

/// A backend that is there only to add subcommands.
struct NoTools;

#[glas_core::async_trait]
impl ToolBackend for NoTools {
    fn tools(&self) -> Vec<ToolSpec> {
        Vec::new()
    }

    fn plan(&self, _: &ToolCall) -> glas_core::Result<Plan> {
        unreachable!("it offers no tool")
    }

    async fn execute(&self, _: &ToolCall, _: &dyn ToolContext) -> glas_core::Result<ToolOutput> {
        unreachable!("it offers no tool")
    }
}

/// A tool extension that has the id of the channel `counter`.
fn tool<C: Into<Subcommand> + 'static>(commands: fn() -> Vec<C>) -> Extension {
    Extension::tool("counter", "Has commands", |_: NoConfig| Ok(NoTools)).commands(commands)
}

#[derive(clap::Parser)]
#[command(name = "note")]
struct Note {
    /// The type of the record to write.
    kind: String,
}

/// `note KIND`, which writes a record that holds its `--catalog` flags.
fn note() -> Vec<Subcommand> {
    let perform = async |invocation: Invocation| {
        let Note { kind } = invocation.parse()?;
        let body = Map::from_iter([("catalogs".to_owned(), json!(invocation.catalogs))]);
        invocation.context.record(&invocation.user, &kind, body).await?;
        Ok(Status::Denied)
    };
    vec![Subcommand::new(<Note as clap::CommandFactory>::command(), perform)]
}

#[test]
fn a_tool_adds_a_command_and_has_a_chain_of_its_own() {
    let world = World::new([]);
    let cli =
        Cli::new().home(world.path("glas")).extension(counter(Vec::new)).extension(tool(note));
    let folder = world.arg("cwd");
    assert_eq!(cli.main_with(["custom", "note", "noted", "--catalog", &folder]), ExitCode::from(4));
    let chain = world.journal("channel.tool-counter");
    assert_eq!((&*chain[0].kind, &chain[0].body["catalogs"]), ("noted", &json!([folder])));
    assert_eq!(world.journal("channel.counter"), []);
}

#[test]
fn only_a_channel_may_add_a_command_without_a_handler() {
    let bare = tool(|| vec![clap::Command::new("note")]);
    assert_eq!(
        Cli::new().extension(bare).command().unwrap_err().message,
        "tool-counter adds the command `note`, but nothing to perform it"
    );
}

#[test]
fn a_suggested_run_repeats_the_catalogs() {
    let world = World::new([Reply::text("Done.")]);
    let folder = world.arg("cwd");
    world.run(&["--catalog", &folder]).ok().says(&format!("--catalog {folder} 'Go on'"));
}

#[test]
fn a_record_that_cannot_be_read_is_set_aside_and_holds_up_no_report() {
    let (world, hub) = (World::new([Reply::text("Done.")]), Receiver::start());
    let cli = Cli::new().home(world.path("glas")).extension(tool(note));
    assert_eq!(cli.main_with(["custom", "note", "run.finished"]), ExitCode::from(4));
    world.run(&[]).ok();
    configure(&world, "state-hub", &hub.url, "");
    let sent = world.glas(&["state-hub", "send"]).exits(1);
    sent.says("1 record set aside").says("is no valid `run.finished`: missing field `outcome`");
    assert!(hub.taken().iter().any(|event| event["event_type"] == "glas.evidence"));
}

#[tokio::test]
async fn a_runs_calls_include_its_subagents() {
    let world = World::new([
        Reply::call("task", json!({ "prompt": "Help" })),
        Reply::shell("false"),
        Reply::text("It failed."),
        Reply::shell("touch made.txt"),
        Reply::text("Done."),
    ]);
    world.set("tools", "tools", json!(["task", "run_terminal_cmd"]));
    world.rule(json!({ "id": "help", "decision": "allow", "tools": ["task"] }));
    world.run(&[]).ok();
    let glas = Cli::new().home(world.path("glas")).open().await.unwrap();
    let caller = Caller::operator("adm:ann".parse().unwrap(), "embedded");
    let run = world.evidence("last").run_id;
    let calls = glas.harness().calls(&caller, &run).await.unwrap();
    glas.close().await;
    let listed: Vec<_> =
        calls.iter().map(|call| (call.depth, call.one_line(), call.state)).collect();
    let expected = [
        (0, "task Help", CallState::Succeeded),
        (1, "run_terminal_cmd false", CallState::Failed),
        (0, "run_terminal_cmd touch made.txt", CallState::Succeeded),
    ];
    assert_eq!(listed, expected.map(|(depth, line, state)| (depth, line.to_owned(), state)));
    assert_eq!(calls[1].parent_call_id.as_ref(), Some(&calls[0].call_id));
}

#[test]
fn a_clash_of_names_is_an_error() {
    let clash = |commands| Cli::new().extension(counter(commands)).command().unwrap_err().message;
    assert_eq!(
        clash(|| vec![clap::Command::new("count").alias("run")]),
        "both channel-terminal and channel-counter add the command `run`"
    );
    assert_eq!(
        clash(|| vec![clap::Command::new("doctor")]),
        "both glas-cli and channel-counter add the command `doctor`"
    );
    let both =
        Cli::new().extension(counter(|| vec![clap::Command::new("note")])).extension(tool(note));
    assert_eq!(
        both.command().unwrap_err().message,
        "both channel-counter and tool-counter add the command `note`"
    );
}

#[tokio::test]
async fn an_embedding_program_runs_with_a_catalog_of_its_own() {
    let world = World::new([Reply::shell("touch made.txt"), Reply::text("Done.")]);
    world.edit("routes", |route| drop(route.as_object_mut().unwrap().remove("credential")));
    world.set("profiles", "credential_routes", serde_json::json!([]));
    world.set("profiles", "sandbox.profile", "profile.shipped");
    let shipped = "{ contract_version: '1.0', id: profile.shipped, provider: bwrap }";
    let cli = Cli::new().home(world.path("glas")).catalog_file("sandboxes/shipped.yaml", shipped);

    let glas = cli.open().await.unwrap();
    let request = ExecutionRequest {
        harness_profile_ref: Some(PROFILE.into()),
        repo: Some(world.path("repo")),
        title: "Make a file".into(),
        description: "Make made.txt".into(),
        ..ExecutionRequest::default()
    };
    let caller = Caller::operator("atm:nightly".parse().unwrap(), "embedded");
    let started = glas.harness().start(&caller, request, RunOptions::default()).await.unwrap();
    let evidence = started.finished().await.unwrap();
    glas.close().await;
    assert_eq!(evidence.outcome, Some(Outcome::Completed), "{:?}", evidence.error);
    assert_eq!(evidence.sandbox.unwrap().profile, "profile.shipped");
    assert_eq!(evidence.changes.unwrap().files[0].path, "made.txt");
}
