//! Finds out that a command cannot start before anyone is asked about it.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail, ensure};
use rustix::fs::{Access, access};

/// Where the C library looks when `PATH` is not set.
const USUAL_PATH: &str = "/bin:/usr/bin";
/// As much of a file as Linux reads to find its interpreter.
const HEAD_BYTES: u64 = 256;

pub fn check(program: &str) -> anyhow::Result<()> {
    let file = find(program)?;
    // Which file it is matters where PATH holds several of that name.
    check_script(&file)
        .map_err(|fault| if program.contains('/') { fault } else { fault.context(file.display().to_string()) })
}

fn find(program: &str) -> anyhow::Result<PathBuf> {
    if program.contains('/') {
        return executable(program.into());
    }
    let path = std::env::var_os("PATH").unwrap_or_else(|| USUAL_PATH.into());
    let files = std::env::split_paths(&path).map(|folder| folder.join(program)).filter(|file| file.is_file());
    // A file that cannot be executed is passed over, and named only if no later one can.
    let found = files.map(|file| executable(file.clone()).with_context(|| file.display().to_string()));
    found.reduce(|first, next| first.or_else(|fault| next.or(Err(fault)))).unwrap_or_else(|| Err(not_in_path(program)))
}

fn not_in_path(program: &str) -> anyhow::Error {
    if Path::new(program).is_file() {
        anyhow!("it is not in PATH; for the file in this folder, write ./{program}")
    } else if program.contains(' ') {
        anyhow!("it is not in PATH; no shell reads the command, so give its words apart, or put `sh -c` before it")
    } else {
        anyhow!("it is not in PATH")
    }
}

fn executable(file: PathBuf) -> anyhow::Result<PathBuf> {
    match file.metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => bail!("there is no such file"),
        metadata => ensure!(metadata?.is_file(), "it is not a file"),
    }
    ensure!(access(&file, Access::EXEC_OK).is_ok(), "this user may not execute it; see `chmod +x`");
    Ok(file)
}

fn check_script(file: &Path) -> anyhow::Result<()> {
    let mut head = Vec::new();
    // A binary need not be readable to run.
    if File::open(file).and_then(|file| file.take(HEAD_BYTES).read_to_end(&mut head)).is_err() {
        return Ok(());
    }
    let head = String::from_utf8_lossy(&head);
    ensure!(!head.starts_with("\u{FEFF}#!"), "it starts with a byte order mark; save it as UTF-8 without one");
    let Some(line) = head.strip_prefix("#!").and_then(|rest| rest.split('\n').next()) else {
        ensure!(head.contains('\0'), "it names no interpreter; give it a first line such as #!/bin/sh");
        return Ok(());
    };
    ensure!(!line.ends_with('\r'), "it has Windows line ends; save it with LF");
    let words: Vec<&str> = line.split([' ', '\t']).filter(|word| !word.is_empty()).collect();
    let is_name = |word: &str| !word.starts_with('-') && !word.contains('=');
    let (name, found) = match words[..] {
        [] => bail!("its #! line names no interpreter"),
        [env, name] if env.ends_with("/env") && is_name(name) => (name, find(name)),
        [name, ..] => (name, executable(name.into())),
    };
    found.map(drop).with_context(|| format!("its #! line names {name}"))
}
