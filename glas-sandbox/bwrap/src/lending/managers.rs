//! Finding the program behind a version manager's shim.
//!
//! The manager is not run: a repo's files can make it run code. Its files are only read, and choose
//! only among what it has installed.

use std::path::{Path, PathBuf};

use glas_core::text;
use serde_json::Value;

use super::Lender;
use crate::pattern;

struct Manager {
    name: &'static str,
    shims: &'static str,
    /// Holds a folder for each tool, with one for each version.
    installs: &'static str,
    /// The variable that chooses a tool's version, with `*` for the tool.
    variable: &'static str,
    /// The files that choose versions in a project or a folder above it, the strongest first.
    project_files: &'static [&'static str],
    user_files: &'static [&'static str],
}

const MANAGERS: [Manager; 4] = [
    Manager {
        name: "pyenv",
        shims: "$PYENV_ROOT/shims",
        installs: "$PYENV_ROOT",
        variable: "PYENV_VERSION",
        project_files: &[".python-version"],
        user_files: &["$PYENV_ROOT/version"],
    },
    Manager {
        name: "asdf",
        shims: "$ASDF_DATA_DIR/shims",
        installs: "$ASDF_DATA_DIR/installs",
        variable: "ASDF_*_VERSION",
        project_files: &[".tool-versions"],
        user_files: &["~/.tool-versions"],
    },
    Manager {
        name: "mise",
        shims: "$MISE_DATA_DIR/shims",
        installs: "$MISE_DATA_DIR/installs",
        variable: "MISE_*_VERSION",
        project_files: &[
            "mise.local.toml",
            ".mise.local.toml",
            "mise.toml",
            ".mise.toml",
            "mise/config.toml",
            ".mise/config.toml",
            ".config/mise.toml",
            ".config/mise/config.toml",
            ".tool-versions",
        ],
        user_files: &["$XDG_CONFIG_HOME/mise/config.toml", "~/.tool-versions"],
    },
    Manager {
        name: "Volta",
        shims: "$VOLTA_HOME/bin",
        installs: "$VOLTA_HOME/tools/image",
        variable: "",
        project_files: &["package.json"],
        user_files: &["$VOLTA_HOME/tools/user/platform.json"],
    },
];

/// Where in an installation its programs may be.
const BINS: [&str; 5] = ["bin", "", "*/bin", "*", "node_modules/.bin"];
/// No file that chooses versions comes near this size.
const MAX_FILE: u64 = 1 << 20;

/// What a program on the `PATH` turns out to be.
pub(super) enum Shim {
    /// The program itself.
    No,
    For(PathBuf),
    /// The manager has no such program, and leaves it to the rest of the `PATH`.
    Unused,
}

impl Lender<'_> {
    /// `is_needed` says whether the project uses the program.
    pub(super) fn behind_shim(&mut self, found: &Path, is_needed: bool) -> Shim {
        let Some((manager, name)) = self.manager_of(found).zip(found.file_name()) else {
            return Shim::No;
        };
        let installs = self.quiet_place(manager.installs);
        let choices = self.choices(manager);
        let program = |folder: &Path| {
            let bins = BINS.iter().flat_map(|bin| pattern::find(folder, bin));
            bins.map(|bin| bin.join(name)).find(|program| program.is_file())
        };
        // Node.js comes with an npm, which gives way to one that was chosen by its name.
        let (own, others): (Vec<_>, Vec<_>) = choices.iter().partition(|(tool, _)| name == &**tool);
        for (tool, version) in own.into_iter().chain(others) {
            let versions = installs.join(tool);
            if let Some(found) = installed(&versions, version).as_deref().and_then(program) {
                return Shim::For(found);
            }
            let has_another =
                || pattern::find(&versions, "*").iter().any(|it| program(it).is_some());
            if is_needed
                && version != "system"
                && installed(&versions, version).is_none()
                && has_another()
            {
                let what = format!(
                    "{} {}",
                    name.display(),
                    text::preview(&text::visible_line(version), 40)
                );
                let fix = format!("install it with {}", manager.name);
                self.refuse(&what, &format!("{} has not installed it", manager.name), &fix);
            }
        }
        // Volta keeps a package that was installed globally without a version.
        program(&installs.join("packages").join(name)).map_or(Shim::Unused, Shim::For)
    }

    /// The `node` that nvm would choose. Only a shell sets nvm up, so a service's `PATH` lacks it.
    pub(super) fn nvm_node(&mut self) -> Option<PathBuf> {
        let nvm = self.quiet_place("$NVM_DIR");
        let files =
            self.source.map(|it| it.join(".nvmrc")).into_iter().chain([nvm.join("alias/default")]);
        let versions = files.filter_map(|file| read(&file)).chain(["latest".into()]);
        let mut installs =
            versions.filter_map(|it| installed(&nvm.join("versions/node"), it.trim()));
        Some(installs.next()?.join("bin/node"))
    }

    fn manager_of(&self, program: &Path) -> Option<&'static Manager> {
        let folder = program.parent().filter(|it| it.ends_with("shims") || it.ends_with("bin"))?;
        MANAGERS.iter().find(|manager| self.quiet_place(manager.shims) == folder)
    }

    /// A place that the sandbox need not know of.
    pub(super) fn quiet_place(&self, place: &str) -> PathBuf {
        super::Places::new(self.user).resolve(place)
    }

    /// Each tool's folder among the installs, with a version that is chosen for it.
    fn choices(&self, manager: &Manager) -> Vec<(String, String)> {
        let folders = self.source.into_iter().flat_map(Path::ancestors);
        let files = folders.flat_map(|it| manager.project_files.iter().map(|name| it.join(name)));
        let files = files.chain(manager.user_files.iter().map(|place| self.quiet_place(place)));
        let (before, after) = manager.variable.split_once('*').unwrap_or((manager.variable, ""));
        let from_variables = self.user.variables().filter_map(|(name, value)| {
            let tool =
                name.strip_prefix(before)?.strip_suffix(after).filter(|_| !before.is_empty())?;
            let tool = if after.is_empty() && tool.is_empty() { PYENV_TOOL } else { tool };
            Some(value.split([':', ' ']).map(|it| (tool.to_lowercase(), it.to_owned())).collect())
        });
        let mut choices: Vec<(String, String)> = Vec::new();
        for more in from_variables.chain(files.filter_map(|file| chosen_in(&file))) {
            let is_new = |(tool, _): &(String, _)| !choices.iter().any(|known| known.0 == *tool);
            choices.extend(more.into_iter().filter(is_new).collect::<Vec<_>>());
        }
        for (tool, _) in &mut choices {
            // mise names the folder of `npm:pnpm` thus, and takes asdf's names for two tools.
            *tool = match tool.trim_start_matches("core:") {
                "nodejs" if manager.name == "mise" => "node".into(),
                "golang" if manager.name == "mise" => "go".into(),
                tool => tool.replace([':', '/'], "-").replace('@', ""),
            };
        }
        choices.retain(|(tool, _)| !tool.starts_with('.'));
        choices
    }
}

/// pyenv has one tool, whose versions are in this folder.
const PYENV_TOOL: &str = "versions";

fn chosen_in(file: &Path) -> Option<Vec<(String, String)>> {
    let content = read(file)?;
    let words =
        content.lines().map(|line| line.split('#').next().unwrap_or_default().split_whitespace());
    let tools: Value = match file.extension().and_then(|it| it.to_str()) {
        Some("toml") => toml::from_str::<Value>(&content).ok()?.get("tools")?.clone(),
        Some("json") if file.ends_with("package.json") => {
            serde_json::from_str::<Value>(&content).ok()?.get("volta")?.clone()
        }
        Some("json") => {
            let mut platform: Value = serde_json::from_str(&content).ok()?;
            let node = platform.get("node")?.clone();
            let fields = platform.as_object_mut()?;
            fields.insert("node".into(), node.get("runtime")?.clone());
            fields.insert("npm".into(), node.get("npm").cloned().unwrap_or_default());
            platform
        }
        _ if file.ends_with(".tool-versions") => words
            .filter_map(|mut line| Some((line.next()?.to_owned(), line.collect::<Value>())))
            .collect(),
        _ => [(PYENV_TOOL, words.flatten().collect::<Value>())].into_iter().collect(),
    };
    let versions = |(tool, chosen): (&String, &Value)| {
        let all = chosen.as_array().map_or(std::slice::from_ref(chosen), Vec::as_slice);
        let all = all.iter().filter_map(|it| it.get("version").unwrap_or(it).as_str());
        all.map(|version| (tool.clone(), version.to_owned())).collect::<Vec<_>>()
    };
    Some(tools.as_object()?.iter().flat_map(versions).collect())
}

/// The folder in `versions` of this very version, or else of the newest that starts with it.
fn installed(versions: &Path, wanted: &str) -> Option<PathBuf> {
    let wanted =
        wanted.strip_prefix('v').filter(|it| it.starts_with(char::is_numeric)).unwrap_or(wanted);
    let names =
        versions.read_dir().ok()?.flatten().filter_map(|it| it.file_name().into_string().ok());
    let fits = |name: &String| {
        let rest =
            name.strip_prefix(wanted).or_else(|| name.strip_prefix('v')?.strip_prefix(wanted));
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.')) || wanted == "latest"
    };
    let best = names.filter(fits).max_by_key(|name| {
        let numbers = name.split(|c: char| !c.is_ascii_digit()).filter_map(|it| it.parse().ok());
        (name == wanted, numbers.collect::<Vec<u64>>())
    })?;
    Some(versions.join(best))
}

/// A small regular file's text. The repo's files could be pipes, or links to devices.
pub(super) fn read(file: &Path) -> Option<String> {
    file.metadata().ok().filter(|it| it.is_file() && it.len() <= MAX_FILE)?;
    Some(text::without_bom(&std::fs::read_to_string(file).ok()?).to_owned())
}
