//! Accepting a request: who asks, whether it is a repeat, and the run that it becomes.

pub(super) mod continuation;
pub(super) mod opening;
pub(super) mod proposal;
mod proposal_session;
mod session;

use std::sync::Arc;

use glas_catalog::{Refusal, Resolved};
use glas_core::actor::{Actor, ActorType, Caller};
use glas_core::approval::ApprovalMode;
use glas_core::chat::ChatTurn;
use glas_core::digest::Digest;
use glas_core::event::Event;
use glas_core::evidence::{Enforcement, ProfileEvidence};
use glas_core::harness::{RunOptions, Started};
use glas_core::journal::Act;
use glas_core::request::ExecutionRequest;
use glas_core::{Code, Error, Result, Timestamp};
use glas_journal::{EventSink, Recorder};
use glas_store::{Busy, Claim, StoredRun};
use tokio::sync::{mpsc, watch};

use self::opening::{announce_proof_attempt, blank_evidence, pin, profile_evidence};
use self::proposal_session::{drop_unused, fit_session};
use self::session::{continue_session, new_session};
use super::accepted::{AcceptedRun, RunHost, RunKind};
use super::lifecycle::ActiveRun;
use super::selection::Selection;
use super::stop::StopListener;
use crate::access;
use crate::credentials::Secrets;
use crate::queue::QueueSlot;
use crate::sandboxes::{Sandboxes, Series};
use crate::sessions::{OwnedSession, Sessions};

/// A valid request that its caller may make.
pub(super) struct Admission<'a> {
    host: &'a Arc<RunHost>,
    sessions: &'a Arc<Sessions>,
    caller: &'a Caller,
    actor: Actor,
    request: ExecutionRequest,
    options: RunOptions,
    chat: ChatTurn,
    kind: RunKind,
    series: Option<Arc<Series>>,
    /// Whether it goes on after an answer, and so takes its turn before new runs.
    is_answered: bool,
}

impl<'a> Admission<'a> {
    pub(super) fn new(
        host: &'a Arc<RunHost>,
        sessions: &'a Arc<Sessions>,
        caller: &'a Caller,
        mut request: ExecutionRequest,
        options: RunOptions,
        kind: RunKind,
    ) -> Result<Self> {
        request.validate()?;
        let actor = access::acting_as(caller, request.actor.take())?;
        request.actor = Some(actor.clone());
        access::check_repo(caller, request.repo.as_deref())?;
        access::check_url(caller, request.repo_url.as_deref())?;
        Ok(Self {
            host,
            sessions,
            caller,
            actor,
            request,
            options,
            chat: ChatTurn::default(),
            kind,
            series: None,
            is_answered: false,
        })
    }

    pub(super) fn in_series(self, series: &Arc<Series>) -> Self {
        Self { series: Some(Arc::clone(series)), ..self }
    }

    pub(super) fn with_chat(self, chat: ChatTurn) -> Self {
        Self { chat, ..self }
    }

    pub(super) fn after_an_answer(self, series: Option<&Arc<Series>>) -> Self {
        Self { series: series.cloned(), is_answered: true, ..self }
    }

    /// Starts the run, unless the request's idempotency key already names one.
    pub(super) async fn admit(self) -> Result<Started> {
        if let Some(started) = self.earlier_run().await? {
            return Ok(started);
        }
        let started = Box::pin(self.begin()).await;
        // Another process may have used the key since the first look.
        if started.is_err()
            && let Some(started) = self.earlier_run().await?
        {
            return Ok(started);
        }
        started
    }

    async fn earlier_run(&self) -> Result<Option<Started>> {
        let (actor, Some(key)) = (self.actor.clone(), key_digest(&self.request)) else {
            return Ok(None);
        };
        let found = self.host.storage.store().read(move |store| store.run_with_key(&actor, &key));
        let Some(first) = found.await? else { return Ok(None) };
        let run_id = first.evidence.run_id;
        if first.request_digest != Digest::of_json(&self.request)? {
            let cause =
                format!("the idempotency key was already used for another request, in {run_id}");
            return Err(
                Error::new(Code::BAD_REQUEST, cause).hint("give each request a key of its own")
            );
        }
        self.sessions.check_reach(self.caller, &first.session_id).await?;
        let (sender, events) = mpsc::unbounded_channel();
        let (sessions, id) = (Arc::clone(self.sessions), run_id.clone());
        tokio::spawn(async move {
            let evidence = sessions.wait_for_end(&id).await;
            sender.send(
                evidence
                    .map_or_else(Event::Aborted, |evidence| Event::Finished(Box::new(evidence))),
            )
        });
        Ok(Some(Started { run_id, events }))
    }

    /// Takes the session, and records the run. An error means that there is no run. A profile that
    /// cannot run as written is no error here: its run is recorded, and ends as refused.
    async fn begin(&self) -> Result<Started> {
        let Self { host, caller, actor, request, kind, .. } = self;
        let storage = &*host.storage;
        storage.catalog()?;
        let slot = host.queue.take_slot()?;
        let OwnedSession { stored: mut session, claim } = match &request.session_id {
            Some(id) => continue_session(storage, self.sessions, caller, id, request).await?,
            None => new_session(storage, actor, request).await?,
        };
        let mut evidence = blank_evidence(actor, request, &session.session)?;
        let resolved = self.resolve(&session.session.profile_ref)?;
        evidence.profile = match &resolved {
            Ok(resolved) => profile_evidence(resolved),
            Err(refusal) => ProfileEvidence {
                reference: refusal.reference.clone().unwrap_or(evidence.profile.reference),
                digest: None,
                readiness: refusal.readiness,
            },
        };
        access::check_reach(caller, &evidence.profile.reference, &session.session)?;
        Sandboxes::require_no_background(&session, self.series.as_deref())?;
        fit_session(storage, &mut session, request, kind).await?;
        let (mut tool_profile, mut pinned) = (None, None);
        let selection = match resolved {
            Ok(resolved) => {
                check_approval_mode(self.options.approvals, caller, actor, &resolved)?;
                check_extras(request, caller, &resolved)?;
                if let Some(series) = &self.series {
                    series.ports.check(&resolved.provider.describe())?;
                    series.launched.get().map_or(Ok(()), |_| check_interface(&resolved))?;
                }
                tool_profile = Some(serde_json::to_value(&resolved.toolset.profile)?);
                pinned = Some(pin(&resolved)?);
                host.selector
                    .select(resolved, session.session.repo.as_deref(), kind, &mut evidence)
                    .await
            }
            Err(refusal) => Err(refusal.error),
        };

        let masker = storage
            .masker(selection.as_ref().map_or(&Secrets::default(), |chosen| &chosen.secrets))?;
        let mut cleaned = request.clone();
        masker.string(&mut cleaned.title);
        masker.string(&mut cleaned.description);
        let awaits_secrets = selection.as_ref().is_ok_and(Selection::awaits_secrets);
        let shown = if awaits_secrets { request.withheld() } else { cleaned.clone() };
        evidence.title.clone_from(&shown.title);
        if request.session_id.is_none() {
            session.session.title.clone_from(&shown.title);
        }
        let run_id = evidence.run_id.clone();
        session.session.profile_ref.clone_from(&evidence.profile.reference);
        session.session.last_run_id.clone_from(&run_id);
        session.session.updated_at = evidence.started_at;
        session.busy = Some(Busy { run_id: run_id.clone(), act: Act::Run, machine: None });
        let stored = StoredRun {
            evidence,
            session_id: session.session.id.clone(),
            idempotency_key: key_digest(request),
            request_digest: Digest::of_json(request)?,
            tool_profile,
            span: None,
        };
        // It is declared again after the claim, so that an error drops it first.
        let mut slot = slot;
        let (sender, events) = mpsc::unbounded_channel();
        let sink = EventSink::new(sender, slot.register(&stored.session_id, &run_id));
        let recorder = Arc::new(
            Recorder::new(storage.store(), &stored, actor, masker)
                .live(sink, session.session.state),
        );
        let accepted = AcceptedRun {
            host: Arc::clone(host),
            kind: kind.clone(),
            recorder: Arc::clone(&recorder),
            caller: (*caller).clone(),
            approvals: self.options.approvals,
            unattended: self.options.unattended,
            request: cleaned,
            chat: self.chat.clone(),
            session,
            series: self.series.clone(),
            turn: Arc::clone(slot.turn()),
            ends_at: Timestamp::MAX,
        };
        let (run, chosen) = (ActiveRun::new(accepted, stored), selection.as_ref().ok());
        let proof = match kind {
            RunKind::Proof(trial) => {
                Some(trial.started(chosen.and_then(|it| it.installation.version.clone())))
            }
            RunKind::Top | RunKind::Subagent(_) | RunKind::Proposal(_) => None,
        };
        run.record_start(shown, pinned, proof).await?;
        if let (RunKind::Top, Some(chosen)) = (kind, chosen) {
            announce_proof_attempt(&recorder, &chosen.resolved);
        }
        self.spawn(run, recorder, selection, claim, slot);
        Ok(Started { run_id, events })
    }

    /// The inner error is why the profile is refused.
    fn resolve(&self, reference: &str) -> Result<Result<Resolved, Box<Refusal>>> {
        let mut resolved = self.host.storage.catalog()?.resolve(reference);
        match (&mut resolved, &self.kind) {
            // A proof is never exempt, since it must try the sandbox that everyone else gets.
            (Ok(resolved), RunKind::Proof(trial)) => trial.adapt(resolved)?,
            (Ok(resolved), _) if access::is_main(self.caller, &self.actor) => {
                resolved.exempt_as_main();
            }
            _ => {}
        }
        Ok(resolved)
    }

    /// Lets the run wait for its turn, and go on to its end. The session and the slot are given up
    /// before the caller hears of that, so that the caller can start the next run at once.
    fn spawn(
        &self,
        run: ActiveRun,
        recorder: Arc<Recorder>,
        selection: Result<Selection>,
        mut claim: Claim,
        slot: QueueSlot,
    ) {
        let (host, sessions) = (Arc::clone(self.host), Arc::clone(self.sessions));
        let is_first_proposal =
            matches!(self.kind, RunKind::Proposal(_)) && self.request.session_id.is_none();
        let is_answered = self.is_answered;
        tokio::spawn(async move {
            let ready = async {
                let _queued = host.queue.unstarted.add(recorder.run_id());
                let (selection, mut stop) =
                    (selection?, StopListener::of_session(&host, &recorder, &claim)?);
                tokio::select! {
                    biased;
                    () = slot.turn().wait_for(is_answered) => Ok((selection, stop)),
                    error = stop.until_stopped(watch::Sender::new(())) => Err(error),
                }
            };
            let ended = Box::pin(run.conclude(ready.await)).await;
            if let (true, Ok(evidence)) = (is_first_proposal, &ended) {
                claim = Box::pin(drop_unused(&host.storage, &sessions, evidence, claim)).await;
            }
            drop((slot, claim));
            if let Ok(evidence) = &ended {
                let outcome = evidence.outcome.map(tracing::field::display);
                tracing::info!(run_id = evidence.run_id, actor = %evidence.actor, profile = evidence.profile.reference, outcome, "run ended");
            }
            recorder.emit(
                ended.map_or_else(Event::Aborted, |evidence| Event::Finished(Box::new(evidence))),
            );
        });
    }
}

fn key_digest(request: &ExecutionRequest) -> Option<String> {
    request.idempotency_key.as_ref().map(|key| Digest::of(key).to_string())
}

fn check_approval_mode(
    mode: ApprovalMode,
    caller: &Caller,
    actor: &Actor,
    resolved: &Resolved,
) -> Result<()> {
    let cause = match mode {
        ApprovalMode::Yes
            if actor.kind != ActorType::Adm || caller.actor.kind != ActorType::Adm =>
        {
            format!("only a person can approve in advance, and {actor} is not one")
        }
        ApprovalMode::Yes if !resolved.toolset.profile.allow_yes => {
            format!("{} forbids approving in advance", resolved.toolset.reference)
        }
        _ => return Ok(()),
    };
    Err(Error::new(Code::BAD_REQUEST, cause)
        .hint("leave `--yes` out; `--approvals wait` lets a person answer each ask"))
}

fn check_interface(resolved: &Resolved) -> Result<()> {
    if resolved.rein.describe().has_interface {
        return Ok(());
    }
    let id = &resolved.profile.id;
    Err(Error::new(Code::BAD_REQUEST, format!("the agent of {id} has no interface of its own"))
        .hint(format!("talk with it in `glas-harness chat -p {id}`")))
}

/// What a request asks for beyond its text must be something that the profile can do.
fn check_extras(request: &ExecutionRequest, caller: &Caller, resolved: &Resolved) -> Result<()> {
    let mediated = resolved.rein.describe().enforcement == Enforcement::Mediated;
    let (cause, fix) = if request.plan == Some(false) && caller.actor.kind != ActorType::Adm {
        ("only a person can turn plan mode off", "leave `plan` out")
    } else if request.compact && !mediated {
        ("this profile's agent compacts its conversation by itself", "go on with the session")
    } else if !request.images.is_empty() && !resolved.rein.describe().takes_images {
        (
            "this profile's agent cannot be given images",
            "put them in the repo and name them, or use the native rein",
        )
    } else if !request.images.is_empty() && !resolved.profile.model.vision {
        (
            "this profile's model is not shown images",
            "set `model.vision: true` in the profile, if the model has vision",
        )
    } else {
        return Ok(());
    };
    Err(Error::new(Code::BAD_REQUEST, cause).hint(fix))
}
