//! The database that replicas share.
//!
//! Nothing outlasts a transaction on a connection: no named statement, and no setting. So a pooler
//! in transaction mode may stand in between, and its other clients inherit nothing from us.

mod options;
mod pool;
mod schema;
mod tls;
mod verifier;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::BytesMut;
use deadpool_postgres::Object;
use futures_util::future::{BoxFuture, maybe_done};
use futures_util::{FutureExt, TryFutureExt, TryStreamExt};
use options::Options;
use pool::Pool;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{IsNull, ToSql, Type, to_sql_checked};

use super::StoreError;
use super::sql::{Database, Row, Sql, Statement, Workload};
use crate::fairness;

/// A link that has been cut gives no error, only silence.
const ANSWER_TIME: Duration = Duration::from_secs(4);
/// About what Postgres spends on a statement, and on a transaction around it. The time that it
/// takes to answer would also count the network, and other callers' work.
const STATEMENT_COST: Duration = Duration::from_micros(120);
/// A row or a commit that makes its connection's buffers too large to keep.
const LARGE_BYTES: usize = 2 << 20;
const CONNECT_TIME: Duration = Duration::from_secs(30);
const NOW: &str = "CAST(extract(epoch FROM clock_timestamp()) * 1000 AS BIGINT)";

pub struct Postgres {
    pool: Arc<Pool>,
    begin_read: Arc<str>,
    begin_write: Arc<str>,
}

impl Postgres {
    pub async fn connect(url: &str, connections: usize) -> Result<Self, StoreError> {
        let mut options = Options::read(url)?;
        let pool = tokio::task::spawn_blocking(move || {
            let (mode, tls) = tls::configure(&mut options)?;
            let mut config = options.into_config()?;
            config.ssl_mode(mode);
            Pool::new(config, tls, connections)
        });
        let pool = pool.await.map_err(StoreError::failed)??;
        let first = tokio::time::timeout(CONNECT_TIME, pool.connection()).await;
        let (mut client, _permit) =
            first.map_err(|_| StoreError::failed("Postgres does not answer"))??;
        let schema = schema::migrate(&mut client).await?;
        // A frozen replica must not hold its locks for longer than its lease.
        let begin = format!(
            "BEGIN; SET LOCAL search_path = {schema}; SET LOCAL idle_in_transaction_session_timeout = '3s'"
        );
        let limit = ANSWER_TIME.as_millis();
        Ok(Self {
            pool,
            begin_read: format!("{begin}; SET LOCAL statement_timeout = {limit}").into(),
            begin_write: format!("{begin}; SET LOCAL lock_timeout = {limit}").into(),
        })
    }

    async fn run(
        &self,
        begin: &Arc<str>,
        statements: Vec<Statement>,
        workload: Workload,
    ) -> Result<Vec<tokio_postgres::Row>, StoreError> {
        let limit = ANSWER_TIME + Duration::from_millis(2 * statements.len() as u64);
        fairness::charge(STATEMENT_COST * (statements.len() as u32 + 1));
        let begin = begin.clone();
        let sent: usize = statements.iter().map(Statement::text_bytes).sum();
        let was_large = move |rows: &Vec<tokio_postgres::Row>| {
            sent > LARGE_BYTES || rows.iter().any(|row| row.raw_size_bytes() > LARGE_BYTES)
        };
        let work = move |client| transaction(client, begin, statements);
        self.pool.run(workload, limit, work, was_large).await
    }
}

#[async_trait]
impl Database for Postgres {
    async fn read(&self, statement: Statement, workload: Workload) -> Result<Vec<Row>, StoreError> {
        let rows = self
            .run(&self.begin_read, vec![statement], workload)
            .await?;
        let bytes = rows.iter().map(|row| row.raw_size_bytes()).sum();
        fairness::pay_for_bytes(bytes).await;
        let decode_all = move || rows.iter().map(decode).collect();
        let decoding = fairness::blocking_if_large(bytes as u64, decode_all);
        decoding.await.map_err(StoreError::failed)?
    }

    async fn write(
        &self,
        statements: Vec<Statement>,
        workload: Workload,
    ) -> Result<(), StoreError> {
        self.run(&self.begin_write, statements, workload)
            .await
            .map(drop)
    }
}

/// Takes one round trip. After a failed statement, the `COMMIT` rolls back.
async fn transaction(
    client: Arc<Object>,
    begin: Arc<str>,
    statements: Vec<Statement>,
) -> Result<Vec<tokio_postgres::Row>, StoreError> {
    let command = |sql| client.batch_execute(sql).map_ok(|()| Vec::new()).boxed();
    let mut requests = vec![command(&begin)];
    requests.extend(statements.iter().map(|statement| query(&client, statement)));
    requests.push(command("COMMIT"));
    let mut requests: Vec<_> = requests.into_iter().map(maybe_done).collect();
    // A request is sent when its future is first polled, so each is polled once, in order.
    for request in &mut requests {
        let _ = request.now_or_never();
    }
    let (mut rows, mut first_error) = (Vec::new(), None);
    for mut request in requests {
        (&mut request).await;
        match std::pin::Pin::new(&mut request).take_output() {
            Some(Ok(more)) => rows.extend(more),
            Some(Err(error)) => first_error = first_error.or(Some(error)),
            None => {}
        }
    }
    first_error.map_or(Ok(rows), |error| Err(error.into()))
}

fn query<'a>(
    client: &'a Object,
    statement: &'a Statement,
) -> BoxFuture<'a, Result<Vec<tokio_postgres::Row>, tokio_postgres::Error>> {
    let typed = |param: &'a Sql| match param {
        // Postgres infers this type from the statement.
        Sql::Null => (param, Type::UNKNOWN),
        Sql::Int(_) => (param, Type::INT8),
        Sql::Text(_) => (param, Type::TEXT),
        Sql::Id(_) => (param, Type::UUID),
    };
    let params: Vec<_> = statement.params.iter().map(typed).collect();
    Box::pin(async move {
        let sql = statement.sql.replace("{now}", NOW);
        client
            .query_typed_raw(&sql, params)
            .await?
            .try_collect()
            .await
    })
}

fn decode(row: &tokio_postgres::Row) -> Result<Row, StoreError> {
    let values = row.columns().iter().enumerate().map(|(index, column)| {
        let value = match *column.type_() {
            Type::INT8 => row.try_get::<_, Option<_>>(index)?.map(Sql::Int),
            Type::UUID => row.try_get::<_, Option<_>>(index)?.map(Sql::Id),
            _ => row.try_get::<_, Option<_>>(index)?.map(Sql::Text),
        };
        Ok(value.unwrap_or(Sql::Null))
    });
    Ok(Row(values
        .collect::<Result<Vec<_>, StoreError>>()?
        .into_iter()))
}

impl ToSql for Sql {
    fn to_sql(
        &self,
        kind: &Type,
        out: &mut BytesMut,
    ) -> Result<IsNull, Box<dyn std::error::Error + Sync + Send>> {
        match self {
            Self::Null => Ok(IsNull::Yes),
            Self::Int(number) => number.to_sql_checked(kind, out),
            Self::Id(id) => id.to_sql_checked(kind, out),
            // Postgres cannot store a NUL. Messages keep theirs, escaped inside JSON.
            Self::Text(text) if text.contains('\0') => {
                text.replace('\0', "\u{fffd}").to_sql_checked(kind, out)
            }
            Self::Text(text) => text.to_sql_checked(kind, out),
        }
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

impl From<tokio_postgres::Error> for StoreError {
    fn from(error: tokio_postgres::Error) -> Self {
        match error.as_db_error() {
            Some(refusal) if *refusal.code() == SqlState::UNIQUE_VIOLATION => Self::Conflict,
            Some(refusal) if *refusal.code() == SqlState::FOREIGN_KEY_VIOLATION => Self::Gone,
            Some(refusal) if *refusal.code() == SqlState::NOT_NULL_VIOLATION => Self::Gone,
            // The error's detail may quote a row, and so a user's text.
            Some(refusal) => Self::failed(refusal.message()),
            None => with_causes(&error),
        }
    }
}

fn with_causes(error: &dyn std::error::Error) -> StoreError {
    let innermost = std::iter::successors(Some(error), |error| error.source()).last();
    StoreError::failed(innermost.unwrap_or(error))
}
