//! What an import made, what is still to do, and what stayed behind.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use glas_core::text;
use serde::Serialize;

/// The outcome of an import. Its `Display` form is Markdown.
#[derive(Serialize)]
pub struct Report {
    pub(crate) profiles: Vec<ReportedProfile>,
    /// The variables to set, and what each must hold.
    pub(crate) variables: BTreeMap<String, String>,
    pub(crate) steps: Vec<FollowUp>,
    pub(crate) schedules: Vec<FollowUp>,
    pub(crate) not_carried_over: Vec<NotCarriedOver>,
    /// Where it is kept.
    #[serde(skip)]
    pub file: PathBuf,
}

#[derive(Serialize)]
pub(crate) struct ReportedProfile {
    #[serde(rename = "ref")]
    pub reference: String,
    pub remarks: Vec<String>,
}

#[derive(Serialize)]
pub(crate) struct FollowUp {
    pub purpose: String,
    pub line: String,
}

#[derive(Serialize)]
pub(crate) struct NotCarriedOver {
    pub key: String,
    pub reason: String,
}

/// One word of a shell line.
pub(crate) fn quoted(path: &Path) -> String {
    let path = path.to_string_lossy();
    shlex::try_quote(&path).map(Into::into).unwrap_or_default()
}

fn steps(f: &mut fmt::Formatter<'_>, heading: &str, steps: &[FollowUp]) -> fmt::Result {
    if !steps.is_empty() {
        writeln!(f, "\n## {heading}")?;
    }
    steps.iter().try_for_each(|FollowUp { purpose, line }| {
        writeln!(f, "\n{}\n\n    {}", text::visible_line(purpose), text::visible_line(line))
    })
}

/// The set-up's own words, which must not become markup.
pub(crate) fn code(words: &str) -> String {
    format!("`{}`", text::visible_line(words).replace('`', "'"))
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "## Profiles\n")?;
        for ReportedProfile { reference, remarks } in &self.profiles {
            writeln!(f, "- {}", [code(reference), remarks.join(" ")].join(" ").trim_end())?;
        }
        if !self.variables.is_empty() {
            writeln!(f, "\n## Variables to set\n\nTheir values were not copied.\n")?;
        }
        for (name, content) in &self.variables {
            writeln!(f, "- `{name}`: {}", text::visible_line(content))?;
        }
        steps(f, "Next", &self.steps)?;
        steps(f, "Schedules, for `crontab -e`", &self.schedules)?;
        let mut by_reason = BTreeMap::<_, Vec<_>>::new();
        for NotCarriedOver { key, reason } in &self.not_carried_over {
            by_reason.entry(reason).or_default().push(code(key));
        }
        if !by_reason.is_empty() {
            writeln!(f, "\n## Not carried over, or not in full")?;
        }
        by_reason.iter().try_for_each(|(reason, keys)| {
            writeln!(f, "\nBecause {}:\n\n- {}", text::visible_line(reason), keys.join("\n- "))
        })
    }
}
