//! Saying what a sandbox has of the user's.

use glas_core::sandbox::Lending;

/// A record names no more than this, and the line at a run's start fewer.
const MAX_RECORDED: usize = 100;
const MAX_SHOWN: usize = 6;

pub(super) fn shortened(mut lending: Lending) -> Lending {
    for names in [&mut lending.lent, &mut lending.not_lent] {
        if names.len() > MAX_RECORDED {
            let more = names.split_off(MAX_RECORDED - 1).len();
            names.push(format!("{more} more"));
        }
    }
    lending
}

pub(super) fn line(lending: &Lending) -> Option<String> {
    let list = |(title, names): (&str, &Vec<String>)| {
        let shown = names.get(..MAX_SHOWN).unwrap_or(names).join(", ");
        let more = if names.len() > MAX_SHOWN { " and more" } else { "" };
        (!names.is_empty()).then(|| format!("{title}: {shown}{more}"))
    };
    let lists = [("lent", &lending.lent), ("found and not lent", &lending.not_lent)];
    let parts: Vec<_> = lists.into_iter().filter_map(list).collect();
    (!parts.is_empty()).then(|| parts.join("; "))
}
