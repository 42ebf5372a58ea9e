//! Saying what a sandbox has of the user's.

use std::path::Path;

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

/// A run that `is_personal` has the text of the person's set-up files, so those are not missing.
pub(super) fn line(lending: &Lending, is_personal: bool) -> Option<String> {
    let mut missing = lending.not_lent.clone();
    missing.retain(|name| !(is_personal && glas_setup::is_loaded_as_text(Path::new(name))));
    let list = |(title, names): (&str, &Vec<String>)| {
        let shown = names.get(..MAX_SHOWN).unwrap_or(names).join(", ");
        let more = if names.len() > MAX_SHOWN { " and more" } else { "" };
        (!names.is_empty()).then(|| format!("{title}: {shown}{more}"))
    };
    let lists = [("lent", &lending.lent), ("found and not lent", &missing)];
    let parts: Vec<_> = lists.into_iter().filter_map(list).collect();
    (!parts.is_empty()).then(|| parts.join("; "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_whose_text_is_loaded_is_not_named_as_missing() {
        let mut lending = Lending::default();
        lending.not_lent.extend([".env", "CLAUDE.local.md"].map(String::from));
        assert_eq!(line(&lending, true).unwrap(), "found and not lent: .env");
        assert_eq!(line(&lending, false).unwrap(), "found and not lent: .env, CLAUDE.local.md");
    }
}
