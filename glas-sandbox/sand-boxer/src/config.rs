//! The provider's settings.

use std::collections::BTreeMap;
use std::path::PathBuf;

use glas_core::registry::ConfigFault;
use glas_sandbox_ssh::Ssh;
use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

use crate::interface::{OUR_INPUTS, is_word};
use crate::transport::ApiTransport;

const MAX_SECONDS: u32 = 86_400;

/// The settings of the sand-boxer provider.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Config {
    /// The id of sand-boxer's own profile.
    pub(crate) profile: String,
    /// Where its HTTP API is, without `/v1`. Give this or `command`.
    url: Option<String>,
    /// The credential whose secret the HTTP API is sent as a bearer token.
    pub(crate) credential: Option<String>,
    /// Its program, such as `[sandboxer]`, with any leading arguments. Give this or `url`.
    command: Option<Vec<String>>,
    /// Whether sand-boxer gets a copy of the repo, without ignored files, as its input `repo`.
    #[serde(default)]
    pub(crate) send_repo: bool,
    /// Further inputs of sand-boxer's profile.
    #[serde(default)]
    pub(crate) inputs: BTreeMap<String, String>,
    /// How long a sandbox may take to become ready.
    #[serde(default = "ten_minutes")]
    pub(crate) ready_seconds: u32,
    /// A sandbox with less than this left to live is extended by this much.
    #[serde(default = "ten_minutes")]
    pub(crate) extend_seconds: u32,
    /// An SSH config file to use in place of the user's own.
    #[serde(rename = "ssh_config")]
    ssh_file: Option<PathBuf>,
    /// SSH options, such as `UserKnownHostsFile`.
    #[serde(default)]
    options: BTreeMap<String, String>,
    /// Whether each sandbox is a machine of its own, which the evidence then calls isolated.
    #[serde(default)]
    disposable: bool,
    /// Whether commands are wrapped in bubblewrap there.
    #[serde(default)]
    bubblewrap: bool,
    /// With `bubblewrap`, remote paths that commands may read beside the system's.
    #[serde(default)]
    read_only: Vec<String>,
    /// Paths of this machine that are not copied, each with the remote path that stands for it.
    #[serde(default)]
    installed: BTreeMap<String, String>,
    /// Ignored paths to copy into the workspace all the same, as `.gitignore` patterns.
    #[serde(default)]
    include_ignored: Vec<String>,
    /// Variables for every program in the sandbox.
    #[serde(default)]
    env: BTreeMap<String, String>,
    /// How long the remote side waits for a silent gateway before it cleans up.
    grace_seconds: Option<u32>,
}

fn ten_minutes() -> u32 {
    600
}

impl Config {
    /// Checks what is asked of sand-boxer.
    pub(crate) fn check(&self) -> Result<(), ConfigFault> {
        if !is_word(&self.profile) {
            let cause = "write the id of a sand-boxer profile, such as `profile.agent-dev`";
            return Err(ConfigFault::at("profile", cause));
        }
        for (name, value) in &self.inputs {
            if !is_word(name) || value.contains('\0') {
                let cause = "name an input with letters, digits and `._-`, and give it no NUL";
                return Err(ConfigFault::at("inputs", cause));
            }
            if OUR_INPUTS.contains(&name.as_str()) || (self.send_repo && name == "repo") {
                let cause = "glas-harness sets this input itself; remove it";
                return Err(ConfigFault::at(&format!("inputs.{name}"), cause));
            }
        }
        [("ready_seconds", self.ready_seconds), ("extend_seconds", self.extend_seconds)]
            .into_iter()
            .find(|(_, seconds)| !(1..=MAX_SECONDS).contains(seconds))
            .map_or(Ok(()), |(field, _)| {
                Err(ConfigFault::at(field, format!("write a number from 1 to {MAX_SECONDS}")))
            })
    }

    pub(crate) fn transport(&self) -> Result<ApiTransport, ConfigFault> {
        match (&self.url, &self.command) {
            (Some(url), None) => self.address(url).map(ApiTransport::Http),
            (None, Some(_)) if self.credential.is_some() => {
                Err(ConfigFault::at("credential", "only the HTTP API takes one; remove it"))
            }
            (None, Some(command)) if command.first().is_some_and(|name| !name.is_empty()) => {
                Ok(ApiTransport::Program(command.clone()))
            }
            (None, Some(_)) => Err(ConfigFault::at("command", "name a program: `[sandboxer]`")),
            _ => Err(ConfigFault::at(
                "",
                "give either `url`, for sand-boxer's HTTP API, or `command: [sandboxer]`",
            )),
        }
    }

    fn address(&self, url: &str) -> Result<Url, ConfigFault> {
        let is_plain = |url: &Url| {
            matches!(url.scheme(), "http" | "https")
                && url.username().is_empty()
                && url.password().or(url.query()).or(url.fragment()).is_none()
        };
        let url = Url::parse(url).ok().filter(is_plain).ok_or_else(|| {
            ConfigFault::at("url", "write an http or https address with no login and no query")
        })?;
        if self.credential.is_some() && url.scheme() == "http" && !glas_http::is_local(&url) {
            let cause = "the credential would travel in the clear; use https, or a local tunnel";
            return Err(ConfigFault::at("url", cause));
        }
        Ok(url)
    }

    /// The SSH provider for one sandbox.
    pub(crate) fn ssh(&self, destination: &str, root: &str) -> Result<Ssh, ConfigFault> {
        Ssh::new(glas_sandbox_ssh::Config {
            destination: destination.to_owned(),
            root: root.to_owned(),
            ssh_config: self.ssh_file.clone(),
            options: self.options.clone(),
            disposable: self.disposable,
            bubblewrap: self.bubblewrap,
            read_only: self.read_only.clone(),
            installed: self.installed.clone(),
            include_ignored: self.include_ignored.clone(),
            env: self.env.clone(),
            grace_seconds: self.grace_seconds,
        })
    }
}
