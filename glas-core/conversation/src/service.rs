//! A running chat channel: it receives messages, and keeps a worker going for each queue that has
//! something to do.

use std::collections::{HashMap, HashSet};
use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use futures_util::StreamExt as _;
use futures_util::stream::FuturesUnordered;
use glas_core::actor::Caller;
use glas_core::channel::ChannelContext;
use glas_core::harness::Harness;
use glas_core::{Code, Error, Result};
use serde::Deserialize as _;
use tokio::sync::{Mutex, mpsc, watch};
use tokio::time::sleep;

use crate::asking::CODES;
use crate::outbox::SendLocks;
use crate::queue::{BODIES, QUEUES, ThreadAddress, ThreadQueue};
use crate::rate_limit::{Backoff, Rates};
use crate::settings::Settings;
use crate::state::ChannelStore;
use crate::{Inbox, Transport};

/// How long the last replies may take once every run has ended. The rest go after the restart.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(2);
const PRUNE_INTERVAL: Duration = Duration::from_hours(1);
/// The longest pause before a job that found the gateway busy is tried again.
const LONGEST_RETRY_PAUSE: Duration = Duration::from_secs(4);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum WorkerKind {
    Jobs,
    Outbox,
}

type Worker = (ThreadAddress, WorkerKind);

pub(crate) struct ChatService<T> {
    pub transport: T,
    pub settings: Arc<Settings>,
    pub state: ChannelStore,
    pub harness: Arc<dyn Harness>,
    /// Held while a message is taken, so that two copies of it cannot both look new.
    pub rates: Mutex<Rates>,
    pub send_locks: SendLocks,
    /// Changes when a job has been stopped, or an approval answered.
    pub updates: watch::Sender<()>,
    pub workers: AtomicUsize,
    wakes: mpsc::UnboundedSender<Worker>,
}

impl<T: Transport> ChatService<T> {
    pub(crate) async fn serve(
        transport: T,
        settings: Arc<Settings>,
        context: Arc<dyn ChannelContext>,
    ) -> Result<()> {
        let (wakes, woken) = mpsc::unbounded_channel();
        let service = Arc::new(Self {
            transport,
            rates: Mutex::new(Rates::new(settings.messages_per_minute)),
            settings,
            harness: context.harness(),
            state: ChannelStore(Arc::clone(&context)),
            send_locks: SendLocks::default(),
            updates: watch::Sender::new(()),
            workers: AtomicUsize::new(0),
            wakes,
        });
        service.restore().await?;
        let inbox = Inbox(Arc::clone(&service) as _);
        let mut workers = std::pin::pin!(service.supervise(woken));
        tokio::select! {
            error = service.receive(&inbox) => return Err(error.context(T::ID)),
            never = service.prune() => match never {},
            never = &mut workers => match never {},
            () = context.drained() => {}
        }
        let idle = async {
            while service.workers.load(Ordering::Relaxed) > 0 {
                sleep(Duration::from_millis(20)).await;
            }
        };
        tokio::select! {
            never = workers => match never {},
            _ = tokio::time::timeout(SHUTDOWN_GRACE, idle) => Ok(()),
        }
    }

    pub(crate) fn caller(&self, address: &ThreadAddress) -> Caller {
        self.settings.caller(T::ID, &address.sender)
    }

    pub(crate) async fn queue(&self, address: &ThreadAddress) -> Result<ThreadQueue> {
        Ok(self.state.get(&address.key()).await?.unwrap_or_else(|| ThreadQueue::new(address)))
    }

    /// Changes a queue, and sets going whatever it then has to do.
    pub(crate) async fn change<R>(
        &self,
        address: &ThreadAddress,
        mut change: impl FnMut(&mut ThreadQueue) -> R,
    ) -> Result<R> {
        let change = |queue: &mut ThreadQueue| (change(queue), workers_needed(queue));
        let (result, workers_needed) =
            self.state.change(&address.key(), ThreadQueue::new(address), change).await?;
        self.wake(address, workers_needed);
        Ok(result)
    }

    fn wake(&self, address: &ThreadAddress, workers_needed: [Option<WorkerKind>; 2]) {
        for role in workers_needed.into_iter().flatten() {
            let _ = self.wakes.send((address.clone(), role));
        }
    }

    /// Wakes the queues that the last process left unfinished, and removes the stored messages and
    /// codes that no queue refers to.
    async fn restore(&self) -> Result<()> {
        let mut used = HashSet::new();
        for (_, queue) in self.state.0.list(QUEUES).await? {
            let queue = ThreadQueue::deserialize(queue)?;
            used.extend(queue.jobs.iter().map(|job| format!("{BODIES}{}", job.name)));
            used.extend(queue.asked.iter().map(|asked| format!("{CODES}{}", asked.code)));
            self.wake(&queue.address, workers_needed(&queue));
        }
        for prefix in [BODIES, CODES] {
            for (key, _) in self.state.0.list(prefix).await? {
                if !used.contains(&key) {
                    self.state.remove(&key).await?;
                }
            }
        }
        Ok(())
    }

    async fn prune(&self) -> Infallible {
        let forget = async || -> Result<()> {
            for (key, queue) in self.state.0.list(QUEUES).await? {
                if ThreadQueue::deserialize(&queue)?.has_expired() {
                    self.state.0.swap(&key, Some(&queue), None).await?;
                }
            }
            Ok(())
        };
        loop {
            if let Err(error) = forget().await {
                tracing::warn!(channel = T::ID, %error, "cannot prune old threads");
            }
            sleep(PRUNE_INTERVAL).await;
        }
    }

    /// Returns only the error that no retry can mend.
    async fn receive(&self, inbox: &Inbox) -> Error {
        let mut backoff = Backoff::default();
        loop {
            let began = Instant::now();
            let received = self.transport.receive(inbox).await;
            if received.is_ok() || began.elapsed() > Backoff::LONGEST {
                backoff = Backoff::default();
            }
            if let Err(error) = received {
                if [Code::CREDENTIAL_UNAVAILABLE, Code::BAD_REQUEST].contains(&error.code) {
                    return error;
                }
                tracing::warn!(channel = T::ID, %error, "cannot receive, and will try again");
            }
            backoff.pause().await;
        }
    }

    /// A worker that is woken while it works goes round once more, so that no wake is lost.
    async fn supervise(&self, mut woken: mpsc::UnboundedReceiver<Worker>) -> Infallible {
        let (mut working, mut again) = (FuturesUnordered::new(), HashMap::new());
        loop {
            tokio::select! {
                Some(worker) = woken.recv() => {
                    if again.insert(worker.clone(), true).is_none() {
                        again.insert(worker.clone(), false);
                        working.push(self.work(worker));
                    }
                }
                Some(worker) = working.next() => {
                    if again.remove(&worker) == Some(true) {
                        again.insert(worker.clone(), false);
                        working.push(self.work(worker));
                    }
                }
            }
            self.workers.store(again.len() + woken.len(), Ordering::Relaxed);
        }
    }

    async fn work(&self, worker: Worker) -> Worker {
        let mut backoff = Backoff::default();
        loop {
            let stepped = match &worker {
                (address, WorkerKind::Jobs) => Box::pin(self.next_job(address)).await,
                (address, WorkerKind::Outbox) => self.deliver_next(address).await,
            };
            match stepped {
                Ok(false) => return worker,
                Ok(true) => backoff = Backoff::default(),
                Err(error) => {
                    if error.code != Code::BUSY {
                        tracing::warn!(channel = T::ID, %error, "a thread is held up, and will go on");
                    }
                    let mut updates = self.updates.subscribe();
                    let _ = tokio::time::timeout(
                        backoff.next_pause().min(LONGEST_RETRY_PAUSE),
                        updates.changed(),
                    )
                    .await;
                }
            }
        }
    }
}

fn workers_needed(queue: &ThreadQueue) -> [Option<WorkerKind>; 2] {
    [queue.jobs.front().map(|_| WorkerKind::Jobs), queue.outbox.front().map(|_| WorkerKind::Outbox)]
}
