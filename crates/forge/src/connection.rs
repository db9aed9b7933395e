//! One repository, as one token reaches it.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::{Duration, Instant};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use retake_core::plan::{ForgeKind, Plan, PullRequest, is_commit_id};
use retake_git::{Hosted, LocalRepo, Login, Repository};

use crate::error::{Error, Result, unless, unusable};
use crate::forges::{self, Forge, Pull, Remark, Thread, User};
use crate::http::probe;
use crate::text::marks;
use crate::tokens::Keyring;
use crate::{Address, Config};

/// For how many polls somebody who lacked write access is not asked about again.
const OUTSIDER_POLLS: u32 = 30;

pub(crate) struct Connection {
    pub forge: Box<dyn Forge>,
    pub kind: ForgeKind,
    pub address: Address,
    token: String,
    poll: Duration,
    account: OnceCell<Option<String>>,
    /// When each was last found to lack write access.
    outsiders: RefCell<BTreeMap<i64, Instant>>,
    /// Pull requests as they are, for as long as [`Self::news`] keeps up with them.
    pulls: RefCell<BTreeMap<u64, Pull>>,
    /// Whether [`Self::news`] has been asked yet.
    has_news: Cell<bool>,
}

/// The connections of one thread, which keep what they have learnt between passes.
#[derive(Default)]
pub(crate) struct Connections(Vec<Rc<Connection>>);

impl Connections {
    /// The connection with the token that `keyring` has now.
    pub fn to(
        &mut self,
        config: &Config,
        keyring: &Keyring,
        address: Address,
        kind: Option<ForgeKind>,
    ) -> Result<Rc<Connection>> {
        let (named, address) =
            keyring.recognise(&address).map_or((None, address), |(k, a)| (Some(k), a));
        let known = self.0.iter().find(|it| it.address == address).map(|it| it.kind);
        let kind = kind.or(named).or(known).map_or_else(|| forges::guess(&address), Ok)?;
        let token = keyring.token(kind, &address)?;
        let is_it =
            |it: &&Rc<Connection>| (it.kind, &it.address, &it.token) == (kind, &address, &token);
        if let Some(found) = self.0.iter().find(is_it) {
            return Ok(found.clone());
        }
        let (forge, poll) = (forges::connect(kind, &address, &token), config.poll);
        let (account, outsiders, pulls, has_news) = Default::default();
        let new = Rc::new(Connection {
            forge,
            kind,
            address,
            token,
            poll,
            account,
            outsiders,
            pulls,
            has_news,
        });
        // One that nothing holds any more had a token that has been replaced.
        self.0.retain(|it| Rc::strong_count(it) > 1);
        self.0.push(new.clone());
        Ok(new)
    }
}

/// The forge's repository for a run's `repo`: that itself, or its remote if it is on this machine.
pub(crate) fn address_of(config: &Config, repo: &str) -> Result<Address> {
    let Some(path) = retake_git::local_path(repo) else { return repo.parse() };
    if config.tokens.personal.is_none() {
        return Err(unusable(
            "on a shared server, `repo` must be the repository's URL on its forge",
        ));
    }
    let remote = LocalRepo::discover(&path)?.map(|repo| repo.remote_url()).transpose()?.flatten();
    let remote =
        remote.ok_or_else(|| unusable(format!("{repo} has no remote `origin`: add one")))?;
    remote.parse().map_err(|error| unusable(format!("the remote of {repo} is no forge's: {error}")))
}

/// Finds, with this process's tokens, whatever would keep a plan's pull request from being opened.
pub fn check_access(config: &Config, namespace: &str, plan: &Plan) -> Result<(), Error> {
    let (Some(repo), Some(options)) = (&plan.repo, &plan.pull_request) else { return Ok(()) };
    let (keyring, address) = (config.tokens.keyring(namespace, None)?, address_of(config, repo)?);
    let connection = Connections::default().to(config, &keyring, address, options.forge)?;
    let repository = Repository { url: repo.clone(), exchange: None, identity: None };
    let hosted = connection.hosted(config, namespace, &repository)?;
    let start = plan.base.as_deref().filter(|base| is_commit_id(base));
    let start = start.map(|start| hosted.cache().pin(Some(start))).transpose()?;
    let base = connection.check(&hosted, options, plan.followed_branch())?;
    match (start, hosted.tips([&base])?) {
        (Some(start), [Some(tip)]) if !hosted.is_ancestor(&start, &tip)? => Err(unpushed(&base)),
        _ => Ok(()),
    }
}

pub(crate) fn unpushed(base: &str) -> Error {
    unusable(format!(
        "the run starts from commits that {base} lacks on the forge, and a pull request would have \
         them too: push them first"
    ))
}

impl Connection {
    /// A cache of a run's repository that reaches the forge too.
    pub fn hosted(&self, config: &Config, namespace: &str, of: &Repository) -> Result<Hosted> {
        let root = config.directory.join("git").join(namespace);
        Ok(Hosted::open(&root, of, &self.address.clone_url(), self.login())?)
    }

    /// A person's token goes with any name, but an app's or an OAuth token needs these.
    fn login(&self) -> Login {
        let name = if self.kind == ForgeKind::Github { "x-access-token" } else { "oauth2" };
        let authorization = format!("Basic {}", STANDARD.encode(format!("{name}:{}", self.token)));
        Login { origin: self.address.origin.clone(), authorization }
    }

    /// Finds whether the token may do all that a pull request takes. Returns the branch to merge into,
    /// for a run that started from `followed`.
    pub fn check(&self, hosted: &Hosted, options: &PullRequest, followed: &str) -> Result<String> {
        let address = &self.address;
        let lacks = |what: &str, error| match error {
            Error::Refused(403 | 404, said) => {
                unusable(format!("the token may not {what} {address}: {said}"))
            }
            other => other,
        };
        let default = self.forge.default_branch().map_err(|error| lacks("read", error))?;
        self.account().map_err(|error| lacks("read its own account on", error))?;
        let pushing = format!("{}/info/refs?service=git-receive-pack", address.clone_url());
        match probe(&pushing, Some(&self.login().authorization))?.0 {
            200 => {}
            status @ (429 | 500..) => {
                return Err(Error::Later(format!("{address} answers {status}")));
            }
            _ => return Err(unusable(format!("the token may not push to {address}"))),
        }
        self.forge
            .try_permissions(&default)
            .map_err(|it| lacks("open and discuss pull requests in", it))?;
        let followed = Some(followed.trim_start_matches("origin/")).filter(|it| *it != "HEAD");
        let base = options.base.as_deref().or(followed).unwrap_or(&default);
        match hosted.tips([base])? {
            [Some(_)] => Ok(base.to_owned()),
            [None] => Err(unusable(format!(
                "{address} has no branch {base}: push it, or name another as `base` in `pull_request`"
            ))),
        }
    }

    fn account(&self) -> Result<Option<&str>> {
        if self.account.get().is_none() {
            let _ = self.account.set(self.forge.account()?);
        }
        Ok(self.account.get().and_then(Option::as_deref))
    }

    /// Whether this is a person with write access. Nobody else starts or steers anything.
    pub fn trusts(&self, user: &User) -> Result<bool> {
        let refused = self.outsiders.borrow().get(&user.id).map(Instant::elapsed);
        if user.is_bot || refused.is_some_and(|since| since < self.poll * OUTSIDER_POLLS) {
            return Ok(false);
        }
        let may_write = self.forge.may_write(user)?;
        if !may_write {
            self.outsiders.borrow_mut().insert(user.id, Instant::now());
        }
        Ok(may_write)
    }

    /// All that was said, oldest first.
    pub fn remarks(&self, thread: Thread) -> Result<Vec<Remark>> {
        let mut remarks = self.forge.remarks(thread)?;
        remarks.sort_by_key(|remark| (remark.time, remark.number));
        Ok(remarks)
    }

    /// Those that Retake wrote, each with its mark. Anybody can copy a mark, but not its author.
    pub fn own<'a>(&self, remarks: &'a [Remark]) -> Result<Vec<(&'a str, &'a Remark)>> {
        let account = self.account()?;
        let is_own = |it: &&Remark| account.map_or(it.author.is_bot, |own| it.author.login == own);
        Ok(remarks
            .iter()
            .filter(is_own)
            .filter_map(|it| Some((marks::of(&it.body)?, it)))
            .collect())
    }

    /// Has exactly one comment with this mark, which says `text`. `remarks` are the thread's, and are
    /// kept up to date. Two replicas may both post it, and then each deletes the later one.
    pub fn say_once(
        &self,
        (thread, remarks): (Thread, &mut Vec<Remark>),
        below: Option<&Remark>,
        mark: &str,
        text: &str,
    ) -> Result<()> {
        let body = marks::with(mark, text);
        if !self.own(remarks)?.iter().any(|(found, _)| *found == mark) {
            self.forge.say(thread, below, &body)?;
            *remarks = self.remarks(thread)?;
        }
        let mut marked = self.own(remarks)?.into_iter().filter(|(found, _)| *found == mark);
        let first = marked.next();
        for (_, twin) in marked {
            unless(&[404], self.forge.delete(thread, twin))?;
        }
        match first.filter(|(_, it)| it.body.replace('\r', "").trim() != body) {
            Some((_, outdated)) => self.forge.edit(thread, outdated, &body),
            None => Ok(()),
        }
    }

    /// A pull request, which costs no request if it has not changed lately.
    pub fn pull(&self, number: u64) -> Result<Pull> {
        // A new process is about to look at them all.
        if !self.has_news.get() {
            self.news()?;
        }
        if let Some(known) = self.pulls.borrow().get(&number) {
            return Ok(known.clone());
        }
        let pull = self.forge.pull(number)?;
        self.pulls.borrow_mut().insert(number, pull.clone());
        Ok(pull)
    }

    /// Has a pull request read again when it is next wanted.
    pub fn forget(&self, number: u64) {
        self.pulls.borrow_mut().remove(&number);
    }

    /// The pull requests that have changed since it was last asked. One request covers them all.
    pub fn news(&self) -> Result<Vec<u64>> {
        let recent = self.forge.recent_pulls()?;
        self.has_news.set(true);
        let mut known = self.pulls.borrow_mut();
        let is_new = |pull: &&Pull| known.get(&pull.number) != Some(pull);
        let mut changed: Vec<_> = recent.iter().filter(is_new).map(|pull| pull.number).collect();
        // Unless the page reaches back to what is known, more may have changed than it holds.
        if recent.last().is_some_and(|oldest| is_new(&oldest)) {
            changed.extend(std::mem::take(&mut *known).into_keys());
        }
        known.extend(recent.into_iter().map(|pull| (pull.number, pull)));
        Ok(changed)
    }
}
