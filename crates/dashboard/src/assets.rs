//! The files of `web/`, which are part of the program.

use axum::http::{StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};

macro_rules! files {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("../web/", $name)))),*] };
}

const PAGE: &str = include_str!("../web/index.html");
const FILES: &[(&str, &str)] = files![
    "icon.svg",
    "css/attempt.css",
    "css/base.css",
    "css/lists.css",
    "css/run.css",
    "js/api.js",
    "js/app.js",
    "js/attempt/actions.js",
    "js/attempt/caveats.js",
    "js/attempt/diff.js",
    "js/attempt/log.js",
    "js/attempt/overview.js",
    "js/attempt/panel.js",
    "js/attempt/review.js",
    "js/attempt/subagents.js",
    "js/attempt/warnings.js",
    "js/dom.js",
    "js/fleet.js",
    "js/parts.js",
    "js/route.js",
    "js/run/model.js",
    "js/run/page.js",
    "js/run/timeline.js",
    "js/run/tree.js",
    "js/runs.js",
    "js/session.js",
    "js/theme.js",
    "js/words.js",
];

/// The one page, whose script reads the address. It holds nothing of any run.
pub(crate) async fn page() -> Response {
    ([(header::CONTENT_TYPE, "text/html; charset=utf-8")], PAGE).into_response()
}

pub(crate) async fn file(uri: Uri) -> Response {
    let wanted = uri.path().strip_prefix("/web/");
    let Some((name, text)) = FILES.iter().find(|(name, _)| Some(*name) == wanted) else {
        return (StatusCode::NOT_FOUND, "there is no such page").into_response();
    };
    let kind = match name.rsplit('.').next() {
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    ([(header::CONTENT_TYPE, kind)], *text).into_response()
}
