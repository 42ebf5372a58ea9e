//! What a repo and its user have written for their agents, brought into a run as text.

/// The instructions, skills and slash commands that a run has. Nothing in them runs by itself.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct AgentSetup {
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
