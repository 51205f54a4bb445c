//! `rowback completions`.

use std::io::{self, Write};

use clap::{Args, CommandFactory};
use clap_complete::Shell;
use rowback::{Error, Result};

use crate::arguments::Arguments;
use crate::examples;

const EXAMPLES: &str = "\
rowback completions bash > ~/.local/share/bash-completion/completions/rowback
rowback completions fish > ~/.config/fish/completions/rowback.fish
# Into a folder of $fpath
rowback completions zsh > ~/.zfunc/_rowback";

#[derive(Args)]
#[command(after_help = examples::help(EXAMPLES))]
pub(crate) struct Completions {
    /// The shell that is to read it
    shell: Shell,
}

impl Completions {
    pub(crate) fn run(self) -> Result<()> {
        // The generator would panic on a closed pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Arguments::command(), "rowback", &mut script);
        io::stdout().write_all(&script).map_err(Error::Output)
    }
}
