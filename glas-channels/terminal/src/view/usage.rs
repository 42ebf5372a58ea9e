//! Tokens and cost, added up.

use glas_core::Timestamp;
use glas_core::period::TimeZone;
use glas_core::usage::{UsageReport, UsageTotals};

use super::{BOLD, DIM, PLAIN, count, paint};

/// A cost that leaves out some use ends in `+`, and one that is not known is never a number.
pub(crate) fn cost(usage: &UsageTotals) -> String {
    let more = if usage.is_cost_whole() { "" } else { "+" };
    match usage.cost_usd {
        None if usage.unpriced_runs > 0 => "no price".into(),
        None => "unknown".into(),
        Some(cost) if cost > 0.0 && cost < 0.0001 => format!("<$0.0001{more}"),
        Some(cost) if cost > 0.0 && cost < 1.0 => format!("${cost:.4}{more}"),
        Some(cost) => format!("${cost:.2}{more}"),
    }
}

pub(crate) fn report(report: &UsageReport, zone: &TimeZone) -> String {
    let local = |time: Timestamp| zone.to_datetime(time).strftime("%Y-%m-%d %H:%M").to_string();
    let period = format!(
        "from {} to {} ({})",
        local(report.since),
        report.until.map_or("now".to_owned(), local),
        report.time_zone.as_deref().unwrap_or("local time"),
    );
    if report.rows.is_empty() {
        return format!("No run that matches started {period}.\n");
    }
    let by = report.by.to_string();
    let header = [&*by.to_uppercase(), "RUNS", "INPUT", "CACHED", "OUTPUT", "COST"];
    let mut rows = vec![(BOLD, header.map(str::to_owned))];
    for row in &report.rows {
        let name = row.key.clone().unwrap_or_else(|| format!("(no {by})"));
        rows.push((PLAIN, cells(name, &row.usage)));
    }
    rows.push((BOLD, cells("Total".into(), &report.total)));

    // Numbers line up on the right.
    let widest = |column: usize| {
        rows.iter().filter_map(|(_, cells)| cells.get(column)).map(String::len).max().unwrap_or(0)
    };
    let widths = [0, widest(1), widest(2), widest(3), widest(4), widest(5)];
    let painted = rows.iter().map(|(style, cells)| {
        let padded = cells.iter().zip(widths).map(|(cell, width)| format!("{cell:>width$}"));
        padded.map(|cell| paint(*style, cell)).collect::<Vec<_>>()
    });
    let mut out = glas_print::table(&painted.collect::<Vec<_>>());
    put!(out, "\n{}", paint(DIM, format!("Runs that started {period}.")));
    let total = &report.total;
    for (runs, note) in [
        (total.subagent_runs, "Subagents, each counted once and apart from its parent"),
        (total.unpriced_runs, "With no price, so in the tokens and not in the cost"),
        (total.unknown_runs, "Observed agents, whose tokens and cost are unknown"),
        (total.estimated_runs, "With estimated tokens, since the provider gave none"),
    ] {
        if runs > 0 {
            put!(out, "{}", paint(DIM, format!("{note}: {}.", count(runs, "run"))));
        }
    }
    out
}

fn cells(name: String, usage: &UsageTotals) -> [String; 6] {
    let number = |number| count(number, "").split(' ').next().unwrap_or_default().to_owned();
    let is_unknown = usage.unknown_runs > 0 && usage.input_tokens == 0 && usage.output_tokens == 0;
    let [input, cached, output] = [usage.input_tokens, usage.cached_tokens, usage.output_tokens]
        .map(|tokens| if is_unknown { "unknown".into() } else { number(tokens) });
    [name, number(usage.runs), input, cached, output, cost(usage)]
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;
    use crate::fixtures::plain;

    fn row(key: Option<&str>, tokens: u64, cost_usd: Option<f64>, gaps: [u64; 2]) -> Value {
        json!({
            "key": key, "runs": 2, "subagent_runs": 0, "input_tokens": tokens, "cached_tokens": 0,
            "output_tokens": tokens / 10, "cost_usd": cost_usd, "unpriced_runs": gaps[0],
            "unknown_runs": gaps[1], "estimated_runs": 0,
        })
    }

    #[test]
    fn what_is_not_known_is_never_a_number() {
        let rows = [
            row(Some("large\u{1b}"), 1_234_567, Some(12.5), [0, 0]),
            row(Some("tiny"), 10, Some(0.000_01), [0, 0]),
            row(Some("local"), 100, None, [2, 0]),
            row(Some("observed"), 0, None, [0, 2]),
            row(None, 0, Some(0.0), [0, 0]),
        ];
        let total = row(None, 1_234_677, Some(12.5), [2, 2]);
        let given = json!({
            "by": "model", "since": "2026-03-01T00:00:00Z", "time_zone": "UTC", "rows": rows, "total": total,
        });
        let expected = r"MODEL        RUNS      INPUT   CACHED   OUTPUT      COST
large\u{1b}     2  1,234,567        0  123,456    $12.50
tiny            2         10        0        1  <$0.0001
local           2        100        0       10  no price
observed        2    unknown  unknown  unknown   unknown
(no model)      2          0        0        0     $0.00
Total           2  1,234,677        0  123,467   $12.50+

Runs that started from 2026-03-01 00:00 to now (UTC).
With no price, so in the tokens and not in the cost: 2 runs.
Observed agents, whose tokens and cost are unknown: 2 runs.
";
        assert_eq!(plain(&report(&from_value(given).unwrap(), &TimeZone::UTC)), expected);
    }
}
