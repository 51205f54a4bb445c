//! `rowback manual`.

use std::path::PathBuf;
use std::{fs, io};

use clap::{Args, Command};
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};
use rowback::{Error, Result};

use crate::arguments::{Arguments, EXIT_STATUS};
use crate::examples;

const EXAMPLES: &str = "rowback manual --out ~/.local/share/man/man1";

#[derive(Args)]
#[command(after_help = examples::help(EXAMPLES))]
pub(crate) struct Manual {
    /// The folder to write the pages into
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

impl Manual {
    pub(crate) fn run(self) -> Result<()> {
        let unwritable = |error| Error::Failed(format!("cannot write into {}: {error}", self.out.display()));
        fs::create_dir_all(&self.out).map_err(unwritable)?;
        for command in Arguments::definitions() {
            page(&command).and_then(|(name, text)| fs::write(self.out.join(name), text)).map_err(unwritable)?;
        }
        Ok(())
    }
}

/// Its file name and its text. `Man::render` would run the examples together as a paragraph.
fn page(command: &Command) -> io::Result<(String, Vec<u8>)> {
    // An empty date would shift the title's other fields.
    let man = Man::new(command.clone()).date("\"\"").source(concat!("rowback ", env!("CARGO_PKG_VERSION")));
    let mut text = Vec::new();
    man.render_title(&mut text)?;
    man.render_name_section(&mut text)?;
    man.render_synopsis_section(&mut text)?;
    man.render_description_section(&mut text)?;
    man.render_options_section(&mut text)?;
    if command.has_subcommands() {
        man.render_subcommands_section(&mut text)?;
    }
    let mut ending = Roff::new();
    ending.control("SH", ["EXIT STATUS"]).text([roman(EXIT_STATUS)]).control("SH", ["EXAMPLES"]).control("nf", []);
    for line in examples::of(command) {
        ending.text([roman(line)]);
    }
    text.extend(ending.control("fi", []).render().bytes());
    Ok((man.get_filename(), text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_subcommand_has_a_page_with_its_flags_and_its_example() {
        let folder = tempfile::tempdir().unwrap();
        Manual { out: folder.path().join("man1") }.run().unwrap();
        let page = fs::read_to_string(folder.path().join("man1/rowback-bin-purge.1")).unwrap().replace("\\-", "-");
        assert!(page.contains("\\fB--yes") && page.contains(".nf\nrowback bin purge shop.coupons"), "{page}");
    }
}
