//! Headless Chromium, driven by the scripts in `crates/dashboard/browser`.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::find_program;

/// Chromium, Node.js, and `playwright-core` from the npm prefix that `RETAKE_TEST_AGENTS` names.
pub struct Browser {
    node: PathBuf,
    environment: [(&'static str, OsString); 3],
}

impl Browser {
    /// What [`Browser::find`] looks for, for people.
    pub const NEEDS: &str =
        "chromium, node, and the packages of .ci/package.json in $RETAKE_TEST_AGENTS";

    /// `None` if any of the three is missing.
    pub fn find() -> Option<Self> {
        let modules = Path::new(&env::var_os("RETAKE_TEST_AGENTS")?).join("node_modules");
        let modules =
            modules.canonicalize().ok().filter(|it| it.join("playwright-core").exists())?;
        let chromium = find_program("chromium").or_else(|| find_program("chromium-browser"))?;
        let environment = [
            ("CHROMIUM", chromium.into()),
            ("NODE_PATH", modules.into()),
            // Distributions start Chromium with a shell script.
            ("PATH", "/usr/bin:/bin".into()),
        ];
        Some(Self { node: find_program("node")?, environment })
    }

    /// The command that runs one of the scripts. `command_of` makes a command for a program.
    pub fn script(&self, name: &str, command_of: impl FnOnce(PathBuf) -> Command) -> Command {
        let scripts = Path::new(env!("CARGO_MANIFEST_DIR")).join("../dashboard/browser");
        let mut command = command_of(self.node.clone());
        command.arg(scripts.join(name).with_extension("cjs")).envs(self.environment.clone());
        command
    }
}
