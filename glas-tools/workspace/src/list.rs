//! `list_dir`.

use std::path::Path;

use glas_core::Result;
use glas_core::common::{ListDir, or_here};
use glas_core::text::{self, HeadTail};
use glas_core::tool::ToolContext;
use glas_core::workspace::{Depth, EntryKind};

use crate::{OUTPUT_BUDGET, files};

pub(crate) async fn run(call: &ListDir, context: &dyn ToolContext) -> Result<String> {
    let workspace = context.workspace().as_ref();
    let folder = files::locate(workspace, or_here(call.path.as_deref())).await?;
    let mut entries = workspace.list(&folder, Depth::Children).await?;
    entries.retain(|entry| context.may_read(&text::path_label(&entry.path)));
    if entries.is_empty() {
        return Ok("[Nothing to list.]".into());
    }
    let mut listing = String::new();
    for entry in &entries {
        listing += &files::label(entry.path.file_name().map_or(&entry.path, Path::new));
        listing += match entry.kind {
            EntryKind::Folder => "/\n",
            EntryKind::Link => "@\n",
            EntryKind::File | EntryKind::Special => "\n",
        };
    }
    if listing.len() <= OUTPUT_BUDGET {
        return Ok(listing);
    }
    let cut = HeadTail::cut(&listing, OUTPUT_BUDGET);
    Ok(format!("{cut}[{} entries in all. Search with a glob for the rest.]", entries.len()))
}
