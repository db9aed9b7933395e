//! Database URLs.

use retake_store::Location;

#[test]
fn a_location_is_shown_without_its_password() {
    let postgres = r#"the PostgreSQL database "runs" at db:5432"#;
    for (url, shown) in [
        ("postgres://me:secret@db/runs", postgres),
        ("postgresql://db:5432/runs?user=me&password=secret&sslmode=disable", postgres),
        ("sqlite:/data/retake.db", "the SQLite database /data/retake.db"),
        ("sqlite:///data/retake.db", "the SQLite database /data/retake.db"),
    ] {
        let location: Location = url.parse().unwrap();
        assert_eq!([format!("{location}"), format!("{location:?}")], [shown; 2]);
    }
}

#[test]
fn a_bad_url_is_refused_with_the_fix_and_without_its_password() {
    for (url, fix) in [
        ("mysql://me:secret@db/runs", "sqlite:PATH"),
        ("sqlite:", "names no file"),
        ("postgres://me:secret@/runs", "names no host"),
        ("postgres://me:top@secret@db/runs", "%40"),
        ("postgres://db/runs?password=top@secret", "%40"),
        ("postgres://me:secret@db:port/runs", "`port`"),
        ("postgres://me:secret@db/runs?sslmode=strict", "verify-full"),
        ("postgres://me:secret@db/runs?sslmode=verify-ca", "needs sslrootcert"),
        ("postgres://me:secret@db/runs?user=me&sslrootcert=ca.crt", "add sslmode=verify-full"),
        ("postgres://me:secret@db/runs?gssencmode=require", "sslmode=verify-full"),
        ("postgres://me:secret@db/runs?target_session_attrs=standby", "primary"),
        ("postgres://me:secret@db/runs?ssl_min_protocol_version=2", "TLSv1.3"),
        ("postgres://me@db/runs?sslcert=me.crt&sslpassword=secret", "log in with a password"),
        ("postgres://me:secret@db/runs?sslcrl=revoked.crl", "`sslcrl`"),
    ] {
        let message = url.parse::<Location>().unwrap_err().to_string();
        assert!(message.contains(fix) && !message.contains("secret"), "{url}: {message}");
    }
}

#[test]
fn a_name_that_is_special_to_sqlite_is_a_plain_file() {
    let location: Location = "sqlite::memory:".parse().unwrap();
    assert!(location.to_string().ends_with("/:memory:"));
}
