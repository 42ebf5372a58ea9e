//! The [`RunSeries`] that the command line holds.

use std::sync::Arc;

use glas_core::actor::Caller;
use glas_core::channel::COMMAND_LINE;
use glas_core::chat::{ChatTurn, ProfileSwitch};
use glas_core::harness::{RunOptions, Started};
use glas_core::launch::{Launch, LaunchOptions};
use glas_core::request::ExecutionRequest;
use glas_core::series::{PublishedPort, RunSeries, SeriesOptions};
use glas_core::setup::SlashCommand;
use glas_core::{Code, Error, Result, async_trait};

use super::{Gateway, launch};
use crate::access;
use crate::sandboxes::Series;

#[derive(Clone)]
pub(super) struct OpenSeries {
    pub(super) gateway: Gateway,
    pub(super) series: Arc<Series>,
}

impl OpenSeries {
    pub(super) async fn open(
        gateway: &Gateway,
        caller: &Caller,
        options: &SeriesOptions,
    ) -> Result<Self> {
        require_command_line(caller)?;
        let series = gateway.sandboxes.open_series(options).await?;
        if let Some(folders) = options.personal.clone().filter(|_| gateway.personal_setup) {
            series.setup.belongs_to(caller.actor.clone(), folders);
        }
        Ok(Self { gateway: gateway.clone(), series })
    }
}

#[async_trait]
impl RunSeries for OpenSeries {
    fn ports(&self) -> &[PublishedPort] {
        self.series.ports.published()
    }

    async fn start(
        &self,
        caller: &Caller,
        request: ExecutionRequest,
        options: RunOptions,
    ) -> Result<Started> {
        self.start_turn(caller, request, options, ChatTurn::default()).await
    }

    async fn start_turn(
        &self,
        caller: &Caller,
        request: ExecutionRequest,
        options: RunOptions,
        turn: ChatTurn,
    ) -> Result<Started> {
        require_command_line(caller)?;
        let actor = request.actor.as_ref().unwrap_or(&caller.actor);
        if turn.command.is_some() && !access::is_main(caller, actor) {
            let cause = format!("only a person can run a command directly, and {actor} is not one");
            return Err(Error::new(Code::FORBIDDEN, cause).hint("ask the agent to run it"));
        }
        if let Some(kept) = self.series.kept_for() {
            let names = self.gateway.sessions.names();
            let next = match &request.session_id {
                Some(name) => Some(names.session_to_change(caller, name).await?.session.id),
                None => None,
            };
            if next != Some(kept) {
                self.stop_background().await?;
            }
        }
        self.gateway.runs.start_in(&self.series, caller, request, options, turn).await
    }

    async fn clear(&self, caller: &Caller, session_id: &str) -> Result<()> {
        require_command_line(caller)?;
        self.gateway.sessions.clear(caller, session_id, &self.series).await
    }

    async fn switch_profile(
        &self,
        caller: &Caller,
        session_id: Option<&str>,
        profile_ref: &str,
    ) -> Result<ProfileSwitch> {
        require_command_line(caller)?;
        let Gateway { runs, sessions, storage, .. } = &self.gateway;
        let profile_ref = &storage.catalog()?.full_name(profile_ref);
        Box::pin(runs.check_profile(profile_ref)).await?;
        let to = storage.catalog()?.resolve(profile_ref).map_err(|refusal| refusal.error)?;
        match session_id {
            Some(id) => Box::pin(sessions.switch_profile(caller, id, &to, &self.series)).await,
            None => Ok(ProfileSwitch {
                reference: to.reference,
                keeps_conversation: true,
                notes: Vec::new(),
            }),
        }
    }

    async fn launch(
        &self,
        caller: &Caller,
        request: ExecutionRequest,
        options: RunOptions,
        terminal: LaunchOptions,
    ) -> Result<Launch> {
        require_command_line(caller)?;
        launch::start(self.clone(), caller, (request, options), terminal)
    }

    async fn slash_commands(
        &self,
        caller: &Caller,
        request: &ExecutionRequest,
    ) -> Result<Vec<SlashCommand>> {
        require_command_line(caller)?;
        let Gateway { storage, sessions, .. } = &self.gateway;
        let session = match &request.session_id {
            Some(name) => Some(sessions.names().session_to_read(caller, name).await?.session),
            None => None,
        };
        Box::pin(crate::run::slash_commands(storage, &self.series, caller, request, session)).await
    }

    async fn continuation(&self, caller: &Caller, run: &str) -> Result<Option<Started>> {
        require_command_line(caller)?;
        self.gateway.continuing().after(caller, run, Some(&self.series)).await
    }

    async fn stop_background(&self) -> Result<Vec<String>> {
        let Gateway { sessions, sandboxes, .. } = &self.gateway;
        let Some(id) = self.series.kept_for() else { return Ok(Vec::new()) };
        match sessions.own(&id).await {
            Ok(mut owned) => Ok(sandboxes.stop_background(&mut owned.stored, None).await?.all()),
            Err(error) => {
                sandboxes.destroy_kept(&id).await;
                let doing = "the background commands were stopped, and the next command checks their changes";
                Err(error.context(doing))
            }
        }
    }
}

fn require_command_line(caller: &Caller) -> Result<()> {
    if caller.channel == COMMAND_LINE && caller.limits.is_none() {
        return Ok(());
    }
    Err(Error::new(Code::FORBIDDEN, "only the command line publishes ports and keeps commands")
        .hint("use `glas-harness chat` or `run` on that machine"))
}
