//! A cap on the output that is a field at the top of the request.

use crate::wire::{FieldEdit, OutputLimit, RawObject};

pub(crate) struct CapFields {
    /// The fields that may hold a cap. The first is used for a request that has none.
    pub(crate) names: &'static [&'static str],
    /// The API refuses a lower cap.
    pub(crate) minimum: u64,
}

impl CapFields {
    /// The highest cap that `request` sets.
    pub(crate) fn highest(&self, request: &RawObject<'_>) -> serde_json::Result<Option<u64>> {
        let mut caps = self.names.iter().filter_map(|name| request.get(name));
        caps.try_fold(None, |highest, cap| Ok(highest.max(Some(serde_json::from_str(cap)?))))
    }

    /// Each field that has to change for `limit` to hold, with its new cap. A cap of 0 changes too,
    /// as some servers read it as no cap at all.
    pub(crate) fn lowered(
        &self,
        request: &RawObject<'_>,
        limit: OutputLimit,
    ) -> Vec<(&'static str, u64)> {
        let read = |name: &&'static str| Some((*name, request.get(name)?.parse::<u64>().ok()?));
        let mut caps = self.names.iter().filter_map(read).peekable();
        if caps.peek().is_none() {
            return self.names.first().copied().zip(limit.default).into_iter().collect();
        }
        caps.filter(|(_, cap)| *cap > limit.highest || *cap == 0)
            .map(|(name, cap)| (name, cap.min(limit.highest)))
            .collect()
    }

    /// The edits that set `caps`.
    pub(crate) fn edits(&self, caps: &[(&'static str, u64)]) -> Vec<FieldEdit<'static>> {
        caps.iter().map(|(name, cap)| (*name, Some(self.minimum.max(*cap).to_string()))).collect()
    }
}
