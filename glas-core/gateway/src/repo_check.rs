//! Trying a sandbox on a copy of a repo, for `doctor --repo`.

use std::path::Path;

use glas_catalog::Resolved;
use glas_checkpoint::{SessionFiles, Source, WantedFiles};
use glas_core::Result;
use glas_core::actor::{Actor, ActorType};
use glas_core::check::Finding;
use glas_core::folders::Folders;
use glas_core::sandbox::SandboxRequest;
use glas_enforce::PolicyStack;
use glas_enforce::files::{self, blocking};

use crate::folders::DataFolders;

/// What would not work in `repo` under the profile `resolved`. No session or record is made.
pub async fn check_repo(
    resolved: &Resolved,
    repo: &Path,
    folders: &Folders,
) -> Result<Vec<Finding>> {
    let folders = DataFolders::create(&folders.data, folders.config.clone())?;
    // Whether overlays work depends on the file system, so the copy is made where a session's is.
    let name = glas_core::id::new_id("doctor")?;
    let [session, scratch] = ["session", "own"].map(|it| folders.make_scratch(&name, it));
    let checked = async {
        let repo = repo.canonicalize().unwrap_or_else(|_| repo.to_owned());
        let hidden = folders.hidden_from(Some(&repo));
        let include_ignored = resolved.provider.describe().include_ignored;
        let wanted = WantedFiles {
            repo: Some(repo.clone()),
            include_ignored,
            hidden: hidden.clone(),
            ..WantedFiles::default()
        };
        let (session, guarded) =
            (session?, PolicyStack::new(&resolved.toolset.policy).guarded_paths());
        let copy = move || {
            Ok(SessionFiles::create(&session, Source::inspect(wanted)?, None, guarded)?.layout())
        };
        let layout = blocking(copy).await?;
        let actor = Actor { kind: ActorType::Atm, id: "doctor".into() };
        let mut request = SandboxRequest::new(&name, actor, layout.files, scratch?);
        (request.source, request.session_cache) =
            (Some(repo), Some(folders.scratch(&name).join("cache")));
        (request.left_behind, request.read_only) = (layout.left_behind, layout.read_only);
        request.hidden = hidden;
        Ok(resolved.provider.check_repo(request).await)
    };
    let checked = checked.await;
    files::remove(folders.scratch(&name)).await?;
    checked
}
