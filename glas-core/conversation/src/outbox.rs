//! Delivering a lane's letters in order, each until it has arrived or never can.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use glas_core::{Error, Result};
use tokio::sync::{Mutex, OwnedMutexGuard};

use crate::lane::{Address, DAY, Letter, now};
use crate::pace::Backoff;
use crate::records::DeliveryFailed;
use crate::service::Service;
use crate::split::first_part;
use crate::{Outgoing, Transport, Undelivered};

/// The longest pause that a service can ask for.
const LONGEST_PAUSE: Duration = Duration::from_hours(24);

/// One letter at a time goes to a thread, so that nothing comes between the parts of a call.
#[derive(Default)]
pub(crate) struct Turns(Mutex<HashMap<String, Weak<Mutex<()>>>>);

impl Turns {
    async fn take(&self, thread: &str) -> OwnedMutexGuard<()> {
        let mut threads = self.0.lock().await;
        threads.retain(|_, turn| turn.strong_count() > 0);
        let turn = threads.get(thread).and_then(Weak::upgrade).unwrap_or_default();
        threads.insert(thread.to_owned(), Arc::downgrade(&turn));
        drop(threads);
        turn.lock_owned().await
    }
}

impl<T: Transport> Service<T> {
    /// Delivers the first letter. Says whether there was one.
    pub(crate) async fn next_letter(&self, address: &Address) -> Result<bool> {
        let Some(mut letter) = self.lane(address).await?.outbox.pop_front() else {
            return Ok(false);
        };
        let (thread, recipient) = match &letter.approver {
            Some(approver) => (T::direct_thread(approver), approver.clone()),
            None => (address.thread.clone(), address.sender.clone()),
        };
        let _turn = self.turns.take(&thread).await;
        let mut message = Outgoing {
            thread,
            recipient,
            reply_to: letter.reply_to.clone(),
            progress: letter.progress,
            ..Outgoing::default()
        };
        loop {
            let rest = letter.text.get(letter.sent..).unwrap_or_default().trim_end();
            let part = first_part(rest, T::MAX_LENGTH, T::length);
            let is_last = part.len() == rest.len();
            message.id = format!("{}-{}", letter.id, letter.sent);
            part.clone_into(&mut message.text);
            if is_last {
                message.buttons.clone_from(&letter.buttons);
            }
            // The rest of a letter that failed is dropped: a code must not follow part of a call.
            if let Err(error) = self.deliver(&message, &letter).await {
                self.give_up(address, &message, &letter, &error).await?;
                break;
            }
            if is_last {
                break;
            }
            letter.sent += part.len();
            let sent = letter.sent;
            self.change(address, |lane| lane.outbox.front_mut().map(|first| first.sent = sent))
                .await?;
        }
        self.change(address, |lane| lane.outbox.pop_front().is_some()).await
    }

    async fn deliver(&self, message: &Outgoing, letter: &Letter) -> Result<()> {
        let mut backoff = Backoff::default();
        while !message.text.trim().is_empty() {
            match self.transport.send(message).await {
                Ok(()) => break,
                Err(Undelivered::Retry(error, pause)) if now() - letter.posted_at < DAY => {
                    tracing::warn!(channel = T::ID, %error, "cannot send, and will try again");
                    let pause = pause.unwrap_or_default().min(LONGEST_PAUSE);
                    tokio::time::sleep(pause.max(backoff.lengthen())).await;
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
        address: &Address,
        message: &Outgoing,
        letter: &Letter,
        error: &Error,
    ) -> Result<()> {
        tracing::warn!(channel = T::ID, %error, "a message cannot be delivered");
        let body = DeliveryFailed {
            thread: &message.thread,
            recipient: &message.recipient,
            reply_of: letter.run.as_deref(),
            delivered_bytes: letter.sent,
            bytes: letter.text.len(),
            error,
        };
        self.state.record(&self.caller(address).actor, body).await
    }
}
