//! Telling ignored files that an agent wrote as a part of its work from what tools leave behind.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use retake_git::{FileChange, Ignored, Version};

use super::{SOURCE, has_ending};

/// Directories that only tools fill. So is one that has a mark below.
const TOOL_DIRS: &[&str] = &[
    "__pycache__",
    "_build",
    "CMakeFiles",
    "bower_components",
    "htmlcov",
    "lcov-report",
    "node_modules",
    "playwright-report",
    "site-packages",
    "test-results",
];
const TOOL_MARKS: &[&str] =
    &[".git", ".rustc_info.json", "CACHEDIR.TAG", "CMakeCache.txt", "pyvenv.cfg"];
/// Directories that are most often a build's output, and count only for a file that the task names.
const OUTPUT_DIRS: &[&str] =
    &["coverage", "deps", "dist", "obj", "out", "target", "vendor", "venv"];
/// Files with these endings are as often output as work, so they count only if something names them.
const DATA: &[&str] = &[
    "cfg", "conf", "csv", "html", "ini", "json", "md", "svg", "toml", "tsv", "txt", "xml", "yaml",
    "yml",
];
/// What a compiler makes, and from what.
const COMPILED: &[(&[&str], &[&str])] = &[
    (&["js", "cjs", "mjs"], &["ts", "tsx", "jsx", "mts", "cts", "coffee"]),
    (&["css"], &["scss", "sass", "less"]),
    (&["c", "cpp"], &["pyx", "y", "l"]),
];
/// An ignored directory with more files than this was not written by hand.
const MAX_BY_HAND: usize = 40;
/// From this many files on, a directory is a build's if nearly all have a tracked namesake.
const MIN_COPIES: usize = 3;
const MAX_LOOKED_AT: usize = 2_000;

/// The ignored files that seem to belong to the `change` that was made for `prompt`.
pub(crate) fn ignored_work(ignored: &Ignored, prompt: &str, change: &[FileChange]) -> Vec<PathBuf> {
    let stems: HashSet<_> = ignored.tracked.iter().map(|path| path.file_prefix()).collect();
    let is_in_change = |name: &str| {
        let mut files = change.iter().filter(|file| !file.path.ends_with("ignore"));
        let has =
            |version: &Option<Version>| version.as_ref().is_some_and(|it| it.text.contains(name));
        files.any(|file| has(&file.after) && !has(&file.before))
    };
    let mut work: Vec<_> = named_in(prompt).filter(|file| is_handwritten(ignored, file)).collect();
    for top in &ignored.paths {
        let files = written_below(ignored, top);
        let namesakes = files.iter().filter(|file| stems.contains(&file.file_prefix())).count();
        let is_bulk = files.len() > MAX_BY_HAND
            || (files.len() >= MIN_COPIES && namesakes * 4 >= files.len() * 3);
        work.extend(files.into_iter().filter(|file| {
            let (is_source, is_data) = (has_ending(file, SOURCE), has_ending(file, DATA));
            let is_output =
                is_bulk || file.iter().any(|name| OUTPUT_DIRS.iter().any(|it| name == *it));
            let is_used =
                is_data && is_in_change(&file.file_name().unwrap_or_default().to_string_lossy());
            !is_output && (is_source || is_used) && !is_generated(ignored, file)
        }));
    }
    work.sort();
    work.dedup();
    work
}

/// The words of a prompt that could be paths in a repository.
fn named_in(prompt: &str) -> impl Iterator<Item = PathBuf> {
    let words = prompt.split(|c: char| c.is_whitespace() || "`'\"()[]<>,;:".contains(c));
    let paths = words.map(|word| Path::new(word.trim_start_matches("./").trim_end_matches('.')));
    paths
        .filter(|path| path.components().all(|it| matches!(it, Component::Normal(_))))
        .map(Into::into)
}

/// Whether `file` is ignored, and is text that the agent wrote outside all that tools install.
fn is_handwritten(ignored: &Ignored, file: &Path) -> bool {
    let on_disk = ignored.tree.join(file);
    let mut dirs = on_disk.ancestors().skip(1).take_while(|dir| *dir != ignored.tree);
    ignored.paths.iter().any(|top| file.starts_with(top))
        && on_disk.symlink_metadata().is_ok_and(|it| it.is_file() && ignored.is_agents(&it))
        && !dirs.any(|dir| is_a_tools(dir) || dir.is_symlink())
        && !has_ending(file, &["log"])
        && !is_generated(ignored, file)
}

/// The files at or below `top` that were written since `setup`, outside tools' directories.
fn written_below(ignored: &Ignored, top: &Path) -> Vec<PathBuf> {
    let (mut files, mut to_visit) = (Vec::new(), vec![top.to_owned()]);
    for _ in 0..MAX_LOOKED_AT {
        let Some(path) = to_visit.pop() else { break };
        let on_disk = ignored.tree.join(&path);
        let Ok(found) = on_disk.symlink_metadata() else { continue };
        if found.is_file() && ignored.is_agents(&found) {
            files.push(path);
        } else if found.is_dir() && !is_hidden(&path) && !is_a_tools(&on_disk) {
            let entries = fs::read_dir(on_disk).into_iter().flatten().flatten();
            to_visit.extend(entries.map(|entry| path.join(entry.file_name())));
        }
    }
    files
}

fn is_hidden(dir: &Path) -> bool {
    dir.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

fn is_a_tools(dir: &Path) -> bool {
    let name = dir.file_name().unwrap_or_default().to_string_lossy();
    name.ends_with("-info")
        || TOOL_DIRS.contains(&&*name)
        || TOOL_MARKS.iter().any(|mark| dir.join(mark).exists())
}

/// Whether a file is no text, says that it is generated, or has a tracked source that it may be compiled from.
fn is_generated(ignored: &Ignored, file: &Path) -> bool {
    let mut start = Vec::new();
    File::open(ignored.tree.join(file)).and_then(|it| it.take(400).read_to_end(&mut start)).ok();
    let start = String::from_utf8_lossy(&start).to_lowercase();
    let sources = COMPILED.iter().find(|(made, _)| has_ending(file, made)).map(|it| it.1);
    let is_its_source = |it: &PathBuf| {
        it.file_prefix() == file.file_prefix()
            && sources.is_some_and(|endings| has_ending(it, endings))
    };
    [
        "@generated",
        "generated by",
        "generated file",
        "auto-generated",
        "autogenerated",
        "do not edit",
        "\0",
    ]
    .iter()
    .any(|words| start.contains(words))
        || [".d.ts", ".min.js", "lock.json", "lock.yaml"]
            .iter()
            .any(|it| file.to_string_lossy().ends_with(it))
        || ignored.tracked.iter().any(is_its_source)
}
