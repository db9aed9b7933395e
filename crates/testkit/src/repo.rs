//! Real git repositories, untouched by the machine's git configuration.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// A repository at a path that the test owns, such as one in a `TempDir`.
///
/// Every method panics if it fails, with what git said.
#[derive(Clone, Debug)]
pub struct Repo {
    path: PathBuf,
}

impl Repo {
    /// The `user.name` of every repository made here.
    pub const NAME: &str = "Test User";
    /// Their `user.email`.
    pub const EMAIL: &str = "test@example.com";

    /// A new repository on `main`, with one commit that adds `README.md`.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        let repo = Self::init(path, &[]);
        repo.commit_file("README.md", "# Test\n");
        repo
    }

    /// A new repository on `main` with no commit. `options` go to `git init`, such as `--bare`.
    pub fn init(path: impl Into<PathBuf>, options: &[&str]) -> Self {
        let repo = Self::at(path);
        must(fs::create_dir_all(&repo.path), &repo.path);
        repo.git(&[&["init", "--quiet", "--initial-branch=main"], options].concat());
        repo.introduce()
    }

    /// A repository or checkout that already exists.
    pub fn at(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into() }
    }

    /// A clone of this one, made as over a network, so that `--depth` and `--filter` work.
    pub fn clone_to(&self, path: impl Into<PathBuf>, options: &[&str]) -> Self {
        let clone = Self::at(path);
        let source = format!("file://{}", self.url());
        self.git(&[&["clone", "--quiet"], options, &[&source, &clone.url()]].concat());
        clone.introduce()
    }

    fn introduce(self) -> Self {
        self.git(&["config", "user.name", Self::NAME]);
        self.git(&["config", "user.email", Self::EMAIL]);
        self
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Its path as text, for a plan's `repo`.
    pub fn url(&self) -> String {
        self.path.to_string_lossy().into_owned()
    }

    /// Keeps the machine's git configuration, and any repository around the test, from `command`
    /// and from every git that it starts.
    pub fn isolate(command: &mut Command) -> &mut Command {
        for (name, _) in std::env::vars_os() {
            if name.as_encoded_bytes().starts_with(b"GIT_") {
                command.env_remove(name);
            }
        }
        command
            .env("GIT_CONFIG_GLOBAL", "/dev/null")
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("GIT_TERMINAL_PROMPT", "0")
    }

    /// Runs git here, and returns its output without the last newline.
    pub fn git(&self, args: &[&str]) -> String {
        self.run("git", args)
    }

    /// Runs a script here with `sh -e`, and returns its output without the last newline.
    pub fn sh(&self, script: &str) -> String {
        self.run("sh", &["-ec", script])
    }

    fn run(&self, program: impl AsRef<OsStr>, args: &[&str]) -> String {
        let mut command = Command::new(program);
        Self::isolate(&mut command).args(args).current_dir(&self.path).stdin(Stdio::null());
        let output = must(command.output(), &self.path);
        let (stdout, stderr) =
            (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
        assert!(output.status.success(), "{args:?} in {}:\n{stdout}{stderr}", self.path.display());
        stdout.strip_suffix('\n').unwrap_or(&stdout).to_owned()
    }

    /// Writes a file in the working tree, and the directories that lead to it.
    pub fn write(&self, file: &str, content: impl AsRef<[u8]>) {
        let file = self.path.join(file);
        must(file.parent().map_or(Ok(()), fs::create_dir_all), &file);
        must(fs::write(&file, content), &file);
    }

    /// Reads a file in the working tree.
    pub fn read(&self, file: &str) -> String {
        let file = self.path.join(file);
        must(fs::read_to_string(&file), &file)
    }

    /// Commits everything in the working tree, and returns the commit's id.
    pub fn commit(&self, message: &str) -> String {
        self.git(&["add", "--all"]);
        self.git(&["commit", "--quiet", "--allow-empty", "--message", message]);
        self.rev("HEAD")
    }

    /// Writes a file, commits everything, and returns the commit's id.
    pub fn commit_file(&self, file: &str, content: impl AsRef<[u8]>) -> String {
        self.write(file, content);
        self.commit(&format!("Write {file}"))
    }

    /// The id of the object that `revision` names.
    pub fn rev(&self, revision: &str) -> String {
        self.git(&["rev-parse", "--verify", revision])
    }

    /// The content of `file` at `revision`, without the last newline.
    pub fn show(&self, revision: &str, file: &str) -> String {
        self.git(&["cat-file", "blob", &format!("{revision}:{file}")])
    }

    /// The paths of all files at `revision`, in git's order.
    pub fn files(&self, revision: &str) -> Vec<String> {
        let list = self.git(&["ls-tree", "-r", "--name-only", "-z", revision]);
        list.split_terminator('\0').map(str::to_owned).collect()
    }

    /// The full names of the refs under `prefix`, sorted.
    pub fn refs(&self, prefix: &str) -> Vec<String> {
        let list = self.git(&["for-each-ref", "--format=%(refname)", prefix]);
        list.lines().map(str::to_owned).collect()
    }

    /// The bytes of every file that Retake promises to leave alone: all but git's objects, and
    /// the refs under `refs/retake/` and `refs/heads/retake/`. Compare it before and after.
    pub fn fingerprint(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        const WRITABLE: [&str; 5] = [
            "objects",
            "lfs/objects",
            "refs/retake",
            "refs/heads/retake",
            "logs/refs/heads/retake",
        ];
        let git_dir = Some(self.path.join(".git")).filter(|dir| dir.exists());
        let writable = WRITABLE.map(|dir| git_dir.as_ref().unwrap_or(&self.path).join(dir));
        let (mut files, mut pending) = (BTreeMap::new(), vec![self.path.clone()]);
        while let Some(path) = pending.pop() {
            if let Ok(target) = path.read_link() {
                files.insert(path, target.into_os_string().into_encoded_bytes());
            } else if !path.is_dir() {
                files.insert(path.clone(), must(fs::read(&path), &path));
            } else if !writable.contains(&path) {
                let entries = must(fs::read_dir(&path), &path);
                pending.extend(entries.map(|entry| must(entry, &path).path()));
            }
        }
        files
    }
}

#[expect(clippy::panic, reason = "a fixture that cannot be made fails the test")]
fn must<T>(result: std::io::Result<T>, path: &Path) -> T {
    result.unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}
