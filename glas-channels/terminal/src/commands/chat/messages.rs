//! A message's way to the agent: the prompt, what goes with it, and its turn.

use std::io;
use std::path::{Path, PathBuf};

use glas_core::channel::Status;
use glas_core::chat::{ChatTurn, TypedMessage};
use glas_core::evidence::{FileStatus, Outcome};
use glas_core::image::Image;
use glas_core::request::ExecutionRequest;
use glas_core::{Result, text};

use super::input::Prompt;
use super::{TerminalChat, line, mentions, note};
use crate::commands::run::request::{TITLE_BYTES, image};
use crate::commands::run::typing::Typing;
use crate::commands::{run, waiting};
use crate::view::layout::joined;
use crate::{output, screen, view};

impl TerminalChat<'_> {
    pub(super) fn prompt(&mut self) -> Prompt {
        let (repo, workdir) = match &self.session {
            Some(session) => (&session.repo, &session.workdir),
            None => (&self.next.repo, &self.next.workdir),
        };
        let workdir = workdir.clone().unwrap_or_default();
        self.names.folder = repo.as_ref().map(|repo| repo.join(&workdir));
        let changes = self.last_turn.iter().flat_map(|run| &run.changes);
        for file in changes.flat_map(|changes| &changes.files) {
            let Ok(path) = Path::new(&file.path).strip_prefix(&workdir) else { continue };
            match file.status {
                FileStatus::Deleted => self.names.new_files.remove(&text::path_label(path)),
                _ => self.names.new_files.insert(text::path_label(path)),
            };
        }
        let typed = self.progress.typing.as_mut().map(Typing::take_for_the_prompt);
        Prompt {
            planning: self.is_planning(),
            typed: typed.unwrap_or_default(),
            names: self.names.clone(),
        }
    }

    /// Sends what was typed during a turn and did not reach its agent. After a turn that does not
    /// complete, that waits at the prompt instead.
    pub(super) async fn send_unheard(&mut self) -> Result<Status> {
        let mut status = Status::Success;
        while status == Status::Success
            && let Some(message) = self.progress.typing.as_mut().and_then(Typing::take_messages)
        {
            output::progress(&joined(&view::chat::message(
                &message,
                screen::layout(&io::stderr()),
            )));
            let sent = self.send(message.clone()).await;
            if let (Err(_) | Ok(Status::Refused), Some(typing)) = (&sent, &self.progress.typing) {
                let files = mentions::in_message(&message);
                typing.inbox.push(TypedMessage { text: message, files });
            }
            status = sent?;
        }
        Ok(status)
    }

    /// Shows what still waits for a prompt when the chat ends, so that it can be copied.
    pub(super) fn show_unsent(&mut self) {
        let Some(typing) = &mut self.progress.typing else { return };
        let waiting = std::iter::repeat_with(|| typing.take_for_the_prompt());
        for text in waiting.take_while(|text| !text.is_empty()) {
            note("This was not sent:");
            output::progress(&joined(&view::chat::message(&text, screen::layout(&io::stderr()))));
        }
    }

    pub(super) async fn send(&mut self, description: String) -> Result<Status> {
        let files = mentions::in_message(&description);
        self.send_with(description, files).await
    }

    /// `files` are the paths whose content goes with the message.
    pub(super) async fn send_with(
        &mut self,
        description: String,
        files: Vec<String>,
    ) -> Result<Status> {
        let title = text::preview(&description, TITLE_BYTES);
        // A picture that is turned down must not spoil every later message.
        let (mut images, mut turn) = (std::mem::take(&mut self.next.images), ChatTurn::default());
        for name in files {
            match self.own_picture(&name) {
                Some(picture) => images.push(picture),
                None => turn.files.push(name),
            }
        }
        turn.inbox = self.progress.typing.as_ref().map(|it| it.inbox.clone()).unwrap_or_default();
        let request = ExecutionRequest { title, description, images, ..self.next.clone() };
        let mut run = self.turn(request, turn).await?;
        loop {
            run::print_summary(&run, &self.progress)?;
            let left = waiting::left_by(self.context, &run).await.unwrap_or_default();
            if left.is_empty() || run.outcome != Some(Outcome::LimitExceeded) {
                self.close_turn(&run);
            } else {
                output::progress(&run::waiting::in_chat(&left, &self.progress));
                let mut calm = run.clone();
                calm.error = None;
                self.close_turn(&calm);
            }
            let next = run::waiting::go_on(self.context, &*self.series, &run, &mut self.progress);
            let Some(next) = Box::pin(next).await? else { break };
            run = next;
            self.refresh().await?;
        }
        self.automatic.after(self.context, &run, true).await?;
        Ok(run::status(&run))
    }

    pub(super) fn attach(&mut self, files: &[PathBuf]) -> Result<()> {
        let images = files.iter().map(|file| image(file)).collect::<Result<Vec<_>>>()?;
        self.next.images.extend(images);
        note(format!("Your next message takes {}.", view::count(self.next.images.len(), "image")));
        Ok(())
    }

    /// The picture that a person has named by its whole path, outside the checkout.
    fn own_picture(&self, name: &str) -> Option<Image> {
        let path = Some(line::path(name)).filter(|path| self.is_interactive && path.is_absolute());
        let real = path?.canonicalize().ok().filter(|real| real.is_file())?;
        let repo = self.session.as_ref().map_or(&self.next.repo, |session| &session.repo);
        let repo = repo.as_ref().and_then(|repo| repo.canonicalize().ok());
        repo.is_none_or(|repo| !real.starts_with(repo)).then(|| image(&real).ok())?
    }
}
