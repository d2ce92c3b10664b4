//! Copying an SQLite database out, and putting a copy back so that nothing in it can be spent again.

use std::fs::{self, File, Permissions};
use std::io::Read;
use std::os::unix::fs::{MetadataExt, PermissionsExt, lchown};
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, ensure};
use tempfile::{NamedTempFile, TempDir};

use crate::approval::{Event, Reason};
use crate::config::Config;
use crate::kernel::{self, Desk, Kernel, NewToken};
use crate::store::upkeep::FILE_NAME;
use crate::store::{Db, Sqlite};
use crate::time::Clock;

/// Who the log names as having cancelled.
const ACTOR: &str = "restore";

#[derive(Default)]
pub struct Restored {
    pub cancelled: usize,
    /// Unclaimed approvals and timed grants.
    pub voided: usize,
    /// Made if neither the config nor the backup has any.
    pub new_tokens: Vec<NewToken>,
    /// The folder to which the earlier database was moved.
    pub set_aside: Option<PathBuf>,
}

/// The file appears whole or not at all, and only its owner can read it.
pub fn backup(config: &Config, file: &Path) -> anyhow::Result<()> {
    ensure!(config.database_url.is_none(), "this config uses PostgreSQL; back it up with pg_dump");
    ensure!(file.symlink_metadata().is_err(), "{} exists already; name a new file", file.display());
    let mut db = Db::connect(&Sqlite::existing(&config.data_dir)?)?;
    let mut write = || -> anyhow::Result<()> {
        let file = std::path::absolute(file)?;
        let copy = NamedTempFile::new_in(file.parent().unwrap_or(&file))?;
        db.copy_into(copy.path())?;
        put_in_place(copy, &file)
    };
    write().with_context(|| format!("cannot write {}", file.display()))
}

/// All the work is done on a copy, so a failure leaves the data folder as it was.
pub async fn restore(config: Config, file: &Path, replace: bool) -> anyhow::Result<Restored> {
    ensure!(
        config.database_url.is_none(),
        "this config uses PostgreSQL; load its dump with pg_restore, then run `signoff restore --in-place`"
    );
    let folder = std::path::absolute(&config.data_dir)?;
    let database = folder.join(FILE_NAME);
    let _no_daemon = Sqlite::for_daemon(&folder)?;
    let is_taken = database.metadata()?.len() > 0;
    ensure!(replace || !is_taken, "{} exists; add --replace to set it aside", database.display());

    let stage = private_folder(&folder, "restoring-")?;
    stage_backup(file, stage.path()).with_context(|| format!("cannot restore {}", file.display()))?;
    let (kernel, mut restored) = disarm(Config { data_dir: stage.path().into(), ..config }).await?;
    let ready = NamedTempFile::new_in(&folder)?;
    let path = ready.path().to_owned();
    kernel.read(move |db| db.copy_into(&path)).await?;
    drop(kernel);

    if is_taken {
        restored.set_aside = Some(set_aside(&folder)?);
    } else {
        // A journal that outlived its database would be replayed into the new one.
        database_files(&folder).try_for_each(|name| fs::remove_file(folder.join(name)))?;
    }
    put_in_place(ready, &database)?;
    hand_to_owner(&folder)?;
    Ok(restored)
}

/// After `sudo signoff restore`, the daemon's own user could not open root's files.
fn hand_to_owner(folder: &Path) -> std::io::Result<()> {
    if !rustix::process::geteuid().is_root() {
        return Ok(());
    }
    let owner = folder.metadata()?;
    [FILE_NAME, "signoff.lock"]
        .iter()
        .try_for_each(|name| lchown(folder.join(name), Some(owner.uid()), Some(owner.gid())))
}

/// For a database that was put back by other means, such as `pg_restore` or a disk snapshot.
pub async fn restore_in_place(config: Config) -> anyhow::Result<Restored> {
    kernel::backend(&config, false)?;
    Ok(disarm(config).await?.1)
}

fn stage_backup(file: &Path, stage: &Path) -> anyhow::Result<()> {
    const SIGNATURE: &[u8] = b"SQLite format 3\0";
    const FOREIGN: &str = "it is not a file that `signoff backup` wrote; if it is compressed, unpack it first";
    let (mut source, mut start) = (File::open(file)?, Vec::new());
    (&mut source).take(SIGNATURE.len() as u64).read_to_end(&mut start)?;
    ensure!(start == SIGNATURE, FOREIGN);
    let mut journal = file.as_os_str().to_owned();
    journal.push("-wal");
    ensure!(
        fs::metadata(journal).map_or(true, |journal| journal.len() == 0),
        "its latest changes are in the -wal file beside it; copy both into data_dir and use --in-place"
    );
    std::io::copy(&mut SIGNATURE.chain(source), &mut File::create(stage.join(FILE_NAME))?)?;

    let mut db = Db::connect(&Sqlite::existing(stage)?).context("it is damaged")?;
    ensure!(db.format().is_ok_and(|format| format > 0), FOREIGN);
    db.migrate()?;
    db.verify(None).context("it is damaged")?.map_err(|finding| anyhow!("its audit log is not intact: {finding}"))?;
    Ok(())
}

/// Ends all that was live in the backup, since it may have been spent or revoked after the backup was made.
async fn disarm(config: Config) -> anyhow::Result<(Kernel, Restored)> {
    let (kernel, new_tokens) = Kernel::open(config, Clock::default()).await?;
    let restored = kernel.write(end_everything).await?;
    Ok((kernel, Restored { new_tokens, ..restored }))
}

fn end_everything(desk: &mut Desk) -> kernel::Result<Restored> {
    desk.tx.record(&Event::BackupRestored)?;
    desk.tx.end_all_passes()?;
    let (mut restored, mut cursor) = (Restored::default(), Some(0));
    while let Some(after) = cursor {
        let page = desk.tx.approvals_after(after, 200)?;
        cursor = page.last().map(|approval| approval.number);
        // Deadlines are not applied first: "timed out" would claim that nobody answered, which is not known.
        for mut approval in page {
            let count = if approval.is_pending() { &mut restored.cancelled } else { &mut restored.voided };
            desk.apply(&mut approval, |approval, world, log| {
                approval.cancel(Reason::Cancelled, ACTOR, world.now, log);
                approval.end_allowance(Some(ACTOR.into()), world.now, log);
                *count += usize::from(!log.is_empty());
            })?;
        }
    }
    Ok(restored)
}

/// The names of the database and of those of its side files that exist.
fn database_files(folder: &Path) -> impl Iterator<Item = String> {
    let names = ["", "-wal", "-shm"].map(|ending| format!("{FILE_NAME}{ending}"));
    names.into_iter().filter(|name| folder.join(name).exists())
}

fn set_aside(folder: &Path) -> anyhow::Result<PathBuf> {
    let prefix = format!("replaced-{}-", jiff::Timestamp::now().strftime("%Y%m%d"));
    let aside = private_folder(folder, &prefix)?.keep();
    database_files(folder).try_for_each(|name| fs::rename(folder.join(&name), aside.join(&name)))?;
    Ok(aside)
}

fn private_folder(inside: &Path, prefix: &str) -> std::io::Result<TempDir> {
    tempfile::Builder::new().prefix(prefix).permissions(Permissions::from_mode(0o700)).tempdir_in(inside)
}

fn put_in_place(copy: NamedTempFile, file: &Path) -> anyhow::Result<()> {
    copy.as_file().sync_all()?;
    copy.persist_noclobber(file)?;
    Ok(File::open(file.parent().unwrap_or(file))?.sync_all()?)
}
