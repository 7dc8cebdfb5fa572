//! Our reading of a Postgres URL, tried beside `psql`'s.

use std::process::Stdio;

use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

use super::Cluster;
use super::own_postgres::Postgres;
use crate::support::*;

/// As the Postgres manual makes them. Without extensions, this OpenSSL may write version 1.
const CERTIFICATES: &str = "
    new='openssl req -newkey rsa:2048 -nodes'
    for ca in ca other; do $new -x509 -subj /CN=$ca -keyout $ca.key -out $ca.crt; done
    $new -x509 -subj /CN=localhost -keyout self.key -out self.crt
    $new -x509 -subj /CN=db -keyout v3.key -out v3.crt -CA ca.crt -CAkey ca.key \
        -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:localhost
    for pair in v1:localhost client:holder; do
        $new -subj /CN=${pair#*:} -keyout ${pair%:*}.key |
            openssl x509 -req -CA ca.crt -CAkey ca.key -set_serial 7 -out ${pair%:*}.crt
    done
    chmod 644 client.key
    printf 'hostssl all holder all cert\\nhost all secretive all scram-sha-256\\nhost all all all trust\\n' >data/pg_hba.conf";

/// The server's certificate, the URL after `postgres://`, a variable, and whether it connects.
#[rustfmt::skip]
const CASES: &[(&str, &str, &str, bool)] = &[
    ("v3", "postgres@localhost/DB?sslmode=verify-full&sslrootcert=DIR/ca.crt", "", true),
    ("v3", "postgres@127.0.0.1/DB?sslmode=verify-full&sslrootcert=DIR/ca.crt", "", false),
    ("v3", "postgres@127.0.0.1/DB?sslmode=verify-ca&sslrootcert=DIR/ca.crt", "", true),
    ("v3", "postgres@127.0.0.1/DB?sslmode=verify-ca&sslrootcert=DIR/other.crt", "", false),
    ("v3", "postgres@127.0.0.1/DB?sslmode=require&sslrootcert=DIR/ca.crt", "", true),
    ("v3", "postgres@127.0.0.1/DB?sslmode=require", "PGSSLROOTCERT=DIR/other.crt", false),
    ("v3", "postgres@localhost/DB", "PGSSLMODE=verify-full", false),
    ("v3", "postgres@localhost/DB?sslmode=require", "PGSSLMODE=verify-full", true),
    ("v3", "holder@localhost/DB?sslmode=require", "", false),
    ("v3", "holder@localhost/DB?sslmode=require&sslcert=DIR/client.crt&sslkey=KEY", "", true),
    ("v3", "secretive:p%40ss?@localhost/DB?channel_binding=require&gssencmode=disable", "", true),
    ("v3", "secretive@localhost/DB", "PGPASSWORD=p@ss?", true),
    ("v3", "secretive@localhost/DB", "", false),
    ("v3", "/DB?host=127.0.0.1&user=postgres&keepalives_count=3", "", true),
    ("v3", "postgres@localhost/DB?pgbouncer=true", "", false),
    ("v1", "postgres@localhost/DB?sslmode=require", "", true),
    ("v1", "postgres@localhost/DB?sslmode=verify-full&sslrootcert=DIR/ca.crt", "", true),
    ("v1", "postgres@127.0.0.1/DB?sslmode=verify-full&sslrootcert=DIR/ca.crt", "", false),
    ("v1", "postgres@localhost/DB?sslmode=verify-ca&sslrootcert=DIR/other.crt", "", false),
    ("self", "postgres@localhost/DB?sslmode=verify-full&sslrootcert=DIR/self.crt", "", true),
    ("self", "postgres@127.0.0.1/DB?sslmode=verify-full&sslrootcert=DIR/self.crt", "", false),
    ("self", "postgres@localhost/DB?sslmode=verify-ca&sslrootcert=DIR/ca.crt", "", false),
];

async fn starts(mut server: Command) -> bool {
    let mut server = server.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(server.stdout.take().unwrap()).lines();
    within_patience("a start or a refusal", lines.next_line())
        .await
        .unwrap()
        .is_some()
}

#[tokio::test]
#[ignore = "needs real parts"]
async fn a_url_connects_exactly_when_psql_does() {
    let postgres = Postgres::new();
    postgres.shell(CERTIFICATES);
    // psql wants a key that only its own user can read.
    let key = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&key, std::fs::read(postgres.path("client.key")).unwrap()).unwrap();
    postgres.start("");
    let cluster = Cluster::on(&postgres.url(), Setup::demo()).await;
    let roles = "CREATE ROLE holder LOGIN SUPERUSER; CREATE ROLE secretive LOGIN SUPERUSER PASSWORD 'p@ss?'";
    super::own_postgres::ask(&super::own_postgres::connect(&postgres.url()).await, roles).await;
    let database = cluster.database_url().rsplit('/').next().unwrap();
    let fill_in = |text: &str| {
        let text = text
            .replace("DB", database)
            .replace("DIR/", postgres.path("").to_str().unwrap());
        text.replace("KEY", key.path().to_str().unwrap())
    };

    for cases in CASES.chunk_by(|a, b| a.0 == b.0) {
        let name = cases[0].0;
        // Both versions of TLS are tried, as they check the handshake's signature differently.
        let version = if name == "self" { "TLSv1.2" } else { "TLSv1.3" };
        postgres.start(&format!(
            "-c ssl=on -c ssl_cert_file=../{name}.crt -c ssl_key_file=../{name}.key -c ssl_ca_file=../ca.crt -c ssl_max_protocol_version={version}"
        ));
        for (_, url, variable, connects) in cases {
            let (url, variable) = (fill_in(&format!("postgres://{url}")), fill_in(variable));
            let port = postgres.port.to_string();
            let variables = variable
                .split_once('=')
                .into_iter()
                .chain([("PGPORT", &*port)]);
            let mut psql = Command::new(format!("{}/psql", part("TEST_POSTGRES_BIN")));
            psql.env_clear()
                .env("HOME", postgres.path(""))
                .envs(variables.clone());
            let theirs = psql.args(["-wc", "SELECT 1", &url]).output().await.unwrap();
            let mut ours = cluster
                .member()
                .env("TURNWIRE_DATABASE_URL", &url)
                .command();
            ours.envs(variables);
            let outcomes = (theirs.status.success(), starts(ours).await);
            assert_eq!(
                outcomes,
                (*connects, *connects),
                "{name}: {url} {variable} {theirs:?}"
            );
        }
    }
    let unknown = format!("{}?pgbouncer=true", cluster.database_url());
    let refusal = cluster
        .member()
        .env("TURNWIRE_DATABASE_URL", &unknown)
        .refusal();
    assert_holds(refusal.await, "the option `pgbouncer`");
}
