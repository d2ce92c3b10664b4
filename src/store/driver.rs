//! The seam between the SQL, which is written once, and a database.

use super::Changes;
use crate::time::Time;

pub type Result<T> = std::result::Result<T, Error>;

/// The store could not do what was asked. After a write, its outcome is unknown.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub String);

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self(format!("a stored record is not readable: {error}"))
    }
}

/// Where connections come from.
pub trait Backend: Send + Sync {
    fn connect(&self) -> Result<Box<dyn Driver>>;
}

/// One connection. Parameters are written `$1`, `$2` and so on.
pub trait Driver: Send {
    fn execute(&mut self, sql: &str, params: &[Param]) -> Result<u64>;

    /// Inside a write transaction, may wait to be sent with the next statement, and then fails the whole transaction.
    fn defer(&mut self, sql: &str, params: &[Param]) -> Result<()> {
        self.execute(sql, params).map(drop)
    }

    fn query(&mut self, sql: &str, params: &[Param], each: &mut dyn FnMut(&dyn Row) -> Result<()>) -> Result<()>;

    /// Runs several statements that define tables.
    fn define(&mut self, sql: &str) -> Result<()>;

    /// Whether a daemon is serving from this database. On SQLite, the data folder's lock has ruled that out.
    fn is_in_use(&mut self) -> Result<bool> {
        Ok(false)
    }

    /// Starts a transaction that no other writer can overlap. Gives the database's time, if it has its own clock.
    fn begin_write(&mut self) -> Result<Option<Time>>;

    /// Tells any other replicas of the changes, if the commit succeeds.
    fn commit(&mut self, changes: Option<&Changes>) -> Result<()>;
}

#[derive(Debug, Clone, Copy)]
pub enum Param<'a> {
    Int(Option<i64>),
    Text(Option<&'a str>),
}

pub trait Row {
    fn optional_int(&self, column: usize) -> Result<Option<i64>>;

    fn optional_text(&self, column: usize) -> Result<Option<&str>>;

    fn int(&self, column: usize) -> Result<i64> {
        self.optional_int(column)?.ok_or_else(|| missing(column))
    }

    fn text(&self, column: usize) -> Result<&str> {
        self.optional_text(column)?.ok_or_else(|| missing(column))
    }

    fn time(&self, column: usize) -> Result<Time> {
        self.int(column).map(Time)
    }

    fn optional_string(&self, column: usize) -> Result<Option<String>> {
        Ok(self.optional_text(column)?.map(str::to_owned))
    }
}

impl dyn Row + '_ {
    pub fn parsed<T: std::str::FromStr>(&self, column: usize) -> Result<T> {
        let text = self.text(column)?;
        text.parse().map_err(|_| Error(format!("a stored value is not supported: {text}")))
    }

    pub fn json<T: serde::de::DeserializeOwned>(&self, column: usize) -> Result<T> {
        Ok(serde_json::from_str(self.text(column)?)?)
    }
}

fn missing(column: usize) -> Error {
    Error(format!("column {column} of a stored row is empty"))
}

macro_rules! into_param {
    ($($type:ty => |$value:ident| $param:expr),* $(,)?) => {$(
        impl<'a> From<$type> for Param<'a> {
            fn from($value: $type) -> Self {
                $param
            }
        }
    )*};
}

into_param! {
    i64 => |value| Self::Int(Some(value)),
    Option<i64> => |value| Self::Int(value),
    Time => |time| Self::Int(Some(time.0)),
    Option<Time> => |time| Self::Int(time.map(|time| time.0)),
    &'a str => |text| Self::Text(Some(text)),
    &'a String => |text| Self::Text(Some(text)),
    Option<&'a str> => |text| Self::Text(text),
    &'a Option<String> => |text| Self::Text(text.as_deref()),
}

macro_rules! params {
    ($($value:expr),* $(,)?) => { &[$($crate::store::driver::Param::from($value)),*] };
}
pub(crate) use params;
