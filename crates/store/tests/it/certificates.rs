//! TLS and URL parameters against a real PostgreSQL, with `psql` as the judge of what should work.
//!
//! The certificates are made by `openssl`, as PostgreSQL's manual makes them.

use std::fs::{self, Permissions};
use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::process::Command;

use retake_store::{Database, Location};
use retake_testkit::{Postgres, find_program, skip};
use tempfile::TempDir;

const NEW_KEY: &str = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";

struct Site {
    server: Postgres,
    address: String,
    files: TempDir,
}

impl Site {
    /// Each test passes a `number` of its own, which gives it a loopback address.
    fn new(number: u8) -> Option<Self> {
        let [_, _, high, low] = std::process::id().to_be_bytes();
        let address = format!("127.{high}.{low}.{number}");
        let has_programs = ["openssl", "psql"].iter().all(|name| find_program(name).is_some());
        if !has_programs || TcpListener::bind((&*address, 5432)).is_err() {
            skip("openssl, psql and a free port for PostgreSQL");
            return None;
        }
        let site = Self { server: Postgres::start()?, address, files: TempDir::new().unwrap() };
        site.set("listen_addresses", &site.address);
        site.set("ssl", "on");
        Some(site)
    }

    fn set(&self, name: &str, value: &str) {
        self.server
            .sql(&self.server.url("postgres"), &format!("ALTER SYSTEM SET {name}='{value}'"));
    }

    fn openssl(&self, arguments: &str) {
        let mut openssl = Command::new("openssl");
        let output = openssl.args(arguments.split_whitespace()).current_dir(&self.files).output();
        assert!(output.as_ref().unwrap().status.success(), "{arguments}: {output:?}");
    }

    fn self_signed(&self, file: &str, name: &str, more: &str) {
        let files = format!("-keyout {file}.key -out {file}.crt");
        self.openssl(&format!("req -new -x509 {NEW_KEY} {files} -subj /CN={name} {more}"));
    }

    /// With no `extensions` it is of X.509 version 1, unless OpenSSL is 3.2 or later.
    fn issue(&self, authority: &str, name: &str, days: i32, extensions: &str) {
        self.openssl(&format!("req -new {NEW_KEY} -keyout db.key -out db.csr -subj /CN={name}"));
        fs::write(self.files.path().join("db.ext"), extensions).unwrap();
        let more = if extensions.is_empty() { "" } else { "-extfile db.ext" };
        let signer = format!("-CA {authority}.crt -CAkey {authority}.key -CAcreateserial");
        self.openssl(&format!("x509 -req -in db.csr -days {days} {signer} -out db.crt {more}"));
        self.serve("db");
    }

    fn serve(&self, file: &str) {
        let data = self.server.directory().join("data");
        for kind in ["crt", "key"] {
            let copy = data.join(format!("server.{kind}"));
            fs::copy(self.files.path().join(format!("{file}.{kind}")), &copy).unwrap();
            fs::set_permissions(&copy, Permissions::from_mode(0o600)).unwrap();
            chown(&copy, Some(data.metadata().unwrap().uid()), None).unwrap();
        }
        self.server.restart();
    }

    /// Whether `psql` connects to the host `db.example.test`, and why the store does not.
    fn connect(&self, parameters: &str) -> (bool, Option<String>) {
        let directory = format!("sslrootcert={}/", self.files.path().display());
        let parameters = parameters.replace("sslrootcert=", &directory);
        let address = &self.address;
        let url =
            format!("postgres://retake@db.example.test/postgres?hostaddr={address}&{parameters}");
        let mut psql = Command::new(find_program("psql").unwrap());
        psql.env_clear().env("HOME", self.files.path()).args(["-Xw", "-c", "SELECT", &url]);
        let refusal = url.parse::<Location>().and_then(Database::open).err();
        (psql.output().unwrap().status.success(), refusal.map(|error| error.to_string()))
    }

    #[track_caller]
    fn accepts(&self, parameters: &str) {
        assert_eq!(self.connect(parameters), (true, None), "{parameters}");
    }

    #[track_caller]
    fn refuses(&self, parameters: &str, why: &str) {
        let (psql_connects, refusal) = self.connect(parameters);
        let says_why = refusal.as_ref().is_some_and(|message| message.contains(why));
        assert!(!psql_connects && says_why, "{parameters}: {psql_connects}, {refusal:?}");
    }
}

#[test]
fn a_certificate_of_version_1_is_checked_as_far_as_the_mode_says() {
    let Some(site) = Site::new(251) else { return };
    site.self_signed("root", "root", "");
    site.self_signed("namesake", "root", "");
    site.issue("root", "db.example.test", 1, "");
    for version in ["TLSv1.2", "TLSv1.3"] {
        site.set("ssl_max_protocol_version", version);
        site.server.restart();
        site.accepts("sslmode=prefer");
        site.accepts("sslmode=require");
        site.accepts("sslmode=verify-full&sslrootcert=root.crt");
    }
    site.refuses("sslmode=verify-ca&sslrootcert=namesake.crt", "invalid peer certificate");

    site.issue("root", "another.example.test", 1, "");
    site.accepts("sslmode=verify-ca&sslrootcert=root.crt");
    site.refuses("sslmode=verify-full&sslrootcert=root.crt", "not valid for name");

    site.issue("root", "db.example.test", -1, "");
    site.accepts("sslmode=require");
    site.refuses("sslmode=verify-ca&sslrootcert=root.crt", "invalid peer certificate");
}

#[test]
fn a_self_signed_certificate_is_its_own_authority() {
    let Some(site) = Site::new(252) else { return };
    site.self_signed("own", "db.example.test", "");
    site.self_signed("namesake", "db.example.test", "");
    site.serve("own");
    for mode in ["require", "verify-ca", "verify-full"] {
        site.accepts(&format!("sslmode={mode}&sslrootcert=own.crt"));
        site.refuses(&format!("sslmode={mode}&sslrootcert=namesake.crt"), "peer certificate");
    }

    site.self_signed("own", "db.example.test", "-addext subjectAltName=DNS:another.example.test");
    site.serve("own");
    site.accepts("sslmode=verify-ca&sslrootcert=own.crt");
    site.refuses("sslmode=verify-full&sslrootcert=own.crt", "not valid for name");
}

#[test]
fn the_common_name_counts_only_where_nothing_else_names_or_limits_the_host() {
    let Some(site) = Site::new(253) else { return };
    let (full, leaf) = ("sslmode=verify-full&sslrootcert=root.crt", "basicConstraints=CA:FALSE");
    site.self_signed("root", "root", "");
    site.issue("root", "*.Example.test", 1, leaf);
    site.accepts(full);
    site.issue("root", "*.test", 1, leaf);
    site.refuses(full, "not valid for name");
    site.issue("root", "db.example.test", 1, "subjectAltName=DNS:another.example.test");
    site.refuses(full, "not valid for name");

    site.self_signed("root", "root", "-addext nameConstraints=permitted;DNS:elsewhere.test");
    for extensions in ["", leaf] {
        site.issue("root", "db.example.test", 1, extensions);
        site.refuses(full, "invalid peer certificate");
    }
}

#[test]
fn the_parameters_of_psql_are_understood() {
    let Some(site) = Site::new(254) else { return };
    site.self_signed("own", "db.example.test", "");
    site.set("ssl_max_protocol_version", "TLSv1.2");
    site.serve("own");
    for parameters in [
        "target_session_attrs=primary",
        "gssencmode=disable",
        "gssencmode=prefer&krbsrvname=postgres",
        "sslmode=allow",
        "ssl=true&sslcompression=0&sslsni=1",
        "sslmode=require&ssl_min_protocol_version=TLSv1.2",
        "sslmode=verify%2Dca&sslrootcert=own.crt",
        "client_encoding=UTF8&fallback_application_name=mine&keepalives_count=3",
    ] {
        site.accepts(parameters);
    }
    site.refuses("sslmode=require&ssl_min_protocol_version=TLSv1.3", "ProtocolVersion");
    site.refuses("gssencmode=require", "gssencmode");
}
