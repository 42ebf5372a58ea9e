//! A filter of runs as SQL: one test for each of its fields, each on one table.

use glas_core::actor::Actor;
use glas_core::harness::RunFilter;
use glas_core::{Code, Error, Result, Timestamp};
use rusqlite::types::Value;

use crate::Transaction;
use crate::param::Param;
use crate::run_index::{fold, path_term, ref_term};

const MAX_SEARCH_WORDS: usize = 32;

/// A test on one table, whose rows have a run's `seq`.
pub(crate) struct Criterion {
    pub table: &'static str,
    pub lookup: Lookup,
    /// It has a `?` for each of `values`.
    test: String,
    values: Vec<Value>,
}

/// How the rows that meet a criterion are found.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Lookup {
    /// This index has them in the order of `seq`.
    Ordered(&'static str),
    /// This index has them in another order.
    Unordered(&'static str),
    /// The primary key has them in the order of `seq`.
    Key,
    /// Every row must be read.
    Scan,
}

/// The parameters of a statement that is being put together.
#[derive(Default)]
pub(crate) struct Bindings<'a>(pub Vec<&'a dyn Param>);

impl<'a> Bindings<'a> {
    /// Adds a parameter, and gives its name.
    pub(crate) fn bind(&mut self, value: &'a dyn Param) -> String {
        self.0.push(value);
        format!("?{}", self.0.len())
    }

    /// A criterion's test, for a statement that reads its table.
    pub(crate) fn test(&mut self, criterion: &'a Criterion) -> String {
        let mut values = criterion.values.iter();
        let mut sql = String::new();
        for piece in criterion.test.split('?') {
            sql += piece;
            sql.extend(values.next().map(|value| self.bind(value)));
        }
        sql
    }
}

impl Transaction<'_> {
    /// The criteria of `filter`, whose repo and path are taken as they are. Of those that many runs
    /// meet, the best one to start from comes first.
    pub(crate) fn criteria(&self, filter: &RunFilter) -> Result<Vec<Criterion>> {
        let RunFilter {
            outcome,
            profile,
            actor,
            session_id,
            parent_run_id,
            period,
            repo,
            path,
            reference,
            search,
            needs_approval,
        } = filter.clone();
        let run = |column, index, value| equal("runs", Lookup::Ordered(index), column, value);
        let term = |term| equal("run_terms", Lookup::Key, "term", Some(term));
        let (of_parent, is_top) = (parent_run_id.clone().flatten(), parent_run_id == Some(None));
        let criteria = [
            needs_approval.then(|| self.waiting()).transpose()?,
            session_id.map(|id| run("session_id", "runs_session", Some(id))),
            of_parent.map(|id| run("parent_id", "runs_parent", Some(id))),
            self.titled(&search.unwrap_or_default())?,
            started(period.since, period.until),
            reference.map(|reference| term(ref_term(&reference))),
            path.map(|path| term(path_term(&path))),
            repo.map(|repo| {
                equal("run_summaries", Lookup::Ordered("run_summaries_repo"), "repo", Some(repo))
            }),
            outcome.map(|is| run("outcome", "runs_outcome", is.map(|is| is.to_string()))),
            actor.map(|actor| run("actor", "runs_actor", Some(actor.to_string()))),
            profile.map(|id| run("profile", "runs_profile", Some(id))),
            is_top.then(|| run("parent_id", "runs_parent", None)),
        ];
        Ok(criteria.into_iter().flatten().collect())
    }

    /// `AND` and each of `criteria`, for a statement whose row is called `run`.
    pub(crate) fn meeting<'a>(
        &self,
        criteria: impl IntoIterator<Item = &'a Criterion>,
        bindings: &mut Bindings<'a>,
    ) -> String {
        let exists = |criterion: &'a Criterion| {
            // The index alone has the answer, and the rows of `runs` are long.
            let index = match criterion.lookup {
                Lookup::Ordered(index) => self.indexed_by(index),
                _ => String::new(),
            };
            let (table, test) = (criterion.table, bindings.test(criterion));
            format!("AND EXISTS (SELECT 1 FROM {table} {index} WHERE seq = run.seq AND {test})")
        };
        criteria.into_iter().map(exists).collect::<Vec<_>>().join(" ")
    }

    /// PostgreSQL would settle on one plan for a statement, whether its values are rare or common.
    pub(crate) fn plan_by_values(&self) -> Result<()> {
        if !self.engine.is_shared() {
            return Ok(());
        }
        self.execute("SET LOCAL plan_cache_mode = force_custom_plan", &[])
    }

    fn waiting(&self) -> Result<Criterion> {
        let runs = serde_json::to_string(&self.waiting_runs(&self.live_approvals(None)?)?)?;
        let test = self.seq_among("?");
        Ok(Criterion { table: "runs", lookup: Lookup::Key, test, values: vec![runs.into()] })
    }

    /// `LIKE` would read `%` and `_`, and in SQLite knows only ASCII's letter case.
    fn titled(&self, search: &str) -> Result<Option<Criterion>> {
        let values: Vec<Value> = search.split_whitespace().map(|word| fold(word).into()).collect();
        if values.len() > MAX_SEARCH_WORDS {
            let cause = format!("the search has more than {MAX_SEARCH_WORDS} words");
            return Err(Error::new(Code::BAD_REQUEST, cause).hint("give a few words of the title"));
        }
        let has = if self.engine.is_shared() { "strpos(title, ?) > 0" } else { "instr(title, ?)" };
        let test = vec![has; values.len()].join(" AND ");
        let criterion = Criterion { table: "run_titles", lookup: Lookup::Scan, test, values };
        Ok((!criterion.values.is_empty()).then_some(criterion))
    }
}

/// That a run is another actor's, in a session of `owner`.
pub(crate) fn in_session_of(owner: &Actor) -> Criterion {
    equal("run_summaries", Lookup::Ordered("run_summaries_owner"), "owner", Some(owner.to_string()))
}

fn equal(table: &'static str, lookup: Lookup, column: &str, value: Option<String>) -> Criterion {
    let test = format!("{column} {}", if value.is_some() { "= ?" } else { "IS NULL" });
    Criterion { table, lookup, test, values: value.into_iter().map(Value::from).collect() }
}

fn started(since: Option<Timestamp>, until: Option<Timestamp>) -> Option<Criterion> {
    let bounds = [("started_at >= ?", since), ("started_at < ?", until)].into_iter();
    let (tests, values): (Vec<_>, Vec<_>) =
        bounds.filter_map(|(test, time)| Some((test, Value::from(time?.as_microsecond())))).unzip();
    let (lookup, test) = (Lookup::Unordered("run_summaries_started"), tests.join(" AND "));
    (!values.is_empty()).then_some(Criterion { table: "run_summaries", lookup, test, values })
}
