//! Claims and their wake-ups.

use crate::{LONG, TestStore};

on_both!(a_claim_has_one_owner_who_can_be_woken_and_leaves_no_file);

async fn a_claim_has_one_owner_who_can_be_woken_and_leaves_no_file(fixture: TestStore) {
    let (one, other) = tokio::join!(fixture.open(), fixture.open());
    let claim = one.try_claim("a").await.unwrap().unwrap();
    assert!(one.try_claim("a").await.unwrap().is_none());
    assert!(other.try_claim("a").await.unwrap().is_none());
    assert!(other.try_claim("b").await.unwrap().is_some());

    let mut wake_ups = claim.wake_ups().unwrap();
    for _ in 0..3 {
        other.wake_owner("a");
        tokio::time::timeout(LONG, wake_ups.wait()).await.unwrap().unwrap();
    }
    drop(claim);
    one.close().await;
    let machines =
        fs_err::read_dir(fixture.folder.path()).unwrap().map(|entry| entry.unwrap().path());
    let folders =
        machines.chain([fixture.folder.path().into()]).map(|folder| folder.join("claims"));
    let counts: Vec<_> =
        folders.filter_map(|claims| Some(claims.read_dir().ok()?.count())).collect();
    assert_eq!(counts.iter().max(), Some(&0));
    assert!(other.try_claim("a").await.unwrap().is_some());
}
