//! The calls of a reply, written from what the gateway decided and never from the provider's bytes.

use glas_core::model::AssistantMessage;
use glas_core::tool::ToolCall;
use serde_json::{Value, json};

use super::{Release, WITHHELD_TOOL};
use crate::wire::{WireFormat, call_extras};

/// A call that waits for its decision.
pub(super) struct PendingCall {
    /// The call in wire form, without its id.
    written: Value,
    /// Arguments that are not an object never go out: an agent might repair them, and so run a call
    /// that the gateway has not seen.
    has_valid_arguments: bool,
}

impl PendingCall {
    pub(super) fn all_in(format: &dyn WireFormat, message: &AssistantMessage) -> Vec<Self> {
        let calls = call_extras(message, format.protocol()).map(|(call, extra)| Self {
            written: format.write_call(call, extra),
            has_valid_arguments: call.arguments.is_object(),
        });
        calls.collect()
    }

    /// What to put back into later requests if the call is withheld.
    pub(super) fn original(&self) -> String {
        self.written.to_string()
    }

    /// The call as the agent gets it.
    pub(super) fn release(self, format: &dyn WireFormat, release: &Release) -> Value {
        let call = if release.withheld || !self.has_valid_arguments {
            let withheld = ToolCall {
                id: release.id.clone(),
                name: WITHHELD_TOOL.into(),
                arguments: json!({}),
            };
            format.write_call(&withheld, None)
        } else {
            self.written
        };
        format.with_call_id(call, &release.id)
    }
}
