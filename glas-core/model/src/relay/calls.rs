//! The calls of a reply, written from what the gateway decided and never from the provider's bytes.

use glas_core::model::AssistantMessage;
use glas_core::tool::ToolCall;
use serde_json::{Value, json};

use super::{Release, WITHHELD_TOOL};
use crate::wire::{WireFormat, call_extras};

/// A call that waits for its decision.
pub(super) struct PendingCall {
    call: ToolCall,
    /// What the wire format keeps of it besides.
    extra: Option<Value>,
}

impl PendingCall {
    pub(super) fn all_in(format: &dyn WireFormat, message: &AssistantMessage) -> Vec<Self> {
        let calls = call_extras(message, format.protocol());
        calls.map(|(call, extra)| Self { call: call.clone(), extra: extra.cloned() }).collect()
    }

    /// What to put back into later requests if the call is withheld.
    pub(super) fn original(&self, format: &dyn WireFormat) -> String {
        format.write_call(&self.call, self.extra.as_ref()).to_string()
    }

    /// The call as the agent gets it.
    pub(super) fn release(self, format: &dyn WireFormat, release: &Release) -> Value {
        // Arguments that are not an object never go out: an agent might repair them, and so run a
        // call that the gateway has not seen.
        let call = if release.withheld || !self.call.arguments.is_object() {
            let withheld = ToolCall {
                id: release.id.clone(),
                name: WITHHELD_TOOL.into(),
                arguments: json!({}),
            };
            format.write_call(&withheld, None)
        } else {
            let arguments = release.arguments.clone().unwrap_or(self.call.arguments);
            format.write_call(&ToolCall { arguments, ..self.call }, self.extra.as_ref())
        };
        format.with_call_id(call, &release.id)
    }
}
