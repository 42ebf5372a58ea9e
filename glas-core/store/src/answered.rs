//! The sessions that are due to go on, because a person has answered what their last run left waiting.

use glas_core::Result;
use serde_json::Value;

use crate::Transaction;

/// They lie among the channels' values, under a name that no channel can have.
const OWNER: &str = "glas.answered";

impl Transaction<'_> {
    /// The run from which the session is due to go on.
    pub fn answered_run(&self, session_id: &str) -> Result<Option<String>> {
        Ok(self.channel_value(OWNER, session_id)?.map(serde_json::from_value).transpose()?)
    }

    pub fn set_answered_run(&self, session_id: &str, run_id: Option<&str>) -> Result<()> {
        let (old, new) = (self.channel_value(OWNER, session_id)?, run_id.map(Value::from));
        if old != new {
            self.swap_channel_value(OWNER, session_id, old.as_ref(), new.as_ref())?;
        }
        Ok(())
    }

    /// Each such session's id, with its run's.
    pub fn answered_runs(&self) -> Result<Vec<(String, String)>> {
        let read = |(session_id, run_id)| Ok((session_id, serde_json::from_value(run_id)?));
        self.channel_values(OWNER, "")?.into_iter().map(read).collect()
    }
}
