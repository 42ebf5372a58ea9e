//! Delivering a queue's outbox entries in order, each until it has arrived or never can.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use glas_core::{Error, Result};
use tokio::sync::{Mutex, OwnedMutexGuard};

use crate::queue::{DAY, OutboxEntry, ThreadAddress, now};
use crate::rate_limit::Backoff;
use crate::records::DeliveryFailed;
use crate::service::ChatService;
use crate::split::first_part;
use crate::{Outgoing, Transport, Undelivered};

/// The longest pause that a service can ask for.
const LONGEST_PAUSE: Duration = Duration::from_hours(24);

/// One lock for each thread. A long text is sent in several messages, and no other message may come
/// between the parts of a call that a person is asked to approve.
#[derive(Default)]
pub(crate) struct SendLocks(Mutex<HashMap<String, Weak<Mutex<()>>>>);

impl SendLocks {
    async fn take(&self, thread: &str) -> OwnedMutexGuard<()> {
        let mut threads = self.0.lock().await;
        threads.retain(|_, turn| turn.strong_count() > 0);
        let turn = threads.get(thread).and_then(Weak::upgrade).unwrap_or_default();
        threads.insert(thread.to_owned(), Arc::downgrade(&turn));
        drop(threads);
        turn.lock_owned().await
    }
}

impl<T: Transport> ChatService<T> {
    /// Delivers the first entry of the outbox. Says whether there was one.
    pub(crate) async fn deliver_next(&self, address: &ThreadAddress) -> Result<bool> {
        let Some(mut entry) = self.queue(address).await?.outbox.pop_front() else {
            return Ok(false);
        };
        let (thread, recipient) = match &entry.approver {
            Some(approver) => (T::direct_thread(approver), approver.clone()),
            None => (address.thread.clone(), address.sender.clone()),
        };
        let _turn = self.send_locks.take(&thread).await;
        let mut message = Outgoing {
            thread,
            recipient,
            reply_to: entry.reply_to.clone(),
            progress: entry.progress,
            ..Outgoing::default()
        };
        loop {
            let rest = entry.text.get(entry.sent..).unwrap_or_default().trim_end();
            let part = first_part(rest, T::MAX_LENGTH, T::length);
            let is_last = part.len() == rest.len();
            message.id = format!("{}-{}", entry.id, entry.sent);
            part.clone_into(&mut message.text);
            if is_last {
                message.buttons.clone_from(&entry.buttons);
            }
            // After a failure the rest is dropped, since the code that approves a call must not
            // arrive if part of that call was never shown.
            if let Err(error) = self.deliver(&message, &entry).await {
                self.give_up(address, &message, &entry, &error).await?;
                break;
            }
            if is_last {
                break;
            }
            entry.sent += part.len();
            let sent = entry.sent;
            self.change(address, |queue| queue.outbox.front_mut().map(|first| first.sent = sent))
                .await?;
        }
        self.change(address, |queue| queue.outbox.pop_front().is_some()).await
    }

    async fn deliver(&self, message: &Outgoing, entry: &OutboxEntry) -> Result<()> {
        let mut backoff = Backoff::default();
        while !message.text.trim().is_empty() {
            match self.transport.send(message).await {
                Ok(()) => break,
                Err(Undelivered::Retry(error, pause)) if now() - entry.posted_at < DAY => {
                    tracing::warn!(channel = T::ID, %error, "cannot send, and will try again");
                    let pause = pause.unwrap_or_default().min(LONGEST_PAUSE);
                    tokio::time::sleep(pause.max(backoff.next_pause())).await;
                }
                Err(Undelivered::Retry(error, _) | Undelivered::Rejected(error)) => {
                    return Err(error);
                }
            }
        }
        Ok(())
    }

    async fn give_up(
        &self,
        address: &ThreadAddress,
        message: &Outgoing,
        entry: &OutboxEntry,
        error: &Error,
    ) -> Result<()> {
        tracing::warn!(channel = T::ID, %error, "a message cannot be delivered");
        let body = DeliveryFailed {
            thread: &message.thread,
            recipient: &message.recipient,
            reply_of: entry.run.as_deref(),
            delivered_bytes: entry.sent,
            bytes: entry.text.len(),
            error,
        };
        self.state.record(&self.caller(address).actor, body).await
    }
}
