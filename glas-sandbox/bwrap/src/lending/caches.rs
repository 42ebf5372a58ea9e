//! The caches that a user's projects share.

use std::path::Path;

use super::{Lender, secrets};
use crate::ecosystem::{Cache, Content};
use crate::overlay::{LentFolder, Mask};

impl Lender<'_> {
    pub(super) fn cache(&mut self, cache: &Cache) {
        let found = self.places.find(cache.place);
        let place = self.places.resolve(cache.place);
        // What the agent downloads lasts for the session in a cache that the user lacks, too.
        if found.is_empty() && !cache.place.contains('*') && !self.is_in_kept_home(&place) {
            let label = self.label(&place);
            self.add_folder(LentFolder::new(place, None, label, Content::Cache));
        }
        for place in found {
            let Some(original) = self.lendable(&place).filter(|it| it.is_dir()) else { continue };
            let mut masks = secrets::listed(&original, cache.hidden, cache.addresses);
            masks.extend(secrets::linked_from(&original, &masks));
            if self.has_login_in_address {
                let entries = secrets::listed(&original, &[], cache.index);
                masks.extend(entries.into_iter().map(|(path, _)| (path, Mask::Hidden)));
            }
            if cache.holds_packages {
                masks.extend(secrets::in_packages(&original, |_| false));
            }
            let label = self.label(&place);
            let folder = LentFolder::new(place, Some(original), label, Content::Cache);
            self.add_folder(LentFolder { masks, works_read_only: cache.works_read_only, ..folder });
        }
    }

    /// Nothing is mounted inside a lent folder, where the agent could put a link in the way.
    pub(super) fn add_folder(&mut self, folder: LentFolder) {
        let meets = |other: &LentFolder| {
            other.place.starts_with(&folder.place) || folder.place.starts_with(&other.place)
        };
        let is_in_source = self.source.is_some_and(|source| folder.place.starts_with(source));
        if !is_in_source && !self.lent.folders.iter().any(meets) {
            self.lent.folders.push(folder);
        }
    }

    fn is_in_kept_home(&self, place: &Path) -> bool {
        self.request.home.is_some() && place.starts_with(self.user.sandbox_home())
    }
}
