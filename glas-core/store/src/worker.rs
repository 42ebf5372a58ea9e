//! The thread that owns the connection. Writes that wait together share one commit.

use std::collections::BTreeSet;
use std::sync::mpsc;

use glas_core::Result;
use tokio::sync::oneshot;

use crate::claim::lapsed;
use crate::engine::{Access, Engine, WriteSubject};
use crate::transaction::transact;
use crate::{Durability, Transaction};

/// Bounds how long the write lock is kept from other processes.
const MAX_BATCH: usize = 64;

/// Tells a job that succeeded whether its transaction was committed.
type OnCommit = Box<dyn FnOnce(Result<()>)>;
/// Runs a job, or tells it why it cannot run. The flag says whether it has the transaction to itself.
type JobBody = Box<dyn FnOnce(Result<&Transaction<'_>>, bool) -> Option<OnCommit> + Send>;

pub(crate) enum WorkerMessage {
    Job(StoreJob),
    Close(oneshot::Sender<()>),
}

pub(crate) struct StoreJob {
    options: JobOptions,
    work: JobBody,
}

pub(crate) struct JobOptions {
    pub(crate) access: Access,
    pub(crate) subject: Option<WriteSubject>,
    /// Set for a job that locks rows which any machine may want. In one transaction with other
    /// jobs, that could end in a deadlock.
    pub(crate) own_transaction: bool,
}

impl JobOptions {
    pub(crate) const READ: Self =
        Self { access: Access::Read, subject: None, own_transaction: false };
    /// A write about nothing that has an owner.
    pub(crate) const UNOWNED_WRITE: Self =
        Self { access: Access::Write(Durability::Ordered), subject: None, own_transaction: false };
}

impl StoreJob {
    pub(crate) fn new<T: 'static>(
        options: JobOptions,
        job: impl FnOnce(&Transaction<'_>) -> Result<T> + Send + 'static,
        done: impl FnOnce(Result<T>) + Send + 'static,
    ) -> Self {
        let work = move |transaction: Result<&Transaction<'_>>, alone: bool| -> Option<OnCommit> {
            let result = match transaction {
                Ok(transaction) if alone => job(transaction),
                shared => shared.and_then(|transaction| transaction.atomically(job)),
            };
            match result {
                Ok(value) => Some(Box::new(|committed| done(committed.map(|()| value)))),
                Err(error) => {
                    done(Err(error));
                    None
                }
            }
        };
        Self { options, work: Box::new(work) }
    }

    fn run(self, transaction: &Transaction<'_>, alone: bool) -> Option<OnCommit> {
        match self.options.subject {
            Some(subject)
                if subject.lease.is_some() && !subject.is_leased_by(&transaction.leases) =>
            {
                (self.work)(Err(lapsed(&subject.name)), alone)
            }
            _ => (self.work)(Ok(transaction), alone),
        }
    }
}

/// Does jobs until the store is closed. A read waits for the writes before it, and has a transaction
/// of its own, so that after a lost connection it depends on no other read's results.
pub(crate) fn serve(engine: Box<dyn Engine>, queue: &mpsc::Receiver<WorkerMessage>) {
    while let Ok(first) = queue.recv() {
        let (mut writes, mut reads, mut closed) = (Vec::new(), Vec::new(), None);
        for message in [first].into_iter().chain(queue.try_iter()).take(MAX_BATCH) {
            match message {
                WorkerMessage::Job(job) => match job.options.access {
                    Access::Read if writes.is_empty() => perform(&*engine, vec![job]),
                    Access::Read => reads.push(job),
                    Access::Write(_) if job.options.own_transaction => {
                        perform(&*engine, std::mem::take(&mut writes));
                        perform(&*engine, vec![job]);
                    }
                    Access::Write(_) => writes.push(job),
                },
                WorkerMessage::Close(sender) => {
                    closed = Some(sender);
                    break;
                }
            }
        }
        perform(&*engine, writes);
        for read in reads {
            perform(&*engine, vec![read]);
        }
        if let Some(closed) = closed {
            drop(engine);
            let _ = closed.send(());
            return;
        }
    }
}

/// Does the jobs in one transaction, or in several when a fault ends one early.
fn perform(engine: &dyn Engine, jobs: Vec<StoreJob>) {
    let durabilities = jobs.iter().filter_map(|job| match job.options.access {
        Access::Read => None,
        Access::Write(durability) => Some(durability),
    });
    let access = durabilities.max().map_or(Access::Read, Access::Write);
    let subjects: BTreeSet<_> = jobs.iter().filter_map(|job| job.options.subject.clone()).collect();
    let subjects = Vec::from_iter(subjects);
    let mut jobs = jobs.into_iter();
    while jobs.len() > 0 {
        let (mut finishes, mut began, alone) = (Vec::new(), false, jobs.len() == 1);
        let committed = transact(engine, access, &subjects, |transaction| {
            began = true;
            for job in jobs.by_ref() {
                match job.run(transaction, alone) {
                    Some(finish) => finishes.push(finish),
                    None if alone => engine.abandon(),
                    None => {}
                }
                engine.check_open()?;
            }
            Ok(())
        });
        if let (Err(error), false) = (&committed, began) {
            jobs.by_ref().for_each(|job| drop((job.work)(Err(error.clone()), false)));
        }
        for finish in finishes {
            finish(committed.clone());
        }
    }
}
