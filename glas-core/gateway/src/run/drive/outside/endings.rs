//! How an outside agent's calls ended, as its rein hears it apart from their results.

use glas_core::outside::CallEnding;

use super::reports::Reports;

/// By call id. `None` is one that is expected.
#[derive(Default)]
pub(super) struct Endings(Reports<Option<CallEnding>>);

impl Endings {
    pub(super) fn expect(&self, call_id: &str) {
        self.0.edit(|told| {
            told.entry(call_id.to_owned()).or_default();
        });
    }

    pub(super) fn set(&self, call_id: &str, ending: CallEnding) {
        self.0.edit(|told| {
            told.insert(call_id.to_owned(), Some(ending));
        });
    }

    /// The call's ending, once it is expected no longer.
    pub(super) async fn wait_for(&self, call_id: &str) -> CallEnding {
        self.0.wait_for(call_id, |told| told != Some(&None)).await.flatten().unwrap_or_default()
    }

    pub(super) fn forget(&self, call_id: &str) {
        self.0.edit(|told| {
            told.remove(call_id);
        });
    }
}
