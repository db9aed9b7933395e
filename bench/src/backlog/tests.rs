use retake_testkit::Repo;
use tempfile::TempDir;

use super::builder::build;
use super::history::History;
use super::needs::Needs;
use super::probe::Probe;
use crate::git::Git;

/// A repository with a commit for each script. The first is the base of the range.
fn history(scripts: &[&str]) -> (TempDir, Repo, History) {
    let dir = TempDir::new().unwrap();
    let repo = Repo::new(dir.path().join("repo"));
    for script in scripts {
        repo.sh(script);
        repo.commit("Change");
    }
    let range = format!("HEAD~{}..HEAD", scripts.len() - 1);
    let history = History::read(Git(repo.path().into()), &range).unwrap();
    (dir, repo, history)
}

fn needs(history: &History, check: &str) -> anyhow::Result<Vec<Vec<usize>>> {
    let commits = 0..history.commits.len();
    let weaves = history.weaves(&commits.clone().collect())?;
    let mut needs = Needs::to_apply(history, &weaves);
    let mut probe = Probe::new(history, &weaves, None, check);
    for commit in commits {
        needs.add_to_pass(commit, |commits| probe.failure(commits))?;
    }
    Ok(needs.0.into_iter().map(|needs| needs.into_keys().collect()).collect())
}

/// Builds a commit on what is checked out. True if the builder kept to the marked regions.
fn replay(repo: &Repo, history: &History, commit: usize) -> bool {
    let keeps_to_marks = build(history, commit, &Git(repo.path().into()), "HEAD").unwrap();
    repo.commit(&history.commits[commit].title());
    keeps_to_marks
}

#[test]
fn a_commit_needs_those_whose_lines_it_changes_or_splits_but_not_its_neighbours() {
    let (_dir, _repo, history) = history(&[
        r"printf 'top\n' > f",
        r"printf 'top\na1\na2\n' > f",
        r"printf 'top\na1\na2\nb\n' > f",
        r"printf 'top\na1\nc\na2\nb\n' > f",
        r"printf 'top\na1\nc\na2\nB\n' > f",
    ]);
    assert_eq!(needs(&history, "true").unwrap(), [vec![], vec![], vec![0], vec![1]]);
}

#[test]
fn a_commit_needs_only_those_without_which_it_fails_the_check() {
    let (_dir, _repo, history) =
        history(&["", "touch a", "touch b", "touch c", "touch d", "touch e"]);
    let found = needs(&history, "[ ! -e e ] || { [ -e a ] && [ -e c ]; }").unwrap();
    assert_eq!(found, [vec![], vec![], vec![], vec![], vec![0, 2]]);
}

#[test]
fn a_commit_that_never_passed_the_check_is_refused_with_the_output() {
    let (_dir, _repo, history) = history(&["", "touch a", "echo broken > b"]);
    let error = needs(&history, "! cat b").unwrap_err().to_string();
    assert!(error.contains("even with every commit") && error.ends_with("broken"), "{error}");
}

#[test]
fn renames_modes_links_and_binary_files_replay_to_the_same_tree() {
    let (_dir, repo, history) = history(&[
        "printf 'no newline' > f",
        "mv f g",
        "mkdir f; echo inner > f/inner",
        r"chmod +x g; ln -s g link; printf '\0one' > 'a *'",
        "",
        r"printf '\0two' > 'a *'; rm -r f; echo file > f",
    ]);
    assert_eq!(needs(&history, "true").unwrap(), [vec![], vec![0], vec![0], vec![0, 1, 2]]);
    repo.git(&["checkout", "--quiet", "--detach", &history.base]);
    for commit in [0, 2, 1, 3] {
        replay(&repo, &history, commit);
    }
    assert_eq!(repo.rev("HEAD^{tree}"), repo.rev("main^{tree}"));
}

#[test]
fn a_resolution_keeps_both_sides_whole_and_says_if_it_went_beyond_the_markers() {
    let (_dir, repo, history) = history(&[
        "echo top > f",
        r"printf 'begin\na\nend\n' >> f",
        r"printf 'begin\nb\nend\n' >> f",
    ]);
    let [first, second] = [0, 1].map(|commit| {
        repo.git(&["checkout", "--quiet", "--detach", &history.base]);
        replay(&repo, &history, commit);
        repo.rev("HEAD")
    });
    assert_eq!(repo.show(&second, "f"), "top\nbegin\nb\nend");
    for (stray_edit, keeps_to_marks) in [("", true), ("echo stray >> f", false)] {
        repo.sh(&format!("git checkout --quiet {second}; ! git merge {first}; {stray_edit}"));
        repo.commit("Merge with markers");
        assert_eq!(replay(&repo, &history, 1), keeps_to_marks);
        assert_eq!(repo.rev("HEAD^{tree}"), repo.rev("main^{tree}"));
    }
}
