//! `profiles new`.

use std::fs;

use glas_catalog::{Resolved, RouteProtocol, Variant};
use glas_core::evidence::Enforcement;
use glas_core::{Code, Result};

use crate::fixture::{Folder, REIN, ROUTE};

fn derive(folder: &Folder, id: &str, from: &str, changes: &Variant) -> Result<Resolved> {
    folder.load()?.derive_profile(id, from, changes, &folder.path(""))?;
    Ok(folder.load()?.resolve(id).unwrap())
}

fn at(url: &str) -> Variant {
    Variant { base_url: Some(url.into()), ..Variant::default() }
}

#[test]
fn a_key_follows_only_to_the_same_origin() {
    let folder =
        Folder::examples().edit(ROUTE, "credential:", "headers: { x-team: a }\ncredential:");
    let same =
        derive(&folder, "same", "harness.example", &at("https://openrouter.ai:443/v2")).unwrap();
    assert_eq!((same.credentials.len(), same.route.headers.len()), (1, 1));
    for (id, url) in [
        ("a", "http://openrouter.ai/v1"),
        ("b", "https://openrouter.ai:8/v1"),
        ("c", "http://127.0.0.1:8/v1"),
    ] {
        let moved = derive(&folder, id, "harness.example", &at(url)).unwrap();
        assert!(moved.credentials.is_empty() && moved.route.headers.is_empty());
        assert_eq!(moved.route.base_url.unwrap(), url);
    }
    insta::assert_snapshot!(folder.text("profiles/c.yaml") + &folder.text("routes/route.c.yaml"));
    let served = derive(&folder, "served", "harness.agent-dev-offline", &at("http://[::1]:8/v1"));
    assert_eq!(served.unwrap().route.protocol, RouteProtocol::OpenaiChat);
}

#[test]
fn prices_follow_only_the_same_model_at_the_same_provider() {
    let folder = Folder::empty();
    let model = |id: &str| Variant { model: Some(id.into()), ..Variant::default() };
    let prices =
        |id, from, changes| derive(&folder, id, from, &changes).unwrap().profile.model.prices;
    let from = "harness.channel-bot";
    assert!(prices("same", from, model("qwen/qwen3-coder")).is_some());
    assert!(prices("path", from, at("https://openrouter.ai/api/v2")).is_some());
    assert_eq!(prices("other", from, model("another")), None);
    assert_eq!(prices("local", from, at("http://127.0.0.1:8/v1")), None);

    let capped =
        folder.text("profiles/same.yaml").replace("limits:\n", "limits:\n  max_cost_usd: 1\n");
    fs::write(folder.path("profiles/same.yaml"), capped).unwrap();
    let kept = prices("capped", "same", model("another")).unwrap();
    let source = "unchecked: written for qwen/qwen3-coder at openrouter";
    assert_eq!((kept.source.as_deref(), kept.as_of), (Some(source), None));
}

#[test]
fn values_stay_text() {
    let folder = Folder::examples();
    for (index, model) in [
        "a: b # c",
        "null",
        "~",
        "1.10",
        "*a",
        "!x",
        "'\"\\",
        "} {",
        " é ",
        "- a",
        "---",
        "a\u{2028}b",
    ]
    .into_iter()
    .enumerate()
    {
        let changes = Variant { model: Some(model.into()), ..Variant::default() };
        assert_eq!(
            derive(&folder, &format!("{index}.10"), "harness.example", &changes)
                .unwrap()
                .profile
                .model
                .id,
            model
        );
    }
}

#[test]
fn a_weaker_rein_is_named_in_the_reason() {
    let folder = Folder::examples().edit(REIN, "claude-code", "gated");
    let changes = Variant {
        rein: Some("rein-example".into()),
        sandbox: Some("profile.host-local".into()),
        ..Variant::default()
    };
    let resolved = derive(&folder, "mine", "harness.example", &changes).unwrap();
    assert_eq!(
        (resolved.profile.rein.enforcement, resolved.sandbox.provider.as_str()),
        (Enforcement::Gated, "host")
    );
    assert!(resolved.profile.readiness.reason.unwrap().contains("Enforcement is gated"));
}

#[test]
fn a_failure_leaves_nothing_behind() {
    let folder = Folder::empty();
    let catalog = folder.load().unwrap();
    let attempt = |id, changes: &Variant| {
        catalog
            .derive_profile(id, "harness.channel-bot", changes, &folder.path("new"))
            .unwrap_err()
            .code
    };
    for id in ["../x", "a@1", "", ".a", "a\nb", "glas.a", "harness.channel-bot"] {
        assert_eq!(attempt(id, &Variant::default()), Code::BAD_REQUEST, "{id}");
    }
    assert_eq!(attempt("a", &at("localhost:8")), Code::BAD_REQUEST);
    assert_eq!(
        attempt("a", &Variant { model: Some("a\nenabled: false".into()), ..Variant::default() }),
        Code::BAD_REQUEST
    );
    assert_eq!(
        attempt("a", &Variant { sandbox: Some("gone".into()), ..at("http://a/v1") }),
        Code::PROFILE_INCOMPATIBLE
    );
    assert!(!folder.path("new").exists());

    fs::create_dir_all(folder.path("new/profiles")).unwrap();
    fs::write(folder.path("new/profiles/a.yaml"), "mine").unwrap();
    assert_eq!(attempt("a", &at("http://a/v1")), Code::BAD_REQUEST);
    assert_eq!(folder.text("new/profiles/a.yaml"), "mine");
    assert_eq!(fs::read_dir(folder.path("new/profiles")).unwrap().count(), 1);
    assert!(!folder.path("new/routes").exists());
}
