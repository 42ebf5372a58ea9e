//! What an operator declares of a server, the checks on it, and the effects that follow from it.

use std::collections::BTreeMap;

use glas_core::plan::{Effect, Part};
use glas_core::registry::ConfigFault;
use reqwest::header::{HeaderName, HeaderValue};
use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

/// One MCP server. It has a `command` or a `url`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Config {
    /// Up to 32 letters, digits, `_` and `-`. Its tools are named `NAME.TOOL`.
    pub(crate) name: String,
    /// The program of a stdio server, and its arguments.
    #[serde(default)]
    pub(crate) command: Vec<String>,
    /// Where the `command` runs; the sandbox by default.
    pub(crate) run_in: Option<RunIn>,
    /// Variables for the `command`.
    #[serde(default)]
    pub(crate) env: BTreeMap<String, String>,
    /// Further host paths that the `command` needs in the sandbox.
    #[serde(default)]
    pub(crate) read_only: Vec<String>,
    /// The endpoint of a Streamable HTTP server.
    pub(crate) url: Option<String>,
    /// Headers for the `url`.
    #[serde(default)]
    pub(crate) headers: BTreeMap<String, String>,
    /// The credential route whose secret goes to the `url` as a bearer token.
    pub(crate) bearer: Option<String>,
    /// The `command`'s variables or the `url`'s headers that hold secrets, each with its route.
    #[serde(default)]
    pub(crate) credentials: BTreeMap<String, String>,
    /// What tools do, by the server's name for one, or a start of names and `*`. All others are
    /// `external`.
    #[serde(default)]
    effects: BTreeMap<String, DeclaredEffect>,
    /// How long a call may take.
    #[serde(default = "seconds::<60>")]
    pub(crate) timeout_seconds: u64,
    /// How long the server may take to start and list its tools.
    #[serde(default = "seconds::<30>")]
    pub(crate) start_timeout_seconds: u64,
}

/// Where a stdio server runs.
#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum RunIn {
    /// In the run's sandbox, starting in the workspace.
    Sandbox,
    /// Beside the gateway, with the rights of its user and no isolation.
    Gateway,
}

/// What a tool does, mildest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum DeclaredEffect {
    /// It changes nothing.
    Read,
    /// It changes nothing but the workspace.
    Execute,
    /// It may change something outside the workspace.
    External,
}

fn seconds<const COUNT: u64>() -> u64 {
    COUNT
}

impl Config {
    /// What policy takes a call of the server's `tool` to do.
    pub(crate) fn parts(&self, tool: &str) -> Vec<Part> {
        let names = |pattern: &str| {
            pattern.strip_suffix('*').map_or(pattern == tool, |start| tool.starts_with(start))
        };
        let declared = self.effects.iter().filter(|(pattern, _)| names(pattern));
        let effect = declared.map(|(_, effect)| *effect).max().unwrap_or(DeclaredEffect::External);
        let act = match effect {
            DeclaredEffect::Read => Some(Part::new(Effect::Read)),
            DeclaredEffect::Execute => None,
            DeclaredEffect::External => Some(Part::new(Effect::External)),
        };
        // This part makes the gateway take a checkpoint after the call, and check each file that it changed.
        let run = (self.is_sandboxed() && effect != DeclaredEffect::Read)
            .then(|| Part::execute(self.command.iter().cloned().map(Some).collect()));
        let reach = self.endpoint().and_then(|url| {
            Some(Part::network(format!("{}:{}", url.host_str()?, url.port_or_known_default()?)))
        });
        [act, run, reach].into_iter().flatten().collect()
    }

    pub(crate) fn is_sandboxed(&self) -> bool {
        self.url.is_none() && self.run_in != Some(RunIn::Gateway)
    }

    pub(crate) fn endpoint(&self) -> Option<Url> {
        let url = Url::parse(self.url.as_ref()?).ok()?;
        let has_login = !url.username().is_empty() || url.password().is_some();
        (matches!(url.scheme(), "http" | "https") && !has_login).then_some(url)
    }

    pub(crate) fn check(&self) -> Result<(), ConfigFault> {
        let is_pattern =
            |pattern: &String| !pattern.strip_suffix('*').unwrap_or(pattern).contains('*');
        first_fault([
            (
                is_word(&self.name, "_-") && self.name.len() <= 32,
                "name",
                "use 1 to 32 letters, digits, `_` and `-`",
            ),
            (
                self.command.is_empty() == self.url.is_some(),
                "command",
                "give either a `command` or a `url`",
            ),
            (self.effects.keys().all(is_pattern), "effects", "a `*` can only close a name"),
            (
                self.is_sandboxed()
                    || self.effects.values().all(|effect| *effect != DeclaredEffect::Execute),
                "effects",
                "`execute` is for a server in the sandbox; use `read` or `external`",
            ),
            (
                self.is_sandboxed() || self.read_only.is_empty(),
                "read_only",
                "this is for a server in the sandbox",
            ),
            ((1..=3600).contains(&self.timeout_seconds), "timeout_seconds", "use 1 to 3600"),
            (
                (1..=3600).contains(&self.start_timeout_seconds),
                "start_timeout_seconds",
                "use 1 to 3600",
            ),
        ])?;
        if self.url.is_some() { self.check_http() } else { self.check_stdio() }
    }

    fn check_stdio(&self) -> Result<(), ConfigFault> {
        const VARIABLE: &str = "name each variable with letters, digits and `_`, and use no NUL";
        let program = self.command.first().map_or("", String::as_str);
        first_fault([
            (self.headers.is_empty(), "headers", "this is for a server with a `url`"),
            (self.bearer.is_none(), "bearer", "a `command` gets secrets through `credentials`"),
            (
                self.credentials.is_empty() || !self.is_sandboxed(),
                "credentials",
                "no secret enters a sandbox; if you trust this server with your machine, add `run_in: gateway`",
            ),
            (
                is_rooted(program) || self.is_sandboxed(),
                "command",
                "beside the gateway, the program needs an absolute path or one from `~/`",
            ),
            (
                is_rooted(program) || !(program.is_empty() || program.contains('/')),
                "command",
                "start the list with an absolute path, one from `~/`, or a name on the PATH",
            ),
            (!self.command.iter().any(|word| word.contains('\0')), "command", "use no NUL in it"),
            (
                self.read_only.iter().all(|path| is_rooted(path)),
                "read_only",
                "each path must be absolute or start with `~/`",
            ),
            (
                self.env.iter().all(|(name, value)| is_word(name, "_") && !value.contains('\0')),
                "env",
                VARIABLE,
            ),
            (self.credentials.keys().all(|name| is_word(name, "_")), "credentials", VARIABLE),
            (
                self.credentials.keys().all(|name| !self.env.contains_key(name)),
                "credentials",
                "one of these variables is also under `env`",
            ),
        ])
    }

    fn check_http(&self) -> Result<(), ConfigFault> {
        const HEADER: &str = "a header's name has no space or colon, and its value no line break";
        let is_name = |name: &String| HeaderName::try_from(name).is_ok();
        let names = self.headers.keys().chain(self.credentials.keys());
        let mut names: Vec<_> = names.map(|name| name.to_ascii_lowercase()).collect();
        names.extend(self.bearer.as_ref().map(|_| "authorization".into()));
        names.sort();
        first_fault([
            (
                self.endpoint().is_some(),
                "url",
                "write it as https://HOST/PATH or http://HOST:PORT/PATH, with no user or password",
            ),
            (self.run_in.is_none(), "run_in", "this is for a server with a `command`"),
            (self.env.is_empty(), "env", "this is for a server with a `command`"),
            (
                self.headers
                    .iter()
                    .all(|(name, value)| is_name(name) && HeaderValue::try_from(value).is_ok()),
                "headers",
                HEADER,
            ),
            (self.credentials.keys().all(is_name), "credentials", HEADER),
            (
                names.is_sorted_by(|a, b| a < b),
                "headers",
                "`headers`, `credentials` and `bearer` set one header twice",
            ),
        ])
    }
}

/// Each check is whether it holds, the field, and what to do otherwise.
fn first_fault<const N: usize>(checks: [(bool, &str, &str); N]) -> Result<(), ConfigFault> {
    let fault = checks.into_iter().find(|(holds, ..)| !holds);
    fault.map_or(Ok(()), |(_, field, cause)| Err(ConfigFault::at(field, cause)))
}

fn is_word(text: &str, also: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || also.contains(c))
}

fn is_rooted(path: &str) -> bool {
    path.starts_with('/') || path.starts_with("~/")
}
