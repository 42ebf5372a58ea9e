//! Patches that are stored from a file.

use std::io::Write as _;

use glas_core::Code;
use glas_core::digest::Digest;
use glas_store::{MAX_PATCH_BYTES, Store, StoredRun};

use crate::TestStore;

on_both!(a_patch_of_any_size_reads_back_whole_and_goes_with_its_session);

/// Stores a patch of `size` bytes for a run, and names it in that run's evidence.
pub(crate) async fn put(store: &Store, [ended, open]: &[StoredRun; 2], size: usize) -> Vec<u8> {
    let patch: Vec<_> = (0..=250).collect::<Vec<u8>>().repeat(size / 251 + 1)[..size].to_vec();
    let (mut file, digest, mut run) =
        (tempfile::tempfile().unwrap(), Digest::of(&patch), open.clone());
    file.write_all(&patch).unwrap();
    store.put_patch(&run.evidence.run_id, &digest, file).await.unwrap();
    run.evidence.changes.clone_from(&ended.evidence.changes);
    run.evidence.changes.as_mut().unwrap().patch_digest = digest;
    store.write("a", move |store| store.put_run(&run)).await.unwrap();
    patch
}

pub(crate) async fn stored(store: &Store, run: &StoredRun) -> Vec<u8> {
    let id = run.evidence.run_id.clone();
    store.read(move |store| store.patch(&id)).await.unwrap()
}

async fn a_patch_of_any_size_reads_back_whole_and_goes_with_its_session(fixture: TestStore) {
    let (store, runs) = fixture.with_runs().await;
    // Each is what another try at closing the run made.
    for size in [(5 << 20) + 1, 0, 1, 2 << 20, 4 << 20, 4 << 20] {
        let patch = put(&store, &runs, size).await;
        assert!(stored(&store, &runs[1]).await == patch, "{size} bytes");
    }
    let huge = tempfile::tempfile().unwrap();
    huge.set_len(MAX_PATCH_BYTES + 1).unwrap();
    let refused = store.put_patch("run_a", &Digest::of(""), huge).await;
    assert_eq!(refused.unwrap_err().code, Code::LIMIT_EXCEEDED);

    let [run, _] = runs;
    store.write("a", move |store| store.delete_session(&run.session_id)).await.unwrap();
    assert_eq!(fixture.tables_in_use(), [""; 0]);
}
