//! `--config`: a TOML file whose keys are flags.
//!
//! A key at the top serves every command that has such a flag, and a key under `[export]` that command alone. The
//! command line and the environment win over the file, also over a flag that cannot go with one of theirs.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Command, CommandFactory};
use rowback::{Error, Result};
use serde::de::DeserializeOwned;
use toml::{Table, Value};

use crate::arguments::Arguments;

const USERS: &str = "users";

/// The command line, with the flags that its `--config` file adds.
pub(crate) fn with_configured_flags(words: &[OsString]) -> Result<Vec<OsString>> {
    let mut words = words.to_vec();
    // Required flags may be in the file, and whatever else is wrong is reported by the real parse.
    let mut program = Arguments::command().ignore_errors(true);
    program.build();
    let matches = program.try_get_matches_from_mut(&words).unwrap_or_default();
    let Some((command, given)) = matches.subcommand() else { return Ok(words) };
    let (action, given) = given.subcommand().map_or((None, given), |(action, given)| (Some(action), given));
    let Ok(Some(file)) = given.try_get_one::<PathBuf>("config") else { return Ok(words) };

    let flags = read(file, |table| flags(table, &program, (command, action), given))?;
    let end = words.iter().position(|word| word == "--").unwrap_or(words.len());
    words.splice(end..end, flags.into_iter().map(OsString::from));
    Ok(words)
}

/// `action` is the word after a command that has several, as in `bin restore`. They share one section.
fn flags(
    file: &Table,
    program: &Command,
    (running, action): (&str, Option<&str>),
    given: &ArgMatches,
) -> Result<Vec<String>, String> {
    let (sections, shared): (Vec<_>, Vec<_>) = file.iter().partition(|(_, value)| value.is_table());
    let leaf = [running].into_iter().chain(action).try_fold(program, Command::find_subcommand);
    let own_flag = |key: &str| leaf.and_then(|leaf| find_flag(leaf, key));
    let mut chosen = std::collections::BTreeMap::new();
    for (key, value) in shared {
        if !has_flag(program, key) {
            return Err(format!("no command has a flag --{key}"));
        }
        chosen.extend(own_flag(key).map(|flag| (flag, value)));
    }
    for (name, section) in sections {
        let command = program.find_subcommand(name).ok_or_else(|| format!("there is no command {name}"))?;
        for (key, value) in section.as_table().into_iter().flatten().filter(|(key, _)| name != "serve" || *key != USERS)
        {
            if !has_flag(command, key) {
                return Err(format!("{name} has no flag --{key}"));
            }
            chosen.extend(own_flag(key).filter(|_| name == running).map(|flag| (flag, value)));
        }
    }

    let is_given =
        |flag: &Arg| given.value_source(flag.get_id().as_str()).is_some_and(|from| from != ValueSource::DefaultValue);
    let rivals = |flag| leaf.map(|leaf| leaf.get_arg_conflicts_with(flag)).unwrap_or_default();
    let overruled = leaf.into_iter().flat_map(Command::get_arguments).filter(|flag| is_given(flag)).flat_map(rivals);
    let overruled: Vec<_> = overruled.collect();
    chosen.retain(|flag, _| !is_given(flag) && !overruled.contains(flag) && !rivals(flag).into_iter().any(is_given));
    Ok(chosen.into_iter().flat_map(|(flag, value)| spell(flag, value)).collect())
}

/// The tables under `[serve.users]`, which are no flags: a password has no place on a command line.
pub(crate) fn users<T: DeserializeOwned + Default>(file: &Path) -> Result<T> {
    read(file, |table| match table.get("serve").and_then(|serve| serve.get(USERS)) {
        Some(Value::Table(users)) if users.values().all(Value::is_table) => {
            users.clone().try_into().map_err(|error: toml::de::Error| format!("serve.users: {}", error.message()))
        }
        Some(_) => Err("each user is a table, such as [serve.users.analyst]".into()),
        None => Ok(T::default()),
    })
}

/// Where the program keeps what it must not lose with a cache.
pub(crate) fn state_dir() -> Option<PathBuf> {
    Some(dirs::state_dir().or_else(dirs::data_local_dir)?.join("rowback"))
}

/// What `take` makes of the file. Any problem is told with the file's name.
fn read<T>(file: &Path, take: impl FnOnce(&Table) -> Result<T, String>) -> Result<T> {
    let text = std::fs::read_to_string(file).map_err(|error| error.to_string());
    text.and_then(|text| take(&parse(&text)?)).map_err(|problem| Error::Usage(format!("{}: {problem}", file.display())))
}

/// TOML's own message quotes the line, which may hold a password.
fn parse(text: &str) -> Result<Table, String> {
    text.parse().map_err(|error: toml::de::Error| {
        let before = text.bytes().take(error.span().map_or(0, |span| span.start));
        format!("line {}: {}", before.filter(|&byte| byte == b'\n').count() + 1, error.message())
    })
}

fn has_flag(command: &Command, key: &str) -> bool {
    find_flag(command, key).is_some() || command.get_subcommands().any(|inner| has_flag(inner, key))
}

fn find_flag<'a>(command: &'a Command, key: &str) -> Option<&'a Arg> {
    let name = key.replace('_', "-");
    command.get_arguments().find(|flag| flag.get_long() == Some(&name) && !matches!(&*name, "config" | "help"))
}

fn spell(flag: &Arg, value: &Value) -> Vec<String> {
    let name = flag.get_long().unwrap_or_default();
    match value {
        Value::Boolean(on) => Vec::from_iter(on.then(|| format!("--{name}"))),
        Value::Array(values) => values.iter().flat_map(|value| spell(flag, value)).collect(),
        Value::String(text) => vec![format!("--{name}={text}")],
        other => vec![format!("--{name}={other}")],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn added(file: &str, line: &str) -> Result<Vec<OsString>> {
        let config = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&config, file).unwrap();
        let mut words: Vec<OsString> = line.split(' ').map(OsString::from).collect();
        words.splice(1..1, ["--config".into(), config.path().into()]);
        Ok(with_configured_flags(&words)?.split_off(words.len()))
    }

    #[test]
    fn the_command_line_wins_over_a_section_and_that_over_the_top() {
        let file = "memory = '2G'\ntime_zone = 'UTC'\ntable = ['a.*', 'b.*']\nformat = 'json'\nkeep-log = true\n\
                    [export]\nformat = 'csv'\n[sql]\ndatabase = 'a'";
        let mut flags = added(file, "rowback export --memory=1G").unwrap();
        flags.sort();
        assert_eq!(flags, ["--format=csv", "--table=a.*", "--table=b.*", "--time-zone=UTC"]);
    }

    #[test]
    fn a_flag_that_the_command_line_rules_out_is_dropped() {
        let file = "[follow]\nsource = 'mysql://db'\nverify = true\nverify-rate = '1M'";
        assert_eq!(added(file, "rowback follow --once").unwrap(), ["--source=mysql://db"]);
    }

    #[test]
    fn mistakes_are_named_without_quoting_the_file() {
        let complaint = |file| added(file, "rowback status").unwrap_err().to_string();
        assert!(complaint("memroy = '2G'").contains("--memroy"));
        assert!(complaint("[sql]\nout = 'x'").contains("sql has no flag --out"));
        let unquoted = complaint("\nsource = mysql://me:secret@db");
        assert!(unquoted.contains("line 2") && !unquoted.contains("secret"), "{unquoted}");
    }
}
