//! Glas's own agent.

use glas_core::model::Protocol;
use glas_testkit::rein::Dialect;

glas_testkit::rein_tests!(super::subject("native", Protocol::OpenaiChat, Dialect::COMMON));

#[tokio::test]
async fn it_starts_in_the_workdir() {
    let native = super::subject("native", Protocol::OpenaiChat, Dialect::COMMON);
    super::workdir::paths_start_there_and_rules_at_the_top(&native).await;
}
