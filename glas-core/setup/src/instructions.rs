//! Which instruction files a model gets, in which order, and under which heading.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use glas_core::digest::Digest;
use glas_core::journal::SetupKind;
use glas_core::setup::Convention;
use glas_core::{Result, text};
use glas_workspace::down_to;

use crate::files::{Document, Files, Origin, SetupPath};
use crate::rules::Rule;
use crate::{Loader, imports};

const CLAUDE: &str = "CLAUDE.md";
const CLAUDE_LOCAL: &str = "CLAUDE.local.md";
const AGENTS: &str = "AGENTS.md";
const AGENTS_OVERRIDE: &str = "AGENTS.override.md";

const MAX_FILE_BYTES: usize = 64 * 1024;
/// For a run's start, and for each call. With the rest of a prompt, it fits in one argument of a program.
const MAX_BATCH_BYTES: usize = 96 * 1024;
const MAX_IMPORT_DEPTH: usize = 5;
/// How many imports are looked up for one batch.
const MAX_IMPORTS: usize = 500;

const READ_NESTED: &str = "Before you work in a folder, read the AGENTS.md or CLAUDE.md of that folder \
    and of those above it, if there are any that you have not been given.";

/// What one model has been given, and what it is still to get.
#[derive(Clone, Default)]
pub(crate) struct Audience {
    /// Each text, with the file that it came from and the folder that it was given for.
    seen: HashMap<Digest, (String, PathBuf)>,
    pub folders: HashSet<PathBuf>,
    /// The rules whose paths no call has touched yet.
    pub waiting: Vec<Rule>,
}

/// The texts that reach a model together.
pub(crate) struct Batch<'a> {
    pub files: &'a mut Files,
    pub audience: &'a mut Audience,
    pub sections: Vec<String>,
    bytes: usize,
    imports: usize,
}

pub(crate) fn is_instruction_file(name: &str) -> bool {
    [CLAUDE, AGENTS, AGENTS_OVERRIDE].contains(&name)
}

/// Whether a person's run takes the text of this path from their checkout, if git ignores it.
pub fn is_loaded_as_text(path: &Path) -> bool {
    let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    let folders = [".claude/rules", ".claude/commands", ".claude/skills", ".agents/skills"];
    name == CLAUDE_LOCAL
        || is_instruction_file(name)
        || path.ancestors().any(|above| folders.iter().any(|folder| above.ends_with(folder)))
}

impl Loader {
    /// What holds from the start: the person's files, and then the repo's from its top down to the
    /// working folder. An agent that `takes_notes` gets the rest by [`touch`](Self::touch).
    pub async fn instructions(&mut self, takes_notes: bool) -> Result<Vec<String>> {
        let mut batch = Batch::new(&mut self.files, &mut self.start);
        batch.add_personal().await;
        let workdir = batch.files.sources.workdir.clone();
        for folder in down_to(&workdir) {
            batch.add_folder(folder).await;
        }
        if !takes_notes {
            for rule in std::mem::take(&mut batch.audience.waiting) {
                batch.add_rule(rule).await;
            }
            batch.sections.push(READ_NESTED.to_owned());
        }
        let sections = batch.sections;
        self.files.lost.take().map_or(Ok(sections), Err)
    }
}

impl<'a> Batch<'a> {
    pub(crate) fn new(files: &'a mut Files, audience: &'a mut Audience) -> Self {
        Self { files, audience, sections: Vec::new(), bytes: 0, imports: 0 }
    }

    async fn add_personal(&mut self) {
        let Some(personal) = self.files.sources.personal.clone() else { return };
        let (top, convention) = (Path::new(""), self.files.sources.convention);
        for (kind, folder) in personal.used() {
            let folder = SetupPath::home(folder);
            let documents = match kind {
                Convention::Claude => self.existing(&folder, &[CLAUDE]).await,
                _ => self.agents_file(&folder).await,
            };
            // An agent takes another's file only where it has none of its own.
            if convention.is_none() || self.sections.is_empty() {
                self.add_all(documents, top).await;
            }
            if kind == Convention::Claude {
                self.add_rules(&folder, "rules", top).await;
            }
        }
    }

    /// One folder of the repo, unless the model has had it.
    pub(crate) async fn add_folder(&mut self, path: &Path) {
        if !self.audience.folders.insert(path.to_owned()) {
            return;
        }
        let folder = SetupPath::repo(path);
        let claude = self.existing(&folder, &[CLAUDE, ".claude/CLAUDE.md"]).await;
        let agents = self.agents_file(&folder).await;
        let convention = self.files.sources.convention;
        let (own, other) = if convention == Some(Convention::Claude) {
            (claude, agents)
        } else {
            (agents, claude)
        };
        let preferred = own.first().filter(|_| convention.is_some()).map(|it| it.at.clone());
        self.add_all(own, path).await;
        for document in other {
            match &preferred {
                None => self.add(document, path, "").await,
                Some(used) => self.pass_over(&document, used),
            }
        }
        self.add_rules(&folder, ".claude/rules", path).await;
        if self.files.sources.personal.is_some() {
            let local = self.existing(&folder, &[CLAUDE_LOCAL]).await;
            self.add_all(local, path).await;
        } else if let Some(local) = self.files.find(&folder, CLAUDE_LOCAL).await {
            self.files.skip(&local, "a person's own file");
        }
    }

    /// Names the other kind's file, unless it says nothing that the model has not had.
    fn pass_over(&mut self, document: &Document, used: &SetupPath) {
        let only_imports = document.text.strip_prefix('@').is_some_and(|it| it == used.name());
        if !only_imports && !self.audience.seen.contains_key(&Digest::of(&document.text)) {
            self.files.skip(&document.at, format!("this agent reads {}", used.name()));
        }
    }

    async fn agents_file(&mut self, folder: &SetupPath) -> Vec<Document> {
        let overriding = self.existing(folder, &[AGENTS_OVERRIDE]).await;
        if overriding.is_empty() { self.existing(folder, &[AGENTS]).await } else { overriding }
    }

    /// Those of the files that are there and say something.
    async fn existing(&mut self, folder: &SetupPath, names: &[&str]) -> Vec<Document> {
        let mut documents = Vec::new();
        for name in names {
            let mut found = self.files.find(folder, name).await;
            // Further down, `agents.md` is as likely to be a page about agents.
            if found.is_none() && (folder.origin == Origin::Home || folder.path == Path::new("")) {
                let children = self.files.children(folder).await;
                let mut all = children.iter().map(|child| &child.at);
                found = all.find(|at| at.name().eq_ignore_ascii_case(name)).cloned();
            }
            if let Some(at) = found {
                documents.extend(self.files.document(&at).await.filter(|it| !it.text.is_empty()));
            }
        }
        documents
    }

    async fn add_rules(&mut self, parent: &SetupPath, name: &str, base: &Path) {
        let Some(folder) = self.files.find(parent, name).await else { return };
        for at in self.files.markdown_below(&folder).await {
            let Some(document) = self.files.document(&at).await else { continue };
            match Rule::parse(document, base) {
                Ok(rule) if rule.patterns.is_empty() => self.add(rule.document, base, "").await,
                Ok(rule) => self.audience.waiting.push(rule),
                Err(reason) => self.files.skip(&at, reason),
            }
        }
    }

    pub(crate) async fn add_rule(&mut self, rule: Rule) {
        let scope = format!(", for the files {}", rule.patterns.join(", "));
        self.add(rule.document, &rule.base, &scope).await;
    }

    async fn add_all(&mut self, documents: Vec<Document>, folder: &Path) {
        for document in documents {
            self.add(document, folder, "").await;
        }
    }

    /// A file that holds for `folder`, and after it each that it imports.
    async fn add(&mut self, document: Document, folder: &Path, scope: &str) {
        let mut pending = vec![(document, scope.to_owned(), 0)];
        while let Some((document, remark, depth)) = pending.pop() {
            let Some(given) = self.give(&document, folder, &remark) else { continue };
            let remark = format!(", imported by {}", self.files.label(&document.at));
            let mut imported = Vec::new();
            for written in imports::find(given) {
                self.imports += 1;
                if self.imports > MAX_IMPORTS {
                    self.files.skip(&document.at, format!("imports past {MAX_IMPORTS} in all"));
                    break;
                }
                match imports::read(self.files, &document.at, &written).await {
                    Some(found) if depth < MAX_IMPORT_DEPTH => {
                        imported.push((found, remark.clone(), depth + 1));
                    }
                    Some(found) if !self.audience.seen.contains_key(&Digest::of(&found.text)) => {
                        self.files.skip(&found.at, format!("over {MAX_IMPORT_DEPTH} imports deep"));
                    }
                    _ => {}
                }
            }
            pending.extend(imported.into_iter().rev());
        }
    }

    /// Adds one section, and gives as much of the text as counts, unless the model has had it in this run.
    fn give<'d>(&mut self, document: &'d Document, folder: &Path, remark: &str) -> Option<&'d str> {
        let Document { at, text: whole } = document;
        let (label, digest) = (self.files.label(at), Digest::of(whole));
        let is_personal = at.origin != Origin::Repo || at.name() == CLAUDE_LOCAL;
        let owner = if is_personal { "The user's own" } else { "The repository's" };
        let heading = text::visible_line(&format!("# {owner} {label}{remark}")).into_owned();
        if whole.is_empty() {
            return None;
        }
        if let Some((first, given_for)) = self.audience.seen.get_mut(&digest) {
            if !folder.starts_with(&*given_for) {
                let (first, here) = (text::visible_line(first), text::path_label(folder));
                let here = text::visible_line(&here);
                self.sections.push(format!("What {first} says holds in ./{here} too."));
                folder.clone_into(given_for);
            }
            return None;
        }
        if self.bytes + heading.len() >= MAX_BATCH_BYTES {
            self.files.skip(at, format!("instructions past {} KiB", MAX_BATCH_BYTES / 1024));
            return None;
        }
        let shown = text::head(whole, MAX_FILE_BYTES.min(MAX_BATCH_BYTES - self.bytes));
        let section = if shown.len() < whole.len() {
            self.files.loaded(at, SetupKind::Instructions, shown);
            self.files.skip(at, format!("all past its first {} KiB", shown.len().div_ceil(1024)));
            format!("{heading}\n\n{shown}\n[The file goes on; the rest is left out here.]")
        } else {
            self.files.loaded(at, SetupKind::Instructions, shown);
            format!("{heading}\n\n{shown}")
        };
        self.audience.seen.insert(digest, (label, folder.to_owned()));
        self.bytes += section.len();
        self.sections.push(section);
        Some(shown)
    }
}
