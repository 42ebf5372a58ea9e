//! `list_dir`: what is in a folder, or the files below it that have a name.

use std::path::{Path, PathBuf};

use glas_core::Result;
use glas_core::common::{ListDir, or_here};
use glas_core::text::{self, HeadTail};
use glas_core::tool::ToolContext;
use glas_core::workspace::{Depth, EntryKind};

use crate::grep::filter::FileFilter;
use crate::{OUTPUT_BUDGET, files};

pub(crate) async fn run(call: &ListDir, context: &dyn ToolContext) -> Result<String> {
    let workspace = context.workspace().as_ref();
    let folder = files::locate(workspace, or_here(call.path.as_deref())).await?;
    if let Some(pattern) = call.pattern.as_deref().filter(|pattern| !pattern.is_empty()) {
        return find(pattern, &folder, context).await;
    }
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
    Ok(format!("{cut}[{} entries in all. Give a `pattern` for the rest.]", entries.len()))
}

/// It names only what listing one folder after another would.
async fn find(pattern: &str, base: &Path, context: &dyn ToolContext) -> Result<String> {
    let workspace = context.workspace().as_ref();
    let filter = FileFilter::by_name(pattern, workspace.workdir(), base)?;
    let may_list = |path: &&Path| {
        let mut below_base = path.ancestors().take_while(|above| *above != base);
        below_base.all(|path| context.may_read(&text::path_label(path)))
    };
    let paths = files::searchable(context, base).await?;
    let all = || paths.iter().map(PathBuf::as_path);
    filter.check_is_one_glob(all().filter(may_list))?;
    let (mut listing, mut count) = (HeadTail::new(OUTPUT_BUDGET), 0);
    // A count of the withheld files that match would tell their names, one guess at a time.
    for path in all().filter(|path| filter.wants(path)).filter(may_list) {
        listing.push((files::shown(workspace, path) + "\n").as_bytes());
        count += 1;
    }
    let listing = listing.into_text();
    Ok(match count {
        0 => "[No file matches. Ignored and withheld files are not searched.]".into(),
        _ if listing.len() <= OUTPUT_BUDGET => listing,
        _ => format!("{listing}[{count} files in all. Narrow the pattern or path for the rest.]"),
    })
}
