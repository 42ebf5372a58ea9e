//! What the runs of one `chat`, `launch` or `run` share of their set-up.

use std::collections::HashSet;
use std::sync::{Mutex, OnceLock, PoisonError};

use glas_core::actor::{Actor, ActorType};
use glas_core::journal::SetupSkipped;
use glas_core::setup::PersonalFolders;

/// Whose terminal a series is at, and what has been said in it.
#[derive(Default)]
pub struct SeriesSetup {
    person: OnceLock<(Actor, PersonalFolders)>,
    skips: Mutex<HashSet<SetupSkipped>>,
}

impl SeriesSetup {
    pub fn belongs_to(&self, person: Actor, folders: PersonalFolders) {
        self.person.get_or_init(|| (person, folders));
    }

    /// The person's folders, for a run of their own. The session must be theirs too, since its owner
    /// can read all that is said in it.
    pub fn folders_for(&self, actor: &Actor, session_owner: &Actor) -> Option<PersonalFolders> {
        let (person, folders) = self.person.get()?;
        (person.kind == ActorType::Adm && person == actor && person == session_owner)
            .then(|| folders.clone())
    }

    /// True the first time for each.
    pub fn is_new_skip(&self, skipped: &SetupSkipped) -> bool {
        self.skips.lock().unwrap_or_else(PoisonError::into_inner).insert(skipped.clone())
    }
}
