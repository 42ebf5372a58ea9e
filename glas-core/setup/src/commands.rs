//! Finding slash commands.

use glas_core::journal::SetupKind;
use glas_core::setup::{Convention, PersonalFolders, SlashCommand};
use glas_core::text;

use crate::Loader;
use crate::files::SetupPath;
use crate::front_matter::FrontMatter;

const IN_REPO: [&str; 3] = [".claude/commands", ".opencode/commands", ".opencode/command"];
const MAX_COMMANDS: usize = 1000;
const MAX_BODY_BYTES: usize = 64 * 1024;
const MAX_LINE_BYTES: usize = 200;

impl Loader {
    /// The `skills`, and the commands of the repo and then of the person. The first of a name is kept.
    pub async fn commands(&mut self, skills: Vec<SlashCommand>) -> Vec<SlashCommand> {
        let mut commands: Vec<SlashCommand> = Vec::new();
        for skill in skills {
            if SlashCommand::is_name(&skill.name) && commands.iter().all(|it| it.name != skill.name)
            {
                commands.push(skill);
            }
        }
        for folder in self.command_folders().await {
            for at in self.files.markdown_below(&folder).await {
                let Some(command) = self.read_command(&folder, &at).await else { continue };
                match commands.iter().find(|it| it.name.eq_ignore_ascii_case(&command.name)) {
                    Some(first) if first.body == command.body => {}
                    Some(_) => self.files.skip(&at, format!("/{} is taken", command.name)),
                    None if commands.len() >= MAX_COMMANDS => {
                        self.files.skip(&folder, format!("commands past {MAX_COMMANDS} in all"));
                        break;
                    }
                    None => {
                        self.files.loaded(&at, SetupKind::Command, &command.body);
                        commands.push(command);
                    }
                }
            }
        }
        let guard = &self.files.sources.guard;
        for SlashCommand { description, argument_hint, body, .. } in &mut commands {
            guard.mask(body);
            for line in std::iter::once(description).chain(argument_hint) {
                guard.mask(line);
                *line = text::preview(&text::visible_line(line), MAX_LINE_BYTES);
            }
        }
        commands.sort_by(|a, b| a.name.cmp(&b.name));
        commands
    }

    async fn command_folders(&mut self) -> Vec<SetupPath> {
        let sources = &self.files.sources;
        let mut places: Vec<(_, &[&str])> =
            sources.workdir.ancestors().map(|it| (SetupPath::repo(it), &IN_REPO[..])).collect();
        for (kind, folder) in sources.personal.iter().flat_map(PersonalFolders::used) {
            let names: &[&str] = match kind {
                Convention::Codex => &["prompts"],
                Convention::OpenCode => &["commands", "command"],
                _ => &["commands"],
            };
            places.push((SetupPath::home(folder), names));
        }
        let mut folders = Vec::new();
        for (parent, names) in places {
            for name in names {
                folders.extend(self.files.find(&parent, name).await);
            }
        }
        folders
    }

    async fn read_command(&mut self, folder: &SetupPath, at: &SetupPath) -> Option<SlashCommand> {
        let below = at.path.strip_prefix(&folder.path).ok()?.with_extension("");
        let name = text::path_label(&below).replace('/', ":").replace([' ', '.'], "-");
        let document = self.files.document(at).await?;
        let (front, body) = FrontMatter::split(&document.text);
        let fault = if !SlashCommand::is_name(&name) {
            "a command's name takes only ASCII letters, digits, `-` and `_`"
        } else if body.is_empty() {
            "it has no prompt"
        } else if body.len() > MAX_BODY_BYTES {
            "it is larger than 64 KiB"
        } else {
            let first_line = || body.lines().next().map(|it| it.trim_matches(['#', ' ']).into());
            return Some(SlashCommand {
                name,
                description: front.text("description").or_else(first_line).unwrap_or_default(),
                argument_hint: front.text("argument-hint"),
                body: body.to_owned(),
                is_skill: false,
            });
        };
        self.files.skip(at, fault);
        None
    }
}
