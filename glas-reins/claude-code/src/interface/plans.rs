//! Where Claude Code keeps a plan.
//!
//! In plan mode its model writes a file in `plans`, in the config folder. That is a link into the
//! sandbox's temporary folder, which file tools may reach. Policy follows no link that is outside
//! the workspace, so it is given the path that the link leads to.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::sync::Mutex;

use glas_core::Result;
use glas_core::tool::ToolCall;

use super::lock;

/// Each launch's link, with the folder that it leads to.
#[derive(Default)]
pub(crate) struct PlanFolders(Mutex<BTreeMap<PathBuf, PathBuf>>);

impl PlanFolders {
    pub(super) fn link(&self, config_folder: &Path, plans: &Path) -> Result<()> {
        let link = config_folder.join("plans");
        fs_err::os::unix::fs::symlink(plans, &link)?;
        lock(&self.0).insert(link, plans.to_owned());
        Ok(())
    }

    /// The same call with the path behind the link, if it names a file that is directly in one.
    pub(crate) fn follow(&self, call: &ToolCall) -> Option<ToolCall> {
        let path = Path::new(call.arguments.get("file_path")?.as_str()?);
        let Component::Normal(name) = path.components().next_back()? else { return None };
        let target = lock(&self.0).get(path.parent()?)?.join(name);
        let mut call = call.clone();
        *call.arguments.get_mut("file_path")? = target.to_str()?.into();
        Some(call)
    }
}
