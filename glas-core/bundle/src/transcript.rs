//! The part of a bundle from which a run's transcript is made again.
//!
//! It holds the facts and not their layout, so that it verifies however a later release lays them out.

use std::collections::{BTreeMap, HashSet};

use glas_core::Result;
use glas_core::digest::Digest;
use glas_core::evidence::ExecutionEvidence;
use glas_core::harness::Journal;
use glas_core::journal::{Record, SubagentFinished, bodies};
use glas_core::transcript::{RunTranscript, Subagents};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::format::as_hashed;
use crate::verify::{check_run, read_records};
use crate::{failed, strict_json};

/// What a run's calls gave back, and what its subagents did.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BundledTranscript {
    /// Each kept result, output and diff, under the digest by which a record names it.
    texts: BTreeMap<String, String>,
    /// The subagents at any depth, each after its parent.
    subagents: Vec<BundledSubagent>,
}

/// A run whose journal a `subagent.finished` record seals.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct BundledSubagent {
    /// Its evidence.
    #[schemars(with = "serde_json::Map<String, Value>")]
    evidence: Value,
    /// Its journal, in order.
    #[schemars(with = "Vec<Record>")]
    records: Vec<Box<RawValue>>,
}

impl BundledTranscript {
    /// Takes the texts from `runs`, and the records of their subagents from `subagents`.
    pub fn new(runs: &[RunTranscript], subagents: &Subagents) -> Result<Self> {
        let mut bundled = Self { texts: BTreeMap::new(), subagents: Vec::new() };
        runs.iter().try_for_each(|run| bundled.add(run, subagents)).map(|()| bundled)
    }

    fn add(&mut self, run: &RunTranscript, subagents: &Subagents) -> Result<()> {
        if let Some((evidence, journal)) = subagents.get(&run.evidence.run_id) {
            let raw = |record| Ok(serde_json::value::to_raw_value(&as_hashed(record)?)?);
            let records = journal.records.iter().map(raw).collect::<Result<_>>()?;
            self.subagents.push(BundledSubagent { evidence: as_hashed(evidence)?, records });
        }
        for call in run.calls() {
            for kept in [&call.result, &call.output, &call.diff].into_iter().flatten() {
                self.texts.extend(kept.text.clone().map(|text| (kept.digest.to_string(), text)));
            }
            call.subagent_runs.iter().try_for_each(|below| self.add(below, subagents))?;
        }
        Ok(())
    }
}

/// The transcript of the verified run with that `evidence` and those `records`. It fails unless all
/// of `raw` is what the records name, and `raw` has the digest that was `signed`.
pub(crate) fn check(
    raw: &RawValue,
    signed: &Digest,
    evidence: &ExecutionEvidence,
    records: Vec<Record>,
) -> Result<RunTranscript> {
    let changed = |error: serde_json::Error| failed(format!("the transcript was changed: {error}"));
    let digest = Digest::of_json(&strict_json::parse(raw.get()).map_err(changed)?)?;
    let BundledTranscript { texts, subagents } =
        serde_json::from_str(raw.get()).map_err(changed)?;
    let mut unread = bodies::<SubagentFinished>(&records)?;
    let mut below = Subagents::new();
    for BundledSubagent { evidence, records } in subagents {
        let id = evidence.get("run_id").and_then(Value::as_str).unwrap_or_default().to_owned();
        let place = unread.iter().position(|ended| ended.child_run_id == id);
        let seal = place.and_then(|place| unread.swap_remove(place).journal);
        let seal =
            seal.ok_or_else(|| failed("the transcript has a subagent that no record seals"))?;
        let raw: Vec<_> = records.iter().map(AsRef::as_ref).collect();
        check_run(&evidence, &raw, &seal).map_err(|error| error.context(&id))?;
        let records = read_records(&raw)?;
        unread.extend(bodies::<SubagentFinished>(&records)?);
        let evidence = serde_json::from_value(evidence).map_err(changed)?;
        below.insert(id, (evidence, Journal { records, later: Vec::new() }));
    }
    if let Some(missing) = unread.first() {
        return Err(failed(format!("the subagent {} was dropped", missing.child_run_id)));
    }
    let journal = Journal { records, later: Vec::new() };
    let mut transcript = RunTranscript::new(evidence.clone(), &journal, &mut below)?;
    let mut named = HashSet::new();
    let mut find = |_: &str, digest: &Digest, _| {
        named.insert(digest.to_string());
        Ok(texts.get(digest.as_str()).cloned())
    };
    transcript.fill(&mut find).map_err(|error| failed(error.message))?;
    if !texts.keys().all(|digest| named.contains(digest)) {
        return Err(failed("a text that no record names was added to the transcript"));
    }
    if digest != *signed {
        return Err(failed(
            "the transcript is not the one that was signed: a text was dropped or put back",
        ));
    }
    Ok(transcript)
}
