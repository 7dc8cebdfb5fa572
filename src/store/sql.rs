//! The little that the store asks of a database, so that each query is written once.

use async_trait::async_trait;
use uuid::Uuid;

use super::StoreError;
use crate::domain::ConversationId;

/// Applied in order, each once. A released one is never edited.
pub const MIGRATIONS: &[&str] = &[
    include_str!("migrations/0001_journal.sql"),
    include_str!("migrations/0002_tenancy.sql"),
    include_str!("migrations/0003_admin.sql"),
];

/// What a statement is for. Callers' reads have connections of their own, and on Postgres so has the lease.
#[derive(Clone, Copy)]
pub enum Workload {
    /// A read for a caller.
    Query,
    /// A commit, or a read that keeps the server running.
    System,
    /// A commit that must work on a full disk too.
    Deletion,
    Lease,
}

#[async_trait]
pub trait Database: Send + Sync {
    async fn read(&self, statement: Statement, workload: Workload) -> Result<Vec<Row>, StoreError>;

    /// Applies all or none, and returns once that is on disk.
    async fn write(&self, statements: Vec<Statement>, workload: Workload)
    -> Result<(), StoreError>;

    /// Removes what deleted rows have left in the database's own files, now or within a second.
    async fn scrub(&self) -> Result<(), StoreError> {
        Ok(())
    }

    /// As [`Self::scrub`], but it is done on return.
    async fn scrub_now(&self) -> Result<(), StoreError> {
        Ok(())
    }
}

/// The migrations that a database at `version` still needs.
pub fn pending_migrations(version: i64) -> Result<&'static [&'static str], StoreError> {
    let applied = usize::try_from(version).unwrap_or(usize::MAX);
    MIGRATIONS.get(applied..).ok_or_else(|| {
        StoreError::failed(format!(
            "the database has format {version}, and this turnwire knows only up to {}: upgrade it",
            MIGRATIONS.len()
        ))
    })
}

/// SQL with `$1` parameters, in which `{now}` is the database's clock in epoch milliseconds.
#[derive(Debug)]
pub struct Statement {
    pub sql: &'static str,
    pub params: Vec<Sql>,
}

impl Statement {
    pub fn text_bytes(&self) -> usize {
        self.params.iter().map(Sql::text_bytes).sum()
    }
}

macro_rules! sql {
    ($sql:expr $(, $param:expr)* $(,)?) => {
        $crate::store::sql::Statement { sql: $sql, params: vec![$($param.into()),*] }
    };
}
pub(super) use sql;

#[derive(Clone)]
pub enum Sql {
    Null,
    Int(i64),
    Text(String),
    Id(Uuid),
}

impl Sql {
    fn text_bytes(&self) -> usize {
        match self {
            Self::Text(text) => text.len(),
            _ => 0,
        }
    }
}

/// Postgres's client logs every parameter at debug level, and a text may be a message or a secret.
impl std::fmt::Debug for Sql {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Null => f.write_str("NULL"),
            Self::Int(number) => number.fmt(f),
            Self::Text(text) => write!(f, "<{} bytes>", text.len()),
            Self::Id(id) => id.fmt(f),
        }
    }
}

/// A row whose columns are taken from left to right.
pub struct Row(pub std::vec::IntoIter<Sql>);

impl Row {
    pub fn text_bytes(&self) -> u64 {
        self.0.as_slice().iter().map(Sql::text_bytes).sum::<usize>() as u64
    }

    pub fn take<T: FromSql>(&mut self) -> Result<T, StoreError> {
        let value = self.0.next().and_then(T::from_sql);
        value.ok_or_else(|| StoreError::failed("a stored value has an unexpected type"))
    }
}

pub trait FromSql: Sized {
    fn from_sql(value: Sql) -> Option<Self>;
}

macro_rules! column {
    ($type:ty, $variant:ident, $to:expr, $from:expr) => {
        impl From<$type> for Sql {
            fn from(value: $type) -> Self {
                Self::$variant($to(value))
            }
        }

        impl FromSql for $type {
            fn from_sql(value: Sql) -> Option<Self> {
                match value {
                    Sql::$variant(value) => $from(value),
                    _ => None,
                }
            }
        }
    };
}

column!(i64, Int, i64::from, Some);
column!(u32, Int, i64::from, |n| u32::try_from(n).ok());
column!(u64, Int, u64::cast_signed, |n| u64::try_from(n).ok());
column!(bool, Int, i64::from, |n| Some(n != 0));
column!(String, Text, String::from, Some);
column!(Uuid, Id, Uuid::from, Some);
column!(ConversationId, Id, |id: ConversationId| id.0, |id| Some(
    ConversationId(id)
));

impl From<&str> for Sql {
    fn from(value: &str) -> Self {
        Self::Text(value.to_owned())
    }
}

impl<T: Into<Sql>> From<Option<T>> for Sql {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

impl<T: FromSql> FromSql for Option<T> {
    fn from_sql(value: Sql) -> Option<Self> {
        match value {
            Sql::Null => Some(None),
            value => T::from_sql(value).map(Some),
        }
    }
}
