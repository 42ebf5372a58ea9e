//! `sessions`: lists sessions, and ends one.

use glas_core::channel::Status;
use glas_core::session::Session;
use glas_core::{Result, Timestamp, text};

use super::{CommandContext, ListArgs};
use crate::output;
use crate::view::table::table;
use crate::view::{PLAIN, paint, span};

pub(super) const ABOUT: &str = "List sessions, newest first, or end one";
pub(super) const EXAMPLES: &str = "Examples:
  glas-harness sessions
  glas-harness sessions end ses_5c1d0e7a92b4f6038d1e";

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    listing: ListArgs,
}

pub(super) async fn execute(args: Args, context: &CommandContext) -> Result<Status> {
    if let Some(Action::End { id }) = args.action {
        let session = context.harness.end_session(&context.user, &id).await?;
        output::data(args.listing.json, &session, |session| {
            format!("Ended {}. Its journals and patches stay.\n", paint(PLAIN, &session.id))
        })?;
        return Ok(Status::Success);
    }
    let sessions = context.harness.sessions(&context.user, args.listing.page()).await?;
    args.listing.print("sessions", &sessions, |sessions| list(sessions, Timestamp::now()))
}

#[derive(clap::Subcommand)]
enum Action {
    /// End a session; its journals and patches stay
    #[command(after_help = "Example:\n  glas-harness sessions end ses_5c1d0e7a92b4f6038d1e")]
    End {
        /// The session's id
        id: String,
    },
}

fn list(sessions: &[Session], now: Timestamp) -> String {
    let rows = sessions.iter().map(|session| {
        [
            session.id.clone(),
            session.state.to_string(),
            format!("{} ago", span(session.updated_at, now)),
            session.profile_ref.clone(),
            (session.repo.as_deref().map(text::path_label))
                .or_else(|| session.remote.as_ref().map(|remote| remote.url.clone()))
                .unwrap_or_else(|| "-".to_owned()),
            text::preview(&session.title, 60),
        ]
        .map(|cell| paint(PLAIN, cell))
    });
    table(["SESSION", "STATE", "USED", "PROFILE", "REPO", "TITLE"], rows)
}
