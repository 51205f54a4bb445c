//! Makes docs/reference.md from the definitions that `--help` prints, and holds the file to them.

use std::path::Path;
use std::{env, fs};

use clap::{Arg, ArgAction, Command};

use crate::arguments::Arguments;
use crate::examples;

const PREFACE: &str = "\
# Reference

<!-- Generated from the program's definitions by `make reference`. -->

What `rowback COMMAND --help` prints. [Commands](commands.md) explains inputs, points, formats and exit statuses.
";

/// The headings of flags that are the same wherever they appear, and are listed once.
const SHARED: [&str; 2] = ["Options of every command", "Connection options"];

#[test]
fn the_reference_is_what_the_definitions_give() {
    // A link to the page, so that the package has it too.
    let path = Path::new(&env::var_os("CARGO_MANIFEST_DIR").unwrap()).join("src/reference.txt");
    if env::var_os("ROWBACK_RECORD").is_some() {
        fs::write(&path, reference()).unwrap();
    }
    assert!(fs::read_to_string(path).unwrap() == reference(), "docs/reference.md is out of date; run `make reference`");
}

fn reference() -> String {
    let definitions = Arguments::definitions();
    let mut blocks = vec![PREFACE.to_owned(), subcommands(&definitions[0])];
    for heading in SHARED {
        let mut tables = Vec::from_iter(definitions.iter().filter_map(|command| flags(command, Some(heading))));
        tables.dedup();
        assert_eq!(tables.len(), 1, "the commands differ in their {heading}: {tables:#?}");
        blocks.extend([format!("## {heading}\n"), tables.remove(0)]);
    }
    blocks.extend(definitions[1..].iter().flat_map(section));
    blocks.join("\n")
}

fn section(command: &Command) -> Vec<String> {
    let usage = command.clone().render_usage().to_string();
    let mut blocks = vec![
        format!("## {}\n", name(command)),
        format!("{}.\n", about(command)),
        format!("`{}`\n", usage.trim_start_matches("Usage: ")),
    ];
    blocks.extend(command.has_subcommands().then(|| subcommands(command)));
    blocks.extend(flags(command, None));
    let mut headings = Vec::from_iter(command.get_arguments().filter_map(Arg::get_help_heading));
    headings.sort_unstable();
    headings.dedup();
    for heading in headings.into_iter().filter(|heading| *heading != SHARED[0]) {
        if SHARED.contains(&heading) {
            blocks.push(format!("It takes the {}.\n", link(&heading.to_lowercase())));
        } else {
            blocks.extend([format!("{heading}:\n")].into_iter().chain(flags(command, Some(heading))));
        }
    }
    blocks.push(format!("```sh\n{}\n```\n", examples::of(command).join("\n")));
    blocks
}

fn subcommands(command: &Command) -> String {
    let rows = command.get_subcommands().map(|inner| format!("| {} | {} |\n", link(name(inner)), about(inner)));
    format!("| Command | Job |\n|---|---|\n{}", String::from_iter(rows))
}

fn flags(command: &Command, heading: Option<&str>) -> Option<String> {
    let is_clap_s_own = |flag: &Arg| matches!(flag.get_action(), ArgAction::Help | ArgAction::Version);
    let listed = command.get_arguments().filter(|flag| flag.get_help_heading() == heading && !is_clap_s_own(flag));
    let rows = listed.map(|flag| [spelling(flag), meaning(flag)].map(|cell| cell.replace('|', "\\|")).join(" | "));
    let rows = String::from_iter(rows.map(|row| format!("| {row} |\n")));
    (!rows.is_empty()).then(|| format!("| Argument | Meaning |\n|---|---|\n{rows}"))
}

fn spelling(flag: &Arg) -> String {
    let short = flag.get_short().map(|letter| format!("-{letter}"));
    let aliases = flag.get_visible_aliases().into_iter().flatten().map(|alias| format!("--{alias}"));
    let variable = flag.get_env().map(|name| name.display().to_string());
    let all = short.into_iter().chain([flag.to_string()]).chain(aliases).chain(variable);
    Vec::from_iter(all.map(|spelling| format!("`{spelling}`"))).join(", ")
}

fn meaning(flag: &Arg) -> String {
    let mut meaning = prose(flag.get_help().unwrap_or_else(|| panic!("{flag} has no help")));
    if !flag.get_action().takes_values() {
        return meaning;
    }
    if let Some(default) = flag.get_default_values().first().filter(|_| !flag.is_hide_default_value_set()) {
        meaning += &format!(" [default: {}]", default.display());
    }
    let values = flag.get_possible_values();
    if !values.is_empty() && values.iter().all(|value| value.get_help().is_none()) {
        let names = Vec::from_iter(values.iter().map(|value| format!("`{}`", value.get_name())));
        return format!("{meaning}. One of {}", names.join(", "));
    }
    for value in values {
        let help = value.get_help().map(|help| format!(": {}", prose(help))).unwrap_or_default();
        meaning += &format!("<br>`{}`{help}", value.get_name());
    }
    meaning
}

fn name(command: &Command) -> &str {
    command.get_bin_name().unwrap().trim_start_matches("rowback ")
}

fn about(command: &Command) -> String {
    prose(command.get_about().unwrap())
}

fn link(heading: &str) -> String {
    format!("[{heading}](#{})", heading.replace(' ', "-"))
}

/// Patterns and paths must not be taken for emphasis.
fn prose(help: &impl ToString) -> String {
    help.to_string().replace('*', "\\*").replace('~', "\\~")
}
