//! Telling the user and the model what was lent, and what was not.

use glas_core::sandbox::Lending;

use crate::ecosystem::Content;
use crate::lending::{Lent, NotLent};
use crate::overlay::{MAX_COPY_MIB, Outcome};

/// `outcomes` has one for each of the folders of `lent`.
pub(crate) fn lending(lent: &Lent, outcomes: &[Outcome]) -> Lending {
    let mut report = Lending::default();
    for (folder, outcome) in lent.folders.iter().zip(outcomes) {
        let label = &folder.label;
        report.lent.extend(match outcome {
            Outcome::Writable => Some(label.clone()),
            Outcome::Updated => Some(format!(
                "{label} (what you have installed since replaces some of the agent's)"
            )),
            Outcome::ReadOnly => Some(format!("{label} (read-only)")),
            Outcome::TooLarge | Outcome::Taken | Outcome::Late | Outcome::Empty => None,
        });
    }
    // The project's own folders come first, since a long list is cut.
    report.lent.sort_by_key(|label| label.starts_with(['~', '/']));
    report.lent.extend(lent.tools.iter().cloned());
    report.not_lent = not_lent(lent, outcomes)
        .into_iter()
        .map(
            |NotLent { what, why, .. }| {
                if why.is_empty() { what } else { format!("{what} ({why})") }
            },
        )
        .collect();
    report
}

/// What has a reason comes first.
pub(crate) fn not_lent(lent: &Lent, outcomes: &[Outcome]) -> Vec<NotLent> {
    let failed = lent.folders.iter().zip(outcomes).filter_map(|(folder, outcome)| {
        let (why, fix) = match (outcome, folder.content) {
            (Outcome::TooLarge, Content::Build | Content::Generated) => (
                format!("over {MAX_COPY_MIB} MiB, too large to copy"),
                "none is needed if the agent can build it again",
            ),
            (Outcome::TooLarge, _) => {
                (format!("over {MAX_COPY_MIB} MiB, and overlays do not work here"), OVERLAY_FIX)
            }
            (Outcome::Taken, _) => (
                "the agent has moved or filled its place".to_owned(),
                "have the agent install it again",
            ),
            (Outcome::Late, _) => (
                "it was built after the session began".to_owned(),
                "none is needed, since the agent builds its own",
            ),
            _ => return None,
        };
        Some(NotLent { what: folder.label.clone(), why, fix: fix.into() })
    });
    let mut all: Vec<_> = failed.chain(lent.left_out.iter().cloned()).collect();
    all.sort_by_key(|it| it.why.is_empty());
    all
}

pub(crate) const OVERLAY_FIX: &str = "use Linux 5.11 or later, a bubblewrap that is not setuid, and a data folder on a \
     local file system such as ext4, XFS or Btrfs; in Docker, put GLAS_HOME on a volume";

/// What the model should know.
pub(crate) fn notes(lent: &Lent, outcomes: &[Outcome], has_overlays: bool) -> Vec<String> {
    let with = |wanted: &[Outcome]| {
        let folders = lent.folders.iter().zip(outcomes);
        let own = folders
            .filter(|(it, outcome)| it.content != Content::Cache && wanted.contains(outcome));
        own.take(10).map(|(it, _)| format!("`{}`", it.label)).collect::<Vec<_>>().join(", ")
    };
    let mounted = if has_overlays {
        " Dependency folders and `target` can be emptied, but not renamed, and `cargo clean` ends in an error."
    } else {
        ""
    };
    let notes = [
        (
            with(&[Outcome::Writable, Outcome::Updated]),
            format!(
                "are in place as the user has them. What you install or build there lasts for this session, and does not reach the user.{mounted}"
            ),
        ),
        (
            with(&[Outcome::Updated]),
            "had packages of yours that an install of the user's has replaced. Install again if you had changed a version.".to_owned(),
        ),
        (with(&[Outcome::ReadOnly]), "are in place, and are read-only.".to_owned()),
    ];
    let notes = notes.into_iter().filter(|(names, _)| !names.is_empty());
    notes
        .map(|(names, said)| format!("The project's dependencies and builds in {names} {said}"))
        .collect()
}
