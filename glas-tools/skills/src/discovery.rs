//! Finding skills, and keeping the reason for each that is not offered.

use std::path::{Path, PathBuf};

use glas_core::{Result, async_trait, text};
use serde::{Deserialize, Serialize};

use crate::document::Document;

const MAX_SKILLS: usize = 200;
const MAX_DEPTH: usize = 4;
const MAX_FOLDERS: usize = 2000;

/// Skills, of which the first of each name is offered.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct SkillSet {
    pub skills: Vec<FoundSkill>,
    pub skipped: Vec<Skipped>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct FoundSkill {
    pub document: Document,
    /// Its `SKILL.md`, as people know it.
    pub file: String,
    /// On the host, or from the workspace root.
    pub folder: PathBuf,
    pub in_project: bool,
    /// Whether it is in the checkout alone, so that a run has its `SKILL.md` and no other file.
    pub is_local: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Skipped {
    pub file: String,
    pub state: SkipKind,
    pub reason: String,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum SkipKind {
    Broken,
    Shadowed,
}

/// The files among which skills are looked for.
#[async_trait]
pub(crate) trait SkillSource: Sync {
    fn is_project(&self) -> bool;

    /// What a folder holds, sorted by name; `None` when there is no folder.
    async fn children(&self, folder: &Path) -> Result<Option<Vec<FolderEntry>>>;

    /// The text of a file in a skill's folder.
    async fn text(&self, folder: &Path, name: &str) -> Result<String>;
}

pub(crate) struct FolderEntry {
    pub name: String,
    /// Whether it is a folder or a link.
    pub may_be_folder: bool,
}

impl SkillSet {
    pub(crate) fn is_empty(&self) -> bool {
        self.skills.is_empty() && self.skipped.is_empty()
    }

    /// Adds the skills in and below `root`, and says whether there is such a folder.
    pub(crate) async fn scan(&mut self, source: &dyn SkillSource, root: &Path) -> bool {
        let mut pending = vec![(root.to_owned(), 0)];
        for _ in 0..MAX_FOLDERS {
            let Some((folder, depth)) = pending.pop() else { return true };
            let children = match source.children(&folder).await {
                Ok(Some(children)) => children,
                Ok(None) if depth == 0 => return false,
                Ok(None) => continue,
                Err(error) => {
                    self.skip(text::path_label(&folder), SkipKind::Broken, error.message);
                    continue;
                }
            };
            if let Some(main) = children.iter().find(|child| is_main_file(&child.name)) {
                self.load(source, folder, &main.name).await;
            } else if depth < MAX_DEPTH {
                let below =
                    children.iter().rev().filter(|c| c.may_be_folder && !is_left_out(&c.name));
                pending.extend(below.map(|child| (folder.join(&child.name), depth + 1)));
            }
        }
        if !pending.is_empty() {
            let reason = format!("only the first {MAX_FOLDERS} folders in it were searched");
            self.skip(text::path_label(root), SkipKind::Broken, reason);
        }
        true
    }

    /// Adds skills that give way to those already here.
    pub(crate) fn append(&mut self, other: Self) {
        self.skipped.extend(other.skipped);
        for skill in other.skills {
            self.add(skill);
        }
    }

    pub(crate) fn skip(&mut self, file: String, state: SkipKind, reason: impl Into<String>) {
        self.skipped.push(Skipped { file, state, reason: reason.into() });
    }

    async fn load(&mut self, source: &dyn SkillSource, folder: PathBuf, main: &str) {
        let file = text::path_label(&folder.join(main));
        let folder_name = folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let content = source.text(&folder, main).await.map_err(|error| error.message);
        match content.and_then(|content| Document::parse(&content, &folder_name)) {
            Ok(document) => {
                let in_project = source.is_project();
                self.add(FoundSkill { document, file, folder, in_project, is_local: false });
            }
            Err(reason) => self.skip(file, SkipKind::Broken, reason),
        }
    }

    pub(crate) fn add(&mut self, skill: FoundSkill) {
        let name = &skill.document.name;
        if let Some(first) = self.skills.iter().find(|first| first.document.name == *name) {
            // One skill is often linked or copied into the folders of several agents.
            if first.document != skill.document {
                let reason = format!("{} has the name `{name}` too, and comes first", first.file);
                self.skip(skill.file, SkipKind::Shadowed, reason);
            }
        } else if self.skills.len() < MAX_SKILLS {
            self.skills.push(skill);
        } else {
            self.skip(skill.file, SkipKind::Broken, format!("there are over {MAX_SKILLS} skills"));
        }
    }
}

pub(crate) fn is_main_file(name: &str) -> bool {
    name.eq_ignore_ascii_case("SKILL.md")
}

/// Hidden files, such as `.env` and `.git`, may hold secrets.
pub(crate) fn is_left_out(name: &str) -> bool {
    name.starts_with('.') || name == "node_modules"
}
