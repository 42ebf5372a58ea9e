//! The [`Channel`] that a transport becomes.

use std::sync::Arc;

use glas_core::channel::{Channel, ChannelContext, Invocation, Status};
use glas_core::check::{Finding, Health};
use glas_core::registry::Extension;
use glas_core::{Code, Error, Result, async_trait};

use crate::service::ChatService;
use crate::settings::Settings;
use crate::table::SettingsTable;
use crate::{Transport, pairing};

/// The extension for a transport, with its settings and its `pairing` subcommand. Give it to
/// [`register_extension!`](glas_core::register_extension).
pub fn extension<T: Transport>(summary: &'static str) -> Extension {
    let construct = |table: SettingsTable<T>| {
        let (settings, config) = table.divide()?;
        Ok(ChatChannel::<T> { settings: Arc::new(settings), config })
    };
    Extension::channel(T::ID, summary, construct).commands(|| vec![pairing::command::of(T::ID)])
}

struct ChatChannel<T: Transport> {
    settings: Arc<Settings>,
    config: T::Config,
}

#[async_trait]
impl<T: Transport> Channel for ChatChannel<T> {
    async fn check(&self, context: Arc<dyn ChannelContext>) -> Vec<Finding> {
        let mut findings = vec![match self.check_work(&*context).await {
            Ok(()) => Finding::ok(T::ID, format!("threads run on {}", self.settings.profile)),
            Err(error) => Finding::problem(T::ID, Health::Failed, error),
        }];
        if self.settings.approvers().next().is_none() {
            let error = Error::new(Code::BAD_REQUEST, "nobody can answer an approval in a thread")
                .hint(format!("list senders under `approvers` in [channels.{}]", T::ID));
            findings.push(Finding::problem(T::ID, Health::Warning, error));
        }
        match T::open(&self.config, context).await {
            Ok(transport) => findings.extend(transport.check().await),
            Err(error) => findings.push(Finding::problem(T::ID, Health::Failed, error)),
        }
        findings
    }

    async fn command(&self, invocation: Invocation) -> Result<Status> {
        pairing::command::perform::<T>(&self.settings, &invocation).await
    }

    async fn serve(&self, context: Arc<dyn ChannelContext>) -> Result<()> {
        self.check_work(&*context).await?;
        let transport = T::open(&self.config, Arc::clone(&context)).await?;
        ChatService::serve(transport, Arc::new(self.settings_in(&*context)), context).await
    }
}

impl<T: Transport> ChatChannel<T> {
    /// The settings with the profile's full name, which a sender's limits need.
    fn settings_in(&self, context: &dyn ChannelContext) -> Settings {
        let mut settings = Settings::clone(&self.settings);
        settings.profile = context.harness().full_profile_name(&settings.profile);
        settings
    }

    /// Checks the profile and the repo at start, so that a mistake in them is shown once to the
    /// operator and not to every sender.
    async fn check_work(&self, context: &dyn ChannelContext) -> Result<()> {
        let Settings { profile, repo, .. } = &*self.settings;
        let wrong = |key: &str, cause: &str, fix: &str| {
            let cause = format!("`{key}` in [channels.{}] {cause}", T::ID);
            Err(Error::new(Code::BAD_REQUEST, cause).hint(fix))
        };
        if context
            .harness()
            .profiles(&self.settings_in(context).caller(T::ID, ""))
            .await?
            .is_empty()
        {
            let cause = format!("is {profile}, which is not in the catalog");
            return wrong("profile", &cause, "name one that `glas-harness profiles` lists");
        }
        if repo.as_ref().is_some_and(|repo| !repo.is_dir()) {
            return wrong("repo", "is not a folder", "name the checkout, or leave `repo` out");
        }
        Ok(())
    }
}
