//! Skills as a part of a run's set-up: commands for the person, and a record for the journal.

use glas_core::digest::Digest;
use glas_core::journal::{SetupFile, SetupKind, SetupLoaded, SetupSkipped};
use glas_core::setup::SlashCommand;
use glas_core::text;

use crate::discovery::{FoundSkill, SkillSet};

/// The body, with the skill's folder where its author left a place for it.
pub(crate) fn body(skill: &FoundSkill) -> String {
    skill.document.body.replace("${CLAUDE_SKILL_DIR}", &text::path_label(&skill.folder))
}

pub(crate) fn commands(set: &SkillSet) -> Vec<SlashCommand> {
    let command = |skill: &FoundSkill| {
        let (document, folder) = (&skill.document, text::path_label(&skill.folder));
        let place = match (skill.is_local, skill.in_project) {
            (true, _) => String::new(),
            (_, true) => format!("\n\nThis skill's files are in the repository's {folder}."),
            (_, false) => format!("\n\nThis skill's files are in {folder}."),
        };
        SlashCommand {
            name: document.name.clone(),
            description: document.description.clone(),
            argument_hint: document.argument_hint.clone(),
            body: body(skill) + &place,
            is_skill: !document.is_off,
        }
    };
    set.skills.iter().filter(|skill| skill.document.is_command).map(command).collect()
}

pub(crate) fn record(set: &SkillSet) -> SetupLoaded {
    let files = set.skills.iter().map(|FoundSkill { file, document, .. }| SetupFile {
        path: file.clone(),
        kind: SetupKind::Skill,
        digest: Digest::of(&document.body),
    });
    let skipped = set
        .skipped
        .iter()
        .map(|it| SetupSkipped { path: it.file.clone(), reason: it.reason.clone() });
    SetupLoaded { files: files.collect(), skipped: skipped.collect(), ..SetupLoaded::default() }
}
