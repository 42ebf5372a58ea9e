//! The behaviour that every store of notes must show. [`memory_tests!`](crate::memory_tests) turns
//! it into tests.

#![expect(clippy::unwrap_used, clippy::panic, reason = "a failed check is a failed test")]

use std::sync::Arc;

use futures_util::future::try_join_all;
use glas_core::folders::Folders;
use glas_core::memory::{Memory, Scope, ScopeKind};
use glas_core::registry::{Instance, Kind};
use serde_json::Value;
use tempfile::TempDir;

/// Defines a test for each behaviour, on the [`Subject`] that the expression builds. The crate needs
/// `tokio` with its `macros` feature.
#[macro_export]
macro_rules! memory_tests {
    ($subject:expr) => {
        $crate::each_test!(memory, $subject;
            a_note_is_kept_replaced_and_deleted,
            nothing_passes_between_scopes,
            a_search_finds_the_best_within_its_limit,
            an_odd_name_is_refused_or_stays_a_name,
            writers_at_once_tear_no_note
        );
    };
}

/// The store under test.
#[derive(Debug)]
pub struct Subject {
    extension: &'static str,
    config: Value,
    root: TempDir,
}

impl Subject {
    /// A memory extension that is linked in, with a profile's `memory.config`; null for none.
    pub fn new(extension: &'static str, config: Value) -> Self {
        Self { extension, config, root: tempfile::tempdir().unwrap() }
    }

    /// Builds the store anew, as another process would.
    fn store(&self) -> Arc<dyn Memory> {
        let Instance::Memory(store) = crate::linked(Kind::Memory, self.extension, &self.config)
        else {
            panic!("`{}` is no store", self.extension)
        };
        store
    }

    /// The owner is unique to this subject, so that tests can share a server.
    fn scope(&self, kind: ScopeKind, owner: &str) -> Scope {
        let (root, data) = (self.root.path(), self.root.path().join("data"));
        Scope::new(
            &Folders { config: data.clone(), data },
            kind,
            format!("{}:{owner}", root.display()),
        )
    }
}

async fn found(store: &dyn Memory, scope: &Scope, query: &str, limit: usize) -> Vec<String> {
    store.search(scope, query, limit).await.unwrap().into_iter().map(|hit| hit.name).collect()
}

/// A note outlives the store that wrote it, as it was written.
pub async fn a_note_is_kept_replaced_and_deleted(subject: &Subject) {
    let (store, scope) = (subject.store(), subject.scope(ScopeKind::Actor, "ann"));
    assert_eq!(store.get(&scope, "plan").await.unwrap(), None, "a note that was never stored");
    for text in ["A long first version.\n", "Kurz: 'größer' \"%s\" 日本語\n\n- end"] {
        store.put(&scope, "plan", text).await.unwrap();
        assert_eq!(subject.store().get(&scope, "plan").await.unwrap().as_deref(), Some(text));
    }
    assert_eq!(found(&*store, &scope, "", 9).await, ["plan"], "a replaced note is listed once");
    let deleted = [store.delete(&scope, "plan").await, store.delete(&scope, "plan").await];
    assert_eq!(deleted, [Ok(true), Ok(false)], "what deleting says");
    assert_eq!(subject.store().get(&scope, "plan").await.unwrap(), None, "a deleted note");
}

/// No note reaches another scope, even where the owners' names differ only in case, punctuation or kind.
pub async fn nothing_passes_between_scopes(subject: &Subject) {
    let (store, own) = (subject.store(), subject.scope(ScopeKind::Actor, "a/b"));
    store.put(&own, "code", "zebra").await.unwrap();
    let owners = ["a-b", "A/B", "a", "a/b/", "x/../a/b", "%"];
    let others = owners.map(|owner| subject.scope(ScopeKind::Actor, owner));
    for other in others.into_iter().chain([subject.scope(ScopeKind::Repo, "a/b")]) {
        assert_eq!(store.get(&other, "code").await.unwrap(), None, "read by {other:?}");
        for query in ["", "zebra"] {
            assert_eq!(found(&*store, &other, query, 9).await, [""; 0], "found by {other:?}");
        }
        assert!(!store.delete(&other, "code").await.unwrap(), "deleted by {other:?}");
        store.put(&other, "code", "horse").await.unwrap();
    }
    assert_eq!(store.get(&own, "code").await.unwrap().as_deref(), Some("zebra"));
}

/// A note with both words comes before those with one, in any letter case.
pub async fn a_search_finds_the_best_within_its_limit(subject: &Subject) {
    let (store, scope) = (subject.store(), subject.scope(ScopeKind::Profile, "team"));
    for (name, text) in [
        ("a", "Deploy daily."),
        ("b", "Note\nDeploy the harbour."),
        ("c", "Deploy less."),
        ("d", "Tea."),
    ] {
        store.put(&scope, name, text).await.unwrap();
    }
    let hits = store.search(&scope, "HARBOUR deploy", 2).await.unwrap();
    let best = hits.first().map(|hit| (&*hit.name, hit.excerpt.contains("harbour")));
    assert_eq!((hits.len(), best), (2, Some(("b", true))), "{hits:?}");
    assert_eq!(found(&*store, &scope, "", 3).await.len(), 3, "an empty query lists notes");
}

/// A model chooses the names, so none may lead out of the scope.
pub async fn an_odd_name_is_refused_or_stays_a_name(subject: &Subject) {
    let (store, scope) = (subject.store(), subject.scope(ScopeKind::Actor, "ann"));
    store.put(&scope, "kept", "safe").await.unwrap();
    let (outside, long) = (subject.root.path().join("outside"), "n".repeat(5000));
    for name in [
        "",
        ".",
        "../../../outside",
        outside.to_str().unwrap(),
        "x/../kept",
        "*",
        "'; --",
        "a\0b",
        &long,
    ] {
        if store.put(&scope, name, "odd").await.is_ok() {
            assert_eq!(store.get(&scope, name).await.unwrap().as_deref(), Some("odd"), "{name:?}");
        }
        let beside = std::fs::read_dir(subject.root.path()).unwrap().map(Result::unwrap);
        assert!(beside.into_iter().all(|entry| entry.file_name() == "data"), "{name:?} leads out");
        let _ = store.delete(&scope, name).await;
        assert_eq!(store.get(&scope, "kept").await.unwrap().as_deref(), Some("safe"), "{name:?}");
    }
}

/// Two runs of one actor share a scope, so they may write the same note at the same time.
pub async fn writers_at_once_tear_no_note(subject: &Subject) {
    let scope = subject.scope(ScopeKind::Actor, "ann");
    let texts: Vec<_> = (1..=8).map(|writer| format!("{writer} ").repeat(writer * 1000)).collect();
    let writers = texts.iter().enumerate().map(async |(writer, text)| {
        subject.store().put(&scope, "shared", text).await?;
        subject.store().put(&scope, &format!("own-{writer}"), text).await
    });
    try_join_all(writers).await.unwrap();
    let store = subject.store();
    assert!(texts.contains(&store.get(&scope, "shared").await.unwrap().unwrap()), "a torn note");
    assert_eq!(found(&*store, &scope, "", 99).await.len(), texts.len() + 1, "a lost note");
}
