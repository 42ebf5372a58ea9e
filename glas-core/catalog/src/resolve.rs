//! From a reference to all that a run needs, or to a refusal.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use glas_core::common::CommonTool;
use glas_core::digest::Digest;
use glas_core::evidence::{Enforcement, Readiness};
use glas_core::memory::Memory;
use glas_core::model;
use glas_core::registry::Kind;
use glas_core::rein::{Rein, ReinTraits};
use glas_core::sandbox::SandboxProvider;
use glas_core::text::visible_line;
use glas_core::{Code, Error, Result};

use crate::collection::CatalogEntry;
use crate::fit::{check_rein, check_subscription, check_text_only, wire_format};
use crate::mode::SandboxWithProvider;
use crate::{Catalog, Credential, Instruction, Profile, Route, SandboxEntry, Toolset, paths};

/// A profile that can run as written, with all that it names.
#[derive(Clone)]
pub struct Resolved {
    /// `ID@VERSION`.
    pub reference: String,
    /// The digest of every entry below. It does not depend on where their files are, or on their
    /// layout.
    pub digest: Digest,
    pub profile: Profile,
    pub rein: Arc<dyn Rein>,
    pub route: Route,
    /// What is spoken on that route.
    pub protocol: model::Protocol,
    /// The credentials that the route, the sandbox provider and the backends use, by id.
    pub credentials: BTreeMap<String, Credential>,
    pub sandbox: SandboxEntry,
    pub provider: Arc<dyn SandboxProvider>,
    /// The sandbox profile and provider of a run that `mode: non-main` exempts.
    pub(crate) host: Option<(SandboxEntry, Arc<dyn SandboxProvider>)>,
    pub toolset: Toolset,
    /// The identity documents, and then the others.
    pub instructions: Vec<Instruction>,
    pub memory: Option<Arc<dyn Memory>>,
    /// The common tools that an outside agent performs itself.
    agents_own: &'static [&'static str],
}

impl Resolved {
    /// Whether the gateway offers its tool `name` to an outside agent. It does not if the agent has
    /// a tool of that name, or if the tool comes with the gateway's shell, since the agent has a
    /// shell of its own. The exception is `task`, which is offered if the profile names other
    /// profiles for subagents.
    pub fn lends(&self, name: &str) -> bool {
        let route_of = |name: &str| {
            self.toolset.tools.iter().find(|tool| tool.spec.name == name).map(|tool| &tool.route)
        };
        let with_shell = route_of(name).is_some_and(|route| {
            let mut backends = self.toolset.backends.iter().filter(|used| used.route == *route);
            backends.any(|used| {
                used.backend
                    .tools()
                    .iter()
                    .any(|tool| tool.name == CommonTool::RunTerminalCmd.name())
            })
        });
        let delegates =
            name == CommonTool::Delegate.name() && !self.profile.subagents.profiles.is_empty();
        delegates || !(with_shell || self.agents_own.contains(&name))
    }
}

/// Why a reference does not resolve, and what was learnt of the profile before that.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub error: Error,
    /// `ID@VERSION`, when the profile was found.
    pub reference: Option<String>,
    pub readiness: Option<Readiness>,
}

impl Catalog {
    /// Resolves `ID` or `ID@VERSION`. It reads no secret and starts nothing.
    pub fn resolve(&self, reference: &str) -> Result<Resolved, Box<Refusal>> {
        let found = self.profiles.find(reference);
        let entry = found.map_err(|error| Refusal { error, reference: None, readiness: None })?;
        self.assemble(entry).map_err(|error| {
            Box::new(Refusal {
                error: error.context(format_args!("`{}` cannot run", entry.reference())),
                reference: Some(entry.reference()),
                readiness: Some(entry.document.readiness.state),
            })
        })
    }

    fn assemble(&self, entry: &CatalogEntry<Profile>) -> Result<Resolved> {
        check_alone(entry)?;
        let mut profile = entry.document.clone();
        let rein_entry = self.reins.follow(&profile.rein.id)?;
        let rein = rein_entry.built.clone()?;
        check_rein(&profile, rein_entry, &*rein)?;
        let route = self.routes.follow(&profile.model.route)?;
        let traits = rein.describe();
        let protocol = wire_format(&route.document, &profile.rein.id, &traits)?;
        if route.document.protocol.is_managed() {
            profile.model.id = local_model(&profile.model.id)?;
        }
        let (sandbox, host) = self.sandboxes_of(entry)?;
        let toolset = self.toolset(
            self.tool_profiles.follow(&profile.tool_profile)?,
            traits.enforcement == Enforcement::Mediated,
        )?;
        if route.document.protocol.is_text_only() {
            check_text_only(&profile, &toolset)?;
        }
        let instructions = profile
            .identity
            .iter()
            .chain(&profile.instructions)
            .map(|reference| self.instructions.follow(reference));
        let instructions = instructions.collect::<Result<Vec<_>>>()?;
        for reference in &profile.subagents.profiles {
            self.profiles.follow(reference)?;
        }
        let sandboxes: Vec<_> = std::iter::once(&sandbox).chain(&host).collect();
        let credentials = self.used_credentials(entry, route, &sandboxes, &toolset, &traits)?;

        // An entry may only point to a file with its text, so the texts' digests are added.
        let texts: Vec<_> = instructions.iter().map(|entry| entry.document.digest()).collect();
        let mut digests = vec![
            &entry.digest,
            &rein_entry.digest,
            &route.digest,
            &sandbox.entry.digest,
            &toolset.digest,
        ];
        digests.extend(host.iter().map(|host| &host.entry.digest));
        digests.extend(instructions.iter().map(|entry| &entry.digest).chain(&texts));
        digests.extend(credentials.values().map(|entry| &entry.digest));
        Ok(Resolved {
            reference: entry.reference(),
            digest: Digest::of_json(&digests)?,
            profile,
            rein,
            route: route.document.clone(),
            protocol,
            credentials: credentials
                .into_iter()
                .map(|(id, entry)| (id, entry.document.clone()))
                .collect(),
            sandbox: sandbox.entry.document.clone(),
            provider: sandbox.provider,
            host: host.map(|host| (host.entry.document.clone(), host.provider)),
            memory: entry.built.clone().transpose()?,
            agents_own: self.registry.get(Kind::Rein, &rein_entry.document.extension)?.tools,
            toolset,
            instructions: instructions.iter().map(|entry| entry.document.clone()).collect(),
        })
    }

    fn used_credentials(
        &self,
        profile: &CatalogEntry<Profile>,
        route: &CatalogEntry<Route>,
        sandboxes: &[&SandboxWithProvider<'_>],
        toolset: &Toolset,
        traits: &ReinTraits,
    ) -> Result<BTreeMap<String, &CatalogEntry<Credential>>> {
        let allowed = &profile.document.credential_routes;
        for id in allowed {
            self.credential(id, &profile.file)?;
        }
        let rein = &profile.document.rein;
        let of_route = route
            .document
            .credential
            .iter()
            .filter(|_| traits.enforcement != Enforcement::Observed);
        let of_route = of_route
            .map(|id| (id, &route.document.id))
            .chain(rein.credentials.values().map(|id| (id, &rein.id)));
        let of_tools = toolset
            .backends
            .iter()
            .flat_map(|used| used.credential_routes.iter().map(|id| (id, &used.route)));
        let needs = |named: &&SandboxWithProvider<'_>| {
            (named.provider.describe().credentials, named.entry.document.id.clone())
        };
        let needs: Vec<_> = sandboxes.iter().map(needs).collect();
        let of_sandboxes =
            needs.iter().flat_map(|(ids, user)| ids.iter().map(move |id| (id, user)));
        let mut used = BTreeMap::new();
        for (id, user) in of_route.chain(of_sandboxes).chain(of_tools) {
            let credential = self.credential(id, &format!("`{user}`"))?;
            let own_agent = traits.vendor.filter(|_| *user == route.document.id);
            check_subscription(&credential.document, own_agent)?;
            used.insert(id.clone(), credential);
            if !allowed.contains(id) {
                return Err(incompatible(
                    format!(
                        "`{user}` uses `{id}`, which is not in the profile's `credential_routes`"
                    ),
                    format!("list it in {}", profile.file),
                ));
            }
        }
        Ok(used)
    }

    /// An unknown id is shown only if it looks like one: this is where people paste the key itself.
    fn credential(&self, id: &str, user: &str) -> Result<&CatalogEntry<Credential>> {
        if self.credentials.has(id) || id.starts_with("credential.") {
            return self.credentials.follow(id);
        }
        Err(incompatible(
            format!("{user} names a credential that no catalog defines"),
            "give the id of an entry in a `credentials` folder, never the secret itself",
        ))
    }
}

pub(crate) fn incompatible(cause: impl Into<String>, fix: impl Into<String>) -> Error {
    Error::new(Code::PROFILE_INCOMPATIBLE, cause).hint(fix)
}

/// Makes the checks that need no entry but the profile itself.
fn check_alone(CatalogEntry { document: profile, file, .. }: &CatalogEntry<Profile>) -> Result<()> {
    if !profile.enabled {
        return Err(Error::new(Code::PROFILE_DISABLED, "it is disabled")
            .hint(format!("set `enabled: true` in {file}")));
    }
    if profile.readiness.state == Readiness::Blocked {
        let reason = visible_line(profile.readiness.reason.as_deref().unwrap_or_default().trim());
        return Err(Error::new(Code::PROFILE_BLOCKED, format!("it is blocked: {reason}"))
            .hint(format!("once that no longer holds, change `readiness` in {file}")));
    }
    if profile.limits.max_cost_usd.is_some() && profile.model.prices.is_none() {
        return Err(incompatible(
            "`limits.max_cost_usd` cannot be kept without prices",
            format!("add `model.prices` in {file}"),
        ));
    }
    Ok(())
}

/// A name as it is, and a path in absolute form.
fn local_model(id: &str) -> Result<String> {
    let path = Path::new(id);
    if !id.contains('/') && !path.extension().is_some_and(|end| end.eq_ignore_ascii_case("gguf")) {
        return Ok(id.to_owned());
    }
    paths::absolute(path, None)
        .and_then(|path| path.into_os_string().into_string().ok())
        .ok_or_else(|| {
            incompatible(
                "with `llama-server`, `model.id` cannot be a relative path",
                "give the GGUF file's absolute path, or a model's name without `.gguf`",
            )
        })
}
