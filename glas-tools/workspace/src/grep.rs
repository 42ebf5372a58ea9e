//! `grep`. It reads through the workspace, so that policy is asked about every file.

pub(crate) mod filter;
mod results;

use std::path::PathBuf;

use glas_core::common::{Grep, or_here};
use glas_core::text;
use glas_core::tool::ToolContext;
use glas_core::{Code, Result};
use regex::{Regex, RegexBuilder};

use self::filter::FileFilter;
use self::results::Results;
use crate::failure;
use crate::files::{self, MAX_FILE_BYTES};

const MAX_PATTERN_BYTES: usize = 4096;
const MAX_COMPILED_BYTES: usize = 4 << 20;

pub(crate) async fn run(call: &Grep, context: &dyn ToolContext) -> Result<String> {
    let mut results = Results::new(pattern(call)?, call);
    let workspace = context.workspace().as_ref();
    let base = files::locate(workspace, or_here(call.path.as_deref())).await?;
    let filter = FileFilter::new(call, workspace.workdir(), &base)?;
    let paths = files::searchable(context, &base).await?;
    // A withheld file must not show in whether this is an error.
    let all = paths.iter().map(PathBuf::as_path);
    filter.check_is_one_glob(all.filter(|path| context.may_read(&text::path_label(path))))?;

    let (mut searched, mut withheld, mut unreadable) = (0, 0, 0);
    for path in paths.iter().filter(|path| filter.wants(path)) {
        if !context.may_read(&text::path_label(path)) {
            withheld += 1;
            continue;
        }
        match workspace.read(path, MAX_FILE_BYTES).await {
            Ok(Some(bytes)) if !files::is_binary(&bytes) => {
                searched += 1;
                let label = files::shown(workspace, path);
                results.search(&label, text::without_bom(&String::from_utf8_lossy(&bytes)));
            }
            Ok(_) => {}
            Err(error) if error.code == Code::SANDBOX_LOST => return Err(error),
            Err(_) => unreadable += 1,
        }
    }

    let mut notes = results.notes(searched);
    if withheld > 0 {
        notes.push(format!("[Files left out because policy withholds them: {withheld}.]"));
    }
    if unreadable > 0 {
        notes.push(format!("[Files left out as too large or unreadable: {unreadable}.]"));
    }
    Ok(results.into_text() + &notes.join("\n"))
}

fn pattern(call: &Grep) -> Result<Regex> {
    let pattern = within(&call.pattern, "pattern", MAX_PATTERN_BYTES)?;
    RegexBuilder::new(pattern)
        .case_insensitive(call.ignore_case == Some(true))
        .size_limit(MAX_COMPILED_BYTES)
        .build()
        .map_err(|error| {
            failure(format!("`pattern` cannot be used: {error}"))
                .hint("simplify it; to match one of ( ) [ ] { } . * + ? | itself, put \\ before it")
        })
}

fn within<'a>(text: &'a str, name: &str, limit: usize) -> Result<&'a str> {
    if text.len() > limit {
        return Err(
            failure(format!("`{name}` is longer than {limit} bytes")).hint("split the search")
        );
    }
    Ok(text)
}
