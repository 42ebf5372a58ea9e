//! Keeping the tables that runs are found and added up by.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use glas_core::digest::Digest;
use glas_core::evidence::{Enforcement, ExecutionEvidence};
use glas_core::journal::{Body as _, ModelReplied, ModelWasted, Record};
use glas_core::model::TokenUsage;
use glas_core::{Result, text};
use serde::Deserialize;

use crate::usage::Use;
use crate::{StoredRun, Transaction, repos};

const TABLES: [&str; 3] = ["run_summaries", "run_titles", "run_terms"];

/// A refused run may name a profile of any length, and PostgreSQL indexes no long value.
const MAX_INDEXED_BYTES: usize = 1024;
/// A search reads every title, so none may be long.
const MAX_TITLE_BYTES: usize = 4096;
/// How many runs are in memory at once while an older store is indexed.
const RUNS_A_STEP: u32 = 200;

/// A sum stops growing before it could overflow, whatever a provider reports.
const ADD_USE: &str = "UPDATE run_summaries SET
    input_tokens = input_tokens + CASE WHEN input_tokens < 4e18 THEN CAST(?2 AS BIGINT) ELSE 0 END,
    cached_tokens = cached_tokens + CASE WHEN cached_tokens < 4e18 THEN CAST(?3 AS BIGINT) ELSE 0 END,
    output_tokens = output_tokens + CASE WHEN output_tokens < 4e18 THEN CAST(?4 AS BIGINT) ELSE 0 END,
    cost = cost + CASE WHEN cost < 4e18 THEN CAST(?5 AS BIGINT) ELSE 0 END,
    priced = priced OR ?6, unpriced = unpriced OR ?7, estimated = estimated OR ?8
    WHERE seq = (SELECT seq FROM runs WHERE id = ?1)";

/// What `model.replied` and `model.wasted` have in common.
#[derive(Deserialize)]
struct Charge {
    usage: TokenUsage,
    cost_usd: Option<f64>,
    #[serde(default)]
    estimated: bool,
}

impl Transaction<'_> {
    /// Brings the tables up to date with a stored run.
    ///
    /// Each statement looks its `seq` up. A transaction that is repeated after a lost connection
    /// draws another, so it must not have read the first.
    pub(crate) fn index_run(&self, run: &StoredRun) -> Result<()> {
        let (evidence, id) = (&run.evidence, &run.evidence.run_id);
        let model = evidence.model.as_ref().map(|model| text::head(&model.id, MAX_INDEXED_BYTES));
        let may_have_worked = evidence.outcome.is_none() || evidence.sandbox.is_some();
        let is_observed =
            evidence.rein.as_ref().is_some_and(|rein| rein.enforcement == Enforcement::Observed);
        self.execute(
            "INSERT INTO run_summaries (seq, started_at, actor, owner, repo, profile, model, subagent, observed)
             VALUES ((SELECT seq FROM runs WHERE id = ?1), ?2, ?3,
                     (SELECT actor FROM sessions WHERE id = ?5 AND actor != ?3),
                     coalesce(?4, (SELECT repo FROM sessions WHERE id = ?5)), ?6, ?7, ?8, ?9)
             ON CONFLICT (seq) DO UPDATE SET model = ?7, observed = ?9",
            &[
                id,
                &evidence.started_at.as_microsecond(),
                &evidence.actor.to_string(),
                &evidence.remote.as_ref().map(|remote| &*remote.url),
                &run.session_id,
                &profile_id(evidence),
                &model,
                &evidence.parent_run_id.is_some(),
                &(is_observed && may_have_worked),
            ],
        )?;
        self.execute(
            "INSERT INTO run_titles (seq, title) VALUES ((SELECT seq FROM runs WHERE id = ?1), ?2)
             ON CONFLICT (seq) DO UPDATE SET title = ?2 WHERE run_titles.title != ?2",
            &[id, &fold(text::head(&evidence.title, MAX_TITLE_BYTES))],
        )?;
        let terms = terms(evidence);
        if terms.is_empty() {
            return Ok(());
        }
        // SQLite needs a `WHERE` to tell the `ON` from that of a join.
        let insert = format!(
            "INSERT INTO run_terms (term, seq)
             SELECT value, (SELECT seq FROM runs WHERE id = ?1) FROM {} WHERE TRUE ON CONFLICT DO NOTHING",
            self.elements("?2")
        );
        self.execute(&insert, &[id, &serde_json::to_string(&terms)?])
    }

    /// Adds what a record of a run's own chain charges, if anything, to that run's use.
    pub(crate) fn index_record(&self, record: &Record) -> Result<()> {
        if ![ModelReplied::TYPE, ModelWasted::TYPE].contains(&&*record.kind) {
            return Ok(());
        }
        let charge = Charge::deserialize(&record.body)?;
        self.add_use(&record.run_id, &charge.into())
    }

    /// Indexes the runs of a store of format 1. A damaged entry does not keep the others out.
    pub(crate) fn index_all_runs(&self) -> Result<()> {
        let runs = "SELECT seq, doc FROM runs WHERE seq > ?1 ORDER BY seq LIMIT ?2";
        let charges = "SELECT runs.id, records.doc FROM runs CROSS JOIN records
            WHERE runs.seq > ?1 AND runs.seq <= ?2 AND records.run_id = runs.id
            AND records.later = FALSE AND records.kind IN (?3, ?4)";
        let mut after = 0_i64;
        loop {
            let step = self.rows(runs, &[&after, &RUNS_A_STEP], |row| {
                Ok((row.value::<i64>()?, row.doc::<StoredRun>().ok()))
            })?;
            let Some(&(last, _)) = step.last() else { return Ok(()) };
            step.iter().flat_map(|(_, run)| run).try_for_each(|run| self.index_run(run))?;
            let mut used = BTreeMap::<String, Use>::new();
            self.each(
                charges,
                &[&after, &last, &ModelReplied::TYPE, &ModelWasted::TYPE],
                |mut row| {
                    if let (run_id, Ok(charge)) = (row.value()?, row.doc::<Charge>()) {
                        used.entry(run_id).or_default().add(&charge.into());
                    }
                    Ok(())
                },
            )?;
            used.iter().try_for_each(|(run_id, used)| self.add_use(run_id, used))?;
            after = last;
        }
    }

    /// Has a session's runs follow its checkout to `repo`.
    pub fn relocate_runs(&self, session_id: &str, repo: &Path) -> Result<()> {
        self.execute(
            "UPDATE run_summaries SET repo = ?2 WHERE seq IN (SELECT seq FROM runs WHERE session_id = ?1)",
            &[&session_id, &repos::indexed(repo)],
        )
    }

    /// Takes a session's runs out of the tables, before they are deleted.
    pub(crate) fn unindex_runs(&self, session_id: &str) -> Result<()> {
        TABLES.iter().try_for_each(|table| {
            let runs = "SELECT seq FROM runs WHERE session_id = ?1";
            self.execute(&format!("DELETE FROM {table} WHERE seq IN ({runs})"), &[&session_id])
        })
    }

    fn add_use(&self, run_id: &str, more: &Use) -> Result<()> {
        let [input, cached, output, cost] = [more.input, more.cached, more.output, more.cost]
            .map(|number| number.min(1 << 62).cast_signed());
        let Use { priced, unpriced, estimated, .. } = more;
        self.execute(
            ADD_USE,
            &[&run_id, &input, &cached, &output, &cost, priced, unpriced, estimated],
        )
    }
}

impl From<Charge> for Use {
    #[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "it saturates")]
    fn from(Charge { usage, cost_usd, estimated }: Charge) -> Self {
        Self {
            input: usage.input,
            cached: usage.cache_read,
            output: usage.output,
            cost: (cost_usd.unwrap_or_default() * 1e9).round() as u64,
            priced: cost_usd.is_some(),
            unpriced: cost_usd.is_none() && usage != TokenUsage::default(),
            estimated,
        }
    }
}

/// A run's profile without its version, as columns hold it.
pub(crate) fn profile_id(evidence: &ExecutionEvidence) -> &str {
    text::head(evidence.profile.reference.split('@').next().unwrap_or_default(), MAX_INDEXED_BYTES)
}

/// `text` without letter case, in any script. By way of capitals, `ß` meets `SS` and `ς` meets `σ`.
pub(crate) fn fold(text: &str) -> String {
    let small = text.chars().flat_map(char::to_lowercase);
    let folded = small.flat_map(char::to_uppercase).flat_map(char::to_lowercase);
    // `İ` leaves its dot behind. PostgreSQL's text holds no NUL.
    folded.filter(|c| *c != '\u{307}').map(|c| if c == '\0' { '\u{2400}' } else { c }).collect()
}

pub(crate) fn ref_term(reference: &str) -> String {
    term("ref", reference)
}

/// The empty path is the top of the repo.
pub(crate) fn path_term(path: &str) -> String {
    term("path", path)
}

fn term(kind: &str, value: &str) -> String {
    let term = format!("{kind}:{value}");
    let fits = term.len() <= MAX_INDEXED_BYTES && !term.contains('\0');
    if fits { term } else { Digest::of(term).to_string() }
}

fn terms(evidence: &ExecutionEvidence) -> BTreeSet<String> {
    let refs = &evidence.refs;
    let single = [&refs.assignment_ref, &refs.role_ref, &refs.duty_ref].into_iter().flatten();
    let all = single.chain(&refs.goal_refs).chain(&refs.resource_envelope_refs);
    let mut terms: BTreeSet<_> = all.map(|reference| ref_term(reference)).collect();
    for file in evidence.changes.iter().flat_map(|changes| &changes.files) {
        let mut path = &*file.path;
        // A folder that is there already has brought those above it.
        while terms.insert(path_term(path)) {
            path = path.rsplit_once('/').map_or("", |(above, _)| above);
        }
    }
    terms
}
