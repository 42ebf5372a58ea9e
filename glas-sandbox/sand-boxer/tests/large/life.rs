//! A sandbox from its order to its end.

use std::time::{Duration, Instant};

use glas_core::sandbox::{SandboxHandle, SandboxProvider as _};
use glas_testkit::sandbox::output;
use serde_json::json;

use super::{TOKEN, TestContext, provider, service};

async fn until(holds: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_mins(2);
    while !holds() {
        assert!(Instant::now() < deadline);
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

#[tokio::test]
async fn a_sandbox_is_attributed_extended_and_destroyed_either_way() {
    for is_http in [true, false] {
        let (service, (gateway, mut fixture)) = (service(), TestContext::with_fixture());
        fixture.request.actor = "agt:--my helper".parse().unwrap();
        service.behave(|it| (it.ttl, it.token) = (1, Some(TOKEN.into())));
        let mut config = if is_http { service.http_config() } else { service.program_config() };
        if is_http {
            config["credential"] = json!("credential.boxer");
        }
        let provider =
            provider(config, json!({ "extend_seconds": 1, "inputs": { "size": "a=b c" } }));
        assert_eq!(provider.check().await[0].status.to_string(), "ok");
        let workspace = fixture.open(&provider).await;

        let ordered = service.sandboxes().remove(0);
        let id = ordered["sandbox_id"].as_str().unwrap();
        assert_eq!((&*workspace.info().id, &*gateway.handle().id), (id, id));
        assert!(output(&*workspace, "pwd").await.starts_with(&format!("/tmp/sandboxer/{id}/")));
        let (consumer, inputs) = (&ordered["consumer"], &ordered["inputs"]);
        assert_eq!([&consumer["actor"], &consumer["project"]], ["agt", "glas-harness"]);
        let carrier = if is_http { consumer } else { inputs };
        assert_eq!([&carrier["session_id"], &carrier["actor_id"]], ["session", "--my helper"]);
        assert_eq!(consumer["harness"] == "glas-harness", is_http);
        assert_eq!((&inputs["size"], inputs.get("repo")), (&json!("a=b c"), None));

        let times = |state: &str| gateway.transitions().iter().filter(|one| *one == state).count();
        until(|| times("extended") >= 2).await;
        assert_eq!(gateway.transitions()[..4], ["requested", "provisioning", "ready", "extended"]);
        service.behave(|it| it.extends = false);
        until(|| times("extend_failed") > 0).await;

        service.behave(|it| it.destroys = false);
        assert!(workspace.destroy().await.unwrap_err().message.contains("the teardown failed"));
        service.behave(|it| it.destroys = true);
        for _ in 0..2 {
            provider.reap(&gateway.handle(), gateway.clone()).await.unwrap();
            assert_eq!(service.states(), ["destroyed"]);
        }
        let forgotten = SandboxHandle { id: "forgotten".into(), ..gateway.handle() };
        provider.reap(&forgotten, gateway.clone()).await.unwrap();
    }
}

#[tokio::test]
async fn a_wrong_address_is_not_taken_for_a_destroyed_sandbox() {
    let (service, (gateway, _fixture)) = (service(), TestContext::with_fixture());
    let url = format!("{}/wrong", service.http_config()["url"].as_str().unwrap());
    let provider = provider(service.http_config(), json!({ "url": url }));
    let handle = SandboxHandle { id: "4e542c51".into(), reachability: json!(null) };
    assert!(provider.reap(&handle, gateway).await.unwrap_err().message.contains("404"));
    assert!(provider.check().await[0].detail.contains("404"));
}

#[tokio::test]
async fn the_repo_is_sent_without_what_is_ignored_and_is_shown_to_no_other_session() {
    let (service, (_, mut fixture)) = (service(), TestContext::with_fixture());
    for file in ["compose.yml", ".config/a", ".env", "out/big", "store/db", ".git/config"] {
        fixture.put(&format!("source/{file}"), "");
    }
    fixture.put("source/.gitignore", ".env\n");
    std::os::unix::fs::symlink(".env", fixture.path("source/link")).unwrap();
    fixture.put("files/compose.yml", "an agent wrote this");
    fixture.request.source = Some(fixture.path("source"));
    fixture.request.left_behind = vec!["out".into()];
    fixture.put("source/.config/key", "a rule denies reading this");
    fixture.request.unreadable = Some(std::sync::Arc::new(Key));
    fixture.request.hidden = vec![fixture.path("source/store")];
    let workspace =
        fixture.open(&provider(service.program_config(), json!({ "send_repo": true }))).await;
    let id = &workspace.info().id;
    let list = format!(
        "cd /tmp/sandboxer/{id}; find . \\( -name {id} -o -name session \\) -prune -o ! -type d -printf '%P %s\\n' | LC_ALL=C sort"
    );
    assert_eq!(service.sshd.run(&list), ".config/a 0\n.gitignore 5\ncompose.yml 0\nlink 4\n");

    let mut other = fixture.request.clone();
    other.session_id = "other".into();
    assert!(workspace.reuse(other).await.unwrap().is_none());
    let again = workspace.reuse(fixture.request.clone()).await.unwrap().unwrap();
    drop(workspace);
    again.push(None).await.unwrap();
    assert_eq!(output(&*again, "cat compose.yml").await, "an agent wrote this");

    service.behave(|it| it.lies = json!({ "state": "expired" }));
    assert!(again.reuse(fixture.request.clone()).await.unwrap().is_none());
    again.destroy().await.unwrap();
    assert_eq!(service.states(), ["destroyed"]);
}

#[derive(Debug)]
struct Key;

impl glas_core::sandbox::PathFilter for Key {
    fn matches(&self, path: &std::path::Path) -> bool {
        path == std::path::Path::new(".config/key")
    }
}
