//! Making bash the shell of a sandbox's programs, since policy reads every line as bash does.

use std::collections::BTreeMap;

/// What [`keep_login_path`] needs in its file. Bash reads it after the system's profile, which on
/// Debian replaces the `PATH`.
pub const LOGIN_PATH_SCRIPT: &str =
    "if shopt -q login_shell; then PATH=${GLAS_PATH:+$GLAS_PATH:}$PATH; fi\n";

/// Has `bash -lc` find the programs that `env` does, in a sandbox that shows its machine's
/// `/etc/profile`. The file `script` holds [`LOGIN_PATH_SCRIPT`]. A `BASH_ENV` in `env` stays.
pub fn keep_login_path(env: &mut BTreeMap<String, String>, script: &str) {
    let Some(path) = env.get("PATH").filter(|_| !env.contains_key("BASH_ENV")).cloned() else {
        return;
    };
    // Bash expands this variable's value as if it were in double quotes.
    let escaped = script.replace('\\', r"\\").replace('$', r"\$").replace('`', r"\`");
    env.extend([("BASH_ENV".to_owned(), escaped), ("GLAS_PATH".to_owned(), path)]);
}
