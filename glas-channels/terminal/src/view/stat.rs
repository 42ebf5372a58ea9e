//! A review in brief: each file with its counts of lines.

use glas_core::review::Review;

use super::section::Section;
use super::{BOLD, GREEN, PLAIN, RED, count, paint, status};

pub(crate) fn stat(review: &Review) -> String {
    let (mut rows, mut all_added, mut all_removed) = (Vec::new(), 0, 0);
    for (file, text) in review.sections() {
        let (added, removed) = Section(text).tally();
        (all_added, all_removed) = (all_added + added, all_removed + removed);
        let mut facts = Section(text).traits();
        if added + removed > 0 {
            facts.insert(0, tally(added, removed));
        }
        if review.remarks.conflicts.contains(&file.path) {
            facts.push(paint(RED, "in conflict"));
        }
        rows.push([status(file.status), paint(PLAIN, &file.path), facts.join(", ")]);
    }
    if rows.is_empty() {
        return String::new();
    }
    let files = paint(BOLD, count(rows.len(), "file"));
    format!("{}{files}, {}\n", glas_print::table(&rows), tally(all_added, all_removed))
}

fn tally(added: usize, removed: usize) -> String {
    format!("{} {}", paint(GREEN, format!("+{added}")), paint(RED, format!("-{removed}")))
}

#[cfg(test)]
mod tests {
    use crate::fixtures::{plain, review};

    #[test]
    fn every_kind_of_change_is_named() {
        insta::assert_snapshot!(plain(&super::stat(&review())));
    }
}
