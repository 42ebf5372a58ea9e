//! What a person changes in a session between its runs: its conversation, and its profile.

use glas_catalog::Resolved;
use glas_core::actor::Caller;
use glas_core::chat::ProfileSwitch;
use glas_core::evidence::{Enforcement, Outcome};
use glas_core::journal::{SessionCleared, SessionSwitched};
use glas_core::session::SessionState;
use glas_core::{Code, Error, Result};
use glas_enforce::approvals::withdraw;
use glas_enforce::files;
use glas_journal::JournalWriter;
use glas_store::Handover;

use super::{OwnedSession, Sessions};
use crate::folders::AGENT_STATE;
use crate::sandboxes::{Sandboxes, Series};

const TAKES_OVER: &str = "You take over from another agent, whose conversation you do not have. \
    Its work is in the workspace.";

impl Sessions {
    pub(crate) async fn clear(&self, caller: &Caller, name: &str, series: &Series) -> Result<()> {
        let owned = self.own_in(caller, name, series).await?;
        let session = &owned.stored.session;
        let cleared = SessionCleared { session_id: session.id.clone() };
        let run = self.storage.run(&session.last_run_id).await?;
        let recorder = self.storage.recorder_for(&run, &caller.actor)?;
        recorder.commit(move |writer| forget(writer).and_then(|()| writer.record(&cleared))).await
    }

    pub(crate) async fn switch_profile(
        &self,
        caller: &Caller,
        name: &str,
        to: &Resolved,
        series: &Series,
    ) -> Result<ProfileSwitch> {
        let mut owned = self.own_in(caller, name, series).await?;
        let (session, reference) = (owned.stored.session.clone(), to.reference.clone());
        if session.profile_ref == reference {
            return Ok(ProfileSwitch { reference, keeps_conversation: true, notes: Vec::new() });
        }
        // Their changes are held to the rules under which they were started.
        let why = Some("the profile has changed");
        let notes = self.sandboxes.stop_background(&mut owned.stored, why).await?.all();
        let keeps_conversation = self.can_take_over(&session.id, to).await?;
        let switched = SessionSwitched {
            session_id: session.id.clone(),
            from: session.profile_ref,
            to: reference.clone(),
            keeps_conversation,
        };
        let run = self.storage.run(&session.last_run_id).await?;
        let recorder = self.storage.recorder_for(&run, &caller.actor)?;
        let saved = recorder.commit(move |writer| {
            if !keeps_conversation {
                forget(writer)?;
            }
            writer.update_session(|stored| {
                stored.session.profile_ref.clone_from(&switched.to);
                stored.handover.previous_profile =
                    keeps_conversation.then(|| switched.from.clone());
                stored.handover.news.extend((!keeps_conversation).then(|| TAKES_OVER.to_owned()));
            })?;
            writer.record(&switched)
        });
        saved.await?;
        if !keeps_conversation {
            // One agent must not start on the settings and state that another has left.
            files::remove(self.storage.folders().session(&session.id).join(AGENT_STATE)).await?;
        }
        Ok(ProfileSwitch { reference, keeps_conversation, notes })
    }

    /// Whether the agent of `to` can read the session's conversation. Each rein has a form of its
    /// own, and an outside agent's holds reasoning that only its provider accepts.
    async fn can_take_over(&self, session_id: &str, to: &Resolved) -> Result<bool> {
        let runs = self.storage.runs_of(session_id).await?;
        let mut own = runs
            .into_iter()
            .map(|run| run.evidence)
            .filter(|run| run.parent_run_id.is_none() && run.outcome != Some(Outcome::Refused));
        let Some(last) = own.next_back() else { return Ok(true) };
        let is_same_route = last.model.is_some_and(|model| model.route == to.profile.model.route);
        Ok(last.rein.is_some_and(|rein| {
            rein.id == to.profile.rein.id
                && (rein.enforcement == Enforcement::Mediated || is_same_route)
        }))
    }

    async fn own_in(&self, caller: &Caller, name: &str, series: &Series) -> Result<OwnedSession> {
        let id = self.names().session_to_change(caller, name).await?.session.id;
        let owned = self.own(&id).await?;
        if owned.stored.session.state == SessionState::Dead || owned.stored.proposals {
            let cause = format!("the session {id} has no conversation that can go on");
            return Err(Error::new(Code::CONFLICT, cause).hint("start a new chat"));
        }
        Sandboxes::require_no_background(&owned.stored, Some(series))?;
        Ok(owned)
    }
}

/// Drops the conversation, with all that the next run would have added to it.
fn forget(writer: &mut JournalWriter<'_>) -> Result<()> {
    let (store, id) = (writer.store(), writer.recorder().session_id());
    for approval in store.session(id)?.handover.approvals {
        withdraw(writer, &approval)?;
    }
    store.set_answered_run(id, None)?;
    store.clear_logs(id)?;
    writer.update_session(|stored| {
        stored.handover = Handover::default();
        stored.pins.clear();
    })?;
    Ok(())
}
