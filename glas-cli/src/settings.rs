//! The operator's settings: defaults, then `config.toml`, then `GLAS_*` variables, then flags.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::num::NonZeroU16;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use figment::Figment;
use figment::providers::{Env, Format as _, Serialized, Toml};
use glas_core::channel::Channel;
use glas_core::folders::Folders;
use glas_core::registry::{ConfigFault, Extension, Instance, Kind, Registry};
use glas_core::{Code, Error, Result, text};
use glas_gateway::{Capacity, Database, Retention};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tracing::level_filters::LevelFilter;

use crate::folders::user_home;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Settings {
    /// Folders beside the built-in catalog and the user's. Those of every layer add up.
    pub catalogs: Vec<PathBuf>,
    pub require_proof: bool,
    pub personal_setup: Option<bool>,
    pub results: Retention,
    pub serve: Capacity,
    pub store: StoreSettings,
    log: Option<String>,
    pub log_format: LogFormat,
    channels: BTreeMap<String, Value>,
    #[serde(skip)]
    file: PathBuf,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct StoreSettings {
    /// It may hold a password.
    url: Option<String>,
    lease_seconds: Option<NonZeroU16>,
}

impl StoreSettings {
    pub(crate) fn database(&self) -> Option<Database> {
        let lease = Duration::from_secs(self.lease_seconds.map_or(30, NonZeroU16::get).into());
        Some(Database { url: self.url.as_deref()?.into(), lease })
    }
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum LogFormat {
    #[default]
    Text,
    Json,
}

/// The settings that were given on the command line.
#[derive(Debug, Default, Serialize)]
pub(crate) struct Flags {
    #[serde(skip)]
    pub catalogs: Vec<PathBuf>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log: Option<String>,
    #[serde(skip)]
    pub listen: Option<String>,
}

impl Settings {
    pub(crate) fn load(folders: &Folders, flags: &Flags, registry: &Registry) -> Result<Self> {
        let file = crate::folders::settings_file(folders);
        let toml = match fs_err::read_to_string(&file) {
            Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
            read => read.map_err(|error| {
                Error::from(error)
                    .recode(Code::BAD_REQUEST)
                    .hint("make it a readable file of UTF-8 text")
            })?,
        };
        let from_file = Figment::from(Toml::string(text::without_bom(&toml)));
        let mut settings = extract(&from_file, &file.display().to_string())?;
        let is_set = |key: &str| Env::var(&format!("GLAS_{key}")).is_some_and(|v| !v.is_empty());
        let variables = Env::prefixed("GLAS_")
            .filter(move |key| {
                (["log", "log_format", "require_proof", "personal_setup"]
                    .iter()
                    .any(|name| key == *name)
                    || ["channels__", "results__", "serve__", "store__"]
                        .iter()
                        .any(|table| key.starts_with(table)))
                    && is_set(key.as_str())
            })
            .split("__");
        let mut layered = from_file.merge(variables).merge(Serialized::defaults(flags));
        if let Some(address) = &flags.listen {
            layered = layered.merge(("channels.http.listen", address));
        }
        Self {
            require_proof: settings.require_proof,
            personal_setup: settings.personal_setup,
            results: settings.results,
            serve: settings.serve,
            store: settings.store,
            log: settings.log,
            log_format: settings.log_format,
            channels: settings.channels,
            ..
        } = extract(&layered, "a GLAS_ variable")?;

        let in_file = settings.catalogs.iter().map(|folder| match folder.strip_prefix("~") {
            Ok(below_home) => Ok(user_home()?.join(below_home)),
            Err(_) => Ok(folders.config.join(folder)),
        });
        let in_flags = flags.catalogs.iter().map(|folder| Ok(std::path::absolute(folder)?));
        settings.catalogs =
            in_file.chain(catalogs_variable()).chain(in_flags).collect::<Result<_>>()?;
        settings.file = file;
        settings.log_level()?;
        for id in settings.channels.keys() {
            let extension = registry
                .get(Kind::Channel, id)
                .map_err(|error| error.context(settings.table(id)).recode(Code::BAD_REQUEST))?;
            settings.channel(extension)?;
        }
        Ok(settings)
    }

    pub(crate) fn log_level(&self) -> Result<Option<LevelFilter>> {
        self.log.as_deref().map(str::parse).transpose().map_err(|_| {
            Error::new(Code::BAD_REQUEST, "the `log` setting is not a level").hint(
                "give `log`, GLAS_LOG or --log one of off, error, warn, info, debug and trace",
            )
        })
    }

    pub(crate) fn has_table_for(&self, channel: &Extension) -> bool {
        self.channels.contains_key(channel.id)
    }

    /// Builds a channel from its table, which may be absent.
    pub(crate) fn channel(&self, extension: &Extension) -> Result<Arc<dyn Channel>> {
        let (path, cause) = match extension.build(self.channels.get(extension.id)) {
            Ok(Instance::Channel(channel)) => return Ok(channel),
            Ok(_) => {
                return Err(Error::new(Code::INTERNAL, format!("{extension:?} is no channel")));
            }
            Err(ConfigFault::Value { path, cause }) => (path, cause),
            // Serde's other messages quote the value, which may be a secret.
            Err(ConfigFault::Shape { path, detail }) => {
                let names_a_key =
                    ["unknown field", "missing field"].iter().any(|s| detail.starts_with(s));
                (path, if names_a_key { detail } else { "the value does not fit".to_owned() })
            }
        };
        let key = [extension.id.to_owned()].into_iter().chain(path).collect::<Vec<_>>().join(".");
        Err(Error::new(Code::BAD_REQUEST, cause).context(self.table(&key)).hint(
            "`glas-harness extensions --json` gives each extension's config as a JSON Schema",
        ))
    }

    fn table(&self, key: &str) -> String {
        format!("`channels.{key}`, in {}, a GLAS_ variable or a flag", self.file.display())
    }
}

fn extract(figment: &Figment, source: &str) -> Result<Settings> {
    figment.extract().map_err(|error| {
        // A syntax error comes with the line, which may hold a secret.
        let cause = error.kind.to_string();
        let is_excerpt = |line: &str| {
            line.trim_start_matches(|c: char| c == ' ' || c.is_ascii_digit()).starts_with('|')
        };
        let cause = cause.lines().filter(|line| !is_excerpt(line)).collect::<Vec<_>>().join(": ");
        let is_url = error.path.first().is_some_and(|key| key == "store") && cause.contains("://");
        let cause = if is_url { "the URL belongs in `url`, under `[store]`".to_owned() } else { cause };
        let key = error.path.first().map(|key| format!(", at `{key}`")).unwrap_or_default();
        Error::new(Code::BAD_REQUEST, format!("{source}{key}: {cause}"))
            .hint("the settings are `catalogs = [\"DIR\"]`, `log = \"LEVEL\"`, `log_format = \"json\"`, `require_proof = true`, `personal_setup = false`, `[results]`, `[serve]`, `[store]` and `[channels.ID]`")
    })
}

/// `GLAS_CATALOGS`, written as `PATH` is. Only a flag may lead into the current folder.
fn catalogs_variable() -> Vec<Result<PathBuf>> {
    let value = std::env::var_os("GLAS_CATALOGS").unwrap_or_default();
    let folders = std::env::split_paths(&value).filter(|folder| folder != Path::new(""));
    let absolute = |folder: PathBuf| {
        Some(folder).filter(|folder| folder.is_absolute()).ok_or_else(|| {
            Error::new(Code::BAD_REQUEST, "GLAS_CATALOGS names a relative path")
                .hint("give whole paths, separated by `:`, or use --catalog")
        })
    };
    folders.map(absolute).collect()
}
