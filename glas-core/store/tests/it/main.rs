//! The store in SQLite, starting from the stored fixtures.
#![cfg(test)]

/// Runs each of these tests on SQLite. The other test program runs them on the other database.
macro_rules! on_both {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[tokio::test]
            async fn sqlite() {
                super::$test(crate::TestStore::sqlite("1")).await;
            }
        }
    )*};
}

mod claims;
mod finding;
mod patches;
mod records;
mod repos;
mod results;
mod room;
mod sharing;
mod support;
mod usage;
mod versions;

use self::support::{FIXTURES, LONG, TestStore, connect};
