//! An agent's own files: finding its skills, and copying those and its notes.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt as _;
use std::path::{Path, PathBuf};

use glas_core::tool::MAX_OUTPUT_BYTES;
use glas_core::{Result, text};

use crate::output::OutputFiles;
use crate::source::{ForeignSetup, read_text};

/// The limits of a run's own search for skills.
const MAX_SEARCH_DEPTH: usize = 4;
const MAX_SKILL_ENTRIES: usize = 1000;
const MAX_SKILL_BYTES: u64 = 16 << 20;

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// In order, without hidden files and `node_modules`. A missing folder is empty.
fn listed(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.retain(|path| !name_of(path).starts_with('.') && name_of(path) != "node_modules");
    paths.sort();
    paths
}

/// Those of `names` that are files in `folder`, in any letter case.
pub(crate) fn existing(folder: &Path, names: &[&str]) -> Vec<PathBuf> {
    let files = listed(folder);
    let find = |name: &&str| files.iter().find(|file| name_of(file).eq_ignore_ascii_case(name));
    names.iter().filter_map(find).filter(|file| file.is_file()).cloned().collect()
}

pub(crate) fn markdown_in(folder: &Path) -> Vec<PathBuf> {
    let mut files = listed(folder);
    files.retain(|file| {
        file.is_file() && file.extension().is_some_and(|end| end.eq_ignore_ascii_case("md"))
    });
    files
}

/// The files in `folder` whose names end in `ending`, in order. They may hold restrictions, so a folder
/// that cannot be read is an error.
pub(crate) fn with_ending(folder: &Path, ending: &str) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    if folder.is_dir() {
        for entry in fs_err::read_dir(folder)? {
            paths.push(entry?.path());
        }
    }
    paths.retain(|path| path.is_file() && path.extension().is_some_and(|end| end == ending));
    paths.sort();
    Ok(paths)
}

/// Each skill below `places`, by its folder's name. Of two, the first counts.
pub(crate) fn skills(places: &[PathBuf]) -> BTreeMap<String, PathBuf> {
    let mut found = BTreeMap::new();
    for place in places {
        let mut level = vec![place.clone()];
        for _ in 0..=MAX_SEARCH_DEPTH {
            let (skills, others): (Vec<_>, Vec<_>) =
                level.into_iter().partition(|folder| !existing(folder, &["SKILL.md"]).is_empty());
            for skill in skills {
                found.entry(name_of(&skill)).or_insert(skill);
            }
            level = others
                .iter()
                .flat_map(|folder| listed(folder))
                .filter(|path| path.is_dir())
                .collect();
        }
    }
    found
}

/// Whether a skill goes by `name`: its folder's, or that in its frontmatter.
pub(crate) fn is_called(skill: &Path, name: &str) -> bool {
    let content = existing(skill, &["SKILL.md"]).first().and_then(|file| read_text(file).ok());
    let declared = content
        .iter()
        .flat_map(|content| content.lines())
        .find_map(|line| line.strip_prefix("name:"));
    let declared = declared.map(|name| name.trim().trim_matches(['"', '\'']));
    name_of(skill).eq_ignore_ascii_case(name)
        || declared.is_some_and(|own| own.eq_ignore_ascii_case(name))
}

/// Copies a skill to `target`, with no link and no known secret.
pub(crate) fn copy_skill(
    source: &ForeignSetup,
    skill: &Path,
    target: &Path,
    output: &mut OutputFiles,
) -> Result<()> {
    let (mut pending, mut files, mut entries, mut bytes) = (listed(skill), Vec::new(), 0, 0);
    while let Some(path) = pending.pop() {
        let found = fs_err::symlink_metadata(&path)?;
        (entries, bytes) = (entries + 1, bytes + found.len());
        if entries > MAX_SKILL_ENTRIES || bytes > MAX_SKILL_BYTES {
            source.leave(text::path_label(skill), "a skill has at most 1,000 files and 16 MiB");
            return Ok(());
        } else if found.is_dir() {
            pending.extend(listed(&path));
        } else if found.is_file() {
            files.push((path, found.permissions().mode() & 0o100 != 0));
        } else {
            source.leave(text::path_label(&path), "a link within a skill is not followed");
        }
    }
    for (path, is_program) in files {
        let content = String::from_utf8(fs_err::read(&path)?)
            .map_or_else(std::string::FromUtf8Error::into_bytes, |text| {
                scrubbed(source, &path, &text).into_bytes()
            });
        output.add(target.join(path.strip_prefix(skill).unwrap_or(&path)), content, is_program);
    }
    Ok(())
}

fn scrubbed(source: &ForeignSetup, file: &Path, content: &str) -> String {
    if source.holds_secret(content) {
        source.leave(text::path_label(file), "a secret in it is replaced in the copy");
    }
    source.without_secrets(content)
}

/// A document's text, or `None` if it is empty or, as is reported, unreadable.
pub(crate) fn document(source: &ForeignSetup, file: &Path) -> Option<String> {
    let content =
        read_text(file).map_err(|error| source.leave(text::path_label(file), error.message));
    Some(scrubbed(source, file, &content.ok()?)).filter(|content| !content.trim().is_empty())
}

/// Copies a note into `target`, in as many parts as the limit on a note calls for.
pub(crate) fn copy_note(
    source: &ForeignSetup,
    file: &Path,
    target: &Path,
    output: &mut OutputFiles,
) {
    let content = document(source, file).unwrap_or_default();
    let (name, mut rest) = (name_of(&file.with_extension("")), content.as_str());
    for part in 1.. {
        if rest.is_empty() {
            break;
        }
        let mut head = text::head(rest, MAX_OUTPUT_BYTES);
        if let Some(end) = head.rfind('\n').filter(|_| head.len() < rest.len()) {
            head = text::head(head, end + 1);
        }
        let suffix = if part == 1 { String::new() } else { format!(" part {part}") };
        output.add(target.join(format!("{name}{suffix}.md")), head.into(), false);
        rest = rest.get(head.len()..).unwrap_or_default();
    }
}
