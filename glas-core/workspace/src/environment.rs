//! What the local providers have in common: their variables, and two settings.

use std::collections::BTreeMap;

use glas_core::registry::ConfigFault;

/// What a sandbox with a network of its own calls itself.
pub const SANDBOX_HOST_NAME: &str = "sandbox";

/// The variables that keep programs from waiting for a person, and their output plain.
/// `temporary` is the private folder for temporary files.
pub fn base_environment(temporary: &str) -> BTreeMap<String, String> {
    // These caches ignore themselves with a `.gitignore` of their own, which frozen ignore rules
    // never see, so in the workspace they would end up in the patch.
    let caches = [
        ("MYPY_CACHE_DIR", format!("{temporary}/mypy")),
        ("PYTEST_ADDOPTS", format!("-o 'cache_dir={temporary}/pytest'")),
        ("RUFF_CACHE_DIR", format!("{temporary}/ruff")),
    ];
    [
        ("CI", "true"),
        ("GIT_EDITOR", "true"),
        ("GIT_PAGER", "cat"),
        ("GIT_TERMINAL_PROMPT", "0"),
        // With `LANG`, every program would load eleven more files that change nothing.
        ("LC_CTYPE", "C.UTF-8"),
        ("PAGER", "cat"),
        ("PYTHONDONTWRITEBYTECODE", "1"),
        ("TERM", "dumb"),
    ]
    .into_iter()
    .map(|(name, value)| (name, value.to_owned()))
    .chain(caches)
    .map(|(name, value)| (name.to_owned(), value))
    .collect()
}

/// `own` with the variables that send programs to a proxy on `port`, for all but their own machine.
/// What `own` says holds.
pub(crate) fn proxy_environment(
    port: u16,
    mut own: BTreeMap<String, String>,
) -> BTreeMap<String, String> {
    let proxy = format!("http://127.0.0.1:{port}");
    let direct = format!("localhost,127.0.0.1,::1,0.0.0.0,{SANDBOX_HOST_NAME}");
    let in_both_cases = [
        ("http_proxy", &*proxy),
        ("https_proxy", &proxy),
        ("all_proxy", &proxy),
        ("no_proxy", &direct),
    ]
    .into_iter()
    .flat_map(|(name, value)| [(name.to_owned(), value), (name.to_uppercase(), value)]);
    let others =
        [("NODE_USE_ENV_PROXY", "1"), ("YARN_HTTP_PROXY", &proxy), ("YARN_HTTPS_PROXY", &proxy)];
    for (name, value) in in_both_cases.chain(others.map(|(name, value)| (name.to_owned(), value))) {
        own.entry(name).or_insert_with(|| value.to_owned());
    }
    // `JAVA_TOOL_OPTIONS` would reach every JVM, but each would then print a line about it.
    let java = java_proxy(port).map(|property| format!("-D{property}")).join(" ");
    let maven = format!(
        "{java} -Daether.connector.http.useSystemProperties=true \
         -Daether.transport.apache.useSystemProperties=true"
    );
    for (name, first) in [("GRADLE_OPTS", java), ("MAVEN_OPTS", maven)] {
        own.entry(name.to_owned())
            .and_modify(|rest| *rest = format!("{first} {rest}"))
            .or_insert(first);
    }
    own
}

/// Lines for a JDK's `net.properties`, to the same effect.
pub(crate) fn java_net_properties(port: u16) -> String {
    let direct = format!("http.nonProxyHosts=localhost|127.*|[::1]|0.0.0.0|{SANDBOX_HOST_NAME}");
    format!("\n{}\n{direct}\n", java_proxy(port).join("\n"))
}

fn java_proxy(port: u16) -> [String; 4] {
    [
        "http.proxyHost=127.0.0.1".to_owned(),
        format!("http.proxyPort={port}"),
        "https.proxyHost=127.0.0.1".to_owned(),
        format!("https.proxyPort={port}"),
    ]
}

/// Checks the `env` and `include_ignored` of a provider's config.
pub fn check_config(
    env: &BTreeMap<String, String>,
    include_ignored: &[String],
) -> Result<(), ConfigFault> {
    if !env.iter().all(|(name, value)| is_variable(name, value)) {
        let cause = "a variable needs a name without `=`, and cannot hold a NUL character";
        return Err(ConfigFault::at("env", cause));
    }
    match include_ignored.iter().position(|line| line.trim().is_empty() || line.contains('\n')) {
        Some(index) => Err(ConfigFault::at(
            &format!("include_ignored.{index}"),
            "write one line as in a .gitignore file, such as `.env.test` or `data/**`",
        )),
        None => Ok(()),
    }
}

pub(crate) fn is_variable(name: &str, value: &str) -> bool {
    !name.is_empty() && !name.contains(['=', '\0']) && !value.contains('\0')
}
