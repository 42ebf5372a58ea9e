//! What runs have used and cost, added up.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Timestamp;
use crate::actor::Actor;
use crate::period::{Period, TimeZone};

/// What the rows of a [`UsageReport`] stand for.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Grouping {
    /// On whose behalf a run acted.
    Actor,
    /// Its folder or git URL.
    Repo,
    /// Its profile's id, in any version.
    Profile,
    /// The model that it asked for.
    Model,
    /// The day on which it started.
    #[default]
    Day,
}

/// Which runs to add up, and how. A run must meet every field that is set.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct UsageQuery {
    /// What the rows stand for.
    pub by: Grouping,
    /// When they started. Without a `since`, it is 7 days long.
    pub period: Period,
    /// Where a day begins. It is UTC by default.
    pub time_zone: TimeZone,
    /// On whose behalf they act.
    pub actor: Option<Actor>,
    /// As [`RunFilter::repo`](crate::harness::RunFilter::repo).
    pub repo: Option<String>,
    /// A profile's id, without its version.
    pub profile: Option<String>,
    /// One of their organisational references, of any kind.
    pub reference: Option<String>,
}

impl Default for UsageQuery {
    fn default() -> Self {
        Self {
            by: Grouping::default(),
            period: Period::default(),
            time_zone: TimeZone::UTC,
            actor: None,
            repo: None,
            profile: None,
            reference: None,
        }
    }
}

/// What the runs that started in a period have used so far. A subagent is a run of its own here,
/// and is no part of its parent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct UsageReport {
    /// What the rows stand for.
    pub by: Grouping,
    /// The period's first moment.
    #[schemars(with = "String")]
    pub since: Timestamp,
    /// The first moment after it; null when it goes on.
    #[schemars(with = "Option<String>")]
    pub until: Option<Timestamp>,
    /// The time zone of its days; null for one that has no name.
    pub time_zone: Option<String>,
    /// Each that has a run: days in their order, and anything else with the dearest first.
    pub rows: Vec<UsageRow>,
    /// All rows together.
    pub total: UsageTotals,
}

impl UsageReport {
    /// The answer to `query`, whose period began at `since`.
    #[doc(hidden)]
    pub fn new(
        query: &UsageQuery,
        since: Timestamp,
        rows: Vec<UsageRow>,
        total: UsageTotals,
    ) -> Self {
        let time_zone = query.time_zone.iana_name().map(str::to_owned);
        Self { by: query.by, since, until: query.period.until, time_zone, rows, total }
    }
}

/// The runs of one actor, repo, profile, model or day.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct UsageRow {
    /// Which one; a day is `YYYY-MM-DD`. It is null for runs with no repo, or no model.
    pub key: Option<String>,
    /// What they used.
    #[serde(flatten)]
    pub usage: UsageTotals,
}

/// What some runs used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct UsageTotals {
    /// How many they are.
    pub runs: u64,
    /// Those of them that are subagents.
    pub subagent_runs: u64,
    /// Tokens sent, cached ones included.
    pub input_tokens: u64,
    /// Those of them that were read from the provider's cache.
    pub cached_tokens: u64,
    /// Tokens generated.
    pub output_tokens: u64,
    /// The cost of all use that has a price; null when there was use, and none of it has one.
    pub cost_usd: Option<f64>,
    /// The runs with use that has no price. It is in the tokens, and not in the cost.
    pub unpriced_runs: u64,
    /// The runs of `observed` agents, whose use is not known. It is in neither.
    pub unknown_runs: u64,
    /// The runs with tokens that are estimated, because the provider did not count them.
    pub estimated_runs: u64,
}

impl UsageTotals {
    /// Whether `cost_usd` covers all use.
    pub fn is_cost_whole(&self) -> bool {
        self.unpriced_runs == 0 && self.unknown_runs == 0
    }
}

display_as_serialized!(Grouping);
