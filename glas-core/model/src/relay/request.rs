//! An agent's request, and what the provider gets in its place.

mod history;
mod messages;
mod tools;

use glas_core::plan::Effect;
use glas_core::tool::ToolResult;

use super::{Governor, RelayedRequest};
use crate::ModelEndpoint;
use crate::wire::{ErrorResponse, OutputLimit, RawObject, raw_json};
use history::AgentHistory;
pub(super) use messages::last_message_key;
pub use messages::{MESSAGE_KEY, REMARK};
use tools::AllowedTools;

const MAX_DEPTH: usize = 128;

pub(super) struct AgentRequest<'a> {
    endpoint: &'a ModelEndpoint,
    governor: &'a dyn Governor,
    fields: RawObject<'a>,
    history: AgentHistory<'a>,
    tools: AllowedTools<'a>,
    streamed: bool,
    output_cap: Option<u64>,
    bytes: usize,
}

impl<'a> AgentRequest<'a> {
    /// Everything that can be wrong with a request is found here, before it takes a turn from the
    /// budget.
    pub(super) fn parse(
        path: &str,
        body: &'a [u8],
        endpoint: &'a ModelEndpoint,
        governor: &'a dyn Governor,
    ) -> Result<Self, ErrorResponse> {
        let format = endpoint.format();
        let body = str::from_utf8(body)
            .map_err(|_| ErrorResponse::new(400, "the request is not UTF-8"))?;
        let body = glas_core::text::without_bom(body);
        let fields = RawObject::parse(body)?;
        if raw_json::depth(body) > MAX_DEPTH {
            let cause = format!("the request nests over the limit of {MAX_DEPTH} levels");
            return Err(ErrorResponse::new(400, cause));
        }
        let mut tools = AllowedTools::new(format, governor);
        let history = AgentHistory::parse(format, &fields, &mut tools)?;
        tools.read(&fields)?;
        // The provider would fetch the URL itself, which gets around the sandbox's network list.
        if format.has_link(&fields)? && !governor.allows_hosted("web_fetch", Effect::Network) {
            let cause = "the request has the provider fetch a URL, and no rule allows `web_fetch`";
            return Err(ErrorResponse::new(400, cause));
        }
        let output_cap = format.output_cap(&fields)?;
        let streamed = format.is_streamed(path, &fields)?;
        Ok(Self {
            endpoint,
            governor,
            fields,
            history,
            tools,
            streamed,
            output_cap,
            bytes: body.len(),
        })
    }

    pub(super) fn awaited_results(&self) -> Vec<ToolResult> {
        self.history.awaited(self.governor)
    }

    pub(super) fn incoming(&self, subagent: Option<&str>) -> RelayedRequest {
        RelayedRequest {
            offers_tools: self.tools.has_agent_tools(),
            bytes: self.bytes,
            max_output_tokens: self.output_cap,
            subagent: subagent.map(str::to_owned),
        }
    }

    pub(super) fn is_streamed(&self) -> bool {
        self.streamed
    }

    /// Whether a tool that the provider runs stayed in the request.
    pub(super) fn has_hosted_tools(&self) -> bool {
        self.tools.has_hosted_tools()
    }

    /// The body for the provider. `allowance` is what the budget leaves for the reply, and a request
    /// that only counts tokens has none.
    pub(super) fn rewrite(&self, allowance: Option<u64>) -> String {
        let format = self.endpoint.format();
        let mut edits = Vec::from_iter(self.history.amended(self.governor));
        edits.extend(self.tools.edits());
        if let Some(allowance) = allowance {
            let limit = OutputLimit {
                highest: self.endpoint.max_output_tokens.unwrap_or(u64::MAX).min(allowance),
                default: self.endpoint.output_cap(allowance),
            };
            edits.extend(format.limit_output(&self.fields, limit));
        }
        edits.extend(format.pin_model(&self.endpoint.model, self.streamed));
        let body = self.fields.with(&edits);
        raw_json::mask_strings(&body, |text| self.governor.mask(text)).into_owned()
    }
}
