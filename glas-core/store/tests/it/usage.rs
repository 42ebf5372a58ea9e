//! Adding up what runs have used.

use glas_core::Result;
use glas_core::evidence::{Enforcement, Outcome};
use glas_core::harness::{Page, RunFilter};
use glas_core::period::TimeZone;
use glas_core::usage::{Grouping, UsageRow, UsageTotals};
use glas_store::{StoredRun, Transaction};
use serde_json::json;

use crate::TestStore;
use crate::finding::{copy, found};

on_both!(
    the_runs_of_format_1_are_found_and_counted,
    use_without_a_price_and_unknown_use_are_no_cost_of_zero,
    a_run_counts_on_the_local_day_of_its_start,
    no_figure_of_a_provider_overflows,
);

fn charge(
    store: &Transaction<'_>,
    run: &StoredRun,
    kind: &str,
    input: u64,
    cost: Option<f64>,
) -> Result<()> {
    let usage = json!({ "input": input, "cache_read": 1, "cache_write": 0, "output": 2 });
    let body = serde_json::from_value(json!({ "usage": usage, "cost_usd": cost }))?;
    store.append(&run.evidence.run_id, &run.evidence.actor, kind, body).map(drop)
}

fn usage(store: &Transaction<'_>, by: Grouping) -> Result<(Vec<UsageRow>, UsageTotals)> {
    store.usage(
        &[RunFilter::default()],
        by,
        &TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap(),
    )
}

pub(crate) async fn the_runs_of_format_1_are_found_and_counted(fixture: TestStore) {
    let (store, [ended, open]) = fixture.with_runs().await;
    let check = store.read(move |store| {
        let (rows, total) = usage(store, Grouping::Repo)?;
        assert_eq!(rows, [UsageRow { key: Some("/mnt/source".into()), usage: total }]);
        // The run whose owner died has had one reply.
        assert_eq!((total.runs, total.input_tokens, total.output_tokens), (2, 30, 15));
        assert_eq!((total.cost_usd, total.unpriced_runs), (None, 2));
        let all = RunFilter::default;
        let repo = RunFilter { repo: Some("/mnt/source".into()), ..all() };
        assert_eq!(found(store, repo)?, [open.evidence.run_id, ended.evidence.run_id.clone()]);
        let filter = RunFilter { path: Some("notes".into()), search: Some("EDIT".into()), ..all() };
        assert_eq!(found(store, filter)?, [ended.evidence.run_id]);
        Ok(())
    });
    check.await.unwrap();
}

async fn use_without_a_price_and_unknown_use_are_no_cost_of_zero(fixture: TestStore) {
    let (store, [ended, open]) = fixture.with_runs().await;
    let check = store.write("a", move |store| {
        let on_model = |run: &StoredRun, id: &str| {
            let mut run = copy(run, id);
            run.evidence.model.as_mut().unwrap().id = id.into();
            run
        };
        let mut child = on_model(&open, "priced");
        child.evidence.parent_run_id = Some(open.evidence.run_id.clone());
        store.put_run(&child)?;
        charge(store, &child, "model.replied", 100, Some(0.1))?;
        charge(store, &child, "model.wasted", 50, Some(0.2))?;
        let mut observed = on_model(&ended, "observed");
        observed.evidence.rein.as_mut().unwrap().enforcement = Enforcement::Observed;
        store.put_run(&observed)?;
        let mut refused = on_model(&observed, "refused");
        (refused.evidence.outcome, refused.evidence.sandbox) = (Some(Outcome::Refused), None);
        store.put_run(&refused)?;

        let (rows, total) = usage(store, Grouping::Model)?;
        let rows = rows.iter().map(|UsageRow { key, usage }| {
            (
                key.as_deref().unwrap(),
                usage.input_tokens,
                usage.cost_usd,
                usage.unpriced_runs,
                usage.unknown_runs,
            )
        });
        let expected = [
            ("priced", 150, Some(0.3), 0, 0),
            ("test-model", 30, None, 2, 0),
            ("observed", 0, None, 0, 1),
            ("refused", 0, Some(0.0), 0, 0),
        ];
        assert_eq!(rows.collect::<Vec<_>>(), expected);
        assert_eq!(
            (total.cost_usd, total.is_cost_whole(), total.cached_tokens),
            (Some(0.3), false, 2)
        );

        // A list has a parent with its subagents, and knows that the parent's own part is missing.
        let page = Page { after: Some("priced".into()), limit: Some(1) };
        let parent =
            store.listed_runs(None, &[RunFilter::default()], &page)?.remove(0).summary.usage;
        assert_eq!(
            (parent.input_tokens, parent.cost_usd, parent.unpriced_runs),
            (160, Some(0.3), 1)
        );
        Ok(())
    });
    check.await.unwrap();
}

async fn a_run_counts_on_the_local_day_of_its_start(fixture: TestStore) {
    let (store, [ended, _]) = fixture.with_runs().await;
    let check = store.write("a", move |store| {
        // The clocks go forward on 30 March, and back on 26 October.
        let starts = "03-29T22:59:59.9999999 03-29T23:00 03-30T21:59 03-30T22:00 10-25T22:00 10-26T22:59 10-26T23:00";
        for start in starts.split(' ') {
            let mut run = copy(&ended, start);
            run.evidence.started_at = format!("2025-{start}Z").parse().unwrap();
            store.put_run(&run)?;
        }
        let rows = usage(store, Grouping::Day)?.0;
        let days = rows.iter().filter_map(|row| Some((row.key.as_ref()?.strip_prefix("2025-")?, row.usage.runs)));
        let expected = [("03-29", 1), ("03-30", 2), ("03-31", 1), ("10-26", 2), ("10-27", 1)];
        assert_eq!(days.collect::<Vec<_>>(), expected);
        Ok(())
    });
    check.await.unwrap();
}

async fn no_figure_of_a_provider_overflows(fixture: TestStore) {
    let (store, [_, open]) = fixture.with_runs().await;
    let check = store.write("a", move |store| {
        for id in ["a", "b", "c", "d", "e"] {
            let run = copy(&open, id);
            store.put_run(&run)?;
            (0..3).try_for_each(|_| charge(store, &run, "model.replied", 1 << 52, Some(1e15)))?;
        }
        let total = usage(store, Grouping::Actor)?.1;
        assert!(total.input_tokens == (15 << 52) + 30 && total.cost_usd > Some(1e10), "{total:?}");
        Ok(())
    });
    check.await.unwrap();
}
