//! What passes from one run to the next, and what a dead process leaves.

use std::sync::{Arc, Mutex};

use glas_core::sandbox::{SandboxContext, SandboxHandle, SandboxProvider};
use glas_core::workspace::Workspace;
use glas_core::{Code, Error, Result, SecretString, async_trait};

use super::{SandboxFixture, Sleeper, output};

/// Whether the sandbox is reused or replaced, the next run finds its own files and the kept home,
/// and nothing else.
pub async fn only_a_kept_home_passes_to_the_next_run(provider: &dyn SandboxProvider) {
    let [mut first, mut second, third] = [(); 3].map(|()| SandboxFixture::default());
    std::fs::create_dir(first.path("kept")).unwrap();
    first.request.home = Some(first.path("kept"));
    second.request.home = Some(first.path("kept"));
    first.put("files/first", "");
    second.put("files/second", "");

    let workspace = first.open(provider).await;
    let leave = "echo kept >~/note; touch .hidden; mktemp";
    let (temporary, root) = (output(&*workspace, leave).await, workspace.info().root.clone());
    let workspace = next_run(provider, workspace, &first, &second).await;
    let look = format!("test ! -e '{}' && cat ~/note && ls -A", temporary.trim_end());
    assert_eq!(output(&*workspace, &look).await, "kept\nsecond\n");
    if root != first.request.files {
        output(&*workspace, &format!("test ! -e '{}/first'", root.display())).await;
    }

    output(&*workspace, "touch made").await;
    let workspace = next_run(provider, workspace, &first, &third).await;
    assert!(second.path("files/made").exists() && !first.path("files/made").exists());
    assert_eq!(output(&*workspace, "ls -A; ls -A ~").await, "");
    workspace.destroy().await.unwrap();
}

/// Hands a sandbox to the run at `next` as the gateway does.
async fn next_run(
    provider: &dyn SandboxProvider,
    workspace: Arc<dyn Workspace>,
    first: &SandboxFixture,
    next: &SandboxFixture,
) -> Arc<dyn Workspace> {
    workspace.stop_processes().await.unwrap();
    workspace.pull().await.unwrap();
    let mut request = next.request.clone();
    request.scratch.clone_from(&first.request.scratch);
    request.session_id = glas_core::id::new_id("ses").unwrap();
    let Some(reused) = workspace.reuse(request).await.unwrap() else {
        workspace.destroy().await.unwrap();
        std::fs::remove_dir_all(&first.request.scratch).unwrap();
        std::fs::create_dir(&first.request.scratch).unwrap();
        return next.open(provider).await;
    };
    assert_eq!(reused.info().id, workspace.info().id);
    drop(workspace);
    reused.push(None).await.unwrap();
    reused
}

/// What a dropped sandbox remembered can be reaped, more than once, and nothing of it runs on.
pub async fn what_is_remembered_can_be_reaped(provider: &dyn SandboxProvider) {
    let (mut fixture, sleeper) = (SandboxFixture::default(), Sleeper::default());
    let context = Arc::new(RecordingContext::default());
    fixture.request.context = context.clone();
    let workspace = fixture.open(provider).await;
    output(&*workspace, &format!("{} &", sleeper.command())).await;
    sleeper.until(1).await;
    drop(workspace);
    let handles = context.0.lock().unwrap().clone();
    for handle in handles.iter().chain(&handles) {
        provider.reap(handle, context.clone()).await.unwrap();
    }
    sleeper.until(0).await;
}

#[derive(Debug, Default)]
struct RecordingContext(Mutex<Vec<SandboxHandle>>);

#[async_trait]
impl SandboxContext for RecordingContext {
    async fn remember(&self, handle: SandboxHandle) -> Result<()> {
        let mut handles = self.0.lock().unwrap();
        handles.retain(|known| known.id != handle.id);
        handles.push(handle);
        Ok(())
    }

    fn transition(&self, _: &str, _: &str) {}

    async fn credential(&self, id: &str) -> Result<SecretString> {
        Err(Error::new(Code::CREDENTIAL_UNAVAILABLE, format!("the suite has no `{id}`")))
    }
}
