//! Taking a message: who sent it, whether it is new and within limits, and what it asks for.

use std::sync::atomic::Ordering;
use std::time::Instant;

use glas_core::{Result, async_trait, text};

use crate::command::{self, ApprovalReply, ChatCommand, Verb};
use crate::queue::{
    BODIES, JobKind, MAX_UNSENT, MAX_WAITING, OutboxEntry, StoredMessage, ThreadAddress, ThreadJob,
    ThreadQueue,
};
use crate::rate_limit::{Rate, RateBucket, Rates};
use crate::records::ThreadSilenced;
use crate::service::ChatService;
use crate::settings::{Direct, parse_id};
use crate::transport::MessageIntake;
use crate::{Attachment, Incoming, Receipt, Transport, pairing};

const MAX_TEXT_BYTES: usize = 512 << 10;
const MAX_ATTACHMENTS: usize = 8;
const MAX_ROUTE_BYTES: usize = 8 << 10;
/// Past this many workers, only queues that are at work already take more.
const MAX_WORKERS: usize = 1000;

/// A new message from someone who may send it.
struct AdmittedMessage {
    message: Incoming,
    name: String,
    queue: ThreadQueue,
    /// Whether the queue may not be sent another reply now.
    silent: bool,
}

#[async_trait]
impl<T: Transport> MessageIntake for ChatService<T> {
    async fn reads(&self, message: &Incoming) -> Result<bool> {
        let Some(address) = address_of::<T>(message) else { return Ok(false) };
        Ok(self.settings.is_approver(&address.sender) || self.admits(&address).await?)
    }

    async fn take(&self, mut message: Incoming) -> Result<Receipt> {
        let Some(address) = address_of::<T>(&message) else { return Ok(Receipt::Ignored) };
        message.reply_to.take_if(|route| route.len() > MAX_ROUTE_BYTES);
        let needs_mention = address.group.as_ref().map(|group| self.settings.needs_mention(group));
        let Some(needs_mention) = needs_mention.unwrap_or(Some(false)) else {
            if message.mentioned {
                tracing::info!(channel = T::ID, group = address.group, "this group is not listed");
            }
            return Ok(Receipt::Ignored);
        };

        let mut rates = self.rates.lock().await;
        let mut command = command::parse(&message.text);
        let has_code = match &command {
            Some(ChatCommand::Reply(reply)) => self.code_target(reply).await?.is_some(),
            _ => false,
        };
        command
            .take_if(|found| matches!(found, ChatCommand::Reply(reply) if reply.bare && !has_code));
        if needs_mention && !message.mentioned && !has_code {
            return Ok(Receipt::Ignored);
        }
        let answers = matches!(command, Some(ChatCommand::Reply(_)));
        if !(self.admits(&address).await? || answers && self.settings.is_approver(&address.sender))
        {
            return self.offer_pairing(&mut rates, &address, &message).await;
        }
        let (name, queue) =
            (address.name(&format!("in {}", message.id)), self.queue(&address).await?);
        if queue.has_seen(&name) {
            return Ok(Receipt::Duplicate);
        }

        let command = command.or_else(|| self.as_answer(&queue, &message));
        let is_work = matches!(command, None | Some(ChatCommand::Queued(_)));
        let bucket = if is_work { RateBucket::Messages } else { RateBucket::Commands };
        let rate = rates.count(&address.sender, bucket, Instant::now());
        let silent = self.is_silenced(&queue).await? || queue.outbox.len() >= MAX_UNSENT;
        let admitted = AdmittedMessage { message, name, queue, silent };
        match command {
            _ if rate == Rate::Over => Ok(Receipt::Ignored),
            _ if rate == Rate::JustOver => {
                let text = "You are writing too fast. That message was dropped, as are any more \
                            within this minute.";
                self.respond(&admitted, |_| Some(text.into())).await
            }
            None | Some(ChatCommand::Queued(_)) if silent => Ok(Receipt::Ignored),
            None => self.enqueue(admitted, JobKind::Run).await,
            Some(ChatCommand::Queued(work)) => self.enqueue(admitted, work).await,
            Some(ChatCommand::Help) => {
                self.respond(&admitted, |_| Some(command::help(T::PREFIX))).await
            }
            Some(ChatCommand::Status) => {
                self.respond(&admitted, |queue| Some(self.status(queue))).await
            }
            Some(ChatCommand::Stop) => self.respond(&admitted, stop).await,
            Some(ChatCommand::Reply(reply)) => {
                let (receipt, text) = self.answer(&address, &reply).await?;
                self.respond(&admitted, |_| text.clone()).await.map(|_| receipt)
            }
        }
    }
}

impl<T: Transport> ChatService<T> {
    /// Whether the sender may give the agent work in that thread.
    pub(crate) async fn admits(&self, address: &ThreadAddress) -> Result<bool> {
        Ok(self.settings.lists(&address.sender, address.group.as_deref())
            || self.pairs(address) && pairing::is_paired(&self.state, &address.sender).await?)
    }

    fn pairs(&self, address: &ThreadAddress) -> bool {
        address.group.is_none() && self.settings.direct == Direct::Pairing
    }

    /// A stranger is sent a code once, and nothing that they wrote is kept.
    async fn offer_pairing(
        &self,
        rates: &mut Rates,
        address: &ThreadAddress,
        message: &Incoming,
    ) -> Result<Receipt> {
        let sender = &address.sender;
        if !self.pairs(address)
            || rates.count(sender, RateBucket::Stranger, Instant::now()) != Rate::Within
        {
            return Ok(Receipt::Ignored);
        }
        let actor = self.settings.actor(T::ID, sender);
        let request =
            pairing::request(&self.state, &actor, sender, message.name.as_deref()).await?;
        if let Some(request) = request.filter(|request| !request.told) {
            let text = format!(
                "I do not know you yet. Your id is {sender}, and your pairing code, good for an \
                 hour, is {code}. Write again once the operator has run:\n\n\
                 glas-harness {channel} pairing approve {code}",
                code = request.code,
                channel = T::ID,
            );
            let entry = OutboxEntry::new(text, message.reply_to.clone());
            self.change(address, |queue| queue.post(entry.clone())).await?;
            pairing::mark_told(&self.state, &request.code).await?;
        }
        Ok(Receipt::Ignored)
    }

    /// While their agent's question waits, an approver's plain message is the answer.
    fn as_answer(&self, queue: &ThreadQueue, message: &Incoming) -> Option<ChatCommand> {
        let [asked] = queue.asked.as_slice() else { return None };
        let plain = message.attachments.is_empty() && !message.text.trim().is_empty();
        (asked.is_question && plain && self.settings.is_approver(&queue.address.sender)).then(
            || {
                let (code, words) = (Some(asked.code.clone()), message.text.trim().to_owned());
                ChatCommand::Reply(ApprovalReply { verb: Verb::Answer, code, words, bare: false })
            },
        )
    }

    /// The first message that finds a queue at its cap is recorded.
    async fn is_silenced(&self, queue: &ThreadQueue) -> Result<bool> {
        let limit = self.settings.replies_per_hour.map_or(T::REPLIES_PER_HOUR, Into::into);
        let Some(since) = queue.silenced_since(limit) else { return Ok(false) };
        let (address, name) = (&queue.address, format!("silenced {since}"));
        if !queue.has_seen(&name) {
            let body =
                ThreadSilenced { thread: &address.thread, sender: &address.sender, replies: limit };
            self.state.record(&self.caller(address).actor, body).await?;
            self.change(address, |queue| queue.see(&name)).await?;
        }
        Ok(true)
    }

    /// Marks the message as seen, in one step with what `act` does and says.
    async fn respond(
        &self,
        admitted: &AdmittedMessage,
        act: impl Fn(&mut ThreadQueue) -> Option<String>,
    ) -> Result<Receipt> {
        self.change(&admitted.queue.address, |queue| {
            queue.see(&admitted.name);
            if let Some(text) = act(queue).filter(|_| !admitted.silent) {
                queue.post(OutboxEntry::new(text, admitted.message.reply_to.clone()));
            }
        })
        .await?;
        self.updates.send_replace(());
        Ok(Receipt::Accepted)
    }

    async fn enqueue(&self, admitted: AdmittedMessage, work: JobKind) -> Result<Receipt> {
        let waiting = admitted.queue.jobs.len();
        let objection = if waiting > MAX_WAITING {
            Some("too many messages are waiting; send it again later")
        } else if waiting == 0 && self.workers.load(Ordering::Relaxed) >= MAX_WORKERS {
            Some("too many threads are at work; send it again later")
        } else {
            refusal_of(&admitted.message).filter(|_| work == JobKind::Run)
        };
        if let Some(cause) = objection {
            return self
                .respond(&admitted, |_| Some(format!("That was not taken: {cause}.")))
                .await;
        }
        let AdmittedMessage {
            message: Incoming { text, attachments, reply_to, .. },
            name,
            queue,
            ..
        } = admitted;
        if work == JobKind::Run {
            self.state.put(&format!("{BODIES}{name}"), StoredMessage { text, attachments }).await?;
        }
        let job = ThreadJob { name, work, reply_to, run: None, stopped: false };
        self.change(&queue.address, |queue| {
            queue.see(&job.name);
            if queue.jobs.iter().any(|ahead| ahead.work == JobKind::Run) {
                let text = format!("Queued, with {} ahead of it.", queue.jobs.len());
                queue.post(OutboxEntry { progress: true, ..job.reply(text) });
            }
            queue.jobs.push_back(job.clone());
        })
        .await?;
        Ok(Receipt::Accepted)
    }

    fn status(&self, queue: &ThreadQueue) -> String {
        let state = match queue.jobs.front().map(|job| &job.run) {
            None => "Idle.".to_owned(),
            Some(None) => "About to start.".to_owned(),
            Some(Some(run)) if queue.asked.is_empty() => format!("At work on {run}."),
            Some(Some(run)) => format!("Waiting for an approver's answer, in {run}."),
        };
        format!(
            "{state}\nQueued: {}\nSession: {}\nProfile: {}\nYou are {}",
            queue.jobs.len().saturating_sub(1),
            queue.session.as_deref().unwrap_or("none yet"),
            self.settings.profile,
            self.caller(&queue.address).actor,
        )
    }
}

fn address_of<T: Transport>(message: &Incoming) -> Option<ThreadAddress> {
    Some(ThreadAddress {
        thread: Some(&message.thread).filter(|thread| thread.len() <= MAX_ROUTE_BYTES)?.clone(),
        sender: parse_id::<T>(&message.sender).ok()?,
        group: message.group.as_deref().map(parse_id::<T>).transpose().ok()?,
    })
}

/// The job's worker does the stopping, and says when it is done.
fn stop(queue: &mut ThreadQueue) -> Option<String> {
    match queue.jobs.iter_mut().find(|job| job.work == JobKind::Run && !job.stopped) {
        Some(job) => job.stopped = true,
        None => return Some("Nothing is running.".into()),
    }
    None
}

fn refusal_of(message: &Incoming) -> Option<&str> {
    if message.text.len() > MAX_TEXT_BYTES {
        return Some("it is longer than 512 KiB; put long material in the repo");
    }
    if message.attachments.len() > MAX_ATTACHMENTS {
        return Some("it has more than 8 pictures");
    }
    if message.attachments.is_empty() && text::without_bom(&message.text).trim().is_empty() {
        return Some("it has no text and no picture");
    }
    message.attachments.iter().find_map(|attachment| match attachment {
        Attachment::Refused(cause) => Some(cause.as_str()),
        _ => None,
    })
}
