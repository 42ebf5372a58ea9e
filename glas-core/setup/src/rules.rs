//! A file of `.claude/rules`, which may hold only for some paths.

use std::path::{Path, PathBuf};

use glas_core::text;
use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use crate::files::Document;
use crate::front_matter::FrontMatter;

/// It is more than a model is given, so that the cut is still told.
const MAX_KEPT_BYTES: usize = 65 * 1024;
const MAX_PATTERNS: usize = 100;
const MAX_PATTERN_BYTES: usize = 512;

#[derive(Clone)]
pub(crate) struct Rule {
    /// Without its front matter.
    pub document: Document,
    /// The folder that its patterns start from.
    pub base: PathBuf,
    /// With none, it always holds.
    pub patterns: Vec<String>,
    globs: GlobSet,
}

impl Rule {
    /// The error says why the rule cannot be used.
    pub(crate) fn parse(document: Document, base: &Path) -> Result<Self, String> {
        let (front, body) = FrontMatter::split(&document.text);
        let patterns: Vec<_> = front.list("paths").iter().flat_map(|it| split_commas(it)).collect();
        if patterns.len() > MAX_PATTERNS || patterns.iter().any(|it| it.len() > MAX_PATTERN_BYTES) {
            return Err(format!(
                "over {MAX_PATTERNS} `paths`, or one of {MAX_PATTERN_BYTES} bytes"
            ));
        }
        let mut globs = GlobSetBuilder::new();
        let invalid = |error: globset::Error| format!("its `paths`: {}", error.kind());
        for pattern in &patterns {
            // As in `.gitignore`, a bare name matches at any depth, and a folder covers what is in it.
            let pattern = pattern.trim_end_matches('/');
            let anywhere = if pattern.contains('/') { "" } else { "**/" };
            let pattern = pattern.trim_start_matches("./").trim_start_matches('/');
            for below in ["", "/**"] {
                let glob = format!("{anywhere}{pattern}{below}");
                globs
                    .add(GlobBuilder::new(&glob).literal_separator(true).build().map_err(invalid)?);
            }
        }
        let globs = globs.build().map_err(invalid)?;
        let document =
            Document { text: text::head(body, MAX_KEPT_BYTES).to_owned(), at: document.at };
        Ok(Self { document, base: base.to_owned(), patterns, globs })
    }

    pub(crate) fn covers(&self, path: &Path) -> bool {
        path.strip_prefix(&self.base).is_ok_and(|below| self.globs.is_match(below))
    }
}

/// Splits at the commas that are outside braces.
fn split_commas(list: &str) -> Vec<String> {
    let mut depth = 0_usize;
    let parts = list.split(|c| {
        match c {
            '{' => depth += 1,
            '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        c == ',' && depth == 0
    });
    let parts = parts.map(|part| part.trim().trim_matches(['"', '\'']));
    parts.filter(|part| !part.is_empty()).map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::files::SetupPath;

    fn rule(paths: &str) -> Result<Rule, String> {
        let text = format!("---\nother: [\npaths:{paths}\n---\n\nBody");
        Rule::parse(Document { at: SetupPath::repo("rule.md"), text }, Path::new("app"))
    }

    #[test]
    fn paths_as_people_write_them() {
        for paths in [
            "\n  - \"src/**/*.{ts,tsx}\"\n  - lib/*.js",
            "\n- **/*.{ts,tsx}\n- lib/*.js",
            " [\"src/**/*.ts\", 'lib/*.js']",
            " [**/*.ts, lib/*.js]",
            " src/**/*.{ts,tsx}, lib/*.js",
            " *.ts, ./lib/*.js",
            " \"src/\", \"lib/*.js\"",
        ] {
            let rule = rule(paths).unwrap();
            let covered = ["app/src/a/b.ts", "app/lib/c.js", "app/lib/d/c.js", "src/a/b.ts"]
                .map(|path| rule.covers(Path::new(path)));
            assert_eq!(covered, [true, true, false, false], "{paths}");
            assert_eq!(rule.document.text, "Body");
        }
        assert!(rule("").unwrap().patterns.is_empty());
        assert!(rule(" src/{a").is_err());
    }
}
