//! Python's and conda's environments: the project's own is lent, and no other project's.

use std::path::{Path, PathBuf};

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE;
use glas_core::Result;
use sha2::{Digest as _, Sha256};

use super::managers::read;
use super::{Lender, secrets};
use crate::ecosystem::Content;
use crate::mounts::MountSource;
use crate::overlay::{LentFolder, Mask};
use crate::pattern;

/// What a conda environment holds of other environments, and of the user's variables.
const CONDA_HIDDEN: &[&str] = &[
    ".condarc",
    ".mambarc",
    "condarc*",
    "conda-meta/state",
    "envs",
    "etc/conda/env_vars.d",
    "pkgs",
];
/// Users put their variables into these, so a plain `activate` takes their place.
const ACTIVATION: &[&str] = &["bin/*activate", "bin/?ctivate.*", "bin/activate_this.py"];
/// Where conda and mamba keep environments by name.
const CONDA_FOLDERS: &[&str] = &[
    "~/.conda/envs",
    "~/*conda*/envs",
    "~/mini*/envs",
    "~/*mamba*/envs",
    "$XDG_DATA_HOME/mamba/envs",
];

pub(super) fn is_conda(folder: &Path) -> bool {
    folder.join("conda-meta").is_dir()
}

pub(super) fn is_environment(folder: &Path) -> bool {
    folder.join("pyvenv.cfg").is_file() || is_conda(folder)
}

/// The interpreter of an environment that was made with `--copies`.
pub(super) fn copied_from(venv: &Path) -> Option<PathBuf> {
    let config = read(&venv.join("pyvenv.cfg"))?;
    let mut settings = config.lines().filter_map(|line| line.split_once('='));
    let (_, home) = settings.find(|(key, _)| key.trim() == "home")?;
    Some(Path::new(home.trim()).join("python3")).filter(|python| python.is_absolute())
}

impl Lender<'_> {
    /// Lends the project's environments that are outside it, and chooses the one that is active.
    pub(super) fn environments(&mut self) -> Result<()> {
        let Some(source) = self.source else { return Ok(()) };
        let from_shim = self.lent.environment.take();
        let active = ["VIRTUAL_ENV", "CONDA_PREFIX"].iter().find_map(|name| self.user.path(name));
        let active = active.and_then(|it| it.canonicalize().ok()).filter(|it| is_environment(it));
        let mut own: Vec<_> = (self.lent.folders.iter())
            .filter(|it| {
                it.place.is_relative() && it.original.as_deref().is_some_and(is_environment)
            })
            .map(|it| it.place.clone())
            .filter(|place| place.iter().count() == 1 || Some(source.join(place)) == active)
            .collect();
        own.sort_by_key(|place| (Some(source.join(place)) != active, !place.ends_with(".venv")));
        let mut outside = self.poetry_environments(source)?;
        outside.extend(self.named_conda_environment(source));
        outside.extend(from_shim);
        // conda's first environment is its installation, which many shells activate by themselves.
        if let Some(active) = active.filter(|it| {
            !it.starts_with(source) && !it.join("condabin").exists() && !outside.contains(it)
        }) {
            if own.is_empty()
                && outside.is_empty()
                && !is_in_a_project(&active, &self.user.sandbox_home())
            {
                outside.push(active);
            } else {
                let fix = "deactivate it, and install this project's dependencies in an environment of its own";
                self.refuse(&self.label(&active), "it is not this project's environment", fix);
            }
        }
        for place in outside {
            let Some(original) = self.lendable(&place) else { continue };
            let mut masks = secrets::in_packages(&original, |_| false);
            masks.extend(self.environment_masks(&original, &place));
            let folder = LentFolder::new(
                place.clone(),
                Some(original),
                self.label(&place),
                Content::Packages,
            );
            self.lent.mounts.remove(&place);
            self.add_folder(LentFolder { masks, works_read_only: true, ..folder });
            own.push(place);
        }
        if let Some(active) = own.into_iter().next() {
            let place = source.join(&active);
            if is_conda(&place) {
                self.set("CONDA_DEFAULT_ENV", place.file_name().unwrap_or_default());
            }
            let name = if is_conda(&place) { "CONDA_PREFIX" } else { "VIRTUAL_ENV" };
            self.lent.environment_variable = name;
            self.lent.environment = Some(active);
        }
        Ok(())
    }

    /// Lends the interpreter of the environment `original`, and gives the masks that it needs at `place`.
    pub(super) fn environment_masks(
        &mut self,
        original: &Path,
        place: &Path,
    ) -> Vec<(PathBuf, Mask)> {
        if is_conda(original) {
            let mut masks = secrets::listed(
                original,
                CONDA_HIDDEN,
                &["conda-meta/history", "conda-meta/*.json"],
            );
            let hooks = unpackaged_hooks(original);
            masks.extend(
                hooks
                    .iter()
                    .filter_map(|it| Some((it.strip_prefix(original).ok()?.into(), Mask::Hidden))),
            );
            return masks;
        }
        self.interpreter_of(original);
        let mut masks = secrets::listed(original, ACTIVATION, &[]);
        masks.retain(|(path, _)| !path.ends_with("activate"));
        let place = format!("'{}'", place.display().to_string().replace('\'', r"'\''"));
        let activate = format!(
            "export VIRTUAL_ENV={place}\nexport PATH=\"$VIRTUAL_ENV/bin:$PATH\"\n\
             deactivate() {{ PATH=${{PATH#\"$VIRTUAL_ENV/bin:\"}}; unset VIRTUAL_ENV; }}\n"
        );
        masks.push(("bin/activate".into(), Mask::Replaced(activate)));
        masks
    }

    /// pyenv's shim may lead into an environment, which the user then has chosen for this project.
    pub(super) fn note_environment_of(&mut self, program: &Path) {
        let folder = program.ancestors().nth(2).filter(|it| it.join("pyvenv.cfg").is_file());
        if let Some(folder) = folder.filter(|it| it.starts_with(self.quiet_place("$PYENV_ROOT"))) {
            let is_chosen = self.source.is_some_and(|it| it.join(".python-version").exists())
                || self.user.variable("PYENV_VERSION").is_some();
            self.lent.environment = folder.canonicalize().ok().filter(|_| is_chosen);
        }
    }

    /// Whether a program is in the conda environment that the user has activated, other than the
    /// installation. That is lent whole if it is this project's, and else not at all.
    pub(super) fn is_in_active_environment(&self, program: &Path) -> bool {
        let active = self.user.path("CONDA_PREFIX").and_then(|it| it.canonicalize().ok());
        active.is_some_and(|it| program.starts_with(&it) && !it.join("condabin").exists())
    }

    /// Lends a conda environment that a program is installed in.
    pub(super) fn conda_installation(&mut self, prefix: &Path) -> bool {
        let hidden =
            CONDA_HIDDEN.iter().chain(&["pip.conf"]).flat_map(|it| pattern::find(prefix, it));
        self.lent.secrets.extend(hidden.chain(unpackaged_hooks(prefix)));
        let history = prefix.join("conda-meta/history");
        self.lent.secrets.extend(Some(history).filter(|it| it.exists()));
        self.read_only(prefix)
    }

    /// Lends the environment that pipx or an installer has made for one tool.
    pub(super) fn tool_environment(&mut self, venv: &Path, name: &str, real: &Path) -> bool {
        let is_tools =
            ["pipx_metadata.json", "uv-receipt.toml"].iter().any(|it| venv.join(it).exists())
                || venv.ancestors().take(2).any(|it| pattern::ends_with(it, &format!("*{name}")));
        if !is_tools || name.starts_with("python") {
            return false;
        }
        self.interpreter_of(venv);
        let own = ["lib", "lib64", "pyvenv.cfg"].map(|part| venv.join(part));
        for part in own.into_iter().chain(pattern::find(venv, "bin/python*")) {
            match part.read_link() {
                Ok(target) => drop(self.lent.mounts.insert(part, MountSource::Link(target))),
                Err(_) => drop(self.read_only(&part)),
            }
        }
        self.read_only(real)
    }

    /// Poetry names a project's environments by a hash of its path.
    fn poetry_environments(&mut self, source: &Path) -> Result<Vec<PathBuf>> {
        let projects = self.lent.survey.folders_with("poetry.lock").to_vec();
        let (mut found, mut chosen) = (Vec::new(), toml::Table::new());
        if projects.is_empty() {
            return Ok(found);
        }
        let folder = self.places.resolve("$POETRY_VIRTUALENVS_PATH");
        let choices = read(&folder.join("envs.toml")).and_then(|it| it.parse::<toml::Table>().ok());
        for project in projects {
            let path: PathBuf = source.iter().chain(&project).collect();
            let hash = URL_SAFE.encode(Sha256::digest(path.as_os_str().as_encoded_bytes()));
            let end = format!("-{hash:.8}");
            let own = choices.iter().flatten().filter(|(name, _)| name.ends_with(&end));
            chosen.extend(own.map(|(name, choice)| (name.clone(), choice.clone())));
            let minor = chosen
                .iter()
                .find(|(name, _)| name.ends_with(&end))
                .and_then(|(_, it)| it.get("minor")?.as_str());
            found.extend(pattern::find(&folder, &format!("*{end}-py{}", minor.unwrap_or("*"))));
        }
        if !chosen.is_empty() {
            self.generate(&folder.join("envs.toml"), &chosen.to_string())?;
        }
        Ok(found)
    }

    fn named_conda_environment(&mut self, source: &Path) -> Option<PathBuf> {
        let file =
            ["environment.yml", "environment.yaml"].iter().find_map(|it| read(&source.join(it)))?;
        let file: serde_json::Value = serde_saphyr::from_str(&file).ok()?;
        let name =
            file.get("name")?.as_str().filter(|it| !it.contains('/') && !it.starts_with('.'))?;
        let known = read(&self.quiet_place("~/.conda/environments.txt")).unwrap_or_default();
        let roots = ["MAMBA_ROOT_PREFIX", "CONDA_ROOT"].iter().filter_map(|it| self.user.path(it));
        let mut folders: Vec<_> = roots.map(|root| root.join("envs")).collect();
        folders.extend(CONDA_FOLDERS.iter().flat_map(|place| self.places.find(place)));
        let mut candidates = (self.user.path("CONDA_PREFIX").into_iter())
            .chain(folders.iter().map(|folder| folder.join(name)))
            .chain(known.lines().map(PathBuf::from));
        let found = candidates.find(|it| {
            it.is_absolute() && it.ends_with(Path::new("envs").join(name)) && is_conda(it)
        })?;
        // mamba looks for environments only in what it takes for an installation.
        let meta = found.ancestors().nth(2)?.join("conda-meta");
        self.lent.mounts.entry(meta).or_insert(MountSource::Empty);
        Some(found)
    }
}

/// Whether an environment lies in a checkout, and so is that one's.
fn is_in_a_project(environment: &Path, home: &Path) -> bool {
    let above = environment.parent().filter(|it| *it != home);
    above.is_some_and(|it| {
        [".git", "pyproject.toml", "requirements.txt", "setup.py"]
            .iter()
            .any(|marker| it.join(marker).exists())
    })
}

/// The activation scripts of a conda environment that no package has brought.
fn unpackaged_hooks(prefix: &Path) -> Vec<PathBuf> {
    let mut hooks = pattern::find(prefix, "etc/conda/*activate.d/*");
    for record in pattern::find(prefix, "conda-meta/*.json") {
        if hooks.is_empty() {
            break;
        }
        let files = std::fs::read_to_string(record).unwrap_or_default();
        hooks.retain(|hook| {
            !hook
                .strip_prefix(prefix)
                .is_ok_and(|it| files.contains(&format!("\"{}\"", it.display())))
        });
    }
    hooks
}
