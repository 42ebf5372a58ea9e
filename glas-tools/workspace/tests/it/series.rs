//! What ends the background commands of a series of runs, on a provider of the test's own.

use std::collections::BTreeMap;
use std::sync::Arc;

use glas_cli::Cli;
use glas_core::actor::Caller;
use glas_core::channel::COMMAND_LINE;
use glas_core::check::Finding;
use glas_core::event::Event;
use glas_core::evidence::ExecutionEvidence;
use glas_core::harness::RunOptions;
use glas_core::registry::{Extension, NoConfig};
use glas_core::request::ExecutionRequest;
use glas_core::sandbox::{SandboxProvider, SandboxRequest, SandboxTraits};
use glas_core::series::{RunSeries, SeriesOptions};
use glas_core::workspace::Workspace;
use glas_core::{Code, Result, async_trait};
use glas_testbed::{PROFILE, World};
use glas_testkit::Reply;
use glas_workspace::{LocalWorkspace, Supervisor, Tree};
use serde_json::json;

/// Its sandboxes are outdated while the checkout has a file `installed`.
struct Aging;

#[async_trait]
impl SandboxProvider for Aging {
    fn describe(&self) -> SandboxTraits {
        SandboxTraits::default()
    }

    async fn check(&self) -> Vec<Finding> {
        Vec::new()
    }

    async fn create(&self, request: SandboxRequest) -> Result<Arc<dyn Workspace>> {
        let (tree, supervisor) = (Tree::at(&request.files)?, Supervisor::start().await?);
        let workspace = LocalWorkspace::new(tree, supervisor, BTreeMap::new(), Vec::new())?;
        let mark = request.source.unwrap().join("installed");
        Ok(Arc::new(workspace.outdated_when(move || mark.exists())))
    }
}

/// Gives the run's evidence, and its notices.
async fn send(
    series: &dyn RunSeries,
    caller: &Caller,
    request: &ExecutionRequest,
) -> (ExecutionEvidence, String) {
    let mut started = series.start(caller, request.clone(), RunOptions::default()).await.unwrap();
    let mut notices = String::new();
    loop {
        match started.events.recv().await.unwrap() {
            Event::Notice(notice) => notices += &notice,
            Event::Finished(evidence) => return (*evidence, notices),
            _ => {}
        }
    }
}

#[tokio::test]
async fn new_dependencies_another_actor_and_another_session_each_end_the_sandbox() {
    let turn = |_| [Reply::shell("sleep 600 &"), Reply::text("Done.")];
    let world = World::new((0..5).flat_map(turn));
    world.edit("routes", |route| drop(route.as_object_mut().unwrap().remove("credential")));
    world.set("profiles", "credential_routes", json!([])).set("sandboxes", "provider", "aging");
    let aging = Extension::sandbox("aging", "Ages", |_: NoConfig| Ok(Aging));
    let glas = Cli::new().home(world.path("glas")).extension(aging).open().await.unwrap();
    let (harness, mut options) = (glas.harness(), SeriesOptions::default());
    options.keeps_background = true;
    let [person, remote] =
        [COMMAND_LINE, "http"].map(|channel| Caller::operator("adm:ann".parse().unwrap(), channel));
    let refused = harness.series(&remote, options.clone()).await.err().unwrap();
    assert_eq!(refused.code, Code::FORBIDDEN);

    let series = harness.series(&person, options).await.unwrap();
    let new = ExecutionRequest {
        harness_profile_ref: Some(PROFILE.into()),
        repo: Some(world.path("repo")),
        title: "Go".into(),
        description: "Go".into(),
        ..ExecutionRequest::default()
    };
    let (first, _) = send(&*series, &person, &new).await;
    let mut next = ExecutionRequest { session_id: first.session_id.clone(), ..new.clone() };
    let (second, _) = send(&*series, &person, &next).await;
    assert_eq!((&second.sandbox, second.left_running.len()), (&first.sandbox, 2));

    world.write("repo/installed", "");
    let (third, notices) = send(&*series, &person, &next).await;
    let why = "were stopped, because dependencies have been installed";
    assert!(notices.contains(why) && world.model.requests().pop().unwrap().mentions(why));
    assert!(third.sandbox != second.sandbox && third.left_running.len() == 1);

    std::fs::remove_file(world.path("repo/installed")).unwrap();
    next.actor = Some("adm:bob".parse().unwrap());
    let (fourth, notices) = send(&*series, &person, &next).await;
    assert!(notices.contains("because the policy has changed"), "{notices}");

    send(&*series, &person, &new).await;
    for ended in [second, third, fourth] {
        let later = harness.journal(&person, &ended.run_id).await.unwrap().later;
        assert_eq!(later.iter().filter(|it| it.kind == "sandbox.destroyed").count(), 1);
    }
    assert_eq!(series.stop_background().await.unwrap(), ["The background commands were stopped."]);
    glas.close().await;
}
