//! Shows a site table and its counts, for `sites` and `--stats`.

use std::io::{self, Write};

use serde_json::{Value, json};

use crate::abi::{Location, Site, SiteTable, Tally};
use crate::text::{demangled, printable};

const JSON_VERSION: u32 = 1;

#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub enum TableFormat {
    #[default]
    Text,
    Json,
}

/// How much of a table to show.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    Counts,
    SitesAndCounts,
}

/// The table of one module among several.
pub struct NamedTable {
    pub name: String,
    pub table: SiteTable,
}

pub fn write(out: &mut dyn Write, table: &SiteTable, format: TableFormat, detail: Detail) -> io::Result<()> {
    match format {
        TableFormat::Text => write_text(out, table, detail),
        TableFormat::Json => write_json(out, &table_json(table, detail)),
    }
}

pub fn write_each(out: &mut dyn Write, tables: &[NamedTable], format: TableFormat, detail: Detail) -> io::Result<()> {
    match format {
        TableFormat::Text => {
            for (index, NamedTable { name, table }) in tables.iter().enumerate() {
                if index > 0 {
                    writeln!(out)?;
                }
                writeln!(out, "{}", printable(name))?;
                write_text(out, table, detail)?;
            }
            Ok(())
        }
        TableFormat::Json => {
            let mut modules = Vec::new();
            for NamedTable { name, table } in tables {
                let mut module = table_json(table, detail);
                module["name"] = json!(name);
                modules.push(module);
            }
            write_json(out, &json!({"version": JSON_VERSION, "modules": modules}))
        }
    }
}

/// The sums of some tallies. They are wide, since a damaged table may hold any counts.
#[derive(Default)]
struct Totals {
    checked: u128,
    proved_safe: u128,
    unchecked: u128,
}

impl Totals {
    fn of<'t>(tallies: impl IntoIterator<Item = &'t Tally>) -> Self {
        let mut totals = Totals::default();
        for tally in tallies {
            totals.checked += u128::from(tally.checked);
            totals.proved_safe += u128::from(tally.proved_safe);
            totals.unchecked += tally.unchecked.values().copied().map(u128::from).sum::<u128>();
        }
        totals
    }
}

fn write_text(out: &mut dyn Write, table: &SiteTable, detail: Detail) -> io::Result<()> {
    if detail == Detail::SitesAndCounts && !table.sites.is_empty() {
        for site in &table.sites {
            writeln!(out, "{:<#9x} {:<20} {site}", site.caller, printable(&site.kind))?;
        }
        writeln!(out)?;
    }
    let checks = &table.coverage.checks;
    writeln!(out, "{:<24}{:>9}{:>13}{:>11}", "check", "checked", "proved safe", "unchecked")?;
    for (name, tally) in checks {
        write_row(out, name, Totals::of([tally]))?;
    }
    write_row(out, "total", Totals::of(checks.values()))?;
    for (name, tally) in checks {
        for (reason, count) in &tally.unchecked {
            writeln!(out, "unchecked: {count} x {}: {}", printable(name), printable(reason))?;
        }
    }
    for note in &table.coverage.notes {
        writeln!(out, "note: {}", printable(note))?;
    }
    Ok(())
}

fn write_row(out: &mut dyn Write, name: &str, totals: Totals) -> io::Result<()> {
    let Totals { checked, proved_safe, unchecked } = totals;
    writeln!(out, "{:<24}{checked:>9}{proved_safe:>13}{unchecked:>11}", printable(name))
}

fn write_json(out: &mut dyn Write, document: &Value) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *out, document)?;
    writeln!(out)
}

fn table_json(table: &SiteTable, detail: Detail) -> Value {
    let Totals { checked, proved_safe, unchecked } = Totals::of(table.coverage.checks.values());
    let clamped = |sum: u128| u64::try_from(sum).unwrap_or(u64::MAX);
    let mut document = json!({
        "version": JSON_VERSION,
        "on_error": table.on_error,
        "total": {"checked": clamped(checked), "proved_safe": clamped(proved_safe), "unchecked": clamped(unchecked)},
        "checks": table.coverage.checks,
        "notes": table.coverage.notes,
    });
    if detail == Detail::SitesAndCounts {
        document["sites"] = table.sites.iter().map(site_json).collect();
    }
    document
}

fn site_json(site: &Site) -> Value {
    let place = |function: &str, location: &Option<Location>| match location {
        Some(at) => {
            json!({"function": demangled(function), "file": at.file.as_ref(), "line": at.line, "column": at.column})
        }
        None => json!({"function": demangled(function)}),
    };
    json!({
        "caller": site.caller,
        "kind": site.kind.as_ref(),
        "check": site.check.as_ref(),
        "operation": site.operation.as_ref(),
        "kernels": site.kernels.iter().map(AsRef::as_ref).collect::<Vec<&str>>(),
        "location": place(&site.function, &site.location),
        "inlined_at": site.inlined_at.iter().map(|call| place(&call.function, &call.location)).collect::<Vec<_>>(),
    })
}
