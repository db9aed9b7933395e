//! Merges and diffs.

use retake_git::{Commit, DiffOptions, Error, Merge, Snapshot};

use crate::world::{Job, World};

/// Merges what two scripts make of a repository that `prepare` filled.
fn merge(world: &World, prepare: &str, ours: &str, theirs: &str) -> (Job, [Commit; 2], Merge) {
    let repo = world.repo("repo");
    repo.sh(prepare);
    repo.commit("More");
    let job = world.start(&repo.url());
    let parents = [ours, theirs].map(|script| world.build(&job.cache, &job.origin, script));
    let merge = job.cache.merge(&parents[0], &parents[1], "Land").unwrap();
    (job, parents, merge)
}

fn parents(job: &Job, commit: &Commit) -> Vec<Commit> {
    let list = job.agent.git(&["rev-parse", &format!("{commit}^@")]);
    list.lines().map(crate::world::id).collect()
}

#[test]
fn a_clean_merge_says_whether_it_differs_from_the_candidate() {
    for (ours, expected) in [("touch a", true), ("true", false)] {
        let world = World::new();
        let (job, both, merge) = merge(&world, "true", ours, "touch b");
        let Merge::Clean { commit, differs } = merge else { panic!("{merge:?}") };
        assert_eq!(differs, expected);
        assert_eq!(parents(&job, &commit), both);
    }
}

#[test]
fn g2_a_conflict_is_marked_and_its_fix_replaces_the_merge() {
    let world = World::new();
    let (job, both, merge) = merge(&world, "echo 0 > a", "echo 1 > a", "echo 2 > a");
    let Merge::Conflicted { commit, files } = merge else { panic!("{merge:?}") };
    assert_eq!(files, ["a"]);

    let fix = world.job(&job.cache, &commit);
    let snapshot =
        Snapshot { origin: &commit, amend: true, base: &both[0], message: "Fix", secrets: &[] };
    assert_eq!(fix.checkout.snapshot(snapshot).unwrap().unresolved, ["a"]);
    fix.agent.write("a", "3\n");
    let fixed = fix.checkout.snapshot(snapshot).unwrap();
    assert!(fixed.changed && fixed.unresolved.is_empty());
    assert_eq!(parents(&job, &fixed.commit), both);
}

#[test]
fn conflicts_that_have_no_markers_are_named_too() {
    let world = World::new();
    let (_, _, merge) = merge(
        &world,
        "echo 0 > gone; seq 50 > moved; printf '\\0' > bin; seq 60 90 > fine",
        "rm gone; mv moved left; printf '\\0a' > bin; echo end >> fine",
        "echo 1 > gone; mv moved right; printf '\\0b' > bin; seq 59 90 > fine",
    );
    let Merge::Conflicted { files, .. } = merge else { panic!("{merge:?}") };
    assert_eq!(files, ["bin", "gone", "left", "moved", "right"]);
}

#[test]
fn a_merge_honours_the_repositorys_attributes() {
    let world = World::new();
    let (job, _, merge) = merge(
        &world,
        "mkdir d; echo 'news merge=union' > d/.gitattributes; touch d/news a
         echo 'a conflict-marker-size=12' > .gitattributes",
        "echo 1 > d/news; echo 1 > a",
        "echo 2 > d/news; echo 2 > a",
    );
    let Merge::Conflicted { commit, files } = merge else { panic!("{merge:?}") };
    assert_eq!(files, ["a"]);
    assert_eq!(job.agent.show(commit.as_str(), "d/news"), "1\n2");
    assert!(job.agent.show(commit.as_str(), "a").starts_with("<<<<<<<<<<<< "));
}

#[test]
fn a_diff_is_a_patch_or_a_count_and_stops_when_its_reader_does() {
    let world = World::new();
    let job = world.start(&world.repo("repo").url());
    let to = world.build(&job.cache, &job.origin, "seq 100000 > é");
    let diff = |stat, colour| {
        let mut out = Vec::new();
        job.cache.diff(&job.origin, &to, DiffOptions { stat, colour }, &mut out).unwrap();
        String::from_utf8(out).unwrap()
    };
    assert!(diff(false, false).starts_with("diff --git a/é b/é\n"));
    assert!(diff(true, false).ends_with("1 file changed, 100000 insertions(+)\n"));
    assert!(diff(false, true).contains("\x1b["));
    let full = job.cache.diff(&job.origin, &to, DiffOptions::default(), &mut &mut [0; 10][..]);
    assert!(matches!(full, Err(Error::Io { .. })));
}

#[test]
fn a_resolution_is_told_from_a_change_that_does_more() {
    let world = World::new();
    let (job, _, merge) = merge(
        &world,
        "seq 9 >a; echo 0 >other; printf '\\0' >bin",
        "sed -i s/5/ours/ a; printf '\\0a' >bin",
        "sed -i s/5/theirs/ a; printf '\\0b' >bin",
    );
    let Merge::Conflicted { commit, files } = merge else { panic!("{merge:?}") };
    for (more, only_resolves) in [
        ("true", true),
        ("sed -i /ours/d a", true),
        ("printf '\\0b' >bin", true),
        ("printf '\\0c' >bin", false),
        ("sed -i s/9/nine/ a", false),
        ("echo 1 >other", false),
        ("touch new", false),
        ("sed -i \"s/ours/$(seq -s, 200)/\" a", false),
        ("chmod +x a", false),
        ("chmod +x bin", false),
    ] {
        let resolved = world.build(&job.cache, &commit, &format!("sed -i '/^[<=>|]/d' a; {more}"));
        let seen = job.cache.only_resolves(&commit, &resolved, &files).unwrap();
        assert_eq!(seen, only_resolves, "{more}");
    }
}
