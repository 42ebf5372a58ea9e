//! What a managed `llama-server` is started from.

use std::io::Read as _;
use std::path::{Path, PathBuf};

use glas_core::{Code, Error, Result, text};

use super::KnownModel;

/// A `llama-server` route. What is `None` is left to the server.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LlamaConfig {
    /// `llama-server` on `PATH` by default.
    pub program: Option<PathBuf>,
    pub model_file: PathBuf,
    pub chat_template_file: Option<PathBuf>,
    pub context_window: Option<u64>,
    pub threads: Option<u32>,
    /// The server's `--device`; `none` keeps it on the CPU, and `auto` is the same as no value.
    pub device: Option<String>,
}

impl LlamaConfig {
    /// Whether the program and the files are there, without starting anything.
    pub fn check(&self) -> Result<()> {
        self.find_program()?;
        let start = first_bytes(&self.model_file).map_err(|error| error.hint(self.how_to_get()))?;
        if start != b"GGUF" {
            let message = format!("{} is not a GGUF file", text::path_label(&self.model_file));
            let hint = format!("remove it, then {}", self.how_to_get());
            return Err(Error::new(Code::PROFILE_INCOMPATIBLE, message).hint(hint));
        }
        if let Some(template) = &self.chat_template_file {
            let hint = "correct `chat_template_file`, or remove it to use the model's own template";
            first_bytes(template).map_err(|error| error.hint(hint))?;
        }
        Ok(())
    }

    /// The command line, without the port and the key.
    pub(super) fn argv(&self) -> Result<Vec<String>> {
        let mut argv = vec![argument(&self.find_program()?)?];
        // One slot has the whole context window, and keeps the conversation's prefix cached.
        argv.extend(["--jinja", "--offline", "--no-webui", "--parallel", "1"].map(String::from));
        let projector = Some(projector_file(&self.model_file)).filter(|file| file.is_file());
        // The server has no value for `auto`: it chooses when the flag is left out.
        let device = self.device.clone().filter(|device| !device.eq_ignore_ascii_case("auto"));
        let options = [
            ("--model", Some(argument(&self.model_file)?)),
            ("--mmproj", projector.as_deref().map(argument).transpose()?),
            ("--chat-template-file", self.chat_template_file.as_deref().map(argument).transpose()?),
            ("--ctx-size", self.context_window.map(|tokens| tokens.to_string())),
            ("--threads", self.threads.map(|threads| threads.to_string())),
            ("--device", device),
        ];
        for (flag, value) in options {
            argv.extend(value.into_iter().flat_map(|value| [flag.to_owned(), value]));
        }
        Ok(argv)
    }

    fn how_to_get(&self) -> String {
        match self.model_file.file_stem().and_then(|stem| KnownModel::find(stem.to_str()?)) {
            Some(KnownModel { name, .. }) => format!(
                "download it with `glas-harness models pull {name}`, for `model.id: {name}`"
            ),
            None => "download a model with `glas-harness models pull NAME` (`glas-harness models` \
                     lists them), and give that name or a GGUF file's absolute path as `model.id`"
                .to_owned(),
        }
    }

    fn find_program(&self) -> Result<PathBuf> {
        let program = self.program.as_deref().unwrap_or(Path::new("llama-server"));
        which::which(program).map_err(|_| {
            let message = format!("the program {} was not found", text::path_label(program));
            Error::new(Code::PROFILE_INCOMPATIBLE, message).hint(
                "install llama.cpp (Homebrew, Nix and conda have it), or name its `llama-server` in \
                 the route's `program`",
            )
        })
    }
}

/// Where the projector that lets a model see images is looked for.
pub fn projector_file(model_file: &Path) -> PathBuf {
    model_file.with_extension("mmproj.gguf")
}

/// `path` for a program that starts in another folder.
pub(super) fn argument(path: &Path) -> Result<String> {
    std::path::absolute(path)?.into_os_string().into_string().map_err(|_| {
        let message = format!("the path {} is not UTF-8", text::path_label(path));
        Error::new(Code::PROFILE_INCOMPATIBLE, message).hint("rename it")
    })
}

fn first_bytes(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    fs_err::File::open(path)
        .and_then(|file| file.take(4).read_to_end(&mut bytes))
        .map_err(|error| Error::new(Code::PROFILE_INCOMPATIBLE, error.to_string()))?;
    Ok(bytes)
}
