//! What `doctor` says of a reporting channel.

use std::time::Duration;

use glas_core::channel::ChannelContext;
use glas_core::check::{Finding, Health};
use glas_core::{Code, Error, Result};

use crate::destination::SendFailure;
use crate::position::{FeedPosition, Rejected};
use crate::{HealthProbe, Reporter, RunReader};

const TIMEOUT: Duration = Duration::from_secs(5);
/// Counting stops here, so that a long history does not make `doctor` slow.
const MAX_COUNTED: usize = 20_000;

pub(crate) async fn findings(reporter: &Reporter, context: &dyn ChannelContext) -> Vec<Finding> {
    let subject = format!("channel {}", reporter.id);
    let finding = |found, health| match found {
        Ok(detail) => Finding::ok(&subject, detail),
        Err(error) => Finding::problem(&subject, health, error),
    };
    let answered = server(reporter, context).await;
    // A server that lacks the route for its health may still take messages.
    let inconclusive = matches!(reporter.format.probe(), HealthProbe::Get(_))
        && answered.as_ref().is_err_and(SendFailure::is_unknown_path);
    let health = if inconclusive { Health::Warning } else { Health::Failed };
    let mut findings = vec![
        finding(answered.map_err(|failure| failure.error), health),
        finding(backlog(reporter, context).await, Health::Warning),
    ];
    if let Err(error) = rejections(reporter.id, context).await {
        findings.push(finding(Err(error), Health::Warning));
    }
    findings
}

async fn server(reporter: &Reporter, context: &dyn ChannelContext) -> Result<String, SendFailure> {
    let (endpoint, server) =
        (reporter.destination.open(context).await?, reporter.destination.server());
    let probed = tokio::time::timeout(TIMEOUT, endpoint.probe(reporter.format.probe())).await;
    probed.map_err(|_| SendFailure::timed_out(&server))??;
    Ok(format!("{server} answers"))
}

async fn backlog(reporter: &Reporter, context: &dyn ChannelContext) -> Result<String> {
    let FeedPosition { mut cursor, last_failure, .. } = FeedPosition::load(context).await?;
    let RunReader { harness, caller } = RunReader::new(reporter.id, context);
    let (mut read, mut unsent, mut oldest) = (0, 0, None);
    while read < MAX_COUNTED {
        let feed = harness.feed(&caller, Some(cursor), Duration::ZERO).await?;
        if feed.records.is_empty() {
            break;
        }
        for (_, record) in feed.records.iter().filter(|(_, record)| reporter.wants(record)) {
            oldest.get_or_insert(record.time);
            unsent += 1;
        }
        (read, cursor) = (read + feed.records.len(), feed.cursor);
    }
    let bound = if read < MAX_COUNTED { "" } else { "at least " };
    let behind = match oldest {
        Some(oldest) => format!("behind by {bound}{}, since {oldest:.0}", records(unsent)),
        None if read < MAX_COUNTED => return Ok("nothing is unsent".to_owned()),
        None => format!("{bound}{} are yet to be looked through", records(read)),
    };
    let why = last_failure.map(|why| format!("; the last attempt: {why}")).unwrap_or_default();
    Err(Error::new(Code::IO, behind + &why)
        .hint(format!("run `glas-harness {} send`, or keep `serve` running", reporter.id)))
}

/// An error for as long as something is set aside.
pub(crate) async fn rejections(id: &str, context: &dyn ChannelContext) -> Result<()> {
    let rejected = Rejected::all(context).await?;
    let Some(Rejected { of_run, of_type, reason, .. }) = rejected.last() else { return Ok(()) };
    let count = records(rejected.len());
    let cause = format!("{count} set aside as rejected, last {of_type} of {of_run}: {reason}");
    Err(Error::new(Code::new("report_rejected"), cause).hint(format!(
        "mend the cause and run `glas-harness {id} send`, or give up with its --forget-rejected"
    )))
}

fn records(count: usize) -> String {
    format!("{count} record{}", if count == 1 { "" } else { "s" })
}
