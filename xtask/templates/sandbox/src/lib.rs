//! A sandbox provider that runs programs on this machine, and so far isolates nothing.
//!
//! Add your isolation in `start`, and only then say `isolated` in `describe`: the evidence repeats it.

use std::sync::Arc;

use glas_core::check::{Finding, Health};
use glas_core::registry::{Extension, NoConfig};
use glas_core::sandbox::{SandboxProvider, SandboxRequest, SandboxTraits};
use glas_core::workspace::Workspace;
use glas_core::{Code, Result, async_trait};
use glas_workspace::{Layout, LocalWorkspace, Supervisor, Tree};
use tokio::fs;

glas_core::register_extension!(extension());

fn extension() -> Extension {
    Extension::sandbox("sample", "Runs programs here", |_: NoConfig| Ok(Provider))
}

/// Gives each run a private home and temporary folder.
pub struct Provider;

#[async_trait]
impl SandboxProvider for Provider {
    fn describe(&self) -> SandboxTraits {
        let mut traits = SandboxTraits::default();
        traits.isolated = false;
        traits.open_network = true;
        traits
    }

    async fn check(&self) -> Vec<Finding> {
        vec![match Supervisor::start().await {
            Ok(_) => Finding::ok("sample", "programs can be started"),
            Err(error) => Finding::problem("sample", Health::Failed, error),
        }]
    }

    async fn create(&self, request: SandboxRequest) -> Result<Arc<dyn Workspace>> {
        let started = start(request).await.map_err(|error| error.recode(Code::SANDBOX_UNAVAILABLE));
        Ok(Arc::new(started?))
    }
}

async fn start(request: SandboxRequest) -> Result<LocalWorkspace> {
    let (root, scratch) =
        (fs::canonicalize(request.files).await?, fs::canonicalize(request.scratch).await?);
    let (home, temporary) = (request.home.unwrap_or(scratch.join("home")), scratch.join("tmp"));
    fs::create_dir_all(&home).await?;
    fs::create_dir_all(&temporary).await?;

    let mut env = glas_workspace::base_environment(&temporary.to_string_lossy());
    env.insert("PATH".into(), "/usr/local/bin:/usr/bin:/bin".into());
    env.insert("SHELL".into(), "/bin/bash".into());
    // The last keeps git from finding a repository above the files.
    for (name, path) in [
        ("HOME", &home),
        ("TMPDIR", &temporary),
        ("GIT_CEILING_DIRECTORIES", &root.with_file_name("")),
    ] {
        env.insert(name.into(), path.to_string_lossy().into());
    }
    let layout = Layout { root: root.clone(), home: Some(home), private: vec![temporary] };
    let notes = vec!["Commands run on the user's machine; keep to the workspace.".into()];
    let tree = Tree::open(&root, layout)?.with_private_folders()?;
    LocalWorkspace::new(tree, Supervisor::start().await?, env, notes)
}
