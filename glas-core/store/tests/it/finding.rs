//! Finding runs by their repo, time, changes, references, title and approvals.

use std::time::Duration;

use glas_core::approval::ApprovalStatus;
use glas_core::digest::Digest;
use glas_core::evidence::{FileChange, FileStatus};
use glas_core::harness::{Page, RunFilter};
use glas_core::period::Period;
use glas_core::{Code, Result, Timestamp};
use glas_store::{StoredRun, Transaction};

use crate::TestStore;

on_both!(
    a_filters_text_stays_text,
    pages_agree_with_a_plain_search_whichever_filter_is_rare,
    a_pending_approval_marks_its_run_and_those_above,
    a_viewer_sees_their_own_runs_and_those_in_their_sessions,
);

/// A copy of `run` under another id.
pub(crate) fn copy(run: &StoredRun, id: &str) -> StoredRun {
    let mut run = run.clone();
    run.evidence.run_id = id.into();
    run
}

fn change(run: &mut StoredRun, paths: &[&str]) {
    let file = |path: &&str| FileChange { path: (*path).into(), status: FileStatus::Added };
    run.evidence.changes.as_mut().unwrap().files = paths.iter().map(file).collect();
}

pub(crate) fn found(store: &Transaction<'_>, filter: RunFilter) -> Result<Vec<String>> {
    let runs = store.runs(None, &[filter], &Page::default())?;
    Ok(runs.into_iter().map(|run| run.run_id).collect())
}

async fn a_filters_text_stays_text(fixture: TestStore) {
    let (store, [ended, _]) = fixture.with_runs().await;
    let check = store.write("a", move |store| {
        // It does not compress, so PostgreSQL could not index it.
        let long: String = (0..200).map(|n| Digest::of(n.to_string()).to_string()).collect();
        let mut odd = copy(&ended, "odd");
        odd.evidence.title =
            "Straße ÉTÉ ΟΔΟΣ İzmir 試験する 100% a_b it's \"x\" \\ nul\0here".into();
        odd.evidence.refs.goal_refs = vec!["G'1%".into(), "a\0b".into(), long.clone()];
        odd.evidence.refs.duty_ref = Some("duty".into());
        change(&mut odd, &["src/a_b/%.rs", &format!("deep/{long}/file")]);
        store.put_run(&odd)?;
        let mut plain = copy(&ended, "plain");
        plain.evidence.title = "1000 axb".into();
        plain.evidence.refs.role_ref = Some("a\u{fffd}b".into());
        change(&mut plain, &["src/axb/y.rs", "src2"]);
        store.put_run(&plain)?;

        let by = |field: &str, value: &str| {
            let mut filter = RunFilter::default();
            *match field {
                "search" => &mut filter.search,
                "ref" => &mut filter.reference,
                "path" => &mut filter.path,
                _ => &mut filter.repo,
            } = Some(value.into());
            found(store, filter)
        };
        let (folder, longer) = (format!("deep/{long}"), format!("{long}x"));
        let titles =
            ["STRASSE", "été", "οδοσ", "izmir", "試験", "0%", "a_b", "'s", "\"X\"", "\\", "\0"];
        for (field, values) in [
            ("search", &titles[..]),
            ("search", &["  izmir\r\nSTRAẞE "]),
            ("ref", &["G'1%", "a\0b", &long, "duty"]),
            ("path", &["src/a_b", "src/a_b/%.rs", "deep", &folder]),
        ] {
            for value in values {
                assert_eq!(by(field, value)?, ["odd"], "{field} {value:.40}");
            }
        }
        for field in ["search", "ref", "path", "repo"] {
            for value in ["%%", "__", "' OR 1=1 --", "?1", "$1", "\0\0", "src/a", "g'1%", &longer] {
                assert_eq!(by(field, value)?, [""; 0], "{field} {value:.40}");
            }
        }
        assert_eq!(by("path", "src")?, ["plain", "odd"]);
        assert_eq!(by("search", "izmir axb")?, [""; 0]);
        assert_eq!(by("search", &"a ".repeat(33)).unwrap_err().code, Code::BAD_REQUEST);
        Ok(())
    });
    check.await.unwrap();
}

async fn pages_agree_with_a_plain_search_whichever_filter_is_rare(fixture: TestStore) {
    // SQLite needs so many that a filter which nearly all meet does not count as rare.
    let runs: i64 = if fixture.server.is_none() { 2300 } else { 300 };
    let (store, [ended, _]) = fixture.with_runs().await;
    // Machines' clocks differ, so runs are not stored quite in the order of their starts.
    let second = |n: i64| n + n % 3 * 5;
    let at = |second| Timestamp::from_second(second).unwrap();
    let is_rare = |n: i64, field: i64| n % [19, 23, 29, 31][usize::try_from(field).unwrap()] == 0;
    let word = |is_rare| if is_rare { "rare" } else { "common" };
    let check = store.write("a", move |store| {
        for n in 0..runs {
            let mut run = copy(&ended, &n.to_string());
            run.evidence.started_at = at(second(n));
            run.evidence.title = word(is_rare(n, 0)).into();
            run.evidence.actor.id = word(is_rare(n, 1)).into();
            run.evidence.refs.role_ref = Some(word(is_rare(n, 2)).into());
            change(&mut run, &[word(is_rare(n, 3))]);
            store.put_run(&run)?;
        }
        // Each digit in base 3 leaves a field out, or asks for its common or its rare value.
        for case in (1..243_i64).step_by(2) {
            let wants = |field: u32| {
                [None, Some(false), Some(true)]
                    .into_iter()
                    .nth((case / 3_i64.pow(field) % 3).try_into().unwrap())
                    .flatten()
            };
            let text = |field| wants(field).map(|rare| word(rare).to_owned());
            let range = if wants(4) == Some(true) { 100..200 } else { 50..runs - 50 };
            let period = Period { since: Some(at(range.start)), until: Some(at(range.end)) };
            let filter = [RunFilter {
                search: text(0),
                actor: text(1).map(|id| format!("adm:{id}").parse().unwrap()),
                reference: text(2),
                path: text(3),
                period: wants(4).map(|_| period).unwrap_or_default(),
                ..RunFilter::default()
            }];
            let meets = |n: &i64| {
                (0..4)
                    .all(|field| wants(field).is_none_or(|rare| rare == is_rare(*n, field.into())))
                    && (wants(4).is_none() || range.contains(&second(*n)))
            };
            let expected: Vec<_> =
                (0..runs).rev().filter(meets).take(6).map(|n| n.to_string()).collect();
            let mut listed = Vec::<String>::new();
            for _ in 0..2 {
                let page = Page { after: listed.last().cloned(), limit: Some(3) };
                listed.extend(store.runs(None, &filter, &page)?.into_iter().map(|run| run.run_id));
            }
            assert_eq!(listed, expected, "{filter:?}");
        }
        Ok(())
    });
    check.await.unwrap();
}

async fn a_pending_approval_marks_its_run_and_those_above(fixture: TestStore) {
    let (store, [ended, open]) = fixture.with_runs().await;
    let check = store.write("a", move |store| {
        let top = &*open.evidence.run_id;
        for (id, parent) in [("child", top), ("grandchild", "child"), ("sibling", top)] {
            let mut run = copy(&open, id);
            run.evidence.parent_run_id = Some(parent.into());
            store.put_run(&run)?;
        }
        let waiting = || {
            let filtered =
                found(store, RunFilter { needs_approval: true, ..RunFilter::default() })?;
            let mut all = store.listed_runs(None, &[RunFilter::default()], &Page::default())?;
            all.retain(|run| run.summary.needs_approval);
            assert!(all.iter().map(|run| &run.evidence.run_id).eq(&filtered));
            Result::<_>::Ok(filtered)
        };
        let mut asked = store.live_approvals(None)?.remove(0);
        asked.approval.expires_at = Timestamp::now() + Duration::from_hours(1);
        store.put_approval(&asked)?;
        assert_eq!(waiting()?, [""; 0], "a grant waits for nobody");

        asked.approval.status = ApprovalStatus::Pending;
        store.put_approval(&asked)?;
        assert_eq!(waiting()?, [&*ended.evidence.run_id]);

        asked.approval.run_id = "grandchild".into();
        store.put_approval(&asked)?;
        assert_eq!(waiting()?, ["grandchild", "child", top]);

        asked.approval.expires_at = Timestamp::UNIX_EPOCH;
        store.put_approval(&asked)?;
        assert_eq!(waiting()?, [""; 0]);
        Ok(())
    });
    check.await.unwrap();
}

async fn a_viewer_sees_their_own_runs_and_those_in_their_sessions(fixture: TestStore) {
    let (store, [ended, open]) = fixture.with_runs().await;
    let check = store.write("a", move |store| {
        let mut guest = copy(&ended, "guest");
        guest.evidence.actor.id = "guest".into();
        store.put_run(&guest)?;
        store.put_run(&StoredRun { session_id: "other".into(), ..copy(&guest, "elsewhere") })?;
        let seen = |viewer: &str, actor: &str| {
            let filter = RunFilter { actor: actor.parse().ok(), ..RunFilter::default() };
            let runs = store.runs(Some(&viewer.parse()?), &[filter], &Page::default())?;
            Result::<_>::Ok(runs.into_iter().map(|run| run.run_id).collect::<Vec<_>>())
        };
        assert_eq!(
            seen("adm:nobody", "")?,
            ["guest", &open.evidence.run_id, &ended.evidence.run_id]
        );
        assert_eq!(seen("adm:nobody", "adm:guest")?, ["guest"]);
        assert_eq!(seen("adm:guest", "")?, ["elsewhere", "guest"]);
        assert_eq!(seen("adm:guest", "adm:nobody")?, [""; 0]);
        assert_eq!(seen("adm:stranger", "")?, [""; 0]);
        Ok(())
    });
    check.await.unwrap();
}
