//! What a proposed call must meet beyond its policy. These terms only ever make a ruling stricter.

use glas_core::plan::{Decision, Effect};
use glas_journal::Masker;
use glas_policy::Ruling;

use crate::Judgement;
use crate::rules::{PROPOSAL_NEEDS_APPROVAL, PROPOSAL_NEEDS_UNDO, PROPOSAL_OUT_OF_SCOPE};

/// The terms of a run whose one call was proposed by an agent that runs elsewhere.
pub struct ProposalTerms {
    reason: Option<String>,
}

impl ProposalTerms {
    /// `reason` is the proposer's own, for whoever is asked.
    pub fn new(reason: Option<String>) -> Self {
        Self { reason }
    }

    /// Holds a call that its policy has not denied to the terms.
    pub(crate) fn apply(
        &self,
        mut judgement: Judgement,
        is_shell: bool,
        masker: &Masker,
    ) -> Judgement {
        if let Some((rule, why)) = objection(&judgement) {
            return judgement.denied(rule, why);
        }
        // A line of nothing but redirections still starts a shell.
        let mutates = is_shell || judgement.parts.iter().any(|part| part.effect != Effect::Read);
        let ruling = &mut judgement.verdict.ruling;
        if mutates && ruling.decision == Decision::Allow {
            let reason = Some("A person approves every proposed change.".into());
            *ruling =
                Ruling { decision: Decision::Ask, rule: PROPOSAL_NEEDS_APPROVAL.into(), reason };
        }
        if let (Decision::Ask, Some(words)) = (ruling.decision, &self.reason) {
            let (own, words) = (ruling.reason.take(), masker.text(words));
            let both = format!("{} The proposer says: {words}", own.unwrap_or_default());
            ruling.reason = Some(both.trim_start().to_owned());
        }
        judgement
    }
}

/// Whether the terms let a call like this one be proposed.
pub fn can_be_proposed(judgement: &Judgement) -> bool {
    objection(judgement).is_none()
}

/// The rule and the reason by which a planned call can be no proposal.
fn objection(judgement: &Judgement) -> Option<(&'static str, String)> {
    let has = |effect| judgement.parts.iter().any(|part| part.effect == effect);
    let unclear = judgement.parts.iter().find_map(|part| part.unclear.as_ref());
    // An external act that can be undone may name the host that it acts on.
    let only_reaches = has(Effect::Network) && !has(Effect::External);
    Some(if judgement.elevated || !judgement.undoable {
        (
            PROPOSAL_NEEDS_UNDO,
            "A proposed change needs an undo path, and this call has none.".into(),
        )
    } else if let Some(why) = unclear {
        let fix = "Use plain commands, with programs and paths written out.";
        (
            PROPOSAL_OUT_OF_SCOPE,
            format!("What this would do cannot be told beforehand: {why}. {fix}"),
        )
    } else if only_reaches {
        (PROPOSAL_OUT_OF_SCOPE, "What is sent over the network cannot be taken back.".into())
    } else if has(Effect::Session) {
        (
            PROPOSAL_OUT_OF_SCOPE,
            "This tool serves an agent that Glas runs, and cannot be proposed.".into(),
        )
    } else {
        return None;
    })
}
