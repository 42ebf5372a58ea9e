//! Reading how long a server asks its client to wait.

use std::time::Duration;

use glas_core::Timestamp;
use reqwest::header::{HeaderMap, RETRY_AFTER};

/// The wait that `Retry-After` asks for, in seconds or as a date.
pub fn requested_wait(headers: &HeaderMap) -> Option<Duration> {
    let value = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    if let Ok(seconds) = value.parse() {
        return Duration::try_from_secs_f64(seconds).ok();
    }
    let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(value).ok()?;
    Timestamp::now().duration_until(date).try_into().ok()
}
