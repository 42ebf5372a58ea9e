//! Results that may never reach the relay. An agent that compacts its conversation can leave out the
//! results of its last step, and only its rein then knows them.

use std::collections::HashMap;

use glas_core::tool::ToolResult;

#[derive(Default)]
pub(super) struct SkippedResults {
    /// What the rein has reported, by call id.
    reported: HashMap<String, ToolResult>,
    /// The calls that were open at the last request without tools, as one for a summary is.
    skipped: Vec<String>,
}

impl SkippedResults {
    pub(super) fn add(&mut self, result: ToolResult) {
        self.reported.insert(result.call_id.clone(), result);
    }

    pub(super) fn skip(&mut self, call_ids: Vec<String>) {
        self.skipped = call_ids;
    }

    /// The results of the skipped calls that have ended.
    pub(super) fn due(&self) -> Vec<ToolResult> {
        self.skipped.iter().filter_map(|call_id| self.reported.get(call_id)).cloned().collect()
    }

    pub(super) fn forget(&mut self, call_id: &str) {
        self.reported.remove(call_id);
        self.skipped.retain(|skipped| skipped != call_id);
    }
}
