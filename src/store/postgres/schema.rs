//! Finds the schema that holds our tables, and brings them up to date.

use tokio_postgres::Client;
use tokio_postgres::error::SqlState;

use crate::store::StoreError;
use crate::store::sql::pending_migrations;

const MIGRATION_LOCK: i64 = i64::from_be_bytes(*b"turnwire");

/// The first of these: where our tables already are on the search path, the schema that the URL
/// names, a schema of our own, and for a role that cannot make one, the role's default.
const FIND_SCHEMA: &str = "
    SELECT name, to_regnamespace(name) IS NOT NULL FROM quote_ident(COALESCE(
        (SELECT nspname::text FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
         WHERE pg_class.oid = to_regclass('entries_by_key')),
        (SELECT current_schema()::text FROM pg_settings WHERE name = 'search_path' AND source = 'client'),
        (SELECT 'turnwire' WHERE to_regnamespace('turnwire') IS NOT NULL
                              OR has_database_privilege(current_database(), 'CREATE')),
        current_schema()::text,
        'turnwire')) AS name";

/// Gives the schema's name, quoted. Replicas that start together take turns here, and all but the
/// first find nothing to do.
pub async fn migrate(client: &mut Client) -> Result<String, StoreError> {
    let change = client.transaction().await?;
    let begin = format!(
        "SET LOCAL client_min_messages = warning; SET LOCAL statement_timeout = 0;
         SET LOCAL idle_in_transaction_session_timeout = '10s';
         SELECT pg_advisory_xact_lock({MIGRATION_LOCK})"
    );
    change.batch_execute(&begin).await?;
    let found = change.query_typed_one(FIND_SCHEMA, &[]).await?;
    let (schema, exists): (String, bool) = (found.try_get(0)?, found.try_get(1)?);
    let explain = |error: tokio_postgres::Error| match error.as_db_error() {
        Some(refusal) if is_about_the_place(refusal.code()) => StoreError::failed(format!(
            "cannot keep our tables in the schema {schema}: {}. Run `CREATE SCHEMA turnwire AUTHORIZATION <this role>` as the database's owner",
            refusal.message()
        )),
        _ => error.into(),
    };
    if !exists {
        let create = format!("CREATE SCHEMA {schema}");
        change.batch_execute(&create).await.map_err(explain)?;
    }
    change
        .batch_execute(&format!("SET LOCAL search_path = {schema}"))
        .await?;
    let is_new = change.query_typed_one("SELECT to_regclass('entries_by_key') IS NULL", &[]);
    if is_new.await?.try_get(0)? {
        let create = "CREATE TABLE migrations (version BIGINT PRIMARY KEY)";
        change.batch_execute(create).await.map_err(explain)?;
    }
    let latest = change.query_typed_one("SELECT COALESCE(MAX(version), 0) FROM migrations", &[]);
    let version: i64 = latest.await?.try_get(0)?;
    for (migration, reached) in pending_migrations(version)?.iter().zip(version + 1..) {
        let migration = migration.replace("{id}", "UUID").replace("{by_key}", "");
        let migration = migration.replace("{json}", "JSON");
        change.batch_execute(&migration).await.map_err(explain)?;
        change
            .batch_execute(&format!("INSERT INTO migrations VALUES ({reached})"))
            .await?;
    }
    change.commit().await?;
    Ok(schema)
}

fn is_about_the_place(code: &SqlState) -> bool {
    [SqlState::DUPLICATE_TABLE, SqlState::INSUFFICIENT_PRIVILEGE].contains(code)
}
