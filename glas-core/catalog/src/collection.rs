//! The catalog's entries of one kind, and finding one by reference.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::{Arc, OnceLock};

use glas_core::digest::Digest;
use glas_core::registry::{ConfigFault, Registry};
use glas_core::text::{preview, visible_line};
use glas_core::{Code, Error, Result};

use crate::document::{CatalogDocument, check_id, is_name, require};
use crate::yaml::{self, FileFault, YamlNode};

/// Folder, id and text. A built-in file is named after its id, so it is parsed only when asked for.
const BUILT_IN: &[(&str, &str, &str)] = include!(concat!(env!("OUT_DIR"), "/built_in.rs"));

/// A built-in entry may have an id that is reserved.
type IdCheck = fn(&str) -> Result<(), &'static str>;

/// A checked document.
pub(crate) struct CatalogEntry<D: CatalogDocument> {
    pub(crate) document: D,
    pub(crate) built: D::Built,
    /// The digest of the document as written, before its paths were made absolute.
    pub(crate) digest: Digest,
    pub(crate) file: String,
    id: String,
    version: Option<String>,
}

enum Slot<D: CatalogDocument> {
    BuiltIn(&'static str, OnceLock<Result<CatalogEntry<D>>>),
    Added(CatalogEntry<D>),
}

#[derive(Clone)]
pub(crate) struct Collection<D: CatalogDocument> {
    registry: Arc<Registry>,
    by_id: BTreeMap<String, Vec<Arc<Slot<D>>>>,
}

/// The entries of any kind, for loading files into them.
pub(crate) trait AnyCollection {
    fn folder(&self) -> &'static str;

    /// Checks and adds a file that is not built in. `folder` holds it, if it is on disk.
    fn add(&mut self, file: &str, folder: Option<&Path>, text: &str) -> Result<()>;
}

impl<D: CatalogDocument> AnyCollection for Collection<D> {
    fn folder(&self) -> &'static str {
        D::FOLDER
    }

    fn add(&mut self, file: &str, folder: Option<&Path>, text: &str) -> Result<()> {
        let entry = CatalogEntry::read(file, folder, text, &self.registry, check_id)?;
        self.by_id.entry(entry.id.clone()).or_default().push(Arc::new(Slot::Added(entry)));
        Ok(())
    }
}

impl<D: CatalogDocument> Collection<D> {
    pub(crate) fn built_in(registry: &Arc<Registry>) -> Self {
        let by_id =
            BUILT_IN.iter().filter(|(folder, ..)| *folder == D::FOLDER).map(|&(_, id, text)| {
                (id.to_owned(), vec![Arc::new(Slot::BuiltIn(text, OnceLock::new()))])
            });
        Self { registry: Arc::clone(registry), by_id: by_id.collect() }
    }

    /// The one entry for `ID` or `ID@VERSION`, or `profile_unknown` or `profile_ambiguous`.
    pub(crate) fn find(&self, reference: &str) -> Result<&CatalogEntry<D>> {
        let (id, version) =
            reference.split_once('@').map_or((reference, None), |(id, v)| (id, Some(v)));
        let slots = self.by_id.get(id).into_iter().flatten();
        let all = slots.map(|slot| self.open(id, slot)).collect::<Result<Vec<_>>>()?;
        let mut found = all.clone();
        found.retain(|entry| version.is_none() || entry.version.as_deref() == version);
        let noun = D::NOUN;
        match found.as_slice() {
            [entry] => Ok(entry),
            [] => {
                let message =
                    format!("there is no {noun} `{}`", visible_line(&preview(reference, 200)));
                let hint = if all.is_empty() {
                    self.suggest(id)
                } else {
                    format!("there is {}", references(&all))
                };
                Err(Error::new(Code::PROFILE_UNKNOWN, message).hint(hint))
            }
            [first, rest @ ..] if rest.iter().all(|entry| entry.version == first.version) => {
                let files =
                    found.iter().map(|entry| entry.file.as_str()).collect::<Vec<_>>().join(" and ");
                let message = format!("the {noun} `{}` is defined in {files}", first.reference());
                Err(Error::new(Code::PROFILE_AMBIGUOUS, message)
                    .hint("catalogs add up and never override: rename or remove one of them"))
            }
            _ => Err(Error::new(
                Code::PROFILE_AMBIGUOUS,
                format!("the {noun} `{id}` has several versions"),
            )
            .hint(format!("name one of {}", references(&found)))),
        }
    }

    /// As [`find`](Self::find), for a reference in another entry. A missing entry is then reported
    /// as an incompatibility.
    pub(crate) fn follow(&self, reference: &str) -> Result<&CatalogEntry<D>> {
        self.find(reference).map_err(|error| {
            if error.code == Code::PROFILE_AMBIGUOUS {
                error
            } else {
                error.recode(Code::PROFILE_INCOMPATIBLE)
            }
        })
    }

    /// Whether an entry that is not built in has this id.
    pub(crate) fn has_added(&self, id: &str) -> bool {
        self.by_id.get(id).into_iter().flatten().any(|slot| matches!(**slot, Slot::Added(_)))
    }

    pub(crate) fn has(&self, id: &str) -> bool {
        self.by_id.contains_key(id)
    }

    /// Every entry by id, but for a built-in one whose config this binary's extension rejects.
    pub(crate) fn iter(&self) -> impl Iterator<Item = &CatalogEntry<D>> {
        self.by_id
            .iter()
            .flat_map(|(id, slots)| slots.iter().filter_map(|slot| self.open(id, slot).ok()))
    }

    /// The entries that are not built in.
    pub(crate) fn added(&self) -> impl Iterator<Item = &CatalogEntry<D>> {
        self.by_id.values().flatten().filter_map(|slot| match &**slot {
            Slot::Added(entry) => Some(entry),
            Slot::BuiltIn(..) => None,
        })
    }

    fn open<'a>(&self, id: &str, slot: &'a Slot<D>) -> Result<&'a CatalogEntry<D>> {
        match slot {
            Slot::Added(entry) => Ok(entry),
            Slot::BuiltIn(text, entry) => entry
                .get_or_init(|| {
                    CatalogEntry::read(
                        &format!("<built-in>/{}/{id}.yaml", D::FOLDER),
                        None,
                        text,
                        &self.registry,
                        |_| Ok(()),
                    )
                })
                .as_ref()
                .map_err(Clone::clone),
        }
    }

    fn suggest(&self, id: &str) -> String {
        let wanted = glas_core::text::head(id, 128).to_lowercase();
        let distance_to = |known: &str| {
            let plain = crate::plain_name(known).into_iter().chain([known]);
            plain.map(|it| strsim::osa_distance(&it.to_lowercase(), &wanted)).min().unwrap_or(0)
        };
        let mut near: Vec<_> = (self.by_id.keys())
            .map(|known| (distance_to(known), known))
            .filter(|(distance, known)| {
                *distance <= 3 || (wanted.len() > 2 && known.contains(&wanted))
            })
            .collect();
        near.sort();
        let near: Vec<_> = near.iter().take(3).map(|(_, known)| format!("`{known}`")).collect();
        if near.is_empty() {
            format!(
                "define it in a catalog's `{}` folder; `glas-harness profiles` lists the profiles",
                D::FOLDER
            )
        } else {
            format!("did you mean {}?", near.join(" or "))
        }
    }
}

impl<D: CatalogDocument> CatalogEntry<D> {
    fn read(
        file: &str,
        folder: Option<&Path>,
        text: &str,
        registry: &Registry,
        check_id: IdCheck,
    ) -> Result<Self> {
        let in_file = |fault: FileFault| fault.explained_by(text).in_file(file);
        let tree = yaml::parse(text).map_err(in_file)?;
        let locate = |fault| in_file(tree.locate(fault));
        // The header is checked before the fields, so that a file for another contract version gets
        // only that error.
        check_header(&tree, check_id).map_err(locate)?;
        let mut document = D::deserialize(&tree).map_err(in_file)?;
        let digest = Digest::of_json(&document)?;
        let built = document.prepare(registry, folder).map_err(locate)?;
        Ok(Self {
            document,
            built,
            digest,
            file: visible_line(file).into_owned(),
            id: tree.text_of("id").unwrap_or_default().to_owned(),
            version: tree.text_of("version").map(str::to_owned),
        })
    }

    /// `ID@VERSION`, or the id of a kind that has no versions.
    pub(crate) fn reference(&self) -> String {
        self.version
            .as_ref()
            .map_or_else(|| self.id.clone(), |version| format!("{}@{version}", self.id))
    }
}

fn check_header(tree: &YamlNode, check_id: IdCheck) -> Result<(), ConfigFault> {
    require(
        tree.text_of("contract_version").is_none_or(|version| version == "1.0"),
        "contract_version",
        "must be \"1.0\", the only one that this build reads",
    )?;
    tree.text_of("id").map_or(Ok(()), check_id).map_err(|cause| ConfigFault::at("id", cause))?;
    require(
        tree.text_of("version").is_none_or(|version| is_name(version, ".+-")),
        "version",
        "must be ASCII letters, digits, `.`, `+` and `-`, as in MAJOR.MINOR.PATCH",
    )
}

fn references<D: CatalogDocument>(entries: &[&CatalogEntry<D>]) -> String {
    let quoted: BTreeSet<_> =
        entries.iter().map(|entry| format!("`{}`", entry.reference())).collect();
    Vec::from_iter(quoted).join(", ")
}
