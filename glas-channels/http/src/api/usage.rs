//! `/v1/usage`, and what its query shares with that of the list of runs.

use glas_core::period::{Period, TimeZone};
use glas_core::usage::{Grouping, UsageQuery, UsageReport};
use glas_core::{Code, Error, Result};
use jiff::tz::TimeZoneDatabase;
use schemars::JsonSchema;
use serde::Deserialize;

use super::reply::Json;
use super::route::ApiCall;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Selection {
    /// What the rows stand for; `day` by default.
    by: Option<Grouping>,
    /// Only runs that started then or later: an age such as `7d`, a date or a time. By default the
    /// period is 7 days long.
    since: Option<String>,
    /// Only runs that started before then, or on that date.
    until: Option<String>,
    /// Where a day begins, such as `Europe/Berlin`; `UTC` by default.
    time_zone: Option<String>,
    /// Only runs on behalf of this `TYPE:ID`.
    actor: Option<String>,
    /// Only runs on the checkout around this absolute path, or on this git URL.
    repo: Option<String>,
    /// Only runs on this profile's id, in any version.
    profile: Option<String>,
    /// Only runs with this organisational reference, of any kind.
    #[serde(rename = "ref")]
    reference: Option<String>,
}

pub(super) async fn report(call: ApiCall, given: Selection) -> Result<Json<UsageReport>> {
    let mut query = UsageQuery::default();
    query.by = given.by.unwrap_or_default();
    query.time_zone = time_zone(given.time_zone.as_deref())?;
    query.period = Period::parse(given.since.as_deref(), given.until.as_deref(), &query.time_zone)?;
    query.actor = given.actor.map(|actor| actor.parse()).transpose()?;
    query.repo = given.repo;
    query.profile = profile_id(given.profile)?;
    query.reference = given.reference;
    call.server.harness.usage(&call.caller, &query).await.map(Json)
}

/// The zones are compiled in, since a server may have none, or lack the older names that browsers give.
pub(super) fn time_zone(name: Option<&str>) -> Result<TimeZone> {
    name.map_or(Ok(TimeZone::UTC), |name| TimeZoneDatabase::bundled().get(name)).map_err(|_| {
        Error::new(Code::BAD_REQUEST, "`time_zone` is not known")
            .hint("give a name such as `Europe/Berlin` or `UTC`")
    })
}

pub(super) fn profile_id(profile: Option<String>) -> Result<Option<String>> {
    if profile.as_ref().is_some_and(|profile| profile.contains('@')) {
        return Err(Error::new(Code::BAD_REQUEST, "`profile` has a version")
            .hint("give the profile's id alone"));
    }
    Ok(profile)
}
