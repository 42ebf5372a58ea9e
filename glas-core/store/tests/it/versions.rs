//! Creating, migrating and refusing a store.

use std::os::unix::fs::PermissionsExt as _;

use glas_core::harness::RunFilter;
use glas_core::period::TimeZone;
use glas_core::usage::Grouping;
use glas_store::{Chain, Store};

use crate::{FIXTURES, TestStore, connect};

fn version(folder: &tempfile::TempDir) -> u32 {
    connect(folder).pragma_query_value(None, "user_version", |row| row.get(0)).unwrap()
}

#[tokio::test]
async fn every_version_has_a_fixture_and_every_fixture_opens() {
    let fresh = tempfile::tempdir().unwrap();
    Store::open(fresh.path()).await.unwrap().close().await;
    assert_eq!(fs_err::read_dir(FIXTURES).unwrap().count(), version(&fresh) as usize);
    for number in 1..=version(&fresh) {
        let fixture = TestStore::sqlite(&number.to_string());
        let (store, [ended, open]) = fixture.with_runs().await;
        assert_eq!(version(&fixture.folder), version(&fresh));
        let read = store.read(move |store| {
            let id = &ended.evidence.run_id;
            let own = store.checked_chain(id, Chain::Own)?;
            assert_eq!(own.len() as u64, ended.evidence.journal.as_ref().unwrap().records);
            assert_eq!(store.checked_chain(id, Chain::Later)?.len(), 2);
            assert!(store.patch(id)?.starts_with(b"diff --git"));
            assert_eq!(store.live_approvals(None)?.len(), 1);
            assert!(!store.session_log(&open.session_id)?.is_empty());
            Ok(())
        });
        read.await.unwrap();
    }
}

#[tokio::test]
async fn a_newer_store_is_refused_and_left_as_it_is() {
    let folder = tempfile::tempdir().unwrap();
    connect(&folder).pragma_update(None, "user_version", 9999).unwrap();
    let before = fs_err::read(folder.path().join("store.db")).unwrap();
    let error = Store::open(folder.path()).await.err().unwrap();
    assert!(error.message.contains("newer glas-harness"), "{error}");
    assert_eq!(fs_err::read(folder.path().join("store.db")).unwrap(), before);
}

#[tokio::test]
async fn first_opens_may_race_and_make_a_private_file() {
    for _ in 0..10 {
        let folder = tempfile::tempdir().unwrap();
        let open = || Store::open(folder.path());
        tokio::try_join!(open(), open(), open(), open()).unwrap();
        let file = fs_err::metadata(folder.path().join("store.db")).unwrap();
        assert_eq!(file.permissions().mode() & 0o777, 0o600);
    }
}

#[tokio::test]
async fn a_damaged_entry_of_format_1_keeps_no_other_from_being_counted() {
    let fixture = TestStore::sqlite("1");
    let damage = "UPDATE runs SET doc = '{' WHERE seq = 2; UPDATE records SET doc = '{'
        WHERE position = (SELECT min(position) FROM records WHERE kind = 'model.replied')";
    connect(&fixture.folder).execute_batch(damage).unwrap();
    let store = fixture.open().await;
    let usage =
        store.read(|store| store.usage(&[RunFilter::default()], Grouping::Day, &TimeZone::UTC));
    let total = usage.await.unwrap().1;
    assert_eq!((total.runs, total.input_tokens), (1, 10));
}
