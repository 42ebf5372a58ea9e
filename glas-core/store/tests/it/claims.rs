//! Claims and their bells.

use crate::{LONG, Site};

on_both!(a_claim_has_one_owner_who_can_be_rung_and_leaves_no_file);

async fn a_claim_has_one_owner_who_can_be_rung_and_leaves_no_file(site: Site) {
    let (one, other) = tokio::join!(site.open(), site.open());
    let claim = one.try_claim("a").await.unwrap().unwrap();
    assert!(one.try_claim("a").await.unwrap().is_none());
    assert!(other.try_claim("a").await.unwrap().is_none());
    assert!(other.try_claim("b").await.unwrap().is_some());

    let mut bell = claim.wake_ups().unwrap();
    for _ in 0..3 {
        other.wake_owner("a");
        tokio::time::timeout(LONG, bell.wait()).await.unwrap().unwrap();
    }
    drop(claim);
    one.close().await;
    let machines = fs_err::read_dir(site.folder.path()).unwrap().map(|entry| entry.unwrap().path());
    let folders = machines.chain([site.folder.path().into()]).map(|folder| folder.join("claims"));
    let counts: Vec<_> =
        folders.filter_map(|claims| Some(claims.read_dir().ok()?.count())).collect();
    assert_eq!(counts.iter().max(), Some(&0));
    assert!(other.try_claim("a").await.unwrap().is_some());
}
