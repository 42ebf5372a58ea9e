//! The store on a real PostgreSQL server, starting from the stored fixtures.
#![cfg(test)]

/// Runs each of these tests on PostgreSQL. The other test program runs them on the other database.
macro_rules! on_both {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[tokio::test]
            async fn postgres() {
                super::$test(crate::TestStore::postgres("1").await).await;
            }
        }
    )*};
}

#[path = "../it/claims.rs"]
mod claims;
#[path = "../it/finding.rs"]
mod finding;
mod outages;
#[path = "../it/patches.rs"]
mod patches;
mod postgres;
mod proxy;
#[path = "../it/records.rs"]
mod records;
#[path = "../it/repos.rs"]
mod repos;
#[path = "../it/results.rs"]
mod results;
#[path = "../it/sharing.rs"]
mod sharing;
#[path = "../it/support.rs"]
mod support;
#[path = "../it/usage.rs"]
mod usage;

use glas_counterparts::postgres::Postgres;

use self::support::{LONG, TestStore};

impl TestStore {
    async fn postgres(version: &str) -> Self {
        let fixture = Self { server: Some(Postgres::start()), ..Self::sqlite(version) };
        fixture.open().await.import(fixture.folder.path()).await.unwrap();
        fixture
    }
}
