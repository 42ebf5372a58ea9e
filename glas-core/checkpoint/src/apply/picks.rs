//! Applies the hunks that a person accepted, and takes those that they refused out of the workspace.

use std::collections::BTreeSet;

use glas_core::review::{ApplyOptions, Pick};
use glas_core::{Code, Error, Result};

use super::TransferPlan;
use crate::entry::{FileStep, FileVersion, now};
use crate::history::note::{Move, Rewrite};
use crate::{SessionFiles, lines, merge};

impl SessionFiles {
    /// A file that is not accepted whole is first brought up to date with the checkout, as by a
    /// sync, since its hunks were shown against the checkout's version.
    pub(super) fn pick(
        &self,
        plan: &mut TransferPlan,
        options: &ApplyOptions,
        picks: &[Pick],
    ) -> Result<()> {
        let bad = |cause: &str, fix: &str| Err(Error::new(Code::BAD_REQUEST, cause).hint(fix));
        if options.reviewed.is_none()
            || picks.iter().any(|pick| pick.file >= plan.transfer.writes.len())
        {
            return bad(
                "the picks are not about this review",
                "give the digest of the review that they were made from",
            );
        }
        if options.from.is_some() || !plan.remarks.conflicts.is_empty() {
            return bad(
                "hunks cannot be picked from another ref, or beside conflicts",
                "name the paths to apply instead",
            );
        }
        if plan.transfer.to != self.latest() {
            return bad(
                "hunks can be picked only from the session's newest state",
                "name its newest run",
            );
        }
        let (transfer, at) = (&mut plan.transfer, self.latest() + 1);
        let (mut then, mut work, mut partial) =
            (Rewrite { time: now(), ..Rewrite::default() }, Vec::new(), BTreeSet::new());
        for (file, write) in std::mem::take(&mut transfer.writes).into_iter().enumerate() {
            let own: Vec<_> = picks.iter().filter(|pick| pick.file == file).collect();
            let choice = |hunk| {
                own.iter()
                    .rfind(|pick| pick.hunk.is_none() || pick.hunk == hunk)
                    .map(|pick| pick.accepted)
            };
            let accepted = self.with_hunks(&write, &|hunk| choice(hunk) == Some(true))?;
            let kept = self.with_hunks(&write, &|hunk| choice(hunk) != Some(false))?;
            let step = |old, new| FileStep { path: write.path.clone(), old, new };
            if accepted != write.new {
                partial.insert(write.path.clone());
                let old = self.history().now(&write.path);
                then.steps.extend((old != kept).then(|| step(old, kept)));
                then.refused.extend((kept != write.new).then(|| step(write.new, kept)));
                then.moves.push(Move::new(&write.path, at, accepted));
                work.extend((accepted != write.old).then(|| step(write.old, accepted)));
            }
            transfer.writes.extend((accepted != write.old).then(|| step(write.old, accepted)));
        }
        if !partial.is_empty() {
            transfer.work.retain(|step| !partial.contains(&step.path));
            transfer.moves = self.moves(&transfer.work, at)?;
            transfer.work.append(&mut work);
            (transfer.to, transfer.then) = (at, Some(then));
        }
        Ok(())
    }

    /// The step's old version with only the `wanted` hunks applied. A file that has no hunks counts
    /// as a single hunk, which is named by `None`.
    fn with_hunks(
        &self,
        step: &FileStep,
        wanted: &dyn Fn(Option<usize>) -> bool,
    ) -> Result<Option<FileVersion>> {
        let texts =
            (merge::text(self.contents(), step.old)?, merge::text(self.contents(), step.new)?);
        let (Some(new_entry), Some(_), (Some(old), Some(new))) = (step.new, step.old, texts) else {
            return Ok(if wanted(None) { step.new } else { step.old });
        };
        let (old, new) = (lines::split(&old), lines::split(&new));
        let (edits, mut result, mut next) = (lines::edits(&old, &new), Vec::<&[u8]>::new(), 0);
        let hunks: Vec<_> =
            lines::hunks(&edits).enumerate().map(|(at, hunk)| (wanted(Some(at)), hunk)).collect();
        if hunks.iter().all(|(wanted, _)| !wanted) {
            return Ok(if hunks.is_empty() && wanted(None) { step.new } else { step.old });
        }
        for (removed, added) in
            hunks.iter().filter(|(wanted, _)| *wanted).flat_map(|(_, hunk)| *hunk)
        {
            result.extend(
                old.get(next..removed.start).into_iter().chain(new.get(added.clone())).flatten(),
            );
            next = removed.end;
        }
        result.extend(old.get(next..).unwrap_or_default());
        Ok(Some(self.contents().keep_bytes(new_entry.permissions, &result.concat())?))
    }
}
