//! `spirv-san completions SHELL` and `spirv-san man`: the command line, described for other programs.

use std::io::{self, Write};
use std::process::ExitCode;

use clap_mangen::Man;

use super::error::CommandError;
use super::files;

#[derive(clap::Args)]
pub struct CompletionArgs {
    /// The shell that will read the script
    shell: clap_complete::Shell,
}

pub fn completions(args: &CompletionArgs, mut command: clap::Command) -> Result<ExitCode, CommandError> {
    let name = command.get_name().to_owned();
    // The generator panics when a write fails, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, name, &mut script);
    files::print(|out| out.write_all(&script))?;
    Ok(ExitCode::SUCCESS)
}

/// One page, with a section for each subcommand.
pub fn man(command: clap::Command) -> Result<ExitCode, CommandError> {
    let mut command = command.disable_help_subcommand(true);
    command.build();
    files::print(|out| {
        let page = Man::new(command.clone());
        page.render_title(out)?;
        page.render_name_section(out)?;
        page.render_synopsis_section(out)?;
        page.render_description_section(out)?;
        page.render_options_section(out)?;
        for subcommand in command.get_subcommands() {
            write_subcommand(out, subcommand)?;
        }
        writeln!(out, ".SH CHECKS\n.nf\n{}.fi", super::check_args::list_of_checks().replace('-', "\\-"))
    })?;
    Ok(ExitCode::SUCCESS)
}

fn write_subcommand(out: &mut dyn Write, subcommand: &clap::Command) -> io::Result<()> {
    let page = Man::new(subcommand.clone());
    let mut sections = Vec::new();
    page.render_description_section(&mut sections)?;
    page.render_synopsis_section(&mut sections)?;
    page.render_options_section(&mut sections)?;
    let subsections = String::from_utf8_lossy(&sections).replace("\n.SH ", "\n.SS ");
    write!(out, ".SH \"SPIRV-SAN {}\"\n{subsections}", subcommand.get_name().to_uppercase())
}
