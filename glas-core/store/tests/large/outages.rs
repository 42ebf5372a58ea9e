//! A connection to PostgreSQL that is lost in the middle of a transaction.

use std::sync::mpsc;
use std::time::Duration;

use glas_core::digest::Digest;
use glas_core::{Code, Error, Result};
use glas_counterparts::postgres::Postgres;
use glas_store::{Chain, Database, Durability, Store, StoredRun, Transaction};
use serde_json::{Map, json};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use crate::proxy::{At, Loss, Proxy};
use crate::{LONG, TestStore};

const LOSSES: [Loss; 3] = [Loss::Request, Loss::Answer, Loss::Silent];
const COMMIT: At = At::Statement("COMMIT");

/// A database with a run that is open, which one machine reaches directly and others through a proxy.
struct Network {
    database: TestStore,
    proxy: Proxy,
    direct: Store,
    run: StoredRun,
}

impl Network {
    async fn start() -> Self {
        let database = TestStore::postgres("1").await;
        let (direct, [_, run]) = database.with_runs().await;
        let server = database.server.as_ref().unwrap();
        // Checking a password would be most of the time of these tests' many connections.
        fs_err::write(server.path("data/pg_hba.conf"), "host all all 127.0.0.1/32 trust").unwrap();
        server.sql("SELECT pg_reload_conf()");
        Self { proxy: Proxy::start(server), database, direct, run }
    }

    fn server(&self) -> &Postgres {
        self.database.server.as_ref().unwrap()
    }

    async fn through_proxy(&self, lease: Duration) -> Store {
        let database = Database { url: self.proxy.url.clone().into(), lease };
        Store::connect(&self.database.folder.path().join("proxied"), &database).await.unwrap()
    }

    /// A job that adds a record of this kind, and an entry to the session's log. No constraint
    /// would refuse a second copy of that entry.
    fn job(&self, kind: &str) -> impl FnOnce(&Transaction<'_>) -> Result<()> + Send + use<> {
        let (run, kind) = (self.run.clone(), kind.to_owned());
        move |store| {
            store.append(&run.evidence.run_id, &run.evidence.actor, &kind, Map::new())?;
            store.append_to_log(&run.session_id, &json!(kind))
        }
    }

    fn write(&self, store: &Store, kind: &str) -> JoinHandle<Result<()>> {
        let (store, session, job) = (store.clone(), self.run.session_id.clone(), self.job(kind));
        tokio::spawn(async move { store.write(&session, job).await })
    }

    /// How many records, and how many log entries, there are of this kind. The chain must verify.
    async fn copies(&self, kind: &str) -> [usize; 2] {
        let (run, kind) = (self.run.clone(), kind.to_owned());
        let count = self.direct.read(move |store| {
            let records = store.checked_chain(&run.evidence.run_id, Chain::Own)?;
            let log = store.session_log(&run.session_id)?;
            Ok([
                records.iter().filter(|record| record.kind == kind).count(),
                log.iter().filter(|entry| **entry == kind).count(),
            ])
        });
        count.await.unwrap()
    }

    /// Makes the `first` cuts and then one more, at each request of `work` in turn and in each way.
    /// `work` gets a new store and a name for the case.
    async fn at_every_request(&self, first: &[(At, Loss)], work: impl AsyncFn(&Store, &str)) {
        for loss in LOSSES {
            for request in 0.. {
                let store = self.through_proxy(LONG).await;
                self.proxy.cut(&[first, &[(At::Request(request), loss)]].concat());
                let case = format!("{first:?}, then {loss:?} at {request}");
                timeout(LONG / 2, work(&store, &case)).await.expect(&case);
                store.close().await;
                if !self.proxy.made_every_cut() {
                    assert!(request > 3, "{case}");
                    break;
                }
            }
        }
    }
}

async fn until(holds: impl Fn() -> bool) {
    let wait = async {
        while !holds() {
            sleep(Duration::from_millis(5)).await;
        }
    };
    timeout(LONG, wait).await.unwrap();
}

#[tokio::test]
async fn an_owner_writes_once_wherever_the_connection_is_lost() {
    let network = Network::start().await;
    let work = async |store: &Store, case: &str| {
        let claim = store.try_claim(&network.run.session_id).await.expect(case);
        assert!(claim.is_some(), "{case}");
        network.write(store, case).await.unwrap().expect(case);
        assert_eq!(network.copies(case).await, [1, 1], "{case}");
    };
    network.at_every_request(&[], work).await;
}

#[tokio::test]
async fn a_commit_is_made_once_when_the_next_connection_is_lost_too() {
    let network = Network::start().await;
    // It reads nothing, so only the outcome of the commit can tell that it must not be repeated.
    let work = async |store: &Store, case: &str| {
        let (session, entry) = (network.run.session_id.clone(), json!(case));
        store.write("a", move |store| store.append_to_log(&session, &entry)).await.expect(case);
        assert_eq!(network.copies(case).await, [0, 1], "{case}");
    };
    for loss in [Loss::Answer, Loss::Silent] {
        network.at_every_request(&[(COMMIT, loss)], work).await;
    }
}

#[tokio::test]
async fn jobs_that_share_a_commit_keep_their_own_outcomes() {
    let network = Network::start().await;
    let work = async |store: &Store, case: &str| {
        let (report, reports) = mpsc::channel();
        // The jobs pile up behind this one.
        let (release, held) = mpsc::channel::<()>();
        let (entered, has_entered) = mpsc::channel();
        let block = move |_: &Transaction<'_>| {
            entered.send(()).unwrap();
            Ok(held.recv().is_ok())
        };
        store.submit("a", Durability::Synced, block, drop).unwrap();
        has_entered.recv().expect(case);
        for name in ["first", "gives up", "is refused", "last"] {
            let (job, report) = (network.job(&format!("{case}: {name}")), report.clone());
            let mut twin = network.run.clone();
            let job = move |store: &Transaction<'_>| match name {
                "gives up" => job(store).and(Err(Error::new(Code::CONFLICT, "no"))),
                "is refused" => ["run_a", "run_b"].into_iter().try_for_each(|id| {
                    (twin.evidence.run_id, twin.idempotency_key) = (id.into(), Some("same".into()));
                    store.put_run(&twin)
                }),
                _ => job(store),
            };
            let done = move |outcome| report.send((name, outcome)).unwrap();
            store.submit(&network.run.session_id, Durability::Synced, job, done).unwrap();
        }
        release.send(()).unwrap();
        for (name, outcome) in reports.iter().take(4) {
            match (name, &outcome) {
                ("first" | "last", Ok(())) => {}
                ("gives up", Err(error)) if error.code == Code::CONFLICT => {}
                ("is refused", Err(error)) if error.message.contains("runs_idempotency") => {}
                _ => panic!("{case}: {name}: {outcome:?}"),
            }
            let copies = network.copies(&format!("{case}: {name}")).await;
            assert_eq!(copies, [usize::from(outcome.is_ok()); 2], "{case}: {name}");
        }
    };
    network.at_every_request(&[], work).await;
}

#[tokio::test]
async fn blobs_and_reads_go_on_wherever_the_connection_is_lost() {
    let network = Network::start().await;
    let work = async |store: &Store, case: &str| {
        let (digest, bytes) = (Digest::of(case), case.as_bytes().to_vec());
        let blobs = vec![(digest.clone(), bytes)];
        store.put_blobs("a", blobs.clone()).await.expect(case);
        let wanted = [digest];
        assert_eq!(store.reuse_blobs("b", &wanted).await.expect(case), wanted);
        let read = store.read(move |store| Ok((store.blobs(&wanted)?, store.busy_sessions()?)));
        assert_eq!(read.await.expect(case), (blobs, vec![network.run.session_id.clone()]));
    };
    network.at_every_request(&[], work).await;
}

#[tokio::test]
async fn a_write_that_is_under_way_outlasts_a_crash_of_the_server() {
    let network = Network::start().await;
    let store = network.through_proxy(LONG).await;
    let _claim = store.try_claim(&network.run.session_id).await.unwrap().unwrap();
    network.proxy.cut_and_stay_down(COMMIT, Loss::Silent);
    let write = network.write(&store, "cut");
    until(|| network.proxy.is_down()).await;
    network.server().crash();
    network.server().resume();
    // These may be given the id of the transaction that the crash ended.
    for _ in 0..3 {
        let put = network.direct.write("a", |store| store.append_to_log("other", &json!(1)));
        put.await.unwrap();
    }
    network.proxy.come_back();
    write.await.unwrap().unwrap();
    assert_eq!(network.copies("cut").await, [1, 1]);
}

#[tokio::test]
async fn a_write_is_not_repeated_once_its_lease_is_gone_or_what_it_read_has_changed() {
    let network = Network::start().await;
    let store = network.through_proxy(LONG).await;
    let _claim = store.try_claim(&network.run.session_id).await.unwrap().unwrap();
    let cut_and = async |kind: &str, loss, meanwhile: &str| {
        network.proxy.cut_and_stay_down(COMMIT, loss);
        let write = network.write(&store, kind);
        until(|| network.proxy.is_down()).await;
        network.write(&network.direct, "another machine's").await.unwrap().unwrap();
        network.server().sql(meanwhile);
        network.proxy.come_back();
        (write.await.unwrap().map_err(|error| error.code), network.copies(kind).await)
    };
    let failed = |code| (Err(code), [0, 0]);
    let expire = "UPDATE leases SET expires = now()";
    let renew = "UPDATE leases SET expires = now() + interval '1 hour'";
    assert_eq!(cut_and("stale", Loss::Request, renew).await, failed(Code::STORE_UNAVAILABLE));
    assert_eq!(cut_and("committed in time", Loss::Answer, expire).await, (Ok(()), [1, 1]));
    network.server().sql(renew);
    assert_eq!(cut_and("fenced", Loss::Request, expire).await, failed(Code::INTERRUPTED));
}

#[tokio::test]
async fn a_write_that_is_cut_fails_when_the_server_stays_away() {
    let network = Network::start().await;
    let store = network.through_proxy(Duration::from_secs(2)).await;
    network.proxy.cut_and_stay_down(COMMIT, Loss::Request);
    let error = network.write(&store, "lost").await.unwrap().unwrap_err();
    assert!(error.code == Code::STORE_UNAVAILABLE && error.message.contains("is away"), "{error}");
    network.proxy.come_back();
    network.write(&store, "next").await.unwrap().unwrap();
    assert_eq!([network.copies("lost").await, network.copies("next").await], [[0, 0], [1, 1]]);
}

#[tokio::test]
async fn after_a_restart_a_lease_is_renewed_and_no_wake_up_is_missed() {
    let network = Network::start().await;
    let store = network.through_proxy(LONG).await;
    let claim = store.try_claim("a").await.unwrap().unwrap();
    let mut wake_ups = claim.wake_ups().unwrap();
    network.direct.wake_owner("a");
    wake_ups.wait().await.unwrap();
    network.proxy.go_down();
    network.server().crash();
    network.server().resume();
    let expiry = || network.server().sql("SELECT expires FROM leases WHERE name = 'a'");
    let before = expiry();
    network.direct.wake_owner("a");
    assert!(network.direct.try_claim("a").await.unwrap().is_none());

    network.proxy.come_back();
    timeout(LONG, wake_ups.wait()).await.unwrap().unwrap();
    until(|| expiry() != before).await;
    network.direct.wake_owner("a");
    timeout(LONG, wake_ups.wait()).await.unwrap().unwrap();
}

#[tokio::test]
async fn a_process_removes_only_the_commit_markers_that_have_expired() {
    let network = Network::start().await;
    let server = network.server();
    server.sql(
        "INSERT INTO leases VALUES ('commit:old', '1', now()), ('a', '1', now()),
            ('commit:new', '1', now() + interval '1 hour')",
    );
    let _store = network.through_proxy(LONG).await;
    let left = || server.sql("SELECT name FROM leases WHERE name !~ 'client' ORDER BY name");
    until(|| !left().contains("old")).await;
    assert_eq!(left(), "a\ncommit:new");
}
