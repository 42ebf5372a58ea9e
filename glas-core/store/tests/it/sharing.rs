//! What a long-lived process asks of the store: shared commits, filters, the feed and channel state.

use std::sync::mpsc;

use glas_core::evidence::Outcome;
use glas_core::harness::{Page, RunFilter};
use glas_core::{Code, Error};
use glas_store::{Chain, Durability};
use serde_json::{Map, json};

use crate::TestStore;

on_both!(
    a_job_that_fails_takes_no_neighbour_in_its_commit_with_it,
    a_list_has_the_runs_that_meet_every_filter,
    a_channels_value_changes_only_from_what_the_writer_saw,
);

async fn a_job_that_fails_takes_no_neighbour_in_its_commit_with_it(fixture: TestStore) {
    let (store, [_, open]) = fixture.with_runs().await;
    let start = store.feed(None, 1).await.unwrap().cursor;
    // The others pile up behind this job.
    let (release, held) = mpsc::channel::<()>();
    store.submit("a", Durability::Ordered, move |_| Ok(held.recv().is_ok()), drop).unwrap();
    let (report, reports) = mpsc::channel();
    for number in 0..150 {
        let (run, report) = (open.evidence.clone(), report.clone());
        let job = move |store: &glas_store::Transaction<'_>| {
            store.append(&run.run_id, &run.actor, &number.to_string(), Map::new())?;
            if number % 3 == 0 { Err(Error::new(Code::INTERNAL, "no")) } else { Ok(number) }
        };
        store.submit("a", Durability::Synced, job, move |done| report.send(done).unwrap()).unwrap();
    }
    release.send(()).unwrap();

    let feed = store.feed(Some(start), 500).await.unwrap();
    let expected: Vec<_> = (0..150).filter(|number| number % 3 != 0).collect();
    assert_eq!(reports.try_iter().flatten().collect::<Vec<_>>(), expected);
    let stored = feed.records.iter().map(|(_, record)| record.kind.parse::<i32>().unwrap());
    assert_eq!(stored.collect::<Vec<_>>(), expected);
    store.read(move |store| store.checked_chain(&open.evidence.run_id, Chain::Own)).await.unwrap();
    assert_eq!(store.feed(Some(feed.cursor), 500).await.unwrap().records, []);
}

async fn a_list_has_the_runs_that_meet_every_filter(fixture: TestStore) {
    let (store, [ended, open]) = fixture.with_runs().await;
    let (ended, open) = (ended.evidence, open.evidence);
    let profile = ended.profile.reference.split('@').next().map(str::to_owned);
    let all = RunFilter::default;
    let cases = [
        (RunFilter { profile, parent_run_id: Some(None), ..all() }, vec![&open, &ended]),
        (RunFilter { outcome: Some(None), ..all() }, vec![&open]),
        (
            RunFilter {
                outcome: Some(ended.outcome),
                session_id: ended.session_id.clone(),
                ..all()
            },
            vec![&ended],
        ),
        (RunFilter { outcome: Some(Some(Outcome::Cancelled)), ..all() }, vec![]),
        (RunFilter { outcome: Some(None), actor: "atm:other".parse().ok(), ..all() }, vec![]),
        (RunFilter { profile: Some("' OR 1 --".into()), ..all() }, vec![]),
    ];
    for (filter, expected) in cases {
        let asked = filter.clone();
        let found =
            store.read(move |store| store.runs(None, &[asked], &Page::default())).await.unwrap();
        assert_eq!(found.iter().collect::<Vec<_>>(), expected, "{filter:?}");
    }
}

async fn a_channels_value_changes_only_from_what_the_writer_saw(fixture: TestStore) {
    let (store, _) = fixture.with_runs().await;
    let write = store.write("a", |store| {
        let (one, two) = (json!({"n": 1}), json!("two"));
        for key in ["in/b", "in/é", "in/a", "in0", "out/a"] {
            assert!(store.swap_channel_value("mail", key, None, Some(&one))?);
        }
        assert!(!store.swap_channel_value("mail", "in/a", None, Some(&two))?);
        assert!(!store.swap_channel_value("mail", "in/a", Some(&two), None)?);
        assert!(store.swap_channel_value("mail", "in/a", Some(&one), Some(&two))?);
        assert!(store.swap_channel_value("mail", "in/b", Some(&one), None)?);
        assert_eq!(
            store.channel_values("mail", "in/")?,
            [("in/a".into(), two), ("in/é".into(), one)]
        );
        assert_eq!(store.channel_values("other", "")?, []);
        Ok(())
    });
    write.await.unwrap();
}
