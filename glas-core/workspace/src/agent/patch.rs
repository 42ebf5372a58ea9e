//! Patches in the `*** Begin Patch` format, which several agents take.

use std::path::Path;

use glas_core::common::{CommonCall, Patch, WriteFile};
use glas_core::outside::MappedCall;
use glas_core::plan::Part;

use super::plain_path;

/// The first line of a patch.
pub const BEGIN_PATCH: &str = "*** Begin Patch";
const END_PATCH: &str = "*** End Patch";

/// The call that a patch amounts to, when its paths start in `folder`, which may be empty.
///
/// It is a `search_replace` only if all that it does is edit files in place. One that also adds,
/// deletes or moves a file is a `write_file`, the tool that can do whatever the other can.
///
/// Agents differ on what they accept as a file's header. So every line that one of them could take
/// for a header counts as one, and a header that they could read in two ways gives `None`. Whether
/// the rest is well formed is left to the agent.
pub fn map_patch(text: &str, folder: &str) -> Option<MappedCall> {
    let (mut parts, mut in_place) = (Vec::new(), true);
    for line in text.lines() {
        let header = line.trim_start();
        if !header.starts_with("*** ")
            || matches!(header.trim_end(), BEGIN_PATCH | END_PATCH | "*** End of File")
        {
            continue;
        }
        let (action, path) = header.split_once(": ").unwrap_or_default();
        match action {
            "*** Update File" => parts.push(Part::read(located(folder, path)?)),
            "*** Add File" | "*** Delete File" | "*** Move to" => in_place = false,
            // An unchanged line of the file, which happens to start with stars.
            _ if line.starts_with(' ') && action != "*** Environment ID" => continue,
            _ => return None,
        }
        parts.push(Part::write(located(folder, path)?));
    }
    let path = parts.first()?.path.clone()?;
    if let Some(content) = new_file(text).filter(|_| parts.len() == 1) {
        return MappedCall::common(WriteFile { path, content });
    }
    let folder = (!folder.is_empty()).then(|| folder.to_owned());
    let call = CommonCall::Patch(Patch { path, patch: text.to_owned(), folder, in_place });
    Some(MappedCall::with_parts(&call, parts))
}

fn located(folder: &str, path: &str) -> Option<String> {
    // The folder may be a link, and a `..` after it is no longer at the start.
    plain_path(Path::new(folder).join(plain_path(path)?).to_str()?).map(str::to_owned)
}

/// The content, where all that a patch does is add one file.
fn new_file(patch: &str) -> Option<String> {
    let added = patch.trim().strip_prefix(BEGIN_PATCH)?.strip_prefix("\n*** Add File: ")?;
    let (_, lines) = added.strip_suffix(END_PATCH)?.split_once('\n')?;
    lines.split_inclusive('\n').map(|line| line.strip_prefix('+')).collect()
}
