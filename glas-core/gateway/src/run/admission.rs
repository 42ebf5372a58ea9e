//! Accepting a request: who asks, whether it is a repeat, and the run that it becomes.

use std::sync::Arc;

use glas_catalog::Resolved;
use glas_core::actor::{Actor, ActorType, Caller};
use glas_core::approval::ApprovalMode;
use glas_core::digest::Digest;
use glas_core::event::Event;
use glas_core::evidence::{Enforcement, ProfileEvidence};
use glas_core::harness::{RunOptions, Started};
use glas_core::journal::Act;
use glas_core::request::ExecutionRequest;
use glas_core::{Code, Error, Result};
use glas_store::{Busy, StoredRun};
use tokio::sync::mpsc;

use super::opening::{announce_proof_attempt, blank_evidence, pin, profile_evidence};
use super::proposal::Proposed;
use super::secrets::withheld;
use super::{Held, Run, Selection};
use crate::audience::Audience;
use crate::credentials::Secrets;
use crate::ownership::Owned;
use crate::prove::Trial;
use crate::recorder::Recorder;
use crate::{Gateway, access};

impl Gateway {
    pub(crate) async fn admit(
        &self,
        caller: &Caller,
        mut request: ExecutionRequest,
        options: RunOptions,
        proposed: Option<&Proposed>,
    ) -> Result<Started> {
        request.validate()?;
        let actor = access::acting_as(caller, request.actor.take())?;
        request.actor = Some(actor.clone());
        access::check_repo(caller, request.repo.as_deref())?;
        access::check_url(caller, request.repo_url.as_deref())?;
        if let Some(started) = self.repeat(caller, &actor, &request).await? {
            return Ok(started);
        }
        let started = Box::pin(self.begin(caller, &actor, &request, options, None, proposed)).await;
        // Another process may have used the key since the first look.
        if started.is_err()
            && let Some(started) = self.repeat(caller, &actor, &request).await?
        {
            return Ok(started);
        }
        started
    }

    /// The run that this request's idempotency key already names.
    async fn repeat(
        &self,
        caller: &Caller,
        actor: &Actor,
        request: &ExecutionRequest,
    ) -> Result<Option<Started>> {
        let (actor, Some(key)) = (actor.clone(), key_digest(request)) else { return Ok(None) };
        let Some(first) = self.store.read(move |store| store.run_with_key(&actor, &key)).await?
        else {
            return Ok(None);
        };
        let run_id = first.evidence.run_id;
        if first.request_digest != Digest::of_json(request)? {
            let cause =
                format!("the idempotency key was already used for another request, in {run_id}");
            return Err(
                Error::new(Code::BAD_REQUEST, cause).hint("give each request a key of its own")
            );
        }
        self.check_reach_of(caller, &first.session_id).await?;
        let (sender, events) = mpsc::unbounded_channel();
        let (gateway, id) = (self.clone(), run_id.clone());
        tokio::spawn(async move {
            let evidence = gateway.wait_for_end(&id).await;
            sender.send(
                evidence
                    .map_or_else(Event::Aborted, |evidence| Event::Finished(Box::new(evidence))),
            )
        });
        Ok(Some(Started { run_id, events }))
    }

    /// With a `trial`, the run is that of a proof.
    pub(crate) async fn begin(
        &self,
        caller: &Caller,
        actor: &Actor,
        request: &ExecutionRequest,
        options: RunOptions,
        trial: Option<&Trial>,
        proposed: Option<&Proposed>,
    ) -> Result<Started> {
        let catalog = self.catalog()?;
        let ticket = self.traffic.ticket()?;
        let Owned { stored: mut session, claim } = match &request.session_id {
            Some(id) => self.continue_session(caller, id, request).await?,
            None => self.new_session(actor, request).await?,
        };
        let mut evidence = blank_evidence(actor, request, &session.session)?;
        let mut resolved = catalog.resolve(&session.session.profile_ref);
        match (&mut resolved, trial) {
            // A proof tries the sandbox that everyone else gets.
            (Ok(resolved), Some(trial)) => trial.adapt(resolved)?,
            (Ok(resolved), None) if crate::sandboxes::is_main(caller, actor) => {
                resolved.exempt_as_main();
            }
            _ => {}
        }
        evidence.profile = match &resolved {
            Ok(resolved) => profile_evidence(resolved),
            Err(refusal) => ProfileEvidence {
                reference: refusal.reference.clone().unwrap_or(evidence.profile.reference),
                digest: None,
                readiness: refusal.readiness,
            },
        };
        let repo = session.session.repo.clone();
        access::check_reach(caller, &evidence.profile.reference, &session.session)?;
        self.fit_session(&mut session, request, proposed).await?;
        let (mut tool_profile, mut pinned) = (None, None);
        if let Ok(resolved) = &resolved {
            check_approval_mode(options.approvals, caller, actor, resolved)?;
            check_extras(request, caller, resolved)?;
            tool_profile = Some(serde_json::to_value(&resolved.toolset.profile)?);
            pinned = Some(pin(resolved)?);
        }
        let selection = match (resolved, proposed) {
            (Ok(resolved), Some(call)) => {
                self.select_for(call, catalog, resolved, repo.as_deref()).await
            }
            (Ok(resolved), None) => {
                self.select(catalog, resolved, repo.as_deref(), trial, &mut evidence).await
            }
            (Err(refusal), _) => Err(refusal.error),
        };

        let masker = selection
            .as_ref()
            .map_or(&Secrets::default(), |selection| &selection.secrets)
            .masker(Some(catalog))?;
        let mut safe = request.clone();
        masker.string(&mut safe.title);
        masker.string(&mut safe.description);
        let shown = match &selection {
            Ok(selection) if selection.awaits_secrets() => withheld(request),
            _ => safe.clone(),
        };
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
        // Declared after the claim, so that an error drops it first.
        let mut ticket = ticket;
        let (sender, events) = mpsc::unbounded_channel();
        let audience = Audience::new(sender, ticket.register(&stored.session_id, &run_id));
        let recorder = Arc::new(
            Recorder::new(&self.store, &stored, actor, masker)
                .live(audience, session.session.state),
        );
        let run = Run {
            gateway: self.clone(),
            recorder,
            stored,
            session,
            request: safe,
            caller: caller.clone(),
            approvals: options.approvals,
            parent: None,
            proposed: proposed.cloned(),
            held: Held::default(),
        };
        let version =
            selection.as_ref().ok().and_then(|chosen| chosen.installation.version.clone());
        run.record_start(shown, pinned, trial.map(|trial| trial.started(version))).await?;
        if let (Ok(Selection { resolved, .. }), None, None) = (&selection, trial, proposed) {
            announce_proof_attempt(&run.recorder, resolved);
        }
        tokio::spawn(run.drive(selection, claim, ticket));
        Ok(Started { run_id, events })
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

/// What a request asks for beyond its text must be something that the profile can do.
fn check_extras(request: &ExecutionRequest, caller: &Caller, resolved: &Resolved) -> Result<()> {
    let mediated = resolved.rein.describe().enforcement == Enforcement::Mediated;
    let (cause, fix) = if request.plan == Some(false) && caller.actor.kind != ActorType::Adm {
        ("only a person can turn plan mode off", "leave `plan` out")
    } else if request.compact && !mediated {
        ("this profile's agent compacts its conversation by itself", "go on with the session")
    } else if !request.images.is_empty() && !mediated {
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
