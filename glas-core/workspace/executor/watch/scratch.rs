//! The folders that are kept in memory, such as `/tmp`.

use std::fs::File;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;

use super::commands::Command;
use super::mebibytes;
use super::processes::OpenFile;
use super::space::{Medium, Quota, Verdict};
use crate::confine::Settings;
use crate::protocol::setting;
use crate::sys::limits::memory_folder_usage;

pub(super) struct Scratch {
    folders: Vec<(String, File)>,
    /// For all of them together. The kernel holds each to its own size.
    together: Option<(u64, Quota)>,
    was_full: bool,
}

impl Scratch {
    pub(super) fn new(settings: &Settings) -> Self {
        let open = |path: &std::ffi::OsStr| {
            Some((path.to_string_lossy().replace(char::is_control, "?"), File::open(path).ok()?))
        };
        Self {
            folders: settings.all(setting::MEMORY_FOLDER).filter_map(open).collect(),
            together: settings.number(setting::SCRATCH).map(|limit| (limit, Quota::default())),
            was_full: false,
        }
    }

    pub(super) fn bytes(&self) -> u64 {
        self.folders.iter().map(|(_, folder)| memory_folder_usage(folder.as_fd()).0).sum()
    }

    pub(super) fn devices(&self) -> Vec<u64> {
        self.folders.iter().filter_map(|(_, folder)| Some(folder.metadata().ok()?.dev())).collect()
    }

    pub(super) fn room(&self) -> Option<u64> {
        self.together.as_ref().map(|(limit, _)| limit.saturating_sub(self.bytes()))
    }

    /// Which limit is reached, if one is.
    pub(super) fn fullness(&self) -> Option<String> {
        if let Some((limit, _)) = self.together.as_ref().filter(|(limit, _)| self.bytes() > *limit)
        {
            return Some(together_reached(*limit));
        }
        self.folders.iter().find_map(|(path, folder)| {
            let (bytes, is_full) = memory_folder_usage(folder.as_fd());
            is_full.then(|| {
                let size = mebibytes(bytes);
                format!("{path} is kept in memory, and is full at {size} (`limits.scratch_mib`)")
            })
        })
    }

    /// As [`Self::fullness`], once each time that it comes about.
    pub(super) fn newly_full(&mut self) -> Option<String> {
        let why = self.fullness();
        let was_full = std::mem::replace(&mut self.was_full, why.is_some());
        why.filter(|_| !was_full)
    }

    pub(super) fn judge<'a>(&mut self, commands: &'a [Command<'a>]) -> Verdict<'a> {
        let (used, devices) = (self.bytes(), self.devices());
        let is_here = |file: &OpenFile| devices.contains(&file.device);
        if let Some((limit, quota)) = &mut self.together
            && let Some(writer) = quota.writer(used, *limit, commands, Medium::Memory, is_here)
        {
            self.was_full = true;
            return Verdict::Stop(writer, together_reached(*limit));
        }
        self.newly_full().map_or(Verdict::Fine, Verdict::Reached)
    }
}

fn together_reached(limit: u64) -> String {
    format!(
        "/tmp and the other folders in memory reached their limit of {} (`limits.scratch_mib`)",
        mebibytes(limit)
    )
}
