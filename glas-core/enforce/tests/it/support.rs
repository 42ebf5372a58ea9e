//! A session in a scratch folder, and runs in it whose tools act straight on its files.

mod tools;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use glas_checkpoint::{SessionFiles, Source, WantedFiles};
use glas_core::actor::{Actor, Caller};
use glas_core::approval::{Answered, Approval, ApprovalMode, ApprovalStatus};
use glas_core::digest::Digest;
use glas_core::event::Event;
use glas_core::evidence::{ExecutionEvidence, Outcome};
use glas_core::id::new_id;
use glas_core::journal::{Body, Record, ToolFinished, bodies};
use glas_core::outside::MappedCall;
use glas_core::request::ExecutionRequest;
use glas_core::session::{Session, SessionState};
use glas_core::tool::{ToolCall, ToolOutput, ToolResult};
use glas_core::{Code, Error, Timestamp};
use glas_enforce::files::SharedFiles;
use glas_enforce::{
    Approver, ApproverSettings, Authorization, AuthorizedCall, ChangeGuard, Elevation, EndedCall,
    Judge, PipelineParts, PolicyStack, SessionNotes, ToolPipeline, approvals, read_project_file,
};
use glas_journal::{EventSink, Masker, Recorder};
use glas_policy::Policy;
use glas_store::{Chain, Handover, Store, StoredRun, StoredSession};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::sync::{Mutex, broadcast, mpsc, watch};

use self::tools::{Folder, NoServices};

/// A tool profile with every test tool, which allows whatever its `rules` do not name.
pub(crate) fn allowing(rules: &Value) -> Value {
    let mut rules = rules.as_array().unwrap().clone();
    rules.push(
        json!({ "id": "rest", "decision": "allow", "effects": ["read", "write", "execute"] }),
    );
    json!({ "tools": tools::NAMES, "default": "deny", "rules": rules })
}

pub(crate) fn stack(profile: &Value) -> PolicyStack {
    let mut whole = json!({ "contract_version": "1.0", "id": "tools.test", "version": "1.0.0", "require_undo": false });
    whole.as_object_mut().unwrap().extend(profile.as_object().unwrap().clone());
    PolicyStack::new(&Arc::new(Policy::compile(&serde_json::from_value(whole).unwrap()).unwrap()))
}

pub(crate) fn actor() -> Actor {
    "adm:tester".parse().unwrap()
}

pub(crate) fn call(tool: &str, arguments: Value) -> ToolCall {
    ToolCall { id: new_id("call").unwrap(), name: tool.into(), arguments }
}

pub(crate) fn shell(line: &str) -> ToolCall {
    call("run_terminal_cmd", json!({ "command": line }))
}

pub(crate) fn write(path: &str) -> ToolCall {
    call("write_file", json!({ "path": path }))
}

/// It starts with the files `open` and `guarded`, which each hold `old`.
pub(crate) struct TestSession {
    root: TempDir,
    pub(crate) store: Store,
    session: Session,
    wake: watch::Sender<()>,
}

pub(crate) struct TestRun<'a> {
    session: &'a TestSession,
    stored: StoredRun,
    policies: PolicyStack,
    events: Mutex<mpsc::UnboundedReceiver<Event>>,
    pub(crate) recorder: Arc<Recorder>,
    pub(crate) changes: ChangeGuard,
    pub(crate) pipeline: ToolPipeline,
}

impl TestSession {
    pub(crate) async fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        let [source, data, folder] =
            ["source", "data", "session"].map(|name| root.path().join(name));
        for folder in [&source, &data] {
            std::fs::create_dir(folder).unwrap();
        }
        for name in ["open", "guarded"] {
            std::fs::write(source.join(name), "old").unwrap();
        }
        let wanted = WantedFiles { repo: Some(source), ..WantedFiles::default() };
        let guarded = stack(&allowing(&json!([]))).guarded_paths();
        SessionFiles::create(&folder, Source::inspect(wanted).unwrap(), None, guarded).unwrap();
        let session =
            Session::new("ses_test".into(), actor(), "harness.test".into(), "Test".into());
        let stored = StoredSession {
            session: session.clone(),
            listed: true,
            checked: Some(0),
            undone_at: None,
            busy: None,
            handover: Handover::default(),
            pins: BTreeMap::new(),
            proposals: false,
            snapshot: None,
            background: None,
            shown: None,
        };
        let store = Store::open(&data).await.unwrap();
        store.write(&session.id, move |store| store.put_session(&stored)).await.unwrap();
        Self { root, store, session, wake: watch::Sender::default() }
    }

    /// A run that goes on from the checkpoint that the store says policy has passed.
    pub(crate) async fn run(&self, profile: &Value, mode: ApprovalMode) -> TestRun<'_> {
        self.start(stack(profile), mode, None).await
    }

    pub(crate) async fn start(
        &self,
        policies: PolicyStack,
        mode: ApprovalMode,
        parent: Option<&TestRun<'_>>,
    ) -> TestRun<'_> {
        let request = ExecutionRequest::default();
        let mut evidence =
            ExecutionEvidence::new(new_id("run").unwrap(), actor(), &request, &self.session);
        evidence.parent_run_id = parent.map(|parent| parent.recorder.run_id().to_owned());
        let stored = StoredRun {
            evidence,
            session_id: self.session.id.clone(),
            idempotency_key: None,
            request_digest: Digest::of(""),
            tool_profile: None,
            span: None,
        };
        self.put(stored.clone()).await;
        let (sender, events) = mpsc::unbounded_channel();
        let recorder = Recorder::new(&self.store, &stored, &actor(), Masker::default());
        let recorder = Arc::new(
            recorder
                .live(EventSink::new(sender, broadcast::Sender::new(1)), SessionState::Processing),
        );
        let policies = parent.iter().fold(policies, |own, parent| own.within(&parent.policies));
        let changes = if let Some(parent) = parent {
            parent.changes.share(recorder.clone(), &policies).await.unwrap()
        } else {
            let mut files = SessionFiles::open(&self.root.path().join("session")).unwrap();
            files.guard(policies.guarded_paths()).unwrap();
            let (files, checked) = (SharedFiles::new(files, None), self.checked().await);
            ChangeGuard::reopen(recorder.clone(), files, policies.clone(), checked).await.unwrap()
        };
        let settings = ApproverSettings {
            mode,
            caller: Caller::operator(actor(), "test"),
            policy_digest: Digest::of("policy"),
            timeout: Duration::from_hours(1),
            run_ends_at: Timestamp::MAX,
            can_hand_over: parent.is_none(),
            turn: None,
            wakes: self.wake.subscribe(),
        };
        let no_memory = Err(Error::new(Code::TOOL_FAILED, "there is no memory"));
        let pipeline = ToolPipeline::new(PipelineParts {
            recorder: recorder.clone(),
            judge: Judge::new(tools::offered(), policies.clone(), actor()),
            approver: Approver::new(self.store.clone(), recorder.clone(), settings),
            changes: changes.clone(),
            elevation: Elevation::new(BTreeMap::new(), false, Vec::new(), self.root.path().into()),
            notes: SessionNotes::new(recorder.clone(), BTreeMap::new(), Arc::default(), no_memory),
            workspace: Arc::new(Folder::at(&self.path(""))),
            services: Arc::new(NoServices),
            vision: false,
            proposal: None,
        });
        TestRun {
            session: self,
            stored,
            policies,
            events: events.into(),
            recorder,
            changes,
            pipeline,
        }
    }

    pub(crate) fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.root.path().join("session/files").join(name)
    }

    pub(crate) fn log(&self) -> PathBuf {
        self.root.path().join("session/checkpoints")
    }

    pub(crate) fn read(&self, name: &str) -> Option<String> {
        std::fs::read_to_string(self.path(name)).ok()
    }

    /// Changes a file as a program in the sandbox would.
    pub(crate) fn change(&self, name: &str) {
        std::fs::write(self.path(name), new_id("new").unwrap()).unwrap();
    }

    pub(crate) async fn checked(&self) -> u64 {
        self.store.read(|store| store.session("ses_test")).await.unwrap().checked.unwrap()
    }

    async fn put(&self, run: StoredRun) {
        self.store.write(&self.session.id, move |store| store.put_run(&run)).await.unwrap();
    }
}

impl TestRun<'_> {
    pub(crate) async fn call(&self, call: &ToolCall) -> ToolResult {
        self.pipeline.call(call).await.unwrap()
    }

    /// Takes an outside agent's call up to where the agent would run it.
    pub(crate) async fn authorize(&self, id: &str, mapped: MappedCall) -> Authorization {
        let call = ToolCall { id: id.into(), name: "Agent".into(), arguments: json!({}) };
        self.pipeline
            .authorize(self.pipeline.judge_mapped(&call, mapped, "agent").await)
            .await
            .unwrap()
    }

    pub(crate) async fn begin(&self, id: &str, mapped: MappedCall) -> AuthorizedCall {
        match self.authorize(id, mapped).await {
            Authorization::Authorized(call) => call,
            Authorization::Denied(denial) => panic!("{denial:?}"),
        }
    }

    pub(crate) async fn finish(&self, call: AuthorizedCall) -> ToolFinished {
        let ended = EndedCall { call, output: ToolOutput::ok(""), reported: true, bare: None };
        self.pipeline.finish(vec![ended]).await.unwrap();
        self.bodies().await.pop().unwrap()
    }

    pub(crate) async fn project_file(&self, path: &str) -> Option<String> {
        let workspace = Folder::at(&self.session.path(""));
        read_project_file(&workspace, &self.policies, &self.recorder, path).await.unwrap()
    }

    pub(crate) async fn records(&self) -> Vec<Record> {
        let id = self.recorder.run_id().to_owned();
        self.session.store.read(move |store| store.checked_chain(&id, Chain::Own)).await.unwrap()
    }

    pub(crate) async fn kinds(&self) -> String {
        self.records().await.into_iter().map(|record| record.kind).collect::<Vec<_>>().join(" ")
    }

    pub(crate) async fn bodies<B: Body + serde::de::DeserializeOwned>(&self) -> Vec<B> {
        bodies(&self.records().await).unwrap()
    }

    pub(crate) async fn notices(&self) -> Vec<String> {
        let mut events = self.events.lock().await;
        let notice = |event| if let Event::Notice(text) = event { Some(text) } else { None };
        std::iter::from_fn(|| events.try_recv().ok()).filter_map(notice).collect()
    }

    /// Waits until the run asks.
    pub(crate) async fn question(&self) -> Approval {
        loop {
            if let Event::ApprovalRequested(asked) = self.events.lock().await.recv().await.unwrap()
            {
                return *asked;
            }
        }
    }

    pub(crate) async fn answer(&self, asked: &Approval, status: ApprovalStatus, for_session: bool) {
        let (by, channel, at) = (actor(), "test".into(), Timestamp::now());
        let answer = Answered {
            by,
            channel,
            at,
            comment: None,
            for_session,
            for_repo: false,
            in_advance: false,
        };
        let id = asked.id.clone();
        self.recorder
            .commit(move |writer| approvals::settle(writer, &id, status, Some(answer)))
            .await
            .unwrap();
        self.session.wake.send_replace(());
    }

    /// Stores the run as one whose process died.
    pub(crate) async fn interrupt(&self) {
        let mut stored = self.stored.clone();
        stored.evidence.outcome = Some(Outcome::Interrupted);
        self.session.put(stored).await;
    }
}
