//! Internal to glas-harness: loads what a repo and its user have written for their agents, as text.
//!
//! A [`Loader`] serves one run. It lists only the folders on the way to the working folder and to what
//! calls touch, so its cost does not grow with the repo.

mod claude_state;
mod commands;
mod expand;
mod files;
mod front_matter;
mod imports;
mod instructions;
mod nested;
mod rules;
mod series;
mod unused;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use glas_core::journal::SetupLoaded;
use glas_core::setup::{Convention, PersonalFolders};
use glas_core::workspace::Workspace;

pub use crate::expand::Invocation;
use crate::files::Files;
use crate::instructions::Audience;
pub use crate::instructions::is_loaded_as_text;
pub use crate::series::SeriesSetup;
pub use crate::unused::skipped_line;

/// Where a run's set-up is read from.
pub struct Sources {
    /// Without one, the checkout stands in for it.
    pub workspace: Option<Arc<dyn Workspace>>,
    /// The checkout, for the files that git ignores. Beside a workspace, give it only with `personal`.
    pub checkout: Option<PathBuf>,
    /// From the top of the repo.
    pub workdir: PathBuf,
    pub personal: Option<PersonalFolders>,
    pub convention: Option<Convention>,
    pub guard: Box<dyn Guard>,
}

/// A run's read rules and secrets.
pub trait Guard: Send + Sync {
    /// Whether a rule keeps this file out of the instructions.
    fn withholds(&self, path: &str) -> bool;

    /// Whether the agent could read this file itself.
    fn allows_reading(&self, path: &str) -> bool;

    fn mask(&self, text: &mut String);
}

/// Loads one run's set-up. What it cannot load goes into its record, and is no error.
pub struct Loader {
    files: Files,
    /// What the model has had at the start.
    start: Audience,
    /// What it has had since, and likewise each subagent of an outside agent, by the call that started it.
    later: HashMap<Option<String>, Audience>,
}

impl Loader {
    pub fn new(sources: Sources) -> Self {
        Self { files: Files::new(sources), start: Audience::default(), later: HashMap::new() }
    }

    /// What has been loaded and skipped since this was last called.
    pub fn take_record(&mut self) -> SetupLoaded {
        std::mem::take(&mut self.files.record)
    }
}
