//! A PostgreSQL server of a test's own.
//!
//! A small shell script, the keeper, owns the server and its directory, and takes orders on its
//! standard input. When that closes, even because the test was killed, it removes both.

#![expect(clippy::expect_used, reason = "a server that cannot be had fails the test")]

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, OnceLock};

use crate::{find_program, skip};

/// `$1` is the directory of PostgreSQL's programs. Each order is answered with one line.
const KEEPER: &str = r#"
trap '' HUP INT PIPE
trap exit TERM
bin=$1 server=
# Not in TMPDIR: a socket's path must be short, and the server's user must be able to reach it.
dir=$(mktemp -d /tmp/retake-postgres.XXXXXX) || exit
exec 2>>"$dir/log"

init() {
    "$bin/initdb" -D "$dir/data" -U retake -A trust -E UTF8 --locale=C --no-sync "$@" >&2 &&
        printf '%s\n' fsync=off "listen_addresses=''" >>"$dir/data/postgresql.conf"
}
start() {
    # It refuses to start while a process of the killed server is still on its way out.
    for attempt in 1 2 3 4 5 6 7 8 9 10; do
        "$bin/postgres" -D "$dir/data" -k "$dir" \
            -c max_connections=300 -c shared_buffers=32MB -c dynamic_shared_memory_type=mmap \
            </dev/null >&2 &
        server=$! polls=0
        while kill -0 "$server"; do
            "$bin/pg_isready" -q -h "$dir" -U retake -d postgres && return
            [ $((polls += 1)) -lt 3000 ] || return
            sleep 0.02
        done
        server=
        sleep 0.2
    done
    return 1
}
crash() {
    [ -n "$server" ] || return 0
    kill -STOP "$server"
    kill -KILL $(ps -A -o pid= -o ppid= | awk -v parent="$server" '$2 == parent { print $1 }') "$server"
    wait "$server"
    server=
}
clean() {
    crash
    # A killed server leaves its shared memory segment behind.
    ipcrm -m "$(awk 'NR == 7 { print $2 }' "$dir/data/postmaster.pid")"
    rm -rf "$dir" || { sleep 1; rm -rf "$dir"; }
}
trap clean EXIT

echo "$dir"
while read -r order; do
    case $order in
        # A default collation that is not bytewise, as on most real servers.
        init) init --locale-provider=icu --icu-locale=en || init ;;
        start) start ;;
        crash) crash ;;
    esac && echo done || echo failed
done
"#;

/// A PostgreSQL server that listens only on a Unix socket, and ends with this value or process.
///
/// It does not sync, so it survives being killed but not a power cut.
pub struct Postgres {
    programs: PathBuf,
    directory: PathBuf,
    keeper: Mutex<Keeper>,
    databases: AtomicU32,
}

impl Postgres {
    /// Starts a server. Without PostgreSQL on this machine, says that the test is skipped.
    pub fn start() -> Option<Self> {
        let server = find_programs().map(Self::start_from);
        server.or_else(skipped)
    }

    /// One server for all of this process's tests that do not kill it.
    pub fn shared() -> Option<&'static Self> {
        static SHARED: OnceLock<Option<Postgres>> = OnceLock::new();
        SHARED.get_or_init(|| find_programs().map(Self::start_from)).as_ref().or_else(skipped)
    }

    fn start_from(programs: PathBuf) -> Self {
        let mut keeper = Keeper::spawn(&programs);
        let directory = keeper.answer().into();
        let server = Self { programs, directory, keeper: keeper.into(), databases: 0.into() };
        server.order("init");
        server.order("start");
        server
    }

    /// Has it sync every commit from now on, as a benchmark needs.
    pub fn make_durable(&self) {
        self.sql(&self.url("postgres"), "ALTER SYSTEM SET fsync = on");
        self.restart();
    }

    /// Creates an empty database, and returns its URL.
    pub fn create_database(&self) -> String {
        let name = format!("test_{}", self.databases.fetch_add(1, Ordering::Relaxed));
        self.sql(&self.url("postgres"), &format!("CREATE DATABASE {name}"));
        self.url(&name)
    }

    /// The URL of a database, which need not exist.
    pub fn url(&self, database: &str) -> String {
        format!("postgres://retake@/{database}?host={}", self.directory.display())
    }

    /// Runs SQL in the database at `url`, and returns its rows, with `|` between columns.
    pub fn sql(&self, url: &str, script: &str) -> String {
        let mut psql = Command::new(self.programs.join("psql"));
        psql.env_clear().args(["-XAtq", "-v", "ON_ERROR_STOP=1", "-d", url, "-c", script]);
        let output = psql.output().expect("psql starts");
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).trim_end().to_owned()
    }

    /// The directory that holds the server's socket, data and log.
    pub fn directory(&self) -> &Path {
        &self.directory
    }

    /// Ends the server and all its processes with SIGKILL.
    pub fn kill(&self) {
        self.order("crash");
    }

    /// Kills the server if it runs, starts it on the same data, and waits until it is ready.
    pub fn restart(&self) {
        self.kill();
        self.order("start");
    }

    fn order(&self, order: &str) {
        let mut keeper = self.keeper.lock().expect("no earlier order failed");
        let orders = keeper.process.stdin.as_mut().expect("the keeper has a pipe");
        writeln!(orders, "{order}").expect("the keeper is alive");
        let log = || std::fs::read_to_string(self.directory.join("log")).unwrap_or_default();
        assert!(keeper.answer() == "done", "PostgreSQL did not {order}:\n{}", log());
    }
}

struct Keeper {
    process: Child,
    answers: BufReader<ChildStdout>,
}

impl Keeper {
    fn spawn(programs: &Path) -> Self {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", KEEPER, "postgres-keeper"]).arg(programs).current_dir("/");
        command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        // In a group of its own, it outlives a signal to the test's group, and can clean up.
        command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped());
        if rustix::process::geteuid().is_root() {
            // PostgreSQL refuses to run as root.
            command.uid(id_of_nobody("-u")).gid(id_of_nobody("-g"));
        }
        let mut process = command.spawn().expect("sh starts");
        let answers = BufReader::new(process.stdout.take().expect("the keeper has a pipe"));
        Self { process, answers }
    }

    fn answer(&mut self) -> String {
        let mut line = String::new();
        self.answers.read_line(&mut line).expect("the keeper answers");
        line.trim_end().to_owned()
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        // This closes its input first.
        let _ = self.process.wait();
    }
}

fn skipped<T>() -> Option<T> {
    skip("PostgreSQL's server programs");
    None
}

fn id_of_nobody(which: &str) -> u32 {
    let id = first_line(Command::new("id").args([which, "nobody"]));
    id.and_then(|id| id.parse().ok()).expect("there is a user called nobody")
}

/// The directory of `initdb` and `postgres`.
fn find_programs() -> Option<PathBuf> {
    let on_path = find_program("initdb").and_then(|initdb| initdb.canonicalize().ok());
    let on_path = on_path.and_then(|initdb| Some(initdb.parent()?.to_owned()));
    let configured = first_line(Command::new("pg_config").arg("--bindir")).map(PathBuf::from);
    let versions = std::fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let mut debian: Vec<_> = versions.map(|version| version.path().join("bin")).collect();
    debian.sort();
    let mut candidates = on_path.into_iter().chain(configured).chain(debian.into_iter().rev());
    let needed = ["initdb", "postgres", "psql", "pg_isready"];
    candidates.find(|directory| needed.iter().all(|program| directory.join(program).is_file()))
}

fn first_line(command: &mut Command) -> Option<String> {
    let output = command.output().ok()?;
    String::from_utf8(output.stdout).ok()?.lines().next().map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, Instant};

    use super::*;

    const HOLD_SERVER: &str = "RETAKE_TEST_HOLD_SERVER";

    #[test]
    fn a_killed_server_comes_back_with_its_data_and_leaves_nothing_when_dropped() {
        let Some(server) = Postgres::start() else { return };
        let url = server.create_database();
        server.sql(&url, "CREATE TABLE kept AS SELECT 7");
        server.restart();
        assert_eq!(server.sql(&url, "SELECT * FROM kept"), "7");

        let directory = server.directory().to_owned();
        drop(server);
        assert!(!directory.exists());
    }

    #[test]
    fn a_server_does_not_outlive_a_test_that_is_killed() {
        let Some(programs) = find_programs().or_else(skipped) else { return };
        if std::env::var_os(HOLD_SERVER).is_some() {
            let server = Postgres::start_from(programs);
            eprintln!("{}", server.directory().display());
            std::io::stdin().read_line(&mut String::new()).unwrap();
            return;
        }
        let mut test = Command::new(std::env::current_exe().unwrap());
        test.args(["--exact", "--nocapture", std::thread::current().name().unwrap()]);
        test.env(HOLD_SERVER, "1").stdin(Stdio::piped()).stdout(Stdio::null());
        let mut test = test.stderr(Stdio::piped()).spawn().unwrap();
        let said = BufReader::new(test.stderr.take().unwrap()).lines().next().unwrap().unwrap();
        let directory = Path::new(&said);
        let pid = std::fs::read_to_string(directory.join("data/postmaster.pid")).unwrap();
        let pid = rustix::process::Pid::from_raw(pid.lines().next().unwrap().parse().unwrap());

        test.kill().unwrap();
        test.wait().unwrap();

        let deadline = Instant::now() + Duration::from_secs(60);
        while directory.exists() || rustix::process::test_kill_process(pid.unwrap()).is_ok() {
            assert!(Instant::now() < deadline, "the server or its directory is still there");
            std::thread::sleep(Duration::from_millis(10));
        }
    }
}
