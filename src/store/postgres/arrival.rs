//! Moves an SQLite database to PostgreSQL, in three commits between which no two daemons can both start:
//! the copy, marked as arriving; the old file, marked as retired; and the removal of the first mark.

use super::Postgres;
use crate::store::driver::{Error, Param, Result, Row, params};
use crate::store::{Db, Head, Sqlite};

/// Settings that keep a daemon out. Each holds the id of the move, which ties a copy to its source.
const ARRIVING: &str = "arriving";
const RETIRED: &str = "retired";

/// Gives the head of the chain. After a failure, calling it again finishes the move.
pub fn move_to_postgres(from: &Sqlite, to: &Postgres) -> Result<Head> {
    let (mut source, mut target) = (Db::connect(from)?, Db::connect(to)?);
    source.migrate()?;
    target.migrate()?;
    let id = match source.setting::<String>(RETIRED)? {
        Some(id) => id,
        None => {
            let id = crate::random_hex::<16>();
            copy(&mut source, &mut target, &id)?;
            source.set_setting(RETIRED, &id)?;
            id
        }
    };
    target.driver.begin_write()?;
    if target.setting(ARRIVING)? != Some(id) {
        return Err(Error("this SQLite database has already been moved to PostgreSQL".into()));
    }
    target.change("DELETE FROM settings WHERE key = $1", params![ARRIVING])?;
    let head = target.head()?;
    target.driver.commit(None)?;
    Ok(head)
}

fn copy(source: &mut Db, target: &mut Db, id: &str) -> Result<()> {
    let names = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite_%'";
    let tables = source.all(names, &[], |row| Ok(row.text(0)?.to_owned()))?;
    let head = verified(source, None, "the SQLite database")?;

    target.driver.begin_write()?;
    let key = target.setting::<Vec<u8>>("digest_key")?;
    let unfinished_copy = target.setting::<String>(ARRIVING)?.is_some() && key == source.setting("digest_key")?;
    if !unfinished_copy && (key.is_some() || target.head()?.seq > 0) {
        return Err(Error("signoff has already used this PostgreSQL database; move to an empty one".into()));
    }
    for table in &tables {
        target.execute(&format!("TRUNCATE {table}"), &[])?;
        copy_table(source, target, table)?;
        target.driver.define(&format!("ANALYZE {table}"))?;
    }
    verified(target, Some(&head), "the copy")?;
    target.set_setting(ARRIVING, &id)?;
    target.driver.commit(None)
}

fn copy_table(source: &mut Db, target: &mut Db, table: &str) -> Result<()> {
    let column = |row: &dyn Row| Ok((row.text(0)?.to_owned(), row.text(1)? == "TEXT"));
    let columns = source.all("SELECT name, type FROM pragma_table_info($1)", params![table], column)?;
    let names = columns.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", ");
    let places = (1..=columns.len()).map(|place| format!("${place}")).collect::<Vec<_>>().join(", ");
    let insert = format!("INSERT INTO {table} ({names}) VALUES ({places})");
    source.driver.query(&format!("SELECT {names} FROM {table}"), &[], &mut |row| {
        let values = columns.iter().enumerate().map(|(index, (_, is_text))| match is_text {
            true => row.optional_text(index).map(Param::Text),
            false => row.optional_int(index).map(Param::Int),
        });
        target.change(&insert, &values.collect::<Result<Vec<_>>>()?)
    })
}

fn verified(db: &mut Db, earlier: Option<&Head>, what: &str) -> Result<Head> {
    db.verify(earlier)?.map_err(|finding| Error(format!("nothing was moved, because {what} is not intact: {finding}")))
}

impl Db {
    /// Fails for either side of a move that a daemon must not use.
    pub fn check_in_service(&mut self) -> Result<()> {
        let marks = [
            (RETIRED, "this SQLite database was moved to PostgreSQL; set database_url_env in the config"),
            (ARRIVING, "the move to this PostgreSQL database is unfinished; run `signoff move-to-postgres` again"),
        ];
        for (mark, problem) in marks {
            if self.setting::<String>(mark)?.is_some() {
                return Err(Error(problem.into()));
            }
        }
        Ok(())
    }
}
