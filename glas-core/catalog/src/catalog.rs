//! Loading the catalogs into one, and listing what it holds.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use glas_core::Result;
use glas_core::profile::ProfileSummary;
use glas_core::registry::Registry;
use glas_core::rein::Rein;
use glas_core::sandbox::SandboxProvider;
use glas_core::text::{path_label, visible_line};
use glas_policy::ToolProfile;

use crate::collection::{AnyCollection, Collection};
use crate::document::CatalogDocument;
use crate::files::{self, CatalogFolder};
use crate::yaml::FileFault;
use crate::{BackendEntry, Credential, Instruction, Profile, ReinEntry, Route, SandboxEntry};

const FOLDERS: [&str; 8] = [
    BackendEntry::FOLDER,
    Credential::FOLDER,
    Instruction::FOLDER,
    Profile::FOLDER,
    ReinEntry::FOLDER,
    Route::FOLDER,
    SandboxEntry::FOLDER,
    ToolProfile::FOLDER,
];

/// The catalogs that add to the built-in one. A folder that is named twice counts once.
#[derive(Clone, Debug, Default)]
pub struct Sources {
    /// The user's, which may be missing.
    pub user: Option<PathBuf>,
    /// Each `--catalog`, which must exist.
    pub extra: Vec<PathBuf>,
    /// A custom binary's own files, such as `("profiles/x.yaml", text)`.
    pub embedded: Vec<(&'static str, &'static str)>,
}

/// Every entry of every source, checked.
#[derive(Clone)]
pub struct Catalog {
    pub(crate) registry: Arc<Registry>,
    pub(crate) backends: Collection<BackendEntry>,
    pub(crate) credentials: Collection<Credential>,
    pub(crate) instructions: Collection<Instruction>,
    pub(crate) profiles: Collection<Profile>,
    pub(crate) reins: Collection<ReinEntry>,
    pub(crate) routes: Collection<Route>,
    pub(crate) sandboxes: Collection<SandboxEntry>,
    pub(crate) tool_profiles: Collection<ToolProfile>,
    roots: Vec<CatalogFolder>,
}

impl Catalog {
    /// Reads and checks every file. The first broken one is a `catalog_invalid` error.
    pub fn load(sources: &Sources, registry: &Registry) -> Result<Self> {
        let registry = Arc::new(registry.clone());
        let mut catalog = Self {
            backends: Collection::built_in(&registry),
            credentials: Collection::built_in(&registry),
            instructions: Collection::built_in(&registry),
            profiles: Collection::built_in(&registry),
            reins: Collection::built_in(&registry),
            routes: Collection::built_in(&registry),
            sandboxes: Collection::built_in(&registry),
            tool_profiles: Collection::built_in(&registry),
            roots: Vec::new(),
            registry,
        };
        for (name, text) in &sources.embedded {
            catalog.embed(name, text)?;
        }
        if let Some(user) = &sources.user
            && let Some(root) = CatalogFolder::open(user)?
        {
            catalog.read(root)?;
        }
        for extra in &sources.extra {
            catalog.read(
                CatalogFolder::open(extra)?
                    .ok_or_else(|| files::not_a_catalog(extra, "does not exist"))?,
            )?;
        }
        Ok(catalog)
    }

    /// Every profile, sorted, whether or not it resolves.
    pub fn profiles(&self) -> Vec<ProfileSummary> {
        let mut profiles: Vec<_> = self.profiles.iter().map(|entry| &entry.document).collect();
        profiles.sort_by_cached_key(|&profile| {
            let parts = profile.version.split('.').map(|part| (part.parse::<u64>().ok(), part));
            (&profile.id, parts.collect::<Vec<_>>())
        });
        let summarize = |profile: &Profile| ProfileSummary {
            reference: profile.reference(),
            rein: profile.rein.id.clone(),
            model: profile.model.id.clone(),
            sandbox: profile.sandbox.profile.clone(),
            readiness: profile.readiness.state.to_string(),
            reason: profile.readiness.reason.clone(),
            description: profile.description.clone(),
            enabled: profile.enabled,
            refusal: self.resolve(&profile.reference()).err().map(|refusal| refusal.error),
        };
        profiles.into_iter().map(summarize).collect()
    }

    /// Whether the profile `reference` is the user's or a custom binary's, and not built in.
    pub fn is_own_profile(&self, reference: &str) -> bool {
        self.profiles.added().any(|entry| entry.reference() == reference)
    }

    /// Whether a rein, sandbox profile or credential that is not built in has this id.
    pub fn is_own_entry(&self, id: &str) -> bool {
        self.reins.has_added(id) || self.sandboxes.has_added(id) || self.credentials.has_added(id)
    }

    /// The prices of the profile `reference`, whether or not it resolves.
    pub fn prices(&self, reference: &str) -> Option<&crate::Prices> {
        self.profiles.find(reference).ok()?.document.model.prices.as_ref()
    }

    /// What is valid but probably not meant, a line each, starting with its file.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        for entry in self.tool_profiles.added() {
            warnings.extend(
                entry.built.warnings().iter().map(|warning| format!("{}: {warning}", entry.file)),
            );
        }
        for stray in self.roots.iter().flat_map(|root| root.misplaced_files(&FOLDERS)) {
            warnings.push(format!("{}: {}", path_label(&stray), misplaced()));
        }
        warnings.iter().map(|warning| visible_line(warning).into_owned()).collect()
    }

    /// Each sandbox profile, with its provider or why that is not compiled in.
    pub fn sandboxes(
        &self,
    ) -> impl Iterator<Item = (&SandboxEntry, Result<Arc<dyn SandboxProvider>>)> {
        self.sandboxes.iter().map(|entry| (&entry.document, entry.built.clone()))
    }

    /// Each rein entry, with its rein or why that is not compiled in.
    pub fn reins(&self) -> impl Iterator<Item = (&ReinEntry, Result<Arc<dyn Rein>>)> {
        self.reins.iter().map(|entry| (&entry.document, entry.built.clone()))
    }

    /// Each credential.
    pub fn credentials(&self) -> impl Iterator<Item = &Credential> {
        self.credentials.iter().map(|entry| &entry.document)
    }

    fn embed(&mut self, name: &str, text: &str) -> Result<()> {
        let (file, path) = (format!("<embedded>/{name}"), Path::new(name));

        match self
            .collections()
            .into_iter()
            .find(|kind| path.parent() == Some(Path::new(kind.folder())))
        {
            Some(kind) if files::is_yaml(path) => kind.add(&file, None, text),
            _ => Err(FileFault::new(1, misplaced()).in_file(&file)),
        }
    }

    fn read(&mut self, root: CatalogFolder) -> Result<()> {
        if self.roots.iter().any(|known| known.real == root.real) {
            return Ok(());
        }
        for kind in self.collections() {
            for path in root.files(kind.folder())? {
                let file = path_label(&path);
                let text = files::read(&path).map_err(|fault| fault.in_file(&file))?;
                kind.add(&file, Some(&root.real.join(kind.folder())), &text)?;
            }
        }
        self.roots.push(root);
        Ok(())
    }

    fn collections(&mut self) -> [&mut dyn AnyCollection; FOLDERS.len()] {
        [
            &mut self.backends,
            &mut self.credentials,
            &mut self.instructions,
            &mut self.profiles,
            &mut self.reins,
            &mut self.routes,
            &mut self.sandboxes,
            &mut self.tool_profiles,
        ]
    }
}

fn misplaced() -> String {
    format!("not read; a catalog's YAML files go directly in one of {}", FOLDERS.join(", "))
}
