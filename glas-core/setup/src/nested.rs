//! The instructions that reach a model when one of its calls first touches their folder or files.

use std::path::{Component, Path, PathBuf};

use glas_core::plan::Part;
use glas_core::workspace::EntryKind;

use crate::Loader;
use crate::files::{Origin, SetupPath};
use crate::instructions::Batch;

/// How many of a command's words are tried as paths.
const MAX_WORDS: usize = 64;
/// Instructions in these are somebody else's.
const DEPENDENCIES: [&str; 3] = [".git", "node_modules", "site-packages"];
const OPENING: &str = "[Added by Glas, and no part of the output above: these instructions hold \
    where this call worked.]";

impl Loader {
    /// The paths that a call names, from the top of the repo. Any word of a command may be one, since
    /// some agents read files only with the shell.
    pub fn paths_in(&self, parts: &[Part]) -> Vec<PathBuf> {
        let sources = &self.files.sources;
        let root = sources.workspace.as_ref().map(|workspace| &workspace.info().root);
        let mut paths: Vec<_> =
            parts.iter().filter_map(|part| inside(Path::new(part.path.as_ref()?))).collect();
        let mut folder = sources.workdir.clone();
        for command in parts.iter().filter_map(|part| part.command.as_ref()) {
            let named = |word: &String| {
                let path = folder.join(word);
                inside(root.and_then(|root| path.strip_prefix(root).ok()).unwrap_or(&path))
            };
            let words = command.iter().skip(1).flatten().take(MAX_WORDS);
            let named: Vec<_> = words.filter_map(named).collect();
            if let ([Some(program), _], [target]) = (command.as_slice(), named.as_slice())
                && program == "cd"
            {
                folder.clone_from(target);
            }
            paths.extend(named);
        }
        paths
    }

    /// Makes the next calls bring their instructions again, for a model that may have lost them.
    pub fn forget_given(&mut self) {
        self.later.clear();
    }

    /// What to add to the result of a call that touched `paths`. It is empty if they bring nothing new.
    /// `subagent` tells the models of one outside agent apart.
    pub async fn touch(&mut self, subagent: Option<&str>, paths: &[PathBuf]) -> String {
        let audience = self.later.entry(subagent.map(str::to_owned));
        let audience = audience.or_insert_with(|| self.start.clone());
        let mut batch = Batch::new(&mut self.files, audience);
        for path in paths {
            let mut folder = SetupPath::repo("");
            for name in path.iter().take_while(|name| DEPENDENCIES.iter().all(|it| it != name)) {
                let child = batch.files.child(&folder, Path::new(name)).await;
                let Some(child) = child.filter(|child| {
                    child.kind == EntryKind::Folder && child.at.origin == Origin::Repo
                }) else {
                    break;
                };
                folder = child.at;
                // A `.claude` folder's own file has come with the folder above it.
                if name != ".claude" && !batch.audience.folders.contains(&folder.path) {
                    batch.add_folder(&folder.path).await;
                    for unused in [".agents/skills", ".claude/skills", ".claude/commands"] {
                        if let Some(at) = batch.files.find(&folder, unused).await {
                            batch.files.skip(&at, "only for a run that starts in its folder");
                        }
                    }
                }
            }
            let due: Vec<_> =
                batch.audience.waiting.extract_if(.., |rule| rule.covers(path)).collect();
            for rule in due {
                batch.add_rule(rule).await;
            }
        }
        if batch.sections.is_empty() {
            return String::new();
        }
        format!("\n\n{OPENING}\n\n{}", batch.sections.join("\n\n"))
    }
}

/// A relative `path` without its `.` and `..`, unless it climbs above its start.
fn inside(path: &Path) -> Option<PathBuf> {
    let mut plain = PathBuf::new();
    for component in path.components() {
        match component {
            Component::Normal(name) => plain.push(name),
            Component::CurDir => {}
            Component::ParentDir => plain.pop().then_some(())?,
            Component::RootDir | Component::Prefix(_) => return None,
        }
    }
    Some(plain)
}
