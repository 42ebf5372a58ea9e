//! Working through a queue's jobs, one step at a time. Each step can be taken again after a crash.

use glas_core::approval::ApprovalMode;
use glas_core::harness::RunOptions;
use glas_core::image::Image;
use glas_core::request::ExecutionRequest;
use glas_core::session::SessionState;
use glas_core::{Code, Error, Result, text};

use crate::asking::CODES;
use crate::queue::{
    BODIES, JobKind, MAX_UNSENT, StoredMessage, ThreadAddress, ThreadJob, ThreadQueue,
};
use crate::rate_limit::Backoff;
use crate::records::MessageDropped;
use crate::service::ChatService;
use crate::{Attachment, Transport, changes};

const FETCH_RETRIES: usize = 4;

/// An error as a sender is told it.
pub(crate) fn explain(error: &Error) -> String {
    let hint = error.hint.as_ref().map(|hint| format!("\nHint: {hint}")).unwrap_or_default();
    format!("{error} ({}){hint}", error.code)
}

impl<T: Transport> ChatService<T> {
    /// Takes the first job one step on. Says whether there may be more to do.
    pub(crate) async fn next_job(&self, address: &ThreadAddress) -> Result<bool> {
        let queue = self.queue(address).await?;
        let Some(job) = queue.jobs.front() else { return Ok(false) };
        if job.run.is_none() && queue.outbox.len() >= MAX_UNSENT {
            return Ok(false);
        }
        if job.run.is_none() && !self.admits(address).await? {
            let body = MessageDropped { thread: &address.thread, sender: &address.sender };
            self.state.record(&self.caller(address).actor, body).await?;
            return self.finish(address, None).await;
        }
        let (caller, session) = (self.caller(address), queue.session.as_deref());
        let said = match (job.work, &job.run) {
            (JobKind::Run, Some(run)) => self.follow_run(address, job, run).await,
            (JobKind::Run, None) if job.stopped => Ok(Some("Stopped before it began.".into())),
            (JobKind::Run, None) => self.start(&queue, job).await.map(|()| None),
            (JobKind::New, _) => self.end_session(&queue).await.map(Some),
            (JobKind::Diff, _) => changes::diff(&*self.harness, &caller, session).await.map(Some),
            (JobKind::Undo, _) => {
                self.change_job(address, |job| job.work = JobKind::Undoing).await?;
                let outside = self.settings.is_approver(&address.sender);
                let undone = changes::undo(&*self.harness, &caller, session, outside).await;
                Ok(Some(undone.unwrap_or_else(|error| format!("Not undone: {}", explain(&error)))))
            }
            (JobKind::Undoing, _) => Ok(Some(format!(
                "I was interrupted during that undo. {}diff shows whether it was done.",
                T::PREFIX
            ))),
        };
        let passing = [Code::BUSY, Code::CONFLICT, Code::STORE_UNAVAILABLE];
        match said {
            Ok(None) => Ok(true),
            Ok(Some(text)) => self.finish(address, Some(&text)).await,
            Err(error) if passing.contains(&error.code) => Err(error),
            Err(error) => {
                self.finish(address, Some(&format!("That did not work: {}", explain(&error)))).await
            }
        }
    }

    pub(crate) async fn change_job(
        &self,
        address: &ThreadAddress,
        act: impl Fn(&mut ThreadJob),
    ) -> Result<()> {
        self.change(address, |queue| queue.jobs.front_mut().map(&act)).await.map(drop)
    }

    /// Removes the first job and queues its reply, in one step.
    async fn finish(&self, address: &ThreadAddress, reply: Option<&str>) -> Result<bool> {
        let remove = |queue: &mut ThreadQueue| {
            let job = queue.jobs.pop_front()?;
            if let Some(reply) = reply {
                queue.post(job.reply(reply));
            }
            let codes = queue.asked.drain(..).map(|asked| format!("{CODES}{}", asked.code));
            Some(codes.chain([format!("{BODIES}{}", job.name)]).collect::<Vec<_>>())
        };
        for key in self.change(address, remove).await?.unwrap_or_default() {
            self.state.remove(&key).await?;
        }
        Ok(true)
    }

    /// Until the run is noted in the queue, the request is the same each time, and so is its run.
    async fn start(&self, queue: &ThreadQueue, job: &ThreadJob) -> Result<()> {
        let (address, caller) = (&queue.address, self.caller(&queue.address));
        if let Some(session) = &queue.session
            && !self.can_continue(address, session).await?
        {
            let entry = job.reply("The earlier session cannot go on, so this begins a new one.");
            let forget = |queue: &mut ThreadQueue| {
                queue.session = None;
                queue.post(entry.clone());
            };
            return self.change(address, forget).await;
        }
        let body = self.state.get::<StoredMessage>(&format!("{BODIES}{}", job.name)).await?;
        let body = body.ok_or_else(|| Error::new(Code::INTERNAL, "the message is not stored"))?;
        let mut images = Vec::new();
        for attachment in body.attachments {
            images.push(self.image(attachment).await?);
        }
        let description = match text::without_bom(&body.text).trim() {
            "" => "(This message is only what is attached.)",
            words => words,
        };
        let request = ExecutionRequest {
            harness_profile_ref: Some(self.settings.profile.clone()),
            repo: self.settings.repo.clone(),
            title: text::preview(description, 80),
            description: description.to_owned(),
            session_id: queue.session.clone(),
            idempotency_key: Some(format!("{}:{}", T::ID, job.name)),
            images,
            ..ExecutionRequest::default()
        };
        let options = RunOptions::from(ApprovalMode::Wait);
        let run = self.harness.start(&caller, request, options).await?.run_id;
        let session = self.harness.evidence(&caller, &run).await?.session_id;
        self.change(address, |queue| {
            queue.session = session.clone().or(queue.session.take());
            if let Some(job) = queue.jobs.front_mut() {
                job.run = Some(run.clone());
            }
        })
        .await
    }

    /// It may have been ended, or the settings may now name another profile, repo or actor.
    async fn can_continue(&self, address: &ThreadAddress, session: &str) -> Result<bool> {
        let session = match self.harness.session(&self.caller(address), session).await {
            Err(error) if error.code == Code::NOT_FOUND => return Ok(false),
            found => found?,
        };
        let (profile, reference) = (&self.settings.profile, &session.profile_ref);
        let repo = self.settings.repo.as_ref().map(|repo| repo.canonicalize()).transpose()?;
        Ok(session.state != SessionState::Dead
            && session.repo == repo
            && (reference == profile || reference.starts_with(&format!("{profile}@"))))
    }

    async fn image(&self, attachment: Attachment) -> Result<Image> {
        let reference = match attachment {
            Attachment::Image(image) => return Ok(image),
            Attachment::Reference(reference) => reference,
            Attachment::Refused(cause) => return Err(Error::new(Code::BAD_REQUEST, cause)),
        };
        let (mut fetched, mut backoff) =
            (self.transport.fetch(&reference).await, Backoff::default());
        for _ in 0..FETCH_RETRIES {
            if fetched.as_ref().is_err_and(|error| error.code == Code::IO) {
                backoff.pause().await;
                fetched = self.transport.fetch(&reference).await;
            }
        }
        let image = fetched.and_then(|bytes| Image::from_bytes(&bytes));
        image.map_err(|error| error.context("the attachment cannot be used"))
    }

    async fn end_session(&self, queue: &ThreadQueue) -> Result<String> {
        if let Some(session) = &queue.session {
            match self.harness.end_session(&self.caller(&queue.address), session).await {
                // The settings may name another profile or repo by now.
                Err(error) if ![Code::NOT_FOUND, Code::FORBIDDEN].contains(&error.code) => {
                    return Err(error);
                }
                _ => self.change(&queue.address, |queue| queue.session = None).await?,
            }
        }
        Ok("Your next message begins a new session.".into())
    }
}
