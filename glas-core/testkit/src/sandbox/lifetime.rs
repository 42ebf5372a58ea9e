//! No process outlives its scope.

use std::process::Stdio;
use std::time::Duration;

use glas_core::Code;
use glas_core::sandbox::SandboxProvider;
use glas_core::workspace::Command;
use glas_workspace::capture;

use super::{SandboxFixture, Sleeper, output};

/// A child that holds the output open neither delays the call nor dies when it prints.
pub async fn a_background_child_lives_on(provider: &dyn SandboxProvider) {
    let fixture = SandboxFixture::default();
    let workspace = &*fixture.open(provider).await;
    let start = "mkfifo go done; (read <go; seq 100000 && echo alive >done) & echo started";
    assert_eq!(output(workspace, start).await, "started\n");
    assert_eq!(output(workspace, "echo >go; cat done").await, "alive\n");
}

/// Children that ignore `SIGTERM` go with their program.
pub async fn a_time_out_or_a_dropped_handle_kills_the_group(provider: &dyn SandboxProvider) {
    let fixture = SandboxFixture::default();
    let workspace = &*fixture.open(provider).await;
    let sleeper = Sleeper::default();
    let line = format!("echo begun; trap '' TERM; {0} & {0}; true", sleeper.command());
    let start = async || {
        let process = workspace.spawn(Command::new(["bash", "-c", &line])).await.unwrap();
        sleeper.until(2).await;
        process
    };
    let captured = capture(start().await, &[], Duration::from_millis(1), 100).await.unwrap();
    assert_eq!((captured.exit, &*captured.stdout), (None, "begun\n"));
    sleeper.until(0).await;
    drop(start().await);
    sleeper.until(0).await;
}

/// Stopping, destroying and dropping each end processes that have detached themselves.
pub async fn every_ending_kills_detached_processes(provider: &dyn SandboxProvider) {
    let (fixture, sleeper) = (SandboxFixture::default(), Sleeper::default());
    let workspace = fixture.open(provider).await;
    output(&*workspace, &detached(&sleeper)).await;
    sleeper.until(3).await;
    workspace.stop_processes().await.unwrap();
    assert_eq!(sleeper.count(), 0);

    output(&*workspace, &detached(&sleeper)).await;
    sleeper.until(3).await;
    workspace.destroy().await.unwrap();
    assert_eq!(sleeper.count(), 0);
    workspace.destroy().await.unwrap();
    assert_eq!(
        workspace.spawn(Command::new(["true"])).await.err().unwrap().code,
        Code::SANDBOX_LOST
    );

    let fixture = SandboxFixture::default();
    let workspace = fixture.open(provider).await;
    output(&*workspace, &detached(&sleeper)).await;
    sleeper.until(3).await;
    drop(workspace);
    sleeper.until(0).await;
}

/// Detached processes also end when the sandbox's owner is killed. That owner is the test `test`,
/// run again with these `variables`.
pub async fn killing_the_owner_kills_everything(
    provider: &dyn SandboxProvider,
    test: &str,
    variables: Vec<(String, String)>,
) {
    const LINE: &str = "GLAS_TEST_OWNER_RUNS";
    let fixture = SandboxFixture::default();
    if let Ok(line) = std::env::var(LINE) {
        output(&*fixture.open(provider).await, &format!("{line} wait")).await;
        return;
    }
    let sleeper = Sleeper::default();
    let mut owner = tokio::process::Command::new(std::env::current_exe().unwrap())
        .args(["--exact", test.split_once("::").unwrap().1])
        .envs(variables)
        .env(LINE, detached(&sleeper))
        .env("TMPDIR", &fixture.request.scratch)
        .stdout(Stdio::null())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    sleeper.until(3).await;
    owner.kill().await.unwrap();
    sleeper.until(0).await;
}

/// Three sleepers that ignore `SIGTERM`: an orphan, one deep in another session, and a plain one.
fn detached(sleeper: &Sleeper) -> String {
    format!(
        "trap '' TERM HUP; (setsid {0} &); setsid bash -c 'setsid {0}; true' & {0} &",
        sleeper.command()
    )
}
