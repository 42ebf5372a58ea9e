//! Adding up what runs have used.

use std::cmp::Reverse;
use std::collections::HashMap;

use glas_core::harness::RunFilter;
use glas_core::period::TimeZone;
use glas_core::usage::{Grouping, UsageRow, UsageTotals};
use glas_core::{Result, Timestamp};

use crate::Transaction;
use crate::criteria::{Bindings, Lookup};
use crate::transaction::Row;

/// What [`Sum::of_run`] reads.
pub(crate) const USE_COLUMNS: &str = "input_tokens, cached_tokens, output_tokens, cost, priced, \
    unpriced, estimated, subagent, observed";

/// What some requests to a model used. The migration says what the columns of these names mean.
#[derive(Default)]
pub(crate) struct Use {
    pub input: u64,
    pub cached: u64,
    pub output: u64,
    pub cost: u64,
    pub priced: bool,
    pub unpriced: bool,
    pub estimated: bool,
}

impl Use {
    pub(crate) fn add(&mut self, more: &Self) {
        self.input = self.input.saturating_add(more.input);
        self.cached = self.cached.saturating_add(more.cached);
        self.output = self.output.saturating_add(more.output);
        self.cost = self.cost.saturating_add(more.cost);
        self.priced |= more.priced;
        self.unpriced |= more.unpriced;
        self.estimated |= more.estimated;
    }
}

/// What some runs used.
#[derive(Default)]
pub(crate) struct Sum {
    used: Use,
    runs: u64,
    subagents: u64,
    unpriced: u64,
    unknown: u64,
    estimated: u64,
}

impl Sum {
    /// Takes [`USE_COLUMNS`] from `row`.
    pub(crate) fn of_run(row: &mut Row<'_>) -> Result<Self> {
        let mut number = || row.value::<i64>().map(i64::cast_unsigned);
        let (input, cached, output, cost) = (number()?, number()?, number()?, number()?);
        let (priced, unpriced, estimated) = (number()? > 0, number()? > 0, number()? > 0);
        Ok(Self {
            used: Use { input, cached, output, cost, priced, unpriced, estimated },
            runs: 1,
            subagents: number()?,
            unknown: number()?,
            unpriced: unpriced.into(),
            estimated: estimated.into(),
        })
    }

    pub(crate) fn add(&mut self, more: &Self) {
        self.used.add(&more.used);
        self.runs += more.runs;
        self.subagents += more.subagents;
        self.unpriced += more.unpriced;
        self.unknown += more.unknown;
        self.estimated += more.estimated;
    }

    #[expect(clippy::cast_precision_loss, reason = "it is exact up to nine million dollars")]
    pub(crate) fn totals(&self) -> UsageTotals {
        let mut totals = UsageTotals::default();
        totals.runs = self.runs;
        totals.subagent_runs = self.subagents;
        totals.input_tokens = self.used.input;
        totals.cached_tokens = self.used.cached;
        totals.output_tokens = self.used.output;
        totals.unpriced_runs = self.unpriced;
        totals.unknown_runs = self.unknown;
        totals.estimated_runs = self.estimated;
        let is_known = self.used.priced || totals.is_cost_whole();
        totals.cost_usd = is_known.then_some(self.used.cost as f64 / 1e9);
        totals
    }
}

impl Transaction<'_> {
    /// What the runs that meet one of `filters` have used themselves, in rows and in all. No run
    /// may meet two of them.
    pub fn usage(
        &self,
        filters: &[RunFilter],
        by: Grouping,
        zone: &TimeZone,
    ) -> Result<(Vec<UsageRow>, UsageTotals)> {
        let column = match by {
            Grouping::Actor => "actor",
            Grouping::Repo => "repo",
            Grouping::Profile => "profile",
            Grouping::Model => "model",
            _ => "started_at",
        };
        self.plan_by_values()?;
        let (mut groups, mut total) = (HashMap::<Option<String>, Sum>::new(), Sum::default());
        for filter in filters {
            let criteria = self.criteria(filter)?;
            let (period, others): (Vec<_>, Vec<_>) =
                criteria.iter().partition(|it| matches!(it.lookup, Lookup::Unordered(_)));
            let mut bindings = Bindings::default();
            let period = period.first().map_or("TRUE".to_owned(), |period| bindings.test(period));
            let others = self.meeting(others, &mut bindings);
            let sql = format!(
                "SELECT {column}, {USE_COLUMNS} FROM run_summaries AS run WHERE {period} {others}"
            );
            // The database does not add up: it knows no time zone, and its sums fail on an overflow.
            self.each(&sql, &bindings.0, |mut row| {
                let key = if by == Grouping::Day {
                    Some(self.day(row.value()?, zone)?)
                } else {
                    row.value()?
                };
                let run = Sum::of_run(&mut row)?;
                groups.entry(key).or_default().add(&run);
                total.add(&run);
                Ok(())
            })?;
        }
        let mut groups = Vec::from_iter(groups);
        groups.sort_by(|(one, _), (other, _)| one.cmp(other));
        if by != Grouping::Day {
            groups.sort_by_key(|(_, Sum { used, .. })| {
                Reverse((used.cost, used.input.saturating_add(used.output)))
            });
        }
        let rows = groups.into_iter().map(|(key, sum)| UsageRow { key, usage: sum.totals() });
        Ok((rows.collect(), total.totals()))
    }

    fn day(&self, microsecond: i64, zone: &TimeZone) -> Result<String> {
        let time =
            Timestamp::from_microsecond(microsecond).map_err(|error| self.damaged(&error))?;
        Ok(zone.to_datetime(time).date().to_string())
    }
}
