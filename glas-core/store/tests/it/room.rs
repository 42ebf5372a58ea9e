//! A disk that is full, and a file that gives its room back.

use std::io::Write as _;
use std::os::unix::fs::MetadataExt as _;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use glas_core::digest::Digest;
use glas_store::Store;
use serde_json::Map;

use crate::{TestStore, connect, patches};

async fn note(store: &Store) -> glas_core::Result<u64> {
    let note =
        store.write("a", |store| store.append("channel.a", &"adm:a".parse()?, "note", Map::new()));
    Ok(note.await?.seq)
}

fn size(folder: &Path) -> u64 {
    let files = ["store.db", "store.db-wal"].map(|name| folder.join(name).metadata());
    files.into_iter().flatten().map(|file| file.len()).sum()
}

#[tokio::test]
async fn the_file_and_its_log_shrink_while_another_process_writes() {
    let fixture = TestStore::sqlite("1");
    let ((store, runs), other) = (fixture.with_runs().await, fixture.open().await);
    let id = runs[0].session_id.clone();
    let session = store.read(move |store| store.session(&id)).await.unwrap();
    // The first time it is a file of format 1, and the second time one that has been rebuilt.
    for _ in 0..2 {
        let (session, done) = (session.clone(), AtomicBool::new(false));
        let id = session.session.id.clone();
        store.write("a", move |store| store.put_session(&session)).await.unwrap();
        patches::put(&store, &runs, 24 << 20).await;
        store.write("a", move |store| store.delete_session(&id)).await.unwrap();
        assert!(size(fixture.folder.path()) > 24 << 20);
        let shrinking = async {
            store.shrink().await.unwrap();
            done.store(true, Ordering::Relaxed);
        };
        let writing = async {
            // On a slow disk, notes without end would themselves outgrow the bound below.
            for _ in (0..3000).take_while(|_| !done.load(Ordering::Relaxed)) {
                note(&other).await.unwrap();
            }
        };
        tokio::join!(shrinking, writing);
        store.shrink().await.unwrap();
        assert!(size(fixture.folder.path()) < 4 << 20, "{} bytes", size(fixture.folder.path()));
    }
}

#[tokio::test]
async fn a_new_file_needs_no_rebuild_to_shrink() {
    let folder = tempfile::tempdir().unwrap();
    Store::open(folder.path()).await.unwrap().close().await;
    let mode = connect(&folder).pragma_query_value(None, "auto_vacuum", |row| row.get::<_, u8>(0));
    assert_eq!(mode.unwrap(), 2);
}

/// It starts itself again, with a small disk of its own.
#[tokio::test]
async fn a_full_disk_keeps_nobody_from_opening_claiming_or_writing() {
    const DISK: &str = "SMALL_DISK";
    let Some(disk) = std::env::var_os(DISK) else {
        let folder = tempfile::tempdir().unwrap();
        let mut again = std::process::Command::new("bwrap");
        again.args(["--dev-bind", "/", "/", "--die-with-parent", "--size", "50000000", "--tmpfs"]);
        again.arg(folder.path()).arg(std::env::current_exe().unwrap()).env(DISK, folder.path());
        again.args(["--exact", "room::a_full_disk_keeps_nobody_from_opening_claiming_or_writing"]);
        let output = again.output().expect("bwrap, which `cargo xtask test` installs");
        let said = String::from_utf8_lossy(&output.stdout);
        return assert!(
            said.contains("1 passed"),
            "{said}{}",
            String::from_utf8_lossy(&output.stderr)
        );
    };
    let disk = Path::new(&disk);
    let mut filler = std::fs::File::create(disk.join("filler")).unwrap();
    let mut fill = || while filler.write_all(&[1; 4096]).is_ok() {};
    let reserve = || disk.join("reserve/space").metadata().unwrap().len();
    Store::open(disk).await.unwrap().close().await;
    let whole = reserve();
    for seq in 1..=3 {
        fill();
        let store = Store::open(disk).await.unwrap();
        fill();
        assert!(store.try_claim("a").await.unwrap().is_some());
        let patch = tempfile::tempfile().unwrap();
        patch.set_len(3 << 20).unwrap();
        let refused = store.put_patch("run_a", &Digest::of(""), patch).await.unwrap_err();
        assert!(refused.message.contains("no room"), "{refused}");
        assert_eq!(note(&store).await.unwrap(), seq);
        store.close().await;
    }

    // A write that fails ends its run, and closing that run must still work.
    let store = Store::open(disk).await.unwrap();
    loop {
        fill();
        if note(&store).await.is_err() {
            break;
        }
    }
    fill();
    note(&store).await.unwrap();
    store.give_up_reserve().await.unwrap();
    assert_eq!(reserve(), 0);
    filler.set_len(0).unwrap();
    note(&store).await.unwrap();
    assert_eq!(reserve(), whole);
}

#[tokio::test]
async fn a_write_waits_out_a_rebuild_however_long() {
    let fixture = TestStore::sqlite("1");
    let store = fixture.open().await;
    let (lock, rebuilder) = (fixture.folder.path().join("store.db-lock"), connect(&fixture.folder));
    let lock = std::fs::File::open(lock).unwrap();
    lock.lock().unwrap();
    rebuilder.execute_batch("BEGIN IMMEDIATE").unwrap();
    let mut writing = tokio::spawn(async move { note(&store).await });
    // The writer blocks on the lock only once SQLite has given up.
    let inode = format!(":{} ", lock.metadata().unwrap().ino());
    let is_waiter = |line: &str| line.contains("-> FLOCK") && line.contains(&inode);
    while !fs_err::read_to_string("/proc/locks").unwrap().lines().any(is_waiter) {
        let ended = tokio::time::timeout(Duration::from_millis(20), &mut writing).await;
        assert!(ended.is_err(), "{ended:?}");
    }
    drop((rebuilder, lock));
    writing.await.unwrap().unwrap();
}
