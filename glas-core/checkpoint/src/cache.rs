//! The working folder is a cache: an idle one is handed to the next session of its repo.

pub(crate) mod inventory;
pub(crate) mod working;

use std::path::{Path, PathBuf};

use self::inventory::Inventory;
use crate::SessionFiles;

const IDLE: &str = "idle";
const NEWEST: &str = "newest";
/// A smaller folder is quicker to copy than to hand on.
const WORTH_HANDING_ON: (usize, u64) = (100, 1 << 20);
/// Runs at the same time each leave a folder. Beyond this many, they are dropped.
const MAX_IDLE: usize = 2;

/// Claims the session with this id until the result is dropped. It gives `None` if the session is
/// in use.
pub type ClaimSession = Box<dyn Fn(&str) -> Option<Box<dyn Send>> + Send + Sync>;

/// Remembers, for one repo and actor, which sessions have an idle working folder that the next
/// session can take, and which session is the newest.
pub struct Cache {
    /// Its own folder.
    pub folder: PathBuf,
    /// The folder that holds the sessions' folders.
    pub sessions: PathBuf,
    pub claim: ClaimSession,
}

/// What a new session gets from an earlier one.
#[derive(Default)]
pub struct Earlier {
    pub(crate) files: Option<SessionFiles>,
    /// What its working folder held, if that was handed on.
    pub(crate) inventory: Inventory,
}

impl Cache {
    /// Gives the new session in `dir` an idle working folder, or else the newest session to learn from.
    pub fn take(&self, dir: &Path) -> Earlier {
        let handed =
            std::fs::create_dir_all(dir).ok().and_then(|()| self.hand_on(&dir.join("files")));
        handed.unwrap_or_else(|| {
            let newest = std::fs::read_to_string(self.folder.join(NEWEST)).ok();
            let files = newest.and_then(|id| SessionFiles::read(&self.sessions.join(id)).ok());
            Earlier { files, inventory: Inventory::default() }
        })
    }

    /// Moves an idle session's working folder to `to`. A session whose checkpoints could not
    /// rebuild its folder keeps it.
    fn hand_on(&self, to: &Path) -> Option<Earlier> {
        let markers = std::fs::read_dir(self.folder.join(IDLE)).ok()?.flatten();
        let mut markers: Vec<_> = markers
            .filter_map(|marker| Some((marker.metadata().ok()?.modified().ok()?, marker)))
            .collect();
        markers.sort_by_key(|(time, _)| std::cmp::Reverse(*time));
        let vacate = |marker: &std::fs::DirEntry| {
            let claim = (self.claim)(marker.file_name().to_str()?)?;
            std::fs::remove_file(marker.path()).ok()?;
            Some((SessionFiles::open(&self.sessions.join(marker.file_name())).ok()?, claim))
        };
        let mut idle = markers.iter().map(|(_, marker)| marker);
        let earlier = idle.by_ref().find_map(|marker| {
            let (files, _claim) = vacate(marker)?;
            let inventory = files.vacate().ok()??;
            std::fs::rename(files.files(), to).ok()?;
            Some(Earlier { files: Some(files), inventory })
        });
        for (files, _claim) in idle.skip(MAX_IDLE - 1).take(2).filter_map(vacate) {
            let _ = files.drop_folder();
        }
        earlier
    }

    /// Removes, in the folder that holds every cache, what names sessions that are gone.
    pub fn tidy(caches: &Path, sessions: &Path) {
        for cache in std::fs::read_dir(caches).into_iter().flatten().flatten().map(|it| it.path()) {
            for marker in std::fs::read_dir(cache.join(IDLE)).into_iter().flatten().flatten() {
                if !sessions.join(marker.file_name()).join("files").exists() {
                    let _ = std::fs::remove_file(marker.path());
                }
            }
            if std::fs::read_to_string(cache.join(NEWEST))
                .is_ok_and(|id| !sessions.join(id).exists())
            {
                let _ = std::fs::remove_file(cache.join(NEWEST));
            }
            let _ = (std::fs::remove_dir(cache.join(IDLE)), std::fs::remove_dir(cache));
        }
    }

    /// Records the session in `dir` as the newest, whose contents and packs the next session reuses.
    /// If this fails, the next session only has more to copy.
    pub(crate) fn remember(&self, dir: &Path) {
        let id = dir.file_name().unwrap_or_default().as_encoded_bytes();
        let _ = std::fs::create_dir_all(&self.folder)
            .and_then(|()| std::fs::write(self.folder.join(NEWEST), id));
    }

    fn idle_marker(&self, dir: &Path) -> PathBuf {
        self.folder.join(IDLE).join(dir.file_name().unwrap_or_default())
    }
}

impl SessionFiles {
    /// Lets another session have the working folder, once this one's owner has let go.
    pub fn offer(&self, cache: &Cache) {
        let sizes = self.history().tracks.values().filter_map(|track| Some(track.now()?.size));
        let (count, bytes) = WORTH_HANDING_ON;
        if self.history().tracks.len() > count || sizes.sum::<u64>() > bytes {
            let _ = std::fs::create_dir_all(cache.folder.join(IDLE))
                .and_then(|()| std::fs::write(cache.idle_marker(self.dir()), ""));
        }
    }
}
