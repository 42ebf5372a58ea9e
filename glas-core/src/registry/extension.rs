//! The descriptor that an extension submits.

use std::fmt;
use std::sync::Arc;

use schemars::{JsonSchema, Schema};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_path_to_error::Segment;

use crate::channel::Channel;
use crate::memory::Memory;
use crate::rein::Rein;
use crate::sandbox::SandboxProvider;
use crate::subcommand::Subcommand;
use crate::tool::ToolBackend;

/// Which trait an extension implements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Kind {
    /// [`Channel`].
    Channel,
    /// [`Memory`].
    Memory,
    /// [`Rein`].
    Rein,
    /// [`SandboxProvider`].
    Sandbox,
    /// [`ToolBackend`].
    Tool,
}

display_as_serialized!(Kind);

/// The config of an extension that has none.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NoConfig {}

/// Why an extension does not accept a config.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ConfigFault {
    /// It does not fit the config's type.
    Shape {
        /// The keys and list positions that lead to the fault.
        path: Vec<String>,
        /// Serde's own message. It may quote the input, so it is not shown as it is.
        detail: String,
    },
    /// The constructor turned it down.
    Value {
        /// The keys and list positions that lead to the fault.
        path: Vec<String>,
        /// The cause and the fix, quoting no value.
        cause: String,
    },
}

impl ConfigFault {
    /// A constructor's objection to the value at `path`, such as `network.0`. `cause` quotes no value.
    pub fn at(path: &str, cause: impl Into<String>) -> Self {
        let path = path.split('.').filter(|key| !key.is_empty()).map(str::to_owned).collect();
        Self::Value { path, cause: cause.into() }
    }
}

impl From<serde_path_to_error::Error<serde_json::Error>> for ConfigFault {
    fn from(error: serde_path_to_error::Error<serde_json::Error>) -> Self {
        let path = error.path().iter().filter_map(|segment| match segment {
            Segment::Seq { index } => Some(index.to_string()),
            Segment::Map { key } | Segment::Enum { variant: key } => Some(key.clone()),
            Segment::Unknown => None,
        });
        Self::Shape { path: path.collect(), detail: error.inner().to_string() }
    }
}

/// What an extension builds from a config.
#[derive(Clone)]
#[non_exhaustive]
pub enum Instance {
    /// A channel.
    Channel(Arc<dyn Channel>),
    /// A store of notes.
    Memory(Arc<dyn Memory>),
    /// A rein.
    Rein(Arc<dyn Rein>),
    /// A sandbox provider.
    Sandbox(Arc<dyn SandboxProvider>),
    /// A tool backend.
    Tool(Arc<dyn ToolBackend>),
}

type Constructor = dyn Fn(&Value) -> Result<Instance, ConfigFault> + Send + Sync;

/// Describes one extension. Constructors run when a catalog is checked, so they do no I/O.
#[derive(Clone)]
pub struct Extension {
    /// Unique within its kind, such as `bwrap`.
    pub id: &'static str,
    /// Its crate's name, if it registered itself.
    pub package: &'static str,
    /// Its crate's version.
    pub version: &'static str,
    /// What it is, in one line.
    pub summary: &'static str,
    /// The tools that a tool profile can name to get this backend with an empty config; or, for a
    /// rein, the common tools that its agent performs itself.
    pub tools: &'static [&'static str],
    /// Whether `serve` runs this channel even when the settings have no table for it.
    pub always_served: bool,
    kind: Kind,
    commands: Arc<dyn Fn() -> Vec<Subcommand> + Send + Sync>,
    schema: fn() -> Schema,
    construct: Arc<Constructor>,
}

macro_rules! describe_kind {
    ($(#[$doc:meta])* $name:ident, $kind:ident, $bound:ident) => {
        $(#[$doc])*
        pub fn $name<C: DeserializeOwned + JsonSchema, T: $bound + 'static>(
            id: &'static str,
            summary: &'static str,
            construct: impl Fn(C) -> Result<T, ConfigFault> + Send + Sync + 'static,
        ) -> Self {
            Self {
                id,
                package: "",
                version: "",
                summary,
                tools: &[],
                always_served: false,
                kind: Kind::$kind,
                commands: Arc::new(Vec::new),
                schema: || schemars::schema_for!(C),
                construct: Arc::new(move |config| {
                    let built = construct(serde_path_to_error::deserialize(config)?)?;
                    Ok(Instance::$kind(Arc::new(built)))
                }),
            }
        }
    };
}

impl Extension {
    describe_kind!(
        /// A channel, built from its table in the settings.
        channel, Channel, Channel
    );
    describe_kind!(
        /// A store of notes, built from a profile's `memory.config`.
        memory, Memory, Memory
    );
    describe_kind!(
        /// A rein, built from a rein entry's `config`.
        rein, Rein, Rein
    );
    describe_kind!(
        /// A sandbox provider, built from a sandbox profile's `config`.
        sandbox, Sandbox, SandboxProvider
    );
    describe_kind!(
        /// A tool backend, built from a backend entry's `config`.
        tool, Tool, ToolBackend
    );

    /// Sets the version; [`register_extension!`](crate::register_extension) does so itself.
    pub fn version(self, version: &'static str) -> Self {
        Self { version, ..self }
    }

    /// Sets the tools that need no backend entry in the catalog.
    pub fn tools(self, tools: &'static [&'static str]) -> Self {
        Self { tools, ..self }
    }

    /// Has `serve` run this channel with no setting.
    pub fn always_served(self) -> Self {
        Self { always_served: true, ..self }
    }

    /// Adds subcommands to the command line. Any extension can give [`Subcommand`]s. A channel can
    /// also give plain [`clap::Command`]s, which its [`Channel::command`] performs.
    pub fn commands<C: Into<Subcommand> + 'static>(self, commands: fn() -> Vec<C>) -> Self {
        let commands = move || commands().into_iter().map(Into::into).collect();
        Self { commands: Arc::new(commands), ..self }
    }

    /// Which trait it implements.
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// The subcommands that it adds.
    pub fn subcommands(&self) -> Vec<Subcommand> {
        (self.commands)()
    }

    /// The JSON Schema of its config.
    pub fn config_schema(&self) -> Schema {
        (self.schema)()
    }

    /// Builds it. No config is the same as an empty one.
    pub fn build(&self, config: Option<&Value>) -> Result<Instance, ConfigFault> {
        (self.construct)(config.unwrap_or(&Value::Object(serde_json::Map::new())))
    }
}

impl fmt::Debug for Extension {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}@{}", self.kind, self.id, self.version)
    }
}
