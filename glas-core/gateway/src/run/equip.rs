//! Putting together what a rein gets: its task, its two doors, and the ways out of its sandbox.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use glas_catalog::Resolved;
use glas_core::evidence::Enforcement;
use glas_core::id::new_id;
use glas_core::memory::{Memory, Scope, ScopeKind};
use glas_core::outside::Relay;
use glas_core::rein::Task;
use glas_core::session::SessionState;
use glas_core::workspace::Listener;
use glas_core::{Code, Error, Result};
use glas_model::{Endpoint, LlamaServer};
use tokio::sync::watch;

use super::budget::Budget;
use super::context::Context;
use super::meter::Meter;
use super::model::Model;
use super::outside::{Agent, Gate, Outside, earlier_amendments};
use super::setup::Site;
use super::subagent::{Parent, Room};
use super::toolbox::Toolbox;
use super::{Run, Selection, resume, route};
use crate::door::asking::Asker;
use crate::door::judge::Judge;
use crate::door::notes::Notes;
use crate::door::{Door, Elevation};
use crate::network;
use glas_core::journal::ModelLoaded;

const READ_ONLY: &str = "The workspace is read-only: a change to it fails, or is rolled back.";
const DELIVERY: &str = "The workspace is a copy of the user's repo, with their uncommitted changes; \
    commit only your own. The user gets the files that you change and the commits that you make. \
    A file that git ignores reaches them only if you wrote it with a file tool, moved it there or \
    added it to git. Other ignored files, such as build output, are left behind.";
const PLAN_MODE: &str = "Plan mode is on: every call that would change anything is denied, shell commands too. \
    Read and search, then propose a plan, with exit_plan_mode if you have that tool.";

impl Run {
    /// Runs the rein beside the relay and the proxy, all of which stop when this is dropped.
    pub(super) async fn run_rein(
        &mut self,
        selection: Selection,
        site: Site,
        wakes: watch::Receiver<()>,
    ) -> Result<String> {
        let endpoint = self.endpoint(&selection).await?;
        let own = Arc::new(self.as_parent(selection, site, wakes, Some(endpoint.clone())).await?);
        let (resolved, mut proxy) = (&own.selection.resolved, None);
        if self.held.workspace.is_some() {
            let traits = resolved.provider.describe();
            proxy = network::open(&*own.site.workspace, &traits, &self.recorder, &own.authority)
                .await?;
        }
        let work = async {
            let meter = Meter::new(
                Arc::clone(&self.recorder),
                own.budget.clone(),
                Arc::clone(&own.call_ids),
            );
            let model = Model::new(meter, endpoint);
            let mut door = self.door(&own);
            let toolbox = self.open_backends(&mut door, resolved.protocol).await;
            let (door, toolbox) = (Arc::new(door), Arc::new(toolbox));
            let (outside, listener) =
                self.outside(resolved, &door, &toolbox, &model).await?.unzip();
            self.recorder.enter(SessionState::Processing);
            let task = self.task(resolved, &door, &toolbox).await?;
            let context = Arc::new(Context::new(task, door, toolbox, model, outside));
            let relay = context.outside.as_ref().zip(listener.flatten());
            let relay =
                relay.map(|(outside, listener)| Gate::serve(outside, &context.model, listener));
            let summary = beside(relay, resolved.rein.run(context.clone())).await?;
            Ok((summary, context))
        };
        let (summary, context) = beside(proxy.map(network::Proxy::serve), work).await?;
        context.finish(self.held.workspace.is_some()).await?;
        Ok(summary)
    }

    /// What this run shares with its subagents, much of which it got from its own parent.
    pub(super) async fn as_parent(
        &self,
        selection: Selection,
        site: Site,
        wakes: watch::Receiver<()>,
        endpoint: Option<Endpoint>,
    ) -> Result<Parent> {
        let (above, resolved) = (self.parent.as_deref(), &selection.resolved);
        let call_ids = match (above, &self.request.session_id) {
            (Some(above), _) => Arc::clone(&above.call_ids),
            (None, None) => Arc::default(),
            (None, Some(_)) => {
                let id = self.recorder.session_id.clone();
                let used = self.gateway.store.read(move |store| store.call_ids(&id)).await?;
                Arc::new(Mutex::new(HashSet::from_iter(used)))
            }
        };
        Ok(Parent {
            gateway: self.gateway.clone(),
            recorder: Arc::clone(&self.recorder),
            session: self.session.clone(),
            request: self.request.clone(),
            caller: self.caller.clone(),
            approvals: self.approvals,
            endpoint,
            authority: self.authority(resolved),
            budget: Budget::new(&resolved.profile, above.map(|above| &above.budget)),
            call_ids,
            planning: above.map_or_else(
                || Arc::new(self.session.session.planning.into()),
                |above| Arc::clone(&above.planning),
            ),
            room: Room::new(resolved, above.map(|above| &above.room)),
            children: Arc::clone(&self.held.children),
            wakes,
            site,
            selection,
        })
    }

    async fn endpoint(&mut self, selection: &Selection) -> Result<Endpoint> {
        let (folders, resolved) = (&self.gateway.folders, &selection.resolved);
        if let Some(above) =
            self.parent.as_ref().filter(|above| above.selection.resolved.digest == resolved.digest)
            && let Some(endpoint) = &above.endpoint
        {
            return Ok(endpoint.clone());
        }
        if let Some(config) = route::managed_server(resolved, folders.data()) {
            self.recorder
                .notice(&format!("starting llama-server with {}", config.model_file.display()));
            let scratch = folders.make_scratch(&self.recorder.run_id, "model")?;
            let server =
                self.held.model_server.insert(LlamaServer::start(&config, &scratch).await?);
            self.recorder.post_record(ModelLoaded { model_hash: server.model_hash().clone() })?;
        }
        route::endpoint(resolved, &selection.secrets, self.held.model_server.as_ref())
    }

    pub(super) fn door(&self, own: &Arc<Parent>) -> Door {
        let (recorder, resolved) = (&self.recorder, &own.selection.resolved);
        let (toolset, elevated) = (&resolved.toolset, resolved.toolset.profile.elevated.as_ref());
        let pins = if self.parent.is_some() { BTreeMap::new() } else { self.session.pins.clone() };
        Door {
            recorder: Arc::clone(recorder),
            judge: Judge::new(toolset.clone(), recorder.actor.clone()).within(&own.authority),
            asker: Asker {
                store: self.gateway.store.clone(),
                recorder: Arc::clone(recorder),
                mode: self.approvals,
                caller: self.caller.clone(),
                policy_digest: toolset.digest.clone(),
                timeout: Duration::from_secs(toolset.profile.approval_timeout_seconds),
                wakes: own.wakes.clone(),
                granted: Mutex::default(),
            },
            effects: own.site.effects.clone(),
            elevation: Elevation {
                folders: Arc::clone(&self.gateway.folders),
                run_id: recorder.run_id.clone(),
                env: elevated.map(|elevated| elevated.env.clone()).unwrap_or_default(),
                isolated: resolved.provider.describe().isolated,
                repo: self.session.session.repo.clone(),
            },
            notes: Notes {
                recorder: Arc::clone(recorder),
                pins: Mutex::new(pins),
                planning: Arc::clone(&own.planning),
                memory: self.memory(resolved),
            },
            // What the relay passes on of a result is its text.
            vision: resolved.profile.model.vision
                && resolved.rein.describe().enforcement == Enforcement::Mediated,
            secrets: own.selection.secrets.clone(),
            workspace: Arc::clone(&own.site.workspace),
            parent: Arc::clone(own),
            proposed: self.proposed.clone(),
        }
    }

    fn memory(&self, resolved: &Resolved) -> Result<(Arc<dyn Memory>, Scope)> {
        let none =
            |why: &str| Error::new(Code::TOOL_FAILED, format!("this run has no memory: {why}"));
        let (memory, choice) = resolved
            .memory
            .clone()
            .zip(resolved.profile.memory.as_ref())
            .ok_or_else(|| none("its profile sets no `memory`"))?;
        let session = &self.session.session;
        let url = session.remote.as_ref().map(|remote| remote.url.clone());
        let repo = session.repo.as_ref().map(|repo| repo.to_string_lossy().into_owned()).or(url);
        let owner = match (choice.scope, repo) {
            (ScopeKind::Actor, _) => self.recorder.actor.to_string(),
            (ScopeKind::Profile, _) => resolved.profile.id.clone(),
            (ScopeKind::Repo, Some(repo)) => repo,
            (kind, _) => return Err(none(&format!("it is kept by {kind}, and the run has none"))),
        };
        Ok((memory, Scope::new(&self.gateway.folders.public(), choice.scope, owner)))
    }

    async fn task(&self, resolved: &Resolved, door: &Door, toolbox: &Toolbox) -> Result<Task> {
        let (request, model) = (&self.request, &resolved.profile.model);
        let documents = resolved.instructions.iter().map(|document| document.text.clone());
        let mut task = Task::default();
        task.title.clone_from(&request.title);
        task.description.clone_from(&request.description);
        task.images.clone_from(&request.images);
        task.compact_only = request.compact;
        let served = self.held.model_server.as_ref().and_then(LlamaServer::context_window);
        task.context_window = model.context_window.or(served);
        task.max_output_tokens = model.max_output_tokens;
        task.instructions = documents.chain(toolbox.briefings.iter().cloned()).collect();
        task.text_tool_calls = model.text_tool_calls;
        if self.parent.is_none() {
            task.news.clone_from(&self.session.handover.news);
            if request.plan == Some(false) && door.notes.is_planning() {
                task.news.push("A person has turned plan mode off.".into());
            }
            request.plan.map_or(Ok(()), |on| door.notes.set_planning(on))?;
            task.settled_calls = resume::settle_calls(door, &self.session.handover).await?;
        }
        if door.judge.authority.is_read_only() {
            task.instructions.push(READ_ONLY.to_owned());
        } else if self.stored.evidence.source.is_some() {
            task.instructions.push(DELIVERY.to_owned());
        }
        task.news.extend(door.notes.is_planning().then(|| PLAN_MODE.to_owned()));
        Ok(task)
    }

    /// For an agent that executes its own tools; and for a gated one, where its relay listens.
    async fn outside(
        &self,
        resolved: &Resolved,
        door: &Arc<Door>,
        toolbox: &Arc<Toolbox>,
        model: &Model,
    ) -> Result<Option<(Outside, Option<Box<dyn Listener>>)>> {
        let Some(state_folder) = self.agent_state(resolved) else { return Ok(None) };
        let (profile, endpoint) = (&resolved.profile, &model.endpoint);
        let (mut relay, mut listener, mut amendments) = (None, None, HashMap::new());
        if resolved.rein.describe().enforcement == Enforcement::Gated {
            let port = listener.insert(door.workspace.listen().await?).port();
            relay = Some(Relay {
                origin: format!("http://127.0.0.1:{port}"),
                key: new_id("glas_placeholder")?,
                subscription: endpoint.subscription,
                protocol: endpoint.protocol,
                model: endpoint.model.clone(),
                context_window: profile.model.context_window,
                max_output_tokens: profile.model.max_output_tokens,
            });
            let id = self.recorder.session_id.clone();
            amendments =
                self.gateway.store.read(move |store| earlier_amendments(store, &id)).await?;
        }
        let secret = |(name, id): (&String, &String)| {
            Ok((name.clone(), door.secrets.get(id, &profile.credential_routes)?))
        };
        let agent = Agent {
            rein: Arc::clone(&resolved.rein),
            route: profile.rein.id.clone(),
            relay,
            state_folder,
            handed_over: profile.rein.credentials.iter().map(secret).collect::<Result<_>>()?,
            added: toolbox
                .specs
                .iter()
                .filter(|spec| resolved.lends(&spec.name))
                .cloned()
                .collect(),
            toolbox: Arc::clone(toolbox),
        };
        Ok(Some((Outside::new(Arc::clone(door), agent, amendments), listener)))
    }
}

/// `work`, unless a `service` that it depends on fails first.
async fn beside<T>(
    service: Option<impl Future<Output = Error>>,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    let Some(service) = service else { return work.await };
    tokio::select! {
        biased;
        error = Box::pin(service) => Err(error),
        result = work => result,
    }
}
