//! Room that is set aside in the data folder, so that a run can be closed and `gc` can work when the
//! disk is full.
//!
//! It is given up in steps, since whatever filled the disk may take each step too. Nothing here
//! fails: the write that needed the room reports that it has none.

use std::fs::{DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, FileExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustix::fs::FallocateFlags;
use rustix::io::Errno;

const FOLDER: &str = "reserve";
const SPACE: &str = "space";
const BYTES: u64 = 8 << 20;
/// What a write should find free.
const ROOM: u64 = 512 << 10;
/// Empty files, for a disk that has run out of inodes.
const SPARE_FILES: u64 = 16;
/// Enough for SQLite's log and a claim.
const FILES_A_STEP: usize = 4;

pub(crate) struct Reserve {
    data: PathBuf,
    state: Mutex<ReserveState>,
}

#[derive(Default)]
struct ReserveState {
    /// Whether this process has given up some of it, and not made that again.
    short: bool,
    /// The bytes of the reserve that are held back until a write has failed, so that its run can be closed.
    floor: Option<u64>,
}

impl Reserve {
    pub(crate) fn of(data: &Path) -> Arc<Self> {
        Arc::new(Self { data: data.to_owned(), state: Mutex::default() })
    }

    /// The bytes that are free on its disk, where that can be told.
    pub(crate) fn free(&self) -> Option<u64> {
        let disk = rustix::fs::statvfs(&self.data).ok().filter(|disk| disk.f_blocks > 0)?;
        Some(disk.f_bavail.saturating_mul(disk.f_frsize))
    }

    pub(crate) fn is_short(&self) -> bool {
        self.state().short
    }

    /// Makes what is missing of it, from at most a quarter of the room that there is.
    pub(crate) fn fill(&self) {
        let held = self.held();
        if held < BYTES {
            let wanted = self.free().map_or(BYTES, |free| BYTES.min(free.saturating_add(held) / 4));
            if wanted > held && self.grow(held, wanted).is_err() {
                self.cut_to(held);
            }
        }
        // Spare file 0 is removed first and made last, so if it exists, all of them do.
        if !self.spare(0).exists() && self.has_inodes() {
            let _ =
                (0..SPARE_FILES).rev().try_for_each(|at| File::create(self.spare(at)).map(drop));
        }
        if self.held() >= BYTES {
            *self.state() = ReserveState::default();
        }
    }

    /// Frees some of the reserve if the disk is nearly full. It is called before a write, since a
    /// write that has failed cannot be tried again.
    pub(crate) fn make_room(&self) {
        match self.free() {
            Some(free) if free < ROOM => {
                let (held, mut state) = (self.held(), self.state());
                let floor = *state.floor.get_or_insert(held / 2);
                state.short = true;
                self.cut_to(held.saturating_sub(ROOM - free).max(floor));
            }
            Some(free) if free > 4 * BYTES && self.is_short() => self.fill(),
            _ => {}
        }
    }

    /// Is called after a write that met a full disk, or a quota.
    pub(crate) fn give_up_half(&self) {
        self.release(self.held() / 2, FILES_A_STEP);
    }

    pub(crate) fn give_up(&self) {
        self.release(0, usize::MAX);
    }

    fn release(&self, kept: u64, files: usize) {
        *self.state() = ReserveState { short: true, floor: None };
        self.cut_to(kept);
        let removed = (0..SPARE_FILES).filter(|at| std::fs::remove_file(self.spare(*at)).is_ok());
        removed.take(files).for_each(drop);
    }

    fn grow(&self, from: u64, to: u64) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(self.data.join(FOLDER))?;
        let file = File::options().write(true).create(true).truncate(false).open(self.space())?;
        match rustix::fs::fallocate(&file, FallocateFlags::empty(), 0, to) {
            Err(Errno::OPNOTSUPP) => {
                file.write_all_at(&vec![1; usize::try_from(to - from).unwrap_or(0)], from)
            }
            allocated => Ok(allocated?),
        }
    }

    fn cut_to(&self, bytes: u64) {
        if bytes < self.held() {
            let _ =
                File::options().write(true).open(self.space()).and_then(|file| file.set_len(bytes));
        }
    }

    fn held(&self) -> u64 {
        self.space().metadata().map_or(0, |file| file.len())
    }

    /// Whether enough inodes are free. A file system that does not count them has enough.
    fn has_inodes(&self) -> bool {
        rustix::fs::statvfs(&self.data)
            .is_ok_and(|disk| disk.f_files == 0 || disk.f_favail > 4 * SPARE_FILES)
    }

    fn space(&self) -> PathBuf {
        self.data.join(FOLDER).join(SPACE)
    }

    fn spare(&self, number: u64) -> PathBuf {
        self.data.join(FOLDER).join(number.to_string())
    }

    fn state(&self) -> MutexGuard<'_, ReserveState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
