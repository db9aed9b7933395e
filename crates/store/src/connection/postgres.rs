//! The PostgreSQL driver: an asynchronous connection that runs on the caller's thread.

use std::ops::ControlFlow;
use std::time::Duration;

use diesel::pg::Pg;
use diesel::query_builder::{AstPass, Query, QueryFragment, QueryId};
use diesel::result::Error;
use diesel::sql_types::Untyped;
use diesel::{QueryResult, deserialize};
use diesel_async::async_connection_wrapper::AsyncConnectionWrapper;
use diesel_async::{AsyncConnectionCore, AsyncPgConnection, SimpleAsyncConnection};
use futures::TryStreamExt;
use tokio::runtime::{Builder, Runtime};
use tokio::time::timeout;
use tokio_postgres::Config;

use super::{Failure, migrations};
use crate::error::with_causes;
use crate::tls::Tls;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Keepalives do not notice a server that is frozen while its machine still answers.
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(60);

/// - A store that freezes in a transaction must not hold its locks against the others.
/// - Every statement has an index. A plan that was cached while a table was empty must use it too.
/// - What is acknowledged must be on disk, whatever the server's default.
const SETTINGS: &str = "
    SET idle_in_transaction_session_timeout = '10s';
    SET enable_seqscan = off;
    SET jit = off;
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off';";

/// Held until the connection closes. The number is `retake` in ASCII.
const LOCK_MIGRATIONS: &str = "SELECT pg_advisory_lock(125780069804901)";
/// Held until the transaction ends.
pub(super) const LOCK_TURN: &str = "SELECT pg_advisory_xact_lock(125780069804902)";

/// The checks in a commit rely on each statement seeing all that was committed before it.
pub(super) const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED";

type Row = <AsyncPgConnection as AsyncConnectionCore>::Row<'static, 'static>;

pub(crate) struct Postgres {
    connection: AsyncPgConnection,
    runtime: LocalRuntime,
}

impl Postgres {
    pub(super) fn connect(config: &Config, tls: &Tls) -> Result<Self, Failure> {
        let config = with_defaults(config.clone());
        let tls = tls.connector().map_err(Failure::Broken)?;
        let runtime = LocalRuntime::new()?;
        // The driver's own timeout is for each host, and does not cover logging in.
        let hosts = config.get_hosts().len().max(1) as u32;
        let limit = config.get_connect_timeout().unwrap_or(&CONNECT_TIMEOUT).saturating_mul(hosts);
        let connection = runtime.finish(limit, async {
            let failed = |error: &dyn std::error::Error| Failure::Broken(with_causes(error));
            let (client, socket) = config.connect(tls).await.map_err(|error| failed(&error))?;
            check_encoding(socket.parameter("server_encoding").unwrap_or("UTF8"))?;
            let connecting = AsyncPgConnection::try_from_client_and_connection(client, socket);
            let mut connection = connecting.await.map_err(|error| failed(&error))?;
            connection.batch_execute(SETTINGS).await.map_err(classify)?;
            Ok(connection)
        })?;
        Ok(Self { connection, runtime })
    }
}

fn with_defaults(mut config: Config) -> Config {
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(CONNECT_TIMEOUT);
    }
    if config.get_tcp_user_timeout().is_none() {
        config.tcp_user_timeout(Duration::from_secs(20));
    }
    if config.get_keepalives_idle() == Config::new().get_keepalives_idle() {
        config.keepalives_idle(Duration::from_secs(10));
    }
    if config.get_keepalives_interval().is_none() {
        config.keepalives_interval(Duration::from_secs(5));
    }
    if config.get_application_name().is_none() {
        config.application_name("retake-store");
    }
    config
}

fn check_encoding(encoding: &str) -> Result<(), Failure> {
    match encoding {
        "UTF8" | "SQL_ASCII" => Ok(()),
        _ => Err(Failure::Incompatible(format!(
            "has the encoding {encoding}, which cannot hold every text; create it with UTF8"
        ))),
    }
}

/// Brings the tables up to date, on a connection of its own.
pub(super) fn migrate(config: &Config, tls: &Tls) -> Result<(), Failure> {
    let Postgres { mut connection, runtime } = Postgres::connect(config, tls)?;
    runtime.finish(Duration::from_secs(3600), async {
        connection.batch_execute(LOCK_MIGRATIONS).await.map_err(classify)?;
        let migrating = tokio::task::spawn_blocking(|| {
            let mut connection = AsyncConnectionWrapper::<AsyncPgConnection>::from(connection);
            migrations::run(&mut connection, migrations::POSTGRES)
        });
        migrating.await.map_err(|error| Failure::Rejected(error.to_string()))?
    })
}

impl Postgres {
    pub(super) fn run(&mut self, script: &str) -> Result<(), Failure> {
        let running = async { self.connection.batch_execute(script).await.map_err(classify) };
        self.runtime.finish(STATEMENT_TIMEOUT, running)
    }

    pub(super) fn execute(&mut self, statement: &dyn QueryFragment<Pg>) -> Result<usize, Failure> {
        let statement = Erased { statement, always_prepared: true };
        self.runtime.finish(STATEMENT_TIMEOUT, async {
            self.connection.execute_returning_count(statement).await.map_err(classify)
        })
    }

    pub(super) fn for_each(
        &mut self,
        statement: &dyn QueryFragment<Pg>,
        visit: &mut dyn FnMut(&Row) -> deserialize::Result<ControlFlow<()>>,
    ) -> Result<(), Failure> {
        let statement = Erased { statement, always_prepared: false };
        self.runtime.finish(STATEMENT_TIMEOUT, async {
            let mut rows = self.connection.load(statement).await.map_err(classify)?;
            while let Some(row) = rows.try_next().await.map_err(classify)? {
                if visit(&row).map_err(Failure::unreadable_row)?.is_break() {
                    break;
                }
            }
            Ok(())
        })
    }
}

/// A statement without its type, so that the asynchronous code is compiled once for all of them.
struct Erased<'a> {
    statement: &'a dyn QueryFragment<Pg>,
    always_prepared: bool,
}

impl Query for Erased<'_> {
    type SqlType = Untyped;
}

/// With no static id, diesel caches a statement by its text.
impl QueryId for Erased<'_> {
    type QueryId = ();
    const HAS_STATIC_QUERY_ID: bool = false;
}

impl QueryFragment<Pg> for Erased<'_> {
    fn walk_ast<'b>(&'b self, out: AstPass<'_, 'b, Pg>) -> QueryResult<()> {
        self.statement.walk_ast(out)
    }

    fn is_safe_to_cache_prepared(&self, backend: &Pg) -> QueryResult<bool> {
        Ok(self.always_prepared || self.statement.is_safe_to_cache_prepared(backend)?)
    }
}

fn classify(error: Error) -> Failure {
    let Error::DatabaseError(_, details) = error else {
        return Failure::Rejected(error.to_string());
    };
    let message = details.message().to_owned();
    let Some(state) = details.sqlstate().map(|state| state.to_string()) else {
        return Failure::Broken(message);
    };
    match state.as_bytes() {
        [b'4', b'0', ..] => Failure::Deadlock,
        // Data exceptions, violated constraints and exceeded limits.
        [b'2', b'2' | b'3', ..] | [b'5', b'4', ..] => Failure::Rejected(message),
        // After a failover, say, only a new connection reaches the server that can write.
        _ => Failure::Broken(message),
    }
}

/// A runtime with no thread of its own, which may be dropped inside another.
struct LocalRuntime(Option<Runtime>);

impl LocalRuntime {
    fn new() -> Result<Self, Failure> {
        let runtime = Builder::new_current_thread().enable_io().enable_time().build();
        Ok(Self(Some(runtime.map_err(|error| Failure::Broken(error.to_string()))?)))
    }

    fn finish<T>(
        &self,
        limit: Duration,
        work: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        let in_time =
            |runtime: &Runtime| runtime.block_on(async { timeout(limit, work).await.ok() });
        let late = || Err(Failure::Broken(format!("it did not answer within {limit:?}")));
        self.0.as_ref().and_then(in_time).unwrap_or_else(late)
    }
}

impl Drop for LocalRuntime {
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}
