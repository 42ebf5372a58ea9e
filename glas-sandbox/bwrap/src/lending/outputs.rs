//! The checkout's ignored files and folders: installed packages and builds are lent, and the rest named.

use std::path::{Component, Path, PathBuf};

use glas_core::sandbox::PathFilter;
use walkdir::WalkDir;

use super::{Lender, environments, secrets};
use crate::ecosystem::{Content, Ecosystem, Output, REMADE, Toolchain};
use crate::overlay::{LentFolder, Mask};
use crate::pattern;

impl Lender<'_> {
    pub(super) fn outputs(&mut self, listed: &[&Ecosystem]) {
        let (Some(source), request) = (self.source, self.request) else { return };
        let has_python = listed.iter().any(|it| it.toolchain == Toolchain::Python);
        for path in request.left_behind.iter().filter(|path| path.is_relative()) {
            let original = source.join(path);
            let fits = |output: &&Output| {
                pattern::ends_with(path, output.name)
                    && (output.holds.is_empty() || pattern::exists(&original, output.holds))
            };
            if pattern::fits_any(REMADE, path.file_name().unwrap_or_default())
                || request.unreadable.as_ref().is_some_and(|filter| filter.matches(path))
            {
                continue;
            }
            let kind = listed.iter().flat_map(|it| it.outputs).find(fits).map(|it| it.kind);
            let is_environment = has_python && environments::is_environment(&original);
            let label = self.label(path);
            match kind.or(is_environment.then_some(Content::Packages)) {
                None => {
                    let fix = "if the tests need it, list it under `include_ignored` in the sandbox profile";
                    self.refuse(&label, "", fix);
                }
                // A link could lead out of the repo, or to its ignored secrets.
                Some(_) if original.canonicalize().is_ok_and(|real| real != original) => {
                    self.refuse(&label, "it is a link", "put the real folder in its place");
                }
                Some(kind) => self.output(source, path, kind, label),
            }
        }
    }

    fn output(&mut self, source: &Path, path: &Path, kind: Content, label: String) {
        let (original, filter) = (source.join(path), self.request.unreadable.as_deref());
        let is_one_file = kind == Content::Packages && !original.is_dir();
        let content = if is_one_file { Content::Generated } else { kind };
        let is_build = matches!(content, Content::Build | Content::StampedBuild(_));
        if is_build && filter.is_some_and(|it| is_built_from(it, source, path)) {
            let fix = "none is needed, since the agent builds it again";
            return self.refuse(&label, "it was built from a file that the rules withhold", fix);
        }
        let is_unreadable = |inner: &Path| filter.is_some_and(|it| it.matches(&path.join(inner)));
        // A build has no place for a login, and is too large to look through without need.
        let mut masks = if matches!(content, Content::StampedBuild(_)) && filter.is_none() {
            Vec::new()
        } else {
            secrets::in_packages(&original, is_unreadable)
        };
        if environments::is_environment(&original) {
            masks.extend(self.environment_masks(&original, &original));
        }
        masks.retain(|(path, mask)| *mask == Mask::Hidden || !is_unreadable(path));
        for (withheld, _) in masks.iter().filter(|(path, _)| is_unreadable(path)).take(10) {
            let fix = "if the tests need it, narrow the rule's `paths`";
            self.refuse(&self.label(&path.join(withheld)), "a rule denies reading it", fix);
        }
        self.name_links_out(source, path);
        let folder = LentFolder::new(path.to_owned(), Some(original), label, content);
        self.add_folder(LentFolder { masks, works_read_only: !is_build, ..folder });
    }

    /// `npm link` leaves a package as a link to another checkout.
    fn name_links_out(&mut self, source: &Path, path: &Path) {
        if !path.ends_with("node_modules") {
            return;
        }
        let packages = WalkDir::new(source.join(path)).min_depth(1).max_depth(2).into_iter();
        let is_link_or_scope =
            |it: &walkdir::DirEntry| it.path_is_symlink() || pattern::fits("@*", it.file_name());
        for link in packages.filter_entry(is_link_or_scope).flatten() {
            if let Some(real) = link.path().canonicalize().ok().filter(|it| !it.starts_with(source))
            {
                let name = self.label(link.path().strip_prefix(source).unwrap_or(path));
                let fix = format!("list {} under `read_only`", self.label(&real));
                self.refuse(&name, "it is a link out of the repo", &fix);
            }
        }
    }
}

/// Whether the compilers' lists of inputs, in the build at `path`, name a file that fits `filter`.
fn is_built_from(filter: &dyn PathFilter, source: &Path, path: &Path) -> bool {
    let (build, mut lists) = (source.join(path), WalkDir::new(source.join(path)).into_iter());
    let bases = [build.parent().unwrap_or(source), &build];
    let names_one = |content: Vec<u8>| {
        let content = String::from_utf8_lossy(&content).replace("\\ ", "\u{a0}");
        let mut words = content.split(|c: char| c.is_control() || " :\u{fffd}".contains(c));
        words.any(|word| {
            let inputs = bases.map(|base| without_dots(&base.join(word.replace('\u{a0}', " "))));
            let mut inside = inputs.iter().filter(|input| !input.starts_with(&build));
            inside.any(|input| input.strip_prefix(source).is_ok_and(|it| filter.matches(it)))
        })
    };
    lists.any(|entry| {
        entry.is_ok_and(|entry| {
            entry.file_type().is_file()
                && pattern::fits_any(&["*.d", ".ninja_deps"], entry.file_name())
                && std::fs::read(entry.path()).is_ok_and(names_one)
        })
    })
}

fn without_dots(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut plain, part| {
        if part == Component::ParentDir {
            plain.pop();
        } else {
            plain.push(part);
        }
        plain
    })
}
