//! A person's skills that are in their checkout and not in the workspace, since git ignores them.

use std::path::Path;

use glas_core::tool::OpenContext;
use glas_core::{Code, Error, Result, async_trait, text};

use crate::discovery::{FolderEntry, FoundSkill, SkillSet, SkillSource, SkipKind, is_left_out};
use crate::host::HostFiles;

/// Adds each one's `SKILL.md` to the workspace's skills. Its other files stay out of the sandbox, like
/// all that git ignores.
pub(crate) async fn add(set: &mut SkillSet, context: &dyn OpenContext) {
    let Some(checkout) = context.personal_checkout() else { return };
    let (source, mut found) = (LocalFiles { checkout, context }, SkillSet::default());
    for folder in crate::project_folders(context.workspace().workdir()) {
        found.scan(&source, &folder).await;
    }
    let is_known = |set: &SkillSet, file: &str| {
        let files =
            set.skills.iter().map(|it| &it.file).chain(set.skipped.iter().map(|it| &it.file));
        files.into_iter().any(|known| Path::new(known).starts_with(file))
    };
    for skill in found.skills {
        if is_known(set, &skill.file) || set.skills.iter().any(|it| it.document == skill.document) {
            continue;
        }
        let files = source.children(&skill.folder).await.ok().flatten().unwrap_or_default();
        if files.iter().filter(|file| !is_left_out(&file.name)).count() > 1 {
            let reason = "all but its SKILL.md, since git ignores it";
            set.skip(text::path_label(&skill.folder), SkipKind::Broken, reason);
        }
        set.add(FoundSkill { is_local: true, ..skill });
    }
    let workspace = context.workspace();
    for skipped in found.skipped {
        // What the workspace has too, such as a link that git tracks, has been dealt with there.
        let is_copied =
            match crate::project::inside(workspace.as_ref(), Path::new(&skipped.file)).await {
                Ok(real) => workspace.read(&real, 0).await != Ok(None),
                Err(_) => true,
            };
        if !is_copied && !is_known(set, &skipped.file) {
            set.skipped.push(skipped);
        }
    }
}

/// Takes paths from the top of the checkout.
struct LocalFiles<'a> {
    checkout: &'a Path,
    context: &'a dyn OpenContext,
}

impl LocalFiles<'_> {
    /// A link could lead to any file that git ignores.
    fn refuse_links(&self, path: &Path) -> Result<()> {
        let mut parts = path.ancestors().filter(|part| !part.as_os_str().is_empty());
        if parts.any(|part| self.checkout.join(part).is_symlink()) {
            return Err(Error::new(Code::FORBIDDEN, "a link that git ignores is not followed"));
        }
        Ok(())
    }
}

#[async_trait]
impl SkillSource for LocalFiles<'_> {
    fn is_project(&self) -> bool {
        true
    }

    async fn children(&self, folder: &Path) -> Result<Option<Vec<FolderEntry>>> {
        let whole = self.checkout.join(folder);
        if !whole.is_dir() {
            return Ok(None);
        }
        self.refuse_links(folder)?;
        HostFiles { repo: Some(self.checkout) }.children(&whole).await
    }

    async fn text(&self, folder: &Path, name: &str) -> Result<String> {
        let file = folder.join(name);
        self.refuse_links(&file)?;
        if self.context.withholds(&text::path_label(&file)) {
            return Err(Error::new(Code::FORBIDDEN, "a rule withholds it"));
        }
        HostFiles { repo: Some(self.checkout) }.text(&self.checkout.join(folder), name).await
    }
}
