//! Taking a message: who sent it, whether it is new and within limits, and what it asks for.

use std::sync::atomic::Ordering;
use std::time::Instant;

use glas_core::{Result, async_trait, text};

use crate::command::{self, Command, Reply, Verb};
use crate::lane::{Address, BODIES, Body, Job, Lane, Letter, MAX_UNSENT, MAX_WAITING, Work};
use crate::pace::{Allowance, Rate, Rates};
use crate::records::ThreadSilenced;
use crate::service::Service;
use crate::settings::{Direct, parse_id};
use crate::transport::Intake;
use crate::{Attachment, Incoming, Receipt, Transport, pairing};

const MAX_TEXT_BYTES: usize = 512 << 10;
const MAX_ATTACHMENTS: usize = 8;
const MAX_ROUTE_BYTES: usize = 8 << 10;
/// Past this many workers, only lanes that are at work already take more.
const MAX_WORKERS: usize = 1000;

/// A new message from someone who may send it.
struct Arrival {
    message: Incoming,
    name: String,
    lane: Lane,
    /// Whether the lane may not be sent another reply now.
    silent: bool,
}

#[async_trait]
impl<T: Transport> Intake for Service<T> {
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
            Some(Command::Reply(reply)) => self.ticket(reply).await?.is_some(),
            _ => false,
        };
        command.take_if(|found| matches!(found, Command::Reply(reply) if reply.bare && !has_code));
        if needs_mention && !message.mentioned && !has_code {
            return Ok(Receipt::Ignored);
        }
        let answers = matches!(command, Some(Command::Reply(_)));
        if !(self.admits(&address).await? || answers && self.settings.is_approver(&address.sender))
        {
            return self.meet_stranger(&mut rates, &address, &message).await;
        }
        let (name, lane) =
            (address.name(&format!("in {}", message.id)), self.lane(&address).await?);
        if lane.has_seen(&name) {
            return Ok(Receipt::Duplicate);
        }

        let command = command.or_else(|| self.as_answer(&lane, &message));
        let is_work = matches!(command, None | Some(Command::Queued(_)));
        let allowance = if is_work { Allowance::Messages } else { Allowance::Commands };
        let rate = rates.count(&address.sender, allowance, Instant::now());
        let silent = self.is_silenced(&lane).await? || lane.outbox.len() >= MAX_UNSENT;
        let arrival = Arrival { message, name, lane, silent };
        match command {
            _ if rate == Rate::Over => Ok(Receipt::Ignored),
            _ if rate == Rate::JustOver => {
                let text = "You are writing too fast. That message was dropped, as are any more \
                            within this minute.";
                self.respond(&arrival, |_| Some(text.into())).await
            }
            None | Some(Command::Queued(_)) if silent => Ok(Receipt::Ignored),
            None => self.queue(arrival, Work::Run).await,
            Some(Command::Queued(work)) => self.queue(arrival, work).await,
            Some(Command::Help) => self.respond(&arrival, |_| Some(command::help(T::PREFIX))).await,
            Some(Command::Status) => self.respond(&arrival, |lane| Some(self.status(lane))).await,
            Some(Command::Stop) => self.respond(&arrival, stop).await,
            Some(Command::Reply(reply)) => {
                let (receipt, text) = self.answer(&address, &reply).await?;
                self.respond(&arrival, |_| text.clone()).await.map(|_| receipt)
            }
        }
    }
}

impl<T: Transport> Service<T> {
    /// Whether the sender may give the agent work in that thread.
    pub(crate) async fn admits(&self, address: &Address) -> Result<bool> {
        Ok(self.settings.lists(&address.sender, address.group.as_deref())
            || self.pairs(address) && pairing::is_paired(&self.state, &address.sender).await?)
    }

    fn pairs(&self, address: &Address) -> bool {
        address.group.is_none() && self.settings.direct == Direct::Pairing
    }

    /// A stranger is sent a code once, and nothing that they wrote is kept.
    async fn meet_stranger(
        &self,
        rates: &mut Rates,
        address: &Address,
        message: &Incoming,
    ) -> Result<Receipt> {
        let sender = &address.sender;
        if !self.pairs(address)
            || rates.count(sender, Allowance::Stranger, Instant::now()) != Rate::Within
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
            let letter = Letter::new(text, message.reply_to.clone());
            self.change(address, |lane| lane.post(letter.clone())).await?;
            pairing::mark_told(&self.state, &request.code).await?;
        }
        Ok(Receipt::Ignored)
    }

    /// While their agent's question waits, an approver's plain message is the answer.
    fn as_answer(&self, lane: &Lane, message: &Incoming) -> Option<Command> {
        let [asked] = lane.asked.as_slice() else { return None };
        let plain = message.attachments.is_empty() && !message.text.trim().is_empty();
        (asked.is_question && plain && self.settings.is_approver(&lane.address.sender)).then(|| {
            let (code, words) = (Some(asked.code.clone()), message.text.trim().to_owned());
            Command::Reply(Reply { verb: Verb::Answer, code, words, bare: false })
        })
    }

    /// The first message that finds a lane at its cap is recorded.
    async fn is_silenced(&self, lane: &Lane) -> Result<bool> {
        let limit = self.settings.replies_per_hour.map_or(T::REPLIES_PER_HOUR, Into::into);
        let Some(since) = lane.silenced_since(limit) else { return Ok(false) };
        let (address, name) = (&lane.address, format!("silenced {since}"));
        if !lane.has_seen(&name) {
            let body =
                ThreadSilenced { thread: &address.thread, sender: &address.sender, replies: limit };
            self.state.record(&self.caller(address).actor, body).await?;
            self.change(address, |lane| lane.see(&name)).await?;
        }
        Ok(true)
    }

    /// Marks the message as seen, in one step with what `act` does and says.
    async fn respond(
        &self,
        arrival: &Arrival,
        act: impl Fn(&mut Lane) -> Option<String>,
    ) -> Result<Receipt> {
        self.change(&arrival.lane.address, |lane| {
            lane.see(&arrival.name);
            if let Some(text) = act(lane).filter(|_| !arrival.silent) {
                lane.post(Letter::new(text, arrival.message.reply_to.clone()));
            }
        })
        .await?;
        self.news.send_replace(());
        Ok(Receipt::Accepted)
    }

    async fn queue(&self, arrival: Arrival, work: Work) -> Result<Receipt> {
        let waiting = arrival.lane.jobs.len();
        let objection = if waiting > MAX_WAITING {
            Some("too many messages are waiting; send it again later")
        } else if waiting == 0 && self.workers.load(Ordering::Relaxed) >= MAX_WORKERS {
            Some("too many threads are at work; send it again later")
        } else {
            objection_to(&arrival.message).filter(|_| work == Work::Run)
        };
        if let Some(cause) = objection {
            return self.respond(&arrival, |_| Some(format!("That was not taken: {cause}."))).await;
        }
        let Arrival { message: Incoming { text, attachments, reply_to, .. }, name, lane, .. } =
            arrival;
        if work == Work::Run {
            self.state.put(&format!("{BODIES}{name}"), Body { text, attachments }).await?;
        }
        let job = Job { name, work, reply_to, run: None, stopped: false };
        self.change(&lane.address, |lane| {
            lane.see(&job.name);
            if lane.jobs.iter().any(|ahead| ahead.work == Work::Run) {
                let text = format!("Queued, with {} ahead of it.", lane.jobs.len());
                lane.post(Letter { progress: true, ..job.letter(text) });
            }
            lane.jobs.push_back(job.clone());
        })
        .await?;
        Ok(Receipt::Accepted)
    }

    fn status(&self, lane: &Lane) -> String {
        let state = match lane.jobs.front().map(|job| &job.run) {
            None => "Idle.".to_owned(),
            Some(None) => "About to start.".to_owned(),
            Some(Some(run)) if lane.asked.is_empty() => format!("At work on {run}."),
            Some(Some(run)) => format!("Waiting for an approver's answer, in {run}."),
        };
        format!(
            "{state}\nQueued: {}\nSession: {}\nProfile: {}\nYou are {}",
            lane.jobs.len().saturating_sub(1),
            lane.session.as_deref().unwrap_or("none yet"),
            self.settings.profile,
            self.caller(&lane.address).actor,
        )
    }
}

fn address_of<T: Transport>(message: &Incoming) -> Option<Address> {
    Some(Address {
        thread: Some(&message.thread).filter(|thread| thread.len() <= MAX_ROUTE_BYTES)?.clone(),
        sender: parse_id::<T>(&message.sender).ok()?,
        group: message.group.as_deref().map(parse_id::<T>).transpose().ok()?,
    })
}

/// The job's worker does the stopping, and says when it is done.
fn stop(lane: &mut Lane) -> Option<String> {
    match lane.jobs.iter_mut().find(|job| job.work == Work::Run && !job.stopped) {
        Some(job) => job.stopped = true,
        None => return Some("Nothing is running.".into()),
    }
    None
}

fn objection_to(message: &Incoming) -> Option<&str> {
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
