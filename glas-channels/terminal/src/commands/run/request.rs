//! The request that flags, or a file and flags, describe.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use glas_core::actor::Actor;
use glas_core::image::{Image, MAX_IMAGE_BYTES};
use glas_core::request::{ExecutionRequest, MAX_REQUEST_BYTES};
use glas_core::{Code, Error, Result, text};

use super::context_files;
use super::repo_flags::RepoFlags;

pub(crate) const TITLE_BYTES: usize = 72;
const REFS: &str = "References, passed to the evidence unread";

#[derive(clap::Args)]
pub(super) struct RequestFlags {
    /// The task; its first line gives the title
    #[arg(conflicts_with_all = ["description", "request"])]
    text: Option<String>,
    /// The profile, such as `claude`, or ID@VERSION; `profiles` lists them
    #[arg(long, short = 'p', value_name = "REF")]
    harness_profile: Option<String>,
    #[command(flatten)]
    repo_flags: RepoFlags,
    /// A git URL to fetch, in place of a checkout
    #[arg(long, value_name = "URL", conflicts_with = "repo")]
    repo_url: Option<String>,
    /// The branch, tag or whole commit id to fetch [default: its default branch]
    #[arg(long, value_name = "NAME")]
    revision: Option<String>,
    /// The task in one line
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    title: Option<String>,
    /// The task in full
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    description: Option<String>,
    /// Read the request from JSON; `-` is stdin. Flags may add to it, but not change it
    #[arg(long, value_name = "FILE")]
    request: Option<PathBuf>,
    /// Continue a session, with its profile and repo
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// Add a text file to the task; `-` is stdin; repeatable
    #[arg(long, value_name = "FILE")]
    context: Vec<PathBuf>,
    /// A picture for a model with vision: PNG, JPEG, GIF or WebP; repeatable
    #[arg(long, value_name = "FILE")]
    image: Option<Vec<PathBuf>>,
    /// Change nothing until a person accepts the agent's plan
    #[arg(long)]
    plan: bool,
    /// On whose behalf the run acts; TYPE is adm, agt or atm [default: adm and the OS user]
    #[arg(long, value_name = "TYPE:ID")]
    actor: Option<Actor>,
    /// The same actor, key and request give the first run again
    #[arg(long, value_name = "KEY")]
    idempotency_key: Option<String>,
    /// The assignment
    #[arg(long, value_name = "REF", help_heading = REFS)]
    assignment_ref: Option<String>,
    /// The role
    #[arg(long, value_name = "REF", help_heading = REFS)]
    role_ref: Option<String>,
    /// The duty
    #[arg(long, value_name = "REF", help_heading = REFS)]
    duty_ref: Option<String>,
    /// A goal; repeatable
    #[arg(long, value_name = "REF", help_heading = REFS)]
    goal_ref: Option<Vec<String>>,
    /// A resource envelope; repeatable
    #[arg(long, value_name = "REF", help_heading = REFS)]
    resource_envelope_ref: Option<Vec<String>>,
}

impl RequestFlags {
    pub(super) fn reads_stdin(&self) -> bool {
        self.readers_of_stdin() > 0
    }

    fn readers_of_stdin(&self) -> usize {
        self.request.iter().chain(&self.context).filter(|file| *file == Path::new("-")).count()
    }

    pub(super) fn explains_no_repo(&self) -> bool {
        self.request.is_none() && self.repo_flags.explains_no_repo()
    }

    pub(super) fn build(self) -> Result<ExecutionRequest> {
        if self.readers_of_stdin() > 1 {
            return Err(Error::new(Code::BAD_REQUEST, "stdin can be read only once")
                .hint("give `-` to one --context or --request, and files to the others"));
        }
        let mut request = match &self.request {
            Some(path) if path == Path::new("-") => read(Ok(io::stdin()))?,
            Some(path) => read(fs_err::File::open(path))?,
            None => self.task()?,
        };
        let images = self.image.map(|files| files.iter().map(|file| image(file)).collect());
        add("image", &mut request.images, images.transpose()?)?;
        add("plan", &mut request.plan, self.plan.then_some(Some(true)))?;
        add("harness-profile", &mut request.harness_profile_ref, self.harness_profile.map(Some))?;
        add("repo-url", &mut request.repo_url, self.repo_url.map(Some))?;
        add("session", &mut request.session_id, self.session.map(Some))?;
        if self.request.is_some() {
            self.repo_flags.add_given_to(&mut request)?;
        } else {
            self.repo_flags.add_to(&mut request)?;
        }
        add("revision", &mut request.revision, self.revision.map(Some))?;
        add("title", &mut request.title, self.title)?;
        add("description", &mut request.description, self.description)?;
        add("actor", &mut request.actor, self.actor.map(Some))?;
        add("idempotency-key", &mut request.idempotency_key, self.idempotency_key.map(Some))?;
        add("assignment-ref", &mut request.assignment_ref, self.assignment_ref.map(Some))?;
        add("role-ref", &mut request.role_ref, self.role_ref.map(Some))?;
        add("duty-ref", &mut request.duty_ref, self.duty_ref.map(Some))?;
        add("goal-ref", &mut request.goal_refs, self.goal_ref)?;
        let envelopes = &mut request.resource_envelope_refs;
        add("resource-envelope-ref", envelopes, self.resource_envelope_ref)?;
        // The task must be valid without them, and with them.
        request.validate()?;
        request.description += &context_files::read_all(&self.context)?;
        request.validate()?;
        Ok(request)
    }

    fn task(&self) -> Result<ExecutionRequest> {
        let description = self.text.clone().or_else(|| self.description.clone()).ok_or_else(|| {
            Error::new(Code::BAD_REQUEST, "there is no task").hint(
                "give it as in `glas-harness run -p REF \"TEXT\"`, or with --description or --request; `--context -` adds stdin to it",
            )
        })?;
        let title = self.title.clone().unwrap_or_else(|| text::preview(&description, TITLE_BYTES));
        Ok(ExecutionRequest { title, description, ..ExecutionRequest::default() })
    }
}

/// Reads no more of the file than it takes to tell that it is too large.
pub(crate) fn image(file: &Path) -> Result<Image> {
    let mut bytes = Vec::new();
    fs_err::File::open(file)
        .and_then(|file| file.take(MAX_IMAGE_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| {
            Error::from(error)
                .recode(Code::BAD_REQUEST)
                .hint("name an image file that you can read")
        })?;
    Image::from_bytes(&bytes).map_err(|error| error.context(text::path_label(file)))
}

/// Lets a flag fill a field that the request left empty, or repeat it.
pub(super) fn add<T: Default + PartialEq>(
    flag: &str,
    field: &mut T,
    given: Option<T>,
) -> Result<()> {
    let Some(given) = given else { return Ok(()) };
    if *field != T::default() && *field != given {
        let cause = format!("--{flag} differs from what the request file says");
        return Err(Error::new(Code::BAD_REQUEST, cause).hint("leave it out of one of them"));
    }
    *field = given;
    Ok(())
}

fn read(source: io::Result<impl Read>) -> Result<ExecutionRequest> {
    let mut bytes = Vec::new();
    let unreadable = |cause: &dyn std::error::Error| {
        Error::new(Code::BAD_REQUEST, format!("cannot read the request: {cause}"))
            .hint("--request takes a file of JSON in UTF-8, or `-` for stdin")
    };
    source
        .and_then(|source| source.take(MAX_REQUEST_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| unreadable(&error))?;
    if bytes.len() > MAX_REQUEST_BYTES {
        // The cut may fall inside a character, and the size is the fault to report.
        return ExecutionRequest::from_json(&String::from_utf8_lossy(&bytes));
    }
    ExecutionRequest::from_json(str::from_utf8(&bytes).map_err(|error| unreadable(&error))?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build(line: &str) -> Result<ExecutionRequest> {
        crate::commands::parse::<RequestFlags>(shlex::split(line).unwrap()).unwrap().build()
    }

    #[test]
    fn the_short_form_gets_a_title_and_an_absolute_repo() {
        let request =
            build("-p p --repo ./src/ --goal-ref a --goal-ref b 'Fix it\nfully'").unwrap();
        assert_eq!((&*request.title, &*request.description), ("Fix it…", "Fix it\nfully"));
        let repo = std::env::current_dir().unwrap().join("src");
        assert_eq!(request.repo.unwrap().as_os_str(), repo.as_os_str());
        assert_eq!(request.goal_refs, ["a", "b"]);
    }

    #[test]
    fn flags_add_to_a_file_but_never_change_it() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let json =
            r#"{"contract_version":"1.0","harness_profile_ref":"p","title":"t","description":"d"}"#;
        std::fs::write(&file, format!("\u{feff}{json}\r\n")).unwrap();
        let with = |flags| build(&format!("--request '{}' {flags}", file.path().display()));
        assert_eq!(with("-p p --role-ref r").unwrap().role_ref.unwrap(), "r");
        assert!(with("-p q").unwrap_err().message.starts_with("--harness-profile differs"));
        assert!(with("--title u").unwrap_err().message.starts_with("--title differs"));
    }

    #[test]
    fn bad_requests_name_their_cause() {
        for (result, cause) in [
            (read(Ok(&br#"{"title": 7}"#[..])), "title: invalid type"),
            (read(Ok(&br#"{"goal_refs": ["a", 7]}"#[..])), "goal_refs[1]: invalid type"),
            (build("-p p"), "there is no task"),
            (build("task"), "names no profile"),
            (build("-p p ' '"), "is empty"),
            (build("--request no-such.json"), "no-such.json"),
            (build("-p p t --image no-such.png"), "no-such.png"),
            (build("-p p t --image /dev/zero"), "not a PNG"),
            (build("-p p --no-repo t --context no-such.log"), "no-such.log"),
            (build("-p p --no-repo t --context /dev/zero"), "larger than 512 KiB"),
            (build("--request - --context -"), "only once"),
            (build("--session s t --no-repo"), "--no-repo"),
            (read(Ok(io::repeat(0xc3))), "larger than 1 MiB"),
            (read(Ok(&b"\xff\xfe{\0"[..])), "invalid utf-8"),
        ] {
            let error = result.unwrap_err();
            assert!(error.code == Code::BAD_REQUEST && error.message.contains(cause), "{error}");
        }
    }
}
