//! A tool profile with its policy, and the one backend of each of its tools.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use glas_core::common::CommonTool;
use glas_core::digest::Digest;
use glas_core::registry::{Extension, Instance, Kind};
use glas_core::text::visible_line;
use glas_core::tool::{ToolBackend, ToolSpec};
use glas_core::{Code, Error, Result};
use glas_policy::{Policy, ToolProfile};

use crate::Catalog;
use crate::collection::CatalogEntry;
use crate::resolve::incompatible;

/// Common tools that outside agents bring along. A tool profile may list them whatever its rein.
const AGENTS_OWN: [CommonTool; 4] =
    [CommonTool::Delegate, CommonTool::TodoWrite, CommonTool::WebFetch, CommonTool::WebSearch];

/// Listing both keeps the tools of MCP servers out of the prompt. The gateway performs them.
pub const SEARCH_TOOL: &str = "search_tool";
/// See [`SEARCH_TOOL`].
pub const USE_TOOL: &str = "use_tool";

/// A resolved tool profile.
#[derive(Clone)]
pub struct Toolset {
    /// `ID@VERSION`.
    pub reference: String,
    /// The digest of the tool profile and its backend entries.
    pub digest: Digest,
    pub profile: ToolProfile,
    pub policy: Arc<Policy>,
    /// The tools that a backend performs, in the tool profile's order.
    pub tools: Vec<OfferedTool>,
    /// The backends of those tools, and the backends whose tools are known only once a run has
    /// opened them.
    pub backends: Vec<UsedBackend>,
}

/// A backend that a tool profile uses.
#[derive(Clone)]
pub struct UsedBackend {
    /// The id of its entry, or of its extension where it needs no entry.
    pub route: String,
    pub backend: Arc<dyn ToolBackend>,
    pub credential_routes: Vec<String>,
}

impl UsedBackend {
    /// One of its tools, as `backend` performs it: itself, or what it opened for a run.
    pub fn offer(&self, spec: ToolSpec, backend: &Arc<dyn ToolBackend>) -> OfferedTool {
        OfferedTool {
            spec,
            route: self.route.clone(),
            backend: Arc::clone(backend),
            credential_routes: self.credential_routes.clone(),
        }
    }
}

/// A tool and what performs it.
#[derive(Clone)]
pub struct OfferedTool {
    pub spec: ToolSpec,
    /// The id of its backend entry, or of its extension where it needs no entry.
    pub route: String,
    pub backend: Arc<dyn ToolBackend>,
    /// The credentials that its backend is given.
    pub credential_routes: Vec<String>,
}

impl Catalog {
    /// Resolves a tool profile by itself.
    pub fn tool_profile(&self, reference: &str) -> Result<Toolset> {
        self.toolset(self.tool_profiles.find(reference)?, false)
    }

    /// With `mediated`, the gateway performs every call, so a listed tool needs a backend.
    /// Otherwise it may be one of the agent's own.
    pub(crate) fn toolset(
        &self,
        entry: &CatalogEntry<ToolProfile>,
        mediated: bool,
    ) -> Result<Toolset> {
        let profile = &entry.document;
        let mut digests = vec![&entry.digest];
        let mut configured = BTreeSet::new();
        let mut offers = Offers::default();
        for id in profile.backends.iter().collect::<BTreeSet<_>>() {
            let CatalogEntry { document, built, digest, .. } = self.backends.follow(id)?;
            offers.add(built.clone()?, id, &document.credential_routes);
            configured.insert(document.extension.as_str());
            digests.push(digest);
        }
        for extension in self.registry.iter().filter(|extension| !configured.contains(extension.id))
        {
            if extension.kind() == Kind::Tool
                && profile.tools.iter().any(|name| extension.tools.contains(&name.as_str()))
            {
                offers.add(unconfigured(extension)?, extension.id, &[]);
            }
        }
        let needs_no_backend = |name: &str| {
            AGENTS_OWN.iter().any(|tool| tool.name() == name)
                || [SEARCH_TOOL, USE_TOOL].contains(&name)
                || offers.backends.iter().any(|used| is_under(used, name))
        };
        let listed = profile.tools.iter().filter(|name| {
            offers.tools.contains_key(*name) || (mediated && !needs_no_backend(name))
        });
        let tools =
            listed.map(|name| offers.only(name, &entry.file)).collect::<Result<Vec<_>>>()?;
        let mut backends = offers.backends;
        backends.retain(|used| {
            tools.iter().any(|tool| tool.route == used.route)
                || profile.tools.iter().any(|name| is_under(used, name))
        });
        backends.sort_by_key(|used| {
            tools.iter().position(|tool| tool.route == used.route).unwrap_or(usize::MAX)
        });
        Ok(Toolset {
            reference: entry.reference(),
            digest: Digest::of_json(&digests)?,
            profile: profile.clone(),
            policy: Arc::clone(&entry.built),
            tools,
            backends,
        })
    }
}

fn is_under(used: &UsedBackend, name: &str) -> bool {
    used.backend.prefix().is_some_and(|prefix| name.starts_with(prefix))
}

#[derive(Default)]
struct Offers {
    backends: Vec<UsedBackend>,
    /// What they offer, by tool name.
    tools: BTreeMap<String, Vec<OfferedTool>>,
}

impl Offers {
    fn add(&mut self, backend: Arc<dyn ToolBackend>, route: &str, credentials: &[String]) {
        let used = UsedBackend {
            route: route.to_owned(),
            backend,
            credential_routes: credentials.to_vec(),
        };
        for spec in used.backend.tools() {
            self.tools.entry(spec.name.clone()).or_default().push(used.offer(spec, &used.backend));
        }
        self.backends.push(used);
    }

    fn only(&self, name: &str, file: &str) -> Result<OfferedTool> {
        let shown = visible_line(name);
        match self.tools.get(name).map(Vec::as_slice).unwrap_or_default() {
            [tool] => Ok(tool.clone()),
            [] => Err(incompatible(
                format!("no backend offers the tool `{shown}`, which {file} lists"),
                "check its spelling, list its entry under `backends`, or build with its extension",
            )),
            several => {
                let routes = several
                    .iter()
                    .map(|tool| format!("`{}`", tool.route))
                    .collect::<Vec<_>>()
                    .join(" and ");
                Err(Error::new(
                    Code::PROFILE_AMBIGUOUS,
                    format!("the tool `{shown}` is offered by {routes}"),
                )
                .hint(format!("rename one of the tools, or drop a backend from {file}")))
            }
        }
    }
}

fn unconfigured(extension: &Extension) -> Result<Arc<dyn ToolBackend>> {
    match extension.build(None) {
        Ok(Instance::Tool(backend)) => Ok(backend),
        _ => Err(incompatible(
            format!("the tool extension `{}` needs a config", extension.id),
            "give it an entry in a `backends` folder, and list that under the tool profile's `backends`",
        )),
    }
}
