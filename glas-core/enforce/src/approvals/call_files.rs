//! The files that a call depends on, and whether they are still those that a person was asked about.

use glas_checkpoint::SessionFiles;
use glas_core::Result;
use glas_core::plan::{Effect, Part};
use glas_store::AskedFiles;

use crate::files::{SharedFiles, list};

/// A call's files as they are now.
pub(crate) struct CallFiles<'a> {
    files: &'a SharedFiles,
    pub(super) now: AskedFiles,
}

impl<'a> CallFiles<'a> {
    pub(crate) async fn of(files: &'a SharedFiles, parts: &[Part]) -> Result<Self> {
        let checkpoint = files.with(|files| Ok(files.latest())).await?;
        Ok(Self { files, now: AskedFiles { checkpoint, paths: named_paths(parts) } })
    }

    /// What has changed since `then`, as part of a sentence.
    pub(super) async fn change_since(&self, then: AskedFiles) -> Option<String> {
        if then.paths != self.now.paths {
            return Some("its paths lead to other files".into());
        }
        let now = self.now.clone();
        let compared = self.files.with(move |files| compare(files, then.checkpoint, &now)).await;
        compared.unwrap_or_else(|_| Some("its files can no longer be compared".into()))
    }
}

/// `None` for a call that runs a program, which can read any file whatever its arguments name.
fn named_paths(parts: &[Part]) -> Option<Vec<String>> {
    let mut paths = Vec::new();
    for part in parts {
        match part.effect {
            Effect::Read | Effect::Write if part.unclear.is_none() => {
                paths.push(part.path.clone()?);
            }
            Effect::Network | Effect::Session => {}
            _ => return None,
        }
    }
    Some(paths)
}

fn compare(files: &SessionFiles, from: u64, now: &AskedFiles) -> Result<Option<String>> {
    let covers = |named: &str, path: &str| {
        named == "."
            || path.strip_prefix(named).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    };
    let changed: Vec<_> = (files.changes(from, now.checkpoint)?.iter())
        .map(|change| change.label().path)
        .filter(|path| now.paths.as_ref().is_none_or(|all| all.iter().any(|it| covers(it, path))))
        .collect();
    if !changed.is_empty() {
        return Ok(Some(format!("{} changed", list(changed.into_iter()))));
    }
    let moved = now.paths.is_none() && files.head_moved(from, now.checkpoint)?;
    Ok(moved.then(|| "git's HEAD moved".into()))
}
