//! The parameters of a PostgreSQL URL. The driver knows only some of those that `psql` does.

use percent_encoding::percent_decode_str;

use crate::tls::{Tls, TlsParameters};

/// Gives the URL as the driver can read it, and what it asks of TLS.
///
/// A parameter is dropped only if that weakens nothing. The driver refuses any that is unknown.
pub(crate) fn translate(url: &str) -> Result<(String, Tls), &'static str> {
    // A password may hold a question mark.
    let (credentials, place) = url.split_at(url.find('@').unwrap_or(0));
    let (place, parameters) = place.split_once('?').unwrap_or((place, ""));
    let (mut tls, mut kept) = (TlsParameters::default(), Vec::new());
    for parameter in parameters.split('&').filter(|parameter| !parameter.is_empty()) {
        let (name, encoded) = parameter.split_once('=').unwrap_or((parameter, ""));
        let value = percent_decode_str(encoded).decode_utf8_lossy().into_owned();
        match (name, value.as_str()) {
            ("sslmode", _) => tls.mode = Some(value),
            ("ssl", "true") | ("requiressl", "1") => {
                tls.mode.get_or_insert_with(|| "require".into());
            }
            ("sslrootcert", _) => tls.root = Some(value),
            ("ssl_min_protocol_version", _) => tls.min_version = Some(value),
            ("ssl_max_protocol_version", _) => tls.max_version = Some(value),
            ("sslsni", _) => tls.hides_host = value == "0",
            ("sslcert" | "sslkey" | "sslpassword", _) => {
                return Err("client certificates are not supported; log in with a password");
            }

            // A primary that cannot write is of no use to a store either.
            ("target_session_attrs", "primary") => {
                kept.push("target_session_attrs=read-write".into());
            }
            ("target_session_attrs", "standby" | "prefer-standby") => {
                return Err("a store must write; set its target_session_attrs to primary");
            }
            ("keepalives_count", _) => kept.push(format!("keepalives_retries={encoded}")),
            // Of two with one name, the later counts.
            ("fallback_application_name", _) => {
                kept.insert(0, format!("application_name={encoded}"));
            }

            ("gssencmode", "require") => {
                return Err(
                    "GSSAPI is not supported; in place of gssencmode, set sslmode=verify-full",
                );
            }
            // The driver never uses GSSAPI, compression or a client certificate, and always UTF-8.
            ("gssencmode", "disable" | "prefer")
            | ("sslcertmode", "disable" | "allow")
            | ("requiressl", "0")
            | ("gsslib" | "gssdelegation" | "krbsrvname", _)
            | ("sslcompression" | "client_encoding", _) => {}

            _ => kept.push(parameter.to_owned()),
        }
    }
    Ok((format!("{credentials}{place}?{}", kept.join("&")), tls.try_into()?))
}
