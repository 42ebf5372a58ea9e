//! The conformance suite for reins, through a real gateway.

use glas_core::model::Protocol;
use glas_testkit::rein::{Dialect, Subject};

fn native() -> Subject {
    Subject::new("native", Protocol::OpenaiChat, Dialect::COMMON, glas_testkit::open!())
}

glas_testkit::rein_tests!(native());

#[tokio::test]
async fn it_starts_in_the_workdir() {
    glas_testbed::workdir::paths_start_there_and_rules_at_the_top(&native()).await;
}
