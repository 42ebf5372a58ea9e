//! The flags with which `chat` and `launch` name a session and its actor.

use glas_core::Result;
use glas_core::actor::Actor;
use glas_core::request::ExecutionRequest;

use crate::commands::{CommandContext, LAST};

#[derive(clap::Args)]
pub(in crate::commands) struct SessionFlags {
    /// Resume a session, with its profile and repo: its id, the start of one, or `last`
    #[arg(long, value_name = "ID")]
    pub session: Option<String>,
    /// On whose behalf the runs act; TYPE is adm, agt or atm [default: adm and the OS user]
    #[arg(long, value_name = "TYPE:ID")]
    pub actor: Option<Actor>,
}

impl SessionFlags {
    /// What each run's request is made from. `last` is looked up once, since later runs change it.
    pub(in crate::commands) async fn request(
        self,
        context: &CommandContext,
        harness_profile_ref: Option<String>,
    ) -> Result<ExecutionRequest> {
        let session_id = match self.session {
            Some(name) if name.trim().eq_ignore_ascii_case(LAST) => {
                context.harness.run_to_change(&context.user, &name).await?.session_id.or(Some(name))
            }
            named => named,
        };
        let actor = self.actor;
        Ok(ExecutionRequest {
            harness_profile_ref,
            session_id,
            actor,
            ..ExecutionRequest::default()
        })
    }
}
