//! `profiles new`: a copy of a profile with a few things changed, written into the user's catalog.

use std::fmt::Write as _;
use std::io::Write as _;
use std::path::{Path, PathBuf};

use glas_core::evidence::Readiness;
use glas_core::text::{path_label, visible_line};
use glas_core::{Code, Error, Result};

use crate::collection::AnyCollection as _;
use crate::collection::Collection;
use crate::document::route::parse_base_url;
use crate::document::{CatalogDocument, check_id};
use crate::{Catalog, ModelChoice, Profile, ProfileReadiness, Route, RouteProtocol};

const NO_CREDENTIAL: &str = "\
This route sends no key and no headers: those of the original were meant for another address.
To send a key, describe it in ../credentials/, name it here as `credential: ID`,
and add that id to the profile's `credential_routes`.";

/// What a new profile changes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Variant {
    /// The model's id.
    pub model: Option<String>,
    /// The address of a new route.
    pub base_url: Option<String>,
    /// A sandbox profile's id.
    pub sandbox: Option<String>,
    /// A rein's id.
    pub rein: Option<String>,
}

impl Catalog {
    /// Writes the profile `id@1.0.0`, and its route if it needs one, and returns their paths in that
    /// order. It writes nothing unless the result resolves, and never overwrites.
    pub fn derive_profile(
        &self,
        id: &str,
        from: &str,
        changes: &Variant,
        user_catalog: &Path,
    ) -> Result<Vec<PathBuf>> {
        check_id(id).map_err(|cause| Error::new(Code::BAD_REQUEST, cause))?;
        let original = &self.profiles.find(&self.full_name(from))?.document;
        let mut profile = Profile {
            id: id.to_owned(),
            version: "1.0.0".into(),
            description: format!("A variant of {}.", original.reference()),
            enabled: true,
            readiness: ProfileReadiness {
                state: Readiness::Unverified,
                reason: Some("Not yet run.".into()),
            },
            ..original.clone()
        };
        let mut notes = String::new();
        if let Some(model) = changes.model.as_ref().filter(|model| **model != original.model.id) {
            change_model(&mut profile, model, &mut notes);
        }
        if let Some(sandbox) = &changes.sandbox {
            profile.sandbox.profile.clone_from(sandbox);
        }
        if let Some(rein) = &changes.rein {
            self.change_rein(&mut profile, rein)?;
        }
        let route = changes
            .base_url
            .as_ref()
            .map(|url| self.change_route(&mut profile, url))
            .transpose()?;
        if profile.model.id != original.model.id
            || profile.model.provider != original.model.provider
        {
            drop_prices(&mut profile, original, &mut notes);
        }

        let mut trial = self.clone();
        let mut files = vec![draft(&mut trial.profiles, id, &profile, &notes, user_catalog)?];
        if let Some((route, notes)) = route {
            files.push(draft(&mut trial.routes, &route.id, &route, notes, user_catalog)?);
        }
        trial.resolve(id).map_err(|refusal| refusal.error.context("nothing was written"))?;
        write_all(&files)?;
        Ok(files.into_iter().map(|(path, _)| path).collect())
    }

    /// Sets the profile's rein, and with it that rein's kind of enforcement.
    fn change_rein(&self, profile: &mut Profile, id: &str) -> Result<()> {
        let given = self.reins.follow(id)?.built.clone()?.describe().enforcement;
        id.clone_into(&mut profile.rein.id);
        if given < profile.rein.enforcement {
            profile.readiness.reason = Some(format!(
                "Not yet run. Enforcement is {given}, where the original asks for {}.",
                profile.rein.enforcement
            ));
            profile.rein.enforcement = given;
        }
        Ok(())
    }

    /// The new route, and the notes for its file.
    fn change_route(&self, profile: &mut Profile, base_url: &str) -> Result<(Route, &'static str)> {
        let url = parse_base_url(base_url)
            .map_err(|rule| Error::new(Code::BAD_REQUEST, format!("the base URL {rule}")))?;
        let mut route = self.routes.follow(&profile.model.route)?.document.clone();
        let old_url = route.base_url.replace(base_url.to_owned());
        route.id = format!("route.{}", profile.id);
        profile.model.route.clone_from(&route.id);
        if route.protocol.is_managed() {
            route.protocol = RouteProtocol::OpenaiChat;
            route.server = None;
        }
        if old_url
            .is_some_and(|old| parse_base_url(&old).is_ok_and(|old| old.origin() == url.origin()))
        {
            return Ok((route, ""));
        }
        url.authority().clone_into(&mut profile.model.provider);
        route.headers.clear();
        if let Some(dropped) = route.credential.take() {
            let tools =
                self.toolset(self.tool_profiles.follow(&profile.tool_profile)?, false)?.backends;
            if !tools.iter().any(|tool| tool.credential_routes.contains(&dropped)) {
                profile.credential_routes.retain(|id| *id != dropped);
            }
        }
        Ok((route, NO_CREDENTIAL))
    }
}

/// The prices of another model or provider would put a false cost in the evidence. A spending cap
/// needs some, so then they stay, and say what they were written for.
fn drop_prices(profile: &mut Profile, original: &Profile, notes: &mut String) {
    let ModelChoice { id, provider, .. } = &original.model;
    match &mut profile.model.prices {
        Some(prices) if profile.limits.max_cost_usd.is_some() => {
            prices.source = Some(format!("unchecked: written for {id} at {provider}"));
            prices.as_of = None;
            let _ = writeln!(notes, "Check `model.prices`, which was written for the original.");
        }
        prices => *prices = None,
    }
}

fn change_model(profile: &mut Profile, id: &str, notes: &mut String) {
    let model = &mut profile.model;
    id.clone_into(&mut model.id);
    for (field, kept) in [
        ("context_window", model.context_window.is_some()),
        ("max_output_tokens", model.max_output_tokens.is_some()),
    ] {
        if kept {
            let _ = writeln!(
                notes,
                "Check `model.{field}`, which was written for the original's model."
            );
        }
    }
}

/// A new file's path and text. The text has been loaded and checked, as it would be from disk.
fn draft<D: CatalogDocument>(
    collection: &mut Collection<D>,
    id: &str,
    document: &D,
    notes: &str,
    catalog: &Path,
) -> Result<(PathBuf, String)> {
    if collection.has(id) {
        return Err(Error::new(
            Code::BAD_REQUEST,
            format!("the {} `{id}` already exists", D::NOUN),
        )
        .hint("choose another id"));
    }
    let mut text = String::new();
    for line in notes.lines() {
        let _ = writeln!(text, "# {line}");
    }
    text += &serde_saphyr::to_string(document)
        .map_err(|error| Error::new(Code::INTERNAL, error.to_string()))?;
    let path = catalog.join(D::FOLDER).join(format!("{id}.yaml"));
    collection.add(&path_label(&path), None, &text).map_err(|error| {
        Error::new(Code::BAD_REQUEST, error.message)
            .context("nothing was written, as the result is not valid")
    })?;
    Ok((path, text))
}

/// Writes all or nothing, last to first, so that no reader meets a profile without its route.
fn write_all(files: &[(PathBuf, String)]) -> Result<()> {
    let mut made = Vec::new();
    let outcome = files.iter().rev().try_for_each(|(path, text)| write_new(path, text, &mut made));
    if outcome.is_err() {
        for path in made.iter().rev() {
            let _ = fs_err::remove_file(path).or_else(|_| fs_err::remove_dir(path));
        }
    }
    outcome
}

fn write_new<'a>(path: &'a Path, text: &str, made: &mut Vec<&'a Path>) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    let missing: Vec<_> =
        folder.ancestors().take_while(|folder| folder.symlink_metadata().is_err()).collect();
    made.extend(missing.into_iter().rev());
    fs_err::create_dir_all(folder)?;
    // The temporary name is hidden, so a half-written file is never read.
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(text.as_bytes())?;
    file.as_file().sync_all()?;
    file.persist_noclobber(path).map_err(|failure| {
        let label = path_label(path);
        if failure.error.kind() == std::io::ErrorKind::AlreadyExists {
            Error::new(Code::BAD_REQUEST, format!("{} already exists", visible_line(&label)))
                .hint("choose another id")
        } else {
            Error::from(failure.error).context(visible_line(&label))
        }
    })?;
    made.push(path);
    Ok(())
}
