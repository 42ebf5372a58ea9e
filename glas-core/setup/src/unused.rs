//! Naming the parts of a set-up that stay off, because they would run or configure something.

use std::path::Path;

use glas_core::journal::SetupSkipped;
use glas_core::setup::{Convention, PersonalFolders};
use glas_core::text;
use glas_workspace::down_to;

use crate::files::{Origin, SetupPath};
use crate::{Loader, claude_state};

/// How many things the line names.
const MAX_NAMED: usize = 12;

/// Each path and what it holds. With `None` it is a file of settings, and its keys tell.
type Parts = &'static [(&'static str, Option<&'static str>)];

const CLAUDE: Parts =
    &[("settings.json", None), ("settings.local.json", None), ("agents", Some("subagents"))];
const CODEX: Parts = &[
    ("config.toml", None),
    ("hooks.json", Some("hooks")),
    ("rules", Some("permissions")),
    ("agents", Some("subagents")),
];
const OPENCODE: Parts = &[
    ("opencode.json", None),
    ("opencode.jsonc", None),
    ("plugin", Some("plugins")),
    ("plugins", Some("plugins")),
    ("tool", Some("plugins")),
    ("tools", Some("plugins")),
    ("agent", Some("subagents")),
    ("agents", Some("subagents")),
];
const REPO: Parts = &[
    (".mcp.json", Some("MCP servers")),
    (".claude-plugin", Some("plugins")),
    (".codex/skills", Some("move them to .agents/skills")),
    ("opencode.json", None),
    ("opencode.jsonc", None),
];
const NO_SKILL_TOOL: Option<&str> = Some("the tool profile does not list `skill`");
const REPO_SKILLS: Parts = &[
    (".agents/skills", NO_SKILL_TOOL),
    (".claude/skills", NO_SKILL_TOOL),
    (".opencode/skills", NO_SKILL_TOOL),
];

/// What a file of settings holds, by how its keys are written in JSON or TOML.
const KEYS: [(&str, &[&str]); 5] = [
    ("hooks", &["\"hooks\"", "[hooks"]),
    ("plugins", &["\"enabledPlugins\"", "\"plugin\"", "[plugins"]),
    ("MCP servers", &["\"mcpServers\"", "\"mcp\"", "[mcp_servers"]),
    ("permissions", &["\"permissions\"", "\"permission\""]),
    ("instructions", &["\"instructions\"", "developer_instructions"]),
];

impl Loader {
    /// Records what is there and stays off. A run that `has_skills` loads those elsewhere.
    pub async fn name_unused(&mut self, has_skills: bool) {
        let (workdir, personal) =
            (self.files.sources.workdir.clone(), &self.files.sources.personal);
        let personal = personal.iter().flat_map(PersonalFolders::used).collect::<Vec<_>>();
        for folder in down_to(&workdir).into_iter().map(SetupPath::repo) {
            for (name, parts) in [(".claude", CLAUDE), (".codex", CODEX), (".opencode", OPENCODE)] {
                if let Some(own) = self.files.find(&folder, name).await {
                    self.name_parts(&own, parts).await;
                }
            }
            self.name_parts(&folder, REPO).await;
            if !has_skills {
                self.name_parts(&folder, REPO_SKILLS).await;
            }
        }
        for (kind, folder) in personal {
            let parts = match kind {
                Convention::Claude => CLAUDE,
                Convention::Codex => CODEX,
                _ => OPENCODE,
            };
            if kind == Convention::Claude {
                self.name_claude_servers(&folder).await;
            }
            let folder = SetupPath::home(folder);
            self.name_parts(&folder, parts).await;
            if !has_skills {
                self.name_parts(&folder, &[("skills", NO_SKILL_TOOL)]).await;
            }
        }
        let checkout = self.files.sources.checkout.clone().unwrap_or_default();
        for above in checkout.ancestors().skip(1) {
            for file in ["CLAUDE.md", "AGENTS.md"].map(|name| above.join(name)) {
                if file.is_file() {
                    self.files.skip(&SetupPath::home(file), "above the repo");
                }
            }
        }
    }

    async fn name_claude_servers(&mut self, folder: &Path) {
        let Some(personal) = &self.files.sources.personal else { return };
        let at = SetupPath::home(claude_state::file(&personal.home, folder));
        let (file, checkout) = (at.path.clone(), self.files.sources.checkout.clone());
        let look = move || claude_state::has_servers(&file, checkout.as_deref());
        if tokio::task::spawn_blocking(look).await.unwrap_or(false) {
            self.files.skip(&at, "MCP servers");
        }
    }

    async fn name_parts(&mut self, folder: &SetupPath, parts: Parts) {
        for (path, holds) in parts {
            let Some(at) = self.files.find(folder, path).await else { continue };
            if let Some(holds) = holds {
                self.files.skip(&at, *holds);
                continue;
            }
            let settings = self.files.read(&at, false).await.ok().flatten();
            let settings = settings.map(|document| document.text).unwrap_or_default();
            let held = KEYS.iter().filter(|(_, keys)| keys.iter().any(|it| settings.contains(it)));
            let held: Vec<_> = held.map(|(what, _)| *what).collect();
            if !held.is_empty() {
                self.files.skip(&at, held.join(", "));
            } else if at.origin != Origin::Home {
                // Nearly everyone has a file with a theme or a model, which is no news to them.
                self.files.skip(&at, "settings");
            }
        }
    }
}

/// One line that names them, unless there are none.
pub fn skipped_line<'a>(skipped: impl Iterator<Item = &'a SetupSkipped>) -> Option<String> {
    let skipped: Vec<_> = skipped.collect();
    let name = |it: &&SetupSkipped| {
        format!("{} ({})", text::preview(&it.path, 200), text::preview(&it.reason, 200))
    };
    let mut named: Vec<_> = skipped.iter().take(MAX_NAMED).map(name).collect();
    if skipped.len() > MAX_NAMED {
        named.push(format!("and {} more, which `audit` lists", skipped.len() - MAX_NAMED));
    }
    (!named.is_empty()).then(|| format!("set-up skipped: {}", named.join(", ")))
}
