//! Claude Code's `.claude.json`, which holds a person's MCP servers among much else.

use std::collections::HashMap;
use std::io::Read as _;
use std::path::{Path, PathBuf};

use glas_core::text;
use serde::Deserialize;
use serde_json::{Map, Value};

/// It grows with use, far past the limit for other set-up files.
const MAX_BYTES: u64 = 64 << 20;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct State {
    mcp_servers: Map<String, Value>,
    projects: HashMap<PathBuf, State>,
}

/// It lies beside the usual `folder`, and inside one that was moved.
pub(crate) fn file(home: &Path, folder: &Path) -> PathBuf {
    if folder == home.join(".claude") { home } else { folder }.join(".claude.json")
}

/// Whether `file` has MCP servers for every project, or for `checkout`.
pub(crate) fn has_servers(file: &Path, checkout: Option<&Path>) -> bool {
    let Some(state) = read(file) else { return false };
    let is_here = |project: &Path| checkout.is_some_and(|top| project.starts_with(top));
    !state.mcp_servers.is_empty()
        || state.projects.iter().any(|(path, own)| is_here(path) && !own.mcp_servers.is_empty())
}

fn read(file: &Path) -> Option<State> {
    let file = file.is_file().then(|| std::fs::File::open(file))?.ok()?;
    let mut bytes = Vec::new();
    file.take(MAX_BYTES).read_to_end(&mut bytes).ok()?;
    serde_json::from_str(&text::decode(&bytes)).ok()
}
