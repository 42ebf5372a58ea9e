//! `grep`. It reads through the workspace, so that policy is asked about every file.

use std::collections::VecDeque;
use std::path::Path;

use glas_core::text::{self, HeadTail};
use glas_core::tool::ToolContext;
use glas_core::workspace::Depth;
use glas_core::{Code, Result};
use glas_workspace::path_from;
use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use regex::{Regex, RegexBuilder};

use crate::arguments::Arguments;
use crate::files::{self, MAX_FILE_BYTES};
use crate::{OUTPUT_BUDGET, failure};

const MAX_PATTERN_BYTES: usize = 4096;
const MAX_COMPILED_BYTES: usize = 4 << 20;
const MAX_GLOB_BYTES: usize = 256;
const MAX_CONTEXT_LINES: usize = 50;
const MAX_LINE_BYTES: usize = 400;

pub(crate) async fn run(arguments: Arguments<'_>, context: &dyn ToolContext) -> Result<String> {
    let mut search = Search {
        pattern: pattern(arguments)?,
        context_lines: arguments.count("context").unwrap_or(0).min(MAX_CONTEXT_LINES),
        output: HeadTail::new(OUTPUT_BUDGET),
        bytes: 0,
        matches: 0,
    };
    let glob = arguments.optional_text("glob").map(glob).transpose()?;
    let workspace = context.workspace().as_ref();
    let base = files::locate(workspace, arguments.path()).await?;
    let is_wanted = |path: &Path| {
        glob.as_ref().is_none_or(|glob| {
            glob.is_match(path_from(workspace.workdir(), path))
                || path.strip_prefix(&base).is_ok_and(|below| glob.is_match(below))
        })
    };

    let (mut searched, mut withheld, mut unreadable) = (0, 0, 0);
    for entry in workspace.list(&base, Depth::SourceFiles).await? {
        if !is_wanted(&entry.path) {
            continue;
        }
        if !context.may_read(&text::path_label(&entry.path)) {
            withheld += 1;
            continue;
        }
        match workspace.read(&entry.path, MAX_FILE_BYTES).await {
            Ok(Some(bytes)) if !files::is_binary(&bytes) => {
                searched += 1;
                let label = files::shown(workspace, &entry.path);
                search.file(&label, text::without_bom(&String::from_utf8_lossy(&bytes)));
            }
            Ok(_) => {}
            Err(error) if error.code == Code::SANDBOX_LOST => return Err(error),
            Err(_) => unreadable += 1,
        }
    }

    let notes = [
        (search.matches == 0).then(|| format!("[No matches. Files searched: {searched}.]")),
        (search.bytes > OUTPUT_BUDGET).then(|| {
            format!(
                "[{} matches in all. Narrow the pattern, path or glob for the rest.]",
                search.matches
            )
        }),
        (withheld > 0)
            .then(|| format!("[Files left out because policy withholds them: {withheld}.]")),
        (unreadable > 0)
            .then(|| format!("[Files left out as too large or unreadable: {unreadable}.]")),
    ];
    Ok(search.output.into_text() + &notes.into_iter().flatten().collect::<Vec<_>>().join("\n"))
}

struct Search {
    pattern: Regex,
    context_lines: usize,
    output: HeadTail,
    bytes: usize,
    matches: usize,
}

impl Search {
    fn file(&mut self, label: &str, content: &str) {
        let mut before = VecDeque::new();
        let mut last_match = None;
        for (number, line) in (1_usize..).zip(content.lines()) {
            let since_match = last_match.map_or(usize::MAX, |last| number - last);
            if let Some(found) = self.pattern.find(line) {
                if self.context_lines > 0
                    && self.matches > 0
                    && since_match > 2 * self.context_lines + 1
                {
                    self.push("--\n");
                }
                for (number, line) in before.drain(..) {
                    self.push(&format!("{label}-{number}-{}\n", excerpt(line, 0)));
                }
                self.push(&format!("{label}:{number}:{}\n", excerpt(line, found.start())));
                self.matches += 1;
                last_match = Some(number);
            } else if since_match <= self.context_lines {
                self.push(&format!("{label}-{number}-{}\n", excerpt(line, 0)));
            } else {
                before.push_back((number, line));
                if before.len() > self.context_lines {
                    before.pop_front();
                }
            }
        }
    }

    fn push(&mut self, line: &str) {
        self.bytes += line.len();
        self.output.push(line.as_bytes());
    }
}

/// `line`, or of a long one the part around byte `at`.
fn excerpt(line: &str, at: usize) -> String {
    if line.len() <= MAX_LINE_BYTES {
        return line.to_owned();
    }
    let rest = text::tail(line, line.len() - at.saturating_sub(MAX_LINE_BYTES / 4));
    let shown = text::head(rest, MAX_LINE_BYTES);
    let dots = |left_out: bool| if left_out { "…" } else { "" };
    format!("{}{shown}{}", dots(rest.len() < line.len()), dots(shown.len() < rest.len()))
}

fn pattern(arguments: Arguments<'_>) -> Result<Regex> {
    let pattern = within(arguments.text("pattern")?, "pattern", MAX_PATTERN_BYTES)?;
    RegexBuilder::new(pattern)
        .case_insensitive(arguments.flag("ignore_case"))
        .size_limit(MAX_COMPILED_BYTES)
        .build()
        .map_err(|error| {
            failure(format!("`pattern` cannot be used: {error}"))
                .hint("simplify it; to match one of ( ) [ ] { } . * + ? | itself, put \\ before it")
        })
}

/// As in `.gitignore`, a glob without a slash matches at any depth.
fn glob(glob: &str) -> Result<GlobSet> {
    let glob = within(glob, "glob", MAX_GLOB_BYTES)?;
    let anchored = if glob.contains('/') {
        glob.trim_start_matches("./").into()
    } else {
        format!("**/{glob}")
    };
    let parsed = GlobBuilder::new(&anchored).literal_separator(true).build();
    parsed
        .and_then(|parsed| GlobSetBuilder::new().add(parsed).build())
        .map_err(|error| failure(format!("`glob` cannot be used: {}", error.kind())))
}

fn within<'a>(text: &'a str, name: &str, limit: usize) -> Result<&'a str> {
    if text.len() > limit {
        return Err(
            failure(format!("`{name}` is longer than {limit} bytes")).hint("split the search")
        );
    }
    Ok(text)
}
