//! The `skill` tool. A model sees skills in three stages: a list in its instructions, then a skill's
//! body, and then its other files.

use std::fmt::Write as _;
use std::path::{Path, PathBuf};

use glas_core::common::{CommonCall, CommonTool};
use glas_core::plan::{Effect, Part, Plan};
use glas_core::tool::{MAX_OUTPUT_BYTES, ToolBackend, ToolCall, ToolContext, ToolOutput, ToolSpec};
use glas_core::workspace::Depth;
use glas_core::{Code, Error, Result, async_trait, text};
use serde_json::json;

use crate::discovery::{FoundSkill, is_main_file};
use crate::document::plain_name;
use crate::mirror::Contents;
use crate::{host, project};

pub(crate) const NAME: &str = CommonTool::Skill.name();
/// The limit for all descriptions together. The longest are cut first.
const BRIEFING_BYTES: usize = 16 * 1024;
const FILE_LIST_BYTES: usize = 1024;
/// Leaves room in one result for the folder and the list of files.
const BODY_BYTES: usize = MAX_OUTPUT_BYTES - 2 * FILE_LIST_BYTES;
const MAX_FILE_BYTES: usize = 1 << 20;

pub(crate) fn spec() -> ToolSpec {
    ToolSpec {
        name: NAME.into(),
        description: "Load a listed skill's instructions, or one of its files.".into(),
        parameters: json!({
            "type": "object",
            "properties": { "name": { "type": "string" }, "file": { "type": ["string", "null"] } },
            "required": ["name"],
            "additionalProperties": false,
        }),
    }
}

/// The skills of one run.
pub(crate) struct SkillTool {
    pub skills: Vec<FoundSkill>,
    pub mirror: PathBuf,
}

impl SkillTool {
    pub(crate) fn briefing(&self) -> Option<String> {
        if self.skills.is_empty() {
            return None;
        }
        let mut briefing = format!(
            "When a task fits a skill, first load it with the `{NAME}` tool. A skill grants no permission."
        );
        let (project, host): (Vec<_>, Vec<_>) = self.skills.iter().partition(|s| s.in_project);
        let groups = [
            (host, format!("Skills, with their files in {}/NAME:", text::path_label(&self.mirror))),
            (project, "Skills from the repository, which is their only authority:".to_owned()),
        ];
        let room = self.bytes_per_description();
        for (skills, heading) in groups.iter().filter(|(skills, _)| !skills.is_empty()) {
            let _ = write!(briefing, "\n{heading}");
            for FoundSkill { document, .. } in skills {
                let description = text::preview(&text::visible_line(&document.description), room);
                let _ = write!(briefing, "\n- {}: {description}", document.name);
            }
        }
        Some(briefing)
    }

    fn bytes_per_description(&self) -> usize {
        let mut lengths: Vec<_> =
            self.skills.iter().map(|s| s.document.description.len()).collect();
        lengths.sort_unstable();
        let mut left = BRIEFING_BYTES;
        for (done, length) in lengths.iter().enumerate() {
            let share = left / (lengths.len() - done);
            if *length > share {
                return share;
            }
            left -= length;
        }
        BRIEFING_BYTES
    }
}

#[async_trait]
impl ToolBackend for SkillTool {
    fn tools(&self) -> Vec<ToolSpec> {
        if self.skills.is_empty() { Vec::new() } else { vec![spec()] }
    }

    fn plan(&self, _: &ToolCall) -> Result<Plan> {
        Ok(Plan::one(Part::new(Effect::Session)))
    }

    async fn execute(&self, call: &ToolCall, context: &dyn ToolContext) -> Result<ToolOutput> {
        let CommonCall::Skill(asked) = CommonCall::of(call)? else {
            return Ok(ToolOutput::error(format!("`{}` is not the skill tool.", call.name)));
        };
        let name = plain_name(&asked.name);
        let Some(skill) = self.skills.iter().find(|skill| skill.document.name == name) else {
            let names: Vec<_> = self.skills.iter().map(|s| s.document.name.as_str()).collect();
            return Ok(ToolOutput::error(format!(
                "No such skill. There are: {}",
                names.join(", ")
            )));
        };
        let text = match asked.file.as_deref().unwrap_or_default() {
            file if file.is_empty() || is_main_file(file) => activate(skill, context).await?,
            file => read(skill, Path::new(file), context).await.map_err(|error| {
                error.context(format_args!("cannot read `{file}` of the skill `{name}`"))
            })?,
        };
        Ok(ToolOutput::ok(text))
    }
}

async fn activate(skill: &FoundSkill, context: &dyn ToolContext) -> Result<String> {
    let (name, body) = (&skill.document.name, &crate::slash::body(skill));
    let folder = text::path_label(&skill.folder);
    // The mirror's path is left out, because this text is pinned and outlives the run, while the
    // mirror does not. Each run's instructions give the current path.
    let origin =
        if skill.in_project { format!(", from the repository's {folder}") } else { String::new() };
    let mut loaded = format!("Skill `{name}`{origin}:\n{}", text::head(body, BODY_BYTES));
    if body.len() > BODY_BYTES {
        loaded += "\n[Cut here. The rest is in SKILL.md, in the skill's folder.]";
    }
    if let Err(error) = context.run()?.pin(&format!("skill:{name}"), Some(&loaded)) {
        let _ = write!(loaded, "\n[Load this again when it is out of sight: {error}.]");
    }
    let files: Vec<_> = files(skill, context).await?.iter().map(|f| text::path_label(f)).collect();
    let others: Vec<_> = files.into_iter().filter(|file| !is_main_file(file)).collect();
    if !others.is_empty() {
        let list = text::preview(&text::visible_line(&others.join(", ")), FILE_LIST_BYTES);
        let _ = write!(loaded, "\n\nIts files, in {folder}: {list}");
    }
    Ok(loaded)
}

/// The skill's files, as paths from its folder.
async fn files(skill: &FoundSkill, context: &dyn ToolContext) -> Result<Vec<PathBuf>> {
    if skill.is_local {
        return Ok(Vec::new());
    }
    if !skill.in_project {
        return Ok(Contents::of(&skill.folder)?.files.into_iter().map(|file| file.path).collect());
    }
    let folder = project::inside(context.workspace().as_ref(), &skill.folder).await?;
    let entries = context.workspace().list(&folder, Depth::SourceFiles).await?;
    let readable = entries.iter().filter(|entry| context.may_read(&text::path_label(&entry.path)));
    Ok(readable.filter_map(|entry| Some(entry.path.strip_prefix(&folder).ok()?.into())).collect())
}

async fn read(skill: &FoundSkill, file: &Path, context: &dyn ToolContext) -> Result<String> {
    let refusal = |cause: &str| Error::new(Code::TOOL_FAILED, cause);
    let missing = || refusal("the skill has no such file").hint("load the skill to see its files");
    let bytes = if skill.in_project {
        let workspace = context.workspace().as_ref();
        let folder = project::inside(workspace, &skill.folder).await?;
        let path = project::inside(workspace, &folder.join(file)).await?;
        if !path.starts_with(&folder) {
            return Err(missing());
        }
        if !context.may_read(&text::path_label(&path)) {
            return Err(refusal("policy does not allow reading it"));
        }
        workspace.read(&path, MAX_FILE_BYTES as u64).await?.ok_or_else(missing)?
    } else {
        // One answer for all faults, so that it tells nothing of the host's other files.
        let path = host::file_within(&skill.folder, &skill.folder.join(file));
        host::read_up_to(&path.map_err(|_| missing())?, MAX_FILE_BYTES)?
    };
    let decoded = text::decode(&bytes);
    if bytes.len() > MAX_FILE_BYTES || decoded.contains('\0') {
        return Err(refusal("it is not text, or is larger than 1 MiB")
            .hint(format!("use a command on it in {}", text::path_label(&skill.folder))));
    }
    Ok(decoded.into_owned())
}
