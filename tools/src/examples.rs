//! The examples that end each command's help: lines for a shell, some of them comments.

use clap::Command;
use clap::builder::Styles;

const HEADING: &str = "Examples:";
const INDENT: &str = "  ";

/// The section of `--help`.
pub(crate) fn help(lines: &str) -> String {
    let style = *Styles::default().get_header();
    lines.lines().fold(format!("{style}{HEADING}{style:#}"), |help, line| format!("{help}\n{INDENT}{line}"))
}

/// The lines that [`help`] was given for this command.
pub(crate) fn of(command: &Command) -> Vec<String> {
    let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    let section = help.lines().skip_while(|line| *line != HEADING).skip(1);
    section.map_while(|line| line.strip_prefix(INDENT)).map(String::from).collect()
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;
    use crate::arguments::Arguments;

    /// What a shell gives the program, without the rest of a pipeline.
    fn words(line: &str) -> Vec<String> {
        let words = shlex::split(line).unwrap_or_else(|| panic!("a shell cannot read {line}"));
        let own = words.into_iter().skip_while(|word| word != "rowback");
        own.take_while(|word| !["|", "<", ">"].contains(&word.as_str())).collect()
    }

    #[test]
    fn every_command_has_examples_of_itself_that_parse() {
        for command in Arguments::definitions() {
            let name = command.get_bin_name().unwrap_or(command.get_name());
            let lines = Vec::from_iter(of(&command).into_iter().filter(|line| !line.starts_with('#')));
            assert!(!lines.is_empty(), "{name} has no example");
            for line in lines {
                let words = words(&line);
                assert!(words.join(" ").starts_with(name), "{line}\nis no example of {name}");
                Arguments::try_parse_from(words).unwrap_or_else(|error| panic!("{line}\n{error}"));
            }
        }
    }
}
