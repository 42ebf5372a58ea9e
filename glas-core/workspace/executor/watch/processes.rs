//! What `/proc` says of the sandbox's processes.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::MetadataExt;

pub(super) struct Process {
    pub(super) pid: i32,
    pub(super) parent: i32,
    pub(super) group: i32,
    pub(super) name: String,
    pub(super) threads: u64,
    /// Bytes of its own memory, in swap too. Pages that it shares with its parent count in full.
    pub(super) private: u64,
    /// Bytes of shared memory that it has mapped and touched.
    pub(super) shared: u64,
    pub(super) io: Io,
}

/// Bytes so far, with those of the children that a process has waited for.
pub(super) struct Io {
    pub(super) read: u64,
    /// To anything, pipes too.
    pub(super) written: u64,
    pub(super) written_to_disk: u64,
}

/// A regular file that a process has open.
pub(super) struct OpenFile {
    pub(super) device: u64,
    pub(super) inode: u64,
    pub(super) bytes: u64,
    pub(super) has_name: bool,
    pub(super) is_memfd: bool,
}

/// Every process but this one. `meanwhile` is called first, and then every few processes.
pub(super) fn list(mut meanwhile: impl FnMut()) -> Vec<Process> {
    meanwhile();
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    let mut all = Vec::new();
    for pid in pids.filter(|pid| *pid != 1) {
        all.extend(Process::read(pid));
        if all.len() % 8 == 7 {
            meanwhile();
        }
    }
    all
}

/// A file of `/proc`, or nothing if its process has gone.
pub(super) fn read(path: &str) -> String {
    let mut bytes = Vec::with_capacity(4096);
    // `take` keeps the standard library from asking for a size, which these files lack.
    let _ = File::open(path).and_then(|file| file.take(u64::MAX).read_to_end(&mut bytes));
    String::from_utf8_lossy(&bytes).into_owned()
}

/// The first number on the line that starts with `name`, or else 0.
pub(super) fn number(text: &str, name: &str) -> u64 {
    let value = text.lines().find_map(|line| line.strip_prefix(name));
    value.and_then(|value| value.split_whitespace().next()?.parse().ok()).unwrap_or(0)
}

/// The sum of such numbers, from KiB to bytes.
pub(super) fn bytes(text: &str, names: &[&str]) -> u64 {
    names.iter().map(|name| number(text, name) << 10).sum()
}

impl Process {
    fn read(pid: i32) -> Option<Self> {
        let status = read(&format!("/proc/{pid}/status"));
        let name = status.lines().next()?.strip_prefix("Name:")?.trim();
        let io = read(&format!("/proc/{pid}/io"));
        Some(Self {
            pid,
            parent: number(&status, "PPid:").try_into().ok()?,
            group: number(&status, "NSpgid:").try_into().ok()?,
            name: name.replace(|c: char| c.is_control() || c == '`', "?"),
            threads: number(&status, "Threads:").max(1),
            private: bytes(&status, &["RssAnon:", "VmSwap:", "VmPTE:"]),
            shared: bytes(&status, &["RssShmem:"]),
            io: Io {
                read: number(&io, "rchar:"),
                written: number(&io, "wchar:"),
                written_to_disk: number(&io, "write_bytes:"),
            },
        })
    }

    pub(super) fn open_files(&self) -> impl Iterator<Item = OpenFile> {
        let entries = fs::read_dir(format!("/proc/{}/fd", self.pid)).into_iter().flatten();
        entries.flatten().filter_map(|entry| {
            let file = fs::metadata(entry.path()).ok().filter(fs::Metadata::is_file)?;
            let has_name = file.nlink() > 0;
            let is_memfd = !has_name
                && fs::read_link(entry.path()).ok()?.to_string_lossy().starts_with("/memfd:");
            let (device, inode, bytes) = (file.dev(), file.ino(), file.blocks() * 512);
            Some(OpenFile { device, inode, bytes, has_name, is_memfd })
        })
    }
}
