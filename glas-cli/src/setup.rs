//! What a command starts from: the folders, the settings, the extensions and the catalog's sources.

use glas_catalog::{Catalog, Sources};
use glas_core::Result;
use glas_core::actor::{Actor, ActorType};
use glas_core::folders::Folders;
use glas_core::registry::{Extension, Kind, Registry};
use glas_gateway::{Gateway, GatewayConfig, Hosted};

use crate::Cli;
use crate::folders;
use crate::settings::{Flags, Settings};

pub(crate) struct Setup {
    pub folders: Folders,
    pub settings: Settings,
    pub registry: Registry,
    sources: Sources,
}

impl Setup {
    pub(crate) fn new(cli: &Cli, registry: Registry, flags: &Flags) -> Result<Self> {
        let folders = folders::find(cli.home.as_deref())?;
        let settings = Settings::load(&folders, flags, &registry)?;
        let sources = Sources {
            user: Some(folders::user_catalog(&folders)),
            extra: settings.catalogs.clone(),
            embedded: cli.catalog_files.clone(),
        };
        Ok(Self { folders, settings, registry, sources })
    }

    pub(crate) fn catalog(&self) -> Result<Catalog> {
        Catalog::load(&self.sources, &self.registry)
    }

    /// The channels that the settings have a table for, and those that are wanted `anyway`.
    pub(crate) fn channels(&self, anyway: impl Fn(&Extension) -> bool) -> Result<Vec<Hosted>> {
        let all = self.registry.iter().filter(|extension| extension.kind() == Kind::Channel);
        all.filter(|channel| self.settings.has_table_for(channel) || anyway(channel))
            .map(|channel| Ok((channel.id, self.settings.channel(channel)?)))
            .collect()
    }

    pub(crate) async fn open(&self) -> Result<Gateway> {
        Gateway::open(self.config()).await
    }

    pub(crate) fn config(&self) -> GatewayConfig {
        GatewayConfig {
            data_dir: self.folders.data.clone(),
            database: self.settings.store.database(),
            config_dir: self.folders.config.clone(),
            registry: self.registry.clone(),
            catalog: self.sources.clone(),
            require_proof: self.settings.require_proof,
            personal_setup: self.settings.personal_setup.unwrap_or(true),
            results: self.settings.results,
        }
    }

    /// Does `work` with a gateway, which is closed however the work ends.
    pub(crate) async fn with_gateway<T>(
        &self,
        work: impl AsyncFnOnce(&Gateway) -> Result<T>,
    ) -> Result<T> {
        let (channels, gateway) = (self.channels(|_| false)?, self.open().await?);
        let result = work(&gateway).await;
        gateway.flush(channels).await;
        gateway.close().await;
        result
    }
}

/// Who started the program. It comes from the uid, since anyone can set `USER`.
pub(crate) fn user() -> Actor {
    let uid = uzers::get_current_uid();
    let name = uzers::get_user_by_uid(uid).map(|user| user.name().to_string_lossy().into_owned());
    Actor { kind: ActorType::Adm, id: name.unwrap_or_else(|| format!("uid-{uid}")) }
}
