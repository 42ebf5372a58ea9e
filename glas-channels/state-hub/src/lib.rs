//! Reports from glas-harness to State Hub.

mod detail;
mod events;

use glas_core::registry::{ConfigFault, Extension};
use glas_report::{Destination, Reporter};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::events::HubEvents;

const ID: &str = "state-hub";

glas_core::register_extension!(
    Extension::channel(ID, "Reports sessions, calls, sandboxes and evidence to State Hub", build)
        .commands(|| vec![Reporter::command(ID, "Report to State Hub")])
);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Config {
    /// The hub's address. Events go to `/progress/` below it.
    url: String,
    /// A credential route, whose secret is sent as a bearer token.
    credential: Option<String>,
    /// The UUID of the topic that events belong to.
    topic_id: Option<String>,
    /// The UUID of the workstream that events belong to.
    workstream_id: Option<String>,
    /// A date or an RFC 3339 time. What happened before it is not reported.
    since: Option<String>,
    /// Whether titles, summaries, arguments, file names and error messages are sent too.
    #[serde(default)]
    content: bool,
}

fn build(config: Config) -> Result<Reporter, ConfigFault> {
    let mut placement = serde_json::Map::new();
    for (key, id) in [("topic_id", config.topic_id), ("workstream_id", config.workstream_id)] {
        let Some(id) = id.map(|id| id.trim().to_ascii_lowercase()) else { continue };
        if !is_uuid(&id) {
            return Err(ConfigFault::at(key, "it must be a UUID, with its four hyphens"));
        }
        placement.insert(key.to_owned(), id.into());
    }
    let destination = Destination::new(&config.url, "/progress/", config.credential)?;
    Reporter::new(
        ID,
        destination,
        config.since.as_deref(),
        HubEvents::new(placement, config.content),
    )
}

fn is_uuid(text: &str) -> bool {
    text.split('-').map(str::len).eq([8, 4, 4, 4, 12])
        && text.chars().all(|c| c == '-' || c.is_ascii_hexdigit())
}
