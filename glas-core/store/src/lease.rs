//! The leases that this process holds in a shared store, and the sessions that it follows there.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use glas_core::Result;
use glas_core::id::new_id;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use crate::Store;
use crate::worker::{JobOptions, StoreJob};

/// How often SQLite is asked for what another process may have written.
const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// How long a follower waits for a notice. An owner that has died sends none.
const NOTICE_TIMEOUT: Duration = Duration::from_secs(1);

/// Takes a lease that is free or has expired. The advisory lock makes sure that no transaction of
/// the former owner is still open. It is only tried, and no row is touched while a lease holds, so
/// that neither the owner nor the one who asks can stall the other.
const TAKE: &str = "INSERT INTO leases (name, token, expires)
    SELECT ?1, ?2, clock_timestamp() + ?3::bigint * interval '1 millisecond'
    WHERE CASE WHEN EXISTS (SELECT FROM leases WHERE name = ?1 AND expires > clock_timestamp())
        THEN FALSE ELSE pg_try_advisory_xact_lock(hashtextextended(?1, 0)) END
    ON CONFLICT (name) DO UPDATE SET token = ?2, expires = excluded.expires
        WHERE leases.expires <= clock_timestamp()
    RETURNING TRUE";

#[derive(Default)]
pub(crate) struct Leases {
    pub(crate) length: Duration,
    held: Mutex<HashMap<String, Arc<LeaseState>>>,
    followed: Mutex<HashMap<String, watch::Sender<()>>>,
    /// Tells the connection that renews the leases that a session has a new follower.
    pub(crate) new_follower: Arc<Notify>,
}

pub(crate) struct LeaseState {
    pub(crate) name: String,
    pub(crate) token: String,
    /// When the lease ends by this process's clock, which is earlier than the server ends it.
    pub(crate) until: watch::Sender<Instant>,
    pub(crate) wake_up: Notify,
}

/// A lease, which is given back when dropped.
pub(crate) struct Lease {
    pub(crate) held: Arc<LeaseState>,
    store: Store,
}

/// Waits for what other processes write about a session.
pub struct SessionWatch(Option<watch::Receiver<()>>);

impl Leases {
    pub(crate) fn token(&self, name: &str) -> Option<String> {
        lock(&self.held).get(name).map(|held| held.token.clone())
    }

    /// When a lease that was asked for at `asked` stops counting here. The tenth that is left is
    /// for its owner to stop in.
    pub(crate) fn end(&self, asked: Instant) -> Instant {
        asked + self.length.mul_f32(0.9)
    }

    pub(crate) fn milliseconds(&self) -> i64 {
        i64::try_from(self.length.as_millis()).unwrap_or(i64::MAX)
    }
}

#[cfg(feature = "postgres")]
impl Leases {
    pub(crate) fn new(length: Duration) -> Self {
        Self { length, ..Self::default() }
    }

    /// The leases that have not lapsed.
    pub(crate) fn live(&self) -> Vec<Arc<LeaseState>> {
        lock(&self.held).values().filter(|held| held.is_live()).cloned().collect()
    }

    /// The sessions that someone here still follows.
    pub(crate) fn followed(&self) -> Vec<String> {
        let mut followed = lock(&self.followed);
        followed.retain(|_, followers| !followers.is_closed());
        followed.keys().cloned().collect()
    }

    pub(crate) fn wake(&self, name: &str) {
        lock(&self.held).get(name).inspect(|held| held.wake_up.notify_one());
    }

    pub(crate) fn tell_followers(&self, name: &str) {
        lock(&self.followed).get(name).inspect(|followers| followers.send_replace(()));
    }
}

impl LeaseState {
    pub(crate) fn is_live(&self) -> bool {
        Instant::now() < *self.until.borrow()
    }

    pub(crate) async fn lapsed(&self) {
        while self.is_live() {
            let until = *self.until.borrow();
            sleep_until(until).await;
        }
    }
}

impl Store {
    /// Takes the lease on `name`, unless one holds.
    pub(crate) async fn try_lease(&self, leases: &Leases, name: &str) -> Result<Option<Lease>> {
        let held = LeaseState {
            name: name.to_owned(),
            token: new_id("lease")?,
            until: watch::Sender::new(Instant::now()),
            wake_up: Notify::new(),
        };
        // Made first, so that it is given back too if the answer is lost or nobody waits for it.
        let lease = Lease { held: Arc::new(held), store: self.clone() };
        let (held, length) = (Arc::clone(&lease.held), leases.milliseconds());
        // Its result depends on the clock, so a replay of it may fail, and must not fail others with it.
        let options = JobOptions { own_transaction: true, ..JobOptions::UNOWNED_WRITE };
        let take = self.call(options, move |store| {
            let asked = Instant::now();
            Ok(store.value::<bool>(TAKE, &[&held.name, &held.token, &length])?.map(|_| asked))
        });
        let Some(asked) = take.await? else { return Ok(None) };
        lease.held.until.send_replace(leases.end(asked));
        lock(&leases.held).insert(name.to_owned(), Arc::clone(&lease.held));
        Ok(Some(lease))
    }

    /// Starts to follow a session.
    pub fn watch(&self, session_id: &str) -> SessionWatch {
        SessionWatch(self.leases.as_ref().map(|leases| {
            let watch =
                lock(&leases.followed).entry(session_id.to_owned()).or_default().subscribe();
            leases.new_follower.notify_one();
            watch
        }))
    }
}

impl SessionWatch {
    /// Returns when the session may have changed, and should be read again.
    pub async fn changed(&mut self) {
        match &mut self.0 {
            Some(notices) => drop(timeout(NOTICE_TIMEOUT, notices.changed()).await),
            None => sleep(POLL_INTERVAL).await,
        }
    }
}

impl Drop for Lease {
    /// Deletes the lease's row after the writes that are already queued. If that fails, the lease expires.
    fn drop(&mut self) {
        if let Some(leases) = &self.store.leases {
            lock(&leases.held).remove(&self.held.name);
        }
        let held = Arc::clone(&self.held);
        let release = move |store: &crate::Transaction<'_>| {
            store.execute(
                "DELETE FROM leases WHERE name = ?1 AND token = ?2",
                &[&held.name, &held.token],
            )
        };
        let _ = self.store.queue(StoreJob::new(JobOptions::UNOWNED_WRITE, release, drop));
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
