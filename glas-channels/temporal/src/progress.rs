//! What a heartbeat says of a run.

use glas_core::event::Event;
use glas_core::journal::RecordBody;
use glas_core::session::SessionState;
use serde::Serialize;

#[derive(Clone, Default, Serialize)]
pub(crate) struct Heartbeat {
    pub(crate) run_id: String,
    state: Option<SessionState>,
    records: u64,
    tool_calls: u64,
    /// The approval that it waits for.
    approval_id: Option<String>,
}

impl Heartbeat {
    pub(crate) fn of(run_id: String) -> Self {
        Self { run_id, ..Self::default() }
    }

    pub(crate) fn on_event(&mut self, event: Event) {
        match event {
            Event::State { to, .. } => self.state = Some(to),
            Event::Record(record) => {
                self.records += 1;
                match record.parse() {
                    Ok(RecordBody::ToolDecided(_)) => self.tool_calls += 1,
                    Ok(_) => {}
                    Err(error) => tracing::warn!(%error, "the heartbeat may miss a call"),
                }
            }
            Event::ApprovalRequested(approval) => self.approval_id = Some(approval.id),
            Event::ApprovalSettled(_) => self.approval_id = None,
            _ => {}
        }
    }
}
