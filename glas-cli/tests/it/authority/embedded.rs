//! What only the embedding API shows: events, limited callers and faulty backends.

use glas_cli::Cli;
use glas_core::actor::{Caller, CallerLimits};
use glas_core::approval::{Answer, ApprovalMode, Choice};
use glas_core::event::Event;
use glas_core::evidence::Outcome;
use glas_core::harness::{Page, RunFilter, RunOptions};
use glas_core::plan::Plan;
use glas_core::registry::{Extension, NoConfig};
use glas_core::request::ExecutionRequest;
use glas_core::review::ApplyOptions;
use glas_core::session::SessionState;
use glas_core::tool::{ToolBackend, ToolCall, ToolContext, ToolOutput, ToolSpec};
use glas_core::{Code, Error, Result};
use glas_testbed::{PROFILE, SECRET};

use super::*;

const APPROVE: Answer = Answer { choice: Choice::Approve, comment: None };

fn cli(world: &World) -> Cli {
    world.write("key", SECRET);
    world.set("credentials", "source", json!({ "file": world.arg("key") }));
    Cli::new().home(world.path("glas"))
}

fn operator() -> Caller {
    Caller::operator("adm:operator".parse().unwrap(), "test")
}

fn request(world: &World) -> ExecutionRequest {
    ExecutionRequest {
        harness_profile_ref: Some(PROFILE.into()),
        repo: Some(world.path("repo")),
        title: "Task".into(),
        description: "Do it".into(),
        ..ExecutionRequest::default()
    }
}

fn options(approvals: ApprovalMode) -> RunOptions {
    RunOptions::from(approvals)
}

#[tokio::test]
async fn every_change_of_state_is_a_legal_event() {
    let failure = Reply::status(400, "{}");
    let world =
        asking(World::new([Reply::shell("echo a > a"), failure, Reply::shell("true"), done()]));
    let harness = cli(&world).open().await.unwrap().harness();
    let (mut request, mut states) = (request(&world), vec![SessionState::Initializing]);
    for _ in 0..2 {
        let started =
            harness.start(&operator(), request.clone(), options(ApprovalMode::Wait)).await;
        let mut events = started.unwrap().events;
        while let Some(event) = events.recv().await {
            match event {
                Event::State { from, to } => {
                    assert!(states.last() == Some(&from) && from.may_become(to), "{states:?} {to}");
                    states.push(to);
                }
                Event::ApprovalRequested(approval) => {
                    harness.decide(&operator(), &approval.id, APPROVE).await.unwrap();
                }
                Event::Finished(evidence) => request.session_id = evidence.session_id,
                _ => {}
            }
        }
        assert_eq!(list(&world, "sessions")[0]["state"], json!(states.last()));
    }
    assert_eq!(
        states.iter().map(ToString::to_string).collect::<Vec<_>>().join(" "),
        "initializing idle processing waiting_approval processing executing processing idle error \
         idle processing executing processing idle"
    );
}

#[tokio::test]
async fn a_limited_caller_reaches_only_its_own() {
    let world = asking(running(&["echo a > a"]));
    let harness = cli(&world).open().await.unwrap().harness();
    let limited = |actor: &str, profile: &str, root: &str| {
        let limits = CallerLimits::new(vec![profile.into()], vec![world.path(root)]);
        Caller::limited(actor.parse().unwrap(), "test", limits)
    };
    let [alice, bob] = ["adm:alice", "adm:bob"].map(|actor| limited(actor, "harness.test", "repo"));
    let narrower =
        [limited("adm:alice", "harness.other", "repo"), limited("adm:alice", PROFILE, "cwd")];
    let wait = options(ApprovalMode::Wait);
    let as_alice = ExecutionRequest { actor: Some(alice.actor.clone()), ..request(&world) };
    for caller in narrower.iter().chain([&bob]) {
        let refused = harness.start(caller, as_alice.clone(), wait).await;
        assert_eq!(refused.unwrap_err().code, Code::FORBIDDEN);
    }

    let mut started = harness.start(&alice, as_alice, wait).await.unwrap();
    let asked = loop {
        if let Event::ApprovalRequested(approval) = started.events.recv().await.unwrap() {
            break approval;
        }
    };
    let (run, session) = (&asked.run_id, &asked.session_id);
    assert!(harness.approvals(&bob).await.unwrap().is_empty());
    assert!(harness.runs(&bob, RunFilter::default(), Page::default()).await.unwrap().is_empty());
    assert!(harness.sessions(&bob, Page::default()).await.unwrap().is_empty());
    let continued = ExecutionRequest { session_id: Some(session.clone()), ..request(&world) };
    for error in [
        harness.decide(&bob, &asked.id, APPROVE).await.err(),
        harness.start(&bob, continued, wait).await.err(),
        harness.cancel(&bob, run).await.err(),
        harness.evidence(&bob, "last").await.err(),
        harness.journal(&bob, run).await.err(),
        harness.patch(&bob, run).await.err(),
        harness.bundle(&bob, run).await.err(),
        harness.apply(&bob, run, ApplyOptions::default()).await.err(),
        harness.undo(&bob, run, None).await.err(),
        harness.end_session(&bob, session).await.err(),
    ] {
        assert_eq!(error.unwrap().code, Code::NOT_FOUND);
    }
    for caller in &narrower {
        let refused = harness.decide(caller, &asked.id, APPROVE).await;
        assert_eq!(refused.unwrap_err().code, Code::FORBIDDEN);
    }
    harness.decide(&alice, &asked.id, APPROVE).await.unwrap();
    started.finished().await.unwrap();
    for caller in &narrower {
        assert_eq!(
            harness.apply(caller, run, ApplyOptions::default()).await.unwrap_err().code,
            Code::FORBIDDEN
        );
    }
    assert_eq!(harness.apply(&alice, run, ApplyOptions::default()).await.unwrap().files.len(), 1);
}

#[tokio::test]
async fn a_gateway_that_stays_open_closes_the_runs_of_one_that_died() {
    let world = World::new([Reply::hang(), Reply::hang()]);
    let harness = cli(&world).open().await.unwrap().harness();
    for requests in [1, 2] {
        let run = start_waiting(&world);
        wait_for("the request", || (world.model.requests().len() == requests).then_some(()));
        drop(run);
        let evidence = match requests {
            1 => harness.evidence(&operator(), "last").await.unwrap(),
            _ => harness
                .runs(&operator(), RunFilter::default(), Page::default())
                .await
                .unwrap()
                .remove(0),
        };
        assert_eq!(evidence.outcome, Some(Outcome::Interrupted));
    }
}

struct Faulty;

#[glas_core::async_trait]
impl ToolBackend for Faulty {
    fn tools(&self) -> Vec<ToolSpec> {
        let parameters = json!({ "type": "object", "required": ["fault"] });
        vec![ToolSpec { name: "faulty".into(), description: "Fails.".into(), parameters }]
    }

    fn plan(&self, call: &ToolCall) -> Result<Plan> {
        match text(&call.arguments["fault"]) {
            "error" => Err(Error::new(Code::INTERNAL, "the planner is down")),
            "nothing" => Ok(Plan::Parts { parts: Vec::new(), undoable: true }),
            _ => panic!("the planner broke"),
        }
    }

    async fn execute(&self, _: &ToolCall, _: &dyn ToolContext) -> Result<ToolOutput> {
        Ok(ToolOutput::ok("it ran"))
    }
}

#[tokio::test]
async fn a_fault_on_the_way_to_a_decision_denies() {
    let arguments = [
        json!({ "fault": "error" }),
        json!({ "fault": "nothing" }),
        json!({}),
        json!("{"),
        json!({ "fault": "panic" }),
    ];
    let world = World::new(arguments.map(|arguments| Reply::call("faulty", arguments)));
    world.set("tools", "tools", json!(["faulty"]));
    world.rule(json!({ "id": "all", "decision": "allow", "tools": ["faulty"] }));
    let faulty = Extension::tool("faulty", "Fails", |_: NoConfig| Ok(Faulty)).tools(&["faulty"]);
    let harness = cli(&world).extension(faulty).open().await.unwrap().harness();
    let started = harness.start(&operator(), request(&world), options(ApprovalMode::Yes)).await;
    let evidence = started.unwrap().finished().await.unwrap();
    assert_eq!(evidence.outcome, Some(Outcome::Failed));
    assert!(evidence.sandbox.unwrap().destroyed);
    assert_eq!(column(&world, "tool.finished", "status"), ["error"; 4].join(" "));
    assert_eq!(column(&world, "tool.decided", "decision"), ["deny"; 4].join(" "));
    assert_has(text(&records(&world, "tool.decided")[0]["reason"]), "the planner is down");
}

#[tokio::test]
async fn an_unrelated_follow_up_is_no_continuation() {
    for (verb, goes_on) in [("cancel", false), ("deny", true)] {
        let world = asking(running(&["echo a > a"]));
        let harness = cli(&world).open().await.unwrap().harness();
        let asked = super::waiting::crash_while_waiting(&world, &[]);
        world.glas(&[verb, if goes_on { &asked.id } else { &asked.run_id }]).ok();
        let follow_up = go_on(&world, &[]).ok().evidence().run_id;
        let next = harness.continuation(&operator(), &asked.run_id).await.unwrap();
        assert_eq!(next.map(|next| next.run_id), goes_on.then_some(follow_up));
    }
}

#[tokio::test]
async fn a_sessions_owner_cannot_relocate_it_by_an_operators_run() {
    let world = World::new([done(), done()]);
    let harness = cli(&world).open().await.unwrap().harness();
    world.run(&["--actor", "adm:alice"]).ok();
    let guest = go_on(&world, &["--actor", "adm:operator"]).ok().evidence().run_id;
    let limits = CallerLimits::new(vec![PROFILE.into()], vec![world.path("repo")]);
    let owner = Caller::limited("adm:alice".parse().unwrap(), "test", limits);
    let refused = harness.relocate(&owner, &guest, &world.path("repo")).await;
    assert_eq!(refused.unwrap_err().code, Code::FORBIDDEN);
}
