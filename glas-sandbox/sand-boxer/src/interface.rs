//! All that is known or assumed of sand-boxer's interface, and nothing else knows any of it.
//! `docs/integrations/sand-boxer.md` says which is which. Every answer is untrusted.

use std::collections::BTreeMap;
use std::net::Ipv6Addr;
use std::num::NonZeroU16;

use glas_core::actor::Actor;
use glas_core::{Error, Result};
use jiff::Timestamp;
use reqwest::Method;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{quoted, unavailable};

const HARNESS: &str = "glas-harness";
/// The inputs that carry what the program has no option for.
pub(crate) const OUR_INPUTS: [&str; 2] = ["session_id", "actor_id"];

/// Whether the program is given this variable of ours. A model's key is never among them.
pub(crate) fn program_needs(variable: &str) -> bool {
    ["PATH", "HOME", "USER", "LOGNAME", "LANG", "SSH_AUTH_SOCK"].contains(&variable)
        || ["SANDBOXER_", "STATE_HUB_", "XDG_"].iter().any(|start| variable.starts_with(start))
}

/// What a sandbox is ordered with.
pub(crate) struct SandboxOrder {
    pub profile: String,
    pub inputs: BTreeMap<String, String>,
    pub session_id: String,
    pub actor: Actor,
}

/// Something to ask of sand-boxer.
#[derive(Clone, Copy)]
pub(crate) enum ServiceCall<'a> {
    Create(&'a SandboxOrder),
    Get(&'a SandboxId),
    List,
    Extend { id: &'a SandboxId, seconds: u32 },
    Destroy(&'a SandboxId),
}

impl ServiceCall<'_> {
    /// Its method, path and body in the HTTP API.
    pub(crate) fn request(self) -> (Method, String, Option<Value>) {
        let all = || "v1/sandboxes".to_owned();
        match self {
            Self::Create(SandboxOrder { profile, inputs, session_id, actor }) => {
                let consumer = json!({
                    "harness": HARNESS,
                    "project": HARNESS,
                    "session_id": session_id,
                    "actor": actor.kind,
                    "actor_id": actor.id,
                });
                let body = json!({ "profile": profile, "inputs": inputs, "consumer": consumer });
                (Method::POST, all(), Some(body))
            }
            Self::Get(id) => (Method::GET, format!("{}/{}", all(), id.0), None),
            Self::List => (Method::GET, all(), None),
            Self::Extend { id, seconds } => {
                let body = json!({ "duration": format!("{seconds}s") });
                (Method::PATCH, format!("{}/{}/ttl", all(), id.0), Some(body))
            }
            Self::Destroy(id) => (Method::DELETE, format!("{}/{}", all(), id.0), None),
        }
    }

    /// Its arguments to the program.
    pub(crate) fn arguments(self) -> Vec<String> {
        let words = |words: &[&str]| words.iter().map(|word| (*word).to_owned()).collect();
        match self {
            Self::Create(SandboxOrder { profile, inputs, session_id, actor }) => {
                let kind = actor.kind.as_str();
                let mut arguments: Vec<_> =
                    words(&["create", "--profile", profile, "--actor", kind, "--project", HARNESS]);
                let given = inputs.iter().map(|(name, value)| (name.as_str(), value));
                for (name, value) in
                    given.chain(OUR_INPUTS.into_iter().zip([session_id, &actor.id]))
                {
                    arguments.extend(["--input".to_owned(), format!("{name}={value}")]);
                }
                arguments
            }
            Self::Get(id) => words(&["get", &id.0]),
            Self::List => words(&["list"]),
            Self::Extend { id, seconds } => {
                words(&["extend-ttl", &id.0, "--duration", &format!("{seconds}s")])
            }
            Self::Destroy(id) => words(&["destroy", &id.0]),
        }
    }
}

/// A sandbox's id, which is safe in a URL, a command line and a file name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct SandboxId(String);

impl SandboxId {
    pub(crate) fn parse(text: &str) -> Result<Self> {
        is_word(text).then(|| Self(text.to_owned())).ok_or_else(|| unusable("id", text))
    }

    /// The id in an answer, whatever else is wrong with it: what exists must be destroyed.
    pub(crate) fn in_answer(answer: &str) -> Result<Self> {
        Self::parse(&read::<IdAnswer>(answer)?.sandbox_id)
    }

    pub(crate) fn is_listed_in(&self, answer: &str) -> Result<bool> {
        Ok(listed(answer)?.contains(&self.0))
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }
}

#[derive(Deserialize)]
struct IdAnswer {
    sandbox_id: String,
}

/// The ids in the answer to [`ServiceCall::List`].
pub(crate) fn listed(answer: &str) -> Result<Vec<String>> {
    Ok(read::<Vec<IdAnswer>>(answer)?.into_iter().map(|each| each.sandbox_id).collect())
}

/// The answer to every other operation.
#[derive(Deserialize)]
pub(crate) struct SandboxStatus {
    sandbox_id: String,
    pub state: SandboxState,
    reachability: Option<Reachability>,
    expires_at: Option<Value>,
    error: Option<Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum SandboxState {
    Requested,
    Provisioning,
    Ready,
    Active,
    Expired,
    Failed,
    Destroying,
    Destroyed,
}

impl std::fmt::Display for SandboxState {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

#[derive(Default, Deserialize)]
struct Reachability {
    ssh: Option<String>,
    remote_dir: Option<String>,
}

/// Where a ready sandbox is.
#[derive(Serialize)]
pub(crate) struct SshTarget {
    /// A destination for `ssh`.
    pub ssh: String,
    pub remote_dir: String,
}

impl SandboxStatus {
    pub(crate) fn of(id: &SandboxId, answer: &str) -> Result<Self> {
        let status: Self = read(answer)?;
        if status.sandbox_id != id.0 {
            let other = quoted(&status.sandbox_id);
            return Err(unavailable(format!("sand-boxer answered about another sandbox, {other}")));
        }
        Ok(status)
    }

    pub(crate) fn expires_at(&self) -> Option<Timestamp> {
        self.expires_at.as_ref()?.as_str()?.parse().ok()
    }

    /// Why it failed, if sand-boxer says.
    pub(crate) fn reason(&self) -> Option<String> {
        self.error.as_ref()?.as_str().map(quoted)
    }

    pub(crate) fn place(self) -> Result<SshTarget> {
        let Reachability { ssh, remote_dir } = self.reachability.unwrap_or_default();
        let Some(target) = ssh.filter(|target| !target.is_empty()) else {
            let cause = "sand-boxer gave no SSH target, and its own exec call is not supported";
            return Err(unavailable(cause).hint(
                "name a sand-boxer profile that is reached over SSH; on this machine, use `provider: bwrap`",
            ));
        };
        let ssh = destination(&target).ok_or_else(|| unusable("SSH target", &target))?;
        let remote_dir = remote_dir.unwrap_or_default();
        if !is_folder(&remote_dir) {
            return Err(unusable("remote_dir", &remote_dir));
        }
        Ok(SshTarget { ssh, remote_dir })
    }
}

/// What an answer with an HTTP error status says.
pub(crate) fn complaint(body: &str) -> String {
    let parsed: Value = serde_json::from_str(body).unwrap_or_default();
    quoted(parsed.get("detail").and_then(Value::as_str).unwrap_or(body))
}

/// Whether `text` can be taken for neither an option nor a path.
pub(crate) fn is_word(text: &str) -> bool {
    text.len() <= 128 && text.starts_with(|c: char| c.is_ascii_alphanumeric()) && is_name(text)
}

fn is_name(text: &str) -> bool {
    !text.is_empty()
        && !text.starts_with('-')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}

/// Reads `[ssh://][USER@]HOST[:PORT]`. Nothing else passes, since an SSH config may put the user
/// and the host into a shell command.
fn destination(target: &str) -> Option<String> {
    let target = target.strip_prefix("ssh://").unwrap_or(target);
    let (user, address) = target.split_once('@').map_or((None, target), |(u, a)| (Some(u), a));
    let (host, port) = match address.rsplit_once(':') {
        Some((host, port)) if !address.ends_with(']') => (host, Some(port)),
        _ => (address, None),
    };
    let bracketed = host.strip_prefix('[').and_then(|host| host.strip_suffix(']'));
    let is_sound = target.len() <= 320
        && user.is_none_or(is_name)
        && bracketed.map_or_else(|| is_name(host), |inner| inner.parse::<Ipv6Addr>().is_ok())
        && port.is_none_or(|port| is_name(port) && port.parse::<NonZeroU16>().is_ok());
    let scheme = if port.or(bracketed).is_some() { "ssh://" } else { "" };
    is_sound.then(|| format!("{scheme}{target}"))
}

/// Whether `path` is absolute, leads straight down, and is not the top.
fn is_folder(path: &str) -> bool {
    let is_step = |name: &str| !["", ".", ".."].contains(&name);
    path.len() <= 1024
        && !path.contains(char::is_control)
        && path.trim_end_matches('/').strip_prefix('/').is_some_and(|p| p.split('/').all(is_step))
}

fn read<T: DeserializeOwned>(answer: &str) -> Result<T> {
    serde_json::from_str(answer).map_err(|error| {
        let (fault, start) = (quoted(&error.to_string()), quoted(answer));
        unavailable(format!("cannot read sand-boxer's answer {start}: {fault}")).hint(COMPARE)
    })
}

fn unusable(what: &str, value: &str) -> Error {
    unavailable(format!("sand-boxer gave an unusable {what}, {}", quoted(value))).hint(COMPARE)
}

const COMPARE: &str = "compare your sand-boxer with docs/integrations/sand-boxer.md";
