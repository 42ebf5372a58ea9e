//! `@path` in an instruction file, and what that may reach.

use std::path::{Component, Path, PathBuf};

use glas_core::Result;
use pulldown_cmark::{Event, Parser, Tag};

use crate::files::{Document, Files, Origin, SetupPath, refusal};

/// The paths that `text` imports, as written. Code and comments import nothing.
pub(crate) fn find(text: &str) -> Vec<String> {
    if !text.contains('@') {
        return Vec::new();
    }
    let (mut prose, mut done) = (String::new(), 0);
    for (event, range) in Parser::new(text).into_offset_iter() {
        let is_inert = match event {
            Event::Code(_) | Event::Start(Tag::CodeBlock(_)) => true,
            Event::InlineHtml(_) | Event::Start(Tag::HtmlBlock) => {
                text.get(range.clone()).is_some_and(|html| html.trim_start().starts_with("<!--"))
            }
            _ => false,
        };
        if is_inert && let Some(before) = text.get(done..range.start) {
            prose += before;
            prose.push(' ');
            done = range.end;
        }
    }
    prose += text.get(done..).unwrap_or_default();
    // No text that is loaded has a NUL, so one can stand for an escaped space.
    let prose = prose.replace("\\ ", "\0");
    let path_in = |word: &str| {
        let path = word.trim_start_matches(['(', '*', '_']).strip_prefix('@')?.split('#').next()?;
        let path = path.trim_end_matches(['.', ',', ';', ':', '!', '?', ')', '*', '_']);
        (!path.is_empty()).then(|| path.replace('\0', " "))
    };
    prose.split_whitespace().filter_map(path_in).collect()
}

/// The file that `from` imports. A failure is recorded, unless the word is as likely a person's or a
/// package's name.
pub(crate) async fn read(files: &mut Files, from: &SetupPath, written: &str) -> Option<Document> {
    let named = SetupPath::repo(format!("@{written}"));
    let is_path = named.is_markdown() || written.starts_with(['.', '/', '~']);
    let target = match from.origin {
        Origin::Home => personal_target(files, from, written),
        // A local file counts as the repo's here, since a repo or an agent can supply one.
        _ if written.starts_with('~') => Err(refusal("it leads out of the workspace")),
        _ => Ok(SetupPath::repo(from.path.parent()?.join(written))),
    };
    let read = match target {
        Ok(target) => files.read(&target, true).await,
        Err(_) if !is_path && !from.path.with_file_name(written).exists() => return None,
        Err(error) => Err(error),
    };
    let reason = match read {
        Ok(Some(document)) => return Some(document),
        Ok(None) if !is_path => return None,
        Ok(None) if from.origin == Origin::Home => "there is no such file".to_owned(),
        Ok(None) => "it is not in the workspace".to_owned(),
        Err(error) => error.message,
    };
    let place = SetupPath::repo(format!("@{written} in {}", files.label(from)));
    files.skip(&place, reason);
    None
}

/// A person's file imports only Markdown in their agents' folders, which also hold those agents' keys.
fn personal_target(files: &Files, from: &SetupPath, written: &str) -> Result<SetupPath> {
    let refused = || refusal("your own files import only Markdown in your agents' folders");
    let personal = files.sources.personal.as_ref().ok_or_else(refused)?;
    let joined = match written.strip_prefix("~/") {
        Some(below) => personal.home.join(below),
        None => from.path.parent().ok_or_else(refused)?.join(written),
    };
    let mut path = PathBuf::new();
    for component in joined.components() {
        if component == Component::ParentDir {
            path.pop();
        } else {
            path.push(component);
        }
    }
    let is_allowed = path.starts_with(personal.home.join(".agents"))
        || personal.all().iter().any(|(_, folder)| path.starts_with(folder));
    let is_markdown = |path: &Path| SetupPath::home(path).is_markdown();
    let leads_to_markdown = path.canonicalize().ok().is_none_or(|real| is_markdown(&real));
    (is_allowed && is_markdown(&path) && leads_to_markdown)
        .then(|| SetupPath::home(path))
        .ok_or_else(refused)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_prose_imports() {
        let text = "@a.md and (@docs/b_c_.md#part), **@../d.md**. Mail x@y.md or @.\n\n\
            - see @my\\ notes.md, not `@span.md` <!-- @inline.md -->\n\n\
            ```\n@fenced.md\n```\n\n    @indented.md\n\n<!--\n@comment.md\n-->\n\n\
            <important>\n@~/e.md\n</important>";
        assert_eq!(find(text), ["a.md", "docs/b_c_.md", "../d.md", "my notes.md", "~/e.md"]);
    }
}
