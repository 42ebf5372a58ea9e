//! What only a server brings: leases, outages, TLS, and commits in another order than their inserts.

use std::time::Duration;

use glas_core::{Code, Result};
use glas_counterparts::postgres::Postgres;
use glas_store::{Chain, Database, Durability, Store, StoredRun};
use serde_json::Map;

use crate::patches::{put, stored};
use crate::repos::newest;
use crate::{LONG, TestStore};

async fn note(store: &Store, run: &StoredRun) -> Result<u64> {
    let evidence = run.evidence.clone();
    let written = store.write(&run.session_id, move |store| {
        store.append(&evidence.run_id, &evidence.actor, "note", Map::new())
    });
    Ok(written.await?.seq)
}

async fn connect(url: &str) -> Result<Store> {
    let folder = tempfile::tempdir().unwrap();
    Store::connect(folder.path(), &Database { url: url.into(), lease: LONG }).await
}

#[tokio::test]
async fn a_former_owner_writes_nothing_whatever_its_own_clock_says() {
    let fixture = TestStore::postgres("1").await;
    let ((one, [_, open]), other) = (fixture.with_runs().await, fixture.open().await);
    let claim = one.try_claim(&open.session_id).await.unwrap().unwrap();
    let busy = || other.read(|store| Ok(store.busy_sessions()?.len()));
    assert_eq!(busy().await.unwrap(), 0);
    let seq = note(&one, &open).await.unwrap();

    fixture.server.as_ref().unwrap().sql("UPDATE leases SET expires = now()");
    assert_eq!(busy().await.unwrap(), 1);
    assert_eq!(note(&one, &open).await.unwrap_err().code, Code::INTERRUPTED);
    // The refused write holds the session's lock until the server has seen its rollback.
    one.read(|store| Ok(store.busy_sessions()?.len())).await.unwrap();
    let _taken = other.try_claim(&open.session_id).await.unwrap().unwrap();
    assert_eq!(note(&one, &open).await.unwrap_err().code, Code::INTERRUPTED);
    drop(claim);
    assert!(one.try_claim(&open.session_id).await.unwrap().is_none());
    assert_eq!(note(&other, &open).await.unwrap(), seq + 1);
}

#[tokio::test]
async fn a_lease_is_renewed_and_lapses_when_the_server_stays_away() {
    let (fixture, lease) = (TestStore::postgres("1").await, Duration::from_secs(3));
    let ((other, [_, open]), one) = (fixture.with_runs().await, fixture.open_with(lease).await);
    let claim = one.try_claim("a").await.unwrap().unwrap();
    assert!(tokio::time::timeout(lease * 3 / 2, claim.lapsed()).await.is_err());
    assert!(other.try_claim("a").await.unwrap().is_none());

    let server = fixture.server.as_ref().unwrap();
    server.crash();
    let (waiter, run) = (other.clone(), open.clone());
    let waiting = tokio::spawn(async move { note(&waiter, &run).await });
    assert!(note(&one, &open).await.unwrap_err().message.contains("is away"));
    tokio::time::timeout(LONG, claim.lapsed()).await.unwrap();
    server.resume();
    let seq = waiting.await.unwrap().unwrap();
    assert_eq!(note(&one, &open).await.unwrap(), seq + 1);
    assert!(other.try_claim("a").await.unwrap().is_some());
}

#[tokio::test]
async fn the_feed_misses_no_record_that_commits_late() {
    let fixture = TestStore::postgres("1").await;
    let ((slow, [_, open]), quick) = (fixture.with_runs().await, fixture.open().await);
    let start = quick.feed(None, 1).await.unwrap().cursor;
    let ((inserted, is_inserted), (release, held)) =
        (std::sync::mpsc::channel(), std::sync::mpsc::channel());
    let run = open.evidence.clone();
    let job = move |store: &glas_store::Transaction<'_>| {
        store.append(&run.run_id, &run.actor, "late", Map::new())?;
        inserted.send(store.seal(&run.run_id, Chain::Own)?).unwrap();
        Ok(held.recv().is_ok())
    };
    slow.submit(&open.session_id, Durability::Synced, job, drop).unwrap();
    is_inserted.recv().unwrap();
    let actor = open.evidence.actor;
    let early =
        quick.write("a", move |store| store.append("channel.a", &actor, "early", Map::new()));
    early.await.unwrap();

    let first = quick.feed(Some(start), 10).await.unwrap();
    release.send(()).unwrap();
    let second = slow.feed(Some(first.cursor), 10).await.unwrap();
    let kinds = first.records.iter().chain(&second.records).map(|(_, record)| &record.kind);
    assert_eq!(kinds.collect::<Vec<_>>(), ["early", "late"]);
}

#[tokio::test]
async fn tls_checks_the_server_and_no_error_shows_the_password() {
    let server = Postgres::start();
    let (url, ca) = (server.url(), server.path("ca.pem").display().to_string());
    let trusting = format!("{url}?sslrootcert={ca}&application_name=tls");
    let open = || connect(&trusting);
    let _racing = tokio::try_join!(open(), open(), open()).unwrap();
    let encrypted = "SELECT DISTINCT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = 'tls'";
    assert_eq!(server.sql(encrypted), "t");

    server.sql("UPDATE glas_format SET version = 9999");
    for (url, cause) in [
        (format!("{url}?sslmode=require"), "sslrootcert=FILE"),
        (trusting.replace("127.0.0.1", "localhost"), "not valid for name"),
        (format!("{url}?sslmode=prefer"), "neither `verify-full` nor `disable`"),
        (format!("{url}?sslrootcert=/dev/null"), "no certificate"),
        (format!("{url}?colour=blue"), "unknown option"),
        (url.replace('@', "x@"), "PGPASSWORD"),
        (format!("{url}x"), "createdb"),
        (url.replace("postgres://", "mysql://"), "no PostgreSQL URL"),
        (url, "newer glas-harness"),
    ] {
        let error = format!("{:?}", connect(&url).await.err().unwrap());
        assert!(error.contains(cause) && !error.contains(Postgres::PASSWORD), "{error}");
    }
}

#[tokio::test]
async fn an_import_may_be_repeated_but_merges_nothing() {
    let fixture = TestStore::postgres("1").await;
    let (store, [_, open]) = fixture.with_runs().await;
    store.import(fixture.folder.path()).await.unwrap();
    note(&Store::open(fixture.folder.path()).await.unwrap(), &open).await.unwrap();
    assert_eq!(store.import(fixture.folder.path()).await.unwrap_err().code, Code::CONFLICT);
}

#[tokio::test]
async fn an_import_takes_the_pieces_along() {
    let fixture = TestStore::sqlite("1");
    let (store, runs) = fixture.with_runs().await;
    let patch = put(&store, &runs, 7 << 20).await;
    let fixture = TestStore { server: Some(Postgres::start()), ..fixture };
    let shared = fixture.open().await;
    shared.import(fixture.folder.path()).await.unwrap();
    assert!(stored(&shared, &runs[1]).await == patch);
}

#[tokio::test]
async fn a_database_of_format_1_is_migrated_whatever_its_documents_hold() {
    let fixture = TestStore::postgres("1").await;
    fixture.server.as_ref().unwrap().sql(
        r#"ALTER TABLE sessions DROP COLUMN repo, DROP COLUMN terminal_run;
        DROP TABLE patch_pieces, results, run_summaries, run_titles, run_terms;
        UPDATE glas_format SET version = 1;
        UPDATE sessions SET doc = replace(doc, '"Edit"', '"\u0000 \\u0000"');
        UPDATE runs SET doc = replace(doc, '"Edit"', '"Edit\u0000"');
        UPDATE records SET doc = replace(doc, '"Edit"', '"\u0000"');
        UPDATE records SET doc = replace(doc, '"terminal"', '"http"') WHERE doc LIKE '%"More"%'"#,
    );
    let (store, [first, _]) = fixture.with_runs().await;
    assert_eq!(newest(&store, "/mnt/source").await, Some(first.evidence.run_id));
    crate::usage::the_runs_of_format_1_are_found_and_counted(fixture).await;
}
