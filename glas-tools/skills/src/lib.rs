//! Agent Skills, loaded in stages, and the `skills` command.

mod command;
mod discovery;
mod document;
mod host;
mod local;
mod mirror;
mod project;
mod slash;
mod tool;

use std::path::{Path, PathBuf};

use glas_core::plan::{Effect, Part, Plan};
use glas_core::registry::{ConfigFault, Extension};
use glas_core::setup::SlashCommand;
use glas_core::tool::{
    OpenContext, Opened, Place, ToolBackend, ToolCall, ToolContext, ToolOutput, ToolSpec,
};
use glas_core::{Code, Error, Result, async_trait};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::discovery::SkillSet;
use crate::tool::SkillTool;

/// Where skills are, below a project's root or a home folder.
const SHARED_FOLDER: &str = ".agents/skills";

/// Where a project's skills are, from its root: in `workdir` first, and then in each folder above it.
fn project_folders(workdir: &Path) -> Vec<PathBuf> {
    let names = [SHARED_FOLDER, ".claude/skills", ".opencode/skills"];
    workdir.ancestors().flat_map(|folder| names.map(|name| folder.join(name))).collect()
}

glas_core::register_extension!(
    Extension::tool("skills", "Agent Skills, loaded in stages", Skills::checked)
        .tools(&[tool::NAME])
        .commands(command::describe)
);

/// Where skills are looked for.
#[derive(Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Skills {
    /// Further folders of skills, each absolute or starting with `~/`.
    folders: Vec<PathBuf>,
    /// Whether to use `skills` in the config folder and, in their own runs, a person's skills.
    user: bool,
    /// Whether to use the skills in the workspace.
    project: bool,
}

impl Default for Skills {
    fn default() -> Self {
        Self { folders: Vec::new(), user: true, project: true }
    }
}

impl Skills {
    async fn on_host(&self, place: &Place) -> SkillSet {
        let user = self.user.then_some((&place.folders, place.personal.as_ref()));
        host::scan(&self.folders, user).await
    }

    fn checked(self) -> Result<Self, ConfigFault> {
        match self.folders.iter().position(|path| !path.is_absolute() && !path.starts_with("~")) {
            Some(at) => Err(ConfigFault::at(
                &format!("folders.{at}"),
                "a relative path; write it in full, or start it with `~/`",
            )),
            None => Ok(self),
        }
    }
}

#[async_trait]
impl ToolBackend for Skills {
    fn tools(&self) -> Vec<ToolSpec> {
        vec![tool::spec()]
    }

    async fn prepare(&self, place: &Place) -> Result<Vec<PathBuf>> {
        let found = self.on_host(place).await;
        if found.is_empty() {
            return Ok(Vec::new());
        }
        let scratch = place.scratch.clone();
        let copied = tokio::task::spawn_blocking(move || mirror::create(found, &scratch)).await;
        Ok(vec![copied.map_err(|error| Error::new(Code::INTERNAL, error.to_string()))??])
    }

    async fn open(&self, place: &Place, context: &dyn OpenContext) -> Result<Opened> {
        let mut found = SkillSet::default();
        if self.project {
            found = project::scan(context).await;
            local::add(&mut found, context).await;
        }
        found.append(mirror::load(&place.scratch)?);
        let (commands, setup) = (slash::commands(&found), slash::record(&found));
        found.skills.retain(|skill| !skill.document.is_off);
        let tool = SkillTool { skills: found.skills, mirror: mirror::folder(&place.scratch) };
        let briefing = tool.briefing();
        let mut opened = Opened::by(tool).briefing(briefing);
        (opened.commands, opened.setup) = (commands, setup);
        Ok(opened)
    }

    async fn slash_commands(
        &self,
        place: &Place,
        checkout: Option<&Path>,
        workdir: &Path,
    ) -> Vec<SlashCommand> {
        let mut found = match checkout.filter(|_| self.project) {
            Some(checkout) => host::scan_repo(checkout, workdir).await,
            None => SkillSet::default(),
        };
        found.append(self.on_host(place).await);
        slash::commands(&found)
    }

    fn plan(&self, _: &ToolCall) -> Result<Plan> {
        Ok(Plan::one(Part::new(Effect::Session)))
    }

    async fn execute(&self, _: &ToolCall, _: &dyn ToolContext) -> Result<ToolOutput> {
        Err(Error::new(Code::TOOL_FAILED, "no skills were loaded for this run"))
    }
}
