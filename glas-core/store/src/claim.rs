//! Ownership across processes: a file lock, which the kernel drops when its owner dies, and with
//! PostgreSQL a lease too. The lock keeps others out of a paused owner's folders.

use std::fs::TryLockError;
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;

use glas_core::{Code, Error, Result};
use rustix::fs::{CWD, Mode};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;

use crate::lease::{Lease, LeaseState};
use crate::worker::{JobOptions, StoreJob};
use crate::{Store, Transaction};

/// What the name of a claim's wake-up pipe ends in. Processes of other versions look for it too.
const PIPE_EXTENSION: &str = "bell";

/// The sole right to act on something, such as a session, until it is dropped.
pub struct Claim {
    lease: Option<Lease>,
    path: PathBuf,
    _lock: fs_err::File,
}

/// Lets another process wake a claim's owner, who then looks in the store.
pub struct WakeUps(WakeUpSource);

enum WakeUpSource {
    /// A named pipe. Without a writer of our own, it would read as ended between wake-ups.
    Pipe {
        receiver: pipe::Receiver,
        _sender: pipe::Sender,
    },
    Notifications(Arc<LeaseState>),
}

impl Store {
    /// Takes the claim on `name`, an id of ours, unless a living process has it.
    pub async fn try_claim(&self, name: &str) -> Result<Option<Claim>> {
        let Some(mut claim) = self.try_claim_here(name)? else { return Ok(None) };
        let Some(leases) = &self.leases else { return Ok(Some(claim)) };
        claim.lease = self.try_lease(leases, name).await?;
        Ok(claim.lease.is_some().then_some(claim))
    }

    /// As [`try_claim`](Self::try_claim), for something that only this machine has.
    pub fn try_claim_here(&self, name: &str) -> Result<Option<Claim>> {
        let locked = match self.lock(name) {
            Err(error)
                if matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded) =>
            {
                self.reserve.give_up_half();
                self.lock(name)
            }
            locked => locked,
        };
        locked.map_err(|error| {
            Error::new(Code::STORE_UNAVAILABLE, format!("the store cannot be written: {error}"))
                .hint("make its folder writable for this user, and check that its disk is not full")
        })
    }

    /// Wakes the owner of the claim on `name`, if one listens.
    pub fn wake_owner(&self, name: &str) {
        if self.is_shared() {
            let name = name.to_owned();
            let notify = move |store: &Transaction<'_>| {
                store.execute("SELECT pg_notify('glas_ring', ?1)", &[&name])
            };
            let _ = self.queue(StoreJob::new(JobOptions::UNOWNED_WRITE, notify, drop));
        } else if let Ok(sender) = pipe::OpenOptions::new()
            .open_sender(self.claims().join(name).with_extension(PIPE_EXTENSION))
        {
            // If the pipe is full, its reader already has a wake-up waiting.
            let _ = rustix::io::write(&sender, b"!");
        }
    }

    fn claims(&self) -> PathBuf {
        self.folder.join("claims")
    }

    fn lock(&self, name: &str) -> io::Result<Option<Claim>> {
        fs_err::create_dir_all(self.claims())?;
        let path = self.claims().join(name);
        loop {
            let lock = fs_err::File::create(&path)?;
            match lock.file().try_lock() {
                Ok(()) => {}
                Err(TryLockError::WouldBlock) => return Ok(None),
                Err(TryLockError::Error(error)) => return Err(error),
            }
            // The last owner removes the file, and a lock on a removed file guards nothing.
            if lock.metadata()?.nlink() > 0 {
                return Ok(Some(Claim { lease: None, path, _lock: lock }));
            }
        }
    }
}

impl Claim {
    /// Starts listening for [`Store::wake_owner`].
    pub fn wake_ups(&self) -> Result<WakeUps> {
        if let Some(lease) = &self.lease {
            return Ok(WakeUps(WakeUpSource::Notifications(Arc::clone(&lease.held))));
        }
        let path = self.path.with_extension(PIPE_EXTENSION);
        match rustix::fs::mkfifoat(CWD, &path, Mode::RUSR | Mode::WUSR).map_err(io::Error::from) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error.into()),
            _ => {}
        }
        let options = pipe::OpenOptions::new();
        let receiver = options.open_receiver(&path)?;
        Ok(WakeUps(WakeUpSource::Pipe { receiver, _sender: options.open_sender(&path)? }))
    }

    /// Returns once the claim's lease has lapsed. A claim without a lease holds until it is dropped.
    pub fn lapsed(&self) -> impl Future<Output = Error> + use<> {
        let held = self.lease.as_ref().map(|lease| Arc::clone(&lease.held));
        async move {
            let Some(held) = held else { return std::future::pending().await };
            held.lapsed().await;
            lapsed(&held.name)
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        // The lease goes first: once the file is gone, another task of this process can claim the name.
        self.lease = None;
        let _ = std::fs::remove_file(self.path.with_extension(PIPE_EXTENSION));
        let _ = std::fs::remove_file(&self.path);
    }
}

impl WakeUps {
    /// Waits for a wake-up. One that came before this call counts.
    pub async fn wait(&mut self) -> Result<()> {
        match &mut self.0 {
            WakeUpSource::Pipe { receiver, .. } => drop(receiver.read(&mut [0; 64]).await?),
            WakeUpSource::Notifications(held) => held.wake_up.notified().await,
        }
        Ok(())
    }
}

pub(crate) fn lapsed(name: &str) -> Error {
    let cause = format!("this process was paused or cut off from the store, and has lost {name}");
    Error::new(Code::INTERRUPTED, cause)
        .hint("any machine can go on with it; `store.lease_seconds` sets how long a silence may be")
}
