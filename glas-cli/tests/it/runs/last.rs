//! What `last` is, by the folder in which a person stands.

use std::sync::Arc;

use glas_cli::Cli;
use glas_core::actor::Caller;
use glas_core::harness::{Harness, RunOptions};
use glas_core::request::ExecutionRequest;
use glas_core::review::ApplyOptions;
use glas_testbed::PROFILE;
use glas_testkit::ScriptedModel;

use super::*;

struct Desk {
    world: World,
    harness: Arc<dyn Harness>,
}

impl Desk {
    async fn new() -> (Self, impl AsyncFnOnce()) {
        let world = World::with_model(ScriptedModel::answering(|_| done()));
        world.edit("routes", |route| drop(route.as_object_mut().unwrap().remove("credential")));
        world.set("profiles", "credential_routes", json!([]));
        let glas = Cli::new().home(world.path("glas")).open().await.unwrap();
        (Self { world, harness: glas.harness() }, async move || glas.close().await)
    }

    fn caller(&self, folder: &str) -> Caller {
        let mut caller = Caller::operator("adm:me".parse().unwrap(), "terminal");
        caller.folder = Some(self.world.path(folder));
        caller
    }

    async fn run(&self, repo: &str, channel: &str) -> String {
        let request = ExecutionRequest {
            harness_profile_ref: Some(PROFILE.into()),
            repo: Some(self.world.path(repo)),
            ..task()
        };
        let caller = Caller::operator("adm:me".parse().unwrap(), channel);
        let started = self.harness.start(&caller, request, RunOptions::default()).await.unwrap();
        started.finished().await.unwrap().run_id
    }

    async fn last(&self, folder: &str) -> String {
        let caller = self.caller(folder);
        let run = self.harness.evidence(&caller, "last").await.unwrap();
        assert_eq!(Some(self.harness.session(&caller, "last").await.unwrap().id), run.session_id);
        run.run_id
    }
}

fn task() -> ExecutionRequest {
    ExecutionRequest {
        title: "Work".into(),
        description: "Work".into(),
        ..ExecutionRequest::default()
    }
}

#[tokio::test]
async fn it_is_the_checkouts_newest_run_from_the_command_line() {
    let (desk, close) = Desk::new().await;
    let world = &desk.world;
    world.write("plain/deep/file", "");
    world.write("repo-two/file", "");
    desk.run("repo", "terminal").await;
    let in_subfolder = desk.run("repo/src", "terminal").await;
    desk.run("repo", "http").await;
    world.git(&["worktree", "add", "--quiet", "linked"]);
    world.git(&["clone", "--quiet", ".", "nested"]);
    let linked = desk.run("repo/linked", "terminal").await;
    let nested = desk.run("repo/nested/src", "terminal").await;
    let plain = desk.run("plain", "terminal").await;
    let newest = desk.run("repo-two", "terminal").await;
    std::os::unix::fs::symlink("repo/src", world.path("shortcut")).unwrap();
    for (folder, run) in [
        ("repo", &in_subfolder),
        ("shortcut", &in_subfolder),
        ("repo/linked/src", &linked),
        ("repo/nested", &nested),
        ("plain/deep", &plain),
        ("cwd", &newest),
    ] {
        assert_eq!(desk.last(folder).await, *run, "in {folder}");
    }
    close().await;
}

#[tokio::test]
async fn it_reads_another_repos_run_but_does_not_act_on_it() {
    let (desk, close) = Desk::new().await;
    desk.world.write("other/file", "");
    let (run, harness, here) =
        (desk.run("other", "terminal").await, &desk.harness, desk.caller("repo"));
    assert_eq!(desk.last("repo").await, run);
    let go_on = ExecutionRequest { session_id: Some("last".into()), ..task() };
    for error in [
        harness.apply(&here, "last", ApplyOptions::default()).await.err(),
        harness.undo(&here, "LAST", None).await.err(),
        harness.cancel(&here, "last").await.err(),
        harness.end_session(&here, "last").await.err(),
        harness.start(&here, go_on, RunOptions::default()).await.err(),
    ] {
        let cause = error.unwrap().message;
        assert!(cause.contains(&run) && cause.contains(&desk.world.arg("other")), "{cause}");
    }
    harness.cancel(&here, &run).await.unwrap();
    harness.cancel(&desk.caller("cwd"), "last").await.unwrap();

    let own = desk.run("repo", "http").await;
    let id = harness.cancel(&here, "last").await.unwrap().session_id.unwrap();
    assert_eq!(harness.session(&here, id.get(..12).unwrap()).await.unwrap().last_run_id, own);
    assert!(harness.session(&here, "ses_").await.unwrap_err().message.contains("several"));
    close().await;
}
