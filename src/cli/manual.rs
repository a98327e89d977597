//! `spirv-san completions SHELL` and `spirv-san man`: the command line, described for other programs.

use std::io::{self, Write};
use std::process::ExitCode;

use clap_mangen::Man;

use super::{Failure, files};

#[derive(clap::Args)]
pub struct CompletionArgs {
    /// The shell that will read the script
    shell: clap_complete::Shell,
}

pub fn completions(args: &CompletionArgs, mut command: clap::Command) -> Result<ExitCode, Failure> {
    // The generator panics when a write fails.
    let (mut script, name) = (Vec::new(), command.get_name().to_owned());
    clap_complete::generate(args.shell, &mut command, name, &mut script);
    files::print(|out| out.write_all(&script))?;
    Ok(ExitCode::SUCCESS)
}

/// One page, with a section for each subcommand.
pub fn man(command: clap::Command) -> Result<ExitCode, Failure> {
    let mut command = command.disable_help_subcommand(true);
    command.build();
    files::print(|out| {
        let page = Man::new(command.clone());
        page.render_title(out)?;
        page.render_name_section(out)?;
        page.render_synopsis_section(out)?;
        page.render_description_section(out)?;
        page.render_options_section(out)?;
        command.get_subcommands().try_for_each(|subcommand| write_subcommand(out, subcommand))?;
        writeln!(out, ".SH CHECKS\n.nf\n{}.fi", super::check_args::list_of_checks().replace('-', "\\-"))
    })?;
    Ok(ExitCode::SUCCESS)
}

fn write_subcommand(out: &mut dyn Write, subcommand: &clap::Command) -> io::Result<()> {
    let (page, mut sections) = (Man::new(subcommand.clone()), Vec::new());
    page.render_description_section(&mut sections)?;
    page.render_synopsis_section(&mut sections)?;
    page.render_options_section(&mut sections)?;
    let subsections = String::from_utf8_lossy(&sections).replace("\n.SH ", "\n.SS ");
    write!(out, ".SH \"SPIRV-SAN {}\"\n{subsections}", subcommand.get_name().to_uppercase())
}
