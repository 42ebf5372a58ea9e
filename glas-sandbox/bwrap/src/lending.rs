//! Deciding what of the user's tools, dependencies and caches one sandbox gets.

mod caches;
mod environments;
mod installs;
mod managers;
mod outputs;
mod places;
mod programs;
mod secrets;
mod settings;
mod survey;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use glas_core::sandbox::SandboxRequest;
use glas_core::{Result, text};

use self::places::Places;
pub(crate) use self::survey::Survey;
use crate::ecosystem::{self, Ecosystem, Toolchain};
use crate::mounts::MountSource;
use crate::overlay::LentFolder;
use crate::user::HostUser;
use crate::{pattern, system};

/// Something that the project may need, and that the sandbox does not get.
#[derive(Clone)]
pub(crate) struct NotLent {
    pub(crate) what: String,
    /// Empty if that goes without saying.
    pub(crate) why: String,
    pub(crate) fix: String,
}

/// What a sandbox gets of the user's.
#[derive(Default)]
pub(crate) struct Lent {
    /// What is mounted outside the workspace, but for `folders`.
    pub(crate) mounts: BTreeMap<PathBuf, MountSource>,
    /// What programs may write to, without a change to the original.
    pub(crate) folders: Vec<LentFolder>,
    /// The project's environment, from the workspace root unless it is absolute.
    pub(crate) environment: Option<PathBuf>,
    /// The variable that names that environment.
    pub(crate) environment_variable: &'static str,
    /// Folders for the front of `PATH`.
    pub(crate) path: Vec<PathBuf>,
    pub(crate) env: BTreeMap<String, String>,
    /// Host paths inside `mounts` that may hold credentials.
    pub(crate) secrets: Vec<PathBuf>,
    /// The ecosystems that the project uses.
    pub(crate) used: Vec<&'static Ecosystem>,
    /// The programs of those that come from outside the system, as the user would name them.
    pub(crate) tools: Vec<String>,
    pub(crate) left_out: Vec<NotLent>,
    /// The ports of registries on this machine, which the sandbox's own loopback stands in front of.
    pub(crate) local_registries: BTreeSet<u16>,
    pub(crate) survey: Survey,
}

/// Gathers a [`Lent`].
struct Lender<'a> {
    lent: Lent,
    user: &'a HostUser,
    request: &'a SandboxRequest,
    /// With no link in it.
    source: Option<&'a Path>,
    places: Places<'a>,
    /// Each program that was found, by name, with no link in its path.
    programs: BTreeMap<&'static str, programs::Found>,
    /// The folders of programs that have been looked through.
    seen: BTreeSet<PathBuf>,
    has_login_in_address: bool,
}

pub(crate) fn lend(
    toolchains: &[Toolchain],
    user: &HostUser,
    request: &SandboxRequest,
    source: Option<&Path>,
) -> Result<Lent> {
    let listed: Vec<_> =
        ecosystem::ALL.iter().filter(|it| toolchains.contains(&it.toolchain)).collect();
    let mut lender = Lender {
        lent: Lent::default(),
        user,
        request,
        source,
        places: Places::new(user),
        programs: BTreeMap::new(),
        seen: BTreeSet::new(),
        has_login_in_address: false,
    };
    if let Some(source) = source {
        lender.lent.survey = Survey::of(source, &request.left_behind);
    }
    for ecosystem in &listed {
        lender.add(ecosystem)?;
    }
    lender.outputs(&listed);
    if toolchains.contains(&Toolchain::Python) {
        lender.environments()?;
    }
    lender.link_programs()?;
    lender.name_what_is_missing(toolchains);
    for (name, folder) in lender.places.moved() {
        lender.set(name, &folder);
        lender.make_writable(&folder);
    }
    Ok(lender.lent)
}

impl Lender<'_> {
    fn add(&mut self, ecosystem: &'static Ecosystem) -> Result<()> {
        let is_used = self.lent.survey.has_any(ecosystem.markers);
        self.lent.used.extend(is_used.then_some(ecosystem));
        for settings in ecosystem.settings {
            self.settings(settings)?;
        }
        for place in ecosystem.read_only {
            for path in self.places.find(place) {
                self.read_only(&path);
            }
        }
        for place in ecosystem.secrets {
            self.lent.secrets.extend(self.places.find(place));
        }
        for place in ecosystem.bins {
            for folder in self.places.find(place) {
                self.bin(&folder, None);
            }
        }
        for program in ecosystem.programs {
            self.program(program, is_used)?;
        }
        if is_used || !ecosystem.env_only_if_used {
            self.variables(ecosystem);
        }
        if is_used {
            for cache in ecosystem.caches {
                self.cache(cache);
            }
        }
        self.places.forget_settings();
        Ok(())
    }

    fn variables(&mut self, ecosystem: &Ecosystem) {
        for (name, value) in self.user.variables() {
            if pattern::fits_any(ecosystem.pass_on, name) {
                self.note_address(value);
                self.lent.env.insert(name.to_owned(), secrets::without_logins(value));
            }
        }
        for (name, value) in
            ecosystem.env.iter().chain(if self.request.online { &[] } else { ecosystem.offline })
        {
            let place = value.starts_with(['~', '$']).then(|| self.places.resolve(value));
            self.set(name, place.unwrap_or_else(|| value.into()));
        }
    }

    /// Takes note of a setting that may be a registry's address.
    fn note_address(&mut self, value: &str) {
        let plain = secrets::without_logins(value);
        self.has_login_in_address |= plain != value;
        let rest = ["://127.0.0.1:", "://localhost:"].iter().find_map(|it| plain.split_once(it));
        let port = rest.and_then(|(_, rest)| rest.split('/').next()?.parse::<u16>().ok());
        self.lent.local_registries.extend(port);
    }

    /// Names the ecosystems that the project uses and the profile does not list.
    fn name_what_is_missing(&mut self, toolchains: &[Toolchain]) {
        for ecosystem in ecosystem::ALL {
            if !toolchains.contains(&ecosystem.toolchain)
                && self.lent.survey.has_any(ecosystem.markers)
            {
                let toolchain = format!("{:?}", ecosystem.toolchain).to_lowercase();
                self.refuse(
                    ecosystem.name,
                    &format!("`toolchains` lacks `{toolchain}`"),
                    &format!("add `{toolchain}` to `toolchains` in the sandbox profile"),
                );
            }
        }
    }

    /// Lends `path` read-only if it exists, and says whether it is in the sandbox now.
    fn read_only(&mut self, path: &Path) -> bool {
        let Some(real) = self.lendable(path) else { return false };
        if !system::is_programs(path) {
            self.lent.mounts.entry(path.to_owned()).or_insert(MountSource::ReadOnly(real));
        }
        true
    }

    /// What `path` leads to, unless that is in the checkout, or would show it or the whole home.
    fn lendable(&self, path: &Path) -> Option<PathBuf> {
        let (real, home) = (path.canonicalize().ok()?, self.user.sandbox_home());
        let holds = |inner: &Path| inner.starts_with(path) || inner.starts_with(&real);
        let meets_source = self.source.is_some_and(|it| holds(it) || real.starts_with(it));
        (!holds(&home) && !holds(&self.request.files) && !meets_source).then_some(real)
    }

    /// Gives a tool a folder to write to where its own is outside the home.
    fn make_writable(&mut self, folder: &Path) {
        let is_free = |path: &Path| !self.lent.folders.iter().any(|it| it.place == path);
        let home = self.user.sandbox_home();
        if !folder.starts_with(&home)
            && !folder.starts_with("/tmp")
            && folder.is_dir()
            && self.lendable(folder).is_some()
            && is_free(folder)
        {
            self.lent.mounts.entry(folder.to_owned()).or_insert(MountSource::Empty);
        }
    }

    /// Puts a read-only file with this `content` at `place`.
    fn generate(&mut self, place: &Path, content: &str) -> Result<()> {
        if place.starts_with("/etc") {
            let file = system::in_scratch(&self.request.scratch, place);
            fs_err::create_dir_all(file.parent().unwrap_or(&file))?;
            return Ok(fs_err::write(file, content)?);
        }
        let file = self.request.scratch.join(format!("settings-{}", self.lent.mounts.len()));
        if !self.lent.mounts.contains_key(place) {
            fs_err::write(&file, content)?;
            self.lent.mounts.insert(place.to_owned(), MountSource::Generated(file));
        }
        Ok(())
    }

    fn set(&mut self, name: &str, value: impl AsRef<Path>) {
        self.lent.env.insert(name.to_owned(), value.as_ref().display().to_string());
    }

    fn refuse(&mut self, what: &str, why: &str, fix: &str) {
        if why.is_empty() || !self.lent.left_out.iter().any(|known| known.what == what) {
            self.lent.left_out.push(NotLent {
                what: what.into(),
                why: why.into(),
                fix: fix.into(),
            });
        }
    }

    /// A path as the user would write it.
    fn label(&self, path: &Path) -> String {
        let short = path.strip_prefix(self.user.sandbox_home()).map(|it| Path::new("~").join(it));
        text::visible_line(&text::path_label(short.as_deref().unwrap_or(path))).into_owned()
    }
}
