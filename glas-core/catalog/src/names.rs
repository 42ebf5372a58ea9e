//! The plain names of built-in profiles, such as `claude` for `glas.claude`.

use glas_core::Error;

use crate::{Catalog, Credential, Resolved};

/// Only built-in entries have ids that start with it.
pub(crate) const RESERVED_PREFIX: &str = "glas.";

/// The plain name of the profile `reference`, if it has one.
pub fn plain_name(reference: &str) -> Option<&str> {
    id_of(reference).strip_prefix(RESERVED_PREFIX)
}

fn id_of(reference: &str) -> &str {
    reference.split_once('@').map_or(reference, |(id, _)| id)
}

impl Catalog {
    /// The reference that a person means by `name`.
    ///
    /// It is for what a person has just named. A stored reference is resolved as it is, or a session
    /// on someone's own `claude` would go on under `glas.claude` once that entry is missing.
    pub fn full_name(&self, name: &str) -> String {
        let prefixed = format!("{RESERVED_PREFIX}{name}");
        let is_plain = !self.profiles.has(id_of(name)) && self.profiles.has(id_of(&prefixed));
        if is_plain { prefixed } else { name.to_owned() }
    }

    /// The least that a person must type for the profile `reference`.
    pub fn short_name<'a>(&self, reference: &'a str) -> &'a str {
        let id = id_of(reference);
        match plain_name(id) {
            Some(plain) if !self.profiles.has(plain) => plain,
            _ if self.profiles.find(id).is_ok() => id,
            _ => reference,
        }
    }

    /// Adds to the `error` of a `missing` credential which profile does the same on a subscription.
    /// That is the one whose id goes on with `-subscription`. It is never chosen for the user.
    pub fn suggest_subscription(
        &self,
        profile: &Resolved,
        missing: &Credential,
        error: Error,
    ) -> Error {
        let is_for_model = profile.route.credential.as_ref() == Some(&missing.id);
        let other = self.resolve(&format!("{}-subscription", profile.profile.id)).ok();
        let Some(other) = other.filter(|_| is_for_model) else { return error };
        let Some(token) = other.credentials.values().find(|it| it.subscription.is_some()) else {
            return error;
        };
        let how = token.hint.as_ref().map(|hint| format!(" ({hint})")).unwrap_or_default();
        let (own, name) = (error.hint.clone(), self.short_name(&other.reference));
        let other_way = format!("with a subscription, use the profile `{name}`{how}");
        error.hint(own.map_or(other_way.clone(), |own| format!("{own}; or, {other_way}")))
    }
}
