//! Tokens, cost and context in one short line.

use glas_core::evidence::UsageEvidence;
use glas_core::journal::ModelReplied;
use glas_core::model::TokenUsage;

use super::{DIM, YELLOW, paint};

/// From here on the context is soon compacted.
const NEARLY_FULL_PERCENT: u64 = 80;

/// How much of the model's context a conversation takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ContextUse {
    tokens: u64,
    window: Option<u64>,
}

/// What a run's tree has used so far.
#[derive(Default)]
pub(crate) struct Tally {
    pub(crate) usage: UsageEvidence,
    pub(crate) context: Option<ContextUse>,
}

impl Tally {
    pub(crate) fn charge(&mut self, tokens: TokenUsage, cost_usd: Option<f64>) {
        let usage = &mut self.usage;
        usage.input_tokens = usage.input_tokens.saturating_add(tokens.input);
        usage.cached_tokens = usage.cached_tokens.saturating_add(tokens.cache_read);
        usage.output_tokens = usage.output_tokens.saturating_add(tokens.output);
        if let Some(cost) = cost_usd {
            *usage.cost_usd.get_or_insert(0.0) += cost;
        }
    }

    /// Only the top run's own conversation tells how full the context is.
    pub(crate) fn add(&mut self, reply: &ModelReplied, is_of_top_run: bool) {
        self.charge(reply.usage, reply.cost_usd);
        self.usage.turns += 1;
        self.usage.estimated_turns += u64::from(reply.estimated);
        if is_of_top_run && !reply.aside && reply.parent_call_id.is_none() {
            let tokens = reply.usage.input.saturating_add(reply.usage.output);
            self.context = Some(ContextUse { tokens, window: reply.context_window });
        }
    }
}

/// The painted parts of the line. There are none before the first reply.
pub(crate) fn parts(usage: &UsageEvidence, context: Option<ContextUse>) -> Vec<String> {
    worded(usage, context, [" tokens", " full"])
}

/// As [`parts`], less the words that a narrow window can do without.
pub(crate) fn short_parts(usage: &UsageEvidence, context: Option<ContextUse>) -> Vec<String> {
    worded(usage, context, ["", ""])
}

fn worded(
    usage: &UsageEvidence,
    context: Option<ContextUse>,
    [unit, full]: [&str; 2],
) -> Vec<String> {
    if usage.turns == 0 {
        return Vec::new();
    }
    let about = if usage.estimated_turns > 0 { "about " } else { "" };
    let [input, output] = [usage.input_tokens, usage.output_tokens].map(rounded);
    let mut parts = vec![paint(DIM, format!("{about}{input}{unit} in, {output} out"))];
    parts.extend(usage.cost_usd.map(|cost| {
        paint(DIM, if cost < 0.1 { format!("${cost:.4}") } else { format!("${cost:.2}") })
    }));
    parts.extend(context.map(|ContextUse { tokens, window }| {
        match window.and_then(|window| tokens.saturating_mul(100).checked_div(window)) {
            Some(percent @ NEARLY_FULL_PERCENT..) => {
                paint(YELLOW, format!("context {percent}%{full}"))
            }
            Some(percent) => paint(DIM, format!("context {percent}%{full}")),
            None => paint(DIM, format!("{} in context", rounded(tokens))),
        }
    }));
    parts
}

pub(crate) fn line(parts: &[String]) -> String {
    parts.join(&paint(DIM, " · "))
}

fn rounded(tokens: u64) -> String {
    match tokens {
        ..1000 => tokens.to_string(),
        1000..999_950 => format!("{}.{}k", (tokens + 50) / 1000, (tokens + 50) / 100 % 10),
        _ => {
            let tenths = tokens.saturating_add(50_000) / 100_000;
            format!("{}.{}M", tenths / 10, tenths % 10)
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn counts_are_rounded_to_the_nearest() {
        let shown = [999, 1000, 14_249, 14_960, 999_949, 999_950, 1_250_000].map(super::rounded);
        assert_eq!(shown, ["999", "1.0k", "14.2k", "15.0k", "999.9k", "1.0M", "1.3M"]);
    }
}
