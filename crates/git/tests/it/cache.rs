//! Pinning and fetching.

use std::fs;

use retake_git::{Cache, Error};
use retake_testkit::Repo;

use crate::world::{RUN, World, id, in_environment, repository, store};

#[test]
fn a_base_is_a_branch_a_tag_or_an_id_here_and_remotely() {
    let world = World::new();
    let repo = world.repo("repo");
    let first = repo.rev("HEAD");
    repo.sh("git tag -am one v1 && git tag light && git branch old && git branch x/main");
    let second = repo.commit_file("a", "a");
    for url in [repo.url(), format!("{}/repo", world.serve())] {
        let cache = world.cache(&url);
        for base in [&first[..8], &first, "v1", "light", "old", "refs/heads/old"] {
            assert_eq!(cache.pin(Some(base)).unwrap(), id(&first), "{base} of {url}");
        }
        assert_eq!(cache.pin(None).unwrap(), id(&second));
        assert_eq!(cache.pin(Some("main")).unwrap(), id(&second));
        for base in ["nope", "", "--all", "^main", "*", "beef", &"1".repeat(40)] {
            let error = cache.pin(Some(base)).unwrap_err();
            assert!(matches!(error, Error::UnknownRevision { .. }), "{base} of {url}: {error}");
            assert!(error.is_permanent());
        }
    }
    let local = world.cache(&repo.url());
    assert_eq!(local.pin(Some("HEAD~1")).unwrap(), id(&first));
    assert_eq!(local.pin(Some(":/README")).unwrap(), id(&first));
}

#[test]
fn a_missing_or_empty_repository_is_a_permanent_error() {
    let world = World::new();
    let (outer, empty, server) = (world.repo("outer"), world.bare("empty"), world.serve());
    outer.write("plain/file", "");
    for url in [format!("{}/plain", outer.url()), format!("{}/nope", outer.url())] {
        assert!(matches!(world.cache(&url).pin(None), Err(Error::RepositoryMissing(_))));
    }
    for url in [empty.url(), format!("{server}/empty")] {
        assert!(matches!(world.cache(&url).pin(None), Err(Error::NoCommits(_))));
    }
    assert!(world.cache(&format!("{server}/nope")).pin(None).unwrap_err().is_permanent());
}

#[test]
fn a_server_that_hangs_up_is_worth_another_try() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("git://{}/repo", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.incoming().for_each(drop));
    let world = World::new();
    let error = world.cache(&url).ensure(RUN, &[&id(&"1".repeat(40))]).unwrap_err();
    assert!(!error.is_permanent(), "{error}");
    assert!(
        error.to_string().starts_with(&format!("could not fetch from {url}: fatal")),
        "{error}"
    );
}

#[test]
fn a_commit_that_nobody_has_is_a_permanent_error() {
    let world = World::new();
    let (repo, exchange, server) = (world.repo("repo"), world.bare("exchange"), world.serve());
    let remote = (format!("{server}/repo"), format!("{server}/exchange"));
    for (url, exchange) in [(repo.url(), exchange.url()), remote] {
        let cache = world.cache_via(&url, &exchange);
        let error = cache.ensure(RUN, &[&id(&"1".repeat(40))]).unwrap_err();
        assert!(matches!(error, Error::CommitMissing { .. }), "{error}");
    }
}

#[test]
fn a_commit_in_the_cache_is_not_fetched_again() {
    let world = World::new();
    let repo = world.repo("repo");
    let cache = world.cache(&repo.url());
    let base = cache.pin(None).unwrap();
    let made = world.build(&cache, &base, "echo a > a");
    fs::remove_dir_all(repo.path()).unwrap();
    cache.ensure(RUN, &[&base, &made]).unwrap();
    assert_eq!(world.job(&cache, &made).agent.read("a"), "a\n");
}

#[test]
fn an_old_server_that_hands_out_only_refs_is_enough() {
    in_environment(
        |dir, command| {
            // Stands in for ssh, and like many servers does not pass on the protocol version.
            fs::write(dir.join("ssh"), "unset GIT_PROTOCOL; exec sh -c \"$2\"").unwrap();
            command.env("GIT_SSH_COMMAND", format!("sh {}/ssh", dir.display()));
            command.env("GIT_SSH_VARIANT", "simple");
        },
        |_| {
            let world = World::new();
            let repo = world.repo("repo");
            let url = format!("localhost:{}", repo.url());
            let job = world.start(&url);
            let first = world.build(&job.cache, &job.origin, "echo a > a");
            let second = world.build(&job.cache, &first, "echo b > b");
            job.cache.push(&second, RUN, "job").unwrap();
            repo.commit_file("later", "");
            assert_eq!(world.job(&world.cache(&url), &first).agent.read("a"), "a\n");
            assert_eq!(world.cache(&url).pin(Some(job.origin.as_str())).unwrap(), job.origin);
        },
    );
}

#[test]
fn what_a_killed_process_left_does_not_wedge_the_cache() {
    let world = World::new();
    let (repo, root) = (world.repo("repo"), world.path("caches"));
    let cache = Cache::open(&root, &repository(&repo.url(), None)).unwrap();
    cache.pin(None).unwrap();
    let store = store(&root);

    // Killed while it created the cache.
    fs::rename(store.path(), store.path().with_extension("new")).unwrap();
    Repo::at(store.path().with_extension("new")).sh("rm HEAD; touch config.lock");
    cache.pin(None).unwrap();

    // Killed while it fetched: the commit has arrived, and its files have not.
    let next = repo.commit_file("a", "a");
    let copy = format!("git -C '{}' cat-file commit {next}", repo.url());
    store.sh(&format!("{copy} | git hash-object -t commit -w --stdin"));
    store.write(&format!("refs/retake/{RUN}/{next}.lock"), "");
    store.sh("touch packed-refs.lock shallow.lock");
    assert_eq!(world.job(&cache, &id(&next)).agent.read("a"), "a");
    cache.delete_refs(RUN).unwrap();
    assert!(store.refs("refs/retake").is_empty());
}

#[test]
fn g3_sixteen_jobs_start_at_once_on_a_cold_cache() {
    let world = World::new();
    let repo = world.repo("repo");
    let start = std::sync::Barrier::new(16);
    std::thread::scope(|scope| {
        for n in 0..16 {
            let (world, repo, start) = (&world, &repo, &start);
            scope.spawn(move || {
                start.wait();
                let repository = repository(&repo.url(), None);
                let cache = Cache::open(&world.path("caches"), &repository).unwrap();
                let made = world.build(&cache, &cache.pin(None).unwrap(), &format!("echo {n} > n"));
                cache.push(&made, RUN, &format!("job-{n}")).unwrap();
            });
        }
    });
    for n in 0..16 {
        assert_eq!(repo.show(&format!("refs/retake/{RUN}/job-{n}"), "n"), n.to_string());
    }
}

#[test]
fn g5_clean_up_removes_nothing_that_a_checkout_or_a_landing_needs() {
    let world = World::new();
    let (repo, root) = (world.repo("repo"), world.path("caches"));
    let cache = Cache::open(&root, &repository(&repo.url(), None)).unwrap();
    let base = cache.pin(None).unwrap();
    let waiting = world.build(&cache, &base, "echo a > a");
    let job = world.job(&cache, &waiting);
    cache.delete_refs(RUN).unwrap();
    store(&root).sh("find objects -type f -exec touch -t 200001010000 {} +; git gc --quiet");
    assert_eq!(job.agent.show("HEAD", "a"), "a");
    cache.merge(&base, &waiting, "Land").unwrap();
}
