//! A scripted agent leaves random trees. Every file that it wrote is in the commit, or ignored, or
//! named in a warning, and every file that it left alone is unchanged.
//!
//! `RETAKE_TEST_TREES=FROM..TO` chooses other seeds.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use fastrand::Rng;
use retake_proto::v1::Run;
use retake_testkit::Repo;

use crate::harness::Sandbox;

const DIRS: &[&str] = &[".", "src", "src/deep", "lib", "a b", "-x", "café", ":(top)", ".GIT"];
const NAMES: &[&str] = &[
    "a.py",
    "b.txt",
    "c.log",
    "*",
    "new\nline",
    "it's",
    " ",
    "#x",
    "!y",
    "git~1",
    ".gitmodules",
    "\\",
];
const RULES: &[&str] = &["*.log", "lib/", "/src/deep", "*", "!*.py", "a b", "b.txt", "!lib/"];
const ATTRIBUTES: &[&str] =
    &["* text=auto", "* text eol=crlf", "*.txt -text", "* -diff", "*.py export-ignore"];

/// A file's or a link's content, and git's mode for it.
type Tree = BTreeMap<PathBuf, (Vec<u8>, &'static str)>;

fn pick(rng: &mut Rng, from: &[&str]) -> String {
    format!("'{}'", rng.choice(from).unwrap().replace('\'', r"'\''"))
}

/// One thing that an agent does. It may fail, as when a file is where it needs a directory.
fn step(rng: &mut Rng, number: usize) -> String {
    let (dir, other) = (format!("./{}", pick(rng, DIRS)), format!("./{}", pick(rng, DIRS)));
    let file = format!("{dir}/{}", pick(rng, NAMES));
    let write = |file: &str, text: &str| format!("rm -rf {file}; printf '%s\\n' {text} >{file}");
    let action = match rng.u8(..18) {
        0..5 => write(&file, &format!("written-{number}")),
        5 => format!("{}; chmod +x {file}", write(&file, &format!("written-{number}"))),
        6 => format!("rm -rf {file}; ln -s nowhere-{number} {file}"),
        7 => format!("rm -rf {file}"),
        8 => format!("rm -rf {file}; mkfifo {file}"),
        9 | 10 => write(&format!("{dir}/.gitignore"), &pick(rng, RULES)),
        11 | 12 => write(&format!("{dir}/.gitattributes"), &pick(rng, ATTRIBUTES)),
        13 => format!("git init -q {dir}/nested; echo written-{number} >{dir}/nested/file"),
        14 => format!(
            "git worktree add -q --detach {dir}/tree; echo written-{number} >{dir}/tree/file"
        ),
        15 => format!("mv {dir} swap && mv {other} {dir}; mv swap {other}"),
        16 => format!("rm -rf {file}; mkdir {file}; echo written-{number} >{file}/inside"),
        _ => "git add -A; git commit -qm Some".into(),
    };
    format!("(mkdir -p {dir}; {action}) 2>/dev/null || true\n")
}

fn read_tree(root: &Path, dir: &Path, tree: &mut Tree) {
    for entry in fs::read_dir(root.join(dir)).unwrap().map(Result::unwrap) {
        let (path, found) = (dir.join(entry.file_name()), entry.metadata().unwrap());
        if entry.file_name() == ".git" {
        } else if found.is_dir() {
            read_tree(root, &path, tree);
        } else if found.is_symlink() {
            let target = fs::read_link(entry.path()).unwrap().into_os_string();
            tree.insert(path, (target.into_encoded_bytes(), "120000"));
        } else if found.is_file() {
            let mode = if found.permissions().mode() & 0o100 == 0 { "100644" } else { "100755" };
            tree.insert(path, (fs::read(entry.path()).unwrap(), mode));
        } else {
            tree.insert(path, (Vec::new(), "a pipe"));
        }
    }
}

fn git(dir: &Path, args: &[&str]) -> (bool, Vec<u8>) {
    let output =
        Repo::isolate(&mut Command::new("git")).current_dir(dir).args(args).output().unwrap();
    (output.status.success(), output.stdout)
}

fn committed(repo: &Repo, commit: &str) -> Tree {
    let listing = String::from_utf8(git(repo.path(), &["ls-tree", "-rz", commit]).1).unwrap();
    let entry = |line: &str| {
        let (about, path) = line.split_once('\t').unwrap();
        let mode = ["100644", "100755", "120000"].into_iter().find(|it| about.starts_with(it));
        (path.into(), (git(repo.path(), &["cat-file", "blob", &about[12..]]).1, mode.unwrap()))
    };
    listing.split_terminator('\0').map(entry).collect()
}

fn try_seed(sandbox: &Sandbox, repo: &Repo, base: &Tree, seed: u64) {
    let mut rng = Rng::with_seed(seed);
    let mut script: String = (0..rng.usize(5..40)).map(|number| step(&mut rng, number)).collect();
    script += &format!("cp -a . $SANDBOX/left-{seed}\n");
    for _ in 0..rng.u8(..3) {
        script += &format!(
            "chmod {} ./{} 2>/dev/null || true\n",
            rng.choice(["0", "644"]).unwrap(),
            pick(&mut rng, &DIRS[1..])
        );
    }
    sandbox.write("script", &script);
    let run: Run = sandbox.run("{repo: repo, agent: builder, prompt: Work., max_attempts: 1}");
    let task = &run.tasks[0];
    let about = format!("seed {seed}: {}\n{:#?}\n{script}", task.failure, task.warnings);
    assert!(task.jobs.iter().all(|job| job.failure.is_none()), "{about}");

    let (copy, mut left) = (sandbox.path(&format!("left-{seed}")), Tree::new());
    read_tree(&copy, Path::new(""), &mut left);
    let commit = committed(repo, &task.commit);
    let is_named = |path: &Path| {
        let left_out = task.warnings.iter().filter(|it| it.text.contains("not in the commit"));
        left_out.flat_map(|it| &it.paths).any(|named| path.starts_with(named))
    };
    let without_cr = |(content, mode): &(Vec<u8>, &'static str)| {
        (content.iter().filter(|&&byte| byte != b'\r').copied().collect::<Vec<_>>(), *mode)
    };
    for (path, file) in &left {
        let is_ignored = || {
            let path = format!("./{}", path.to_str().unwrap());
            git(&copy, &["check-ignore", "--no-index", &path]).0
        };
        if base.get(path) == Some(file) {
            assert_eq!(commit.get(path), Some(file), "{path:?} was left alone, in {about}");
        } else if commit.get(path).map(without_cr) != Some(without_cr(file)) {
            let is_new = !base.contains_key(path);
            assert!(is_named(path) || (is_new && is_ignored()), "{path:?} is lost, in {about}");
        }
    }
    for path in commit.keys() {
        assert!(
            left.contains_key(path) || is_named(path),
            "{path:?} came from nowhere, in {about}"
        );
    }
}

#[test]
fn nothing_that_an_agent_wrote_is_lost_unnamed_and_nothing_else_is_changed() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    for dir in &DIRS[..5] {
        repo.write(&format!("{dir}/b.txt"), format!("{dir}\r\nas saved on Windows\r\n"));
        repo.write(&format!("{dir}/a.py"), format!("# {dir}\n"));
    }
    let base = committed(&repo, &repo.commit("Start"));
    sandbox.agent("builder", "sh $SANDBOX/script");
    let seeds = std::env::var("RETAKE_TEST_TREES").unwrap_or("0..25".into());
    let (from, to) = seeds.split_once("..").unwrap();
    for seed in from.parse().unwrap()..to.parse().unwrap() {
        try_seed(&sandbox, &repo, &base, seed);
    }
}
