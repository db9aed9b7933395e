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
    "css/review.css",
    "css/run.css",
    "js/ansi.js",
    "js/api.js",
    "js/app.js",
    "js/attempt/actions.js",
    "js/attempt/caveats.js",
    "js/attempt/dialog.js",
    "js/attempt/log.js",
    "js/attempt/overview.js",
    "js/attempt/panel.js",
    "js/attempt/people.js",
    "js/attempt/question.js",
    "js/attempt/review.js",
    "js/attempt/subagents.js",
    "js/attempt/warnings.js",
    "js/dom.js",
    "js/drafts.js",
    "js/executors.js",
    "js/fleet.js",
    "js/forms.js",
    "js/parts.js",
    "js/places.js",
    "js/review/change.js",
    "js/review/comments.js",
    "js/review/file.js",
    "js/review/hunks.js",
    "js/review/syntax.js",
    "js/review/tab.js",
    "js/route.js",
    "js/run/model.js",
    "js/run/page.js",
    "js/run/pulls.js",
    "js/run/timeline.js",
    "js/run/tree.js",
    "js/runs.js",
    "js/session.js",
    "js/start.js",
    "js/stats.js",
    "js/theme.js",
    "js/words.js",
];

/// The first parts of the paths that the page's script knows.
const SECTIONS: [&str; 5] = ["", "executors", "new", "runs", "stats"];

pub(crate) async fn asset(uri: Uri) -> Response {
    if uri.path().split('/').nth(1).is_some_and(|section| SECTIONS.contains(&section)) {
        // The one page, whose script reads the address. It holds nothing of any run.
        return ([(header::CONTENT_TYPE, "text/html; charset=utf-8")], PAGE).into_response();
    }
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
