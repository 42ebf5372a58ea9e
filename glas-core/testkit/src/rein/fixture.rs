//! Scratch folders, a catalog and a model for one session.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use glas_core::actor::Caller;
use glas_core::approval::ApprovalMode;
use glas_core::harness::RunOptions;
use glas_core::rein::{Capability, ReinTraits};
use glas_core::request::ExecutionRequest;
use serde_json::Value;
use tempfile::TempDir;

use super::script::{self, TaskScripts};
use super::{Ended, Finish, OpenGateway, Run, Subject, catalog};
use crate::model::lock;
use crate::{Reply, Request, ScriptedModel};

/// One session of a subject. Below a temporary root are `glas/` (the gateway's home), `key` and
/// `repo/`, a plain folder with a `README.md`. The rule `work` allows all but network and external
/// effects. Each run closes the gateway of the run before, opens a new one, and continues the session.
pub struct ReinFixture {
    /// The model behind the route. It answers requests without tools by itself.
    pub model: ScriptedModel,
    /// What becomes of an `ask`; it is denied by default.
    pub approvals: ApprovalMode,
    /// The folder of the repo in which the agent starts; the top by default.
    pub workdir: Option<PathBuf>,
    pub(super) subject: Subject,
    pub(super) traits: ReinTraits,
    pub(crate) caller: Caller,
    pub(super) session: Mutex<Option<String>>,
    script: Arc<Mutex<TaskScripts>>,
    finish: Mutex<Option<Finish>>,
    root: TempDir,
}

impl ReinFixture {
    /// The route's credential.
    pub const KEY: &str = "sk-conformance-7391046285d1c6b8e4a2";

    /// A fixture with no task yet.
    pub fn new(subject: &Subject) -> Self {
        let script = Arc::<Mutex<TaskScripts>>::default();
        let playing = Arc::clone(&script);
        let fixture = Self {
            model: ScriptedModel::answering(move |request| lock(&playing).answer(request)),
            approvals: ApprovalMode::Deny,
            workdir: None,
            subject: subject.clone(),
            traits: subject.rein().describe(),
            caller: Caller::operator("adm:tester".parse().unwrap(), "test"),
            session: Mutex::default(),
            script,
            finish: Mutex::default(),
            root: tempfile::Builder::new().prefix("fixture-").rand_bytes(12).tempdir().unwrap(),
        };
        fixture.write("key", Self::KEY);
        fixture.write("repo/README.md", "# Sample\n");
        let (url, key) = (fixture.model.base_url(), fixture.path("key"));
        for (folder, entry) in catalog::entries(subject, &fixture.traits, &url, &key) {
            fixture.write(&entry_file(folder), entry.to_string());
        }
        fixture
    }

    /// Adds a task, and returns its prompt. The model gives each of `replies` once the calls of
    /// those before it have their results.
    pub fn task(&self, replies: impl IntoIterator<Item = Reply>) -> String {
        self.task_with(script::in_order(replies.into_iter().collect()))
    }

    /// Adds a task that `answer` plays, given each request and the tool results since the prompt.
    pub fn task_with(
        &self,
        answer: impl Fn(&Request, &[String]) -> Reply + Send + 'static,
    ) -> String {
        lock(&self.script).add(Box::new(answer))
    }

    /// Runs `prompt` to its end.
    pub async fn run(&self, prompt: &str) -> Ended {
        self.start(prompt).await.finish().await
    }

    /// Starts a run of `prompt`.
    pub async fn start(&self, prompt: &str) -> Run<'_> {
        let earlier = lock(&self.finish).take();
        if let Some(finish) = earlier {
            finish(None).await.unwrap();
        }
        let OpenGateway { harness, finish } = (self.subject.open)(self.path("glas")).await.unwrap();
        *lock(&self.finish) = Some(finish);
        let request = ExecutionRequest {
            harness_profile_ref: Some(catalog::PROFILE.into()),
            repo: Some(self.path("repo")),
            workdir: self.workdir.clone(),
            title: prompt.lines().next().unwrap().into(),
            description: prompt.into(),
            session_id: lock(&self.session).clone(),
            ..ExecutionRequest::default()
        };
        let (earlier, options) = (self.model.requests().len(), RunOptions::from(self.approvals));
        let started = harness.start(&self.caller, request, options).await.unwrap();
        Run::new(self, harness, started, earlier)
    }

    /// Adds a rule to the tool profile.
    pub fn rule(&self, rule: Value) -> &Self {
        self.edit("tools", |tools| tools["rules"].as_array_mut().unwrap().push(rule))
    }

    /// Sets one value of the entry in a catalog folder: `set("profiles", "limits.max_turns", 2)`.
    pub fn set(&self, folder: &str, path: &str, value: impl Into<Value>) -> &Self {
        self.edit(folder, |entry| {
            *path.split('.').fold(entry, |parent, key| &mut parent[key]) = value.into();
        })
    }

    /// Writes a file below the root, such as `repo/AGENTS.md`, and the folders that it needs.
    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
        self
    }

    /// A path below the root.
    pub fn path(&self, path: &str) -> PathBuf {
        self.root.path().canonicalize().unwrap().join(path).components().collect()
    }

    /// A workspace file's absolute path in the sandbox.
    pub fn file(&self, path: &str) -> String {
        self.path(&format!("repo/{path}")).to_str().unwrap().to_owned()
    }

    pub(super) fn has(&self, capability: Capability) -> bool {
        self.traits.capabilities.contains(&capability)
    }

    fn edit(&self, folder: &str, change: impl FnOnce(&mut Value)) -> &Self {
        let file = entry_file(folder);
        let mut entry = serde_json::from_slice(&std::fs::read(self.path(&file)).unwrap()).unwrap();
        change(&mut entry);
        self.write(&file, entry.to_string())
    }
}

fn entry_file(folder: &str) -> String {
    format!("glas/catalog/{folder}/conformance.yaml")
}
