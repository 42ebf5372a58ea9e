//! The records of a sandbox and of its connections.

use serde::{Deserialize, Serialize};

use crate::approval::HostGrant;
use crate::series::PublishedPort;

/// The run has its sandbox.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[expect(clippy::struct_excessive_bools, reason = "these are the stored record's fields")]
pub struct SandboxCreated {
    /// The sandbox.
    pub sandbox_id: String,
    /// The sandbox profile.
    pub profile: String,
    /// Its provider.
    pub provider: String,
    /// Whether it keeps the agent from the host.
    pub isolated: bool,
    /// Whether its programs can reach any host.
    pub open_network: bool,
    /// Whether it is the parent run's, which outlives this run.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub shared: bool,
    /// Whether an earlier run of its scope had it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub reused: bool,
    /// The name of its home's folder, if that outlasts the run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kept_home: Option<String>,
    /// Whether the workspace cannot be changed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub read_only: bool,
    /// The user's dependencies, builds, caches and tools that it has.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lent: Vec<String>,
    /// What was found and left out. A long list is cut.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub not_lent: Vec<String>,
}

/// A step between a sandbox's creation and its end.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SandboxChanged {
    /// The sandbox.
    pub sandbox_id: String,
    /// Such as `idle`. A provider may name steps of its own.
    pub state: String,
    /// What else is known of the step.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
}

impl SandboxChanged {
    /// The state of a sandbox that is kept for the next run of its scope.
    pub const IDLE: &str = "idle";
}

/// A chat keeps the sandbox after the run, since commands still run in it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SandboxKept {
    /// The sandbox.
    pub sandbox_id: String,
    /// The start of each one's command line, as its own process gives that.
    pub commands: Vec<String>,
}

/// A port of this machine leads into the sandbox. It is on disk before a connection is passed on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PortPublished {
    /// Both ends.
    #[serde(flatten)]
    pub ports: PublishedPort,
}

/// A sandbox is known to be gone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SandboxDestroyed {
    /// The sandbox.
    pub sandbox_id: String,
}

/// The proxy lets a program through. It is on disk before the connection is tried.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NetworkConnected {
    /// The host and port that were asked for.
    pub host: String,
    /// The IP address and port that the host resolved to here. It is text, since it may be masked.
    /// It is null only for a name that did not resolve and was left to the `upstream` proxy.
    pub address: Option<String>,
    /// The proxy that was given the host. That one resolves a name by itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub upstream: Option<String>,
    /// The approval that let it through, if the host is not listed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval_id: Option<String>,
}

/// The run makes its first use of a person's yes to a host, which another run may have asked for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NetworkGranted {
    /// The yes.
    pub grant: HostGrant,
}

/// A yes to a host was taken back. It is in the journal of the run that asked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NetworkRevoked {
    /// The approval.
    pub approval_id: String,
    /// The host and port.
    pub host: String,
}

/// A host that may be reached cannot be.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NetworkFailed {
    /// The host and port that were asked for.
    pub host: String,
    /// What the host resolved to, if it did.
    pub address: Option<String>,
    /// What went wrong.
    pub reason: String,
}

/// The proxy refuses a connection.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NetworkRefused {
    /// The host and port, if the request named any.
    pub host: Option<String>,
    /// The address, if that is what was refused.
    pub address: Option<String>,
    /// Why.
    pub reason: String,
}

/// There are so many refusals that later ones are not recorded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NetworkFlooded {
    /// How many were.
    pub recorded_refusals: usize,
}
