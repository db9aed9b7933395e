//! The sandbox of one command, from its making until the command has ended.

use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use retake_core::plan::{Host, Sandbox};
use retake_home::environment::MARK;
use retake_home::files;

use crate::agents::Agent;
use crate::handover::Order;
use crate::home::Home;
use crate::logins::Logins;
use crate::machine::Means;
use crate::places::{Access, Places};
use crate::proxy::Proxy;
use crate::variables::{self, Variables};
use crate::{Refusal, Terms, advice, bubblewrap, system, user};

/// Claude Code has a variable of its own for this.
const TEMPORARY_VARIABLES: [&str; 4] = ["TMPDIR", "TMP", "TEMP", "CLAUDE_CODE_TMPDIR"];

/// What a supervisor knows of the sandbox that one command needs.
#[derive(Debug)]
pub struct Request<'a> {
    /// The executor's.
    pub terms: &'a Terms,
    /// The sandbox that is in force under those terms.
    pub sandbox: &'a Sandbox,
    /// The `retake` that the job runs from.
    pub retake: &'a Path,
    /// For an agent, the words that start it.
    pub agent: Option<&'a str>,
    /// The job's own places, which are open even inside those that the terms close.
    pub writable: Vec<PathBuf>,
    /// Likewise, for reading.
    pub readable: Vec<PathBuf>,
    /// The user's clone, which is no part of the system even if it lies in it.
    pub clone: Option<PathBuf>,
    /// Where the command's home directory is kept.
    pub home: PathBuf,
    /// Where its tools' caches are kept.
    pub caches: PathBuf,
    /// A directory for its temporary files and for the link that is its `HOME`. Builds remember
    /// that path, so it should last as long as they do.
    pub scratch: PathBuf,
}

/// A sandbox that is ready for its command.
pub struct Enclosure {
    means: Means,
    retake: PathBuf,
    places: Places,
    home_link: PathBuf,
    temporary: PathBuf,
    agent: Option<Agent>,
    /// Those that the command inherits, and those that lead it to its own places.
    variables: Variables,
    withheld: Vec<String>,
    withheld_settings: Vec<String>,
    /// The plan's, if it limits them.
    hosts: Option<Vec<Host>>,
    proxy: Option<Proxy>,
    _logins: Logins,
}

impl Enclosure {
    /// Makes the command's directories, and settles what it may reach. No other command that could
    /// write in its home or its scratch directory may be running.
    pub fn new(request: &Request<'_>) -> io::Result<Self> {
        let Request { terms, sandbox, scratch, .. } = request;
        let is_able = terms.machine.isolation() >= sandbox.isolation();
        let Some(means) = terms.machine.means.clone().filter(|_| is_able) else {
            let message =
                format!("this executor cannot enforce `sandbox`: {}", terms.machine.lacks());
            return Err(io::Error::new(ErrorKind::Unsupported, message));
        };
        let (home_link, temporary) = (scratch.join("home"), scratch.join("tmp"));
        let own = [&request.home, &request.caches, &temporary];
        own.iter().try_for_each(|dir| files::create_dir(dir))?;
        files::remove(&home_link)?;
        symlink(&request.home, &home_link).map_err(files::on("create", &home_link))?;

        let (mut places, mut home) = (Places::default(), Home::new(&request.home));
        let mut agent = request.agent.map(Agent::started_by);
        system::open_system(&mut places);
        request.clone.iter().chain([&user::home()]).for_each(|dir| places.hide(dir));
        open_for_plan(sandbox, &mut places, &mut home)?;
        system::open_toolchains(&mut places);
        let withheld_settings = home.add_toolchains(&mut places)?;
        agent.iter_mut().try_for_each(|agent| agent.move_in(&mut home, &mut places))?;
        let logins = Logins::lend(agent.iter().flat_map(Agent::logins), &mut home)?;
        home.add_caches(&request.caches)?;

        terms.closed.iter().for_each(|path| places.close(path));
        request.writable.iter().chain(own).for_each(|path| places.open(path, Access::Write));
        let readable = request.readable.iter().map(PathBuf::as_path);
        readable.chain([request.retake, &home_link]).for_each(|it| places.open(it, Access::Read));

        let (mut variables, withheld) = variables::inherit(|name| {
            sandbox.env.iter().any(|it| name == &**it) || agent.iter().any(|it| it.owns(name))
        });
        let seen_as =
            if means == Means::Landlock { &*temporary } else { bubblewrap::TEMPORARY.as_ref() };
        variables.extend(TEMPORARY_VARIABLES.map(|name| (name.into(), seen_as.into())));
        variables.insert("HOME".into(), home_link.clone().into());
        // Java takes neither directory from those variables.
        let (home, temporary_dir) = (home_link.display(), seen_as.display());
        let java = variables.entry("JAVA_TOOL_OPTIONS".into()).or_default();
        java.push(format!(r#" -Duser.home="{home}" -Djava.io.tmpdir="{temporary_dir}""#));
        java.push(sandbox.network.as_ref().map(|_| Proxy::java_options()).unwrap_or_default());
        Ok(Self {
            means,
            retake: request.retake.to_owned(),
            places,
            home_link,
            temporary,
            agent,
            variables,
            withheld,
            withheld_settings,
            hosts: sandbox.network.clone(),
            proxy: None,
            _logins: logins,
        })
    }

    /// The variables and files of settings that the command lacks, since they seem to hold credentials.
    pub fn withheld(&self) -> Vec<String> {
        [&self.withheld[..], &self.withheld_settings].concat()
    }

    /// Starts `command` inside, in a process group of its own, with these as its standard streams.
    /// The variables that were set on it are its own, whatever they hold.
    pub fn spawn(&mut self, command: &Command, streams: [OwnedFd; 3]) -> io::Result<Child> {
        let mut variables = self.variables.clone();
        for (name, value) in command.get_envs() {
            match value {
                Some(value) => variables.insert(name.into(), value.into()),
                None => variables.remove(name),
            };
        }
        self.proxy = self.hosts.clone().map(|mut hosts| {
            hosts.extend(self.model_hosts(command, &variables));
            variables.extend(Proxy::variables().into_iter().map(|(a, b)| (a.into(), b.into())));
            Proxy::new(hosts)
        });
        let dir = command.get_current_dir().unwrap_or("/".as_ref());
        self.find_program(command.get_program().as_ref(), dir, &variables)?;

        let (mut confine, landlock) = match &self.means {
            Means::Bubblewrap(bwrap) => {
                let mut confine =
                    bubblewrap::command(bwrap, &self.places, &self.temporary, self.proxy.is_some());
                confine.arg(&self.retake);
                (confine, None)
            }
            Means::Landlock => {
                let trees = |access| self.places.whole_trees(access);
                (Command::new(&self.retake), Some((trees(Access::Read), trees(Access::Write))))
            }
        };
        // By the mark, its processes are found even if the supervisor is killed.
        confine.arg("confine").env_clear().envs(variables.get_key_value(OsStr::new(MARK)));
        let order = Order {
            program: command.get_program().into(),
            args: command.get_args().map(OsString::from).collect(),
            dir: dir.into(),
            variables: variables.into_iter().collect(),
            landlock,
            ports: self.proxy.iter().flat_map(Proxy::ports).collect(),
        };
        let (child, listeners) = order.give(confine, streams)?;
        self.proxy.as_mut().map_or(Ok(()), |proxy| proxy.serve(listeners)).map(|()| child)
    }

    /// What the command was refused, as far as is known. `failure` is what it said, if it failed.
    pub fn refusals(&self, failure: Option<&str>) -> Vec<Refusal> {
        let chatter: Vec<_> = self.agent.iter().flat_map(Agent::chatter).collect();
        let mut hosts: Vec<_> = self.proxy.iter().flat_map(Proxy::refused).collect();
        hosts.retain(|(host, port)| !chatter.iter().any(|it| it.allows(host, *port)));
        let name =
            |(host, port)| if matches!(port, 80 | 443) { host } else { format!("{host}:{port}") };
        let mut refusals: Vec<_> = hosts.into_iter().map(name).map(Refusal::Host).collect();
        refusals.dedup();
        if let Some(said) = failure {
            refusals.extend(advice::paths_in(said, &self.places, &self.home_link));
            let missed = self.withheld.iter().filter(|name| said.contains(*name));
            refusals.extend(missed.cloned().map(Refusal::Variable));
        }
        refusals
    }

    /// Another program's address, such as a database's, may be among the inherited variables.
    fn model_hosts(&self, command: &Command, variables: &Variables) -> Vec<Host> {
        let Some(agent) = &self.agent else { return Vec::new() };
        let is_its_own =
            |name: &OsStr| agent.owns(name) || command.get_envs().any(|it| it.0 == name);
        let all = variables.iter().map(|(name, value)| (name.as_os_str(), value.as_os_str()));
        agent.hosts(all.filter(|(name, _)| is_its_own(name)))
    }

    /// Fails as starting `program` would, and says so if the sandbox is the cause.
    fn find_program(&self, program: &Path, dir: &Path, variables: &Variables) -> io::Result<()> {
        let program = if program.components().count() > 1 { &dir.join(program) } else { program };
        let path = variables.get(OsStr::new("PATH")).cloned().unwrap_or_default();
        let found = files::executables(program, &path).into_iter();
        let found: Vec<_> = found.filter_map(|file| file.canonicalize().ok()).collect();
        if found.iter().any(|file| self.places.at(file) > Access::None) {
            return Ok(());
        }
        let hidden = found.first().ok_or(ErrorKind::NotFound)?.display();
        let message =
            format!("the sandbox hides {hidden}. Add its directory to `read` in `sandbox`");
        Err(io::Error::new(ErrorKind::PermissionDenied, message))
    }
}

/// Opens the plan's own paths. Those in the user's home are in the command's too.
fn open_for_plan(sandbox: &Sandbox, places: &mut Places, home: &mut Home) -> io::Result<()> {
    for (paths, access) in [(&sandbox.write, Access::Write), (&sandbox.read, Access::Read)] {
        let mut paths: Vec<_> = paths.iter().map(|path| user::expand(path)).collect();
        paths.sort();
        for path in paths.iter().filter(|path| path.exists()) {
            places.open(path, access);
            path.strip_prefix(user::home()).map_or(Ok(()), |part| home.link(part, path))?;
        }
    }
    Ok(())
}
