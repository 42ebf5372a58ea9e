//! What the tests of the channels that report to a server share.

pub mod receiver;

use serde_json::json;

use crate::World;

/// The secret of `credential.report`.
pub const TOKEN: &str = "report-0123456789abcdef";

/// Gives `channel` a table with `url` and the lines in `more`.
pub fn configure(world: &World, channel: &str, url: &str, more: &str) {
    world.write("glas/config.toml", format!("[channels.{channel}]\nurl = {url:?}\n{more}\n"));
    let source = json!({ "command": ["echo", TOKEN] });
    let route = json!({ "contract_version": "1.0", "id": "credential.report", "source": source });
    world.write("glas/catalog/credentials/report.yaml", route.to_string());
}
