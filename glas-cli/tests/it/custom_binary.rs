//! The builder, as custom binaries and embedding programs use it.

use std::process::ExitCode;

use glas_cli::Cli;
use glas_core::actor::Caller;
use glas_core::channel::{Channel, Invocation, Status};
use glas_core::evidence::Outcome;
use glas_core::harness::{Page, RunFilter, RunOptions};
use glas_core::registry::Extension;
use glas_core::request::ExecutionRequest;
use glas_testbed::{PROFILE, World};
use glas_testkit::Reply;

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
