//! Whether a rein fits the profile, the route and the credential that it is named with.

use glas_core::evidence::Enforcement;
use glas_core::rein::{Capability, Rein, ReinTraits};
use glas_core::{Result, model};

use crate::collection::CatalogEntry;
use crate::resolve::incompatible;
use crate::{Credential, Profile, ReinEntry, Route, RouteProtocol, Toolset};

pub(crate) fn check_rein(
    profile: &Profile,
    entry: &CatalogEntry<ReinEntry>,
    rein: &dyn Rein,
) -> Result<()> {
    let ReinEntry { id, extension, capabilities, .. } = &entry.document;
    let traits = rein.describe();
    if let Some(lacking) = lacking(capabilities, &traits.capabilities) {
        return Err(incompatible(
            format!(
                "the rein `{id}` claims {lacking}, which the extension `{extension}` does not declare"
            ),
            format!("shorten `capabilities` in {}", entry.file),
        ));
    }
    if let Some(lacking) = lacking(&profile.rein.requires, capabilities) {
        return Err(incompatible(
            format!("it requires {lacking}, which the rein `{id}` does not offer"),
            "name another rein, or shorten `rein.requires`",
        ));
    }
    if traits.enforcement < profile.rein.enforcement {
        return Err(incompatible(
            format!(
                "it needs `{}` enforcement, and the rein `{id}` gives only `{}`",
                profile.rein.enforcement, traits.enforcement
            ),
            "name another rein, or accept less in `rein.enforcement`",
        ));
    }
    if !profile.rein.credentials.is_empty() && traits.enforcement != Enforcement::Observed {
        return Err(incompatible(
            format!("it hands credentials into the sandbox, which the rein `{id}` does not need"),
            "remove `rein.credentials`: the gateway holds the route's credential",
        ));
    }
    if traits.enforcement == Enforcement::Observed && profile.limits.max_cost_usd.is_some() {
        return Err(incompatible(
            format!(
                "`limits.max_cost_usd` cannot be kept, as the model traffic of the rein `{id}` is not seen"
            ),
            "name a gated rein, or cap the spending at the provider",
        ));
    }
    Ok(())
}

/// What the rein's agent and the route's server both speak.
pub(crate) fn wire_format(
    route: &Route,
    rein: &str,
    traits: &ReinTraits,
) -> Result<model::Protocol> {
    let spoken = match route.protocol {
        RouteProtocol::OpenaiChat => model::Protocol::OpenaiChat,
        RouteProtocol::AnthropicMessages => model::Protocol::AnthropicMessages,
        RouteProtocol::OpenaiResponses => model::Protocol::OpenaiResponses,
        RouteProtocol::LlamaServer => {
            let is_served = |protocol: &model::Protocol| match protocol {
                model::Protocol::OpenaiChat
                | model::Protocol::AnthropicMessages
                | model::Protocol::OpenaiResponses => true,
            };
            traits.protocols.iter().copied().find(is_served).unwrap_or(model::Protocol::OpenaiChat)
        }
        // Only Glas's own client speaks llm-connect, and it sends no message list there, so the
        // format that is returned is never used.
        RouteProtocol::LlmConnect if traits.enforcement == Enforcement::Mediated => {
            return Ok(model::Protocol::OpenaiChat);
        }
        RouteProtocol::LlmConnect => {
            return Err(incompatible(
                format!(
                    "the route `{}` speaks `llm-connect`, which the rein `{rein}` does not",
                    route.id
                ),
                "use the native rein, or a route with another protocol",
            ));
        }
    };
    if traits.protocols.is_empty() || traits.protocols.contains(&spoken) {
        return Ok(spoken);
    }
    let known: Vec<_> =
        traits.protocols.iter().map(|protocol| format!("`{}`", protocol.name())).collect();
    Err(incompatible(
        format!(
            "the route `{}` speaks `{}`, which the rein `{rein}` does not",
            route.id,
            spoken.name()
        ),
        format!("name a route whose `protocol` is {}", known.join(" or ")),
    ))
}

/// Refuses what llm-connect cannot carry: it takes text alone.
pub(crate) fn check_text_only(profile: &Profile, toolset: &Toolset) -> Result<()> {
    if !toolset.profile.tools.is_empty() && !profile.model.text_tool_calls {
        return Err(incompatible(
            "it lists tools, and `llm-connect` has no tool calls",
            "set `model.text_tool_calls` to true, to accept calls written as text",
        ));
    }
    if profile.model.vision {
        return Err(incompatible("`llm-connect` cannot carry images", "remove `model.vision`"));
    }
    Ok(())
}

/// `own_agent` is the vendor of the agent whose model traffic the credential would carry.
pub(crate) fn check_subscription(credential: &Credential, own_agent: Option<&str>) -> Result<()> {
    match &credential.subscription {
        Some(vendor) if !own_agent.is_some_and(|own| own.eq_ignore_ascii_case(vendor)) => {
            Err(incompatible(
                format!(
                    "`{}` is a subscription token, which only its vendor's own agent may use",
                    credential.id
                ),
                "use a route with an API key, or name that vendor's rein",
            ))
        }
        _ => Ok(()),
    }
}

fn lacking(wanted: &[Capability], offered: &[Capability]) -> Option<String> {
    let lacking: Vec<_> =
        wanted.iter().filter(|one| !offered.contains(one)).map(|one| format!("`{one}`")).collect();
    (!lacking.is_empty()).then(|| lacking.join(", "))
}
