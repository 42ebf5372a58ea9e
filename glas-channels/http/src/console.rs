//! Serves the console's files, which are compiled in. They hold no data, so they need no token.

use axum::Router;
use axum::http::HeaderName;
use axum::routing::get;

macro_rules! files {
    ($($name:literal)*) => {
        &[$((concat!("/console/", $name), include_str!(concat!("../console/", $name)))),*]
    };
}

const PAGE: &str = include_str!("../console/index.html");
const FILES: &[(&str, &str)] = files! {
    "api.js" "approval-list.js" "approval.js" "diff.js" "dom.js" "format.js" "icon.svg" "inbox.js"
    "live.js" "main.js" "widgets.js"
    "pages/approvals.js" "pages/profiles.js" "pages/run.js" "pages/runs.js" "pages/sign-in.js"
    "pages/start.js"
    "filters.js" "pages/usage.js" "usage/chart.js" "usage/figures.js" "style/usage.css"
    "run/call.js" "run/changes.js" "run/facts.js" "run/journal.js" "run/message.js" "run/records.js"
    "run/review.js" "run/signature.js" "run/subagents.js" "run/tabs.js" "run/timeline.js"
    "run/verify.js"
    "run/output.js" "run/results.js" "run/returned.js" "run/sequel.js" "run/state.js" "run/verbs.js"
    "run/notices.js" "run/task.js"
    "access.js" "drafts.js" "hints.js" "markdown.js" "markdown/blocks.js" "markdown/inline.js"
    "style/call.css" "style/markdown.css"
    "style/diff.css" "style/pages.css" "style/parts.css" "style/run.css" "style/theme.css"
};

/// With Trusted Types and no policy for them, no string can become markup or script.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

const HEADERS: [(&str, &str); 6] = [
    ("content-security-policy", POLICY),
    ("cache-control", "no-cache"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "no-referrer"),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
];

/// The page at `/`, and its files below `/console/`.
pub(crate) fn router() -> Router {
    let headers = HEADERS.map(|(name, value)| (HeaderName::from_static(name), value));
    FILES.iter().chain(&[("/", PAGE)]).fold(Router::new(), |router, &(path, text)| {
        let response = (headers.clone(), [("content-type", media_type(path))], text);
        router.route(path, get(|| std::future::ready(response)))
    })
}

fn media_type(path: &str) -> &'static str {
    match path.rsplit_once('.') {
        Some((_, "js")) => "text/javascript; charset=utf-8",
        Some((_, "css")) => "text/css; charset=utf-8",
        Some((_, "svg")) => "image/svg+xml",
        _ => "text/html; charset=utf-8",
    }
}
