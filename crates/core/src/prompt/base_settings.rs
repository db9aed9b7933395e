//! What a reviewer is told when its checkout has the base's agent settings.

use super::page::Page;

/// The most files that are named.
const MAX_NAMED: usize = 50;

/// What a supervisor adds when it has put the base's version of `paths` in a reviewer's checkout.
pub fn base_settings(paths: &[String]) -> String {
    let named = paths.iter().take(MAX_NAMED).map(|path| format!("{path:?}"));
    let rest = paths.len().saturating_sub(MAX_NAMED);
    let lines: Vec<_> = named.chain((rest > 0).then(|| format!("and {rest} more"))).collect();
    let mut page = Page::default();
    page.heading("Files that configure agents");
    page.quote("The change touches files that agent programs load or run:", &lines.join("\n"));
    page.paragraph(include_str!("text/base_settings.md"));
    page.finish()
}
