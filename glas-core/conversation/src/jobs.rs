//! Working through a lane's queue, one step at a time. Each step can be taken again after a crash.

use glas_core::approval::ApprovalMode;
use glas_core::harness::RunOptions;
use glas_core::image::Image;
use glas_core::request::ExecutionRequest;
use glas_core::session::SessionState;
use glas_core::{Code, Error, Result, text};

use crate::asking::CODES;
use crate::lane::{Address, BODIES, Body, Job, Lane, MAX_UNSENT, Work};
use crate::pace::Backoff;
use crate::records::MessageDropped;
use crate::service::Service;
use crate::{Attachment, Transport, changes};

const FETCH_RETRIES: usize = 4;

/// An error as a sender is told it.
pub(crate) fn explain(error: &Error) -> String {
    let hint = error.hint.as_ref().map(|hint| format!("\nHint: {hint}")).unwrap_or_default();
    format!("{error} ({}){hint}", error.code)
}

impl<T: Transport> Service<T> {
    /// Takes the first job one step on. Says whether there may be more to do.
    pub(crate) async fn next_job(&self, address: &Address) -> Result<bool> {
        let lane = self.lane(address).await?;
        let Some(job) = lane.jobs.front() else { return Ok(false) };
        if job.run.is_none() && lane.outbox.len() >= MAX_UNSENT {
            return Ok(false);
        }
        if job.run.is_none() && !self.admits(address).await? {
            let body = MessageDropped { thread: &address.thread, sender: &address.sender };
            self.state.record(&self.caller(address).actor, body).await?;
            return self.finish(address, None).await;
        }
        let (caller, session) = (self.caller(address), lane.session.as_deref());
        let said = match (job.work, &job.run) {
            (Work::Run, Some(run)) => self.attend(address, job, run).await,
            (Work::Run, None) if job.stopped => Ok(Some("Stopped before it began.".into())),
            (Work::Run, None) => self.start(&lane, job).await.map(|()| None),
            (Work::New, _) => self.end_session(&lane).await.map(Some),
            (Work::Diff, _) => changes::diff(&*self.harness, &caller, session).await.map(Some),
            (Work::Undo, _) => {
                self.change_job(address, |job| job.work = Work::Undoing).await?;
                let outside = self.settings.is_approver(&address.sender);
                let undone = changes::undo(&*self.harness, &caller, session, outside).await;
                Ok(Some(undone.unwrap_or_else(|error| format!("Not undone: {}", explain(&error)))))
            }
            (Work::Undoing, _) => Ok(Some(format!(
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

    pub(crate) async fn change_job(&self, address: &Address, act: impl Fn(&mut Job)) -> Result<()> {
        self.change(address, |lane| lane.jobs.front_mut().map(&act)).await.map(drop)
    }

    /// Removes the first job and queues its reply, in one step.
    async fn finish(&self, address: &Address, reply: Option<&str>) -> Result<bool> {
        let remove = |lane: &mut Lane| {
            let job = lane.jobs.pop_front()?;
            if let Some(reply) = reply {
                lane.post(job.letter(reply));
            }
            let codes = lane.asked.drain(..).map(|asked| format!("{CODES}{}", asked.code));
            Some(codes.chain([format!("{BODIES}{}", job.name)]).collect::<Vec<_>>())
        };
        for key in self.change(address, remove).await?.unwrap_or_default() {
            self.state.remove(&key).await?;
        }
        Ok(true)
    }

    /// Until the run is noted in the lane, the request is the same each time, and so is its run.
    async fn start(&self, lane: &Lane, job: &Job) -> Result<()> {
        let (address, caller) = (&lane.address, self.caller(&lane.address));
        if let Some(session) = &lane.session
            && !self.can_continue(address, session).await?
        {
            let letter = job.letter("The earlier session cannot go on, so this begins a new one.");
            let forget = |lane: &mut Lane| {
                lane.session = None;
                lane.post(letter.clone());
            };
            return self.change(address, forget).await;
        }
        let body = self.state.get::<Body>(&format!("{BODIES}{}", job.name)).await?;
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
            session_id: lane.session.clone(),
            idempotency_key: Some(format!("{}:{}", T::ID, job.name)),
            images,
            ..ExecutionRequest::default()
        };
        let options = RunOptions::from(ApprovalMode::Wait);
        let run = self.harness.start(&caller, request, options).await?.run_id;
        let session = self.harness.evidence(&caller, &run).await?.session_id;
        self.change(address, |lane| {
            lane.session = session.clone().or(lane.session.take());
            if let Some(job) = lane.jobs.front_mut() {
                job.run = Some(run.clone());
            }
        })
        .await
    }

    /// It may have been ended, or the settings may now name another profile, repo or actor.
    async fn can_continue(&self, address: &Address, session: &str) -> Result<bool> {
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

    async fn end_session(&self, lane: &Lane) -> Result<String> {
        if let Some(session) = &lane.session {
            match self.harness.end_session(&self.caller(&lane.address), session).await {
                // The settings may name another profile or repo by now.
                Err(error) if ![Code::NOT_FOUND, Code::FORBIDDEN].contains(&error.code) => {
                    return Err(error);
                }
                _ => self.change(&lane.address, |lane| lane.session = None).await?,
            }
        }
        Ok("Your next message begins a new session.".into())
    }
}
