//! Putting a sandbox under its limits and its filter.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;

use crate::protocol::{held, reply, setting};
use crate::sys::{self, limits};
use crate::watch::Watch;

/// The names and values of [`request::CONFINE`](crate::protocol::request::CONFINE).
pub(crate) struct Settings(Vec<u8>);

impl Settings {
    pub(crate) fn all<'a>(&'a self, wanted: &'a str) -> impl Iterator<Item = &'a OsStr> {
        let mut fields = self.0.split(|byte| *byte == 0).map(OsStr::from_bytes);
        std::iter::from_fn(move || fields.next().zip(fields.next()))
            .filter_map(move |(name, value)| (name == wanted).then_some(value))
    }

    pub(crate) fn number(&self, name: &str) -> Option<u64> {
        self.all(name).next()?.to_str()?.parse().ok()
    }
}

pub(crate) fn confine(channel: BorrowedFd<'_>, files: [OwnedFd; 2]) -> io::Result<Watch> {
    // The watch signals every process that it can see, which on the host would be the user's.
    if std::process::id() != 1 {
        return Err(io::ErrorKind::Unsupported.into());
    }
    let [settings, filter] = files.map(|file| {
        let mut bytes = Vec::new();
        File::from(file).read_to_end(&mut bytes).map(|_| bytes)
    });
    let (settings, filter) = (Settings(settings?), filter?);
    let mut holds = 0;
    if !filter.is_empty() && limits::install_filter(&filter).is_ok() {
        holds |= held::FILTER;
    }
    if let Some(bytes) = settings.number(setting::PROCESS_MEMORY)
        && limits::lower_limit(limits::RLIMIT_DATA, bytes).is_ok()
        && !can_allocate(bytes)
    {
        holds |= held::PROCESS_MEMORY;
    }
    if let Some(count) = settings.number(setting::KERNEL_PROCESSES) {
        // This process counts too.
        limits::lower_limit(limits::RLIMIT_NPROC, count + 1)?;
    }
    let (ours, theirs) = UnixStream::pair()?;
    let watch = Watch::new(&settings, ours)?;
    sys::send(channel, reply::DONE, holds, Some(&theirs.into()));
    Ok(watch)
}

/// Some kernels accept `RLIMIT_DATA` and then ignore it. No page is touched.
fn can_allocate(bytes: u64) -> bool {
    let mut block = Vec::<u8>::new();
    let reserved = usize::try_from(bytes).is_ok_and(|bytes| block.try_reserve_exact(bytes).is_ok());
    std::hint::black_box(&block);
    reserved
}
