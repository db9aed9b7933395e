//! The clocks in a sandbox's SQLite database, which a test moves instead of sleeping.

use std::time::Duration;

use diesel::connection::SimpleConnection;
use diesel::sql_types::BigInt;
use diesel::{Connection, RunQueryDsl, SqliteConnection};
use retake_proto::time::{now, to_micros};

use super::{PATIENCE, Sandbox, eventually};

/// Jobs are named by their id alone, so the sandbox must have only one run.
pub struct Clocks(SqliteConnection);

impl Clocks {
    pub fn of(sandbox: &Sandbox) -> Self {
        let file = sandbox.data_dir().join("retake.db");
        let mut connection = SqliteConnection::establish(file.to_str().unwrap()).unwrap();
        connection.set_busy_timeout(PATIENCE);
        Self(connection)
    }

    /// The length of the lease of the job's executor.
    pub fn lease_of(&mut self, job: u32) -> Duration {
        let lease = self.number(&format!("lease FROM executors WHERE {}", runs(job)));
        Duration::from_micros(lease.try_into().unwrap())
    }

    pub fn lease_holds(&mut self, job: u32) -> bool {
        let holders = format!("executors, service_clock WHERE {}", runs(job));
        self.number(&format!("count(*) FROM {holders} AND lease_end > elapsed")) == 1
    }

    /// Leaves the job's executor a microsecond, which the next sweep has to count.
    pub fn use_up_lease_of(&mut self, job: u32) {
        let end = "min(lease_end, (SELECT elapsed + 1 FROM service_clock))";
        self.run(&format!("UPDATE executors SET lease_end = {end} WHERE {}", runs(job)));
    }

    /// Waits until the service clock has started, which takes a job and a sweep.
    pub fn await_first_sweep(&mut self) {
        eventually("the first sweep", || self.number("count(sweep_time) FROM service_clock") == 1);
    }

    /// By the wall clock.
    pub fn since_last_sweep(&mut self) -> Duration {
        let last = self.number("sweep_time FROM service_clock");
        Duration::from_micros((to_micros(&now()) - last).try_into().unwrap_or(0))
    }

    /// Makes it as if `time` had passed since anything was stored. The store is in no transaction
    /// during `first`, which may therefore freeze it.
    ///
    /// A store also remembers its last sweep. The service clock, with all that is measured on it, is
    /// set back too, so that the store finds as much time to count by its memory as by its tables.
    pub fn let_pass(&mut self, time: Duration, first: impl FnOnce()) {
        let time = time.as_micros();
        self.run("BEGIN IMMEDIATE");
        first();
        self.run(&format!(
            "UPDATE service_clock SET elapsed = elapsed - {time}, sweep_time = sweep_time - {time};
             UPDATE executors
             SET lease_end = lease_end - {time}, heartbeat_time = heartbeat_time - {time};
             UPDATE jobs SET deadline = deadline - {time};
             COMMIT"
        ));
    }

    fn run(&mut self, script: &str) {
        self.0.batch_execute(script).unwrap();
    }

    fn number(&mut self, query: &str) -> i64 {
        diesel::dsl::sql::<BigInt>(&format!("SELECT {query}")).get_result(&mut self.0).unwrap()
    }
}

/// The condition that an executor runs this job.
fn runs(job: u32) -> String {
    format!("executors.id IN (SELECT executor_id FROM jobs WHERE job_id = {job})")
}
