//! Reads a `postgres://` URL and the `PG*` variables as `psql` does, so that a provider's URL works
//! as it is given. No error quotes a value, which may be a password.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;
use tokio_postgres::Config;

use crate::store::StoreError;

/// The variable that gives each option when the URL does not.
const VARIABLES: [(&str, &str); 15] = [
    ("host", "PGHOST"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("options", "PGOPTIONS"),
    ("application_name", "PGAPPNAME"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    ("sslmode", "PGSSLMODE"),
    ("sslnegotiation", "PGSSLNEGOTIATION"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
];

/// With these, the system closes a connection to a host that has vanished.
const DEFAULTS: [(&str, &str); 5] = [
    ("application_name", "turnwire"),
    ("connect_timeout", "4"),
    ("keepalives_idle", "15"),
    ("keepalives_interval", "5"),
    ("tcp_user_timeout", "15000"),
];

/// Connection options under libpq's names.
pub struct Options(BTreeMap<String, String>);

impl Options {
    pub fn read(url: &str) -> Result<Self, StoreError> {
        let malformed = || StoreError::failed("expected postgres://USER:PASSWORD@HOST/DATABASE");
        let mut options = parse_url(url).ok_or_else(malformed)?;
        let variables = VARIABLES.map(|(name, variable)| (name, std::env::var(variable).ok()));
        let defaults = DEFAULTS.map(|(name, value)| (name, Some(value.to_owned())));
        for (name, value) in variables.into_iter().chain(defaults) {
            if let Some(value) = value.filter(|value| !value.is_empty()) {
                options.entry(name.to_owned()).or_insert(value);
            }
        }
        Ok(Self(options))
    }

    pub fn take(&mut self, name: &str) -> Option<String> {
        self.0.remove(name)
    }

    /// Refuses, by its name, any option that was not taken and that the client cannot honour.
    pub fn into_config(self) -> Result<Config, StoreError> {
        let mut settings = String::new();
        for (name, value) in &self.0 {
            let (our_name, value) = match (name.as_str(), value.as_str()) {
                // The client behaves this way anyhow.
                ("gssencmode", "disable" | "prefer")
                | ("sslcompression" | "fallback_application_name" | "client_encoding", _)
                | ("sslsni", "1") => continue,
                ("keepalives_count", count) => ("keepalives_retries", count),
                ("target_session_attrs", "primary") => ("target_session_attrs", "read-write"),
                option => option,
            };
            let quoted = value.replace('\\', "\\\\").replace('\'', "\\'");
            let setting = format!("{our_name}='{quoted}' ");
            if setting.parse::<Config>().is_err() {
                return Err(StoreError::failed(format!(
                    "the option `{name}` is not supported, or its value is wrong"
                )));
            }
            settings += &setting;
        }
        settings.parse().map_err(StoreError::failed)
    }
}

/// The `url` crate cannot do this: there may be several hosts, and `?` or `#` in the password.
fn parse_url(url: &str) -> Option<BTreeMap<String, String>> {
    let rest = url.strip_prefix("postgres://");
    let rest = rest.or_else(|| url.strip_prefix("postgresql://"))?;
    let has_credentials = |(credentials, _): &(&str, &str)| !credentials.contains('/');
    let (credentials, rest) = rest
        .split_once('@')
        .filter(has_credentials)
        .unwrap_or(("", rest));
    let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (addresses, database) = rest.split_once('/').unwrap_or((rest, ""));
    let (hosts, ports): (Vec<_>, Vec<_>) = addresses.split(',').map(host_and_port).unzip();
    let (hosts, ports) = (hosts.join(","), ports.join(","));
    let mut pairs = vec![
        ("user", user),
        ("password", password),
        ("host", &hosts),
        ("port", &ports),
        ("dbname", database),
    ];
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        pairs.push(match pair.split_once('=')? {
            ("ssl", "true") => ("sslmode", "require"),
            pair => pair,
        });
    }
    let mut options = BTreeMap::new();
    for (name, value) in pairs.into_iter().filter(|(_, value)| !value.is_empty()) {
        if !name.bytes().all(|c| c.is_ascii_alphabetic() || c == b'_') {
            return None;
        }
        let value = percent_decode_str(value).decode_utf8().ok()?;
        options.insert(name.to_owned(), value.into_owned());
    }
    Some(options)
}

fn host_and_port(address: &str) -> (&str, &str) {
    let split = address.rsplit_once(':').filter(|_| !address.ends_with(']'));
    let (host, port) = split.unwrap_or((address, ""));
    (host.trim_matches(['[', ']']), port)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn config(url: &str) -> Config {
        Options(parse_url(url).unwrap()).into_config().unwrap()
    }

    #[test]
    fn several_hosts_and_a_raw_password_are_read_as_libpq_does() {
        let config = config("postgresql://u:a?b#+@[::1]:1,db/app?tcp_user_timeout=1500");
        assert_eq!(config.get_password(), Some(&b"a?b#+"[..]));
        assert_eq!(config.get_ports(), [1, 5432]);
        assert_eq!(
            config.get_hosts()[0],
            tokio_postgres::config::Host::Tcp("::1".into())
        );
        assert_eq!(
            config.get_tcp_user_timeout(),
            Some(&Duration::from_millis(1500))
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_password_arrives_whole(password in "[ -~é]{1,20}") {
            let encoded = utf8_percent_encode(&password, NON_ALPHANUMERIC);
            let config = config(&format!("postgres://u:{encoded}@db/app"));
            prop_assert_eq!(config.get_password(), Some(password.as_bytes()));
            prop_assert_eq!(config.get_dbname(), Some("app"));
        }
    }
}
