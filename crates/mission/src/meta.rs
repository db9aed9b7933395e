//! A mission's `meta.json`.

use std::path::Path;

use serde_json::Value;

use crate::error::Result;
use crate::files;

pub const FILE: &str = "meta.json";

/// Its fields. A file that is missing or corrupt has none, and a field of the wrong type is missing.
#[derive(Clone, Debug, Default)]
pub struct Meta(Value);

impl Meta {
    pub fn read(dir: &Path) -> Result<Self> {
        let text = files::read_text(&dir.join(FILE))?.unwrap_or_default();
        Ok(Self(serde_json::from_str(&text).unwrap_or_default()))
    }

    fn text(&self, key: &str) -> Option<&str> {
        self.0.get(key)?.as_str().map(str::trim).filter(|text| !text.is_empty())
    }

    pub fn id(&self) -> Option<&str> {
        self.text("mission_id")
    }

    pub fn title(&self) -> Option<&str> {
        self.text("friendly_name")
    }

    pub fn coordination_branch(&self) -> Option<&str> {
        self.text("coordination_branch")
    }

    pub fn uses_coordination(&self) -> bool {
        match self.text("topology") {
            Some("coord" | "lanes_with_coord") => true,
            Some("single_branch" | "lanes") => false,
            _ => self.coordination_branch().is_some(),
        }
    }

    /// What the mission is called in its coordination worktree.
    pub fn coordination_name(&self, slug: &str) -> String {
        let start = self.id().and_then(|id| id.get(..8)).or(self.text("mid8"));
        match start.filter(|start| files::is_segment(start)).map(|start| format!("-{start}")) {
            Some(suffix) if !slug.ends_with(&suffix) => format!("{slug}{suffix}"),
            _ => slug.to_owned(),
        }
    }

    /// What Spec Kitty calls the mission's lock. It goes by the branch, whatever the topology.
    pub fn lock_name(&self, slug: &str) -> String {
        if self.coordination_branch().is_none() {
            return slug.to_owned();
        }
        let declared = self.text("mission_slug").filter(|slug| files::is_segment(slug));
        self.coordination_name(declared.unwrap_or(slug))
    }
}
