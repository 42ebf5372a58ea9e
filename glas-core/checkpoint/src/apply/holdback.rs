//! The agent's files that an apply does not write, whatever their content.

use std::path::{Path, PathBuf};

use glas_core::Result;
use glas_core::review::LeftBecause;

use crate::entry::{FileStep, VersionKind, same_content};
use crate::git::repo_state;
use crate::source::Origin;
use crate::tree::{FileTree, PathContent};
use crate::{Name, SessionFiles, as_name, as_path, parents, rules, split};

/// The files and folders that git, a shell, an editor or an agent acts on without being asked.
#[rustfmt::skip]
const SELF_RUNNING: &[&str] = &[
    // Git, and the managers of its hooks.
    ".githooks", ".git-hooks", ".gitmodules", ".lfsconfig", ".husky", ".huskyrc", ".huskyrc.js",
    ".huskyrc.json", ".overcommit.yml", ".pre-commit-config.yaml", ".pre-commit-config.yml",
    "prek.toml", "lefthook.yml", "lefthook.yaml", "lefthook.toml", "lefthook.json",
    "lefthook-local.yml", ".lefthook", ".lefthook.yml", ".lefthook.yaml",
    // Shells and version managers, on entering the folder.
    ".envrc", ".direnv", ".autoenv", ".autoenv.zsh", "mise.toml", "mise.local.toml", ".mise",
    ".mise.toml", ".mise.local.toml",
    // Editors, on opening it.
    ".vscode", ".idea", ".run", ".zed", ".helix", ".fleet", ".devcontainer", ".devcontainer.json",
    ".cargo", ".exrc", ".vimrc", ".nvimrc", ".nvim.lua", ".lazy.lua", ".dir-locals.el",
    ".dir-locals-2.el",
    // Agents, on starting in it.
    ".claude", ".codex", ".cursor", ".gemini", ".qwen", ".kiro", ".continue", ".windsurf", ".roo",
    ".clinerules", ".opencode", ".mcp.json", "opencode.json", "opencode.jsonc", ".aider.conf.yml",
];
const SELF_RUNNING_ENDINGS: [&str; 2] = [".code-workspace", ".sublime-project"];
const SELF_RUNNING_PATHS: [&str; 1] = [".github/hooks"];

impl SessionFiles {
    /// Takes the files that an apply must not write out of `steps`, and returns them. An
    /// `automatic` apply holds back more.
    pub(super) fn hold_back(
        &self,
        (root, checkout): (&Path, &FileTree),
        steps: &mut Vec<FileStep>,
        (to, automatic): (u64, bool),
    ) -> Result<Vec<(FileStep, LeftBecause)>> {
        let origin = &self.history().origin;
        let (mut configured, mut exposed) = (Vec::new(), Vec::new());
        if automatic && !steps.is_empty() {
            configured = self.programs(root)?;
        }
        if automatic && steps.iter().any(|step| split(&step.path).1 == rules::FILE) {
            exposed = self.no_longer_ignored(root, to)?;
        }
        let unignores = |(folder, name): (&[u8], &[u8])| {
            name == rules::FILE
                && exposed
                    .iter()
                    .any(|path| folder.is_empty() || parents(path).any(|at| at == folder))
        };
        let holds_dependencies = |folder: &[u8]| {
            let there = root.join(as_path(folder));
            (split(folder).1 == b"node_modules" && there.is_dir()
                || there.join("pyvenv.cfg").is_file())
                && origin.ignores(&crate::join(folder, b"any"), false)
        };
        let (mut held, is_stand_in) = (Vec::new(), self.stand_in_test());
        for step in std::mem::take(steps) {
            let way = || [&*step.path].into_iter().chain(parents(&step.path));
            let is_unseen = step.old.is_none() && origin.ignores(&step.path, false);
            let why = if way().any(|at| origin.hidden.iter().any(|hidden| hidden.0 == at)) {
                Some(LeftBecause::NotCopied)
            } else if self.would_replace_withheld(checkout, &step)? || is_stand_in(step.new)? {
                Some(LeftBecause::Withheld)
            } else if is_unseen && parents(&step.path).any(holds_dependencies) {
                Some(LeftBecause::Dependencies)
            } else if is_unseen
                && matches!(checkout.look(&step, None)?, PathContent::File(there) if !same_content(Some(there), step.new))
            {
                Some(LeftBecause::NotCopied)
            } else if unignores(split(&step.path)) {
                Some(LeftBecause::Unignores)
            } else {
                (automatic
                    && way().any(|at| runs_by_itself(at) || configured.iter().any(|it| it == at)))
                .then_some(LeftBecause::RunsOnHost)
            };
            match why {
                Some(why) => held.push((step, why)),
                None => steps.push(step),
            }
        }
        Ok(held)
    }

    /// The checkout's ignored paths that the workspace's rules do not ignore. A sync would copy them.
    fn no_longer_ignored(&self, root: &Path, at: u64) -> Result<Vec<Name>> {
        let Origin { left_behind, rules, .. } = self.inspect_checkout()?.origin;
        let is_exposed = |path: &Name| {
            let is_folder = root.join(as_path(path)).symlink_metadata().is_ok_and(|it| it.is_dir());
            rules.ignore(path, is_folder) && self.ignored(path, is_folder, at).is_none()
        };
        Ok(left_behind.into_iter().filter(is_exposed).collect())
    }

    /// The checkout's files and folders that its git settings, its hooks or its self-running links lead to.
    fn programs(&self, root: &Path) -> Result<Vec<Name>> {
        let tracks = self.history().tracks.iter();
        let links =
            tracks.filter(|(_, it)| it.now().is_some_and(|entry| entry.kind == VersionKind::Link));
        let links = links.map(|(path, _)| path).chain(&self.history().origin.left_behind);
        let links = links.chain(self.history().origin.withheld.paths.iter().map(|path| &path.0));
        let links = links.filter(|path| runs_by_itself(path) || parents(path).any(runs_by_itself));
        let inside = |path: PathBuf| {
            // A link may name a file that is not there yet.
            let path = path.read_link().map_or(path.clone(), |target| path.with_file_name(target));
            let real = path.canonicalize().or_else(|_| {
                let name = path.file_name().unwrap_or_default();
                path.with_file_name("").canonicalize().map(|folder| folder.join(name))
            });
            Some(as_name(
                real.unwrap_or_else(|_| path.components().collect()).strip_prefix(root).ok()?,
            ))
        };
        let all = links.map(|path| root.join(as_path(path))).chain(configured_programs(root)?);
        Ok(all.filter_map(inside).collect())
    }
}

fn runs_by_itself(path: &[u8]) -> bool {
    // With this file, git can take a folder for a repository, and obey the settings in it.
    if split(path).1 == b"HEAD" {
        return true;
    }
    // Some file systems take no notice of letter case.
    let path = String::from_utf8_lossy(path).to_ascii_lowercase();
    SELF_RUNNING.contains(&path.rsplit('/').next().unwrap_or_default())
        || SELF_RUNNING_ENDINGS.iter().any(|ending| path.ends_with(ending))
        || SELF_RUNNING_PATHS.contains(&&*path)
}

/// What the checkout's git settings and hooks lead to.
fn configured_programs(root: &Path) -> Result<Vec<PathBuf>> {
    let Some(repo_state) = repo_state::run(root)? else { return Ok(Vec::new()) };
    let hooks = repo_state
        .setting("core.hookspath")
        .map_or(repo_state.common.join("hooks"), |path| repo_state.top.join(path));
    let mut paths: Vec<_> =
        std::fs::read_dir(&hooks).into_iter().flatten().flatten().map(|hook| hook.path()).collect();
    paths.push(hooks);
    for (name, value) in &repo_state.settings {
        match name.split('.').next().zip(name.rsplit('.').next()) {
            Some(("include" | "includeif", "path")) => paths.push(repo_state.common.join(value)),
            Some(("filter" | "diff" | "merge", _) | ("core", "fsmonitor")) => {
                let words = value.split([' ', '"', '\'']).filter(|word| !word.is_empty());
                paths.extend(
                    words.map(|word| repo_state.top.join(word)).filter(|path| path.is_file()),
                );
            }
            _ => {}
        }
    }
    Ok(paths)
}
