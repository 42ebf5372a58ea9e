//! What a repo and its user have written for their agents, brought into a run as text.

use std::path::PathBuf;

/// The instructions, skills and slash commands that a run has. Nothing in them runs by itself.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct AgentSetup {
    /// The instruction files and rules that hold from the start, each under its heading, in order.
    pub instructions: Vec<String>,
    /// What a person can start by typing `/NAME`: slash commands, and skills. No name comes twice.
    pub commands: Vec<SlashCommand>,
}

/// A prompt that has a name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SlashCommand {
    /// Without the slash. It has only ASCII letters, digits, `-`, `_` and `:`.
    pub name: String,
    /// One line for a menu.
    pub description: String,
    /// What to type after it, such as `[issue]`.
    pub argument_hint: Option<String>,
    /// The prompt, without its front matter. It may hold `$ARGUMENTS` and `$1` to `$9`. It may also
    /// hold `` !`command` `` and `@file`, which an agent must not be allowed to act on.
    pub body: String,
    /// Whether it is a skill, which the model is told of too.
    pub is_skill: bool,
}

impl SlashCommand {
    /// Whether a command may have this name.
    pub fn is_name(name: &str) -> bool {
        name.len() <= 128
            && name.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
            && name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | ':'))
    }
}

/// A way of naming and placing set-up files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Convention {
    /// `CLAUDE.md`, and `~/.claude`.
    Claude,
    /// `AGENTS.md`, and `~/.codex`.
    Codex,
    /// `AGENTS.md`, and `~/.config/opencode` with `~/.claude` behind it.
    OpenCode,
}

/// Where a person keeps their own set-up. The folders need not exist.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PersonalFolders {
    /// Their home.
    pub home: PathBuf,
    claude: PathBuf,
    codex: PathBuf,
    opencode: PathBuf,
    convention: Option<Convention>,
}

impl PersonalFolders {
    /// The usual places in `home`.
    pub fn in_home(home: PathBuf) -> Self {
        let [claude, codex, opencode] =
            [".claude", ".codex", ".config/opencode"].map(|folder| home.join(folder));
        Self { home, claude, codex, opencode, convention: None }
    }

    /// Those of this process's user. A variable with a relative path is passed over, since it would
    /// lead into whatever repo the command is started in.
    pub fn from_environment() -> Option<Self> {
        let variable =
            |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
        let usual = Self::in_home(std::env::home_dir().filter(|home| home.is_absolute())?);
        let opencode = variable("OPENCODE_CONFIG_DIR")
            .or_else(|| Some(variable("XDG_CONFIG_HOME")?.join("opencode")));
        Some(Self {
            claude: variable("CLAUDE_CONFIG_DIR").unwrap_or(usual.claude),
            codex: variable("CODEX_HOME").unwrap_or(usual.codex),
            opencode: opencode.unwrap_or(usual.opencode),
            ..usual
        })
    }

    /// For an agent of one convention, or with `None` for one that reads them all.
    #[must_use]
    pub fn for_agent(self, convention: Option<Convention>) -> Self {
        Self { convention, ..self }
    }

    /// Every folder, whichever agent it is for.
    pub fn all(&self) -> [(Convention, &PathBuf); 3] {
        [
            (Convention::OpenCode, &self.opencode),
            (Convention::Claude, &self.claude),
            (Convention::Codex, &self.codex),
        ]
    }

    /// The folders that the agent reads. What was written for one vendor's agent goes to no other's.
    pub fn used(&self) -> Vec<(Convention, PathBuf)> {
        let is_used = |kind| match self.convention {
            Some(Convention::OpenCode) => kind != Convention::Codex,
            Some(own) => kind == own,
            None => true,
        };
        let used = self.all().into_iter().filter(|(kind, _)| is_used(*kind));
        used.map(|(kind, folder)| (kind, folder.clone())).collect()
    }
}
