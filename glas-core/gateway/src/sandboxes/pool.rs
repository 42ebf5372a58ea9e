//! The sandboxes that a long-lived process keeps between runs.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use glas_core::journal::SandboxChanged;
use glas_journal::lock;
use glas_store::StoredRun;
use tokio::sync::{oneshot, watch};
use tokio::task::JoinSet;

use super::{ReuseScope, Sandbox};

/// Beyond this many, the one that has waited longest is destroyed.
const MAX_IDLE: usize = 32;

#[derive(Default)]
pub(super) struct Pool {
    /// The longest idle comes first.
    idle: Mutex<Vec<IdleSandbox>>,
    /// The timers and the reaper, which closing waits for.
    tasks: Mutex<JoinSet<()>>,
    closing: watch::Sender<bool>,
    /// A process that runs one command keeps nothing.
    is_open: AtomicBool,
}

struct IdleSandbox {
    sandbox: Sandbox,
    /// Dropping it stops the timer.
    _timer: oneshot::Sender<()>,
}

impl Pool {
    pub(super) fn open(&self) {
        self.is_open.store(true, Ordering::Relaxed);
    }

    /// The best of a scope's idle sandboxes: one under the same policy, then one with the home.
    pub(super) fn take(&self, scope: &ReuseScope) -> Option<Sandbox> {
        self.take_best(|idle| {
            let own = idle.scope.as_ref().filter(|own| own.key() == scope.key())?;
            Some((own == scope, idle.home.is_some()))
        })
    }

    pub(super) fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        let mut tasks = lock(&self.tasks);
        while tasks.try_join_next().is_some() {}
        tasks.spawn(task);
    }

    pub(super) async fn until_closing(&self) {
        let _ = self.closing.subscribe().wait_for(|closing| *closing).await;
    }

    /// Destroys every idle sandbox, and waits for that and for the reaper.
    pub(super) async fn close(&self) {
        self.closing.send_replace(true);
        loop {
            let mut tasks = std::mem::take(&mut *lock(&self.tasks));
            if tasks.is_empty() {
                return;
            }
            while tasks.join_next().await.is_some() {}
        }
    }

    /// Destroys what was kept for a session alone.
    pub(super) async fn end_session(&self, id: &str) {
        let is_its = |idle: &Sandbox| idle.scope.as_ref()?.ends_with(id).then_some(());
        while let Some(sandbox) = self.take_best(is_its) {
            sandbox.destroy().await;
        }
    }

    /// Among equals, the one that was used last.
    fn take_best<R: Ord>(&self, rank: impl Fn(&Sandbox) -> Option<R>) -> Option<Sandbox> {
        let mut idle = lock(&self.idle);
        let ranked =
            idle.iter().enumerate().filter_map(|(at, one)| Some((rank(&one.sandbox)?, at)));
        let (_, at) = ranked.max()?;
        Some(idle.remove(at).sandbox)
    }

    /// Keeps the sandbox of `run`, in which nothing runs any more, for its scope's next run. One
    /// that exists only in this process starts faster than it could be cleaned, and is destroyed.
    pub(super) async fn keep_or_destroy(self: &Arc<Self>, sandbox: Sandbox, run: &StoredRun) {
        let time = sandbox.scope.as_ref().map(ReuseScope::idle_time).unwrap_or_default();
        let is_wanted =
            self.is_open.load(Ordering::Relaxed) && !*self.closing.borrow() && !time.is_zero();
        if !is_wanted || !sandbox.tracker.is_remembered() {
            return sandbox.destroy().await;
        }
        sandbox.record_state(SandboxChanged::IDLE, None);
        if sandbox.tracker.outlive_run(run).is_err() {
            return sandbox.destroy().await;
        }
        let (name, (timer, taken)) = (sandbox.tracker.name().to_owned(), oneshot::channel());
        let evicted = {
            let mut idle = lock(&self.idle);
            idle.push(IdleSandbox { sandbox, _timer: timer });
            (idle.len() > MAX_IDLE).then(|| idle.remove(0).sandbox)
        };
        let pool = Arc::clone(self);
        self.spawn(async move {
            tokio::select! {
                biased;
                _ = taken => return,
                () = pool.until_closing() => {}
                () = tokio::time::sleep(time) => {}
            }
            if let Some(sandbox) =
                pool.take_best(|idle| (idle.tracker.name() == name).then_some(()))
            {
                sandbox.destroy().await;
            }
        });
        // The run waits, so that runs cannot end faster than sandboxes do.
        if let Some(evicted) = evicted {
            evicted.destroy().await;
        }
    }
}
