//! Transactions, chains and look-ups.

use glas_core::digest::Digest;
use glas_core::harness::{Page, RunFilter};
use glas_core::{Code, Error, Result};
use glas_store::{Chain, Store, StoredRun, Transaction};
use serde_json::Map;

use crate::TestStore;

on_both!(
    two_writers_share_one_chain_and_a_failed_job_adds_nothing,
    an_ended_run_is_sealed,
    runs_are_found_by_name_by_actor_and_by_page,
    a_deleted_session_leaves_no_row,
    content_is_stored_once_and_stays_while_anything_uses_it,
    a_statement_that_fails_takes_back_its_own_job_alone,
);

fn note(store: &Transaction<'_>, run: &StoredRun) -> Result<u64> {
    Ok(store.append(&run.evidence.run_id, &run.evidence.actor, "note", Map::new())?.seq)
}

async fn length(store: &Store, run: &StoredRun, chain: Chain) -> usize {
    let id = run.evidence.run_id.clone();
    store.read(move |store| store.checked_chain(&id, chain)).await.unwrap().len()
}

async fn two_writers_share_one_chain_and_a_failed_job_adds_nothing(fixture: TestStore) {
    let (one, [_, open]) = fixture.with_runs().await;
    let other = fixture.open().await;
    let before = length(&one, &open, Chain::Own).await;
    let write = async |store: &Store| {
        for fails in [false, true].repeat(10) {
            let run = open.clone();
            let written = store.write("a", move |store| {
                note(store, &run)?;
                if fails { Err(Error::new(Code::INTERNAL, "no")) } else { Ok(()) }
            });
            assert_eq!(written.await.is_err(), fails);
        }
    };
    tokio::join!(write(&one), write(&other));
    assert_eq!(length(&one, &open, Chain::Own).await, before + 20);
}

async fn an_ended_run_is_sealed(fixture: TestStore) {
    let (store, [ended, _]) = fixture.with_runs().await;
    let (before, run) = (length(&store, &ended, Chain::Own).await, ended.clone());
    let write = store.write("a", move |store| {
        assert_eq!(store.put_run(&run).unwrap_err().code, Code::CONFLICT);
        note(store, &run)
    });
    assert_eq!(write.await.unwrap(), 3);
    assert_eq!(length(&store, &ended, Chain::Own).await, before);
}

async fn runs_are_found_by_name_by_actor_and_by_page(fixture: TestStore) {
    let (store, [ended, open]) = fixture.with_runs().await;
    let read = store.read(move |store| {
        let (id, stranger) = (&ended.evidence.run_id, "adm:stranger".parse()?);
        let start = id.get(..16).unwrap().to_uppercase();
        assert_eq!(store.find_run(&format!(" {start}\r\n"), None)?, ended);
        assert_eq!(store.find_run("last", Some(&open.evidence.actor))?, open);
        assert_eq!(store.find_run("run_", None).unwrap_err().code, Code::BAD_REQUEST);
        for (name, actor) in [
            ("", None),
            ("%", None),
            ("\0", None),
            (id, Some(&stranger)),
            ("last", Some(&stranger)),
        ] {
            assert_eq!(store.find_run(name, actor).unwrap_err().code, Code::NOT_FOUND);
        }
        let page =
            |after| store.runs(None, &[RunFilter::default()], &Page { after, limit: Some(1) });
        assert_eq!(page(Some(open.evidence.run_id.clone()))?, [ended.evidence]);
        assert_eq!(page(None)?, [open.evidence]);
        Ok(())
    });
    read.await.unwrap();
}

async fn a_deleted_session_leaves_no_row(fixture: TestStore) {
    let (store, [run, _]) = fixture.with_runs().await;
    let cursor = store.feed(None, 1).await.unwrap().cursor;
    assert!(fixture.tables_in_use().contains(&"blobs".to_owned()));
    store.write("a", move |store| store.delete_session(&run.session_id)).await.unwrap();
    assert_eq!(fixture.tables_in_use(), [""; 0]);

    let next = store.write("a", move |store| {
        store.append("channel.a", &run.evidence.actor, "note", Map::new())
    });
    next.await.unwrap();
    assert_eq!(store.feed(Some(cursor), 10).await.unwrap().records.len(), 1);
}

async fn content_is_stored_once_and_stays_while_anything_uses_it(fixture: TestStore) {
    let store = fixture.open().await;
    let blob = |text: &str| (Digest::of(text), text.as_bytes().to_vec());
    let digests = ["shared\0", "own"].map(Digest::of);
    let stored = async || {
        let digests = digests.clone();
        store.read(move |store| store.blobs(&digests)).await.unwrap()
    };
    store.put_blobs("one", vec![blob("shared\0"), blob("own"), blob("own")]).await.unwrap();
    assert_eq!(stored().await.len(), 2);
    let asked = [digests[0].clone(), Digest::of("unknown")];
    assert_eq!(store.reuse_blobs("other", &asked).await.unwrap(), asked[..1]);
    store.write("a", |store| store.release_blobs("one")).await.unwrap();
    assert_eq!(stored().await, [blob("shared\0")]);
    store.write("a", |store| store.release_blobs("other")).await.unwrap();
    assert_eq!(stored().await, []);
}

async fn a_statement_that_fails_takes_back_its_own_job_alone(fixture: TestStore) {
    let (store, [_, open]) = fixture.with_runs().await;
    let put = |id: &str| {
        let mut run = StoredRun { idempotency_key: Some("once".into()), ..open.clone() };
        run.evidence.run_id = id.into();
        run.evidence.profile.reference =
            (0..200).map(|n| Digest::of(n.to_string()).to_string() + "\0").collect();
        store.write("a", move |store| store.put_run(&run).and_then(|()| note(store, &run)))
    };
    let (first, second, third) = tokio::join!(put("run_a"), put("run_b"), put("run_a"));
    assert_eq!(
        (first.unwrap(), second.unwrap_err().code, third.unwrap()),
        (1, Code::STORE_UNAVAILABLE, 2)
    );
}
