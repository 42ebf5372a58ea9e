//! The store on a real PostgreSQL server, starting from the stored fixtures.
#![cfg(test)]

/// Runs each of these tests on PostgreSQL. The other test program runs them on the other database.
macro_rules! on_both {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[tokio::test]
            async fn postgres() {
                super::$test(crate::Site::postgres("1").await).await;
            }
        }
    )*};
}

#[path = "../it/claims.rs"]
mod claims;
#[path = "../it/patches.rs"]
mod patches;
mod postgres;
#[path = "../it/records.rs"]
mod records;
#[path = "../it/repos.rs"]
mod repos;
#[path = "../it/sharing.rs"]
mod sharing;
#[path = "../it/support.rs"]
mod support;

use glas_counterparts::postgres::Postgres;

use self::support::{LONG, Site};

impl Site {
    async fn postgres(version: &str) -> Self {
        let site = Self { server: Some(Postgres::start()), ..Self::sqlite(version) };
        site.open().await.import(site.folder.path()).await.unwrap();
        site
    }
}
