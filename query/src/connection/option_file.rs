//! MySQL's option files, such as `~/.my.cnf`.

use std::fs;
use std::path::{Path, PathBuf};

use crate::{Error, Result};

const GROUPS: [&str; 3] = ["client", "mysql", "rowback"];

/// The names and values of the client's groups, in order. A name alone switches its option on, but for `password`, which
/// then has a client ask for one.
pub(super) fn read(file: &Path) -> Result<Vec<(String, String)>> {
    let mut options = Vec::new();
    read_into(file, &mut options, &mut Vec::new())?;
    Ok(options)
}

fn read_into(file: &Path, options: &mut Vec<(String, String)>, seen: &mut Vec<PathBuf>) -> Result<()> {
    let bytes = fs::read(file).map_err(|error| Error::unreadable(file, error))?;
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    // A pipe has no canonical name.
    let identity = file.canonicalize().unwrap_or_else(|_| file.to_owned());
    if seen.contains(&identity) {
        return Ok(());
    }
    seen.push(identity);

    // Whether the group is one of ours, once one has begun.
    let mut wanted = None;
    for line in text.lines().map(str::trim).filter(|line| !line.starts_with(['#', ';'])) {
        if let Some(folder) = line.strip_prefix("!includedir") {
            files_in(Path::new(folder.trim()))?.iter().try_for_each(|file| read_into(file, options, seen))?;
        } else if let Some(file) = line.strip_prefix("!include") {
            read_into(Path::new(file.trim()), options, seen)?;
        } else if let Some((group, _)) = line.strip_prefix('[').and_then(|line| line.split_once(']')) {
            wanted = Some(GROUPS.iter().any(|ours| ours.eq_ignore_ascii_case(group.trim())));
        } else if wanted.is_none() && !line.is_empty() {
            return Err(Error::unreadable(file, "it has an option before any group, such as [client]"));
        } else if wanted == Some(true) && !["", "password"].contains(&without_comment(line).trim()) {
            let (name, value) = without_comment(line).split_once('=').unwrap_or((without_comment(line), "1"));
            options.push((name.trim().to_owned(), unescape(unquote(value.trim()))));
        }
    }
    Ok(())
}

fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let listing = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut files: Vec<PathBuf> = listing.map_err(|error| Error::unreadable(folder, error))?;
    files.retain(|file| file.extension().is_some_and(|extension| extension == "cnf"));
    files.sort();
    Ok(files)
}

fn without_comment(line: &str) -> &str {
    let (mut quote, mut escaped) = (None, false);
    for (at, character) in line.char_indices() {
        match character {
            '#' if quote.is_none() => return &line[..at],
            '\'' | '"' if quote.is_none() => quote = Some(character),
            _ if quote == Some(character) && !escaped => quote = None,
            _ => {}
        }
        escaped = character == '\\' && !escaped;
    }
    line
}

fn unquote(value: &str) -> &str {
    ['"', '\''].into_iter().find_map(|quote| value.strip_prefix(quote)?.strip_suffix(quote)).unwrap_or(value)
}

fn unescape(value: &str) -> String {
    let (mut text, mut characters) = (String::new(), value.chars());
    while let Some(character) = characters.next() {
        if character != '\\' {
            text.push(character);
            continue;
        }
        match characters.next() {
            Some('b') => text.push('\u{8}'),
            Some('n') => text.push('\n'),
            Some('r') => text.push('\r'),
            Some('s') => text.push(' '),
            Some('t') => text.push('\t'),
            Some(itself @ ('\\' | '\'' | '"')) => text.push(itself),
            other => text.extend(std::iter::once('\\').chain(other)),
        }
    }
    text
}
