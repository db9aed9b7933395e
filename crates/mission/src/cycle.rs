//! Review cycles: `tasks/WPnn-name/review-cycle-N.md`.

use std::fs;
use std::path::PathBuf;

use serde_json::Value;

use crate::error::{Error, Result, cannot};
use crate::files;
use crate::package::id_in;
use crate::resolve::Mission;

/// What a new cycle says.
pub struct Cycle<'a> {
    pub package: &'a str,
    pub reviewer: &'a str,
    pub reviewed_at: &'a str,
    pub body: &'a str,
}

impl Mission {
    /// The directories of cycles' directories: its own, and then the one beside the log.
    pub(crate) fn cycle_roots(&self) -> [PathBuf; 2] {
        [self.dir(), self.status_dir()].map(|dir| dir.join("tasks"))
    }
}

/// A work package's cycles, each with its number.
pub fn all(mission: &Mission, package: &str) -> Result<Vec<(u64, PathBuf)>> {
    let mut cycles = Vec::new();
    for tasks in mission.cycle_roots() {
        for name in files::names(&tasks)?.iter().filter(|name| id_in(name) == Some(package)) {
            let dir = tasks.join(name);
            cycles.extend(files::names(&dir)?.iter().filter_map(|file| {
                let number = file.strip_prefix("review-cycle-")?.strip_suffix(".md")?;
                Some((number.parse::<u32>().ok()?.into(), dir.join(file)))
            }));
        }
    }
    Ok(cycles)
}

impl Cycle<'_> {
    /// Writes it as the next cycle, and returns its reference. Needs the mission's lock.
    pub fn write(&self, mission: &Mission) -> Result<String> {
        let packages = mission.packages()?;
        let stem = packages.get(self.package).and_then(|it| it.file.file_stem()?.to_str());
        let stem = stem.unwrap_or(self.package);
        let tasks = mission.dir.join("tasks");
        let dir = tasks.join(stem);
        for dir in [&tasks, &dir] {
            fs::create_dir_all(dir).map_err(cannot("create", dir))?;
            if !files::real_path(dir)?.is_some_and(|real| mission.holds(&real)) {
                return Err(Error::invalid(
                    dir,
                    "this leads out of the repository; replace the link",
                ));
            }
        }

        let cycles = all(mission, self.package)?;
        // An interruption may have come between writing this cycle and logging it.
        let is_this = |(number, path): &&(u64, PathBuf)| {
            let text =
                (!path.is_symlink()).then(|| files::read_text(path).ok()).flatten().flatten();
            path.starts_with(&dir) && text == Some(self.render(mission, *number))
        };
        let written = cycles.iter().find(is_this).map(|(number, _)| *number);
        let next = cycles.iter().map(|(number, _)| number + 1).max().unwrap_or(1);
        let name = format!("review-cycle-{}.md", written.unwrap_or(next));
        if written.is_none() {
            files::replace(&dir, &name, &[self.render(mission, next).as_bytes()])?;
        }
        Ok(format!("review-cycle://{}/{stem}/{name}", mission.slug))
    }

    fn render(&self, mission: &Mission, number: u64) -> String {
        // A JSON string is also a YAML string.
        let [package, slug, reviewer, at] =
            [self.package, &mission.slug, self.reviewer, self.reviewed_at].map(Value::from);
        let body: Vec<_> = self.body.lines().map(str::trim_end).collect();
        let body = body.join("\n").replace('\0', "\u{fffd}");
        format!(
            "---\ncycle_number: {number}\nwp_id: {package}\nmission_slug: {slug}\n\
             reviewer_agent: {reviewer}\nreviewed_at: {at}\n---\n\n{body}\n"
        )
    }
}
