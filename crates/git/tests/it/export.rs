//! The user's own repository: reading it, and exporting a branch.

use std::path::Path;

use retake_git::{Commit, Error, Export, LocalRepo};
use retake_testkit::{Repo, find_program, skip};

use crate::world::{World, id};

/// A repository with uncommitted work, and a result with a merge in it.
fn finished_run(world: &World) -> (Repo, LocalRepo, Commit, Commit) {
    let repo = world.repo("repo");
    repo.sh(
        "git checkout -qb side; touch a; git add a; git commit -qm a --author 'A <a@example.com>'
        git checkout -qb retake/r main; touch b; git add b; git commit -qm b -m body
        git merge -q --no-edit side; git checkout -q main
        echo edited >> README.md; touch staged; git add staged",
    );
    let local = LocalRepo::discover(repo.path()).unwrap().unwrap();
    let (base, head) = (id(&repo.rev("main")), id(&repo.rev("retake/r")));
    (repo, local, base, head)
}

/// Exports as `out`, and checks that the branch is all that changed.
fn export(repo: &Repo, local: &LocalRepo, export: Export) -> retake_git::Result<Commit> {
    let before = repo.fingerprint();
    let result = local.export(export);
    let mut after = repo.fingerprint();
    after.retain(|path, _| result.is_err() || !path.ends_with("refs/heads/out"));
    assert_eq!(after, before);
    result
}

#[test]
fn reading_a_repository_writes_nothing() {
    let world = World::new();
    let repo = world.repo("repo");
    let head = repo.commit_file("dir/a", "a");
    repo.sh("touch -t 200001010000 README.md");
    let before = repo.fingerprint();
    let local = LocalRepo::discover(&repo.path().join("dir")).unwrap().unwrap();
    assert_eq!(local.root(), repo.path());
    assert_eq!(local.resolve("main").unwrap(), id(&head));
    assert!(matches!(local.resolve("--help"), Err(Error::UnknownRevision { .. })));
    assert_eq!(local.identity().unwrap().unwrap().email, Repo::EMAIL);
    assert!(local.uncommitted().unwrap().is_empty());
    assert_eq!(repo.fingerprint(), before);

    repo.sh("echo b > dir/a; touch new");
    assert_eq!(local.uncommitted().unwrap(), ["dir/a", "new"].map(Path::new));
}

#[test]
fn a_bare_repository_is_found_and_a_plain_directory_is_not() {
    let world = World::new();
    let bare = world.bare("bare");
    assert_eq!(LocalRepo::discover(bare.path()).unwrap().unwrap().root(), bare.path());
    assert!(LocalRepo::discover(&world.path("")).unwrap().is_none());
    assert!(LocalRepo::discover(&world.path("nope")).unwrap().is_none());
}

#[test]
fn an_export_only_ever_makes_a_new_branch() {
    let world = World::new();
    let (repo, local, base, head) = finished_run(&world);
    let plain = Export {
        base: &base,
        head: &head,
        branch: "out",
        squash: None,
        sign: false,
        no_verify: false,
    };
    assert_eq!(export(&repo, &local, plain).unwrap(), head);
    assert_eq!(id(&repo.rev("out")), head);
    for branch in ["out", "main", "HEAD", "-f", "a b", ""] {
        assert!(export(&repo, &local, Export { branch, ..plain }).unwrap_err().is_permanent());
    }
}

#[test]
fn a_squash_is_one_commit_that_passed_the_users_hooks() {
    let world = World::new();
    let (repo, local, base, head) = finished_run(&world);
    repo.write("hooks/pre-commit", "#!/bin/sh\necho lint says no; exit 1\n");
    repo.write("hooks/commit-msg", "#!/bin/sh\necho Hooked >> \"$1\"\n");
    repo.sh("chmod +x hooks/*; git config core.hooksPath hooks");
    let squash = Export {
        base: &base,
        head: &head,
        branch: "out",
        squash: Some("#1"),
        sign: false,
        no_verify: false,
    };
    assert!(export(&repo, &local, squash).unwrap_err().to_string().contains("lint says no"));

    repo.write("hooks/pre-commit", "#!/bin/sh\ntest -e a && test ! -e staged\n");
    export(&repo, &local, squash).unwrap();
    assert_eq!(repo.git(&["log", "-1", "--format=%P %B", "out"]), format!("{base} #1\nHooked\n"));
    assert_eq!(repo.rev("out^{tree}"), repo.rev("retake/r^{tree}"));
}

#[test]
fn signing_signs_every_commit_and_keeps_the_shape() {
    if find_program("ssh-keygen").is_none() {
        return skip("ssh-keygen");
    }
    let world = World::new();
    let (repo, local, base, head) = finished_run(&world);
    repo.sh("cd ..; ssh-keygen -q -t ed25519 -N '' -f key; echo \"* $(cat key.pub)\" > signers
        git -C repo config gpg.format ssh; git -C repo config user.signingKey \"$PWD/key\"
        git -C repo config gpg.ssh.allowedSignersFile \"$PWD/signers\"");
    let signed = Export {
        base: &base,
        head: &head,
        branch: "out",
        squash: None,
        sign: true,
        no_verify: false,
    };
    export(&repo, &local, signed).unwrap();
    let shape = |tip| repo.git(&["log", "--graph", "--format=%T %an %ae %ad %B", tip]);
    assert_eq!(shape("out"), shape("retake/r"));
    assert_eq!(repo.git(&["log", "--format=%G?", "main..out"]), "G\nG\nG");

    local.export(Export { branch: "one", squash: Some("All"), ..signed }).unwrap();
    assert_eq!(repo.git(&["log", "--format=%G?", "main..one"]), "G");
}
