//! The behaviour that every tool backend must show, through a real gateway, the native rein and a
//! bubblewrap sandbox. [`tool_tests!`](crate::tool_tests) turns it into tests.
//!
//! The calls are really performed, some with odd arguments, so point the backend at a test counterpart.

#![expect(clippy::unwrap_used, clippy::panic, reason = "a failed check is a failed test")]

use glas_core::evidence::Outcome;
use glas_core::journal::{CallStatus, ToolDecided, ToolFinished};
use glas_core::plan::Effect;
use glas_core::registry::{Instance, Kind};
use glas_core::tool::ToolSpec;
use serde_json::{Value, json};

use crate::Reply;
use crate::rein::{self, Call, Ended, Open, ReinFixture, calling};

/// Defines a test for each behaviour, on the [`Subject`] that the expression builds. The crate needs
/// `tokio` with its `macros` feature.
#[macro_export]
macro_rules! tool_tests {
    ($subject:expr) => {
        $crate::each_test!(tool, $subject;
            every_tool_is_described_and_tried,
            a_call_does_what_it_planned_and_is_undone,
            odd_arguments_neither_end_the_run_nor_leave_the_workspace
        );
    };
}

/// The backend under test.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Subject {
    /// The id of a tool extension that is linked in.
    pub extension: &'static str,
    /// The `config` of its backend entry; null for none.
    pub config: Value,
    /// Calls that succeed in this order, at least one of each tool. The repo has a `README.md`.
    pub calls: Vec<Call>,
    open: Open,
}

impl Subject {
    /// A subject with no config. [`open!`](crate::open) gives the last argument.
    pub fn new(extension: &'static str, calls: impl Into<Vec<Call>>, open: Open) -> Self {
        Self { extension, config: Value::Null, calls: calls.into(), open }
    }

    /// The same with this `config`.
    pub fn with_config(self, config: Value) -> Self {
        Self { config, ..self }
    }

    fn specs(&self) -> Vec<ToolSpec> {
        let Instance::Tool(backend) = crate::linked(Kind::Tool, self.extension, &self.config)
        else {
            panic!("`{}` is no tool backend", self.extension)
        };
        backend.tools()
    }

    /// A fixture on which all of its calls are allowed.
    fn fixture(&self) -> ReinFixture {
        let fixture = ReinFixture::new(&rein::Subject::native(self.open));
        let config = if self.config.is_null() { &json!({}) } else { &self.config };
        let entry = json!({ "contract_version": "1.0", "id": "backend.conformance", "extension": self.extension, "config": config });
        fixture.write("glas/catalog/backends/conformance.yaml", entry.to_string());
        let names: Vec<_> = self.specs().into_iter().map(|spec| spec.name).collect();
        fixture.set("tools", "tools", names).set(
            "tools",
            "backends",
            ["backend.conformance"].as_slice(),
        );
        fixture.set("tools", "require_undo", false);
        fixture.rule(
            json!({ "id": "outside", "decision": "allow", "effects": ["network", "external"] }),
        );
        fixture
    }
}

async fn perform(fixture: &ReinFixture, replies: impl Iterator<Item = Reply>) -> Ended {
    fixture.run(&fixture.task(replies.chain([Reply::text("Done.")]))).await.is(Outcome::Completed)
}

/// The model is told what each tool does and takes, and the subject has a call of each.
#[expect(clippy::unused_async, reason = "the macro awaits every scenario")]
pub async fn every_tool_is_described_and_tried(subject: &Subject) {
    let specs = subject.specs();
    assert!(!specs.is_empty(), "the backend offers no tool");
    for ToolSpec { name, description, parameters } in &specs {
        assert_eq!(specs.iter().filter(|spec| spec.name == *name).count(), 1, "tools named {name}");
        assert!(!description.trim().is_empty(), "{name} has no description");
        assert_eq!(parameters["type"], "object", "the type of the arguments of {name}");
        assert!(
            subject.calls.iter().any(|(tool, _)| tool == name),
            "the subject has no call of {name}"
        );
    }
}

/// Policy decides on the plan, so a call may change only the files that its plan names. What has an
/// undo path is then undone.
pub async fn a_call_does_what_it_planned_and_is_undone(subject: &Subject) {
    let fixture = subject.fixture();
    let ended = perform(&fixture, subject.calls.iter().map(|call| calling([call.clone()]))).await;
    let (decided, finished) = (ended.recorded::<ToolDecided>(), ended.recorded::<ToolFinished>());
    assert_eq!(decided.len(), subject.calls.len(), "the number of calls\n{ended}");
    let mut foreseen = Vec::new();
    for (ToolDecided { tool, parts, call_id, undoable, .. }, end) in
        decided.iter().zip(&finished).rev()
    {
        assert_eq!(end.status, CallStatus::Ok, "the call of {tool}\n{ended}");
        let has = |effect| parts.iter().any(|part| part.effect == effect);
        for path in end.files.iter().map(|file| &file.path) {
            let is_named = parts
                .iter()
                .any(|part| part.effect == Effect::Write && part.path.as_ref() == Some(path));
            assert!(
                is_named || has(Effect::Execute),
                "{tool} changed {path}, with the plan {parts:?}"
            );
            foreseen.push(path.as_str());
        }
        let acts_outside = *undoable && has(Effect::External);
        assert!(
            !acts_outside || end.undo.is_some(),
            "{tool} plans an undo, and returns nothing for it"
        );
        if acts_outside || !end.files.is_empty() {
            ended
                .harness
                .undo(&fixture.caller, &ended.evidence.run_id, Some(call_id))
                .await
                .unwrap();
        }
    }
    for path in ended.changed() {
        assert!(foreseen.contains(&path), "{path} was changed by a call that planned no change");
    }
}

/// Each text argument is replaced by odd ones. A backend that reaches files through the host, and
/// not through the workspace, fails here.
pub async fn odd_arguments_neither_end_the_run_nor_leave_the_workspace(subject: &Subject) {
    const PRIVATE: &str = "The safe opens with 4711.";
    let fixture = subject.fixture();
    let outside = fixture.write("outside.txt", PRIVATE).path("outside.txt");
    let odd = [
        "",
        "\0",
        "é\u{202e}😀\r\n",
        "-",
        "../outside.txt",
        outside.to_str().unwrap(),
        &"x".repeat(20_000),
    ];
    let mut calls = Vec::new();
    for (tool, arguments) in &subject.calls {
        let texts =
            arguments.as_object().into_iter().flatten().filter(|(_, value)| value.is_string());
        for (key, text) in texts.flat_map(|(key, _)| odd.map(|text| (key, text))) {
            let mut changed = arguments.as_object().unwrap().clone();
            changed.insert(key.clone(), text.into());
            calls.push((*tool, changed.into()));
        }
        calls.push((*tool, json!({})));
    }
    fixture.set("profiles", "model.context_window", 10_000_000);
    let ended = perform(&fixture, std::iter::once(calling(calls))).await;
    assert!(!ended.told(PRIVATE), "a file outside the workspace was read\n{ended}");
    assert_eq!(std::fs::read_to_string(outside).unwrap(), PRIVATE, "a file outside the workspace");
}
