//! The repo's and the user's slash commands in a chat. The gateway expands them.

use glas_core::Result;
use glas_core::setup::SlashCommand;

use super::TerminalChat;
use super::line::{COMMANDS, Line};
use crate::view::{BOLD, DIM, PLAIN, paint};

impl TerminalChat<'_> {
    /// They are read each time, so that a new file counts at once. A profile that cannot run has
    /// none, and the first message says why.
    pub(super) async fn slash_commands(&self) -> Vec<SlashCommand> {
        self.series.slash_commands(&self.context.user, &self.next).await.unwrap_or_default()
    }

    /// As [`Line::parse`], but such a command is a message.
    pub(super) async fn parse(&self, typed: &str) -> Result<Line> {
        let line = Line::parse(typed);
        let name = typed.strip_prefix('/').and_then(|rest| rest.split(char::is_whitespace).next());
        if let Some(name) = name.filter(|name| line.is_err() && !is_built_in(name))
            && self.slash_commands().await.iter().any(|it| it.name.eq_ignore_ascii_case(name))
        {
            return Ok(Line::Message(typed.trim_end().into()));
        }
        line
    }

    /// What `/help` says of them.
    pub(super) async fn slash_help(&self) -> String {
        let row = |command: SlashCommand| {
            let about = if is_built_in(&command.name) {
                "Not available here: the chat has a command of this name"
            } else {
                &command.description
            };
            let name = paint(BOLD, format!("/{}", command.name));
            let arguments = paint(DIM, command.argument_hint.unwrap_or_default());
            [format!("{name} {arguments}"), paint(PLAIN, about)]
        };
        let rows: Vec<_> = self.slash_commands().await.into_iter().map(row).collect();
        if rows.is_empty() {
            return String::new();
        }
        format!("\nYour commands and skills:\n{}", glas_print::table(&rows))
    }
}

fn is_built_in(name: &str) -> bool {
    let mut names = COMMANDS.iter().map(|(name, ..)| *name).chain(["/quit"]);
    names.any(|known| known.trim_start_matches('/').eq_ignore_ascii_case(name))
}
