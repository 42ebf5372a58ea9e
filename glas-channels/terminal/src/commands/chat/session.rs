//! The chat's commands that ask no model: `!command`, `/clear` and `/model`.

use glas_core::channel::Status;
use glas_core::chat::ChatTurn;
use glas_core::evidence::Outcome;
use glas_core::request::ExecutionRequest;
use glas_core::{Result, text};

use super::{TerminalChat, note};
use crate::commands::run::{self, request::TITLE_BYTES};
use crate::output;
use crate::view::layout::paint_line;
use crate::view::{BOLD, DIM, PLAIN, RED, paint, printed};

impl TerminalChat<'_> {
    pub(super) async fn shell(&mut self, line: String) -> Result<Status> {
        let description = format!("!{line}");
        // A script's lines may be anyone's text, and no rule decides such a command.
        if !self.is_interactive {
            note("Only a person at a terminal runs a !command, so this line is sent as a message.");
            return self.send(description).await;
        }
        let request = ExecutionRequest {
            title: text::preview(&description, TITLE_BYTES),
            description,
            images: Vec::new(),
            plan: None,
            ..self.next.clone()
        };
        let (mut turn, plan) = (ChatTurn::default(), self.next.plan);
        turn.command = Some(line);
        let run = self.turn(request, turn).await?;
        self.next.plan = plan;
        let lines = printed::lines(self.progress.own_output());
        output::styled(
            &lines.iter().map(|line| paint_line(PLAIN, line) + "\n").collect::<String>(),
        )?;
        let own = run.by_person.last().and_then(|acted| acted.commands.last());
        let ending = match own.map(|own| own.exit_status) {
            Some(Some(0)) => paint(DIM, "exit 0") + "\n",
            Some(Some(status)) => paint(RED, format!("exit {status}")) + "\n",
            Some(None) if run.outcome == Some(Outcome::Completed) => paint(RED, "killed") + "\n",
            _ => String::new(),
        };
        let before = self.last_turn.replace(run.clone());
        output::progress(&(ending + &crate::view::chat::ending(&run, before.as_ref()) + "\n"));
        self.automatic.after(self.context, &run, true).await?;
        Ok(run::status(&run))
    }

    pub(super) async fn clear(&mut self) -> Result<()> {
        if let Some(session) = &self.session {
            self.series.clear(&self.context.user, &session.id).await?;
        }
        self.next.images.clear();
        note("The conversation is cleared. The files stay as they are.");
        Ok(())
    }

    pub(super) async fn switch_profile(&mut self, profile: &str) -> Result<()> {
        let id = self.session.as_ref().map(|session| session.id.as_str());
        let switch = self.series.switch_profile(&self.context.user, id, profile).await?;
        // A session supplies its own.
        self.next.harness_profile_ref = id.is_none().then(|| switch.reference.clone());
        self.refresh().await?;
        switch.notes.iter().for_each(note);
        let to = &switch.reference;
        note(if switch.keeps_conversation {
            format!("Your next message goes to {to}.")
        } else {
            format!(
                "Your next message goes to {to}. Its agent gets the files as they are, but cannot take over the conversation."
            )
        });
        Ok(())
    }

    pub(super) async fn list_profiles(&self) -> Result<()> {
        let own = self.session.as_ref().map(|session| &session.profile_ref);
        let own = own.or(self.next.harness_profile_ref.as_ref()).cloned().unwrap_or_default();
        let profiles = self.context.harness.checked_profiles(&self.context.user).await?;
        let usable = profiles.iter().filter(|profile| profile.refusal.is_none());
        let rows: Vec<_> =
            usable.map(|it| [paint(BOLD, &it.reference), paint(DIM, &it.model)]).collect();
        let table = glas_print::table(&rows);
        output::styled(&format!(
            "This chat is on {}. These can run here:\n{table}",
            paint(BOLD, own)
        ))
    }
}
