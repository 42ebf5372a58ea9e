//! Lists of runs.

use std::collections::{BTreeSet, HashMap};

use glas_core::actor::Actor;
use glas_core::approval::ApprovalStatus;
use glas_core::evidence::ExecutionEvidence;
use glas_core::harness::{ListedRun, Page, RunFilter, RunSummary};
use glas_core::{Result, Timestamp};
use serde::Deserialize;

use crate::criteria::{Bindings, Criterion, Lookup, in_session_of};
use crate::usage::{Sum, USE_COLUMNS};
use crate::{StoredApproval, Transaction};

/// So many runs can be tested and sorted in about the time that a page takes to read.
const FEW: u32 = 2000;

/// What a list shows of a [`StoredRun`](crate::StoredRun).
#[derive(Deserialize)]
struct RunDoc {
    evidence: ExecutionEvidence,
    session_id: String,
}

impl Transaction<'_> {
    /// The evidence of the runs that meet any of `filters`, newest first. A filter's repo and path
    /// are taken as they are. With a `viewer`, only that actor's runs exist, and the others in that
    /// actor's sessions.
    pub fn runs(
        &self,
        viewer: Option<&Actor>,
        filters: &[RunFilter],
        page: &Page,
    ) -> Result<Vec<ExecutionEvidence>> {
        let runs = self.run_docs(&self.find(viewer, filters, page)?)?;
        Ok(runs.into_iter().map(|(_, run)| run.evidence).collect())
    }

    /// As [`runs`](Self::runs), each with its summary.
    pub fn listed_runs(
        &self,
        viewer: Option<&Actor>,
        filters: &[RunFilter],
        page: &Page,
    ) -> Result<Vec<ListedRun>> {
        let found = self.find(viewer, filters, page)?;
        let (runs, mut trees) = (self.run_docs(&found)?, self.trees(&found)?);
        let sessions: BTreeSet<_> = runs.iter().map(|(_, run)| &run.session_id).collect();
        let live = format!(
            "SELECT doc FROM approvals {} WHERE live AND session_id IN (SELECT value FROM {})",
            self.indexed_by("approvals_live"),
            self.elements("?1"),
        );
        let waiting =
            self.waiting_runs(&self.docs(&live, &[&serde_json::to_string(&sessions)?])?)?;
        let listed = |(seq, run): (i64, RunDoc)| {
            let (repo, sum) = trees.remove(&seq).unwrap_or_default();
            let mut summary = RunSummary::default();
            (summary.repo, summary.usage) = (repo, sum.totals());
            summary.needs_approval = waiting.contains(&seq);
            ListedRun { evidence: run.evidence, summary }
        };
        Ok(runs.into_iter().map(listed).collect())
    }

    /// Each repo of a run from `start` up to `end`. It steps from one to the next in the index, so
    /// the number of runs does not matter.
    pub fn repos_between(&self, start: &str, end: &str) -> Result<Vec<String>> {
        let first = |after: &str| {
            format!(
                "SELECT repo FROM run_summaries WHERE {after} AND repo < ?2 ORDER BY repo LIMIT 1"
            )
        };
        let sql = format!(
            "WITH RECURSIVE found (name) AS (
                SELECT ({}) UNION ALL SELECT ({}) FROM found WHERE name IS NOT NULL)
             SELECT name FROM found WHERE name IS NOT NULL",
            first("repo >= ?1"),
            first("repo > found.name"),
        );
        self.values(&sql, &[&start, &end])
    }

    /// The `seq` of each run that has one of `approvals` pending, and of each run above it.
    pub(crate) fn waiting_runs(&self, approvals: &[StoredApproval]) -> Result<BTreeSet<i64>> {
        let now = Timestamp::now();
        let pending = approvals.iter().map(|stored| &stored.approval).filter(|approval| {
            approval.status == ApprovalStatus::Pending && approval.expires_at > now
        });
        let asking: Vec<_> = pending.map(|approval| &approval.run_id).collect();
        if asking.is_empty() {
            return Ok(BTreeSet::new());
        }
        let sql = format!(
            "WITH RECURSIVE waiting (seq, parent_id) AS (
                SELECT seq, parent_id FROM runs WHERE id IN (SELECT value FROM {})
                UNION SELECT runs.seq, runs.parent_id FROM waiting JOIN runs ON runs.id = waiting.parent_id)
             SELECT seq FROM waiting",
            self.elements("?1")
        );
        Ok(self.values(&sql, &[&serde_json::to_string(&asking)?])?.into_iter().collect())
    }

    /// The `seq` of each run of the page, as a JSON array.
    fn find(&self, viewer: Option<&Actor>, filters: &[RunFilter], page: &Page) -> Result<String> {
        let (before, limit) = self.page_bounds("runs", page)?;
        self.plan_by_values()?;
        let mut found = BTreeSet::new();
        for filter in filters {
            if viewer.is_none_or(|viewer| filter.actor.as_ref().is_none_or(|actor| actor == viewer))
            {
                let actor = viewer.or(filter.actor.as_ref()).cloned();
                let criteria = self.criteria(&RunFilter { actor, ..filter.clone() })?;
                found.extend(self.newest(criteria, before, limit)?);
            }
            if let Some(viewer) = viewer {
                let mut criteria = vec![in_session_of(viewer)];
                criteria.extend(self.criteria(filter)?);
                found.extend(self.newest(criteria, before, limit)?);
            }
        }
        let newest = found.iter().rev().take(limit.try_into().unwrap_or(usize::MAX));
        Ok(serde_json::to_string(&newest.collect::<Vec<_>>())?)
    }

    /// Goes through the runs that meet one criterion, and tests each for the others. SQLite keeps
    /// no statistics here, so it is told which: one that few runs meet, or else the first.
    fn newest(&self, mut criteria: Vec<Criterion>, before: i64, limit: i64) -> Result<Vec<i64>> {
        let rare = self.first_rare(&criteria)?;
        if let Some(at) = rare {
            criteria.swap(0, at);
        }
        let mut bindings = Bindings::default();
        let (table, index, test) = match criteria.first() {
            None => ("runs", String::new(), "TRUE".to_owned()),
            Some(first) => {
                let index = match first.lookup {
                    // Many runs are read newest first, so that the reading ends with the page.
                    Lookup::Unordered(_) if rare.is_none() => self.not_indexed(),
                    Lookup::Ordered(index) | Lookup::Unordered(index) => self.indexed_by(index),
                    Lookup::Key | Lookup::Scan => String::new(),
                };
                (first.table, index, bindings.test(first))
            }
        };
        let others = self.meeting(criteria.iter().skip(1), &mut bindings);
        let (before, limit) = (bindings.bind(&before), bindings.bind(&limit));
        let sql = format!(
            "SELECT seq FROM {table} AS run {index} WHERE {test} {others} AND seq < {before}
             ORDER BY seq DESC LIMIT {limit}"
        );
        self.values(&sql, &bindings.0)
    }

    /// Which criterion an index shows to have few runs, where that decides anything.
    fn first_rare(&self, criteria: &[Criterion]) -> Result<Option<usize>> {
        if self.engine.is_shared() {
            return Ok(None);
        }
        for (at, criterion) in criteria.iter().enumerate() {
            let index = match (criterion.lookup, criteria.len()) {
                (Lookup::Scan, _) | (Lookup::Ordered(_) | Lookup::Key, 1) => continue,
                (Lookup::Ordered(index) | Lookup::Unordered(index), _) => self.indexed_by(index),
                (Lookup::Key, _) => String::new(),
            };
            let mut bindings = Bindings::default();
            let (table, test) = (criterion.table, bindings.test(criterion));
            let sql = format!("SELECT TRUE FROM {table} {index} WHERE {test} LIMIT 1 OFFSET {FEW}");
            if self.value::<bool>(&sql, &bindings.0)?.is_none() {
                return Ok(Some(at));
            }
        }
        Ok(None)
    }

    fn run_docs(&self, found: &str) -> Result<Vec<(i64, RunDoc)>> {
        let among = self.seq_among("?1");
        let sql = format!("SELECT seq, doc FROM runs WHERE {among} ORDER BY seq DESC");
        self.rows(&sql, &[&found], |row| Ok((row.value()?, row.doc()?)))
    }

    /// Each run's repo, and what it and its subagents at any depth have used.
    fn trees(&self, found: &str) -> Result<HashMap<i64, (Option<String>, Sum)>> {
        // SQLite keeps the order of a cross join. Left to itself, it reads every summary.
        let sql = format!(
            "WITH RECURSIVE tree (top, seq, id) AS (
                SELECT seq, seq, id FROM runs WHERE {}
                UNION ALL SELECT top, runs.seq, runs.id FROM tree CROSS JOIN runs WHERE runs.parent_id = tree.id)
             SELECT top, repo, {USE_COLUMNS} FROM tree CROSS JOIN run_summaries AS run WHERE run.seq = tree.seq",
            self.seq_among("?1")
        );
        let mut trees = HashMap::<i64, (Option<String>, Sum)>::new();
        self.each(&sql, &[&found], |mut row| {
            let (repo, sum) = trees.entry(row.value()?).or_default();
            *repo = row.value()?;
            sum.add(&Sum::of_run(&mut row)?);
            Ok(())
        })?;
        Ok(trees)
    }
}
