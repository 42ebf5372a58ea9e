//! A bad config, and a bubblewrap that is missing, broken or old.

use glas_core::check::Health;
use glas_core::registry::ConfigFault;
use glas_core::sandbox::SandboxProvider;
use glas_core::{Code, Error};
use glas_sandbox_bwrap::{Bwrap, Config};
use glas_testkit::sandbox::{SandboxFixture, Sleeper};
use serde_json::json;

use crate::{bwrap, bwrap_at, put_bubblewrap_without, put_script};

async fn refusal(fixture: &SandboxFixture, provider: &Bwrap) -> Error {
    let error = provider.create(fixture.request.clone()).await.err().unwrap();
    assert_eq!(error.code, Code::SANDBOX_UNAVAILABLE);
    error
}

#[tokio::test]
async fn a_missing_bubblewrap_is_refused_with_the_fix() {
    let fixture = SandboxFixture::default();
    let provider =
        Bwrap::with_variables(Config::default(), [("PATH".into(), fixture.path("bin").into())])
            .unwrap();
    assert!(refusal(&fixture, &provider).await.hint.unwrap().contains("install"));
    assert_eq!(provider.check().await[0].status, Health::Failed);
}

#[tokio::test]
async fn a_failing_bubblewrap_is_refused_with_its_words() {
    let fixture = SandboxFixture::default();
    put_script(&fixture, "bin/bwrap", "echo 'No permissions to create a namespace' >&2; exit 1");
    let error = refusal(&fixture, &bwrap_at(&fixture, "bin", json!({}))).await;
    assert!(error.message.ends_with("No permissions to create a namespace"), "{error}");
    assert!(error.hint.unwrap().contains("AppArmor"));
}

#[tokio::test]
async fn a_hanging_bubblewrap_is_refused_and_killed() {
    let (fixture, sleeper) = (SandboxFixture::default(), Sleeper::default());
    put_script(&fixture, "bin/bwrap", &format!("echo stuck >&2; {}; true", sleeper.command()));
    let error = refusal(&fixture, &bwrap_at(&fixture, "bin", json!({}))).await;
    assert!(error.message.ends_with("did not start within 10 seconds: stuck"), "{error}");
    sleeper.until(0).await;
}

#[tokio::test]
async fn doctor_says_what_an_old_system_lacks() {
    let fixture = SandboxFixture::default();
    put_bubblewrap_without(&fixture, "--cap-add|--overlay-src|--disable-userns");
    let findings = bwrap_at(&fixture, "bin", json!({})).check().await;
    let health: Vec<_> = findings.iter().map(|finding| finding.status).take(3).collect();
    assert_eq!(health, [Health::Ok, Health::Warning, Health::Ok]);
}

#[tokio::test]
async fn the_check_tries_each_toolchain() {
    let findings = bwrap(json!({ "toolchains": ["rust"] })).check().await;
    assert!(findings.iter().any(|found| found.detail.starts_with("cargo 1.")), "{findings:?}");
}

#[test]
fn a_bad_config_names_the_place() {
    for (config, place) in [
        (json!({ "read_only": ["/opt", "relative"] }), "read_only.1"),
        (json!({ "read_only": ["/"] }), "read_only.0"),
        (json!({ "network": ["example.test:443", "[::1]:80", "example.test"] }), "network.2"),
        (json!({ "network": ["https://example.test:443"] }), "network.0"),
        (json!({ "network": ["*.example.test:443", "*:443"] }), "network.1"),
        (json!({ "include_ignored": [""] }), "include_ignored.0"),
        (json!({ "env": { "A=B": "" } }), "env"),
    ] {
        let fault = Bwrap::new(serde_json::from_value(config).unwrap()).err().unwrap();
        assert!(
            matches!(fault, ConfigFault::Value { path, .. } if path.join(".") == place),
            "{place}"
        );
    }
}
