//! The modules in which `symbolize` looks for sites: one, or all the checked ones in a folder.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::abi::{ReportLine, Site, SiteTable};
use crate::cli::error::{CommandError, tell};
use crate::cli::files;

pub struct Modules {
    /// The module or the folder, as the user named it.
    path: PathBuf,
    /// No two are equal, and there is at least one.
    tables: Vec<SiteTable>,
}

impl Modules {
    pub fn read(path: &Path) -> Result<Self, CommandError> {
        let is_folder = !files::is_standard_stream(path) && path.is_dir();
        let tables = if is_folder { tables_under(path) } else { vec![files::read_site_table(path)?] };
        if tables.is_empty() {
            let problem = "no module in this folder has a site table; give the output of `spirv-san IN.spv -o FOLDER/`";
            return Err(files::about(path, problem));
        }
        Ok(Modules { path: path.into(), tables })
    }

    pub fn are_several(&self) -> bool {
        self.tables.len() > 1
    }

    /// Every site that may have printed the report. Modules, and the parts of a linked one, may use the same offset.
    pub fn sites_of(&self, report: &ReportLine) -> Vec<(&Site, &SiteTable)> {
        let mut sites = Vec::new();
        for table in &self.tables {
            for site in table.at(report.caller) {
                if *site.kind == *report.kind {
                    sites.push((site, table));
                }
            }
        }
        sites
    }

    /// The table that explains a record buffer. A record does not say which module wrote it.
    pub fn with_record_buffer(&self) -> Result<&SiteTable, CommandError> {
        let recording: Vec<_> = self.tables.iter().filter(|table| table.record_buffer.is_some()).collect();
        match recording[..] {
            [only] => Ok(only),
            [] => Err(files::about(&self.path, "the module has no record buffer; rewrite it with --record-buffer")),
            _ => Err(files::about(&self.path, "several modules have a record buffer; name the one that wrote this")),
        }
    }
}

/// A build folder holds plain modules and other files too, which are skipped. What cannot be read gets a warning.
fn tables_under(folder: &Path) -> Vec<SiteTable> {
    let mut tables = Vec::new();
    for entry in WalkDir::new(folder).sort_by_file_name() {
        let found = match entry {
            Ok(entry) => table_in(entry.path()),
            Err(error) => Err(CommandError::Failed(error.to_string())),
        };
        match found {
            Ok(Some(table)) if !tables.contains(&table) => tables.push(table),
            Ok(_) => {}
            Err(error) => tell("warning", &format!("{error}; it is skipped")),
        }
    }
    tables
}

fn table_in(path: &Path) -> Result<Option<SiteTable>, CommandError> {
    if !is_module(path) {
        return Ok(None);
    }
    SiteTable::read(&files::read_module(path)?).map_err(|error| files::about(path, error))
}

/// Whether the file is named as a module or starts as one.
fn is_module(path: &Path) -> bool {
    if !path.is_file() {
        return false;
    }
    if path.extension().is_some_and(|extension| extension == "spv") {
        return true;
    }
    files::read_start(path, 64).is_ok_and(|start| files::starts_as_module(&start))
}
